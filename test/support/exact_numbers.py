"""Rounding of exact numbers, for references that must not round twice."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np

FLOATS = {"f16": np.float16, "bf16": ml_dtypes.bfloat16, "f32": np.float32, "f64": np.float64}


def rounded(exact, type):
    """To nearest even, in one step."""
    if exact == 0 or not math.isfinite(exact):
        return float(exact)
    limits, size = ml_dtypes.finfo(FLOATS[type]), abs(Fraction(exact))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    unit = Fraction(2) ** (max(exponent - (size < Fraction(2) ** exponent), limits.minexp) - limits.nmant)
    size = round(size / unit) * unit
    return math.copysign(math.inf if size > float(limits.max) else size, -1 if exact < 0 else 1)

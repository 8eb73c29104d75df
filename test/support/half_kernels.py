"""Kernels whose results are halves, which a chip computes by shorter formulas, with their definitions in f64."""

import math

import ml_dtypes
import numpy as np

import ptoc
from support.ops.comparison import ulp_error

HALVES = (np.float16, ml_dtypes.bfloat16)
_erf, _erfc = np.vectorize(math.erf), np.vectorize(math.erfc)
DEFINITIONS = {
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
    "silu": lambda x: x / (1 + np.exp(-x)),
    "gelu": lambda x: np.maximum(x, -1e300) * _erfc(-x / math.sqrt(2)) / 2,
    "tanh": np.tanh,
    "erf": _erf,
    "exp": np.exp,
    "rsqrt": lambda x: 1 / np.sqrt(x),
}


def each_function(x, out):
    for row, name in enumerate(DEFINITIONS):
        out[row] = getattr(ptoc, name)(x)


def each_as_a_factor(x, out):
    """In f32, and scaled so that an f16 shows what it would otherwise round away."""
    for row, name in enumerate(DEFINITIONS):
        out[row] = ptoc.cast(getattr(ptoc, name)(ptoc.cast(x, ptoc.DT_FP32)) * 1000, x.dtype)


SCALES = {each_function: 1, each_as_a_factor: 1000}


def arguments_of(dtype):
    """Every value of the type."""
    return np.arange(1 << 16, dtype=np.uint16).view(dtype), np.empty((len(DEFINITIONS), 1 << 16), dtype)


@np.errstate(all="ignore")
def assert_within_one_ulp(x, out, scale):
    for found, (name, definition) in zip(out, DEFINITIONS.items(), strict=True):
        true = definition(x.astype(float)) * scale
        errors = ulp_error(found, true)
        assert errors.max() <= 1, f"{name}({x[errors.argmax()]}) is {found[errors.argmax()]}"

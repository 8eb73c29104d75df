"""The record of `cast`, worked out one element at a time in exact rational arithmetic."""

import math
from fractions import Fraction

import ml_dtypes
import numpy as np

from support.ops.dtypes import ALL_TYPES, BF16, BOOL, F32, F64, is_float, wrapped
from support.ops.records import Record

MODES = ("NONE", "RINT", "ROUND", "FLOOR", "CEIL", "TRUNC", "ODD")

_TO_WHOLE = {
    "RINT": round,
    "ROUND": lambda x: math.trunc(x + Fraction(1 if x > 0 else -1, 2)),
    "FLOOR": math.floor,
    "CEIL": math.ceil,
    "TRUNC": math.trunc,
    "ODD": lambda x: int(x) if x.denominator == 1 else math.floor(x) | 1,
}


class CastRecord(Record):
    def _widens(self, dtype):
        return False  # a cast rounds a bf16 that was carried, and its result depends on the type


def cast_record(to, mode="NONE", *, saturate=False):
    def call(ptoc, x):
        name = {BF16: "BF16", BOOL: "BOOL"}.get(to) or to.name.upper().replace("FLOAT", "FP")
        saturation = ptoc.SaturationMode.ON if saturate else ptoc.SaturationMode.OFF
        return ptoc.cast(x, getattr(ptoc, f"DT_{name}"), ptoc.CastMode[f"CAST_{mode}"], saturation)

    name = f"cast[{to.name}, {mode}{', saturate' * saturate}]"
    return CastRecord(name, 1, lambda x: cast(x, to, mode, saturate=saturate), ALL_TYPES, call=call)


def cast(x, to, mode="NONE", *, saturate=False):
    if to == BOOL:
        return x != 0
    if x.dtype == to and (mode == "NONE" or not is_float(to)):
        return x.copy()
    numbers = (x.astype(F64) if is_float(x.dtype) else x).ravel().tolist()
    if x.dtype == to:
        results = [_to_step(number, 1, mode) for number in numbers]
    elif is_float(to):
        results = [_to_float(number, to, mode, saturate and to != F32) for number in numbers]
    else:
        return wrapped([_to_integer(number, to, mode, saturate) for number in numbers], to).reshape(x.shape)
    return np.array(results, F64).astype(to).reshape(x.shape)


def _to_step(number, step, mode):
    """The multiple of `step` that `mode` picks, with the sign of `number`."""
    if not math.isfinite(number):
        return number
    return math.copysign(_TO_WHOLE[mode](Fraction(number) / step) * step, number)


def _to_float(number, to, mode, saturate):
    format, mode = ml_dtypes.finfo(to), "RINT" if mode == "NONE" else mode
    highest = float(format.max)
    exponent = number.bit_length() if isinstance(number, int) else math.frexp(number)[1]
    rounded = _to_step(number, Fraction(2) ** (max(exponent - 1, format.minexp) - format.nmant), mode)
    if not abs(rounded) > highest:
        return rounded
    goes_outwards = mode in ("RINT", "ROUND", "CEIL" if number > 0 else "FLOOR") or math.isinf(number)
    return math.copysign(math.inf if goes_outwards and not saturate else highest, number)


def _to_integer(number, to, mode, saturate):
    if saturate and number == number:
        number = min(max(number, np.iinfo(to).min), np.iinfo(to).max)
    return _TO_WHOLE["TRUNC" if mode == "NONE" else mode](Fraction(number)) if math.isfinite(number) else 0

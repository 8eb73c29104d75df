"""Compares a target's results with a record's: bit for bit, or in units in the last place."""

import ml_dtypes
import numpy as np

from support.ops.dtypes import F32, F64, bits_of, is_float

CHIP_ULPS = 64
"""The error allowed in f32 where a function is expanded into a chip's instructions."""
FITTED_TO_HALVES = {"gelu", "tanh", "erf"}
"""A chip gives these within 1 ULP of a half type, and not within half of one."""


def ulp_error(got, true):
    """How far `got` is from the f64 `true`, in units of the spacing of its type at `true`.

    An infinity counts as the next number after the greatest. A NaN on one side only is infinitely wrong, as is a zero
    with the wrong sign and any departure from a true zero or infinity.
    """
    format = ml_dtypes.finfo(got.dtype)
    with np.errstate(all="ignore"):
        found, limit = got.astype(F64), 2.0**format.maxexp
        near, exact = np.clip(found, -limit, limit), np.clip(true, -limit, limit)
        exponent = np.clip(np.frexp(exact)[1] - 1, format.minexp, format.maxexp - 1)
        error = np.abs(near - exact) / 2.0 ** (exponent - format.nmant)
        is_wrong = ((true == 0) | np.isinf(true)) & (found != true)
        is_wrong |= (found == 0) & (np.signbit(found) != np.signbit(true))
    return np.where(np.isnan(found) & np.isnan(true), 0, np.where(np.isnan(error) | is_wrong, np.inf, error))


def agrees(got, want, ulps):
    """Where `got` is acceptable. A half type may be off by its own rounding, on top of the error allowed in f32."""
    if not is_float(got.dtype):
        return bits_of(got) == bits_of(want.astype(got.dtype))
    if ulps == 0:
        with np.errstate(all="ignore"):
            rounded = want.astype(got.dtype)
            return (bits_of(got) == bits_of(rounded)) | (np.isnan(got) & np.isnan(rounded))
    allowed = ulps if got.dtype == F32 else 0.5 + ulps * 2.0 ** (ml_dtypes.finfo(got.dtype).nmant - 23)
    return ulp_error(got, want.astype(F64)) <= allowed


def mismatch(record, operands, got, wanted, *, on_chip, where=True):
    """A description of the first elements of `got` that are none of the results `wanted`, or None."""
    ulps = CHIP_ULPS if on_chip and record.ulps else record.ulps
    if on_chip and record.name in FITTED_TO_HALVES and got.itemsize == 2:
        ulps = 2 ** (22 - ml_dtypes.finfo(got.dtype).nmant)
    wanted = [np.broadcast_to(want, got.shape) for want in wanted]
    wrong = np.argwhere(~np.any([agrees(got, want, ulps) for want in wanted], axis=0) & where)
    if not len(wrong):
        return None

    def describe(index):
        shown = [np.broadcast_to(x, got.shape)[index] for x in operands if _stretches(x.shape, got.shape)]
        call = f"{record.name}({', '.join(str(x.item()) for x in shown)})"
        return f"at {list(index)} {call} is {got[index].item()}, not {wanted[0][index].item()}"

    types = ", ".join(f"{x.dtype.name}{list(x.shape)}" for x in operands)
    examples = "; ".join(describe(tuple(map(int, index))) for index in wrong[:3])
    return f"{record.name}({types}): {len(wrong)} of {got.size} wrong: {examples}"


def _stretches(shape, to):
    return len(shape) <= len(to) and all(n in (1, m) for n, m in zip(shape[::-1], to[::-1], strict=False))

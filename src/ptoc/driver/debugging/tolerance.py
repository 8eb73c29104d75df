"""How far the documented accuracy lets two targets differ, found by runs in which each op errs as much as it may.

The errors go through the kernel itself, so a sum that cancels or a cast that rounds is allowed for where it occurs.
"""

from typing import Any, Final, cast

import ml_dtypes
import numpy as np

from ptoc.dialects.elements import Function, primitives
from ptoc.dialects.elements.approximation import Transcendental
from ptoc.dialects.elements.arithmetic import ExpDif, Rsqrt
from ptoc.dialects.elements.leeway import Leeway
from ptoc.dialects.pto import ViewType
from ptoc.driver.debugging.watching import Array, Event
from ptoc.lowering.probes.sites import Kind, Site

_APPROXIMATE: Final = (
    Transcendental,
    Rsqrt,
    ExpDif,
    primitives.Exp,
    primitives.Log,
    primitives.Sin,
    primitives.Cos,
    primitives.Pow,
)
_ULPS_IN_F32: Final = 64
_RELATIVE: Final = {Leeway.F16: 2.0**-10, Leeway.HALF: 2.0**-14}
_ROUNDING: Final = 2.0**-24
"""Of one step of a sum."""


def is_approximate(function: Function | None) -> bool:
    return isinstance(function, _APPROXIMATE)


def is_inexact(site: Site) -> bool:
    if site.kind in (Kind.REDUCTION, Kind.SCAN):
        return isinstance(site.function, primitives.Add | primitives.Mul)
    is_atomic = site.kind is Kind.MOVE and site.result is not None and isinstance(site.result.type, ViewType)
    return site.kind is Kind.PRODUCT or is_atomic or is_approximate(site.function) or site.leeway is not None


def perturb(event: Event, signs: np.random.Generator | int) -> None:
    """Moves each element of the result by its greatest error: all one way, or each at random."""
    result = event.result
    if result is None or result.dtype.kind in "biu" or not result.size or not is_inexact(event.site):
        return
    exact = result.astype(float)
    error = _greatest_error(event, np.abs(exact), result.dtype)
    moved = exact + error * (signs if isinstance(signs, int) else signs.choice([-1, 1], result.shape))
    if event.site.kind is Kind.MAP:  # an error in ULPs changes no sign
        moved = np.where(np.signbit(moved) == np.signbit(exact), moved, np.copysign(0, exact))
    result[...] = np.where(np.isfinite(exact) & np.isfinite(error), moved, exact).astype(result.dtype)


def distance(a: Array, b: Array) -> Array:
    """0 between NaNs and between equal infinities, and otherwise infinite if either is not finite."""
    with np.errstate(all="ignore"):
        gap = np.abs(a.astype(float) - b.astype(float))
        is_same = (a == b) | ((a != a) & (b != b))
        return np.where(is_same, 0, np.where(gap > 0, gap, np.where(gap == 0, 1, np.inf)))  # 64 bits may round alike


def _greatest_error(event: Event, size: Array, dtype: np.dtype[np.generic]) -> Array:
    site, ulp = event.site, _ulp(size, dtype)
    if site.kind is Kind.MAP:
        ulps = (_ULPS_IN_F32 if is_approximate(site.function) else 2) if dtype.itemsize == 4 else 1
        least = _ulp(size, np.dtype(np.float16)) * (site.leeway is Leeway.F16)
        return np.maximum(np.maximum(ulps * ulp, least), size * _RELATIVE.get(site.leeway or Leeway.INTRINSIC, 0))
    first, *others = (np.abs(each.astype(float)) for each in event.operands)
    if site.kind is Kind.MOVE:
        return _ulp(np.maximum(size, first), dtype)
    if site.kind is Kind.PRODUCT:
        terms = min(first.shape[-1], others[0].shape[-2])
        total, terms = sum(others[1:], first[..., :terms] @ others[0][..., :terms, :]), terms + len(others)
    else:
        (axis,) = site.operands[0].whole_axes
        sums = first.cumsum(axis) if site.kind is Kind.SCAN else first.sum(axis, keepdims=True)
        total, terms = size if isinstance(site.function, primitives.Mul) else sum(others, sums), first.shape[axis]
    total = total[(..., *map(slice, size.shape))]
    return np.where(total > 0, np.maximum(terms * _ROUNDING * total, ulp), 0)


def _ulp(size: Array, dtype: np.dtype[np.generic]) -> Array:
    info = cast(Any, ml_dtypes).finfo(dtype)
    return np.ldexp(float(info.eps), np.frexp(np.maximum(size, float(info.smallest_normal)))[1] - 1)

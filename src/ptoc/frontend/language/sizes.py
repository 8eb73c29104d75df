"""Checks the integers that a kernel gives as sizes, shapes and axes."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import cast

import numpy as np

from ptoc.frontend.language.symbolic import SymbolicFloat, SymbolicScalar, as_number, exact_ratio, is_integer
from ptoc.frontend.language.unusable import Unusable
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.operators import known_facts
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.trace import current_trace


def as_size(value: object, what: str) -> Size:
    """`value`, which the user gave as `what`, as a size."""
    if isinstance(value, Unusable):
        value.refuse()
    value = as_number(value)
    ratio = exact_ratio(value) if isinstance(value, SymbolicFloat) else None
    if ratio is not None and current_trace().agree(algebra.remainder(ratio.top, ratio.bottom), 0):
        return algebra.quotient(ratio.top, ratio.bottom)
    if not is_integer(value):
        reason = (
            "; a tensor counts as one if it has rank 0 and an integer type" if hasattr(value, "valid_shape") else ""
        )
        raise error(f"{what} must be an integer, but got {value!r}{reason}")
    size = value.size if isinstance(value, SymbolicScalar) else int(cast(int, value))
    if isinstance(size, int) and abs(size) >= 2**63:
        raise error(f"{what} is {size}, which does not fit a 64-bit index")
    return size


def as_sizes(values: object, what: str, *, rank: int | None = None) -> tuple[Size, ...]:
    items = cast(Iterable[object], values)
    if isinstance(values, Unusable):
        values.refuse()
    if not isinstance(values, Sequence | np.ndarray) or isinstance(values, str):
        raise error(f"{what} must be a list of integers, but got {values!r}")
    sizes = tuple(as_size(item, f"each entry of {what}") for item in items)
    if rank is not None and len(sizes) != rank:
        raise error(f"{what} needs one entry for each of the tensor's {rank} axes, but has {len(sizes)}")
    return sizes


def as_shape(values: object, what: str, *, rank: int | None = None) -> tuple[Size, ...]:
    """Like `as_sizes`, for extents. A symbolic one that comes out negative counts as 0."""
    sizes = as_sizes(values, what, rank=rank)
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise error(f"{what} cannot be negative, but is {list(sizes)}")
    return tuple(known_facts().maximum(size, 0) for size in sizes)


def as_axis(value: object, rank: int) -> int:
    axis = as_size(value, "an axis")
    if not isinstance(axis, int) or not -rank <= axis < rank:
        raise error(f"axis {axis} is out of range for a tensor of rank {rank}")
    return axis % rank

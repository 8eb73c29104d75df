"""Finds the element of a reshape's source that an index into its result names."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ptoc.lowering.tiling.bounds import may_hold
from ptoc.lowering.tiling.indices import ONE, ZERO, Axis, Index
from ptoc.lowering.tiling.source import Shape, dense_strides


@dataclass(frozen=True)
class Found:
    index: Shape
    overflows: bool


@dataclass(frozen=True)
class Factor:
    """The index would be linear if `axis` were two axes, the inner one of this extent."""

    axis: Axis
    extent: Index


def source_index(
    index: Shape, shape: Shape, source: Shape, is_dense: Callable[[list[int]], bool]
) -> Found | Factor | None:
    """None if no linear index will do.

    `is_dense` says whether some axes of the source lie in memory as one, so that an index may overflow the last.
    """
    found, overflows = [ZERO] * len(source), False
    for axes, source_axes in axis_groups(shape, source):
        strides = dense_strides([shape[axis] for axis in axes])
        linear = sum((index[axis] * stride for axis, stride in zip(axes, strides, strict=True)), ZERO)
        if len(source_axes) > 1 and not is_dense(source_axes):
            digits = _digits(linear, [source[axis] for axis in source_axes])
            if not isinstance(digits, list):
                return digits
            for axis, digit in zip(source_axes, digits, strict=True):
                found[axis] = digit
        elif source_axes:
            found[source_axes[-1]] = linear
            overflows |= len(source_axes) > 1
    return Found(tuple(found), overflows)


def axis_groups(a: Shape, b: Shape) -> Iterator[tuple[list[int], list[int]]]:
    """The shortest runs of axes of `a` and of `b` that hold the same elements, leaving out extents of 1."""
    left, right = ([axis for axis, extent in enumerate(shape) if extent != ONE] for shape in (a, b))
    ends = {count: end for end, count in enumerate(_counts(b, right), 1)}
    i = j = 0
    for end, count in enumerate(_counts(a, left)[:-1], 1):
        if j < ends.get(count, 0) < len(right):
            yield left[i:end], right[j : ends[count]]
            i, j = end, ends[count]
    yield left[i:], right[j:]


def _counts(shape: Shape, axes: list[int]) -> list[Index]:
    counts = [ONE]
    for axis in axes:
        counts.append(counts[-1] * shape[axis])
    return counts[1:]


def _digits(linear: Index, extents: list[Index]) -> list[Index] | Factor | None:
    digits: list[Index] = []
    for extent in reversed(extents[1:]):
        linear, digit = linear.split(extent)
        if may_hold([digit - extent]) or may_hold([-digit - 1]):
            for axis in sorted(digit.axes, key=lambda axis: axis.serial):
                if digit.coefficient(axis) == ONE and axis.extent != extent and axis.extent.split(extent)[1] == ZERO:
                    return Factor(axis, extent)
            return None
        digits.append(digit)
    return [linear, *reversed(digits)]

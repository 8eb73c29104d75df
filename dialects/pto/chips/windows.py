"""The window of a load or a store, in the terms of a chip's copy: lines of elements, a stride apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from xdsl.ir import SSAValue

from ptoc.dialects.building import Index, folded
from ptoc.dialects.pto import Extent, MakeTensorViewOp, PartitionViewOp, TransferOp, tile_of, view_of


class Axis(NamedTuple):
    size: Index
    stride: Index
    """In elements."""


@dataclass(frozen=True)
class Window:
    """Element (i, j) of a tile is at index j of `columns`, and at index i of `rows` flattened."""

    view: MakeTensorViewOp
    offsets: tuple[tuple[SSAValue, SSAValue], ...]
    """Pairs of an offset and its stride. Their products add up to the distance from the pointer to element (0, 0)."""
    rows: tuple[Axis, ...]
    """Outermost first. Never empty, and without axes of size 1 if there are others."""
    columns: Axis
    is_reshaped: bool = False
    """The window's type cuts one line of the view into rows, which no axis of the view says."""


def window_of(op: TransferOp) -> Window | None:
    """None if the view comes through a parameter or control flow, and so has strides that only its maker knows."""
    partitions: list[PartitionViewOp] = []
    view = op.window.owner
    while isinstance(view, PartitionViewOp):
        partitions.append(view)
        view = view.source.owner
    if not isinstance(view, MakeTensorViewOp) or any(len(p.offsets) != len(view.strides) for p in partitions):
        return None
    offsets = tuple(pair for partition in partitions for pair in zip(partition.offsets, view.strides, strict=True))
    shape = view_of(op.window).shape
    axes = [Axis(folded(size), folded(stride)) for size, stride in zip(partitions[0].sizes, view.strides, strict=True)]
    if len(axes) == len(shape):
        axes = [axis if size is None else axis._replace(size=size) for axis, size in zip(axes, shape, strict=True)]
    while len(axes) > len(shape) and axes[-1].size == 1 and shape[-1] != 1:
        axes.pop()
    if (cut := _cut_into(axes, shape)) is not None:
        return Window(view, offsets, tuple(cut[:-1]), cut[-1], is_reshaped=True)
    tile = tile_of(op.tile)
    if len(shape) == 1 and 1 in (tile.cols, tile.valid_cols) and 1 not in (tile.rows, tile.valid_rows):
        axes.append(Axis(1, 1))
    rows = tuple(axis for axis in axes[:-1] if axis.size != 1)
    return Window(view, offsets, rows or (Axis(1, 0),), axes[-1])


def joined(axes: Sequence[Axis]) -> list[Axis]:
    """`axes` with those that continue each other made one."""
    result = [axes[0]]
    for size, stride in axes[1:]:
        outer_size, outer_stride = result[-1]
        if (
            isinstance(outer_size, int)
            and isinstance(size, int)
            and isinstance(stride, int)
            and outer_stride == size * stride
        ):
            result[-1] = Axis(outer_size * size, stride)
        else:
            result.append(Axis(size, stride))
    return result


def _cut_into(axes: Sequence[Axis], shape: Sequence[Extent]) -> list[Axis] | None:
    sizes = [size for size in shape if size is not None]
    if len(shape) <= len(axes) or len(sizes) < len(shape) or sizes[-1] in (1, axes[-1].size):
        return None
    match joined([axis for axis in axes if axis.size != 1] or axes):
        case [Axis(int(size), int(stride))] if size == math.prod(sizes):
            return [Axis(size // sizes[-1], sizes[-1] * stride), Axis(sizes[-1], stride)]
        case _:
            return None

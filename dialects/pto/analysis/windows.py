"""The window of a load or a store, in the terms of a chip's copy: lines of elements, a stride apart."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic

from xdsl.ir import SSAValue

from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.cube_copies import CubeTransferOp
from ptoc.dialects.pto.handles import N, Numbers, ViewAxis, ViewRef, rows_and_columns
from ptoc.dialects.pto.movement import TransferOp
from ptoc.dialects.pto.types import tile_of
from ptoc.dialects.pto.views import MakeTensorViewOp, PartitionViewOp, ViewOp


@dataclass(frozen=True)
class TransferWindow(Generic[N]):
    """Element (i, j) of a tile is at index j of `columns`, and at index i of `rows` flattened."""

    view: MakeTensorViewOp
    offset: N | int
    """From the view's pointer to element (0, 0)."""
    rows: tuple[ViewAxis[N], ...]
    columns: ViewAxis[N]


def view_ref(handle: SSAValue, n: Numbers[N]) -> ViewRef[SSAValue, N]:
    """A pointer, or a view of one, as an offset from a pointer that is a parameter or that control flow chose."""
    return _derived(*_chain(handle, ViewOp), n)


def window_of(op: TransferOp | CubeTransferOp, n: Numbers[N]) -> TransferWindow[N] | None:
    """None if the view comes through a parameter or control flow, and so has strides that only its maker knows.

    None too for a window that is in boxes.
    """
    is_cube = isinstance(op, CubeTransferOp)
    start, partitions = _chain(op.window, PartitionViewOp)
    if not isinstance(view := start.owner, MakeTensorViewOp) or (is_cube and op.has_boxed_window):
        return None
    _, offset, axes = _derived(view.source, [view, *partitions], n)
    rows, columns = rows_and_columns(axes, tile := tile_of(op.tile))
    if is_cube and tile.is_boxed:  # PTOAS lets such a tile and its window differ, so only a run checks them
        return TransferWindow(view, offset, rows, columns)
    for what, valid, along in zip(("rows", "columns"), tile.valid, (rows, [columns]), strict=True):
        sizes = [axis.size for axis in along if isinstance(axis.size, int)]
        if valid and 0 not in tile.valid and len(sizes) == len(along) and (room := math.prod(sizes)) < valid:
            raise error_at(op, f"{op.name} moves {valid} {what}, but its window has only {room}")
    return TransferWindow(view, offset, rows, columns)


def joined(axes: Sequence[ViewAxis[N]]) -> list[ViewAxis[N]]:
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
            result[-1] = ViewAxis(outer_size * size, stride)
        else:
            result.append(ViewAxis(size, stride))
    return result


def _chain(handle: SSAValue, kind: type[ViewOp]) -> tuple[SSAValue, list[ViewOp]]:
    """The ops of one kind that lead to `handle`, and where they start."""
    ops: list[ViewOp] = []
    while isinstance(op := handle.owner, kind):
        ops.append(op)
        handle = op.source
    return handle, ops[::-1]


def _derived(pointer: SSAValue, ops: Sequence[ViewOp], n: Numbers[N]) -> ViewRef[SSAValue, N]:
    ref = ViewRef[SSAValue, N](pointer)
    for op in ops:
        ref = op.derive(n, ref)
    return ref

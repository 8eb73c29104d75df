"""Cuts a region into strips, for an op whose scratch would not fit if it took the whole region at once."""

from collections.abc import Generator
from contextlib import contextmanager
from typing import NamedTuple

from ptoc.dialects.building import Builder, Index
from ptoc.dialects.pto import BLOCK_BYTES, Access
from ptoc.lowering.ascend.legalise.site import Site
from ptoc.lowering.ascend.legalise.views import Indices, Shape, TileSlice

_MASK_BLOCK = 8 * BLOCK_BYTES
"""The columns that one block of a mask stands for."""


class Strip(NamedTuple):
    origin: Indices
    bound: Shape
    valid: Indices

    def of(self, site: Site, view: TileSlice, access: Access = Access.ELEMENT) -> TileSlice:
        """The part of an operand that this strip reads."""
        width = BLOCK_BYTES // view.element.size if access is Access.ROW_BLOCK else 1
        rows, columns = zip(*self, strict=True)
        if access in (Access.PER_COLUMN, Access.SINGLE):
            rows = 0, 1, 1
        if access in (Access.PER_ROW, Access.ROW_BLOCK, Access.SINGLE):
            columns = 0, width, width
        return site.part(view, (rows[0], columns[0]), (rows[1], columns[1]), (rows[2], columns[2]))


def strip_shape(bound: Shape, limit: int | None, *, has_masks: bool = False) -> Shape:
    """The largest strip of about `limit` elements that keeps the rows, columns and masks of every strip aligned."""
    rows, columns = bound
    if limit is None or rows * max(columns, BLOCK_BYTES) <= limit:
        return bound
    if (height := limit // max(columns, BLOCK_BYTES)) > 0:
        return next(height // unit * unit for unit in (32, 16, 8, 1) if height >= unit), columns
    unit = _MASK_BLOCK if has_masks or limit >= _MASK_BLOCK else BLOCK_BYTES
    return 1, min(max(limit // unit, 1) * unit, columns)


@contextmanager
def strips(site: Site, region: TileSlice, shape: Shape, *, backwards: bool = False) -> Generator[Strip]:
    """Builds loops whose body sees each strip of the valid region, in row-major order or its reverse."""
    with (
        runs(site.builder, region.valid[0], region.bound[0], shape[0], backwards=backwards) as (row, height),
        runs(site.builder, region.valid[1], region.bound[1], shape[1], backwards=backwards) as (column, width),
    ):
        bound = min(shape[0], region.bound[0]), min(shape[1], region.bound[1])
        yield Strip((row, column), bound, (height, width))


@contextmanager
def runs(build: Builder, total: Index, most: int, step: int, *, backwards: bool = False) -> Generator[Indices]:
    """The start and the length of each run of `step` in `total`, which is at most `most`. One run needs no loop."""
    if most <= step:
        yield 0, total
        return
    last = build.sub(build.ceil_div(total, step), 1) if backwards else 0
    with build.loop(0, total, step) as position:
        start = build.mul(build.sub(last, build.div(position, step)), step) if backwards else position
        is_even = step == 1 or (isinstance(total, int) and total % step == 0)
        yield start, step if is_even else build.minimum(build.sub(total, start), step)

"""The last resort: computing an expression element by element on the scalar pipe, which reaches any tile."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager

from xdsl.dialects import arith
from xdsl.dialects.builtin import i8
from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import Builder, Index
from ptoc.dialects.elements import Expr, Operand
from ptoc.dialects.elements.primitives import ne, where
from ptoc.dialects.elements.types import BOOL, U8
from ptoc.dialects.pto import Access
from ptoc.lowering.ascend.legalise.site import Site
from ptoc.lowering.ascend.legalise.views import TileSlice
from ptoc.lowering.scalars import emit_expression

Value = TileSlice | SSAValue
"""A tile's elements, or one scalar."""

_BYTE, _POSITION, _BIT = Operand(0, U8), Operand(1, U8), Operand(2, BOOL)
_BIT_OF_BYTE = ne((_BYTE >> _POSITION) & 1, 0)
_BYTE_WITH_BIT = where(_BIT, _BYTE | (1 << _POSITION), _BYTE & ~(1 << _POSITION))


def loop_over(site: Site, expr: Expr, inputs: Sequence[tuple[Value, Access]], dst: TileSlice) -> None:
    """Sets each valid element of `dst` to `expr`. An input that is one value for each row is a column."""
    for value in (*(value for value, _ in inputs), dst):
        if isinstance(value, TileSlice) and value.pitch is not None:
            site.whole(site.retyped(value, U8) if value.element is BOOL else value)  # so that it is made only once
    with counting(site.builder, dst.valid[0]) as row, counting(site.builder, dst.valid[1]) as column:
        operands = [
            read(site, value, row if access in _BY_ROW else 0, column if access in _BY_COLUMN else 0)
            if isinstance(value, TileSlice)
            else value
            for value, access in inputs
        ]
        write(site, emit_expression(site.builder, expr, operands), dst, row, column)


_BY_ROW = (Access.ELEMENT, Access.MASK, Access.PER_ROW)
_BY_COLUMN = (Access.ELEMENT, Access.MASK, Access.PER_COLUMN)


@contextmanager
def counting(builder: Builder, stop: Index, step: int = 1) -> Generator[Index]:
    """A loop from 0, or no loop at all if it would run exactly once."""
    if isinstance(stop, int) and 0 < stop <= step:
        yield 0
    else:
        with builder.loop(0, stop, step) as position:
            yield position


def read(site: Site, view: TileSlice, row: Index, column: Index) -> SSAValue:
    build = site.builder
    if view.element is BOOL:
        byte = read(site, site.retyped(view, U8), row, build.div(column, 8))
        return emit_expression(build, _BIT_OF_BYTE, [byte, _position(build, column)])
    tile, offset = site.element(view, row, column)
    return build.insert(pto.TGetValOp(tile, build.index(offset))).result


def write(site: Site, value: SSAValue, view: TileSlice, row: Index, column: Index) -> None:
    """Writes one element. The byte of a mask is read first, so it has to be defined."""
    build = site.builder
    if view.element is BOOL:
        view, position, column = site.retyped(view, U8), _position(build, column), build.div(column, 8)
        value = emit_expression(build, _BYTE_WITH_BIT, [read(site, view, row, column), position, value])
    tile, offset = site.element(view, row, column)
    build.insert(pto.TSetValOp(build.index(offset), value, tile))


def _position(builder: Builder, column: Index) -> SSAValue:
    return builder.insert(arith.IndexCastOp(builder.index(builder.rem(column, 8)), i8)).result

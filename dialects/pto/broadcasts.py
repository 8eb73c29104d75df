"""Elementwise ops with an operand v that holds one value for each row, or for each column."""

from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition

from ptoc.dialects.building import constant_of
from ptoc.dialects.elements import arithmetic, primitives
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.elementwise_op import ElementwiseOp, Input
from ptoc.dialects.pto.tiles import AllocTileOp, SetValidShapeOp
from ptoc.dialects.pto.types import BLOCK_BYTES, Tile, tile_of


@irdl_op_definition
class TRowExpandOp(ElementwiseOp):
    """dst[i, j] = v[i, 0]."""

    name = "pto.trowexpand"
    FUNCTION: ClassVar = arithmetic.Identity()
    FORM: ClassVar = (Access.PER_ROW,)
    IN_PLACE: ClassVar = False


@irdl_op_definition
class TColExpandOp(ElementwiseOp):
    """dst[i, j] = v[0, j]."""

    name = "pto.tcolexpand"
    FUNCTION: ClassVar = arithmetic.Identity()
    FORM: ClassVar = (Access.PER_COLUMN,)
    IN_PLACE: ClassVar = False


class RowBroadcastOp(ElementwiseOp):
    """Combines a full tile with v, in the written order; either may come first.

    v is a column or, if it is row-major with 32 bytes of valid columns, a block that repeats along each row.
    """

    FORM: ClassVar = (Access.ELEMENT, Access.PER_ROW, Access.SCRATCH)

    def inputs(self) -> tuple[Input, ...]:
        first, second = self.sources
        if _width(first) < _width(second) and _width(first) != _width(self.dst):
            return Input(first, _row_access(first)), Input(second, Access.ELEMENT)
        return Input(first, Access.ELEMENT), Input(second, _row_access(second))


def _width(value: SSAValue) -> int:
    """The valid columns of a tile as far as they are known, and otherwise the most that it can have."""
    tile = tile_of(value)
    if tile.valid_cols is not None:
        return tile.valid_cols
    made = value.owner
    if isinstance(made, AllocTileOp) and made.valid_col is not None and (cols := constant_of(made.valid_col)):
        return tile.cols if any(isinstance(use.operation, SetValidShapeOp) for use in value.uses) else cols
    return tile.cols


def _row_access(v: SSAValue) -> Access:
    tile = tile_of(v)
    return Access.ROW_BLOCK if tile.is_row_major and _width(v) * tile.element.size == BLOCK_BYTES else Access.PER_ROW


class ColumnBroadcastOp(ElementwiseOp):
    """Combines a full tile with the row v, in the written order; either may come first."""

    FORM: ClassVar = (Access.ELEMENT, Access.PER_COLUMN)

    def inputs(self) -> tuple[Input, ...]:
        first, second = self.sources
        if _is_one_row(tile_of(first)) and not _is_one_row(tile_of(second)) and not _is_one_row(tile_of(self.dst)):
            return Input(first, Access.PER_COLUMN), Input(second, Access.ELEMENT)
        return super().inputs()


def _is_one_row(tile: Tile) -> bool:
    return 1 in (tile.rows, tile.valid_rows)


@irdl_op_definition
class TRowExpandAddOp(RowBroadcastOp):
    """a[i, j] + v[i]."""

    name = "pto.trowexpandadd"
    FUNCTION: ClassVar = primitives.Add()


@irdl_op_definition
class TRowExpandSubOp(RowBroadcastOp):
    """a[i, j] - v[i]."""

    name = "pto.trowexpandsub"
    FUNCTION: ClassVar = primitives.Sub()


@irdl_op_definition
class TRowExpandMulOp(RowBroadcastOp):
    """a[i, j] * v[i]."""

    name = "pto.trowexpandmul"
    FUNCTION: ClassVar = primitives.Mul()


@irdl_op_definition
class TRowExpandDivOp(RowBroadcastOp):
    """a[i, j] / v[i]."""

    name = "pto.trowexpanddiv"
    FUNCTION: ClassVar = primitives.Div()


@irdl_op_definition
class TRowExpandMaxOp(RowBroadcastOp):
    """maximum(a[i, j], v[i])."""

    name = "pto.trowexpandmax"
    FUNCTION: ClassVar = primitives.Maximum()


@irdl_op_definition
class TRowExpandMinOp(RowBroadcastOp):
    """minimum(a[i, j], v[i])."""

    name = "pto.trowexpandmin"
    FUNCTION: ClassVar = primitives.Minimum()


@irdl_op_definition
class TRowExpandExpDifOp(RowBroadcastOp):
    """exp(a[i, j] - v[i])."""

    name = "pto.trowexpandexpdif"
    FUNCTION: ClassVar = arithmetic.ExpDif()


@irdl_op_definition
class TColExpandAddOp(ColumnBroadcastOp):
    """a[i, j] + v[j]."""

    name = "pto.tcolexpandadd"
    FUNCTION: ClassVar = primitives.Add()


@irdl_op_definition
class TColExpandSubOp(ColumnBroadcastOp):
    """a[i, j] - v[j]."""

    name = "pto.tcolexpandsub"
    FUNCTION: ClassVar = primitives.Sub()


@irdl_op_definition
class TColExpandMulOp(ColumnBroadcastOp):
    """a[i, j] * v[j]."""

    name = "pto.tcolexpandmul"
    FUNCTION: ClassVar = primitives.Mul()


@irdl_op_definition
class TColExpandDivOp(ColumnBroadcastOp):
    """a[i, j] / v[j]."""

    name = "pto.tcolexpanddiv"
    FUNCTION: ClassVar = primitives.Div()


@irdl_op_definition
class TColExpandMaxOp(ColumnBroadcastOp):
    """maximum(a[i, j], v[j])."""

    name = "pto.tcolexpandmax"
    FUNCTION: ClassVar = primitives.Maximum()


@irdl_op_definition
class TColExpandMinOp(ColumnBroadcastOp):
    """minimum(a[i, j], v[j])."""

    name = "pto.tcolexpandmin"
    FUNCTION: ClassVar = primitives.Minimum()


@irdl_op_definition
class TColExpandExpDifOp(ColumnBroadcastOp):
    """exp(a[i, j] - v[j])."""

    name = "pto.tcolexpandexpdif"
    FUNCTION: ClassVar = arithmetic.ExpDif()

"""Ops that make tile handles and change their valid shapes. None touches a tile's contents."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import IndexType, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoc.dialects.building import Index, constant_of, folded
from ptoc.dialects.pto.base import PipeOp, PtoOp
from ptoc.dialects.pto.effects import AllocatesTile, AllocatesValidShape, ReadsValidShapes, WritesValidShape
from ptoc.dialects.pto.expectations import (
    differ,
    mismatch,
    spell,
)
from ptoc.dialects.pto.handles import N, Numbers, TileRef, offset_of
from ptoc.dialects.pto.syntax import attributes_of, parse_index, parse_indices, parse_tail, parse_type, show
from ptoc.dialects.pto.types import Tile, TileType, tile_of


def initial_valid_shape(tile: Tile, given: Sequence[SSAValue | None]) -> tuple[Index, Index]:
    """What the type states, or else what is given, or else the whole tile."""
    rows, columns = (
        static if static is not None else whole if value is None else folded(value)
        for static, value, whole in zip(tile.valid, given or (None, None), tile.shape, strict=True)
    )
    return rows, columns


class TileHandleOp(PtoOp):
    """Makes a handle to a tile."""

    result = result_def(TileType)

    @property
    def valid_shape(self) -> tuple[Index, Index]:
        """The valid rows and columns that the handle starts with."""
        return initial_valid_shape(tile_of(self.result), ())

    def derive(self, n: Numbers[N], start: N | int, pitch: N | int = 0) -> TileRef[N]:
        """Where the tile is, given its address or, for an alias, the start and the pitch of its source."""
        tile = tile_of(self.result)
        return TileRef(start, tile.pitch * n.unit(tile))


@irdl_op_definition
class AllocTileOp(TileHandleOp):
    """A tile with undefined contents or, given a byte address, a new handle to whatever is there."""

    name = "pto.alloc_tile"

    addr = opt_operand_def(i64)
    valid_row = opt_operand_def(IndexType)
    valid_col = opt_operand_def(IndexType)
    traits = traits_def(AllocatesTile(), AllocatesValidShape())
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def __init__(
        self,
        type: TileType,
        valid_row: SSAValue | None = None,
        valid_col: SSAValue | None = None,
        addr: SSAValue | None = None,
    ) -> None:
        super().__init__(operands=[addr, valid_row, valid_col], result_types=[type])

    @property
    def valid_shape(self) -> tuple[Index, Index]:
        return initial_valid_shape(tile_of(self.result), (self.valid_row, self.valid_col))

    def verify_(self) -> None:
        valid, given = tile_of(self.result).valid, (self.valid_row, self.valid_col)
        for clause, operand, extent in zip(("valid_row", "valid_col"), given, valid, strict=True):
            if extent is None and operand is None:
                raise mismatch(f"a {clause} for the valid shape {spell(valid)}", "none")
            if extent is not None and operand is not None:
                raise mismatch(f"no {clause} for the valid shape {spell(valid)}", "one")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def clause(keyword: str, type: Attribute) -> SSAValue | None:
            if parser.parse_optional_keyword(keyword) is None:
                return None
            parser.parse_punctuation("=")
            return parser.resolve_operand(parser.parse_unresolved_operand(), type)

        addr, rows, cols = clause("addr", i64), clause("valid_row", IndexType()), clause("valid_col", IndexType())
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        return cls(parse_type(parser, TileType), rows, cols, addr).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        for keyword, value in (("addr", self.addr), ("valid_row", self.valid_row), ("valid_col", self.valid_col)):
            if value is not None:
                show(printer, f" {keyword} = ", value)
        show(printer, attributes_of(printer, self), " : ", self.result.type)


@irdl_op_definition
class SetValidShapeOp(PtoOp):
    """Changes a tile's valid shape, for every holder of that handle."""

    name = "pto.set_validshape"

    tile = operand_def(TileType)
    valid_row = operand_def(IndexType)
    valid_col = operand_def(IndexType)
    traits = traits_def(WritesValidShape())

    def __init__(self, tile: SSAValue, valid_row: SSAValue, valid_col: SSAValue) -> None:
        super().__init__(operands=[tile, valid_row, valid_col])

    @property
    def valid_shape(self) -> tuple[Index, Index]:
        """The new valid rows and columns. An extent that the tile's type states cannot change."""
        return initial_valid_shape(tile_of(self.tile), (self.valid_row, self.valid_col))

    def verify_(self) -> None:
        valid = tile_of(self.tile).valid
        if None not in valid:
            raise mismatch("a tile with a dynamic valid shape", spell(valid))
        given = constant_of(self.valid_row), constant_of(self.valid_col)
        if any(map(differ, valid, given)):
            raise mismatch(f"extents that keep the valid shape {spell(valid)}", spell(given))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operand = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        rows = parse_index(parser)
        parser.parse_punctuation(",")
        cols = parse_index(parser)
        tile, _, attributes = parse_tail(parser, operand, TileType)
        return cls(tile, rows, cols).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        show(printer, " ", self.operands, attributes_of(printer, self), " : ", self.tile.type)


@irdl_op_definition
class GetValidShapeOp(PtoOp):
    """A tile's valid rows and columns, as they are now."""

    name = "pto.get_validshape"

    tile = operand_def(TileType)
    valid_row = result_def(IndexType)
    valid_col = result_def(IndexType)
    traits = traits_def(ReadsValidShapes())

    def __init__(self, tile: SSAValue) -> None:
        super().__init__(operands=[tile], result_types=[IndexType(), IndexType()])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        tile, _, attributes = parse_tail(parser, parser.parse_unresolved_operand(), TileType)
        return cls(tile).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        show(printer, " ", self.tile, attributes_of(printer, self), " : ", self.tile.type)


def has_fixed_shape(tile: SSAValue) -> bool:
    """Whether a handle keeps the valid shape that it was made with. One that is passed on may be changed anywhere."""
    return all(isinstance(use.operation, PipeOp | TileAliasOp | GetValidShapeOp) for use in tile.uses)


class TileAliasOp(TileHandleOp):
    """A new handle to some or all of the bytes of `source`."""

    traits = traits_def(AllocatesValidShape())

    @property
    def source(self) -> SSAValue:
        return self.operands[0]

    @property
    def origin(self) -> tuple[Index, Index]:
        """The row and the column of the source at which the result starts."""
        return 0, 0

    @property
    def keeps_pitch(self) -> bool:
        """Whether the rows of the result lie on the rows of the source. If not, the result's type lays it out."""
        return False

    def derive(self, n: Numbers[N], start: N | int, pitch: N | int = 0) -> TileRef[N]:
        if not self.keeps_pitch:
            return super().derive(n, start)
        return TileRef(offset_of(n, tile_of(self.source), TileRef(start, pitch), *map(n.of, self.origin)), pitch)


@irdl_op_definition
class SubviewOp(TileAliasOp):
    """A window of a tile. It keeps its parent's pitch, which its type does not show."""

    name = "pto.subview"

    parent_tile = operand_def(TileType)
    row = operand_def(IndexType)
    col = operand_def(IndexType)
    valid = var_operand_def(IndexType)
    """Empty, or the valid rows and columns."""

    def __init__(
        self, source: SSAValue, row: SSAValue, col: SSAValue, type: TileType, valid: Sequence[SSAValue] = ()
    ) -> None:
        super().__init__(operands=[source, row, col, valid], result_types=[type])

    @property
    def origin(self) -> tuple[Index, Index]:
        return folded(self.row), folded(self.col)

    @property
    def keeps_pitch(self) -> bool:
        return True

    @property
    def valid_shape(self) -> tuple[Index, Index]:
        return initial_valid_shape(tile_of(self.result), self.valid)

    def verify_(self) -> None:
        if len(self.valid) not in (0, 2):
            raise mismatch("2 valid extents or none", len(self.valid))
        parent, window = tile_of(self.source), tile_of(self.result)
        expected = parent.replace(
            rows=window.rows, cols=window.cols, valid_rows=window.valid_rows, valid_cols=window.valid_cols
        )
        if window != expected:
            raise mismatch(f"the parent's element type and layout, as in <{expected}>", f"<{window}>")
        for what, offset, step in zip(("row", "column"), self.origin, parent.grain, strict=True):
            if isinstance(offset, int) and offset % step:
                raise mismatch(f"a first {what} that is a multiple of {step}, at which a box starts", offset)
        if window.box_shape != parent.box_shape:
            raise mismatch(f"a window of whole boxes of {spell(parent.box_shape)}", spell(window.shape))
        if not self.valid and None in window.valid:
            raise mismatch("a static valid shape, since there is no valid clause", spell(window.valid))
        given = [constant_of(extent) for extent in self.valid]
        if any(stated not in (None, value) for value, stated in zip(given, window.valid, strict=False)):
            raise mismatch(f"a result with the valid shape {spell(given)}", spell(window.valid))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operand = parser.parse_unresolved_operand()
        start = parser.pos
        offsets = parse_indices(parser)
        parser.parse_keyword("sizes")
        sizes = parser.parse_comma_separated_list(Parser.Delimiter.SQUARE, parser.parse_integer)
        valid = parse_indices(parser) if parser.parse_optional_keyword("valid") else []
        if len(offsets) != 2 or len(sizes) != 2 or len(valid) not in (0, 2):
            parser.raise_error("expected 2 offsets, 2 sizes and, if any, 2 valid extents", start)
        source, parent, attributes = parse_tail(parser, operand, TileType)
        if parser.parse_optional_punctuation("->") is None:
            rows, cols = map(constant_of, valid or sizes)
            type = parent.data.replace(rows=sizes[0], cols=sizes[1], valid_rows=rows, valid_cols=cols).type
        elif list((type := parse_type(parser, TileType)).data.shape) != sizes:
            parser.raise_error(f"pto.subview: expected a result of the sizes {sizes}, found {type}", start)
        return cls(source, offsets[0], offsets[1], type, valid).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        show(printer, " ", self.source, "[", [self.row, self.col], f"] sizes {list(tile_of(self.result).shape)}")
        if self.valid:
            show(printer, " valid [", self.valid, "]")
        show(printer, attributes_of(printer, self), " : ", self.source.type, " -> ", self.result.type)


class ReinterpretOp(TileAliasOp):
    """The same bytes under another type. A `?` in that type starts as the whole extent."""

    original = operand_def(TileType)

    def __init__(self, source: SSAValue, type: TileType) -> None:
        super().__init__(operands=[source], result_types=[type])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source, _, attributes = parse_tail(parser, parser.parse_unresolved_operand(), TileType)
        parser.parse_punctuation("->")
        return cls(source, parse_type(parser, TileType)).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        show(printer, " ", self.source, attributes_of(printer, self), " : ", self.source.type)
        show(printer, " -> ", self.result.type)


@irdl_op_definition
class TReshapeOp(ReinterpretOp):
    """The bytes that follow the start of the source, with another shape or layout."""

    name = "pto.treshape"

    def verify_(self) -> None:
        source, result = tile_of(self.source), tile_of(self.result)
        if result.space is not source.space:
            raise mismatch(f"a result in {source.space}, like the source", result.space)
        if result.bytes != source.bytes:
            raise mismatch(f"a result of the source's {source.bytes} bytes", result.bytes)


@irdl_op_definition
class BitcastOp(ReinterpretOp):
    """The same bytes with another element type."""

    name = "pto.bitcast"

    @property
    def keeps_pitch(self) -> bool:
        return tile_of(self.source).element.size == tile_of(self.result).element.size

    def verify_(self) -> None:
        source, result = tile_of(self.source), tile_of(self.result)
        expected = source.replace(element=result.element, valid_rows=result.valid_rows, valid_cols=result.valid_cols)
        if result != expected:
            raise mismatch(f"only the element type to change from <{source}>", f"<{result}>")
        if result.bytes > source.bytes:
            raise mismatch(f"a result of at most the source's {source.bytes} bytes", result.bytes)

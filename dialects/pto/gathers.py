"""`tgather` and `tscatter`. Each name stands for several forms, and each form is a class."""

from collections.abc import Generator, Mapping, Sequence
from contextlib import contextmanager
from enum import StrEnum
from typing import Any, ClassVar, Self, cast

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, StringAttr, UnitAttr
from xdsl.ir import Attribute, Block, SSAValue
from xdsl.irdl import attr_def, irdl_attr_definition, irdl_op_definition, opt_attr_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.rewriter import InsertPoint

from ptoc.dialects.building import Index
from ptoc.dialects.pto.arch import Arch, arch_of
from ptoc.dialects.pto.attributes import CmpMode, CmpModeAttr, EnumAttr, Pipe
from ptoc.dialects.pto.base import Access, TileOp
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.expectations import called, exceeds, expect_element, expect_scalar, expect_valid, mismatch, spell
from ptoc.dialects.pto.indices import IndexingOp, expect_indices
from ptoc.dialects.pto.irregular import IrregularOp, TExtractOp
from ptoc.dialects.pto.syntax import attributes_of, parse_group, print_group, show
from ptoc.dialects.pto.tile_scalar import TExpandSOp
from ptoc.dialects.pto.types import Tile, tile_of


class MaskPattern(StrEnum):
    """Which of four neighbours are kept. The last digit stands for the first."""

    P0101 = "P0101"
    P1010 = "P1010"
    P0001 = "P0001"
    P0010 = "P0010"
    P0100 = "P0100"
    P1000 = "P1000"
    P1111 = "P1111"

    @property
    def first(self) -> int:
        return self[::-1].index("1")

    @property
    def step(self) -> int:
        return 4 // self.count("1")


@irdl_attr_definition
class MaskPatternAttr(EnumAttr[MaskPattern]):
    name = "pto.mask_pattern"
    VALUES = MaskPattern


class _SeveralForms(TileOp):
    """The dialect registers the form with indices, which makes another one if the text is that."""

    @classmethod
    def create(cls, **parts: Any) -> Self:
        properties: Mapping[str, Attribute] = parts.get("properties", {})
        # PTOAS's generic form has properties where its custom one has attributes.
        attributes = {**parts.get("attributes", {}), **{k: v for k, v in properties.items() if k != "out_count"}}
        properties = {key: value for key, value in properties.items() if key == "out_count"}
        by_indices, by_pattern, with_count = _FORMS[cls.name]
        form = by_pattern if "maskPattern" in attributes else with_count if properties else by_indices
        parts |= {"attributes": attributes, "properties": properties}
        return cast(Self, super(_SeveralForms, form).create(**parts))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        ins, attributes = _parse_ins(parser)
        outs, _ = parse_group(parser, "outs")
        properties = {"out_count": IntegerAttr(len(outs), 64)} if len(outs) > 1 else {}
        attributes |= parser.parse_optional_attr_dict()
        return cls.create(operands=[*ins, *outs], attributes=attributes, properties=properties)


def _parse_ins(parser: Parser) -> tuple[list[SSAValue], dict[str, Attribute]]:
    """`ins(%a, %b : type, type)` or `ins(%a, {attributes} : type, "axis")`"""
    parser.parse_keyword("ins")
    with parser.in_parens():
        operands: list[UnresolvedOperand] = [parser.parse_unresolved_operand()]
        while parser.parse_optional_punctuation(",") and (operand := parser.parse_optional_unresolved_operand()):
            operands.append(operand)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        start, types = parser.pos, [parser.parse_type()]
        while parser.parse_optional_punctuation(","):
            if (axis := parser.parse_optional_str_literal()) is not None:
                attributes["axis"] = StringAttr(axis)
                break
            types.append(parser.parse_type())
        if len(types) != len(operands):
            parser.raise_error(f"expected {len(operands)} types, one for each operand, found {len(types)}", start)
    return [parser.resolve_operand(*pair) for pair in zip(operands, types, strict=True)], attributes


class _ByIndices(_SeveralForms, IndexingOp):
    """An index counts elements in storage order from the start of a tile, whatever its valid shape."""

    @property
    def indices(self) -> SSAValue:
        return self.ins[1]

    def verify_(self) -> None:
        if len(self.ins) == 1:
            raise mismatch("either a tile of indices or a maskPattern", "neither")
        if "axis" in self.attributes:
            raise mismatch("an axis only with a maskPattern", "one beside indices")
        super().verify_()
        expect_element(self.dst, tile_of(self.ins[0]).element, "dst")
        expect_indices(self.indices)

    @contextmanager
    def _element(self, b: TileBuilder, tile: SSAValue, row: Index, col: Index) -> Generator[tuple[Index, Index]]:
        """Builds ops for the element of `tile` that one index names. They run only if there is one."""
        type, pitch, index = tile_of(tile), b.pitch_of(tile), b.get_index(self.indices, row, col)
        lines, length = type.shape if type.is_row_major else type.shape[::-1]
        limit: Index = (lines - 1) * pitch + length
        if lines > 1 and pitch > length:  # what lies between the lines of a subview is not its own
            limit = b.select(b.compare("slt", b.rem(index, pitch), length), limit, 0)
        with b.when(b.check_index(index, limit, self.reported_name)):
            yield _position(b, type, index, pitch)


def _position(b: TileBuilder, tile: Tile, index: Index, pitch: int) -> tuple[Index, Index]:
    """The row and the column of an element that is counted in storage order."""
    line, along = (b.div(index, pitch), b.rem(index, pitch)) if tile.shape[not tile.is_row_major] > 1 else (0, index)
    return (line, along) if tile.is_row_major else (along, line)


@irdl_op_definition
class TGatherOp(_ByIndices):
    """dst[i, j] is element number indices[i, j] of a, over the valid region of dst."""

    name = "pto.tgather"
    FORM: ClassVar = (Access.ANY, Access.ELEMENT, Access.SCRATCH)
    OUT_FORM: ClassVar = (Access.ELEMENT,)

    def expand(self, b: TileBuilder) -> None:
        source = self.ins[0]
        with b.positions(*b.valid_shape(self.dst)) as (row, col), self._element(b, source, row, col) as element:
            b.set(self.dst, row, col, b.get(source, *element))


@irdl_op_definition
class TScatterOp(_ByIndices):
    """Clears all of dst, and writes each valid a[i, j] to its element number indices[i, j]. The last duplicate wins."""

    name = "pto.tscatter"
    FORM: ClassVar = (Access.ELEMENT, Access.ELEMENT)

    cleared = opt_attr_def(UnitAttr)
    """dst holds zeros already, so what is left is a loop on the scalar pipe."""

    @property
    def pipe(self) -> Pipe:
        return Pipe.V if self.cleared is None and arch_of(self) is Arch.A5 else Pipe.S

    def verify_(self) -> None:
        super().verify_()
        expect_valid(self.indices, tile_of(self.ins[0]).valid, "the indices")

    def expand(self, b: TileBuilder) -> None:
        source = self.ins[0]
        b.compute(TExpandSOp, [0], b.subview(self.dst, (0, 0), tile_of(self.dst).shape))
        with b.positions(*b.valid_shape(source)) as (row, col), self._element(b, self.dst, row, col) as element:
            b.set(self.dst, *element, b.get(source, row, col))


class PatternOp(_SeveralForms, IrregularOp):
    """Copies bits between a dense tile and every second or fourth column, or row, of a spread one."""

    FORM: ClassVar = (Access.ANY,)

    mask_pattern = attr_def(MaskPatternAttr, attr_name="maskPattern")
    axis_name = opt_attr_def(StringAttr, attr_name="axis")

    @classmethod
    def of(cls, source: SSAValue, dst: SSAValue, pattern: MaskPattern, axis: int = 1) -> Self:
        return cls([source], dst, {"maskPattern": MaskPatternAttr(pattern), "axis": StringAttr(_AXES[axis])})

    @property
    def pattern(self) -> MaskPattern:
        return self.mask_pattern.data

    @property
    def axis(self) -> int:
        """The axis that is thinned out: 1 for "row", which picks within each row, and 0 for "col"."""
        return 1 if self.axis_name is None else _AXES.index(self.axis_name.data)

    def spread(self, b: TileBuilder, position: Sequence[Index]) -> tuple[Index, Index]:
        """Where an element of the dense tile is in the spread one."""
        moved = b.add(b.mul(position[self.axis], self.pattern.step), self.pattern.first)
        return (position[0], moved) if self.axis else (moved, position[1])

    def verify_(self) -> None:
        if len(self.ins) > 1:
            raise mismatch("either a tile of indices or a maskPattern", "both")
        super().verify_()
        if self.axis_name is not None and self.axis_name.data not in _AXES:
            raise mismatch('the axis "row" or "col"', f'"{self.axis_name.data}"')

    def copy_rows(self, b: TileBuilder, dense: SSAValue, spread: SSAValue, *, gathers: bool) -> None:
        """The work of a pattern that picks whole rows."""
        (rows, cols), width = b.valid_shape(dense), min(tile_of(dense).cols, tile_of(spread).cols)
        with b.loop(0, rows) as row:
            places = (dense, (row, 0)), (spread, self.spread(b, (row, 0)))
            dst, source = (
                b.subview(tile, origin, (1, width), (1, cols)) for tile, origin in places[:: 1 if gathers else -1]
            )
            b.compute(TExtractOp, [source, b.index(0), b.index(0)], dst)

    def _expect_spread(self, spread: SSAValue, dense: SSAValue, role: str) -> None:
        needed = list(tile_of(dense).valid)
        if count := needed[self.axis]:
            needed[self.axis] = (count - 1) * self.pattern.step + self.pattern.first + 1
        _expect_room(spread, needed, role)

    def print(self, printer: Printer) -> None:
        show(printer, " ins(", self.ins, ",", attributes_of(printer, self, "axis"), " : ", self.ins[0].type)
        printer.print_string(f', "{_AXES[self.axis]}")')
        print_group(printer, "outs", self.outs)


_AXES = ("col", "row")


@irdl_op_definition
class TGatherPatternOp(PatternOp):
    """Fills the valid region of dst with the elements of a that the pattern keeps. Only their sizes must agree."""

    name = TGatherOp.name
    OUT_FORM: ClassVar = (Access.ELEMENT,)

    def verify_(self) -> None:
        super().verify_()
        source, dst = tile_of(self.ins[0]).element, tile_of(self.dst).element
        if source.size != dst.size:
            raise mismatch(f"a dst with {source.size}-byte elements, like the source's {source}", dst)
        self._expect_spread(self.ins[0], self.dst, "the source")

    def expand(self, b: TileBuilder) -> None:
        source = b.bitcast(self.ins[0], tile_of(self.dst).element)
        if self.axis == 0:
            return self.copy_rows(b, self.dst, source, gathers=True)
        with b.positions(*b.valid_shape(self.dst)) as position:
            b.set(self.dst, *position, b.get(source, *self.spread(b, position)))


@irdl_op_definition
class TScatterPatternOp(PatternOp):
    """Clears the valid region of dst, and puts the valid elements of a where the pattern has its ones."""

    name = TScatterOp.name

    def verify_(self) -> None:
        super().verify_()
        expect_element(self.dst, tile_of(self.ins[0]).element, "dst")
        self._expect_spread(self.dst, self.ins[0], "dst")

    def expand(self, b: TileBuilder) -> None:
        b.compute(TExpandSOp, [0], self.dst)
        if self.axis == 0:
            return self.copy_rows(b, self.ins[0], self.dst, gathers=False)
        with b.positions(*b.valid_shape(self.ins[0])) as position:
            b.set(self.dst, *self.spread(b, position), b.get(self.ins[0], *position))


@irdl_op_definition
class TGatherCompareOp(_SeveralForms, IrregularOp):
    """Lists in each row of dst the positions of the elements of that row of a that are equal to, or greater than, k.

    The position of a[i, j] is offset + i * columns + j. Element i of the second destination, in storage order, receives
    the number that row i has. A list is cut off at the valid columns of dst, and the rest of a row is undefined.
    """

    name = TGatherOp.name
    FORM: ClassVar = (Access.ELEMENT, Access.SCALAR, Access.SCRATCH)
    OUT_FORM: ClassVar = (Access.ANY, Access.ANY)

    cmp_mode = opt_attr_def(CmpModeAttr, attr_name="cmpMode")
    offset = opt_attr_def(IntegerAttr)

    @property
    def mode(self) -> CmpMode:
        return CmpMode.EQ if self.cmp_mode is None else self.cmp_mode.data

    def verify_(self) -> None:
        super().verify_()
        source, counts = tile_of(self.ins[0]), tile_of(self.outs[1])
        expect_scalar(self.ins[1].type, source.element)
        expect_indices(self.dst, "dst")
        expect_indices(self.outs[1], "the counts")
        if self.mode not in (CmpMode.EQ, CmpMode.GT):
            raise mismatch("the cmpMode eq or gt", self.mode)
        _expect_room(self.dst, (source.valid_rows, None), "dst")
        if exceeds(source.valid_rows, counts.rows * counts.cols):
            raise mismatch(f"room for {source.valid_rows} counts", spell(counts.shape))

    def expand(self, b: TileBuilder) -> None:
        (source, threshold, *_), counts = self.ins, self.outs[1]
        element, (rows, cols), room = tile_of(source).element, b.valid_shape(source), b.valid_shape(self.dst)[1]
        threshold = b.signless(threshold)
        with b.loop(0, rows) as row:
            start = b.add(b.mul(row, tile_of(source).cols), 0 if self.offset is None else self.offset.value.data)
            body = Block(arg_types=[IndexType()] * 2)
            loop = b.insert(scf.ForOp(b.index(0), b.index(cols), b.index(1), [b.index(0)], body))
            with b.inside(InsertPoint.at_end(body)):
                (col, count), value = body.args, b.get(source, row, body.args[0])
                kind = "o" if element.is_float else "" if self.mode is CmpMode.EQ else "s" if element.is_signed else "u"
                compare = arith.CmpfOp if element.is_float else arith.CmpiOp
                matches = b.insert(compare(value, threshold, f"{kind}{self.mode}")).result
                with b.when(b.both(matches, b.compare("slt", count, room))):
                    b.set_index(self.dst, row, count, b.add(start, col))
                b.insert(scf.YieldOp(b.index(b.select(matches, b.add(count, 1), count))))
            b.set_index(counts, *_position(b, tile_of(counts), row, tile_of(counts).pitch), loop.results[0])


def _expect_room(value: SSAValue, needed: Sequence[int | None], role: str) -> None:
    if any(map(exceeds, needed, shape := tile_of(value).shape)):
        raise mismatch(f"{called(value, role)} to have at least {spell(needed)} elements", spell(shape))


_FORMS: dict[str, tuple[type[_SeveralForms], ...]] = {
    TGatherOp.name: (TGatherOp, TGatherPatternOp, TGatherCompareOp),
    TScatterOp.name: (TScatterOp, TScatterPatternOp, TScatterOp),
}

"""Loads, stores, moves and fills of the cube core's tiles, and of boxed vector tiles.

They share their names with vector ops. The types of the operands say which of the two a line of text is.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self, cast

from xdsl.dialects.builtin import IndexType, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, opt_attr_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoc.dialects.elements import ElementType, Expr, Operand
from ptoc.dialects.elements.primitives import bitcast
from ptoc.dialects.elements.requantisation import from_accumulator
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.attributes import (
    AccToVecMode,
    AccToVecModeAttr,
    AtomicType,
    AtomicTypeAttr,
    InsertModeAttr,
    Phase,
    Pipe,
    ReluMode,
    ReluModeAttr,
    StorePhaseAttr,
    ViewLayout,
    ViewLayoutAttr,
)
from ptoc.dialects.pto.base import Access, TileOp
from ptoc.dialects.pto.expectations import expect_element, expect_scalar, mismatch
from ptoc.dialects.pto.handles import ViewAxis
from ptoc.dialects.pto.hardware import BOX_ROWS, Space, pipe_between
from ptoc.dialects.pto.queues import Split
from ptoc.dialects.pto.syntax import parse_group, print_group, show
from ptoc.dialects.pto.types import Pad, PartitionViewType, TileType, space_of, tile_of
from ptoc.dialects.pto.views import MakeTensorViewOp, PartitionViewOp, view_of


class CubeOp(TileOp):
    """An op on tiles that vector ops do not take."""

    TAKES_CUBE_TILES: ClassVar = True

    @property
    def rewrites_dst(self) -> bool:
        """Whether it certainly writes the same elements of dst each time that it runs."""
        return False


class HasCubeForm(TileOp):
    """A vector op whose name stands for `CUBE_FORM` if it is given a tile that only that takes."""

    CUBE_FORM: ClassVar[type[TileOp]]

    @classmethod
    def form_for(cls, operands: Sequence[SSAValue]) -> type[TileOp]:
        tiles = (value.type.data for value in operands if isinstance(value.type, TileType))
        return cls if all(tile.is_plain_vector for tile in tiles) else cls.CUBE_FORM

    @classmethod
    def create(cls, **parts: Any) -> Self:
        operands, properties = list(parts.get("operands", ())), dict(parts.get("properties", {}))
        # PTOAS's generic form has properties where its custom one has attributes, and optional operands come last.
        if properties.pop("operandSegmentSizes", None) is not None and len(operands) > len(cls.FORM):
            operands.append(operands.pop(len(cls.FORM)))
        kept = {key: properties.pop(key) for key in ["out_count"] if key in properties}
        parts |= {"operands": operands, "properties": kept, "attributes": {**parts.get("attributes", {}), **properties}}
        form = cls.form_for(operands)
        return super().create(**parts) if form is cls else cast(Self, form.create(**parts))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        ins, attributes = _parse_ins(parser)
        outs, _ = parse_group(parser, "outs")
        op = cls.create(operands=[*ins, *outs], attributes=attributes | parser.parse_optional_attr_dict())
        op.set_operands(ins, outs)
        return op


def _parse_ins(parser: Parser) -> tuple[list[SSAValue], dict[str, Attribute]]:
    """`ins(%a, %b : type, type)`. One more `%c : type` may follow a comma, `fp` or `pre_quant`."""
    parser.parse_keyword("ins")
    with parser.in_parens():
        operands = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_unresolved_operand)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        start, types, last = parser.pos, [parser.parse_type()], None
        while parser.parse_optional_punctuation(",") and (last := parser.parse_optional_unresolved_operand()) is None:
            types.append(parser.parse_type())
        if len(types) != len(operands):
            parser.raise_error(f"expected {len(operands)} types, one for each operand, found {len(types)}", start)
        if last is None and (parser.parse_optional_keyword("fp") or parser.parse_optional_keyword("pre_quant")):
            last = parser.parse_unresolved_operand()
        if last is not None:
            parser.parse_punctuation(":")
            operands, types = [*operands, last], [*types, parser.parse_type()]
    return [parser.resolve_operand(*pair) for pair in zip(operands, types, strict=True)], attributes


def element_of(value: SSAValue) -> ElementType:
    """Of a tile or a window."""
    return (tile_of(value) if isinstance(value.type, TileType) else view_of(value)).element


class CubeCopyOp(CubeOp):
    """Copies a rectangle, element (i, j) to element (i, j), whatever the two layouts are.

    On the way from `acc` it may apply relu, quantise, and convert to the destination's type.
    """

    CLAUSES: ClassVar[Mapping[Access, str]] = {Access.PER_COLUMN: " fp", Access.SCALAR: ","}
    """What is printed before the quantisation operand, by its role. Without an entry, it is listed with the others."""

    relu_mode = opt_attr_def(ReluModeAttr, attr_name="reluPreMode")

    @property
    def source(self) -> SSAValue:
        return self.operands[0]

    @property
    def quantisation(self) -> SSAValue | None:
        """One quantisation word, or a scaling tile with a word for each column."""
        return self.ins[-1] if len(self.ins) == len(self.FORM) + 1 else None

    @property
    def has_relu(self) -> bool:
        return self.relu_mode is not None and self.relu_mode.data is ReluMode.NORMAL

    @property
    def form(self) -> tuple[Access, ...]:
        if (words := self.quantisation) is None:
            return self.FORM
        return (*self.FORM, Access.PER_COLUMN if isinstance(words.type, TileType) else Access.SCALAR)

    @property
    def keeps_to_valid_regions(self) -> bool:
        return False

    def expression(self) -> Expr:
        """An element of dst, from `Operand(0)` for that of the source and `Operand(1)` for its quantisation word."""
        value, to = Operand(0, element_of(self.source)), element_of(self.dst)
        if space_of(self.source) is Space.ACC:
            word = None if self.quantisation is None else Operand(1, ElementType.I64)
            return from_accumulator(value, to, word, relu=self.has_relu)
        return bitcast(value, to) if value.type.size == to.size else from_accumulator(value, to, None, relu=False)

    def expect_words(self) -> None:
        """For a target that computes the values. PTOAS also takes scaling tiles whose meaning is not published."""
        if (words := self.quantisation) is not None and words.type != i64 and element_of(words).bits != 64:
            found = f"a scaling tile of {element_of(words)}"
            raise error_at(self, f"{self.name} needs a 64-bit quantisation word for each column, found {found}")

    def verify_(self) -> None:
        super().verify_()
        source, target = self.route
        if pipe_between(source, target) is None:
            raise mismatch("two locations between which a chip can copy", f"{source} to {target}")
        if source is not Space.ACC:
            if self.quantisation is not None or self.has_relu:
                raise mismatch("a source in acc, to quantise it or apply relu", f"one in {source}")
            self.verify_elements(element_of(self.source), element_of(self.dst))
        elif element_of(self.source) not in (ElementType.F32, ElementType.I32):
            raise mismatch("an accumulator of f32 or i32", element_of(self.source))
        if (words := self.quantisation) is not None and words.type != i64 and space_of(words) is not Space.SCALING:
            raise mismatch("an i64 or a tile in scaling to quantise with", words.type)

    def verify_elements(self, source: ElementType, target: ElementType) -> None:
        if source.size != target.size:
            raise mismatch(f"a destination with {source.size}-byte elements, like the source's {source}", target)

    def print(self, printer: Printer) -> None:
        words = self.quantisation
        if words is None or (clause := self.CLAUSES.get(self.form[-1])) is None:
            return super().print(printer)
        show(printer, " ins(", self.ins[:-1], " : ")
        printer.print_list([value.type for value in self.ins[:-1]], printer.print_attribute)
        show(printer, clause, " ", words, " : ", words.type, ")")
        print_group(printer, "outs", self.outs)
        printer.print_op_attributes(self.attributes)


class CubeTransferOp(CubeCopyOp):
    """A copy from or to a window of global memory."""

    FORM: ClassVar = (Access.ELEMENT,)
    IS_LOAD: ClassVar[bool]

    layout = opt_attr_def(ViewLayoutAttr)

    @property
    def tile(self) -> SSAValue:
        return self.dst if self.IS_LOAD else self.source

    @property
    def window(self) -> SSAValue:
        return self.source if self.IS_LOAD else self.dst

    @property
    def is_atomic(self) -> bool:
        return False

    @property
    def phase(self) -> Phase:
        return Phase.NONE

    @property
    def has_boxed_window(self) -> bool:
        """Whether the window is `nz`: its axes count batches, columns of boxes, rows of boxes, rows and columns."""
        tile, shape, view = tile_of(self.tile), view_of(self.window).shape, self.window.owner
        while isinstance(view, PartitionViewOp):
            view = view.source.owner
        stated = self.layout or (view.layout if isinstance(view, MakeTensorViewOp) else None)
        if len(shape) != 5 or not tile.is_nz:
            return False
        if stated is not None:
            return stated.data is ViewLayout.NZ
        return shape[3] == BOX_ROWS and shape[:2] != (1, 1)  # rows and columns could not be that many axes

    @property
    def copies_whole_window(self) -> bool:
        """Whether the window's shape, and not the tile's valid shape, says how much is copied."""
        tile = tile_of(self.tile)
        return self.IS_LOAD and tile.space is Space.MAT and tile.is_boxed

    @property
    def rewrites_dst(self) -> bool:
        return None not in (view_of(self.window).shape if self.copies_whole_window else tile_of(self.tile).valid)

    def goes_by_rows(self, rows: ViewAxis[Any], columns: ViewAxis[Any]) -> bool:
        """Whether the window's rows, and not its columns, are its contiguous lines. In doubt it is like the tile."""
        tile = tile_of(self.tile)
        along, across = (columns, rows) if tile.has_contiguous_rows else (rows, columns)
        may_turn = across.stride == 1 or (across.size == 1 and isinstance(along.stride, int))
        return tile.has_contiguous_rows != (tile.is_boxed and may_turn and 1 not in along)

    def verify_(self) -> None:
        if len(self.operands) > 1 and not isinstance(self.window.type, PartitionViewType):
            raise mismatch(f"a !{PartitionViewType.name}", self.window.type)
        super().verify_()
        tile_of(self.tile)


@irdl_op_definition
class CubeLoadOp(CubeTransferOp):
    """Loads a tile. In a boxed one, each line of the window is followed by zeros up to the end of its last box."""

    name = "pto.tload"
    IS_LOAD: ClassVar = True


@irdl_op_definition
class CubeStoreOp(CubeTransferOp):
    """Stores a tile's valid region. With `atomic_add`, it is added to what is there, in the window's type."""

    name = "pto.tstore"
    IS_LOAD: ClassVar = False

    atomic_type = opt_attr_def(AtomicTypeAttr, attr_name="atomicType")
    store_phase = opt_attr_def(StorePhaseAttr, attr_name="stPhase")

    @property
    def is_atomic(self) -> bool:
        return self.atomic_type is not None and self.atomic_type.data is not AtomicType.NONE

    @property
    def phase(self) -> Phase:
        return Phase.NONE if self.store_phase is None else self.store_phase.data

    def verify_(self) -> None:
        super().verify_()
        if self.atomic_type is not None and self.atomic_type.data not in (AtomicType.NONE, AtomicType.ADD):
            raise mismatch(f"no atomic operation but {AtomicType.ADD}", self.atomic_type.data)


class CubeMoveOp(CubeCopyOp):
    """A copy from one tile to another.

    From `mat` it fills dst's whole physical shape, or the valid boxes of a compact dst, as far as the source reaches.
    """

    OFFSETS_IN_SOURCE: ClassVar[bool] = False
    """Whether the offsets say where the rectangle starts in the source. It is then as large as dst's valid region."""

    acc_to_vec_mode = opt_attr_def(AccToVecModeAttr, attr_name="accToVecMode")

    @property
    def split(self) -> Split:
        """How the vector cores share what comes from `acc`. Each gets its half at the same place in its own memory."""
        splits = {AccToVecMode.SPLIT_ROWS: Split.ROWS, AccToVecMode.SPLIT_COLUMNS: Split.COLUMNS}
        return Split.NONE if self.acc_to_vec_mode is None else splits.get(self.acc_to_vec_mode.data, Split.NONE)

    @property
    def first_core(self) -> int:
        """The vector core that gets it, or its first half."""
        return int(self.acc_to_vec_mode is not None and self.acc_to_vec_mode.data is AccToVecMode.CORE_1)

    @property
    def offsets(self) -> Sequence[SSAValue]:
        """A row and a column, or nothing."""
        return self.ins[1 : len(self.FORM)]

    @property
    def offset_tile(self) -> SSAValue:
        """The tile in which the offsets count."""
        return self.source if self.OFFSETS_IN_SOURCE else self.dst

    @property
    def fills_dst(self) -> bool:
        return space_of(self.source) is Space.MAT

    @property
    def rewrites_dst(self) -> bool:
        return self.fills_dst and (not tile_of(self.dst).compact or None not in tile_of(self.dst).valid)

    @property
    def region(self) -> SSAValue:
        """The tile whose shape says how much is copied."""
        return self.dst if self.OFFSETS_IN_SOURCE or self.fills_dst else self.source

    def verify_(self) -> None:
        super().verify_()
        for tile in self.source, self.dst:
            tile_of(tile)
        for offset in self.offsets:
            if not isinstance(offset.type, IndexType):
                raise mismatch("an index as offset", offset.type)
        if self.acc_to_vec_mode is not None and self.route != (Space.ACC, Space.VEC):
            raise mismatch("a move from acc to vec beside accToVecMode", " to ".join(self.route))

    def verify_elements(self, source: ElementType, target: ElementType) -> None:
        is_widened = space_of(self.dst) is Space.BIAS and source.is_float and target is ElementType.F32
        if not is_widened and source.signless != target.signless:
            expect_element(self.dst, source, "dst")


@irdl_op_definition
class CubeMovOp(CubeMoveOp):
    """dst[r, c] = a[r, c]."""

    name = "pto.tmov"
    FORM: ClassVar = (Access.ANY,)
    CLAUSES: ClassVar = {Access.PER_COLUMN: ",", Access.SCALAR: ","}


@irdl_op_definition
class CubeExtractOp(CubeMoveOp):
    """dst[r, c] = a[i + r, j + c]."""

    name = "pto.textract"
    FORM: ClassVar = (Access.ANY, Access.SCALAR, Access.SCALAR)
    CLAUSES: ClassVar = {Access.PER_COLUMN: " fp"}
    OFFSETS_IN_SOURCE: ClassVar = True


@irdl_op_definition
class CubeInsertOp(CubeMoveOp):
    """dst[i + r, j + c] = a[r, c], over the valid region of a. The rest of dst is kept."""

    name = "pto.tinsert"
    FORM: ClassVar = (Access.ELEMENT, Access.SCALAR, Access.SCALAR)
    CLAUSES: ClassVar = {Access.PER_COLUMN: " fp", Access.SCALAR: " pre_quant"}

    insert_mode = opt_attr_def(InsertModeAttr, attr_name="tinsertMode")
    """Into how many copies the chip splits the work. It changes no value."""

    def verify_(self) -> None:
        super().verify_()
        if self.fills_dst:
            raise mismatch("a source in acc or vec", "one in mat; use pto.textract")


class MatFillOp(CubeOp):
    """Writes one value to some of a `mat` tile."""

    @property
    def pipe(self) -> Pipe:
        return Pipe.MTE2

    def verify_(self) -> None:
        super().verify_()
        if (space := tile_of(self.dst).space) is not Space.MAT:
            raise mismatch("a tile in mat, or one in vec that has no boxes", f"<{tile_of(self.dst)}> in {space}")


@irdl_op_definition
class MatExpandOp(MatFillOp):
    """k in every element of dst, valid or not."""

    name = "pto.texpands"
    FORM: ClassVar = (Access.SCALAR,)

    def verify_(self) -> None:
        super().verify_()
        expect_scalar(self.ins[0].type, tile_of(self.dst).element)


@irdl_op_definition
class MatFillPadOp(MatFillOp):
    """Zeros in the rows, and in the columns of boxes, that lie past dst's valid region. It works in place.

    The rest of the last valid boxes is kept: a load has already put zeros there.
    """

    name = "pto.tfillpad"
    FORM: ClassVar = (Access.ELEMENT,)

    def verify_(self) -> None:
        super().verify_()
        dst = tile_of(self.dst)
        if not dst.is_nz or dst.pad not in (Pad.UNSET, Pad.ZERO):
            raise mismatch("a mat tile with blayout=col_major, slayout=row_major and pad=0 or 1", f"<{dst}>")
        if self.ins[0].type != self.dst.type:
            raise mismatch("one mat tile as both the source and dst", f"the source {self.ins[0].type}")

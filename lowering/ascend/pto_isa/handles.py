"""Tiles, pointers and views in PTO-ISA: their types, and the ops that make them."""

from collections.abc import Sequence
from typing import Final

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation, OpResult, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import Index, constant_of
from ptoc.dialects.elements import ElementType
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import BLOCK_BYTES, BoxLayout, PtrType, Space, TileType, ViewType, tile_of, view_of
from ptoc.dialects.pto.analysis.flow import Holder, Port
from ptoc.dialects.pto.base import writes_global_memory
from ptoc.dialects.pto.handles import Numbers, ViewRef
from ptoc.dialects.pto.types import round_up
from ptoc.lowering.ascend.computed_addresses import highest_address
from ptoc.lowering.ascend.cpp import Code, CppPrinter, call, cast, infix, integer, member
from ptoc.lowering.ascend.cpp.code import conditional, type_name
from ptoc.lowering.ascend.cube_forms import unread_moves
from ptoc.lowering.ascend.pto_isa import helpers, views
from ptoc.lowering.ascend.pto_isa.views import CppView, spelt
from ptoc.lowering.ascend.to_ascendc.flow import TileFlow

_BOXES: Final = {BoxLayout.NONE_BOX: "NoneBox", BoxLayout.ROW_MAJOR: "RowMajor", BoxLayout.COL_MAJOR: "ColMajor"}
_COMPACT: Final = ("Null", "Normal", "RowPlusOne")
Number = Code | int


class HandlePrinter(CppPrinter):
    """A tile is a `Tile` whose static width is its pitch. One whose valid shape changes after it is passed on is held
    by a pointer, so that every holder sees the change."""

    def __init__(self, module: ModuleOp) -> None:
        super().__init__()
        self.aliases: dict[str, str] = {}
        self.helpers: set[str] = set()
        self.views: dict[SSAValue, CppView] = {}
        self.numbers = Numbers[Code](views.add, views.multiply, self.code, addresses_bytes=True)
        self.has_stores = writes_global_memory(module)
        self.unread = unread_moves(module)
        self._flow = TileFlow(module)

    def print_block(self, block: Block, yielded: Sequence[Code] = ()) -> None:
        if isinstance(function := block.parent_op(), func.FuncOp):
            # A tile that is held by pointers has to outlive the block that makes it.
            for op in function.walk():
                if isinstance(op, pto.TileHandleOp) and self._flow.is_mutable(op.result):
                    name, type = self.names.claim(op.result.name_hint or "tile"), self.type_of(op.result)
                    self.text.add(f"{type.removesuffix('*')} {name}(0, 0);")
                    self.bind(op.result, Code(f"&{name}", type))
        super().print_block(block, yielded)

    def trap_if(self, condition: Code) -> None:
        self.helpers.add(helpers.TRAP)
        with self.braces(f"if ({condition})"):
            self.text.add("Trap();")

    # Types

    def handle_type(self, type: Attribute) -> str | None:
        if isinstance(type, ViewType):
            self.helpers.add(views.STRUCT)
            return f"View<{type_name(type.element)}, {len(type.shape)}>"
        return f"__gm__ {type_name(type.element)}*" if isinstance(type, PtrType) else None

    def type_of(self, value: SSAValue) -> str:
        if not isinstance(value.type, TileType):
            return super().type_of(value)
        owner = value.op if isinstance(value, OpResult) else value.owner.parent_op()
        assert owner is not None
        return self._holder_type(value, value.type, owner)

    def port_type(self, function: func.FuncOp, position: int, type: Attribute, *, is_result: bool) -> str:
        if not isinstance(type, TileType):
            return super().port_type(function, position, type, is_result=is_result)
        return self._holder_type(Port(function.sym_name.data, position, is_result, type), type, function)

    def _holder_type(self, holder: Holder, type: TileType, user: Operation) -> str:
        return self._tile_type(type.data, self.pitch(holder, type.data, user)) + "*" * self._flow.is_mutable(holder)

    def pitch(self, holder: Holder, tile: pto.Tile, user: Operation) -> int:
        lines, length = tile.shape if tile.is_row_major else tile.shape[::-1]
        if (pitch := length if lines == 1 and not tile.is_boxed else self._flow.pitch(holder)) is None:
            raise error_at(
                user,
                "tiles with different row pitches meet here, such as a subview and a whole tile, but in PTO-ISA the"
                " pitch is part of a tile's type; --emit ascendc has no such limit",
            )
        return pitch

    def pitch_of(self, value: SSAValue, user: Operation) -> int:
        return self.pitch(value, tile_of(value), user)

    def _tile_type(self, tile: pto.Tile, pitch: int) -> str:
        if not tile.is_plain_vector:
            name, self.aliases[name] = _cube_tile_type(tile, pitch)
            return name
        lines = tile.rows if tile.is_row_major else tile.cols
        if pitch != whole_blocks(pitch, tile.element):  # One line, or lines that only the scalar pipe can reach.
            lines, pitch = 1, whole_blocks(lines * pitch, tile.element)
        (rows, cols), layout = ((lines, pitch), "Row") if tile.is_row_major else ((pitch, lines), "Col")
        name = f"Tile{'' if tile.is_row_major else 'Col'}{tile.element.name}_{rows}x{cols}"
        parameters = f"{type_name(tile.element)}, {rows}, {cols}, BLayout::{layout}Major, DYNAMIC, DYNAMIC"
        self.aliases[name] = f"Tile<TileType::Vec, {parameters}>"
        return name

    # Handles

    def define(self, value: SSAValue, code: Code) -> None:
        if isinstance(value.type, TileType | ViewType):
            self.declare(value, code)
        else:
            super().define(value, code)

    def declare(self, value: SSAValue, code: Code, default: str = "v") -> None:
        if isinstance(value.type, TileType):  # Instructions take no constant tiles.
            name = self.name(value, "tile")
            self.text.add(f"{name.type} {name} = {code};")
        else:
            super().declare(value, code, default)

    def code(self, value: SSAValue) -> Code:
        if value not in self.views:
            return super().code(value)
        assert isinstance(value, OpResult)
        view = self.views[value]
        return views.as_struct(spelt(view.offset), view.dimensions(value.type, value.op), self.type_of(value))

    def view(self, value: SSAValue) -> CppView:
        if not isinstance(value.type, ViewType):
            return ViewRef(None, self.code(value))
        return self.views.get(value) or views.held_in(self.code(value), value.type)

    def tile(self, value: SSAValue) -> Code:
        code = self.code(value)
        if not self._flow.is_mutable(value):
            return code
        return Code(code.text[1:] if code.text.startswith("&") else f"(*{code})", code.type.removesuffix("*"))

    def address(self, value: SSAValue) -> Code:
        return call("uint64_t", member(self.tile(value), ".data()"))

    def make_tile(self, op: pto.TileHandleOp, start: Code, pitch: int = 0) -> None:
        value, address = op.result, spelt(op.derive(self.numbers, start, pitch).start)
        valid = [*map(self.extent, op.valid_shape)]
        if self._flow.is_mutable(value):
            self.text.add(f"{call(member(self.tile(value), '.SetValidShape'), *valid)};")
        else:
            name = self.name(value, "tile")
            self.text.add(f"{name.type} {call(name.text, *valid)};")
        self.text.add(f"{call('TASSIGN', self.tile(value), address)};")

    def extent(self, value: Index) -> Code:
        """The library's extents are unsigned, and a negative one means empty."""
        code = spelt(self.numbers.of(value))
        return code if self.ranges.of(value).low >= 0 else self.scalars.routine("MaxOf", code, 0, type="int64_t")

    def valid_shape(self, value: SSAValue) -> list[Code]:
        return [call(member(self.tile(value), f".GetValid{axis}")) for axis in ("Row", "Col")]

    def query(self, op: pto.ViewQueryOp) -> Code:
        choices = [*map(spelt, op.choices(self.view(op.view)))]
        if (known := constant_of(op.dimension)) is not None and known in range(len(choices)):
            return choices[known]
        answer = choices.pop()
        for position, choice in enumerate(choices):
            answer = conditional(infix(self.code(op.dimension), "==", integer(position)), choice, answer, "int64_t")
        return cast(answer, "int64_t")

    def plane(self, window: SSAValue, element: str, shape: Sequence[Number], stride: Number, by_rows: bool) -> Code:
        self.helpers.add(helpers.ROWS if by_rows else helpers.COLUMNS)
        type, data = f"Global{'Rows' if by_rows else 'Columns'}<{element}>", self.view(window).offset
        if type_name(view_of(window).element) != element:
            data = call(f"reinterpret_cast<__gm__ {element}*>", data)
        name = self.names.claim(window.name_hint or "window")
        self.text.add(f"{type} {name}({data}, {{{', '.join(map(str, shape))}}}, {{{stride}}});")
        return Code(name, type)

    def retyped(self, value: SSAValue, tile: pto.Tile, pitch: int) -> Code:
        """A handle of another static type to the same valid bytes."""
        if (type := self._tile_type(tile, pitch)) == self.tile(value).type:
            return self.tile(value)
        rows, cols = self.valid_shape(value)
        factor = tile_of(value).element.size // tile.element.size
        return self.handle_like(value, type, (rows, cols if factor == 1 else infix(cols, "*", integer(factor))))

    def handle_like(self, value: SSAValue, type: str, valid: Sequence[Number]) -> Code:
        name = self.names.claim(f"{value.name_hint or 'tile'}_view")
        self.text.add(f"{type} {call(name, *valid)};")
        self.text.add(f"{call('TASSIGN', name, self.address(value))};")
        return Code(name, type)


def print_alloc(op: pto.AllocTileOp, p: HandlePrinter) -> None:
    if op.addr is None:
        raise error_at(op, "this tile has no address; --schedule plans one")
    if (highest := highest_address(op)) is not None:
        p.trap_if(infix(cast(p.code(op.addr), "uint64_t"), ">", integer(highest)))
    p.make_tile(op, p.code(op.addr))


def print_alias(op: pto.TileAliasOp, p: HandlePrinter) -> None:
    parent = tile_of(op.source)
    p.make_tile(op, p.address(op.source), p.pitch(op.source, parent, op) * parent.element.size)


def print_set_valid_shape(op: pto.SetValidShapeOp, p: HandlePrinter) -> None:
    extents = map(p.extent, op.valid_shape)
    p.text.add(f"{call(member(p.tile(op.tile), '.SetValidShape'), *extents)};")


def print_get_valid_shape(op: pto.GetValidShapeOp, p: HandlePrinter) -> None:
    for result, extent in zip(op.results, p.valid_shape(op.tile), strict=True):
        if p.is_used(result):
            p.declare(result, extent)


def print_view(op: pto.ViewOp, p: HandlePrinter) -> None:
    result, view = op.results[0], op.derive(p.numbers, p.view(op.source))
    if isinstance(result.type, ViewType):
        p.views[result] = view
    else:
        p.define(result, spelt(view.offset))


def print_view_query(op: pto.ViewQueryOp, p: HandlePrinter) -> None:
    p.define(op.result, p.query(op))


def whole_blocks(elements: int, element: ElementType) -> int:
    return elements + -elements % (BLOCK_BYTES // element.size)


def _cube_tile_type(tile: pto.Tile, pitch: int) -> tuple[str, str]:
    """A short name, and the type. Its extent along the pitch is the pitch, even in a subview."""
    shape = [round_up(extent, step) for extent, step in zip(tile.shape, tile.box_shape, strict=True)]
    shape[tile.is_row_major] = pitch if tile.is_boxed or tile.rows > 1 else shape[tile.is_row_major]
    if tile.space is Space.LEFT and not tile.is_boxed:
        shape = [*tile.shape]
    elif not tile.is_boxed:
        shape[tile.is_row_major] = round_up(shape[tile.is_row_major], BLOCK_BYTES // tile.element.size)
    order, box = "RowMajor" if tile.is_row_major else "ColMajor", _BOXES[tile.box]
    if tile.space in (Space.BIAS, Space.SCALING) and not tile.is_boxed:
        order, box = "RowMajor", _BOXES[BoxLayout.NONE_BOX]
    fractal, space = 1024 if tile.space is Space.ACC else tile.fractal, tile.space.title()
    parameters = (
        f"TileType::{space}, {type_name(tile.element)}, {shape[0]}, {shape[1]}, BLayout::{order}, DYNAMIC, DYNAMIC, "
        f"SLayout::{box}, {fractal}, PadValue::Null, CompactMode::{_COMPACT[tile.compact]}"
    )
    layout = "".join({"R": "Z", "C": "N", "N": ""}[word[0]] for word in (order, box))
    suffix = "Wide" * (fractal == 1024 and tile.space is not Space.ACC) + ("", "Compact", "Padded")[tile.compact]
    return f"{space}{layout}{tile.element.name}_{shape[0]}x{shape[1]}{suffix}", f"Tile<{parameters}>"

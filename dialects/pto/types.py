"""Pointers, views of global memory, and tiles."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum, StrEnum
from functools import cached_property
from typing import Any, Self, TypeVar

from xdsl.dialects.builtin import DYNAMIC_INDEX, ArrayAttr, IntAttr
from xdsl.ir import Attribute, Data, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.elements import ElementType
from ptoc.dialects.limits import MAX_RANK
from ptoc.dialects.pto.hardware import BLOCK_BYTES, BOX_ROWS, Space, tile_spaces

Extent = int | None
"""A size, or None where it is known only at run time."""

_MAX_EXTENT = 1 << 31
EnumT = TypeVar("EnumT", bound=StrEnum)


def round_up(count: int, step: int) -> int:
    return count + -count % step


def in_blocks(size: int) -> int:
    """A number of bytes, rounded up to whole blocks."""
    return round_up(size, BLOCK_BYTES)


def _spell(extents: Sequence[Extent]) -> str:
    return "x".join("?" if extent is None else str(extent) for extent in extents)


def _parse_element(parser: AttrParser) -> ElementType:
    start = parser.pos
    found = parser.parse_type()
    element = ElementType.find(found)
    if element is None or element is ElementType.BOOL:
        parser.raise_error(
            f"unsupported element type {found}: expected f32, f16, bf16 or an 8- to 64-bit integer", start
        )
    return element


def _parse_word(parser: AttrParser) -> str:
    word = parser.parse_optional_str_literal()
    return parser.parse_identifier() if word is None else word


def _parse_extent(parser: AttrParser) -> Extent:
    extent = parser.parse_shape_dimension(allow_dynamic=True)
    return None if extent == DYNAMIC_INDEX else extent


@irdl_attr_definition
class PtrType(ParametrizedAttribute, TypeAttribute):
    """A pointer into global memory."""

    name = "pto.ptr"

    element_type: Attribute

    def __init__(self, element: ElementType | Attribute) -> None:
        super().__init__(element.ir if isinstance(element, ElementType) else element)

    @property
    def element(self) -> ElementType:
        return ElementType.of(self.element_type)

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            element = _parse_element(parser)
            if parser.parse_optional_punctuation(",") is not None:
                start = parser.pos
                if (space := _parse_word(parser)) != Space.GM:
                    parser.raise_error(f"unsupported pointer space '{space}': expected gm", start)
        return [element.ir]


@dataclass(frozen=True, init=False)
class ViewType(ParametrizedAttribute, TypeAttribute):
    """A strided tensor in global memory."""

    extents: ArrayAttr[IntAttr]
    element_type: Attribute

    @classmethod
    def of(cls, shape: Sequence[Extent], element: ElementType) -> Self:
        return cls.new([ArrayAttr([IntAttr(-1 if extent is None else extent) for extent in shape]), element.ir])

    @property
    def shape(self) -> tuple[Extent, ...]:
        return tuple(None if extent.data < 0 else extent.data for extent in self.extents)

    @property
    def element(self) -> ElementType:
        return ElementType.of(self.element_type)

    @classmethod
    def parse_parameters(cls, parser: AttrParser) -> Sequence[Attribute]:
        with parser.in_angle_brackets():
            start = parser.pos
            shape: list[Extent] = []
            while parser.lexer.input.at(parser.pos) in set("?0123456789"):
                shape.append(_parse_extent(parser))
                parser.parse_shape_delimiter()
            if not 1 <= len(shape) <= MAX_RANK:
                parser.raise_error(f"a view has rank 1 to the limit of {MAX_RANK}, found rank {len(shape)}", start)
            return cls.of(shape, _parse_element(parser)).parameters

    def print_parameters(self, printer: Printer) -> None:
        printer.print_string(f"<{_spell(self.shape)}x{self.element.value}>")


@irdl_attr_definition
class TensorViewType(ViewType):
    """A whole tensor: a pointer with a shape and strides."""

    name = "pto.tensor_view"


@irdl_attr_definition
class PartitionViewType(ViewType):
    """A window of a tensor view, which `tload` and `tstore` take."""

    name = "pto.partition_tensor_view"


class Layout(StrEnum):
    ROW_MAJOR = "row_major"
    COL_MAJOR = "col_major"


class BoxLayout(StrEnum):
    NONE_BOX = "none_box"
    ROW_MAJOR = "row_major"
    COL_MAJOR = "col_major"


class Pad(IntEnum):
    UNSET = 0
    ZERO = 1
    MAX = 2
    MIN = 3


@dataclass(frozen=True)
class Tile:
    """The shape and layout of a tile. Ops act on its top-left `valid_rows` by `valid_cols` elements."""

    element: ElementType
    rows: int
    cols: int
    valid_rows: Extent
    valid_cols: Extent
    layout: Layout = Layout.ROW_MAJOR
    box: BoxLayout = BoxLayout.NONE_BOX
    fractal: int = 512
    pad: Pad = Pad.UNSET
    compact: int = 0
    space: Space = Space.VEC

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.cols

    @property
    def valid(self) -> tuple[Extent, Extent]:
        return self.valid_rows, self.valid_cols

    @property
    def is_row_major(self) -> bool:
        return self.layout is Layout.ROW_MAJOR

    @cached_property
    def box_shape(self) -> tuple[int, int]:
        """A tile is a grid of boxes, which `layout` orders; `box` orders the elements in each. A plain tile has 1x1."""
        lanes = BOX_ROWS if self.fractal == 1024 or self.space is Space.ACC else BLOCK_BYTES // self.element.size
        if self.space is Space.VEC:  # the vector core has only NZ, and ignores any other slayout
            is_boxed = self.box is BoxLayout.ROW_MAJOR and not self.is_row_major and self.cols % lanes == 0
        else:
            is_plain_row = self.rows == 1 and self.space in (Space.LEFT, Space.BIAS, Space.SCALING)
            is_boxed = self.box is not BoxLayout.NONE_BOX and not is_plain_row
        if not is_boxed:
            return 1, 1
        return (BOX_ROWS, lanes) if self.box is BoxLayout.ROW_MAJOR else (lanes, BOX_ROWS)

    @property
    def is_boxed(self) -> bool:
        return self.box_shape != (1, 1)

    @property
    def is_plain_vector(self) -> bool:
        """Whether vector ops take it."""
        return self.space is Space.VEC and not self.is_boxed

    @property
    def is_nz(self) -> bool:
        return self.is_boxed and not self.is_row_major and self.box is BoxLayout.ROW_MAJOR

    @property
    def has_contiguous_rows(self) -> bool:
        """Whether neighbours in a row are neighbours in memory, at least within a box."""
        return self.box is BoxLayout.ROW_MAJOR if self.is_boxed else self.is_row_major

    @cached_property
    def grain(self) -> tuple[int, int]:
        """What the row and the column at which a window starts are multiples of.

        The boxes of an NZ tile join into columns of boxes, in which a window may start at any row. ZN is the reverse.
        """
        height, width = self.box_shape
        if self.box.value == self.layout.value:
            return height, width
        return (height, 1) if self.is_row_major else (1, width)

    @property
    def line_depth(self) -> int:
        """The rows in a row of boxes or, if the tile is column-major, the columns in a column of boxes."""
        return self.box_shape[not self.is_row_major]

    @cached_property
    def _stored_shape(self) -> tuple[int, int]:
        steps = self.box_shape if self.space is Space.ACC else self.grain
        return round_up(self.rows, steps[0]), round_up(self.cols, steps[1])

    @property
    def pitch(self) -> int:
        """Elements from one row to the next, or one column if column-major. A subview has its parent's instead.

        In a boxed tile, a row or a column of boxes takes `line_depth` times as many.
        """
        return self._stored_shape[self.is_row_major] + (self.compact == 2)

    @property
    def strides(self) -> tuple[int, int]:
        """Elements from (i, j) to (i + 1, j) and to (i, j + 1), in a plain tile."""
        return (self.pitch, 1) if self.is_row_major else (1, self.pitch)

    @property
    def bytes(self) -> int:
        return self._stored_shape[not self.is_row_major] * self.pitch * self.element.size

    @property
    def pad_value(self) -> float:
        """What `tfillpad` writes."""
        if self.pad is Pad.MAX:
            return float("inf") if self.element.is_float else self.element.highest
        if self.pad is Pad.MIN:
            return float("-inf") if self.element.is_float else self.element.lowest
        return 0

    @property
    def type(self) -> TileType:
        return TileType(self)

    def replace(self, **changes: Any) -> Tile:
        return replace(self, **changes)

    def __str__(self) -> str:
        fields = [
            ("valid", _spell(self.valid), _spell(self.shape)),
            ("blayout", self.layout, Layout.ROW_MAJOR),
            ("slayout", self.box, BoxLayout.NONE_BOX),
            ("fractal", self.fractal, 512),
            ("pad", int(self.pad), 0),
            ("compact", self.compact, 0),
        ]
        stated = "".join(f", {key}={value}" for key, value, default in fields if value != default)
        return f"{self.space}, {_spell(self.shape)}x{self.element.value}{stated}"


@irdl_attr_definition
class TileType(Data[Tile], TypeAttribute):
    """A handle to a two-dimensional buffer in a core's own memory."""

    name = "pto.tile_buf"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Tile:
        start = parser.pos
        with parser.in_angle_brackets():
            tile = _parse_verbose(parser) if parser.parse_optional_keyword("loc") else _parse_compact(parser)
        if (fault := _fault_in(tile)) is not None:
            parser.raise_error(fault, start)
        return tile

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")

    def verify(self) -> None:
        if (fault := _fault_in(self.data)) is not None:
            raise VerifyException(fault)


def tile_of(value: SSAValue) -> Tile:
    """The shape and layout of a value that is known to be a tile."""
    if not isinstance(value.type, TileType):
        raise VerifyException(f"expected a tile, found {value.type}")
    return value.type.data


def space_of(value: SSAValue) -> Space | None:
    """Where the memory of a tile, a view or a pointer is. None for a number."""
    if isinstance(type := value.type, TileType):
        return type.data.space
    return Space.GM if isinstance(type, PtrType | ViewType) else None


def _fault_in(tile: Tile) -> str | None:
    if not all(0 < extent < _MAX_EXTENT for extent in tile.shape):
        return f"expected a tile with 1 to 2^31 - 1 rows and columns, found {_spell(tile.shape)}"
    if any(valid is not None and not 0 <= valid <= size for valid, size in zip(tile.valid, tile.shape, strict=True)):
        return f"expected a valid shape within the tile's {_spell(tile.shape)}, found {_spell(tile.valid)}"
    return _no_tiles_in(tile.space) if tile.space is Space.GM else None


def _parse_space(parser: AttrParser) -> Space:
    start, word = parser.pos, _parse_word(parser)
    if (space := next((space for space in tile_spaces() if space == word), None)) is None:
        parser.raise_error(_no_tiles_in(word), start)
    return space


def _no_tiles_in(space: str) -> str:
    return f"unknown tile location '{space}': expected one of {', '.join(tile_spaces())}"


def _word_in(words: type[EnumT]) -> Callable[[AttrParser], EnumT]:
    def parse(parser: AttrParser) -> EnumT:
        start = parser.pos
        if (word := _parse_word(parser)) not in list(words):
            parser.raise_error(f"expected one of {', '.join(words)}, found '{word}'", start)
        return words(word)

    return parse


def _number_in(*allowed: int) -> Callable[[AttrParser], int]:
    def parse(parser: AttrParser) -> int:
        start = parser.pos
        if (number := parser.parse_integer(allow_boolean=False)) not in allowed:
            parser.raise_error(f"expected one of {', '.join(str(int(n)) for n in allowed)}, found {number}", start)
        return allowed[allowed.index(number)]

    return parse


_LAYOUT_KEYS: dict[str, tuple[str, Callable[[AttrParser], Any]]] = {
    "blayout": ("layout", _word_in(Layout)),
    "slayout": ("box", _word_in(BoxLayout)),
    "fractal": ("fractal", _number_in(512, 32, 1024)),
    "pad": ("pad", _number_in(*Pad)),
    "compact": ("compact", _number_in(0, 1, 2)),
}


def _parse_verbose(parser: AttrParser) -> Tile:
    def field(key: str, parse: Callable[[AttrParser], Any]) -> Any:
        parser.parse_punctuation(",", f" and then '{key}='")
        parser.parse_keyword(key)
        parser.parse_punctuation("=")
        return parse(parser)

    def parse_valid(parser: AttrParser) -> Extent:
        extent = -1 if parser.parse_optional_punctuation("?") else parser.parse_integer(allow_boolean=False)
        return None if extent == -1 else extent

    parser.parse_punctuation("=")
    space = _parse_space(parser)
    element = field("dtype", _parse_element)
    shape = [field(key, lambda parser: parser.parse_integer(allow_boolean=False)) for key in ("rows", "cols")]
    valid = [field(key, parse_valid) for key in ("v_row", "v_col")]
    layout = {
        name: field(key, parse)
        for key, (name, parse) in _LAYOUT_KEYS.items()
        if key != "compact" or parser.lexer.input.at(parser.pos) == ","
    }
    return Tile(element, *shape, *valid, **layout, space=space)


def _parse_compact(parser: AttrParser) -> Tile:
    space = _parse_space(parser)
    parser.parse_punctuation(",")
    rows = parser.parse_shape_dimension(allow_dynamic=False)
    parser.parse_shape_delimiter()
    cols = parser.parse_shape_dimension(allow_dynamic=False)
    parser.parse_shape_delimiter()
    tile = Tile(_parse_element(parser), rows, cols, rows, cols, space=space)
    unused = ["valid", *_LAYOUT_KEYS]
    while parser.parse_optional_punctuation(",") is not None:
        start = parser.pos
        if (key := parser.parse_identifier()) not in unused:
            parser.raise_error(f"expected one of {', '.join(unused)}, each at most once, found '{key}'", start)
        unused.remove(key)
        parser.parse_punctuation("=")
        if key == "valid":
            valid_rows = _parse_extent(parser)
            parser.parse_shape_delimiter()
            tile = tile.replace(valid_rows=valid_rows, valid_cols=_parse_extent(parser))
        else:
            name, parse = _LAYOUT_KEYS[key]
            tile = tile.replace(**{name: parse(parser)})
    return tile

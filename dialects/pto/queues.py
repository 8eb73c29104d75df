"""Queues, which pass tiles between a group's cube core and its vector cores. `rings` resolves what they declare.

PTOAS calls a queue a pipe. Here that word is kept for a core's own pipes.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import ClassVar, Final, Self

from xdsl.dialects.builtin import BoolAttr, IntegerAttr, StringAttr, SymbolRefAttr, i32, i64
from xdsl.ir import Attribute, Data, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    irdl_attr_definition,
    irdl_op_definition,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer
from xdsl.utils.hints import isa

from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto.attributes import EnumAttr, KernelKind, ReluMode
from ptoc.dialects.pto.base import PtoOp
from ptoc.dialects.pto.effects import Synchronises
from ptoc.dialects.pto.expectations import mismatch
from ptoc.dialects.pto.handles import N, Numbers, TileRef
from ptoc.dialects.pto.hardware import Space
from ptoc.dialects.pto.syntax import parse_typed_operand, show
from ptoc.dialects.pto.types import PtrType, TensorViewType


class Direction(IntFlag):
    """Which way a ring runs. A queue's `dir_mask` may hold both."""

    C2V = 1
    V2C = 2

    @property
    def producer(self) -> KernelKind:
        return KernelKind.CUBE if self is Direction.C2V else KernelKind.VECTOR

    @property
    def consumer(self) -> KernelKind:
        return KernelKind.VECTOR if self is Direction.C2V else KernelKind.CUBE

    @property
    def source(self) -> Space:
        """Where a pushed tile is."""
        return Space.ACC if self is Direction.C2V else Space.VEC

    @property
    def space(self) -> Space:
        """Where a popped tile is."""
        return Space.VEC if self is Direction.C2V else Space.MAT


class Split(IntEnum):
    """How the two vector cores share an entry."""

    NONE = 0
    ROWS = 1
    COLUMNS = 2
    ODD_ROWS = 3
    ODD_COLUMNS = 4

    @property
    def axis(self) -> int | None:
        return None if self is Split.NONE else (self - 1) % 2

    @property
    def is_odd(self) -> bool:
        """Whether core 0 gets one row or column more than core 1."""
        return self > Split.COLUMNS

    def half(self, extent: int, core: int) -> tuple[int, int]:
        """The start and the size of a vector core's part of `extent`, along `axis`."""
        if self is Split.NONE:
            return 0, extent
        first = (extent + self.is_odd) // 2
        return (first, extent // 2) if core else (0, first)

    def origin(self, n: Numbers[N], valid: Sequence[N | int], core: N | int) -> tuple[N | int, N | int]:
        """The row and the column of the whole entry at which a half starts, from that half's own valid shape."""
        if self.axis is None:
            return 0, 0
        start = n.mul(core, n.add(valid[self.axis], int(self.is_odd)))
        return (0, start) if self.axis else (start, 0)

    def in_slot(self, n: Numbers[N], valid: Sequence[N | int], core: N | int) -> TileRef[N]:
        """The same as a start and a pitch in elements, for a slot in global memory. The cube passes `Split.NONE`."""
        pitch = valid[1]
        if self.axis == 1:
            pitch = n.add(n.mul(pitch, 2), n.add(n.mul(core, 2), -1) if self.is_odd else 0)
        row, column = self.origin(n, valid, core)
        return TileRef(n.add(n.mul(row, pitch), column), pitch)


@irdl_attr_definition
class AddressSpaceAttr(EnumAttr[Space]):
    name = "pto.address_space"
    VALUES = Space


@dataclass(frozen=True)
class Epilogue:
    """What a push does to an accumulator on its way, as a store would."""

    quant: str = "no_convert"
    relu: ReluMode = ReluMode.NONE


_CONVERSIONS: Final = {"no_convert": None, "f32_f16": ElementType.F16, "f32_bf16": ElementType.BF16}


@irdl_attr_definition
class EpilogueAttr(Data[Epilogue]):
    name = "pto.acc_push_epilogue"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Epilogue:
        choices = {"layout": ["nz2nd"], "quant": list(_CONVERSIONS), "relu": list(ReluMode)}

        def parse_field() -> tuple[str, str]:
            start, key = parser.pos, parser.parse_identifier()
            parser.parse_punctuation("=")
            if key not in choices:
                parser.raise_error(f"expected one of {', '.join(choices)}, found '{key}'", start)
            if (word := parser.parse_identifier()) not in choices[key]:
                parser.raise_error(f"unsupported {key} '{word}': expected one of {', '.join(choices[key])}", start)
            return key, word

        fields = dict(parser.parse_comma_separated_list(Parser.Delimiter.ANGLE, parse_field))
        return Epilogue(fields.get("quant", Epilogue.quant), ReluMode(fields.get("relu", Epilogue.relu)))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<layout = nz2nd, quant = {self.data.quant}, relu = {self.data.relu}>")

    @property
    def element(self) -> ElementType | None:
        """What it converts to, if anything."""
        return _CONVERSIONS[self.data.quant]


class KeyedOp(PtoOp):
    """An op that has its properties in braces, as `{key = value}`, with untyped integers."""

    @classmethod
    def keys(cls) -> list[str]:
        return [key for key in cls.get_irdl_definition().properties if key != "operandSegmentSizes"]

    def with_keys(self, values: Mapping[str, Attribute | int | None]) -> Self:
        """Sets properties, and attributes for any other keys."""
        for key, value in values.items():
            if isinstance(value, int):
                value = BoolAttr.from_bool(value) if isinstance(value, bool) else IntegerAttr(int(value), i64)
            if value is not None:
                (self.properties if key in self.keys() else self.attributes)[key] = value
        return self

    def number(self, key: str) -> int | None:
        """The value of an integer property, if it is there."""
        return value.value.data if isinstance(value := self.properties.get(key), IntegerAttr) else None

    def print_keys(self, printer: Printer) -> None:
        def print_entry(entry: tuple[str, Attribute]) -> None:
            key, value = entry
            printer.print_identifier_or_string_literal(key)
            number = None if isa(value, BoolAttr) else self.number(key)
            show(printer, " = ", value if number is None else str(number))

        order = sorted(self.properties.keys() & self.keys(), key=_KEY_ORDER.index)
        entries = [*((key, self.properties[key]) for key in order), *self.attributes.items()]
        show(printer, " {", lambda: printer.print_list(entries, print_entry), "}")


_KEY_ORDER: Final = (
    *("name", "peer_func", "size", "location", "auto", "base", "id", "split", "dir_mask", "slot_size", "slot_num"),
    *("local_slot_num", "flag_base", "nosplit", "acc_push_epilogue"),
)


class KeyedValueOp(KeyedOp):
    """It has no operands and one result: `{keys} -> type`."""

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        keys = parser.parse_optional_attr_dict()
        parser.parse_punctuation("->")
        return cls.create(result_types=[parser.parse_type()]).with_keys(keys)

    def print(self, printer: Printer) -> None:
        self.print_keys(printer)
        show(printer, " -> ", self.results[0].type)


class BufferOp(KeyedValueOp):
    """Gives the address of the slots in a consumer's memory."""

    result = result_def(i32)
    label = prop_def(StringAttr, prop_name="name")
    traits = traits_def(Synchronises())

    @property
    def buffer_name(self) -> str:
        return self.label.data


@irdl_op_definition
class ReserveBufferOp(BufferOp):
    """Keeps bytes of this core's memory from the planner. With `auto`, the compiler chooses which."""

    name = "pto.reserve_buffer"

    stated_size = prop_def(IntegerAttr, prop_name="size")
    stated_space = prop_def(AddressSpaceAttr, prop_name="location")
    auto = prop_def(BoolAttr)
    stated_base = opt_prop_def(IntegerAttr, prop_name="base")

    def __init__(self, name: str, size: int, space: Space, base: int | None = None) -> None:
        super().__init__(result_types=[i32])
        self.with_keys({"name": StringAttr(name), "size": size, "location": AddressSpaceAttr(space)})
        self.with_keys({"auto": base is None, "base": base})

    @property
    def size(self) -> int:
        return self.stated_size.value.data

    @property
    def space(self) -> Space:
        return self.stated_space.data

    @property
    def base(self) -> int | None:
        return self.number("base")

    def verify_(self) -> None:
        if self.size <= 0:
            raise mismatch("a size of at least 1", self.size)
        if self.space not in (Space.VEC, Space.MAT):
            raise mismatch("the location vec or mat", self.space)
        if self.base is None and not self.auto.value.data:
            raise mismatch("a base, since auto is false", "none")
        if self.base is not None and self.base < 0:
            raise mismatch("a base from 0 up", self.base)


@irdl_op_definition
class ImportReservedBufferOp(BufferOp):
    """The address of a buffer that the function on the other kind of core reserves."""

    name = "pto.import_reserved_buffer"

    peer_func = prop_def(SymbolRefAttr)

    def __init__(self, name: str, peer: str) -> None:
        super().__init__(result_types=[i32], properties={"name": StringAttr(name), "peer_func": SymbolRefAttr(peer)})

    @property
    def peer(self) -> str:
        return self.peer_func.string_value()


class DeclaresQueueOp(KeyedOp):
    """States the directions and the slots of a queue."""

    dir_mask = prop_def(IntegerAttr)
    stated_slot_size = prop_def(IntegerAttr, prop_name="slot_size")
    slot_num = opt_prop_def(IntegerAttr)
    local_slot_num = opt_prop_def(IntegerAttr)
    flag_base = opt_prop_def(IntegerAttr)
    nosplit = opt_prop_def(BoolAttr)
    acc_push_epilogue = opt_prop_def(EpilogueAttr)
    traits = traits_def(Synchronises())

    @property
    def directions(self) -> Direction:
        return Direction(self.dir_mask.value.data)

    @property
    def slot_size(self) -> int:
        return self.stated_slot_size.value.data

    @property
    def slots(self) -> int:
        return 8 // len(self.directions) if (stated := self.number("slot_num")) is None else stated

    @property
    def local_slots(self) -> int:
        return self.slots if (stated := self.number("local_slot_num")) is None else stated

    def verify_(self) -> None:
        if self.dir_mask.value.data not in (1, 2, 3):
            raise mismatch("a dir_mask of 1 (cube to vector), 2 (the reverse) or 3 (both)", self.dir_mask.value.data)
        for key in ("slot_size", "slot_num", "local_slot_num"):
            if (value := self.number(key)) is not None and value <= 0:
                raise mismatch(f"a {key} of at least 1", value)
        if self.local_slots > self.slots:
            raise mismatch(f"a local_slot_num of at most the queue's {self.slots} slots", self.local_slots)
        if self.acc_push_epilogue is not None and self.directions is not Direction.C2V:
            raise mismatch("dir_mask = 1 beside acc_push_epilogue", self.dir_mask.value.data)


class InitializePipeOp(DeclaresQueueOp):
    """Declares a queue on one kind of core. The other kind declares it too, with the same id."""

    KIND: ClassVar[KernelKind]
    OPERANDS: ClassVar = ("gm_slot_buffer", "gm_slot_tensor", "c2v_consumer_buf", "v2c_consumer_buf")

    gm_slot_buffer = opt_operand_def(PtrType)
    gm_slot_tensor = opt_operand_def(TensorViewType)
    c2v_consumer_buf = opt_operand_def(i32)
    v2c_consumer_buf = opt_operand_def(i32)
    id = opt_prop_def(IntegerAttr)
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def __init__(
        self,
        directions: Direction,
        slot_size: int,
        *,
        queue: int = 0,
        slots: int | None = None,
        local_slots: int | None = None,
        **operands: SSAValue | None,
    ) -> None:
        super().__init__(operands=[operands.get(key) for key in self.OPERANDS])
        self.with_keys({"id": queue, "dir_mask": directions, "slot_size": slot_size})
        self.with_keys({"slot_num": slots, "local_slot_num": local_slots})

    @property
    def queue(self) -> int:
        return self.number("id") or 0

    def consumer_buffer(self, direction: Direction) -> SSAValue | None:
        return self.c2v_consumer_buf if direction is Direction.C2V else self.v2c_consumer_buf

    def verify_(self) -> None:
        super().verify_()
        if self.queue < 0:
            raise mismatch("an id from 0 up", self.queue)
        if self.gm_slot_tensor is not None and self.gm_slot_buffer is not None:
            raise mismatch("either gm_slot_buffer or gm_slot_tensor", "both")
        for direction in self.directions if self.gm_slot_tensor is None else ():
            if self.consumer_buffer(direction) is None:
                raise mismatch(f"a {str(direction.name).lower()}_consumer_buf, or a gm_slot_tensor", "neither")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def parse_operand() -> tuple[str, SSAValue]:
            start = parser.pos
            if (key := parser.parse_identifier()) not in unused:
                parser.raise_error(f"expected one of {', '.join(unused)}, each at most once, found '{key}'", start)
            unused.remove(key)
            parser.parse_punctuation("=")
            return key, parse_typed_operand(parser)

        keys, unused = parser.parse_optional_attr_dict(), list(cls.OPERANDS)
        given = dict(parser.parse_comma_separated_list(Parser.Delimiter.PAREN, parse_operand))
        op = cls.build(operands=[given.get(key) for key in cls.OPERANDS])
        return op.with_keys(keys | parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        given = [(key, value) for key in self.OPERANDS if (value := getattr(self, key)) is not None]
        self.print_keys(printer)
        printer.print_string(" (")
        printer.print_list(given, lambda each: show(printer, each[0], " = ", each[1], " : ", each[1].type))
        printer.print_string(")")


@irdl_op_definition
class AicInitializePipeOp(InitializePipeOp):
    """Declares a queue on the cube core."""

    name = "pto.aic_initialize_pipe"
    KIND: ClassVar = KernelKind.CUBE


@irdl_op_definition
class AivInitializePipeOp(InitializePipeOp):
    """Declares a queue on the vector cores."""

    name = "pto.aiv_initialize_pipe"
    KIND: ClassVar = KernelKind.VECTOR

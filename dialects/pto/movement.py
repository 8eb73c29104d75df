"""Ops that move elements without computing: between global memory, tiles and scalars."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_attr_def, result_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoc.dialects.elements import Function
from ptoc.dialects.elements.primitives import Add, Maximum, Minimum
from ptoc.dialects.pto.attributes import AtomicType, AtomicTypeAttr, Pipe
from ptoc.dialects.pto.base import Access, PipeOp, TileOp
from ptoc.dialects.pto.cube_copies import CubeLoadOp, CubeStoreOp, HasCubeForm
from ptoc.dialects.pto.expectations import (
    expect_plain_vectors,
    expect_scalar,
    mismatch,
)
from ptoc.dialects.pto.syntax import attributes_of, parse_group, parse_index, parse_tail, print_group, show
from ptoc.dialects.pto.types import PartitionViewType, PtrType, TileType, tile_of
from ptoc.dialects.pto.views import pointer_of

_COMBINATIONS: dict[AtomicType, Function] = {
    AtomicType.ADD: Add(),
    AtomicType.MAX: Maximum(),
    AtomicType.MIN: Minimum(),
}


class TransferOp(TileOp):
    """Copies a tile's valid region, bit for bit, from or to the top left of a window."""

    FORM: ClassVar = (Access.ELEMENT,)
    OUT_FORM: ClassVar = (Access.ELEMENT,)
    IS_LOAD: ClassVar[bool]

    @property
    def combination(self) -> Function | None:
        """How it combines the tile with what is there, if it does."""
        return None

    @property
    def is_atomic(self) -> bool:
        return self.combination is not None

    @property
    def tile(self) -> SSAValue:
        return self.dst if self.IS_LOAD else self.ins[0]

    @property
    def window(self) -> SSAValue:
        return self.ins[0] if self.IS_LOAD else self.dst

    def verify_(self) -> None:
        super().verify_()
        element = tile_of(self.tile).element
        if not isinstance(self.window.type, PartitionViewType):
            raise mismatch(f"a !{PartitionViewType.name}", self.window.type)
        if (found := self.window.type.element).size != element.size:
            raise mismatch(f"a window with {element.size}-byte elements, like the tile's {element}", found)


@irdl_op_definition
class TLoadOp(HasCubeForm, TransferOp):
    """Loads a tile. What lies outside its valid region is undefined afterwards."""

    name = "pto.tload"
    CUBE_FORM: ClassVar = CubeLoadOp
    IS_LOAD: ClassVar = True

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = super().parse(parser)
        start = parser.pos
        for clause in ("pad_mode", "pad_value", "left_padding_num", "right_padding_num", "init_out_buffer"):
            if parser.parse_optional_keyword(clause) is not None:
                parser.raise_error(f"unsupported clause '{clause}' on pto.tload: use pto.tfillpad", start)
        return op


@irdl_op_definition
class TStoreOp(HasCubeForm, TransferOp):
    """Stores a tile or, with an `atomicType`, combines it with what is there."""

    name = "pto.tstore"
    CUBE_FORM: ClassVar = CubeStoreOp
    IS_LOAD: ClassVar = False

    atomic_type = opt_attr_def(AtomicTypeAttr, attr_name="atomicType")

    @property
    def combination(self) -> Function | None:
        return None if self.atomic_type is None else _COMBINATIONS.get(self.atomic_type.data)


class ScalarAccessOp(PipeOp):
    """Reads or writes the element `offset` of `memory`: of a tile in storage order, or past a pointer."""

    @property
    def pipe(self) -> Pipe:
        return Pipe.S


@irdl_op_definition
class TGetValOp(ScalarAccessOp):
    """Reads one element of a tile, whatever its valid shape."""

    name = "pto.tgetval"

    memory = operand_def(TileType)
    offset = operand_def(IndexType)
    result = result_def()

    def __init__(self, tile: SSAValue, offset: SSAValue, type: Attribute | None = None) -> None:
        super().__init__(operands=[tile, offset], result_types=[type or tile_of(tile).element.signless])

    def verify_(self) -> None:
        expect_plain_vectors(self.operands)
        expect_scalar(self.result.type, tile_of(self.memory).element)

    def reads(self) -> tuple[SSAValue, ...]:
        return (self.memory,)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        ins, _ = parse_group(parser, "ins")
        parser.parse_keyword("outs")
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        type = parser.parse_type()
        return cls.create(operands=ins, result_types=[type], attributes=attributes | parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        print_group(printer, "ins", self.operands)
        show(printer, " outs : ", self.result.type, attributes_of(printer, self))


@irdl_op_definition
class TSetValOp(ScalarAccessOp):
    """Writes one element of a tile, whatever its valid shape."""

    name = "pto.tsetval"

    offset = operand_def(IndexType)
    value = operand_def()
    memory = operand_def(TileType)

    def __init__(self, offset: SSAValue, value: SSAValue, tile: SSAValue) -> None:
        super().__init__(operands=[offset, value, tile])

    def verify_(self) -> None:
        expect_plain_vectors(self.operands)
        expect_scalar(self.value.type, tile_of(self.memory).element)

    def writes(self) -> tuple[SSAValue, ...]:
        return (self.memory,)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        ins, _ = parse_group(parser, "ins")
        outs, _ = parse_group(parser, "outs")
        return cls.create(operands=[*ins, *outs], attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        print_group(printer, "ins", [self.offset, self.value])
        print_group(printer, "outs", [self.memory])
        printer.print_op_attributes(self.attributes)


def _parse_element_address(parser: Parser) -> tuple[SSAValue, SSAValue, dict[str, Attribute]]:
    """`%p[%i] {attributes} : !pto.ptr<T>`"""
    operand = parser.parse_unresolved_operand()
    with parser.in_square_brackets():
        offset = parse_index(parser)
    pointer, _, attributes = parse_tail(parser, operand, PtrType)
    return pointer, offset, attributes


@irdl_op_definition
class LoadScalarOp(ScalarAccessOp):
    """Reads one element of global memory."""

    name = "pto.load_scalar"

    memory = operand_def(PtrType)
    offset = operand_def(IndexType)
    result = result_def()

    def __init__(self, pointer: SSAValue, offset: SSAValue, type: Attribute | None = None) -> None:
        super().__init__(operands=[pointer, offset], result_types=[type or pointer_of(pointer).element.signless])

    def verify_(self) -> None:
        expect_scalar(self.result.type, pointer_of(self.memory).element)

    def reads(self) -> tuple[SSAValue, ...]:
        return (self.memory,)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        pointer, offset, attributes = _parse_element_address(parser)
        parser.parse_punctuation("->")
        return cls(pointer, offset, parser.parse_type()).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        show(printer, " ", self.memory, "[", self.offset, "]", attributes_of(printer, self))
        show(printer, " : ", self.memory.type, " -> ", self.result.type)


@irdl_op_definition
class StoreScalarOp(ScalarAccessOp):
    """Writes one element of global memory."""

    name = "pto.store_scalar"

    memory = operand_def(PtrType)
    offset = operand_def(IndexType)
    value = operand_def()

    def __init__(self, value: SSAValue, pointer: SSAValue, offset: SSAValue) -> None:
        super().__init__(operands=[pointer, offset, value])

    def verify_(self) -> None:
        expect_scalar(self.value.type, pointer_of(self.memory).element)

    def writes(self) -> tuple[SSAValue, ...]:
        return (self.memory,)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        value = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        pointer, offset, attributes = _parse_element_address(parser)
        parser.parse_punctuation(",")
        return cls(parser.resolve_operand(value, parser.parse_type()), pointer, offset).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        show(printer, " ", self.value, ", ", self.memory, "[", self.offset, "]", attributes_of(printer, self))
        show(printer, " : ", self.memory.type, ", ", self.value.type)

"""Ops that make pointers and views of global memory. None touches memory."""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    SameVariadicOperandSize,
    irdl_op_definition,
    operand_def,
    opt_attr_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.building import constant_of
from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto.attributes import ViewLayoutAttr
from ptoc.dialects.pto.base import PtoOp
from ptoc.dialects.pto.expectations import differ, mismatch, spell
from ptoc.dialects.pto.syntax import attributes_of, parse_index, parse_named_indices, parse_tail, parse_type, show
from ptoc.dialects.pto.types import PartitionViewType, PtrType, TensorViewType, ViewType


def view_of(value: SSAValue) -> ViewType:
    """The type of a value that is known to be a view."""
    if not isinstance(value.type, ViewType):
        raise VerifyException(f"expected a view, found {value.type}")
    return value.type


def pointer_of(value: SSAValue) -> PtrType:
    """The type of a value that is known to be a pointer."""
    if not isinstance(value.type, PtrType):
        raise VerifyException(f"expected a pointer, found {value.type}")
    return value.type


def _expect_kept(source: ElementType, result: ElementType) -> None:
    if result is not source:
        raise mismatch(f"a result with elements of type {source}", result)


def _parse_pair(parser: Parser, first: str, second: str) -> tuple[list[SSAValue], list[SSAValue]]:
    start = parser.pos
    one, other = parse_named_indices(parser, first), parse_named_indices(parser, second)
    if len(one) != len(other):
        parser.raise_error(f"expected as many {second} as {first} values ({len(one)}), found {len(other)}", start)
    return one, other


@irdl_op_definition
class AddPtrOp(PtoOp):
    """Moves a pointer by a number of elements."""

    name = "pto.addptr"

    pointer = operand_def(PtrType)
    offset = operand_def(IndexType)
    result = result_def(PtrType)
    traits = traits_def(Pure())

    def __init__(self, pointer: SSAValue, offset: SSAValue, type: PtrType | None = None) -> None:
        super().__init__(operands=[pointer, offset], result_types=[type or pointer.type])

    def verify_(self) -> None:
        _expect_kept(pointer_of(self.pointer).element, pointer_of(self.result).element)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operand = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        offset = parse_index(parser)
        pointer, _, attributes = parse_tail(parser, operand, PtrType)
        parser.parse_punctuation("->")
        return cls(pointer, offset, parse_type(parser, PtrType)).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        show(printer, " ", self.operands, attributes_of(printer, self), " : ", self.pointer.type)
        show(printer, " -> ", self.result.type)


@irdl_op_definition
class MakeTensorViewOp(PtoOp):
    """Gives a pointer a shape and strides, both in elements."""

    name = "pto.make_tensor_view"

    pointer = operand_def(PtrType)
    shape = var_operand_def(IndexType)
    strides = var_operand_def(IndexType)
    layout = opt_attr_def(ViewLayoutAttr)
    result = result_def(TensorViewType)
    traits = traits_def(Pure())
    irdl_options = (SameVariadicOperandSize(),)

    def __init__(
        self,
        pointer: SSAValue,
        shape: Sequence[SSAValue],
        strides: Sequence[SSAValue],
        type: TensorViewType | None = None,
    ) -> None:
        type = type or TensorViewType.of([None] * len(shape), pointer_of(pointer).element)
        super().__init__(operands=[pointer, shape, strides], result_types=[type])

    def verify_(self) -> None:
        view = view_of(self.result)
        _expect_kept(pointer_of(self.pointer).element, view.element)
        if len(self.shape) != (rank := len(view.shape)):
            raise mismatch(f"a size and a stride for each of the view's {rank} dimensions", len(self.shape))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operand = parser.parse_unresolved_operand()
        shape, strides = _parse_pair(parser, "shape", "strides")
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        type = parse_type(parser, TensorViewType)
        pointer = parser.resolve_operand(operand, PtrType(type.element))
        return cls(pointer, shape, strides, type).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        show(printer, " ", self.pointer, ", shape = [", self.shape, "], strides = [", self.strides, "]")
        show(printer, attributes_of(printer, self), " : ", self.result.type)


@irdl_op_definition
class PartitionViewOp(PtoOp):
    """A window of a view, with one offset and one size for each of the view's dimensions."""

    name = "pto.partition_view"

    source = operand_def(ViewType)
    offsets = var_operand_def(IndexType)
    sizes = var_operand_def(IndexType)
    result = result_def(PartitionViewType)
    traits = traits_def(Pure())
    irdl_options = (SameVariadicOperandSize(),)

    def __init__(
        self,
        source: SSAValue,
        offsets: Sequence[SSAValue],
        sizes: Sequence[SSAValue],
        type: PartitionViewType | None = None,
    ) -> None:
        type = type or PartitionViewType.of([constant_of(size) for size in sizes], view_of(source).element)
        super().__init__(operands=[source, offsets, sizes], result_types=[type])

    def verify_(self) -> None:
        source, window = view_of(self.source), view_of(self.result)
        _expect_kept(source.element, window.element)
        if len(self.sizes) != (rank := len(source.shape)):
            raise mismatch(f"an offset and a size for each of the source's {rank} dimensions", len(self.sizes))
        sizes = [constant_of(size) for size in self.sizes]
        if len(sizes) == len(window.shape) and any(map(differ, sizes, window.shape)):
            raise mismatch(f"a result of the sizes {spell(sizes)}", spell(window.shape))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operand = parser.parse_unresolved_operand()
        offsets, sizes = _parse_pair(parser, "offsets", "sizes")
        source, attributes = _parse_view_tail(parser, operand)
        type = parse_type(parser, PartitionViewType) if parser.parse_optional_punctuation("->") else None
        return cls(source, offsets, sizes, type).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        show(printer, " ", self.source, ", offsets = [", self.offsets, "], sizes = [", self.sizes, "]")
        show(printer, attributes_of(printer, self), " : ", self.source.type, " -> ", self.result.type)


def _parse_view_tail(parser: Parser, operand: UnresolvedOperand) -> tuple[SSAValue, dict[str, Attribute]]:
    attributes = parser.parse_optional_attr_dict()
    parser.parse_punctuation(":")
    start = parser.pos
    type = parse_type(parser, TensorViewType) if parser.lexer.input.at(start) == "<" else parser.parse_type()
    if not isinstance(type, ViewType):
        parser.raise_error(f"expected a view, found {type}", start)
    return parser.resolve_operand(operand, type), attributes


class ViewQueryOp(PtoOp):
    """Reads one dimension's size or stride back from a view."""

    view = operand_def(ViewType)
    dimension = operand_def(IndexType)
    result = result_def(IndexType)
    traits = traits_def(Pure())

    def __init__(self, view: SSAValue, dimension: SSAValue) -> None:
        super().__init__(operands=[view, dimension], result_types=[IndexType()])

    def verify_(self) -> None:
        rank = len(view_of(self.view).shape)
        if (dimension := constant_of(self.dimension)) is not None and not 0 <= dimension < rank:
            raise mismatch(f"a dimension from 0 to {rank - 1}", dimension)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operand = parser.parse_unresolved_operand()
        parser.parse_punctuation(",")
        dimension = parse_index(parser)
        view, attributes = _parse_view_tail(parser, operand)
        parser.parse_punctuation("->")
        parser.parse_keyword("index")
        return cls(view, dimension).with_attributes(attributes)

    def print(self, printer: Printer) -> None:
        show(printer, " ", self.operands, attributes_of(printer, self), " : ", self.view.type, " -> index")


@irdl_op_definition
class GetTensorViewDimOp(ViewQueryOp):
    """The size of one dimension of a view."""

    name = "pto.get_tensor_view_dim"


@irdl_op_definition
class GetTensorViewStrideOp(ViewQueryOp):
    """The stride of one dimension of a view."""

    name = "pto.get_tensor_view_stride"

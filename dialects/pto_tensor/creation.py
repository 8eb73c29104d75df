"""Ops that make a buffer or a tensor of given sizes."""

import math
from collections.abc import Sequence
from typing import Any, Self, cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseIntOrFPElementsAttr, IndexType, MemRefType, NoneAttr, TensorType
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def, result_def, traits_def, var_operand_def
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import MemoryAllocEffect, Pure
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import BOOL, I32, I64
from ptoc.dialects.pto_tensor.deduction import (
    Index,
    check_kind,
    check_shape,
    check_stretches,
    describe_shape,
    element_of,
    shape_of,
    static_shape,
    tensor_type,
)
from ptoc.dialects.pto_tensor.syntax import TensorOp, parse_indices, print_indices, print_operands
from ptoc.dialects.pto_tensor.windows import WriteOp


def _dynamic(sizes: Sequence[Index]) -> list[SSAValue]:
    return [size for size in sizes if not isinstance(size, int)]


class SizedOp(TensorOp):
    """An op whose result's shape is given: its last operands are the dynamic extents."""

    @property
    def sizes(self) -> tuple[Index, ...]:
        shape = shape_of(self.results[0])
        dynamic = self._dynamic_sizes()
        if len(dynamic) != shape.count(DYNAMIC_INDEX):
            raise VerifyException(f"{self.name} needs one index operand for each ? of {describe_shape(shape)}")
        remaining = iter(dynamic)
        return tuple(next(remaining) if extent == DYNAMIC_INDEX else extent for extent in shape)

    def _dynamic_sizes(self) -> Sequence[SSAValue]:
        return [operand for operand in self.operands if isinstance(operand.type, IndexType)]


class CreationOp(SizedOp):
    """Makes a value from nothing but its sizes and its type: `NAME [4, %n] : TYPE`."""

    def print(self, printer: Printer) -> None:
        print_indices(printer, self.sizes)
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.results[0].type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls._parse_rest(parser, [])

    @classmethod
    def _parse_rest(cls, parser: Parser, scalars: Sequence[UnresolvedOperand]) -> Self:
        sizes = parse_indices(parser)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        start, type = parser.pos, parser.parse_type()
        element = ElementType.find(getattr(type, "element_type", type))
        if scalars and element is None:
            parser.raise_error(f"{cls.name} gives a tensor of numbers, not {type}", start)
        operands = [parser.resolve_operand(scalar, cast(ElementType, element).signless) for scalar in scalars]
        op = cls.create(operands=[*operands, *_dynamic(sizes)], result_types=[type], attributes=attributes)
        if not isinstance(type, TensorType | MemRefType) or type.get_shape() != static_shape(sizes):
            parser.raise_error(
                f"the sizes {describe_shape(static_shape(sizes))} do not match {op.result_types[0]}", start
            )
        return op

    def deduce(self) -> Attribute:
        return tensor_type(element_of(self.results[0]), static_shape(self.sizes))


@irdl_op_definition
class AllocOp(CreationOp):
    """A local buffer, whose elements are unspecified until stored: `pto_tensor.alloc [4, %n] : memref<4x?xf32>`."""

    name = "pto_tensor.alloc"

    dynamic_sizes = var_operand_def(IndexType)
    result = result_def(MemRefType)

    traits = traits_def(MemoryAllocEffect())

    def __init__(self, element: ElementType, sizes: Sequence[Index]) -> None:
        super().__init__(operands=[_dynamic(sizes)], result_types=[MemRefType(element.ir, static_shape(sizes))])

    def deduce(self) -> Attribute:
        check_shape(shape := static_shape(self.sizes))
        return MemRefType(element_of(self.result).ir, shape, NoneAttr())


@irdl_op_definition
class ConstantOp(TensorOp):
    """A buffer that holds a table, and is never written: `pto_tensor.constant dense<[1, 2]> : tensor<2xi32>`."""

    name = "pto_tensor.constant"

    value = prop_def(DenseIntOrFPElementsAttr)
    result = result_def(MemRefType)

    traits = traits_def(Pure())

    def __init__(self, value: DenseIntOrFPElementsAttr[Any]) -> None:
        type = MemRefType(value.get_element_type(), value.get_shape())
        super().__init__(result_types=[type], properties={"value": value})

    @property
    def contents(self) -> bytes:
        """As the elements lie in memory, where a bool is 0 or 1."""
        data, element = self.value.data.data, element_of(self.result)
        data = data * math.prod(shape_of(self.result)) if len(data) == element.size else data
        return data.translate(bytes([0, *[1] * 255])) if element is BOOL else data

    def deduce(self) -> Attribute:
        if any(isinstance(use.operation, WriteOp) for use in self.result.uses):
            raise VerifyException("a constant cannot be written")
        check_shape(shape := self.value.get_shape())
        element_of(self.result)
        return MemRefType(self.value.get_element_type(), shape)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self.value)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_keyword("dense")
        return cls(parser.parse_dense_int_or_fp_elements_attr(None))


@irdl_op_definition
class FullOp(CreationOp):
    """A tensor of one scalar: `pto_tensor.full %zero [4, %n] : tensor<4x?xf32>`. A literal is one of rank 0."""

    name = "pto_tensor.full"

    value = operand_def()
    dynamic_sizes = var_operand_def(IndexType)
    result = result_def(TensorType)

    traits = traits_def(Pure())

    def __init__(self, value: SSAValue, element: ElementType, sizes: Sequence[Index] = ()) -> None:
        super().__init__(operands=[value, _dynamic(sizes)], result_types=[tensor_type(element, static_shape(sizes))])

    def deduce(self) -> Attribute:
        if self.value.type != (expected := element_of(self.result).signless):
            raise VerifyException(f"full needs a scalar of type {expected}, but got {self.value.type}")
        return super().deduce()

    def print(self, printer: Printer) -> None:
        print_operands(printer, [self.value])
        super().print(printer)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls._parse_rest(parser, [parser.parse_unresolved_operand()])


@irdl_op_definition
class ArangeOp(CreationOp):
    """The integers from 0: `pto_tensor.arange [%n] : tensor<?xi32>`."""

    name = "pto_tensor.arange"

    dynamic_sizes = var_operand_def(IndexType)
    result = result_def(TensorType)

    traits = traits_def(Pure())

    def __init__(self, element: ElementType, size: Index) -> None:
        super().__init__(operands=[_dynamic([size])], result_types=[tensor_type(element, static_shape([size]))])

    def deduce(self) -> Attribute:
        if len(self.sizes) != 1 or element_of(self.result) not in (I32, I64):
            raise VerifyException(f"arange gives one axis of i32 or i64, not {self.result.type}")
        return super().deduce()


class ResizeOp(SizedOp):
    """Gives the elements of `source` another shape: `NAME %a to [4, %n] : TYPE`."""

    source = operand_def(TensorType)
    dynamic_sizes = var_operand_def(IndexType)
    result = result_def(TensorType)

    traits = traits_def(Pure())

    def __init__(self, source: SSAValue, sizes: Sequence[Index]) -> None:
        check_kind(self.name, [source], TensorType)
        result = tensor_type(element_of(source), static_shape(sizes))
        super().__init__(operands=[source, _dynamic(sizes)], result_types=[result])

    def deduce(self) -> Attribute:
        return tensor_type(element_of(self.source), static_shape(self.sizes))

    def print(self, printer: Printer) -> None:
        print_operands(printer, [self.source])
        print_indices(printer, self.sizes, " to ")
        self.print_types(printer, [self.source])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parser.parse_unresolved_operand()
        parser.parse_keyword("to")
        sizes = parse_indices(parser)
        return cls.parse_types(parser, [source], lambda operands, _: cls(operands[0], sizes))


@irdl_op_definition
class ReshapeOp(ResizeOp):
    """The same elements in row-major order: `pto_tensor.reshape %a to [2, 16] : tensor<4x8xf32>`."""

    name = "pto_tensor.reshape"

    def deduce(self) -> Attribute:
        old, new = shape_of(self.source), shape_of(self.result)
        if DYNAMIC_INDEX not in (*old, *new) and math.prod(old) != math.prod(new):
            raise VerifyException(f"cannot reshape {describe_shape(old)} to {describe_shape(new)}: the counts differ")
        return super().deduce()


@irdl_op_definition
class BroadcastOp(ResizeOp):
    """Adds leading axes and stretches those of static extent 1: `pto_tensor.broadcast %a to [4, 8] : tensor<8xf32>`."""

    name = "pto_tensor.broadcast"

    def deduce(self) -> Attribute:
        check_stretches(self.name, shape_of(self.source), shape_of(self.result))
        return super().deduce()

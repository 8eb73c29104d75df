"""Ops that make pointers and views of global memory. None touches memory."""

import math
from collections.abc import Sequence
from typing import ClassVar, NamedTuple, Self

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

from ptoc.dialects.building import Index, constant_of, folded
from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto.attributes import ViewLayoutAttr
from ptoc.dialects.pto.base import PtoOp
from ptoc.dialects.pto.expectations import differ, mismatch, spell
from ptoc.dialects.pto.handles import B, N, Numbers, ViewAxis, ViewRef
from ptoc.dialects.pto.syntax import attributes_of, parse_index, parse_named_indices, parse_tail, parse_type, show
from ptoc.dialects.pto.types import Extent, PartitionViewType, PtrType, TensorViewType, ViewType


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


class ViewOp(PtoOp):
    """Makes a pointer or a view from another."""

    @property
    def source(self) -> SSAValue:
        return self.operands[0]

    def derive(self, n: Numbers[N], source: ViewRef[B, N]) -> ViewRef[B, N]:
        """What the result stands for, given what the source does."""
        raise NotImplementedError


@irdl_op_definition
class AddPtrOp(ViewOp):
    """Moves a pointer by a number of elements."""

    name = "pto.addptr"

    pointer = operand_def(PtrType)
    offset = operand_def(IndexType)
    result = result_def(PtrType)
    traits = traits_def(Pure())

    def __init__(self, pointer: SSAValue, offset: SSAValue, type: PtrType | None = None) -> None:
        super().__init__(operands=[pointer, offset], result_types=[type or pointer.type])

    def derive(self, n: Numbers[N], source: ViewRef[B, N]) -> ViewRef[B, N]:
        return ViewRef(source.base, n.add(source.offset, n.of(self.offset)))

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
class MakeTensorViewOp(ViewOp):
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

    def derive(self, n: Numbers[N], source: ViewRef[B, N]) -> ViewRef[B, N]:
        axes = (ViewAxis(n.of(size), n.of(stride)) for size, stride in zip(self.shape, self.strides, strict=True))
        return ViewRef(source.base, source.offset, tuple(axes))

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
class PartitionViewOp(ViewOp):
    """A window of a view, with one offset and one size for each of the view's dimensions."""

    name = "pto.partition_view"

    view = operand_def(ViewType)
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

    def derive(self, n: Numbers[N], source: ViewRef[B, N]) -> ViewRef[B, N]:
        offset, axes = source.offset, source.dimensions(self.source.type, self)
        for start, axis in zip(self.offsets, axes, strict=True):
            offset = n.add(offset, n.mul(n.of(start), axis.stride))
        window = tuple(
            ViewAxis(n.of(size), 0 if along is None else n.mul(axes[along].stride, step))
            for size, along, step in _regrouped([*map(folded, self.sizes)], view_of(self.result).shape)
        )
        return ViewRef(source.base, offset, window)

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


class _Dimension(NamedTuple):
    """A dimension of a window, which goes `step` elements at a time along one axis of its source, or along none."""

    size: Index
    along: int | None
    step: int = 1


def _regrouped(sizes: Sequence[Index], shape: Sequence[Extent]) -> list[_Dimension]:
    """The dimensions of a window with these sizes, whose type may add or drop some of size 1, or split its only one.

    Only constants decide, so that all back ends agree. Dimensions that the type merges are left apart.
    """
    found = [_Dimension(size, axis) for axis, size in enumerate(sizes)]
    long, static = [each for each in found if each.size != 1], [extent for extent in shape if extent is not None]
    is_cut = len(long) == 1 and len(static) == len(shape) != len(sizes) and len(static) - static.count(1) > 1
    if is_cut and not differ(constant_of(long[0].size), math.prod(static)):
        return [_Dimension(size, long[0].along, math.prod(static[axis + 1 :])) for axis, size in enumerate(static)]
    spare, kept = len(found) - len(shape), list[_Dimension]()
    for extent in reversed(shape):
        # Where a `?` leaves a choice, it is the leading dimensions that are dropped.
        while spare > 0 and found[-1].size == 1 and extent != 1:
            if extent is None and all(each.size == 1 for each in found[:spare]):
                break
            found.pop()
            spare -= 1
        is_added = spare < 0 and (not found or (extent == 1 and found[-1].size != 1))
        kept.insert(0, _Dimension(1, None) if is_added else found.pop())
        spare += is_added
    merged = [each for each in found if each.size != 1]
    if [each.size for each in kept] == list(shape) and not any(isinstance(each.size, int) for each in merged):
        return kept  # the type says that the other sizes are 1
    if merged or any(map(differ, (constant_of(each.size) for each in kept), shape)):
        return [*merged, *kept]
    return [each if extent is None else each._replace(size=extent) for each, extent in zip(kept, shape, strict=True)]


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

    ASKS_FOR_SIZE: ClassVar[bool]

    def __init__(self, view: SSAValue, dimension: SSAValue) -> None:
        super().__init__(operands=[view, dimension], result_types=[IndexType()])

    def choices(self, view: ViewRef[B, N]) -> list[N | int]:
        """The result for each dimension."""
        return [axis.size if self.ASKS_FOR_SIZE else axis.stride for axis in view.dimensions(self.view.type, self)]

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
    ASKS_FOR_SIZE: ClassVar = True


@irdl_op_definition
class GetTensorViewStrideOp(ViewQueryOp):
    """The stride of one dimension of a view."""

    name = "pto.get_tensor_view_stride"
    ASKS_FOR_SIZE: ClassVar = False

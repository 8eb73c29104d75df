"""Ops whose positions come from tensors of integers. An index outside its axis is an error when the op runs."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Final, Self, TypeAlias

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IndexType, MemRefType, StringAttr, TensorType, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    irdl_op_definition,
    operand_def,
    opt_attr_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.elements import Function, primitives
from ptoc.dialects.elements.types import I32, I64
from ptoc.dialects.pto_tensor.deduction import (
    Shape,
    broadcast_shapes,
    check_axis,
    check_kind,
    describe_shape,
    element_of,
    may_agree,
    shape_of,
    tensor_type,
    working_type,
)
from ptoc.dialects.pto_tensor.syntax import TensorOp, parse_number, parse_operands, print_operands
from ptoc.dialects.pto_tensor.windows import Window, WriteOp

Subscript: TypeAlias = int | SSAValue
"""For one axis of a table: a tensor of indices, or the axis of those tensors whose position it takes."""

COMBINERS: Mapping[str, Function] = MappingProxyType({f.name: f for f in (primitives.Add(), primitives.Mul())})
_INDEXED: Final = -1


class IndexingOp(TensorOp):
    reported_as = opt_attr_def(StringAttr)
    """What the user wrote, for an error to name."""

    @property
    def reported_name(self) -> str:
        return self.name if self.reported_as is None else self.reported_as.data

    def reported(self, name: str) -> Self:
        self.reported_as = StringAttr(name)
        return self


class SubscriptedOp(IndexingOp):
    """An op with a subscript for each axis of a table. Its tensors of indices have one rank, and broadcast."""

    axes = prop_def(DenseArrayBase.constr(i64))

    @property
    def index_tensors(self) -> Sequence[SSAValue]:
        raise NotImplementedError

    @property
    def subscripts(self) -> tuple[Subscript, ...]:
        axes, tensors = self.axes.get_values(), iter(self.index_tensors)
        if axes.count(_INDEXED) != len(self.index_tensors):
            raise VerifyException(f"{self.name} needs one tensor of indices for each axis that is indexed")
        return tuple(next(tensors) if axis == _INDEXED else axis for axis in axes)

    def _shape(self, table: Shape, subscripts: Sequence[Subscript]) -> Shape:
        """That of the indices, with the table's extent on each axis that a subscript names."""
        tensors, axes = _tensors(subscripts), [axis for axis in subscripts if isinstance(axis, int)]
        if len(subscripts) != len(table):
            raise VerifyException(f"{self.name} needs a subscript for each axis of {describe_shape(table)}")
        check_kind(self.name, tensors, TensorType)
        if len({len(shape_of(tensor)) for tensor in tensors}) != 1:
            raise VerifyException(f"{self.name} needs one or more tensors of indices, all of one rank")
        for element in map(element_of, tensors):
            if not element.is_integer:
                raise VerifyException(f"{self.name} needs integers as indices, but got {element}")
        if len(set(axes)) < len(axes):
            raise VerifyException(f"{self.name} names an axis twice")
        shape = list(broadcast_shapes(self.name, [shape_of(tensor) for tensor in tensors]))
        for axis, extent in zip(subscripts, table, strict=True):
            if isinstance(axis, int):
                check_axis(self.name, axis, len(shape))
                if shape[axis] != 1 and not may_agree(shape[axis], extent):
                    raise VerifyException(f"{self.name} has {shape[axis]} indices along an axis of {extent} elements")
                shape[axis] = DYNAMIC_INDEX if shape[axis] == DYNAMIC_INDEX else extent
        return tuple(shape)

    def _print_subscripts(self, printer: Printer) -> None:
        def print_one(subscript: Subscript) -> None:
            if isinstance(subscript, int):
                printer.print_string(f"axis {subscript}")
            else:
                printer.print_ssa_value(subscript)

        printer.print_string(" at ")
        with printer.in_square_brackets():
            printer.print_list(self.subscripts, print_one)


def _tensors(subscripts: Sequence[Subscript]) -> list[SSAValue]:
    return [subscript for subscript in subscripts if not isinstance(subscript, int)]


def _encoded(subscripts: Sequence[Subscript]) -> Attribute:
    return DenseArrayBase.from_list(i64, [axis if isinstance(axis, int) else _INDEXED for axis in subscripts])


def _parse_subscripts(parser: Parser) -> tuple[list[int | None], list[UnresolvedOperand]]:
    """The axes, with None where the next of the tensors stands."""
    names: list[UnresolvedOperand] = []

    def parse_one() -> int | None:
        if parser.parse_optional_keyword("axis") is not None:
            return parse_number(parser)
        return names.append(parser.parse_unresolved_operand())

    parser.parse_keyword("at")
    return parser.parse_comma_separated_list(Parser.Delimiter.SQUARE, parse_one), names


def _resolved(axes: Sequence[int | None], tensors: Sequence[SSAValue]) -> list[Subscript]:
    remaining = iter(tensors)
    return [next(remaining) if axis is None else axis for axis in axes]


@irdl_op_definition
class GatherOp(SubscriptedOp):
    """Picks elements: `pto_tensor.gather %table at [%ids, axis 1] : tensor<9x8xf32>, tensor<4x1xi32>`.

    Element [i, j] of that result is table[ids[i, 0], j].
    """

    name = "pto_tensor.gather"

    source = operand_def(TensorType)
    tensors = var_operand_def(TensorType)
    result = result_def(TensorType)

    traits = traits_def(Pure())

    def __init__(self, source: SSAValue, subscripts: Sequence[Subscript]) -> None:
        check_kind(self.name, [source], TensorType)
        super().__init__(
            operands=[source, _tensors(subscripts)],
            result_types=[tensor_type(element_of(source), self._shape(shape_of(source), subscripts))],
            properties={"axes": _encoded(subscripts)},
        )

    @property
    def index_tensors(self) -> Sequence[SSAValue]:
        return self.tensors

    def deduce(self) -> Attribute:
        return tensor_type(element_of(self.source), self._shape(shape_of(self.source), self.subscripts))

    def print(self, printer: Printer) -> None:
        print_operands(printer, [self.source])
        self._print_subscripts(printer)
        self.print_types(printer, self.operands)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source, (axes, names) = parser.parse_unresolved_operand(), _parse_subscripts(parser)
        return cls.parse_types(parser, [source, *names], lambda given, _: cls(given[0], _resolved(axes, given[1:])))


@irdl_op_definition
class ScatterOp(WriteOp, SubscriptedOp):
    """Writes a value where `gather` would read it: `pto_tensor.scatter %a, %x[0, 0] sizes [9, 8] at [%ids, axis 1]`.

    Subscripts name all axes of the value but at most one. It is written in order along that, so the last duplicate
    wins. With `add` or `mul` before the value, each element is combined with what is there, and rounded.
    """

    name = "pto_tensor.scatter"

    value = operand_def(TensorType)
    buffer = operand_def(MemRefType)
    tensors = var_operand_def(TensorType)
    indices = var_operand_def(IndexType)
    function_name = opt_prop_def(StringAttr, prop_name="function")

    irdl_options = (AttrSizedOperandSegments(as_property=True),)
    traits = traits_def(MemoryReadEffect(), MemoryWriteEffect())

    def __init__(
        self,
        value: SSAValue,
        buffer: SSAValue,
        window: Window,
        subscripts: Sequence[Subscript],
        function: Function | None = None,
    ) -> None:
        self._build([value, buffer, _tensors(subscripts)], window, [])
        self.properties["axes"] = _encoded(subscripts)
        self.function_name = None if function is None else StringAttr(function.name)

    @property
    def index_tensors(self) -> Sequence[SSAValue]:
        return self.tensors

    @property
    def function(self) -> Function | None:
        if self.function_name is not None and self.function_name.data not in COMBINERS:
            raise VerifyException(f"{self.name} combines by add or mul, not {self.function_name.data}")
        return None if self.function_name is None else COMBINERS[self.function_name.data]

    @property
    def ordered_axis(self) -> int | None:
        """The axis of the value that no subscript names."""
        axes = set(range(len(shape_of(self.value)))) - set(self.axes.get_values())
        if len(axes) > 1:
            raise VerifyException(f"{self.name} needs a subscript for all axes of its value but one: reshape it")
        return next(iter(axes), None)

    def deduce(self) -> None:
        self.window.check(self.name, shape_of(self.buffer))
        shape, found = self._shape(self.window.shape, self.subscripts), shape_of(self.value)
        if len(shape) != len(found) or not all(
            may_agree(want, have) or (want == 1 and axis == self.ordered_axis)
            for axis, (want, have) in enumerate(zip(shape, found, strict=True))
        ):
            raise VerifyException(f"{self.name} needs a value of {describe_shape(shape)}, not {describe_shape(found)}")
        _ = self.ordered_axis
        self.check_element()
        if self.function is not None:
            working_type(self.function, [element_of(self.value)] * 2)

    def print(self, printer: Printer) -> None:
        if self.function is not None:
            printer.print_string(f" {self.function.name}")
        print_operands(printer, [self.value, self.buffer])
        self.window.print(printer)
        self._print_subscripts(printer)
        self.print_types(printer, [self.value, self.buffer, *self.tensors])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        function = next((f for name, f in COMBINERS.items() if parser.parse_optional_keyword(name) is not None), None)
        if len(operands := parse_operands(parser)) != 2:
            parser.raise_error(f"scatter takes a value and a buffer, but got {len(operands)} operands")
        window, (axes, names) = Window.parse(parser), _parse_subscripts(parser)
        return cls.parse_types(
            parser,
            [*operands, *names],
            lambda given, _: cls(given[0], given[1], window, _resolved(axes, given[2:]), function),
        )


@irdl_op_definition
class CheckIndicesOp(IndexingOp):
    """Its operand, which has to be from 0 to below a limit: `pto_tensor.check_indices %ids below %n : tensor<4xi32>`.

    A chip cannot stop, so there a wrong index becomes -1.
    """

    name = "pto_tensor.check_indices"

    source = operand_def(TensorType)
    limit = operand_def(IndexType)
    result = result_def(TensorType)

    traits = traits_def(Pure())

    def __init__(self, source: SSAValue, limit: SSAValue) -> None:
        super().__init__(operands=[source, limit], result_types=[source.type])

    def deduce(self) -> Attribute:
        if (element := element_of(self.source)) not in (I32, I64):
            raise VerifyException(f"{self.name} takes i32 or i64, but got {element}")
        return self.source.type

    def print(self, printer: Printer) -> None:
        print_operands(printer, [self.source])
        printer.print_string(" below")
        print_operands(printer, [self.limit])
        self.print_types(printer, [self.source])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parser.parse_unresolved_operand()
        parser.parse_keyword("below")
        limit = parser.resolve_operand(parser.parse_unresolved_operand(), IndexType())
        return cls.parse_types(parser, [source], lambda given, _: cls(given[0], limit))

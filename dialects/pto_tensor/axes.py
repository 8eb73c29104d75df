"""Ops that work along chosen axes."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Self

from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    I64,
    DenseArrayBase,
    IndexType,
    IntegerAttr,
    MemRefType,
    StringAttr,
    TensorType,
    UnitAttr,
    i64,
)
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    base,
    irdl_op_definition,
    operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.elements import Function, primitives
from ptoc.dialects.pto_tensor.deduction import (
    check_axis,
    check_kind,
    describe_shape,
    element_of,
    may_agree,
    shape_of,
    tensor_type,
    working_type,
)
from ptoc.dialects.pto_tensor.syntax import TensorOp, parse_number, parse_operands, print_indices, print_operands

REDUCERS: Mapping[str, Function] = MappingProxyType(
    {f.name: f for f in (primitives.Add(), primitives.Mul(), primitives.Maximum(), primitives.Minimum())}
)


class AxisOp(TensorOp):
    """An op along one axis, written `axis 1`."""

    axis_attr = prop_def(IntegerAttr[I64], prop_name="axis")

    @property
    def axis(self) -> int:
        return self.axis_attr.value.data

    @staticmethod
    def parse_axis(parser: Parser) -> int:
        parser.parse_keyword("axis")
        return parse_number(parser)


@irdl_op_definition
class DimOp(AxisOp):
    """An extent of a buffer or a tensor: `pto_tensor.dim %x axis 0 : memref<?x8xf32>`."""

    name = "pto_tensor.dim"

    source = operand_def(base(MemRefType) | base(TensorType))
    result = result_def(IndexType)

    traits = traits_def(Pure())

    def __init__(self, source: SSAValue, axis: int) -> None:
        super().__init__(operands=[source], result_types=[IndexType()], properties={"axis": IntegerAttr(axis, i64)})

    def deduce(self) -> Attribute:
        check_axis(self.name, self.axis, len(shape_of(self.source)))
        return IndexType()

    def print(self, printer: Printer) -> None:
        print_operands(printer, [self.source])
        printer.print_string(f" axis {self.axis}")
        self.print_types(printer, [self.source])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source, axis = parser.parse_unresolved_operand(), cls.parse_axis(parser)
        return cls.parse_types(parser, [source], lambda operands, _: cls(operands[0], axis))


@irdl_op_definition
class ReduceOp(AxisOp):
    """Reduces an axis in any order: `pto_tensor.reduce add %a axis 1 keepdim : tensor<4x8xf32>`.

    Half types accumulate in f32, and integers wrap. An empty axis gives the function's identity.
    """

    name = "pto_tensor.reduce"

    source = operand_def(TensorType)
    result = result_def(TensorType)
    function_name = prop_def(StringAttr, prop_name="function")
    keepdim = opt_prop_def(UnitAttr)

    traits = traits_def(Pure())

    def __init__(self, function: Function, source: SSAValue, axis: int, keepdim: bool) -> None:
        super().__init__(
            operands=[source],
            result_types=[self._result_type(function, source, axis, keepdim)],
            properties={
                "function": StringAttr(function.name),
                "axis": IntegerAttr(axis, i64),
                "keepdim": UnitAttr() if keepdim else None,
            },
        )

    @property
    def function(self) -> Function:
        return _reducer(self.function_name.data)

    def _result_type(self, function: Function, source: SSAValue, axis: int, keepdim: bool) -> TensorType:
        check_kind(self.name, [source], TensorType)
        shape = shape_of(source)
        check_axis(self.name, axis, len(shape))
        element = working_type(function, [element_of(source)] * 2)
        return tensor_type(element, (*shape[:axis], *[1] * keepdim, *shape[axis + 1 :]))

    def deduce(self) -> Attribute:
        return self._result_type(self.function, self.source, self.axis, self.keepdim is not None)

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.function_name.data}")
        print_operands(printer, [self.source])
        printer.print_string(f" axis {self.axis}" + " keepdim" * (self.keepdim is not None))
        self.print_types(printer, [self.source])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, source, axis = parser.parse_identifier(), parser.parse_unresolved_operand(), cls.parse_axis(parser)
        keepdim = parser.parse_optional_keyword("keepdim") is not None
        return cls.parse_types(parser, [source], lambda operands, _: cls(_reducer(name), operands[0], axis, keepdim))


def _reducer(name: str) -> Function:
    if name not in REDUCERS:
        raise VerifyException(f"cannot reduce with '{name}': expected one of {', '.join(REDUCERS)}")
    return REDUCERS[name]


@irdl_op_definition
class ConcatOp(AxisOp):
    """Joins tensors whose other axes agree: `pto_tensor.concat %a, %b axis 1 : tensor<4x8xf32>, tensor<4x2xf32>`."""

    name = "pto_tensor.concat"

    inputs = var_operand_def(TensorType)
    result = result_def(TensorType)

    traits = traits_def(Pure())

    def __init__(self, inputs: Sequence[SSAValue], axis: int) -> None:
        super().__init__(
            operands=[inputs],
            result_types=[self._result_type(inputs, axis)],
            properties={"axis": IntegerAttr(axis, i64)},
        )

    def _result_type(self, inputs: Sequence[SSAValue], axis: int) -> TensorType:
        if not inputs:
            raise VerifyException("concat needs at least 1 operand")
        check_kind(self.name, inputs, TensorType)
        element, shape = element_of(inputs[0]), list(shape_of(inputs[0]))
        check_axis(self.name, axis, len(shape))
        for operand in inputs[1:]:
            if element_of(operand) is not element:
                raise VerifyException(f"concat got both {element} and {element_of(operand)}: cast one of them")
            other = shape_of(operand)
            pairs = list(zip(shape, other, strict=False))
            if len(other) != len(shape) or not all(may_agree(*pair) for i, pair in enumerate(pairs) if i != axis):
                found = f"{describe_shape(shape_of(inputs[0]))} and {describe_shape(other)}"
                raise VerifyException(f"cannot join the shapes {found} along axis {axis}")
            shape = [
                DYNAMIC_INDEX if DYNAMIC_INDEX in pair else sum(pair) if i == axis else pair[0]
                for i, pair in enumerate(pairs)
            ]
        return tensor_type(element, shape)

    def deduce(self) -> Attribute:
        return self._result_type(self.inputs, self.axis)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.inputs)
        printer.print_string(f" axis {self.axis}")
        self.print_types(printer, self.inputs)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        names, axis = parse_operands(parser), cls.parse_axis(parser)
        return cls.parse_types(parser, names, lambda operands, _: cls(operands, axis))


@irdl_op_definition
class TransposeOp(TensorOp):
    """Axis i is axis `permutation[i]` of the source: `pto_tensor.transpose %a [1, 0] : tensor<4x8xf32>`."""

    name = "pto_tensor.transpose"

    source = operand_def(TensorType)
    result = result_def(TensorType)
    permutation_attr = prop_def(DenseArrayBase.constr(i64), prop_name="permutation")

    traits = traits_def(Pure())

    def __init__(self, source: SSAValue, permutation: Sequence[int]) -> None:
        super().__init__(
            operands=[source],
            result_types=[self._result_type(source, permutation)],
            properties={"permutation": DenseArrayBase.from_list(i64, permutation)},
        )

    @property
    def permutation(self) -> tuple[int, ...]:
        return tuple(self.permutation_attr.get_values())

    def _result_type(self, source: SSAValue, permutation: Sequence[int]) -> TensorType:
        check_kind(self.name, [source], TensorType)
        shape = shape_of(source)
        if sorted(permutation) != list(range(len(shape))):
            raise VerifyException(f"{list(permutation)} is not a permutation of the axes of {describe_shape(shape)}")
        return tensor_type(element_of(source), [shape[axis] for axis in permutation])

    def deduce(self) -> Attribute:
        return self._result_type(self.source, self.permutation)

    def print(self, printer: Printer) -> None:
        print_operands(printer, [self.source])
        print_indices(printer, self.permutation)
        self.print_types(printer, [self.source])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source = parser.parse_unresolved_operand()
        permutation = parser.parse_comma_separated_list(Parser.Delimiter.SQUARE, lambda: parse_number(parser))
        return cls.parse_types(parser, [source], lambda operands, _: cls(operands[0], permutation))

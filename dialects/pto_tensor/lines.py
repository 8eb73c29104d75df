"""Ops whose result depends on the order of the elements along an axis: scans, sorts and the position of an extreme."""

from abc import abstractmethod
from typing import ClassVar, Self

from xdsl.dialects.builtin import DYNAMIC_INDEX, I64, IndexType, IntegerAttr, StringAttr, TensorType, UnitAttr, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def, opt_prop_def, prop_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.elements import FUNCTIONS, ElementType, Function
from ptoc.dialects.elements.types import BOOL, I32
from ptoc.dialects.pto_tensor.axes import AxisOp
from ptoc.dialects.pto_tensor.deduction import Index, check_axis, check_kind, element_of, shape_of, tensor_type
from ptoc.dialects.pto_tensor.syntax import parse_indices, print_indices, print_operands


class LineOp(AxisOp):
    """Works on each line of numbers along its axis."""

    traits = traits_def(Pure())

    @classmethod
    def _check_source(cls, source: SSAValue, axis: int) -> None:
        check_kind(cls.name, [source], TensorType)
        check_axis(cls.name, axis, len(shape_of(source)))
        if element_of(source) is BOOL:
            raise VerifyException(f"{cls.name} does not take bool: cast the tensor to an integer type")


def _resized(source: SSAValue, element: ElementType, axis: int, *sizes: int) -> TensorType:
    shape = shape_of(source)
    return tensor_type(element, (*shape[:axis], *sizes, *shape[axis + 1 :]))


class _CombiningOp(LineOp):
    """Combines the elements of a line with one of a few functions."""

    source = operand_def(TensorType)
    result = result_def(TensorType)
    function_name = prop_def(StringAttr, prop_name="function")

    FUNCTION_NAMES: ClassVar[tuple[str, ...]]

    def __init__(self, function: str, source: SSAValue, axis: int) -> None:
        super().__init__(
            operands=[source],
            result_types=[self._checked_type(function, source, axis)],
            properties={"function": StringAttr(function), "axis": IntegerAttr(axis, i64)},
        )

    @property
    def function(self) -> Function:
        return FUNCTIONS[self.function_name.data]

    @abstractmethod
    def _result_type(self, source: SSAValue, axis: int) -> Attribute: ...

    def _checked_type(self, function: str, source: SSAValue, axis: int) -> Attribute:
        if function not in self.FUNCTION_NAMES:
            raise VerifyException(f"{self.name} takes {' or '.join(self.FUNCTION_NAMES)}, not '{function}'")
        self._check_source(source, axis)
        return self._result_type(source, axis)

    def deduce(self) -> Attribute:
        return self._checked_type(self.function_name.data, self.source, self.axis)

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.function_name.data}")
        print_operands(printer, [self.source])
        printer.print_string(f" axis {self.axis}")
        self.print_types(printer, [self.source])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name, source, axis = parser.parse_identifier(), parser.parse_unresolved_operand(), cls.parse_axis(parser)
        return cls.parse_types(parser, [source], lambda operands, _: cls(name, operands[0], axis))


@irdl_op_definition
class ScanOp(_CombiningOp):
    """Each element is the reduction of the line up to and with it: `pto_tensor.scan add %a axis 1 : tensor<4x8xf32>`.

    The terms may be grouped in any way. Half types accumulate in f32, and integers wrap.
    """

    name = "pto_tensor.scan"
    FUNCTION_NAMES: ClassVar = ("add", "mul")

    def _result_type(self, source: SSAValue, axis: int) -> Attribute:
        return source.type


@irdl_op_definition
class ArgReduceOp(_CombiningOp):
    """The first position, in i32, of what `reduce` gives: `pto_tensor.arg_reduce maximum %a axis 1 : tensor<4x8xf32>`.

    That is the first NaN if there is one. -0 equals +0, and an empty axis gives 0.
    """

    name = "pto_tensor.arg_reduce"
    FUNCTION_NAMES: ClassVar = ("maximum", "minimum")

    def _result_type(self, source: SSAValue, axis: int) -> Attribute:
        return _resized(source, I32, axis)


@irdl_op_definition
class SortOp(LineOp):
    """The first elements of each line in order, and in i32 where they were.

    `%values, %positions = pto_tensor.sort %a axis 1 descending first [3] : tensor<4x8xf32>`

    Equal elements keep their order. -0 equals +0, and a NaN is larger than any number.
    """

    name = "pto_tensor.sort"

    source = operand_def(TensorType)
    dynamic_count = opt_operand_def(IndexType)
    values = result_def(TensorType)
    positions = result_def(TensorType)
    static_count = prop_def(IntegerAttr[I64], prop_name="count")
    descending = opt_prop_def(UnitAttr)

    def __init__(self, source: SSAValue, axis: int, count: Index, descending: bool) -> None:
        self._check_source(source, axis)
        size, dynamic = (count, None) if isinstance(count, int) else (DYNAMIC_INDEX, count)
        if isinstance(count, int) and count < 0:
            raise VerifyException(f"cannot take the first {count} elements")
        super().__init__(
            operands=[source, dynamic],
            result_types=[_resized(source, element, axis, size) for element in (element_of(source), I32)],
            properties={
                "axis": IntegerAttr(axis, i64),
                "count": IntegerAttr(size, i64),
                "descending": UnitAttr() if descending else None,
            },
        )

    @property
    def count(self) -> Index:
        return self.static_count.value.data if self.dynamic_count is None else self.dynamic_count

    def deduce(self) -> Attribute:
        self._check_source(self.source, self.axis)
        size = self.static_count.value.data
        if (size == DYNAMIC_INDEX) != (self.dynamic_count is not None):
            raise VerifyException(f"{self.name} needs one count, either a number or an operand")
        if DYNAMIC_INDEX != (length := shape_of(self.source)[self.axis]) < size:
            raise VerifyException(f"cannot take the first {size} of {length} elements")
        if self.positions.type != (expected := _resized(self.source, I32, self.axis, size)):
            raise VerifyException(f"{self.name} gives positions of {expected} here, not {self.positions.type}")
        return _resized(self.source, element_of(self.source), self.axis, size)

    def print(self, printer: Printer) -> None:
        print_operands(printer, [self.source])
        printer.print_string(f" axis {self.axis}" + " descending" * (self.descending is not None))
        print_indices(printer, [self.count], " first ")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_attribute(self.source.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source, axis = parser.parse_unresolved_operand(), cls.parse_axis(parser)
        descending = parser.parse_optional_keyword("descending") is not None
        parser.parse_keyword("first")
        if len(counts := parse_indices(parser)) != 1:
            parser.raise_error(f"expected one count after 'first', found {len(counts)}")
        return cls.parse_types(parser, [source], lambda operands, _: cls(operands[0], axis, counts[0], descending))

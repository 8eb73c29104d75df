"""The matrix product."""

from typing import Self

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, result_def, traits_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.elements.types import SUM_TYPES
from ptoc.dialects.pto_tensor.deduction import (
    broadcast_shapes,
    check_kind,
    describe_shape,
    describe_types,
    element_of,
    may_agree,
    shape_of,
    tensor_type,
)
from ptoc.dialects.pto_tensor.syntax import TensorOp, parse_operands, print_operands


@irdl_op_definition
class MatmulOp(TensorOp):
    """[..., M, K] by [..., K, N]: `pto_tensor.matmul %a, %b : tensor<4x8xf16>, tensor<8x2xf16>`.

    The axes before the last two broadcast. The operands are rounded to their type, and the result holds the sums: in
    f32, taken in any order and with fused multiply-adds, or in i32 for i8.
    """

    name = "pto_tensor.matmul"

    lhs = operand_def(TensorType)
    rhs = operand_def(TensorType)
    result = result_def(TensorType)

    traits = traits_def(Pure())

    def __init__(self, lhs: SSAValue, rhs: SSAValue) -> None:
        super().__init__(operands=[lhs, rhs], result_types=[self._result_type(lhs, rhs)])

    def _result_type(self, lhs: SSAValue, rhs: SSAValue) -> TensorType:
        check_kind(self.name, [lhs, rhs], TensorType)
        element, left, right = element_of(lhs), shape_of(lhs), shape_of(rhs)
        if element_of(rhs) is not element:
            raise VerifyException(f"matmul got both {element} and {element_of(rhs)}: cast one to the other's type")
        if element not in SUM_TYPES:
            raise VerifyException(f"matmul does not take {element}: it takes {describe_types(frozenset(SUM_TYPES))}")
        problem = f"cannot multiply the shapes {describe_shape(left)} and {describe_shape(right)}"
        if min(len(left), len(right)) < 2:
            raise VerifyException(f"{problem}: each needs at least 2 axes")
        if not may_agree(left[-1], right[-2]):
            raise VerifyException(f"{problem}: the first has {left[-1]} columns, and the second has {right[-2]} rows")
        batch = broadcast_shapes("matmul", [left[:-2], right[:-2]])
        return tensor_type(SUM_TYPES[element], (*batch, left[-2], right[-1]))

    def deduce(self) -> Attribute:
        return self._result_type(self.lhs, self.rhs)

    def print(self, printer: Printer) -> None:
        print_operands(printer, self.operands)
        self.print_types(printer, self.operands)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        if len(names := parse_operands(parser)) != 2:
            parser.raise_error(f"{cls.name} takes exactly 2 operands, but got {len(names)}")
        return cls.parse_types(parser, names, lambda operands, _: cls(*operands))

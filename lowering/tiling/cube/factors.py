"""The values that a chip keeps in a workspace when the cube cannot read a factor where it is."""

from xdsl.dialects import func
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects import pto_tensor
from ptoc.dialects.building import Builder
from ptoc.dialects.elements import Cast
from ptoc.dialects.elements.types import BF16
from ptoc.dialects.pto_tensor import shape_of


def under_free_views(factor: SSAValue) -> SSAValue:
    """The cube repeats a matrix for free, and transposes it so long as the contiguous axis stays one of its own."""
    match op := factor.owner:
        case pto_tensor.TransposeOp() if len(op.permutation) - 1 in op.permutation[-2:]:
            return op.source
        case pto_tensor.BroadcastOp() if shape_of(op.source)[-2:] == shape_of(factor)[-2:]:
            return under_free_views(op.source)
        case _:
            return factor


def round_factors(function: func.FuncOp) -> None:
    """Makes each bf16 factor the result of a cast, whose workspace holds bf16 and not the f32 that carries it."""
    rounded: dict[SSAValue, SSAValue] = {}

    def of(value: SSAValue, stored: SSAValue) -> SSAValue:
        made = value.owner
        if value not in rounded and isinstance(made, Operation):
            if value is stored:
                new = pto_tensor.CastOp(Cast(BF16), value)
            else:
                new = made.clone({made.operands[0]: of(made.operands[0], stored)})
            rounded[value] = Builder(InsertPoint.after(made), made.location).insert(new).results[0]
        return rounded[value]

    for op in [op for op in function.walk() if isinstance(op, pto_tensor.MatmulOp)]:
        for position, factor in enumerate(op.operands):
            stored = under_free_views(factor)
            if pto_tensor.element_of(factor) is BF16 and not isinstance(stored.owner, pto_tensor.CastOp):
                op.operands[position] = of(factor, stored)

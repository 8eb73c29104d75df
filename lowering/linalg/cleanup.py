"""Takes out of a converted function what no result depends on."""

from collections.abc import Mapping
from typing import Final

from xdsl.dialects import func, scf
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ptoc.dialects import pto_tensor
from ptoc.dialects.pto_tensor import element_of
from ptoc.lowering.linalg.tensors import REARRANGING

_IGNORE_SIGNS_OF_ZEROS: Final = {"exp", "exp2", "abs", "isnan", "eq", "ne", "lt", "le", "gt", "ge"}
_PASS_THEM_ON: Final = {"add", "sub", "mul", "neg", "maximum", "minimum", "where", "cast"}
"""The sign of a zero among their operands can only change the sign of a zero in their result."""


def clean_up(function: func.FuncOp, with_either_zero: Mapping[SSAValue, SSAValue]) -> None:
    """That includes the signs of some zeros: softmax has no use for that of its maximum."""
    blind: set[SSAValue] = set()
    for op in [*function.body.walk(reverse=True, region_first=True)]:
        if op.name == "pto_tensor.identity":
            op.results[0].replace_all_uses_with(op.operands[0])
        for result in op.results:
            if all(_is_blind(use.operation, blind) for use in result.uses):
                blind.add(result)
                if (cheaper := with_either_zero.get(result, result)) is not result:
                    result.replace_all_uses_with(cheaper)
        if _is_dead(op):
            Rewriter.erase_op(op)


def _is_blind(user: Operation, blind: set[SSAValue]) -> bool:
    if isinstance(user, pto_tensor.ElementwiseOp | pto_tensor.ReduceOp):
        name = user.function.name
        is_rounding = isinstance(user, pto_tensor.CastOp) and not element_of(user.result).is_float
        return name in _IGNORE_SIGNS_OF_ZEROS or is_rounding or (name in _PASS_THEM_ON and user.results[0] in blind)
    return isinstance(user, REARRANGING) and user.results[0] in blind


def _is_dead(op: Operation) -> bool:
    if isinstance(op, pto_tensor.StoreOp) and isinstance(op.buffer.owner, pto_tensor.AllocOp):
        return all(isinstance(use.operation, pto_tensor.StoreOp) for use in op.buffer.uses)
    if isinstance(op, scf.ForOp | scf.IfOp):
        return all(isinstance(inner, scf.YieldOp) for region in op.regions for inner in region.block.ops)
    return bool(op.results) and all(result.first_use is None for result in op.results)

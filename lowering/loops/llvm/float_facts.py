"""What the last few ops that lead to a float show about it."""

import math

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr
from xdsl.dialects.math import AbsFOp
from xdsl.ir import SSAValue
from xdsl.utils.hints import isa

_DEPTH = 3
_PASS_ON_NAN = (
    arith.AddfOp,
    arith.SubfOp,
    arith.MulfOp,
    arith.DivfOp,
    arith.NegfOp,
    arith.MaximumfOp,
    arith.MinimumfOp,
    AbsFOp,
)


def inherits_nan(value: SSAValue, source: SSAValue, depth: int = _DEPTH) -> bool:
    """Whether `value` is NaN wherever `source` is."""
    if value is source:
        return True
    op = value.owner
    return depth > 0 and isinstance(op, _PASS_ON_NAN) and any(inherits_nan(x, source, depth - 1) for x in op.operands)


def ceiling(value: SSAValue, depth: int = _DEPTH) -> float:
    """A number that `value` never exceeds, though it may be NaN."""
    op = value.owner
    if isinstance(op, arith.ConstantOp) and isa(op.value, FloatAttr):
        return math.inf if math.isnan(op.value.value.data) else op.value.value.data
    if depth == 0:
        return math.inf
    match op:
        case arith.NegfOp() if isinstance(op.operand.owner, AbsFOp):
            return 0.0
        case arith.SubfOp() if isinstance(op.rhs.owner, AbsFOp):
            return ceiling(op.lhs, depth - 1)
        case arith.MinimumfOp():
            return min(ceiling(op.lhs, depth - 1), ceiling(op.rhs, depth - 1))
        case arith.SelectOp():
            return max(ceiling(op.lhs, depth - 1), ceiling(op.rhs, depth - 1))
        case _:
            return math.inf

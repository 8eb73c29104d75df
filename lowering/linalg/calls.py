"""Inlines functions. Branches between their blocks become `scf.if`, each arm with a copy of all that follows it."""

from collections.abc import Sequence
from functools import partial
from typing import Final, cast

from xdsl.dialects import cf, func
from xdsl.dialects.builtin import i1
from xdsl.ir import Block, Operation, SSAValue
from xdsl.traits import SymbolTable
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.limits import MAX_INLINED_OPS
from ptoc.dialects.unread import UnreadOp
from ptoc.lowering.linalg.branches import branch
from ptoc.lowering.linalg.converter import Converter, Rules, Value

RULES: Final = Rules()

_MOST_CALLS: Final = 1000


def inlined(c: Converter, block: Block, arguments: Sequence[Value]) -> Sequence[Value]:
    """What a function returns, from this block of it on."""
    calls = c.calls
    if block in calls.open:
        raise VerifyException("a kernel cannot call itself, or branch back to an earlier block")
    calls.added_ops += sum(1 for _ in block.walk()) if block in calls.inlined else 0
    if calls.added_ops > MAX_INLINED_OPS:
        raise VerifyException(f"inlining the calls would add more than the limit of {MAX_INLINED_OPS} ops")
    calls.inlined.add(block)
    calls.open.append(block)
    results = _continued(c, cast(Operation, block.last_op), c.block(block, arguments))
    calls.open.pop()
    return results


def _continued(c: Converter, end: Operation, operands: Sequence[Value]) -> Sequence[Value]:
    with c.at(end):
        if isinstance(end, func.ReturnOp):
            return operands
        if isinstance(end, cf.BranchOp):
            return inlined(c, end.successor, operands)
        if not isinstance(end, cf.ConditionalBranchOp) or c.space is not None:
            raise VerifyException("ptoc cannot compile this op")
        condition, count = c.tensors.scalar(cast(SSAValue, operands[0]), i1), 1 + len(end.then_arguments)
        arms = (end.then_block, operands[1:count]), (end.else_block, operands[count:])
        return branch(c, condition, [partial(inlined, c, *arm) for arm in arms])


@RULES.of("func.call", in_bodies=True)
def _call(c: Converter, op: func.CallOp) -> Sequence[Value]:
    callee = SymbolTable.lookup_symbol(op, op.callee)
    if isinstance(callee, UnreadOp):
        raise callee.reason
    if not isinstance(callee, func.FuncOp) or callee.is_declaration:
        raise VerifyException(f"a kernel can only call a function that has a body, and {op.callee} has none")
    c.calls.count += 1
    if c.calls.count > _MOST_CALLS:
        raise VerifyException(f"a kernel makes more calls than the limit of {_MOST_CALLS}")
    return inlined(c, callee.body.blocks[0], [c.values[operand] for operand in op.operands])

"""Removes what a trace recorded in case it was needed: unused values, and local buffers that nothing reads."""

from collections import defaultdict

from xdsl.dialects import func
from xdsl.ir import BlockArgument, Operation, SSAValue
from xdsl.traits import IsTerminator

from ptoc.dialects.pto_tensor import AllocOp, CheckOp, LoadOp, TensorPrintOp, WriteOp


def remove_unused(function: func.FuncOp) -> None:
    ops = [op for op in function.body.walk() if not op.has_trait(IsTerminator)]
    live = _live(ops)
    for op in reversed(ops):
        if op not in live:
            op.detach()
            op.erase()


def _live(ops: list[Operation]) -> set[Operation]:
    stores: defaultdict[SSAValue, list[Operation]] = defaultdict(list)
    for op in ops:
        if isinstance(op, WriteOp):
            stores[op.target].append(op)
    pending = [op for buffer, group in stores.items() if isinstance(buffer, BlockArgument) for op in group]
    pending += (op for op in ops if isinstance(op, CheckOp | TensorPrintOp))
    live: set[Operation] = set()
    while pending:
        if (op := pending.pop()) in live:
            continue
        live.add(op)
        pending.extend(operand.owner for operand in op.operands if isinstance(operand.owner, Operation))
        if (parent := op.parent_op()) is not None:
            pending.append(parent)
        if isinstance(op, LoadOp) and isinstance(op.source.owner, AllocOp):
            pending.extend(stores.pop(op.source, ()))
        elif isinstance(op, TensorPrintOp):
            pending.extend(store for value in op.values for store in stores.pop(value, ()))
    return live

"""The parity of a loop's iteration, which picks one of two buffers or event ids."""

from typing import Final

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects.building import Builder, constant_of

_NAME: Final = "slot"


def slot_of(loop: scf.ForOp, builder: Builder) -> SSAValue:
    """0 or 1, by turns. It is computed once, first thing in the body."""
    body, counter = loop.body.block, loop.body.block.args[0]
    for op in body.ops:
        if isinstance(op, arith.AndIOp) and op.result.name_hint == _NAME:
            return op.result
        if not isinstance(op, arith.SubiOp | arith.DivSIOp | arith.IndexCastOp):
            break
    with builder.inside(InsertPoint.at_start(body)), builder.at(loop.location):
        position, start, step = (_as_index(builder, value) for value in (counter, loop.lb, loop.step))
        number = position if constant_of(loop.step) == 1 else builder.div(builder.sub(position, start), step)
        slot = builder.insert(arith.AndIOp(builder.index(number), builder.index(1))).result
    slot.name_hint = _NAME
    return slot


def _as_index(builder: Builder, value: SSAValue) -> SSAValue:
    return value if isinstance(value.type, IndexType) else builder.insert(arith.IndexCastOp(value, IndexType())).result

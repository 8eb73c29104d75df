"""The parity of a loop's iteration, which picks one of two buffers or event ids."""

from collections.abc import Sequence
from typing import Final

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, UnitAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects.building import Builder, constant_of
from ptoc.lowering.ascend.schedule.carrying import with_extra_indices

SLOT: Final = "pto.slot"
"""On the op that computes it, until the flags have been inserted."""


def slot_of(loop: scf.ForOp, builder: Builder) -> SSAValue:
    """0 in even iterations and 1 in odd ones. It is computed once, at the start of the body."""
    body = loop.body.block
    if (slot := _existing(body)) is not None:
        return slot.result
    with builder.inside(InsertPoint.at_start(body)), builder.at(loop.location):
        position, start, step = (_as_index(builder, value) for value in (body.args[0], loop.lb, loop.step))
        number = position if constant_of(loop.step) == 1 else builder.div(builder.sub(position, start), step)
        return _parity(builder, builder.index(number))


def count_across(nest: Sequence[Operation], builder: Builder, before: SSAValue | None = None) -> SSAValue:
    """Counts the iterations of a perfect nest as one loop, so that the slot alternates across the inner loops too."""
    op, inner = nest[0], nest[1:]
    builder.point, builder.location = InsertPoint.before(op), op.location
    before = builder.index(0) if before is None else before
    wider = with_extra_indices(op, [before] if isinstance(op, scf.ForOp) else [], 1)
    for region in wider.regions:
        if not region.blocks:
            region.add_block(Block([scf.YieldOp()]))
        block, count = region.block, before
        assert block.last_op is not None
        if isinstance(wider, scf.ForOp):
            count = block.insert_arg(IndexType(), len(block.args))
            count.name_hint = "turn"
        if not inner:
            builder.point = InsertPoint.at_start(block)
            _parity(builder, count)
            builder.point = InsertPoint.before(block.last_op)
            count = builder.index(builder.add(count, 1))
        elif inner[0].parent is block:
            count = count_across(inner, builder, count)
        block.last_op.operands = [*block.last_op.operands, count]
    return wider.results[-1]


def is_counted_across(loop: scf.ForOp) -> bool:
    slot = _existing(loop.body.block)
    return slot is not None and slot.lhs in loop.body.block.args[1:]


def _parity(builder: Builder, number: SSAValue) -> SSAValue:
    slot = builder.insert(arith.AndIOp(number, builder.index(1)))
    slot.attributes[SLOT], slot.result.name_hint = UnitAttr(), "slot"
    return slot.result


def _existing(body: Block) -> arith.AndIOp | None:
    first = next(op for op in body.ops if not isinstance(op, arith.SubiOp | arith.DivSIOp | arith.IndexCastOp))
    return first if isinstance(first, arith.AndIOp) and SLOT in first.attributes else None


def _as_index(builder: Builder, value: SSAValue) -> SSAValue:
    return value if isinstance(value.type, IndexType) else builder.insert(arith.IndexCastOp(value, IndexType())).result

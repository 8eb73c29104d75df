"""Counts how often ops have run, in values that loops and branches carry."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import TypeVar

from xdsl.dialects import scf
from xdsl.dialects.builtin import IndexType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation

from ptoc.dialects.building import Builder, Index
from ptoc.dialects.locations import error_at
from ptoc.lowering.ascend.schedule.carrying import with_extra_indices

Key = TypeVar("Key", bound=Hashable)


def count_runs(function: FuncOp, keys: Mapping[Operation, Key]) -> tuple[dict[Operation, Index], dict[Key, Index]]:
    """Ops with one key share a counter. Gives its value as each op starts, and that of each counter at the end."""
    inside = defaultdict[Operation, dict[Key, None]](dict)
    for op, key in keys.items():
        while (op := op.parent_op()) is not None and op is not function:
            inside[op][key] = None
    before: dict[Operation, Index] = {}

    def through_block(block: Block, counts: dict[Key, Index]) -> dict[Key, Index]:
        for op in list(block.ops):
            if op in keys:
                before[op] = counts[keys[op]]
                counts[keys[op]] = Builder.before(op).add(before[op], 1)
            elif op in inside:
                counts |= through_regions(op, {key: counts[key] for key in inside[op]})
        return counts

    def through_regions(op: Operation, counts: dict[Key, Index]) -> dict[Key, Index]:
        if op.dialect_name() != "scf" or any(len(region.blocks) > 1 for region in op.regions):
            raise error_at(op, f"a queue cannot be used inside {op.name}; use scf.for, scf.while and scf.if")
        is_loop = isinstance(op, scf.ForOp | scf.WhileOp)
        op = with_extra_indices(op, [*map(Builder.before(op).index, counts.values())] if is_loop else [], len(counts))
        for region in op.regions:
            if not region.blocks:
                region.add_block(Block([scf.YieldOp()]))
            block, start = region.block, dict(counts)
            for key in counts if is_loop else ():
                start[key] = argument = block.insert_arg(IndexType(), len(block.args))
                argument.name_hint = "entries"
            end, terminator = through_block(block, start), block.last_op
            assert terminator is not None
            terminator.operands = [*terminator.operands, *map(Builder.before(terminator).index, end.values())]
        return dict(zip(counts, op.results[-len(counts) :], strict=True))

    return before, through_block(function.body.block, dict.fromkeys(keys.values(), 0))

"""Finds the flags of a scheduled module, for tests that delete them, and holds them to a stricter rule."""

from collections import defaultdict

import pytest

from ptoc.dialects import pto
from ptoc.dialects.pto.analysis.ranges import range_of
from ptoc.runtime.simulator.core import CoreState, Work
from ptoc.runtime.simulator.timing import Cost


@pytest.fixture
def slow_waits(monkeypatch):
    """The simulator lets an idle pipe take a flag at once. The compiler may not count on that, so here it does not."""
    wait_flag = CoreState.wait_flag

    def after_other_work(state, op, flag):
        state.run(flag.target, Work(op, lambda: None, Cost(0)))
        wait_flag(state, op, flag)

    monkeypatch.setattr(CoreState, "wait_flag", after_other_work)


def ids(op):
    low, high, _ = range_of(op.event)
    return {(op.source, op.target, id) for id in range(low, high + 1)}


def neighbours(loop, direction):
    op = getattr(loop, direction)
    while isinstance(op, pto.FlagOp):
        yield op
        op = getattr(op, direction)


def flag_pairs(module):
    """Each set with its wait. A flag that a loop carries comes with its sets before the loop and its waits after."""
    pairs, taken = [], set()
    for block in reversed([block for op in module.walk() for region in op.regions for block in region.blocks]):
        by_flag = defaultdict(list)
        for op in block.ops:
            if isinstance(op, pto.FlagOp) and op not in taken:
                by_flag[frozenset(ids(op))].append(op)
        for flag, ops in by_flag.items():
            for first, second in zip(ops[::2], ops[1::2], strict=True):
                pair = [first, second]
                if not first.IS_SET:
                    loop = block.parent_op()
                    pair += [op for side in ("prev_op", "next_op") for op in neighbours(loop, side) if ids(op) <= flag]
                pairs.append(pair)
                taken.update(pair)
    return pairs


def flags_by_id(module):
    """All the sets and waits of each flag of each function. Unlike `flag_pairs`, it follows flags into branches."""
    groups = []
    for function in module.ops:
        ops = [op for op in function.walk() if isinstance(op, pto.FlagOp)]
        used = dict.fromkeys(frozenset(ids(op)) for op in ops)
        groups += [[op for op in ops if ids(op) <= flag] for flag in used if not any(flag < other for other in used)]
    return groups

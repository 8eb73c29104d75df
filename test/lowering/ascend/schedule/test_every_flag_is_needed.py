"""Deletes each inserted flag of the example kernels in turn. The simulator has to notice every time."""

import runpy
from collections import defaultdict
from pathlib import Path

import pytest
from xdsl.rewriter import Rewriter

import ptoc
from ptoc.dialects import pto
from ptoc.dialects.pto.analysis.ranges import range_of
from support.chips import on_both_archs, scheduled, simulated

EXAMPLES = Path(__file__).parents[4] / "examples"
KERNELS = ("gelu", "swiglu", "softmax", "layer_norm", "rms_norm", "rope", "adam", "quantise")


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


@on_both_archs
@pytest.mark.parametrize("name", KERNELS)
def test_deleting_a_flag_is_a_race(name, arch):
    example = runpy.run_path(str(EXAMPLES / f"{name}.py"))
    module, entry = scheduled(example[name].emit(*example["inputs"](), to="tensor"), arch)
    simulated(module, entry, arch)(*example["inputs"](), blocks=1)
    count = len(flag_pairs(module))
    assert count >= 4
    for index in range(count):
        mutant = module.clone()
        for op in flag_pairs(mutant)[index]:
            Rewriter.erase_op(op)
        with pytest.raises(ptoc.HazardError, match=r"race on bytes|may be set twice"):
            simulated(mutant, entry, arch)(*example["inputs"](), blocks=1)

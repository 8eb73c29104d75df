"""Deletes each flag, push, pop and free of a scheduled mixed kernel in turn. The simulator has to notice every time."""

from contextlib import contextmanager

import numpy as np
import pytest
from xdsl.dialects import arith
from xdsl.dialects.builtin import i64
from xdsl.rewriter import InsertPoint, Rewriter

import ptoc
from ptoc.dialects import pto
from support.chips import on_both_archs, scheduled, simulated
from support.flags import flags_by_id
from support.flash_attention import flash_attention
from support.mixed_programs import to_cube, to_vectors
from support.ops.case import IS_EXHAUSTIVE


def matmul(make):
    def parts(arch):
        program = make(arch, 1, steps=9, slots=2)
        return program.text, program.arguments(), program.expected.ravel()

    return parts


KERNELS = {"to-vectors": matmul(to_vectors), "to-cube": matmul(to_cube), "attention": flash_attention}


@contextmanager
def deleted(ops):
    """Puts them back afterwards. The users of a popped tile get the first slot of its ring."""
    places = []
    for op in ops:
        stand_ins = []
        if op.results:
            function = next(each for each in op.get_toplevel_object().ops if each.is_ancestor(op))
            address = arith.ConstantOp.from_int_and_width(pto.rings_of(function)[op.ring_key].base, i64)
            stand_ins = [address, pto.AllocTileOp(op.result.type, addr=address.result)]
            Rewriter.insert_op(stand_ins, InsertPoint.before(op))
            op.result.replace_all_uses_with(stand_ins[-1].result)
        places.append((op, op.next_op, stand_ins))
        op.detach()
    yield
    for op, following, stand_ins in reversed(places):
        Rewriter.insert_op(op, InsertPoint.before(following))
        if stand_ins:
            stand_ins[-1].result.replace_all_uses_with(op.result)
        for each in reversed(stand_ins):
            Rewriter.erase_op(each)


@on_both_archs
@pytest.mark.parametrize("name", KERNELS)
def test_every_deletion_is_caught(name, arch):
    text, arguments, expected = KERNELS[name](arch)
    module, entry = scheduled(text, arch)
    flags, steps = flags_by_id(module), [op for op in module.walk() if isinstance(op, pto.QueueOp)]
    assert len(flags) >= 6 and len(steps) >= 3
    halves = [op for ops in flags for op in ops] if IS_EXHAUSTIVE else flags[0]
    for ops in (*flags, *([op] for op in (*halves, *steps))):
        with deleted(ops), pytest.raises(ptoc.HazardError) as raised:
            simulated(module, entry, arch)(*arguments, blocks=1)
        assert raised.value.location is not None

    simulated(module, entry, arch)(*arguments, blocks=1)
    # The attention's weights pass through f16, and the values that they weigh are at most 6.
    np.testing.assert_allclose(arguments[-1], expected, rtol=0, atol=6 * 2.0**-11)

"""Scheduling for the cube core: what it inserts is needed, and what no chip can do is refused."""

import pytest
from xdsl.rewriter import Rewriter

import ptoc
from ptoc.dialects import pto
from ptoc.dialects.pto.analysis.ranges import range_of
from support.chips import on_both_archs, scheduled, simulated
from support.cube_programs import CASES, ZN, Text, matmul, stored, word
from support.flags import flag_pairs

PROGRAMS = {
    "tiled": lambda: matmul("f16", 50, 200, 45),
    "aliased": lambda: matmul("i8", 40, 200, 40, b_form="alias"),
    "quantised": CASES["quantise-columns-i8"].make,
    "back-to-mat": CASES["back-tinsert"].make,
}


def synchronisation(module):
    """Without the barriers between stores: the compiler cannot tell that ragged windows never meet."""
    barriers = (op for op in module.walk() if isinstance(op, pto.BarrierOp) and op.pipe is not pto.Pipe.FIX)
    return [*flag_pairs(module), *([op] for op in barriers)]


@on_both_archs
@pytest.mark.parametrize("name", PROGRAMS)
def test_deleting_a_flag_or_a_barrier_is_caught(name, arch):
    program = PROGRAMS[name]()
    module, entry = scheduled(program.text, arch)
    simulated(module, entry, arch)(*(arguments := program.arguments()), blocks=1)
    program.check(arguments)
    groups = synchronisation(module)
    assert len(groups) >= 4
    for index, group in enumerate(groups):
        # Either half of a flag alone, and then all of it.
        for part in {(0,), (len(group) - 1,), tuple(range(len(group)))}:
            mutant = module.clone()
            ops = synchronisation(mutant)[index]
            for position in part:
                Rewriter.erase_op(ops[position])
            with pytest.raises(ptoc.HazardError):
                simulated(mutant, entry, arch)(*program.arguments(), blocks=1)


@on_both_archs
def test_each_loop_of_a_product_has_two_buffers_and_none_waits_for_all_pipes(arch):
    module, _ = scheduled(matmul("f16", 64, 256, 64).text, arch)
    tiles = [op for op in module.walk() if isinstance(op, pto.AllocTileOp)]
    doubled = [pto.space_of(op.result) for op in tiles if range_of(op.addr).low != range_of(op.addr).high]
    assert sorted(doubled) == ["acc", "left", "mat", "mat", "right"]
    assert all(op.pipe is not pto.Pipe.ALL for op in module.walk() if isinstance(op, pto.BarrierOp))


@pytest.mark.parametrize(("m", "barriers"), [(16, 1), (80, 0)])
def test_only_small_products_get_a_barrier(m, barriers):
    t = Text(a="f16", b="f16")
    left, right = t.tile("left", (m, 32), "f16"), t.tile("right", (32, 32), "f16")
    total = t.op("tmatmul", [left, right], t.tile("acc", (m, 32), "f32"))
    t.op("tmatmul.acc", [total, left, right], total)
    module, _ = scheduled(str(t), "a3")
    assert [op.pipe for op in module.walk() if isinstance(op, pto.BarrierOp)] == [pto.Pipe.M] * barriers


def test_a_tile_that_a_loop_overwrites_is_sunk_into_it():
    t = Text(a="f16")
    panel, left = t.tile("mat", (32, 32), "f16"), t.tile("left", (32, 32), "f16")
    row, _ = t.loop("i", 128, 32)
    t.op("tmov", [t.op("tload", [t.window("a", (128, 32), (row, 0), (32, 32))], panel)], left)
    t("}")
    module, _ = scheduled(str(t), "a3")
    assert any(isinstance(op, pto.WaitFlagDynOp) for op in module.walk())


def too_large():
    t = Text(a="f16")
    t.op("tmov", [t.loaded("a", (256, 256))], t.tile("left", (256, 256), "f16"))
    return str(t)


def rows_into_zn():
    (t := Text(a="f16")).loaded("a", (32, 32), ZN)
    return str(t)


@pytest.mark.parametrize(
    ("make", "arch", "message"),
    [
        (too_large, "a5", "left memory overflows: 131072 bytes are needed here, and 65536 are available"),
        (rows_into_zn, "a5", "a stride of 1 along its columns"),
        (lambda: CASES["columns-into-nz"].make().text, "a3", "a stride of 1 along its rows"),
        (lambda: CASES["through-mat"].make().text, "a5", "cannot copy from mat to gm"),
        (lambda: CASES["back-tmov-f32"].make().text, "a3", "has to narrow or quantise"),
        (lambda: stored("i8", "bf16", words=word(2)).text, "a3", "cannot quantise i32 to bf16"),
        (lambda: stored("i8", "f32").text, "a5", "cannot convert i32 to f32"),
    ],
)
def test_what_the_chip_lacks_is_refused(make, arch, message):
    with pytest.raises(ptoc.PtoError, match=message) as raised:
        scheduled(make(), arch)
    assert raised.value.location is not None

"""Mixed kernels as Ascend C on the host model, which runs the three cores of each block together."""

import re
from functools import cache

import numpy as np
import pytest

from ptoc import PtoError
from ptoc.embedding import emit, parse
from support import mixed_programs, split_copy_programs
from support.chips import ARCHS, on_both_archs, on_both_models, on_host_model, scheduled
from support.cube_programs import numbers
from support.host_model.runner import ChipFault, load

CASES = mixed_programs.CASES | split_copy_programs.CASES
on_both_emitters = pytest.mark.parametrize("kind", ["ascendc", "pto-isa"])


def names(arch):
    return [name for name, case in CASES.items() if arch in case.archs]


@cache
def built(arch):
    programs = {name: CASES[name].make(arch) for name in names(arch)}
    kernels = on_both_models([program.text for program in programs.values()], arch)
    return {name: pair for name, *pair in zip(programs, programs.values(), kernels, strict=True)}


@pytest.mark.parametrize(("arch", "name"), [(arch, name) for arch in ARCHS for name in names(arch)])
def test_values(arch, name):
    program, kernels = built(arch)[name]
    for kernel in kernels:
        kernel(*(arguments := program.arguments()), blocks=program.blocks)
        program.check(arguments)


@on_both_archs
def test_no_credit_is_missing_or_left_over(arch):
    """The host model faults on a counter that is not 0 at the end, and on a slot that is overwritten too early."""
    sizes = [(steps, slots) for slots in (1, 2, 3, 4, 6) for steps in (1, slots, 2 * slots + 1)]
    programs = [mixed_programs.to_vectors(arch, 1, steps=steps, slots=slots) for steps, slots in sizes]
    for program, kernel in zip(
        programs, on_host_model([scheduled(each.text, arch) for each in programs], arch), strict=True
    ):
        kernel(*(arguments := program.arguments()))
        program.check(arguments)


@on_both_archs
@pytest.mark.parametrize("name", ["to-vectors-rows", "to-cube-rows", "syncall"])
def test_every_signal_is_needed(arch, name):
    program = CASES[name].make(arch)
    source = emit(parse(program.text), "ascendc", arch)
    signals = list(re.finditer(r"CrossCore\w+Flag<.*;", source))
    assert len(signals) >= 5
    for module in load([source[: each.start()] + source[each.end() :] for each in signals], arch):
        with pytest.raises(ChipFault):
            module.launch("kernel", program.arguments(), program.blocks)


@on_both_archs
def test_a_soft_syncall_has_to_name_every_core(arch):
    program = mixed_programs.across_blocks(arch, blocks=2)
    soft = "%n = arith.constant 6 : i32\npto.syncall(%poll, %n : !pto.ptr<i32>, i32) mode = #pto.sync_all_mode<soft>"
    text = program.text.replace("pto.syncall() mode = #pto.sync_all_mode<hard>", soft)
    (kernel,) = on_host_model([scheduled(text.replace("(%a:", "(%poll: !pto.ptr<i32>, %a:"), arch)], arch)
    arguments = [program.arguments()[2].view("i4"), *program.arguments()]
    kernel(*arguments, blocks=2)
    program.check(arguments)
    with pytest.raises(ChipFault, match="stopped itself"):
        kernel(*arguments, blocks=1)


@on_both_emitters
@pytest.mark.parametrize(
    ("valid", "split", "message"),
    [((21, 64), 1, "the valid extent that it splits has to be even"), ((32, 48), 2, "a multiple of 16 columns")],
)
def test_halves_that_no_copy_makes_are_refused(kind, valid, split, message):
    text = split_copy_programs.delivered("a5", "tmov", split, valid=valid).text
    with pytest.raises(PtoError, match=rf":\d+:\d+: error: pto.tmov cannot be emitted: .*{message}"):
        emit(parse(text), kind, "a5")


@on_both_emitters
def test_a3_cannot_signal_one_vector_core(kind):
    with pytest.raises(PtoError, match=r":\d+:\d+: error: pto.sync.set .*(one vector core|mode)"):
        emit(parse(mixed_programs.raw_signals("a3", mode=4).text), kind, "a3")


@on_both_archs
def test_syncall_keeps_off_the_flags_that_the_kernel_uses(arch):
    """The cube signals before it has stored anything, which must not let the vector cores past."""
    program = mixed_programs.across_blocks(arch)
    cube, vector = program.text.split("func.func @kernel_aiv")

    def with_signals(flags):
        sets = "".join(f"pto.sync.set <PIPE_FIX>, {flag}\n" for flag in flags)
        waits = "".join(f"pto.sync.wait <PIPE_MTE2>, {flag}\n" for flag in flags)
        halves = cube.replace("pto.tload", sets + "pto.tload", 1), vector.replace("return", waits + "return")
        return "func.func @kernel_aiv".join(halves)

    (kernel,) = on_host_model([scheduled(with_signals([0, 13]), arch)], arch)
    kernel(*(arguments := program.arguments()), blocks=program.blocks)
    program.check(arguments)
    with pytest.raises(PtoError, match=r"pto.syncall cannot be emitted: it needs 4 flags"):
        emit(parse(with_signals(range(13))), "ascendc", arch)


@on_both_archs
def test_a_cube_kernel_may_join_its_blocks_by_a_flag_that_it_computes(arch):
    t = mixed_programs.Core("cube", arch, a="f32", stage="f32", c="f32")
    row, shape = t.index("muli", t.query("block_idx"), 16), (16, 16)
    identity = t.op("tload", [t.window("a", (64, 16), (48, 0), shape)], t.tile("mat", shape, "f32"))
    for step, (source, dst) in enumerate((("a", "stage"), ("stage", "c"))):
        first = t.index("remsi", t.index("addi", row, 16 * step), 48)
        rows = t.op("tload", [t.window(source, (48, 16), (first, 0), shape)], t.tile("mat", shape, "f32"))
        t.op("tstore", [t.product(rows, identity, 16, 16, 16, "f32")], t.window(dst, (48, 16), (row, 0), shape))
        flag = t.index("addi", t.query("block_num"), step)
        t(f"pto.sync.set <PIPE_FIX>, {flag} {{ffts_mode = 0 : i32}}")
        t(f"pto.sync.wait <PIPE_MTE2>, {flag} {{ffts_mode = 0 : i32}}")
    assert "__schedmode__(1) __global__ __mix__(1, 0)" in emit(parse(str(t)), "ascendc", arch)
    a = np.concatenate([numbers("f32", 48, 16), np.eye(16, dtype=np.float32)])
    for kernel in on_both_models([str(t)], arch)[0]:
        kernel(a, np.zeros_like(a), c := np.zeros_like(a), blocks=3)
        np.testing.assert_array_equal(c[:48], np.roll(a[:48], -16, 0))


def test_a_store_with_scales_that_have_no_meaning_stops_the_kernel():
    t = mixed_programs.Core("cube", "a3", c="f16")
    scales = t.tile("scaling", (1, 32), "f16")
    t.op(
        "tstore", [t.tile("acc", (16, 32), "f32")], t.window("c", (16, 32)), clause=f" fp {scales} : {t.types[scales]}"
    )
    (kernel,) = on_host_model([scheduled(str(t), "a3")], "a3")
    with pytest.raises(ChipFault, match="stopped itself"):
        kernel(np.zeros(512, np.float16))

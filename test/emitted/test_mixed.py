"""Mixed kernels as Ascend C on the host model, which runs the three cores of each block together."""

import re
from functools import cache

import pytest

from ptoc import PtoError
from ptoc.embedding import emit, parse
from support import mixed_programs, split_copy_programs
from support.chips import ARCHS, on_both_archs, on_both_models, on_host_model, scheduled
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
    soft = "%cores = arith.constant 6 : i32\npto.syncall(%poll, %cores : !pto.ptr<i32>, i32) mode = #pto.sync_all_mode<soft>"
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

"""Mixed kernels as PTO-ISA, on the vendor's CPU simulator and on the vendor's device code for A2 and A3.

The vendor's code runs the instructions. include/group_host.h stands in for the counters of the signals.
"""

import re
from functools import cache

import pytest
from interop.isa_host import DEVICE_CODE, SIMULATOR, IsaKernel, build

from ptoc.embedding import parse
from support import mixed_programs, split_copy_programs

CASES = mixed_programs.CASES | split_copy_programs.CASES

SIMULATOR_FAULTS = {
    "a3": {r"to-vectors-converted|converted-.*": "it ignores relu in a store, and has no conversions"},
    "a5": {
        r"to-vectors-(rows|columns|calls)|attention.*|moved-.*|short-move": "it has no move to both vector cores",
        r"odd-.*|converted-.*|extract-.*|insert-.*": "it has no move to vector core 1",
    },
}
"""The programs that do not run on the pinned simulator, and why."""


def names(arch, flags):
    left_out = "" if flags is DEVICE_CODE else "|".join(SIMULATOR_FAULTS[arch])
    return [name for name, case in CASES.items() if arch in case.archs and not re.fullmatch(left_out, name)]


@cache
def built(arch, flags):
    programs = {name: CASES[name].make(arch) for name in names(arch, flags)}
    kernels = {name: IsaKernel(parse(program.text), arch) for name, program in programs.items()}
    build(kernels, flags)
    return {name: (programs[name], kernels[name]) for name in programs}


@pytest.mark.parametrize(
    ("arch", "name"), [(arch, name) for arch in SIMULATOR for name in names(arch, SIMULATOR[arch])]
)
def test_on_the_simulator(arch, name):
    program, kernel = built(arch, SIMULATOR[arch])[name]
    kernel(*(arguments := program.arguments()), blocks=program.blocks)
    program.check(arguments)


@pytest.mark.parametrize("name", names("a3", DEVICE_CODE))
def test_on_the_device_code(name):
    """It computes nothing, so a program passes if it compiles, meets no assertion, and takes every signal."""
    program, kernel = built("a3", DEVICE_CODE)[name]
    kernel(*program.arguments(), blocks=program.blocks)


def test_a_kernel_that_lacks_a_signal_or_the_address_of_the_counters_fails():
    program = CASES["raw-signals"].make("a3")
    faults = {"deadlock": r"ffts_cross_core_sync\(.*", "no counters": r"set_ffts_base_addr\(.*"}
    kernels = {fault: IsaKernel(parse(program.text), "a3") for fault in faults}
    for fault, kernel in kernels.items():
        kernel.source = re.sub(faults[fault], "", kernel.source, count=1)
    build(kernels, SIMULATOR["a3"])
    for fault, kernel in kernels.items():
        with pytest.raises(AssertionError, match=fault):
            kernel(*program.arguments(), blocks=program.blocks)

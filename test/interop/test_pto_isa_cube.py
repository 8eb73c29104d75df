"""The cube's programs as PTO-ISA, on the vendor's CPU simulator and on the vendor's device code for A2 and A3."""

import re
from functools import cache

import pytest
from interop.isa_host import DEVICE_CODE, SIMULATOR, IsaKernel, build

from ptoc.embedding import parse
from support.cube_programs import CASES

SIMULATOR_FAULTS = {
    r"gemv-\w+": "it wants an accumulator of one row, which no chip has",
    r"nz-\w+": "it has no nz windows",
    r"(store|quantise)-.*": "it ignores relu and AtomicAdd, and has no conversions",
    r"gathered-\w+": "the pinned headers have no gather into mat",
    r"back-(tinsert-quantised|textract-columns)": "its quantisation departs from the vendor's reference",
    r"filled-constant|rows-.*": "a load into a subview wipes the rest of the tile",
}
"""The programs that do not run on the pinned simulator, and why."""

DEVICE_CODE_FAULTS = {
    r"gemv-\w+": "the host build lacks the intrinsic that moves a plain row",
    r"gathered-\w+": "the pinned headers have no gather into mat",
    r"boxed-vector": "ptoc refuses it, since only A5's TMOV changes a layout",
}

REDUNDANT = r"i8-tail-(?!1$|16$)\d+|transposed-bf16-.*"
"""These differ from others only in numbers that the library passes on."""


def names(arch, flags):
    faults = DEVICE_CODE_FAULTS if flags is DEVICE_CODE else SIMULATOR_FAULTS
    left_out = "|".join([REDUNDANT, *faults, *["boxed-vector"] * (arch == "a3")])
    return [name for name, case in CASES.items() if arch in case.archs and not re.fullmatch(left_out, name)]


@cache
def built(arch, flags):
    programs = {name: CASES[name].make() for name in names(arch, flags)}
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
    """It computes nothing, so a program passes if it compiles and meets no assertion."""
    program, kernel = built("a3", DEVICE_CODE)[name]
    kernel(*program.arguments(), blocks=program.blocks)

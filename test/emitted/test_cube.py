"""The cube's programs as Ascend C on the host model."""

from functools import cache

import pytest

from support.chips import ARCHS, on_host_model, scheduled
from support.cube_programs import CASES


def names(arch):
    return [name for name, case in CASES.items() if arch in case.archs]


@cache
def built(arch):
    programs = {name: CASES[name].make() for name in names(arch)}
    kernels = on_host_model([scheduled(program.text, arch) for program in programs.values()], arch)
    return {name: pair for name, *pair in zip(programs, programs.values(), kernels, strict=True)}


@pytest.mark.parametrize(("arch", "name"), [(arch, name) for arch in ARCHS for name in names(arch)])
def test_values(arch, name):
    program, kernel = built(arch)[name]
    kernel(*(arguments := program.arguments()), blocks=program.blocks)
    program.check(arguments)

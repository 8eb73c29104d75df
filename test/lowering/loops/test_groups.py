"""Mixed kernels on the targets that run loops."""

import pytest

import ptoc
from support.mixed_programs import CASES
from support.ops.case import IS_EXHAUSTIVE


def runs():
    """By default the cases take turns among the archs and the targets."""
    for turn, (name, case) in enumerate(CASES.items()):
        if IS_EXHAUSTIVE:
            yield from ((name, target, arch) for target in ("cpu", "interp") for arch in case.archs)
        else:
            yield name, "cpu" if turn % 3 == 2 else "interp", case.archs[turn % len(case.archs)]


def run(program, target, arch):
    arguments = program.arguments()
    ptoc.compile(program.text, target, arch=arch, entry="kernel")(*arguments, blocks=program.blocks)
    program.check(arguments)


@pytest.mark.parametrize(("name", "target", "arch"), list(runs()))
def test_values(name, target, arch):
    run(CASES[name].make(arch), target, arch)

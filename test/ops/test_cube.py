"""The cube's ops give NumPy's values on every target."""

import os

import pytest

import ptoc
from support.cube_programs import CASES


def runs():
    """By default the cases take turns among the archs, and between the two targets that share their loops."""
    for turn, (name, case) in enumerate(CASES.items()):
        if os.environ.get("PTOC_TEST_EXHAUSTIVE"):
            yield from ((name, target, arch) for target in ("cpu", "interp", "sim") for arch in case.archs)
            continue
        yield name, "sim", case.archs[turn % len(case.archs)]
        yield (
            name,
            "cpu" if turn % 3 == 0 or name.startswith("ragged") else "interp",
            case.archs[~turn % len(case.archs)],
        )


@pytest.mark.parametrize(("name", "target", "arch"), list(runs()))
def test_values(name, target, arch):
    program = CASES[name].make()
    arguments = program.arguments()
    ptoc.compile(program.text, target, arch=arch, strict=target == "sim")(*arguments, blocks=program.blocks)
    program.check(arguments)

"""The cube's ops give NumPy's values on every target."""

import pytest

import ptoc
from support.cube_programs import CASES

_RUNS = [
    (name, target, arch)
    for position, (name, case) in enumerate(CASES.items())
    for target, arch in (
        # The arch changes only the layout of `left` for these two, so the cases take turns.
        ("cpu", case.archs[position % len(case.archs)]),
        ("interp", case.archs[(position + 1) % len(case.archs)]),
        *(("sim", arch) for arch in case.archs),
    )
    # Compiling is what takes time, and the interpreter runs the same checks on the rest of these families.
    if not (name.startswith(("i8-tail", "transposed")) and target == "cpu" and position % 3)
]


@pytest.mark.parametrize(("name", "target", "arch"), _RUNS)
def test_values(name, target, arch):
    program = CASES[name].make()
    arguments = program.arguments()
    ptoc.compile(program.text, target, arch=arch, strict=target == "sim")(*arguments, blocks=program.blocks)
    program.check(arguments)

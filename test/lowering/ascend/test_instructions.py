"""Each instruction of a chip, as Ascend C on the host model, gives the interpreter's bits."""

import pytest

import ptoc
from ptoc.embedding import emit
from support.host_model.runner import load
from support.instruction_cases import instruction_cases


@pytest.mark.parametrize("arch", ["a3", "a5"])
def test_one_type_of_every_instruction(arch):
    cases = {case.instruction: case for case in reversed(list(instruction_cases(arch)))}.values()
    for case, library in zip(
        cases, load([emit(case.module.clone(), "ascendc", arch) for case in cases], arch), strict=True
    ):
        found, expected = case.fresh_arguments(), case.fresh_arguments()
        library.launch("k", found)
        ptoc.compile(case.module, "interp")(*expected)
        assert [*map(bytes, found)] == [*map(bytes, expected)], case.name

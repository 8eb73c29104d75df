"""Tiling keeps the values of random tensor functions, on any number of blocks."""

import numpy as np
import pytest

import ptoc
from support.random_tensor_programs import RandomProgram
from support.targets import TARGETS
from support.tensor_reference import evaluate


@pytest.mark.parametrize("seed", [*range(40), 48, 92, 168])
def test_values(seed):
    reference = RandomProgram(seed)
    evaluate(reference.function, reference.arrays)
    for target in (TARGETS[seed % 2], TARGETS[2 + seed // 2 % 2]):
        program = RandomProgram(seed)
        ptoc.compile(program.module, target.name, target.arch)(*program.arrays, blocks=seed % 3 * 2 or None)
        for got, want in zip(program.arrays, reference.arrays, strict=True):
            np.testing.assert_array_equal(got, want, err_msg=str(target))

"""Fusion must never change what a function computes, however its tiles share bytes."""

import numpy as np
import pytest

import ptoc
from support.aliased_tile_programs import ARRAY_TILES, Program


def check(seed: int, target: str) -> None:
    program, random = Program(seed), np.random.default_rng(seed)
    kernel = ptoc.compile(program.text, target)
    for n, m in (8, 8), (3, 5), (7, 2), (1, 1), (0, 4), (6, 0):
        found = random.integers(-1000, 1000, (2, 64 * ARRAY_TILES), np.int32)
        expected = found.copy()
        program.model(*expected, n, m)
        kernel(*found, n, m)
        np.testing.assert_array_equal(found, expected, f"with n = {n}, m = {m} in\n{program.text}")


@pytest.mark.parametrize("seed", range(20))
def test_random_programs_on_interp(seed):
    check(seed, "interp")


@pytest.mark.parametrize("seed", range(20, 70))
def test_random_programs_on_cpu(seed):
    # The interpreter runs a loop's iterations at once, so only native code shows a fusion that depends on their order.
    check(seed, "cpu")

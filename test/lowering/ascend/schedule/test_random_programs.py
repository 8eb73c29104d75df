"""Random nests of loops and branches are scheduled without a hazard, and give what they give in sequence."""

import numpy as np
import pytest

import ptoc
from support.chips import ARCHS, on_both_models
from support.looping_tile_programs import ARRAY_ELEMENTS, looping_program

BATCH = 6
TRIP_COUNTS = (0, 0), (1, 2), (2, 1), (3, 0), (4, 3), (5, 4)


@pytest.mark.usefixtures("slow_waits")
@pytest.mark.parametrize("first", range(0, 48, BATCH))
def test_random_programs(first):
    texts = [looping_program(seed) for seed in range(first, first + BATCH)]
    generator = np.random.default_rng(first)
    for text, kernels in zip(texts, on_both_models(texts, ARCHS[first // BATCH % 2]), strict=True):
        sequential = ptoc.compile(text, "cpu")
        for counts in TRIP_COUNTS:
            start = generator.integers(-1000, 1000, (2, ARRAY_ELEMENTS), np.int32)
            sequential(*(expected := start.copy()), *counts)
            for kernel in kernels:
                kernel(*(found := start.copy()), *counts)
                np.testing.assert_array_equal(found, expected, f"with the trip counts {counts} in\n{text}")

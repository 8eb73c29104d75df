"""Damaged IR either compiles or gets a located error. fuzz.py does the same for longer, guided by coverage."""

import random

import pytest

from support.mutation import check, mutated, samples


@pytest.mark.parametrize("seed", range(4))
def test_mutations(seed):
    chance, verified = random.Random(seed), 0
    for _ in range(60):
        text = mutated(chance.choice(samples()), chance)
        print(text)
        verified += check(text)
    assert 5 < verified < 55, "the mutations should reach both the parser's refusals and the passes"

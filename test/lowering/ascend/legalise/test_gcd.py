"""A chip's gcd takes a fixed number of steps, which has to be enough for the slowest pairs."""

import numpy as np
import pytest

import ptoc
from support.chips import on_both_archs


@ptoc.jit
def gcd(a, b, out):
    out[:] = ptoc.gcd(a, b)


def hard_numbers(dtype):
    """Both ends of the type, and sequences whose neighbours have small quotients."""
    limits = np.iinfo(dtype)
    numbers = {0, 1, 3, 6, limits.min, limits.min + 1, limits.max - 1, limits.max, limits.max // 2 + 1}
    for quotient in 1, 2, 3:
        previous, current = 1, 1 + (quotient > 1)
        while current <= limits.max:
            numbers |= {current, -current} if limits.min else {current}
            previous, current = current, quotient * current + previous
    random = np.random.default_rng(0).integers(limits.min, limits.max, 64, dtype)
    return np.concatenate([np.array(sorted(numbers), dtype), random, random // 30 * 6])


@on_both_archs
@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32])
def test_every_pair_of_hard_numbers(dtype, arch):
    x = hard_numbers(dtype)
    gcd.on("sim", arch=arch)(x[:, None], x, out := np.zeros((len(x), len(x)), dtype))
    np.testing.assert_array_equal(out, np.gcd(x[:, None].astype(np.int64), x).astype(dtype))

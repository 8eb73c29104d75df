"""Tables and indices for the tests of gathers and scatters."""

import numpy as np
from ml_dtypes import bfloat16

import ptoc

DYNAMIC = ptoc.Tensor([ptoc.DYNAMIC, ptoc.DYNAMIC])
TYPES = [*map(np.dtype, ("f2", bfloat16, "?", "i1", "u1", "i2", "i8", "u8", "u4", "?", "i4", bfloat16))]


def table(shape, dtype=np.float32, seed=0):
    """Small whole numbers, whose sums are exact in any order."""
    values = np.random.default_rng(seed).integers(0, 2 if dtype == np.bool_ else 50, shape)
    return values.astype(dtype)


def indices(limit, shape, dtype=np.int32):
    return np.asarray(np.random.default_rng(1).integers(0, limit, shape), dtype)


def assert_same(found, expected):
    assert found.dtype == expected.dtype
    np.testing.assert_array_equal(found.astype(np.float64), expected.astype(np.float64))

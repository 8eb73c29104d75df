"""Operands that lie across the result, with strides that collide in a cache and with ones that do not."""

import numpy as np
import pytest

import ptoc
from support.kernels import integers

SHAPES = [(128, 256), (256, 131), (131, 200), (3, 1024), (1024, 3)]


@ptoc.jit
def add(x, y, out):
    out[:] = x + y


@ptoc.jit
def centre(x, y, out):
    out[:] = x - ptoc.amax(x, -1, keepdim=True) + ptoc.sum(x, -1, keepdim=True)


@pytest.mark.parametrize("target", ["cpu", "interp"])
@pytest.mark.parametrize("shape", SHAPES, ids=str)
@pytest.mark.parametrize(
    ("kernel", "reference"),
    [(add, np.add), (centre, lambda x, y: x - x.max(-1, keepdims=True) + x.sum(-1, keepdims=True))],
    ids=["add", "centre"],
)
def test_values(kernel, reference, shape, target):
    x, y, out = integers(*shape[::-1]).T, integers(*shape, seed=1), np.full(shape, 77, np.float32)
    kernel.on(target)(x, y, out)
    np.testing.assert_array_equal(out, reference(x, y))

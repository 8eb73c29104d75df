"""Reductions that each need the one before."""

import numpy as np

import ptoc
from support.kernels import check, integers
from support.targets import on_every_target


def chain_of(xp, count, **keeping):
    def chain(x, y):
        for step in range(count):
            x = xp.maximum(xp.amax(x, -1, **keeping) - x - step % 3, y)
        return x

    return chain


def kernel_of(count):
    def kernel(x, y, out):
        out[:] = chain_of(ptoc, count, keepdim=True)(x, y)

    return kernel


@on_every_target
def test_a_chain_that_is_cut_keeps_its_values(target):
    x, y = integers(3, 40), integers(3, 40, seed=1)
    check(target, kernel_of(67), chain_of(np, 67, keepdims=True)(x, y), x, y)


def test_code_for_long_rows_grows_no_faster_than_the_chain():
    arrays = np.zeros((3, 64, 20_000), np.float32)
    few, many = (ptoc.jit(kernel_of(count)).emit(*arrays, to="tiles").count("\n") for count in (32, 64))
    assert many < 2.2 * few

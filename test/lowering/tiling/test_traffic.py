"""Tiles for a chip fit, come near their bound, and move little more than each array once. The cycles are modelled."""

import ml_dtypes
import numpy as np
import pytest

import ptoc
from ptoc import DYNAMIC, Tensor
from support.kernels import check, integers
from support.targets import on_every_target


def softmax(x, out):
    out[:] = ptoc.softmax(x, -1)


def dynamic_softmax(x: Tensor([DYNAMIC, DYNAMIC]), out: Tensor([DYNAMIC, DYNAMIC])):
    out[:] = ptoc.softmax(x, -1)


def looped_softmax(rows):
    def looped(x: Tensor([DYNAMIC, ...]), out: Tensor([DYNAMIC, ...])):
        for i in ptoc.loop(0, x.shape[0], rows):
            out[i:] = ptoc.softmax(x[i : i + rows], -1)

    return looped


ROW_BY_ROW = looped_softmax(1)  # each of its calls is mostly start-up


def rms_norm(x, gamma, out):
    out[:] = ptoc.rms_norm(x, gamma)


def product(x, y, out):
    out[:] = x * y


def column_sum(x, out):
    out[:] = ptoc.sum(x, 0)


def profile(function, shapes, arch="a3", dtype=np.float32):
    arrays = [np.ones(shape, dtype) for shape in shapes]
    result = ptoc.jit(function).on("sim", arch).profile(*arrays)
    assert result.bytes_loaded + result.bytes_stored <= 1.05 * sum(array.nbytes for array in arrays)
    return result


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (softmax, [(16384, 1000)] * 2),
        (rms_norm, [(16384, 1000), 1000, (16384, 1000)]),
        (dynamic_softmax, [(30000, 100)] * 2),
        (ROW_BY_ROW, [(2048, 1000)] * 2),
        (looped_softmax(128), [(8192, 1000)] * 2),
        (product, [(8192, 1000), 1000, (8192, 1000)]),
        (product, [(8192, 1000), (8192, 1), (8192, 1000)]),
        (product, [(64, 100_000), 100_000, (64, 100_000)]),
        (column_sum, [(16384, 500), 500]),
        (column_sum, [1 << 22, ()]),
    ],
    ids=lambda value: getattr(value, "__name__", None) or str(value),
)
def test_all_cores_together_come_near_the_bound(function, shapes):
    result = profile(function, shapes)
    assert result.blocks == 48
    working = result.microseconds - result.launch_microseconds
    assert 1 <= working / result.bound.microseconds <= (2.4 if function is ROW_BY_ROW else 1.75)


@pytest.mark.parametrize("arch", ["a3", "a5"])
def test_a_row_that_only_just_fits_is_read_once(arch):
    profile(softmax, [(4, 16384)] * 2, arch)
    profile(rms_norm, [(800, 7168), 7168, (800, 7168)], arch, ml_dtypes.bfloat16)


@on_every_target
@pytest.mark.parametrize(("shape", "dtype"), [((300_007,), np.float16), ((20_003, 30), np.int16)])
def test_a_long_reduction_is_split_with_a_ragged_rest(shape, dtype, target):
    x = integers(*shape, dtype=dtype)
    check(target, column_sum, np.asarray(x.sum(0, float)).astype(dtype), x)

"""Strided, interleaved and transposed operands on a chip: their values, and that they are copied whole."""

import re
from itertools import cycle, product

import ml_dtypes
import numpy as np
import pytest

import ptoc
from ptoc import DYNAMIC, Tensor
from ptoc.dialects.parsing import parse
from ptoc.lowering.pipelines import emit
from support.chips import ARCHS
from support.ops.case import IS_EXHAUSTIVE
from support.rearranged_kernels import CASES, arguments_of, expected


@pytest.mark.parametrize(
    ("case", "arch"), [*(product(CASES, ARCHS) if IS_EXHAUSTIVE else zip(CASES, cycle(ARCHS)))], ids=str
)
def test_values(case, arch):
    arrays = arguments_of(case)
    wanted, kernel = expected(case, arrays), ptoc.jit(case.function)
    tiles = kernel.emit(*arrays, to="tiles", arch=arch)
    assert "pto.ttrans" in tiles or "pto.tgather" in tiles
    kernel.on("sim", arch, strict=True)(*arrays)
    assert re.search("TTRANS|TGATHER", emit(parse(tiles), "pto-isa"))
    for found, want in zip(arrays, wanted, strict=True):
        np.testing.assert_array_equal(found, want)


def test_sizes_that_are_known_only_at_run_time():
    @ptoc.jit
    def turn(x: Tensor([DYNAMIC, DYNAMIC]), out: Tensor([DYNAMIC, DYNAMIC])):
        out[:] = ptoc.transpose(x, 0, 1)

    @ptoc.jit
    def pairs(x: Tensor([DYNAMIC, DYNAMIC]), out: Tensor([DYNAMIC, DYNAMIC])):
        width = 2 * out.shape[1]
        out[:] = x[:, 0:width:2] - x[:, 1:width:2]

    for rows, columns in (1, 1), (3, 700), (260, 5), (150, 170):
        x = np.arange(rows * columns * 2, dtype=np.float32).reshape(rows, -1) ** 2 % 1000
        turn.on("sim", strict=True)(x, out := np.empty_like(x.T, order="C"))
        np.testing.assert_array_equal(out, x.T)
        pairs.on("sim", strict=True)(x, out := np.empty((rows, columns), np.float32))
        np.testing.assert_array_equal(out, x[:, 0::2] - x[:, 1::2])


def rotate(x, cos, out):
    a, b = x[..., 0::2], x[..., 1::2]
    out[..., 0::2] = a * cos - b
    out[..., 1::2] = b * cos + a


def turn(x, scale, out):
    out[:] = ptoc.transpose(x, -2, -1) * scale


def thirds(x, scale, out):
    out[:] = (x[:, 0::3] + x[:, 1::3] + x[:, 2::3]) * scale


@pytest.mark.parametrize(
    ("function", "shapes", "dtype", "arch"),
    [
        (rotate, [(512, 16, 128), (512, 1, 64), (512, 16, 128)], ml_dtypes.bfloat16, "a5"),
        (rotate, [(8192, 96), (48,), (8192, 96)], np.float32, "a3"),
        (turn, [(4, 500, 600), (1,), (4, 600, 500)], np.float32, "a3"),
        (thirds, [(1024, 1536), (512,), (1024, 512)], np.float16, "a3"),
    ],
)
def test_they_take_little_longer_than_a_plain_copy(function, shapes, dtype, arch):
    profile = ptoc.jit(function).on("sim", arch).profile(*(np.ones(shape, dtype) for shape in shapes))
    assert profile.microseconds - profile.launch_microseconds <= 1.8 * profile.bound.memory

"""Which arguments bypass L2. Nothing is run, so the arrays take no memory."""

import re

import numpy as np
import pytest

import ptoc

LARGE, SMALL = (16384, 4096), (1024, 4096)


def add(x, y, out):
    out[:] = x + y


def softmax(x, y, out):
    out[:] = ptoc.softmax(x, -1)


def in_place(x, y, out):
    x[:] = x + y


def part(x, y, out):
    out[:64] = x[:64] + y[:64]


def by_rows(x, y, out):
    for i in ptoc.loop(0, x.shape[0], 64):
        out[i:] = x[i : i + 64] + y[:64]


def sliding(x, y, out):
    for i in ptoc.loop(0, x.shape[0] - 64):
        out[i:] = ptoc.amax(x[i : i + 64], 0, keepdim=True)


@pytest.mark.parametrize(
    ("function", "x", "y", "bypassing"),
    [
        (add, LARGE, LARGE, "xy"),
        (add, SMALL, SMALL, ""),
        (add, LARGE, (4096,), "x"),
        (softmax, LARGE, LARGE, "x"),
        (softmax, (256, 1 << 18), LARGE, ""),
        (in_place, LARGE, LARGE, "y"),
        (part, LARGE, LARGE, ""),
        (by_rows, LARGE, LARGE, "x"),
        (sliding, LARGE, LARGE, ""),
    ],
)
def test_only_large_data_that_is_read_once(function, x, y, bypassing):
    source = ptoc.jit(function).emit(*(np.empty(shape, np.float32) for shape in (x, y, x)), to="ascendc")
    assert re.findall(r"(\w+)_gm.SetL2CacheHint\(CacheMode::CACHE_MODE_DISABLE\)", source) == [*bypassing]

"""What shares a kernel with a matrix product, and what goes through a workspace."""

import numpy as np
import pytest

import ptoc
from ptoc.dialects.parsing import parse
from ptoc.lowering.tiling.kernels import kernels_of
from ptoc.lowering.tiling.machines import Machine
from ptoc.lowering.tiling.reader import read_function
from ptoc.lowering.tiling.source import tensor_functions


def with_epilogue(a, b, out):
    out[:] = ptoc.relu(a @ b.T + b[0]) * a


def with_prologue(a, b, out):
    out[:] = (a * 2) @ (b + a)


def gated(a, b, out):
    out[:] = ptoc.sigmoid(a @ b) * (a @ b.T)


def chained(a, b, out):
    out[:] = a @ b @ b


def normalised_before(a, b, out):
    out[:] = ptoc.softmax(a, -1) @ b


def normalised_after(a, b, out):
    out[:] = ptoc.softmax(a @ b, -1)


def in_place(a, b, out):
    out[:] = out @ b


@pytest.mark.parametrize(
    ("function", "products"),
    [
        (with_epilogue, [1]),
        (with_prologue, [1]),
        (gated, [2]),
        (chained, [1, 1]),
        (normalised_before, [0, 1]),
        (normalised_after, [1, 0]),
        (in_place, [0, 1]),
    ],
)
def test_the_products_of_each_kernel(function, products):
    text = ptoc.jit(function).emit(*np.ones((3, 32, 32), np.float32), to="tensor")
    (traced,) = tensor_functions(parse(text))
    kernels = kernels_of(read_function(traced, for_chip=False), Machine.cpu())
    assert [len(kernel.products) for kernel in kernels] == products

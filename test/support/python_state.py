"""Runs a kernel whose file has `loop` and `zeros` as plain Python too, and compares."""

import numpy as np
import pytest

import ptoc
from ptoc import DYNAMIC, Tensor
from support.kernels import integers

Rows = Tensor([DYNAMIC, ...])


def eagerly(function, *arrays):
    """Runs it as plain Python on NumPy."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(function.__globals__, "loop", range)
        patch.setitem(function.__globals__, "zeros", lambda shape: np.zeros(shape, np.float32))
        function(*arrays)


def arguments(rows):
    return integers(rows, 3), np.full((rows, 3), 77, np.float32)


def compare(target, function, sizes):
    kernel = ptoc.jit(function)
    for rows in sizes:
        got, want = arguments(rows), arguments(rows)
        target.run(kernel, *got)
        eagerly(function, *want)
        np.testing.assert_array_equal(got, want, err_msg=f"{rows} rows")

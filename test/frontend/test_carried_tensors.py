"""What an iteration leaves in its variables reaches the next one all at once, as a parallel assignment does."""

import numpy as np
import pytest

import ptoc
from support.kernels import integers
from support.targets import on_every_target

Rows = ptoc.Tensor([ptoc.DYNAMIC, 5])


def swap(x: Rows, out: Rows, loop):
    a, b = x[0] + 1, x[-1] * 2
    for i in loop(x.shape[0]):
        a, b = b, a
        out[i] = a - 3 * b


def rotate(x: Rows, out: Rows, loop):
    a, b, c = x[0] + 1, x[0] * 2, x[0] - 7
    for i in loop(x.shape[0]):
        a, b, c = b, c, a + x[i]
    out[0] = a + 3 * b + 9 * c


def delay(x: Rows, out: Rows, loop):
    first = second = third = x[0] * 0
    for i in loop(x.shape[0]):
        out[i] = third
        third = second
        second = first
        first = x[i]


def fibonacci(x: Rows, out: Rows, loop):
    a, b = x[0], x[-1]
    for i in loop(x.shape[0]):
        a, b = b, a + b[::-1]
        out[i] = a


def swap_in_a_branch_of_an_inner_loop(x: Rows, out: Rows, loop):
    a, b = x[0] + 1, x[-1] * 2
    for i in loop(x.shape[0]):
        for j in loop(i):
            if j % 3 != 1:
                a, b = b + 1, a
        out[i] = a - 3 * b


@on_every_target
@pytest.mark.parametrize("function", [swap, rotate, delay, fibonacci, swap_in_a_branch_of_an_inner_loop])
def test_carried_tensors_are_assigned_in_parallel(function, target):
    kernel = ptoc.jit(function)
    for rows in (7, 2, 1):
        x, out, want = integers(rows, 5, dtype=np.int32), *np.zeros((2, rows, 5), np.int32)
        function(x, want, range)
        target.run(kernel, x, out, ptoc.loop)
        np.testing.assert_array_equal(out, want)

"""A number that a kernel computes, or that its loops and branches change, has the value that Python gives it."""

# ruff: noqa: SIM113

import math
import operator

import numpy as np
import pytest

import ptoc
from support.python_state import Rows, arguments, compare
from support.targets import TARGETS, on_every_target

RIGHT = {}


loop, zeros = ptoc.loop, ptoc.zeros


def right(function):
    RIGHT[function.__name__] = function


@right
def offset(x: Rows, out: Rows):
    at = 0
    for i in loop(x.shape[0] // 2):
        out[at : at + 2] = x[i]
        at += 2
    out[at:] = 5.0


@right
def cursor_from_the_end(x: Rows, out: Rows):
    at = len(x)
    for i in loop(len(x)):
        at -= 1
        out[at] = x[i] + at


@right
def offset_with_a_step(x: Rows, out: Rows):
    count, last = 1, -5
    for i in loop(len(x) - 1, -1, -2):
        out[i] = x[i] * count + last
        count, last = count + 3, i
    out[:] = out + count * last


@right
def sum_of_indices(x: Rows, out: Rows):
    total = 0
    for i in loop(len(x)):
        total += i
        out[i] = total


@right
def counter_through_nested_loops(x: Rows, out: Rows):
    count = 0
    for i in loop(len(x)):
        for j in loop(3):
            out[i, j] = count
            count += 1


@right
def counter_through_a_triangle(x: Rows, out: Rows):
    count = 0
    for i in loop(len(x)):
        for _ in loop(i):
            count += 2
        out[i] = count


@right
def compaction(x: Rows, out: Rows):
    kept = 0
    for i in loop(len(x)):
        if i % 3 != 1:
            out[kept] = x[i]
            kept += 1
    out[:] = out + kept


@right
def ragged_offset(x: Rows, out: Rows):
    at = 0
    for i in loop((len(x) + 1) // 2):
        size = min(2, len(x) - at)
        out[at : at + size] = x[at : at + size] + i
        at += size


@right
def fibonacci(x: Rows, out: Rows):
    a, b = 0, 1
    for i in loop(len(x)):
        out[i] = a
        a, b = b, a + b


@right
def flag_and_sign(x: Rows, out: Rows):
    is_first, sign, parity = True, 1, 0
    for i in loop(len(x)):
        out[i] = x[i] if is_first else x[i] * sign + parity
        is_first, sign, parity = False, -sign, parity ^ 1


@right
def float_in_double_precision(x: Rows, out: Rows):
    moment = 1e8
    for i in loop(len(x)):
        moment += 0.1
        out[i] = x[i] * (moment - 1e8)


@right
def float_that_starts_again(x: Rows, out: Rows):
    scale = 1
    for i in loop(len(x)):
        out[i] = x[i] * scale
        scale *= 0.5
        if scale < 0.2:
            scale = 1.0


@right
def numpy_scalars(x: Rows, out: Rows):
    scale, count = np.float32(0.1), 0
    for i in loop(len(x)):
        count += 1
        out[i] = x[i] * scale + float(np.float32(count))
        scale = scale * 3


@right
def number_set_in_a_loop_that_may_not_run(x: Rows, out: Rows):
    scale, name = 1.0, "none"
    for i in loop(4, len(x)):
        out[i] = 0.0
        scale, name = 0.5, "some"
    out[:] = x * scale + (name == "some")


@right
def number_that_only_a_later_iteration_changes(x: Rows, out: Rows):
    count, late = 0, 0
    for i in loop(len(x)):
        if count == 2:
            late = 10
        count += 1
        out[i] = late


@right
def division_that_the_first_iteration_skips(x: Rows, out: Rows):
    count = 0
    for i in loop(len(x)):
        if count > 0:
            out[i] = x[i] * (1 / count)
        count += 1


@right
def counter_as_a_bound(x: Rows, out: Rows):
    count = 0
    for i in loop(len(x)):
        for j in range(count):
            out[i] = out[i] + x[j]
        count += 1


@pytest.mark.parametrize("name", RIGHT)
def test_a_kernel_gives_what_numpy_gives(name):
    compare(TARGETS[0], RIGHT[name], (5, 2, 0, 6))


@on_every_target
@pytest.mark.parametrize("name", ["compaction", "float_in_double_precision"])
def test_on_every_target(name, target):
    compare(target, RIGHT[name], [5])


NUMBERS = [
    lambda n: 1 / (n + 1),
    lambda n: n * 0.1,
    lambda n: 1 - n / 7,
    lambda n: 0.3 - 0.1 * n,
    lambda n: (n + 1e9) - 1e9,
    lambda n: 1 / (1 - 0.999999 ** (n + 1)),
    lambda n: 1 / math.sqrt(n + 1) + math.sqrt(n),
    lambda n: (n + 1) ** -0.5 + 2 ** (n - 3) + 2**n,
    lambda n: (n * 2**62 + 1) // 2**60 + (n + 9999) ** 8 % 11,
    lambda n: n * 10**30,
    lambda n: (n - 3) // -2 + (n - 3) % -2 + 7 // (2 * n - 5) + 7 % (2 * n - 5),
    lambda n: (n - 2.5) // 2 + (n - 2.5) % 2,
    lambda n: (1 << n) + (-n >> 1) + (n ^ 5) + (n | 8) + (n & 6) + ~n + n.bit_length(),
    lambda n: round(n / 2) + round(n / 3, 1) + int(-n / 2) + int(n * 0.7) + math.ceil(n * 0.1 * 30),
    lambda n: (n * 0.1 == 0.3) + 2 * (n * 0.1 > 0.3) + 4 * (n < math.inf) + 8 * (n / 3 <= 1),
    lambda n: (n > 1) + (n > 2) - (n > 3) * 5 + (True + (n > 0)) / 2,
    lambda n: math.exp(n) + math.log2(n + 1) + math.gcd(n, 6) + math.factorial(n) + math.isnan(n),
    lambda n: float(np.sqrt(n)) + int(np.minimum(n, 2)) + sum(divmod(n, 4)) + pow(n, 2, 3),
    lambda n: 6 / n if n else abs(n - 0.5),
    lambda n: min(n / 3, 1) + max(0.5, n) + operator.truediv(n, 8),
]


@pytest.mark.parametrize("function", NUMBERS)
def test_arithmetic_on_an_index_is_pythons(function):
    def kernel(x, out):
        for i in loop(len(x)):
            out[i] = x[i] * 0 + function(i)

    compare(TARGETS[0], kernel, [7])


@pytest.mark.parametrize("function", NUMBERS)
def test_arithmetic_on_a_dynamic_size_is_pythons(function):
    def kernel(x: Rows, out: Rows):
        out[:] = x * 0 + function(len(x))

    compare(TARGETS[0], kernel, (3, 6))


@pytest.mark.parametrize("function", [lambda n: 1 / n, lambda n: 5 // n, lambda n: 5 % n, lambda n: math.log(n)])
def test_what_python_cannot_compute_is_refused(function):
    def kernel(x, out):
        for i in loop(5):
            out[i] = x[i] * function(i)

    with pytest.raises(ptoc.PtoError, match=r"zero|is 0"):
        ptoc.jit(kernel)(*arguments(5))


def test_common_fractions_and_counters_need_one_trace_for_any_size():
    traces = []

    def kernel(x: Rows, out: Rows):
        traces.append(1)
        at = odd = 0
        for i in loop(len(x)):
            out[at] = x[i] * (1 / len(x)) + i * 0.1 + math.sqrt(i)
            at += 1
            if i % 2:
                odd += 1

    compare(TARGETS[0], kernel, (3, 1000, 8))
    assert len(traces) == 1 + 3  # and one for each eager run

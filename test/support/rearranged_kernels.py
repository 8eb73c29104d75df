"""Kernels with strided, interleaved and transposed operands. NumPy can run each as it stands."""

from typing import NamedTuple

import ml_dtypes
import numpy as np

import ptoc


def _transposed(x, a=-2, b=-1):
    return np.swapaxes(x, a, b) if isinstance(x, np.ndarray) else ptoc.transpose(x, a, b)


def turn(x, out):
    out[:] = _transposed(x)


def symmetrise(x, out):
    out[:] = x + _transposed(x)


def turn_outermost(x, out):
    out[:] = _transposed(x, 0, 2) + 1


def write_both_ways(x, same, turned):
    same[:] = x + 1
    turned[:] = _transposed(x + 1)


def swap_pairs(x, out):
    out[..., 0::2], out[..., 1::2] = x[..., 1::2], x[..., 0::2]


def rotate_in_place(x, weight):
    a, b = x[..., 0::2] * 1, x[..., 1::2] * 1
    x[..., 0::2], x[..., 1::2] = a * weight - b, b * weight + a


def weave_three(a, b, out):
    out[:, 0::3], out[:, 1::3], out[:, 2::3] = a, b, a - b


def every_third(x, out):
    out[:] = x[..., 2::3] - x[..., 1::3]


def last_of_four(x, out):
    out[:] = x[..., 3::4]


def first_of_two(x, out):
    out[:] = x[::2]


def fill_the_gaps(x):
    x[2::2] = x[1:-1:2] + 1


def one_column(x, y, out):
    out[:, 1] = x[:, 5] * y


def sum_of_products(x, y, out):
    product = x[:, ::2] * _transposed(y)
    out[:] = product.sum(1) if isinstance(product, np.ndarray) else ptoc.sum(product, 1)


class Case(NamedTuple):
    function: object
    dtype: object
    shapes: tuple

    def __str__(self):
        return f"{self.function.__name__}-{np.dtype(self.dtype)}-{self.shapes[0]}"


CASES = [
    Case(turn, np.float16, ((200, 131), (131, 200))),
    Case(turn, np.int8, ((70, 300), (300, 70))),
    Case(turn, np.float32, ((3, 2500), (2500, 3))),
    Case(turn, ml_dtypes.bfloat16, ((2, 2100, 5), (2, 5, 2100))),
    Case(symmetrise, np.int32, ((150, 150), (150, 150))),
    Case(turn_outermost, np.float32, ((40, 3, 50), (50, 3, 40))),
    Case(write_both_ways, np.float32, ((90, 64), (90, 64), (64, 90))),
    Case(swap_pairs, np.uint8, ((33, 70), (33, 70))),
    Case(swap_pairs, np.float32, ((10_002,), (10_002,))),
    Case(rotate_in_place, ml_dtypes.bfloat16, ((37, 4, 80), (37, 1, 40))),
    Case(weave_three, np.float16, ((21, 100), (100,), (21, 300))),
    Case(every_third, np.int16, ((19, 600), (19, 200))),
    Case(last_of_four, np.float32, ((9, 1000), (9, 250))),
    Case(first_of_two, np.float16, ((20_001,), (10_001,))),
    Case(fill_the_gaps, np.float32, ((20_001,),)),
    Case(one_column, np.float32, ((1000, 37), (1000,), (1000, 9))),
    Case(sum_of_products, np.float32, ((50, 240), (120, 50), (50,))),
]


def arguments_of(case):
    generator = np.random.default_rng(0)
    return [generator.integers(-9, 10, shape).astype(case.dtype) for shape in case.shapes]


def expected(case, arrays):
    case.function(*(copies := [array.copy() for array in arrays]))
    return copies

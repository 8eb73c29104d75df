"""Awkward shapes and layouts against NumPy, on one thread. Arguments pick the cases that mention them."""

import os
import sys
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from timing import best_times, duration, print_table
from workloads import add, exp, softmax

import ptoc

RANDOM = np.random.default_rng(0)


@ptoc.jit
def row_sums(x, out):
    out[:] = ptoc.sum(x, -1, keepdim=True)


@ptoc.jit
def column_sums(x, out):
    out[:] = ptoc.sum(x, 0, keepdim=True)


@ptoc.jit
def less(x, y, out):
    out[:] = x < y


@ptoc.jit
def choose(mask, x, y, out):
    out[:] = ptoc.where(mask, x, y)


def numpy_softmax(x, out):
    np.exp(np.subtract(x, x.max(-1, keepdims=True), out), out)
    out /= out.sum(-1, keepdims=True)


NUMPY: dict[object, Callable[..., object]] = {
    add: np.add,
    exp: np.exp,
    less: np.less,
    choose: lambda mask, x, y, out: np.copyto(out, np.where(mask, x, y)),
    softmax: numpy_softmax,
    row_sums: lambda x, out: x.sum(-1, None, out, True),
    column_sums: lambda x, out: x.sum(0, None, out, True),
}


def array(*shape: int, dtype: type = np.float32) -> np.ndarray:
    return (RANDOM.standard_normal(shape, np.float32) * 4).astype(dtype)


def cases() -> Iterator[tuple[str, Callable[..., None], list[np.ndarray]]]:
    """About 256K elements each. The last array is the output."""
    for rows, columns in (87381, 3), (37449, 7), (7943, 33), (262, 1001):
        shape = f"[{rows}, {columns}]"
        x, out = array(rows, columns), array(rows, columns)
        yield f"add {shape} + [{columns}]", add, [x, array(columns), out]
        yield f"add {shape} + [{rows}, 1]", add, [x, array(rows, 1), out]
        yield f"exp {shape} of a wider array", exp, [array(rows, columns + 1)[:, :columns], out]
        yield f"softmax {shape}", softmax, [x, out]
        yield f"row sums {shape}", row_sums, [x, array(rows, 1)]
        yield f"column sums {shape}", column_sums, [x, array(1, columns)]
    square = partial(array, 512, 512)
    yield "add, one input transposed", add, [square().T, square(), square()]
    yield "add, both inputs transposed", add, [square().T, square().T, square()]
    yield "add, all transposed", add, [square().T, square().T, square().T]
    yield "exp, transposed input", exp, [square().T, square()]
    yield "softmax, transposed input", softmax, [square().T, square()]
    yield "add, reversed input", add, [square()[::-1, ::-1], square(), square()]
    yield "add, every other element", add, [array(512, 1024)[:, ::2], square(), square()]
    yield "add, in place", add, [x := square(), np.zeros_like(x), x]
    yield "add [64, 1, 64, 1] + [8, 1, 8]", add, [array(64, 1, 64, 1), array(8, 1, 8), array(64, 8, 64, 8)]
    yield "add [64, 64, 8, 8] + [64, 1, 1]", add, [array(64, 64, 8, 8), array(64, 1, 1), array(64, 64, 8, 8)]
    yield "add, int8", add, [square(dtype=np.int8) for _ in range(3)]
    yield "add, int64", add, [square(dtype=np.int64) for _ in range(3)]
    yield "add, f16 [7943, 33] + [33]", add, [array(*s, dtype=np.float16) for s in ((33,), (7943, 33), (7943, 33))]
    yield "less, to bool", less, [square(), square(), square(dtype=np.bool_)]
    yield "where, from bool", choose, [square() > 0, square(), square(), square()]


def main() -> None:
    os.environ["PTOC_NUM_THREADS"] = "1"
    rows = []
    for name, kernel, arrays in cases():
        if not all(word in name for word in sys.argv[1:]):
            continue
        calls = {"ptoc": partial(kernel, *arrays), "NumPy": partial(NUMPY[kernel], *arrays)}
        expected = arrays[-1].copy()
        NUMPY[kernel](*arrays[:-1], expected)
        calls["ptoc"]()
        np.testing.assert_allclose(arrays[-1], expected, rtol=1e-4, atol=0.1 if "sums" in name else 0, err_msg=name)
        ours, theirs = best_times(calls).values()
        rows.append([name, duration(ours), duration(theirs), f"{theirs / ours:.2f}"])
    print_table("Awkward shapes, 1 thread", ["case", "ptoc", "NumPy", "x NumPy"], rows)


if __name__ == "__main__":
    main()

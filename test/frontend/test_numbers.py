"""Python numbers and symbolic ones that the tensor beside them cannot hold."""

import numpy as np
import pytest

import ptoc
from support.kernels import check, refused
from support.numpy_twin import Rows
from support.targets import TARGETS, on_every_target

HALVES = np.float16([0, 0.5, -0.25, 60000, -60000, 1e-7, np.inf, -np.inf])

FORMULAS = {
    "mul": (lambda x: x * 70000, None),
    "div": (lambda x: x / 70000.0, None),
    "sub": (lambda x: 70000 - x, None),
    "tiny factor": (lambda x: x * 1e-9, None),
    "tiny dividend": (lambda x: 1e-9 / x, None),
    "remainder": (lambda x: x[:6] % 70000, None),
    "NumPy's scalar": (lambda x: np.float32(70000) * x, None),
    "greater": (lambda x: x > 70000, None),
    "equal": (lambda x: x == 1e-9, None),
    "less": (lambda x: x < 1e-9, None),
    "clip": (lambda x: ptoc.clip(x, 1e-9, 70000), lambda x: np.clip(x, 1e-9, 70000)),
    "where": (lambda x: ptoc.where(x > 0, x, -1e9), lambda x: np.where(x > 0, x, -1e9)),
    "alpha": (lambda x: ptoc.sub(x[3:4], x[1:2] * 2, alpha=70000), lambda x: x[3:4] - 70000),
    "slope": (lambda x: ptoc.lrelu(x, 1e-9), lambda x: np.where(x > 0, x, x * 1e-9)),
}


@on_every_target
@pytest.mark.parametrize("name", FORMULAS)
def test_a_number_beyond_f16_is_used_in_f32(name, target):
    formula, reference = FORMULAS[name]
    with np.errstate(all="ignore"):
        want = (reference or formula)(HALVES.astype("f"))
        want = want if want.dtype == bool else want.astype(np.float16)
    check(target, lambda x, out: out.move(formula(x)), want, HALVES)


@on_every_target
@pytest.mark.parametrize("size", [2049, 70000])
def test_a_dynamic_size_beside_f16_is_the_number_that_it_would_be_if_static(size, target):
    def kernel(sized: Rows, x, out):
        n = len(sized)
        out[0], out[1], out[2] = x / n, x * (1 / n**2), ptoc.add(x, x, alpha=1 / n**2)

    x, sized = np.float16([60000, 3, 0]), np.zeros(size, np.int8)
    small, wide = np.float16(1 / size**2) or np.float32(1 / size**2), x.astype("f")
    want = np.float16([wide / (size if size > 65504 else np.float16(size)), wide * small, wide + wide * small])
    check(target, kernel, want, sized, x)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8])
def test_a_symbolic_integer_must_fit(dtype):
    @ptoc.jit
    def kernel(x: Rows, out: Rows):
        out[:] = x // len(x)

    check(TARGETS[0], kernel, np.full(50, 2, dtype), np.full(50, 100, dtype))
    with refused("does not always fit", "cast", at="x // len(x)"):
        kernel(*np.ones((2, 300), dtype))


def test_a_loop_index_must_fit():
    def kernel(out):
        for i in ptoc.loop(3):
            out[i] = 1 - i

    with refused("does not always fit u", at="out[i]"):
        ptoc.jit(kernel)(np.zeros(3, np.uint64))


def test_a_symbolic_arange_is_as_wide_as_it_needs():
    def kernel(x: Rows, out: Rows):
        out[:] = ptoc.arange(0, len(x) * 2**30, 2**30)

    check(TARGETS[0], kernel, np.arange(4) * 2**30, np.zeros(4, "f"))


def test_a_variance_has_no_negative_degrees_of_freedom():
    check(TARGETS[0], lambda x, out: out.move(ptoc.var(x, 0, 3)), np.float32(np.inf), np.float32([1, 2]))


def test_a_number_beside_bools_must_be_0_or_1():
    def constant(x, out):
        out[:] = x == 2

    def symbolic(x, out):
        for i in ptoc.loop(3):
            out[i] = x[i] & i

    for kernel, at in ((constant, "x == 2"), (symbolic, "x[i] & i")):
        with refused("fit bool", at=at):
            ptoc.jit(kernel)(*np.ones((2, 3), bool))
    check(TARGETS[0], lambda x, out: out.move((x == 1) ^ True), np.array([False, True]), np.array([True, False]))

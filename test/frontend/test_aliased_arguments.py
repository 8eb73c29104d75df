"""One array that is passed twice is one tensor, and emitted text is right for each call that it admits."""

import numpy as np
import pytest

import ptoc
from support.kernels import integers, load_torch, refused
from support.numpy_twin import Rows, on_numpy
from support.targets import on_every_target


def scan(x: Rows, y, out: Rows):
    for i in ptoc.loop(1, len(x)):
        out[i] = x[i - 1] + y[i]


def read_again(x, y: Rows, out):
    out[:] = x + 1
    out[:] = out * x + y


def write_both(x, y, out):
    x[:] = y[::-1] * 2
    out[1:] = x[:-1] + y[1:]
    x[0] = out[-1]


def through_a_reshape(x: Rows, y, out):
    flat = ptoc.reshape(out, [-1], inplace=True)
    for i in ptoc.loop(1, 5):
        flat[i * 3] = ptoc.sum(x[i - 1]) + y[0, 0]


def reverse(x: Rows, out: Rows):
    out[:] = x[::-1]


def add(x: Rows, y: Rows, out: Rows):
    out[:] = x + y


@on_every_target
@pytest.mark.parametrize("function", [scan, read_again, write_both, through_a_reshape])
def test_a_read_sees_the_writes_of_earlier_lines(function, target):
    kernel = ptoc.jit(function)
    # Each way of sharing comes twice and follows the others, since a repeated call skips Python.
    for choice in ["aaa", "aaa", "abc", "abc", "aba", "aba", "aaa", "abb", "aab", "abc"]:
        arrays, wanted = ({name: integers(5, 3, seed=ord(name)) for name in choice} for _ in range(2))
        target.run(kernel, *(arrays[name][:] for name in choice))
        on_numpy(function, *(wanted[name] for name in choice))
        np.testing.assert_equal(arrays, wanted, err_msg=choice)


@on_every_target
def test_a_strided_array_that_is_passed_twice(target):
    memory, want = integers(5, 9), integers(5, 9)
    target.run(ptoc.jit(scan), *[memory[::-1, ::3]] * 3)
    on_numpy(scan, *[want[::-1, ::3]] * 3)
    np.testing.assert_array_equal(memory, want)


def test_a_torch_tensor_that_is_passed_twice():
    torch = load_torch()
    kernel = ptoc.jit(scan)
    for _ in range(3):
        x = torch.ones(4)
        kernel(x, torch.ones(4), x.view(4))
        assert x.tolist() == [1, 2, 3, 4]


def test_tensor_ir_takes_one_array_twice_and_tile_ir_refuses_it():
    arrays = np.ones((3, 4), "f")
    tensor, tiles = (ptoc.compile(ptoc.jit(scan).emit(*arrays, to=to)) for to in ("tensor", "tiles"))
    x, y, _ = arrays
    with pytest.raises(ptoc.PtoError, match="'out' and 'x' are one array"):
        tiles(x, y, x)
    tensor(x, y, x)
    assert x.tolist() == [1, 2, 3, 4]


@pytest.mark.parametrize("to", ["ascendc", "pto-isa", "llvm"])
def test_source_says_what_it_needs(to):
    x, y = integers(2, 4096)
    source = ptoc.jit(add).emit(x, y, x, to=to)
    assert "out may not overlap another argument, except that it may be the very same array as x or y." in source
    assert "add needs y.shape[0] == x.shape[0]." in source
    assert "In reverse, out may not overlap another argument.\n" in ptoc.jit(reverse).emit(x, y, to=to)


def test_source_that_would_mislead_is_refused():
    x, y = integers(2, 4096)
    with refused("'out' overlaps 'x'", at="ptoc.jit(reverse)"):
        ptoc.jit(reverse).emit(x, x)
    with refused("'out' overlaps 'x'", at="ptoc.jit(read_again)"):
        ptoc.jit(read_again).emit(x, y, x)
    with refused("y.shape[0] is 1", at="ptoc.jit(add)"):
        ptoc.jit(add).emit(x, y[:1], x)
    with refused("y.shape[0] is 3", "static", at="ptoc.jit(by_python)"):
        ptoc.jit(by_python).emit(x, y[:3], x)


def from_the_end(x: Rows, y: Rows, out: Rows):
    out[:] = x[len(y) - 3]


def by_python(x: Rows, y: Rows, out: Rows):
    out[:] = x * [1, 2, 3, 4, 5, 6][len(y)]


def in_a_loop(x: Rows, y: Rows, out: Rows):
    for i in ptoc.loop(len(out)):
        out[i] = x[i + len(y) - 3]


def in_an_arm_not_reached(x: Rows, y: Rows, out: Rows):
    out[:] = x
    if len(y) > 3:
        out[:] = x * (1 / (len(x) - 4)) ** 0.5


@pytest.mark.parametrize("to", ["tensor", "loops"])
@pytest.mark.parametrize(
    ("function", "traced"),
    [(add, 1), (add, 4), (from_the_end, 3), (by_python, 3), (in_a_loop, 3), (in_an_arm_not_reached, 2)],
)
def test_emitted_ir_is_right_or_refuses_other_sizes(function, traced, to):
    kernel = ptoc.compile(ptoc.jit(function).emit(integers(4), integers(traced), integers(4), to=to))
    accepted = []
    for size in range(1, 6):
        x, y, out, want = integers(4), integers(size), integers(4), integers(4)
        try:
            kernel(x, y, out)
        except ptoc.PtoError:
            continue
        on_numpy(function, x, y, want)
        np.testing.assert_array_equal(out, want)
        accepted.append(size)
    assert traced in accepted


def test_source_states_what_the_indices_of_a_loop_need():
    def kernel(x: Rows, y: Rows, out: Rows):
        for i in ptoc.loop(len(x)):
            out[i] = y[-i - 1] if i == 0 else x[i - 1]

    assert "kernel needs out.shape[0] - x.shape[0] >= 0." in ptoc.jit(kernel).emit(*integers(3, 5, 8))

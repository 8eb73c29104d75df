"""Slices, views, shapes and local tensors."""

import ml_dtypes
import numpy as np
import pytest

import ptoc
from ptoc import DT_FP32, DYNAMIC, Tensor
from support.kernels import check, integers, refused
from support.targets import TARGETS, on_every_target

CPU = TARGETS[0]
X = integers(4, 6, 10)

READS = {
    "box": (lambda x: x[1:3, ..., 2:9], None),
    "past the edge": (lambda x: x[2:99, -2:, :-3], None),
    "steps": (lambda x: x[::-1, 1::2, 8:1:-3], None),
    "indices": (lambda x: x[-1, None, :, 3], None),
    "of a value": (lambda x: (x * 2)[1:, 2, ::2], None),
    "reshape": (lambda x: ptoc.reshape(x[:, 1:], [10, -1]), lambda x: x[:, 1:].reshape(10, -1)),
    "unsqueeze": (lambda x: ptoc.squeeze(x.unsqueeze(-1)[:1], 0), lambda x: x[0, ..., None]),
    "transpose": (lambda x: ptoc.transpose(x, 0, 2) + 1, lambda x: x.swapaxes(0, 2) + 1),
    "concat": (lambda x: ptoc.concat([-x[..., 7:], x[..., :7]], -1), lambda x: np.dstack([-x[..., 7:], x[..., :7]])),
    "expand_clone": (lambda x: ptoc.expand_clone(x[:, :1, :1], [4, 3, 9]), lambda x: np.tile(x[:, :1, :1], (1, 3, 9))),
    "arange": (lambda x: x * ptoc.arange(1.0, 6.0, 0.5), lambda x: x * np.arange(1, 6, 0.5, "f")),
    "arange of integers": (lambda _: ptoc.arange(3000, -5, -2), lambda _: np.arange(3000, -5, -2, np.int32)),
    "constants": (
        lambda _: ptoc.ones(2, 3) + ptoc.zeros([3]) + ptoc.full([2, 1], 0.1),
        lambda _: np.ones((2, 3), "f") + 0.1,
    ),
    "view": (lambda x: ptoc.view(x, [2, 2, 8], [1, 3, 2]), lambda x: x[1:3, 3:5, 2:]),
}


@on_every_target
@pytest.mark.parametrize("name", READS)
def test_reads(name, target):
    function, reference = READS[name]

    def kernel(x, out):
        out.move(function(x))

    check(target, kernel, (reference or function)(X), X)


@on_every_target
def test_writes(target):
    def kernel(x, out):
        out[1:3, ...] = x[:2]
        out[3:, 4:, 7:] = x[:1, :1, :2]  # only the start counts
        out[0, ::2] = x[0, 0]
        out[0, 1, :] = 5
        ptoc.assemble(x[:2, :3], [3, 5, 9], out)  # clipped to one element

    want = np.full_like(X, 77)
    want[1:3], want[3, 4, 7:9], want[0, ::2], want[0, 1], want[3, 5, 9] = X[:2], X[0, 0, :2], X[0, 0], 5, X[0, 0, 0]
    check(target, kernel, want, X)


@on_every_target
def test_valid_shapes_are_carried_through_broadcasting(target):
    def kernel(x, out):
        tile = ptoc.view(x, [8, 16], [0, 0], valid_shape=[5, 7])
        total = tile + ptoc.view(x, [8, 1], [2, 9]) * ptoc.view(x, [1, 16], [0, 0])
        assert (total.shape, total.valid_shape) == ([8, 16], [4, 7])
        ptoc.assemble(total, [0, 0], out)

    x, want = X[0], np.full((6, 10), 77, "f")
    want[:4, :7] = x[:4, :7] + x[2:, 9:] * x[:1, :7]
    check(target, kernel, want, x)


@on_every_target
def test_a_read_is_a_snapshot(target):
    @ptoc.jit
    def rotate(x, y):
        before = ptoc.clone(x)
        x[1:] = x[:-1]
        x[0] = before[-1]
        y[:] = before + x

    x, y = integers(3000, 3), np.zeros((3000, 3), "f")
    want = np.roll(x, 1, 0), x + np.roll(x, 1, 0)
    target.run(rotate, x, y)
    np.testing.assert_array_equal((x, y), want)


@on_every_target
def test_overlapping_arguments_are_read_before_they_are_written(target):
    @ptoc.jit
    def double(x, out):
        out[:] = x * 2

    for source, destination in ((np.s_[:-1], np.s_[1:]), (np.s_[::-1], np.s_[:])):
        memory = integers(9000)
        want = memory.copy()
        want[destination] = memory[source] * 2
        target.run(double, memory[source], memory[destination])
        np.testing.assert_array_equal(memory, want)


@on_every_target
def test_a_local_tensor_is_filled_in_parts(target):
    def kernel(x: Tensor([DYNAMIC, 10], DT_FP32), out: Tensor([DYNAMIC, 10], DT_FP32)):
        local = ptoc.tensor(x.shape, x.dtype)
        local[:, :4] = x[:, 6:]
        local[:, 4:] = x[:, :6] * 3
        out[:] = local - ptoc.sum(local, 0)

    local = np.hstack([X[0, :, 6:], X[0, :, :6] * 3])
    check(target, kernel, local - local.sum(0), X[0])


@on_every_target
def test_prelu_has_a_weight_for_each_channel(target):
    def kernel(x, weight, out):
        out[:] = ptoc.prelu(x, weight)
        ptoc.axpy_(out, x, 2)

    weight = integers(6)
    check(target, kernel, np.where(X > 0, X, X * weight[:, None]) + 2 * X, X, weight)


@on_every_target
def test_bf16_is_rounded_once_unless_it_is_cast(target):
    def kernel(x, out):
        out[0] = (x + 2**-8) + 2**-8
        out[1] = ptoc.cast(x + 2**-8, ptoc.DT_BF16) + 2**-8

    x = np.ones(3, ml_dtypes.bfloat16)
    check(target, kernel, np.array([[1 + 2**-7] * 3, [1] * 3], x.dtype), x)


def test_an_element_has_its_own_type():
    def kernel(x, out):
        out[:] = x + ptoc.Element(ptoc.DT_FP16, 0.1)

    check(CPU, kernel, X + np.float32(np.float16(0.1)), X)


def test_offsets_past_2_to_the_31():
    @ptoc.jit
    def kernel(x):
        x[:, :3] = x[:, 3:6] + 1

    memory = np.zeros((3, 2**31 + 8), np.uint8)  # its pages are never touched
    memory[:, 3:6] = [[1], [2], [3]]
    for target in TARGETS[:2]:
        memory[:, :3] = 0
        target.run(kernel, memory)
        np.testing.assert_array_equal(memory[:, :3], [[2] * 3, [3] * 3, [4] * 3])


def test_a_write_to_a_slice_of_a_slice_is_refused():
    def kernel(x, out):
        out[0] = x[0]
        out[1][2] = x[0, 0]

    with refused("copy of 'out'", at="out[1][2]"):
        check(CPU, kernel, X, X)


@on_every_target
def test_a_negative_bound_in_an_empty_slice(target):
    def kernel(x, out):
        out[:] = ptoc.sum(x[2:2][-3:2], 0) + ptoc.sum(x[2:2][-1::-1], 0)

    check(target, kernel, np.zeros(4, np.float32), integers(3, 4))


def test_an_empty_read_of_an_array_that_is_passed_twice():
    def kernel(x, y, out):
        x[:] = x + 1
        out[:, :0] = y[1][:0]

    x = np.zeros((2, 3), np.float32)
    ptoc.jit(kernel).on("interp")(x, x, integers(2, 3))
    np.testing.assert_array_equal(x, 1)


def test_a_value_shorter_than_a_slice_with_a_stop_is_refused():
    @ptoc.jit
    def kernel(x: Tensor([DYNAMIC]), out: Tensor([DYNAMIC])):
        out[:3] = x[1:]

    kernel.on("interp")(x := integers(4), out := np.zeros(5, np.float32))
    np.testing.assert_array_equal(out[:3], x[1:])
    for size in (3, 1):
        with refused("cannot write a value of shape", at="out[:3]"):
            kernel.on("interp")(integers(size), out)

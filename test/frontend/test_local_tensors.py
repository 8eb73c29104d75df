"""No result depends on what a local tensor's memory held before, or on an earlier and longer tile."""

import numpy as np
import pytest

import ptoc
from support.kernels import check, integers
from support.numpy_twin import Cases, Rows
from support.targets import on_every_target

cases = Cases()
LOOP = ("for i", "ptoc.loop")  # where a loop is depends on the version of Python


@cases.like_numpy((3, 4))
def declared_in_a_loop(x, out):
    for i in ptoc.loop(3):
        local = ptoc.tensor([4], ptoc.DT_FP32)
        local[i] = x[i, i]
        out[i] = local


@cases.like_numpy((3, 4))
def read_before_a_later_iteration_writes(x, out):
    local = ptoc.tensor([4], ptoc.DT_FP32)
    for i in ptoc.loop(3):
        out[i] = local
        local[:] = x[i]


@cases.like_numpy(4)
def written_in_an_arm_or_a_loop_that_does_not_run(x: Rows, out):
    a, b = ptoc.tensor([4], ptoc.DT_FP32), ptoc.tensor([4], ptoc.DT_FP32)
    if len(x) > 4:
        a[:] = 1.0
    for _ in ptoc.loop(4, len(x)):
        b[:] = 2.0
    out[:] = a + b


@cases.like_numpy((4, 4))
def gaps_between_writes(x, out):
    local = ptoc.tensor([4, 4], ptoc.DT_FP32)
    local[:2], local[2:, :3:2], local[:, 3] = x[:2], x[2:, :2], x[0]
    out[:] = local


@cases.like_numpy(4)
def unwritten_part_that_is_not_stored(x, out):
    local = ptoc.tensor([8], ptoc.DT_FP32)
    local[:4] = x
    out[:] = (local * 2)[:4]


@cases.refused(4, 8, at="local * 2", says="index 4 of axis 0")
def unwritten_part_that_is_stored(x, out):
    local = ptoc.tensor([8], ptoc.DT_FP32)
    local[:4] = x
    out[:] = local * 2


@cases.refused(4, at="out[:] = local", says="nothing has written")
def read_before_the_write(x, out):
    local = ptoc.tensor([4], ptoc.DT_FP32)
    out[:] = local
    local[:] = x


@cases.like_numpy(6, 2)
def shorter_tile_from_one_arm(x, out):
    for i in ptoc.loop(2):
        tile = x[:4] if i == 0 else x[i * 4 : i * 4 + 4]
        out[i] = ptoc.mean(tile) + tile[-1]


@cases.like_numpy(10, 3)
def previous_tile_is_whole_whenever_it_is_read(x, out):
    previous = ptoc.zeros(4)
    for i in ptoc.loop(3):
        out[i] = ptoc.sum(previous)
        previous = x[i * 4 : i * 4 + 4]


@cases.like_numpy(6, 2)
def carried_tile_that_an_outer_loop_clips(x, out):
    for i in ptoc.loop(2):
        tile = ptoc.ones(4)
        for j in ptoc.loop(3):
            tile = x[i * 4 : i * 4 + 4] + j
        out[i] = ptoc.sum(tile)


@cases.refused(6, 1, at=LOOP, says="in place")
def carried_tile_that_is_clipped_at_last(x, out):
    tile = ptoc.zeros(4)
    for i in ptoc.loop(2):
        tile = x[i * 4 : i * 4 + 4]
    out[:] = ptoc.sum(tile)


@cases.refused(6, 2, at=LOOP, says="in place")
def carried_tile_that_is_clipped_at_first(x, out):
    tile = ptoc.ones(4)
    for i in ptoc.loop(2):
        out[i] = ptoc.sum(tile)
        tile = x[4 - i * 4 : 8 - i * 4]


@on_every_target
@pytest.mark.parametrize("name", cases.right)
def test_like_numpy(name, target):
    cases.right[name](target)


@pytest.mark.parametrize("name", cases.wrong)
def test_refused(name):
    cases.wrong[name]()


@on_every_target
def test_a_second_call_sees_nothing_of_the_first(target):
    @ptoc.jit
    def kernel(x: Rows, out):
        padded = ptoc.tensor([300], ptoc.DT_FP32)
        padded[: len(x)] = x
        out[:] = padded

    for size in (300, 300, 7, 7, 0):
        check(target, kernel, np.pad(integers(size), (0, 300 - size)), integers(size))


@on_every_target
def test_a_ragged_write_keeps_the_rest(target):
    def kernel(x, out):
        computed, declared = ptoc.ones(4), ptoc.tensor([4], ptoc.DT_FP32)
        computed[:] = declared[:] = ptoc.view(x, [4], [2])
        out[0], out[1] = computed, ptoc.mean(declared)
        declared[2:] = 9.0
        out[2] = declared

    check(target, kernel, np.float32([[3, 5, 1, 1], [4] * 4, [3, 5, 9, 9]]), np.float32([1, 2, 3, 5]))


@on_every_target
def test_a_whole_accumulator_takes_the_rows_of_a_ragged_tile(target):
    def kernel(x: Rows, out):
        for i in ptoc.loop(2):
            total = ptoc.zeros(4, 2)
            for j in ptoc.loop(2):
                for k in ptoc.loop(2):
                    total = total * 2 + ptoc.view(x, [4, 2], [i * 4, j * 4 + k * 2])
            out[i] = ptoc.sum(total + 1, 0)

    x = integers(7, 8)
    rows = sum(x[:, at : at + 2] * 2 ** (3 - at // 2) for at in range(0, 8, 2)) + 1
    check(target, kernel, np.stack([rows[:4].sum(0), rows[4:].sum(0)]), x)


def test_a_tensor_that_is_written_in_full_is_not_cleared():
    def kernel(x: Rows, out: Rows):
        local = ptoc.tensor(x.shape, x.dtype)
        local[:, 4:], local[:, :4] = x[:, :6], x[:, 6:]
        out[:] = local

    assert "pto_tensor.full" not in ptoc.jit(kernel).emit(*integers(2, 3, 10), to="tensor")

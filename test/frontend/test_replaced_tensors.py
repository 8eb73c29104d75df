"""PyPTO's idioms that change what a name stands for: loops of one step, and writes that replace a local tensor."""

import numpy as np
import pytest

import ptoc
from support.kernels import check, integers, refused
from support.numpy_twin import Cases, Rows
from support.targets import TARGETS, on_every_target

cases = Cases()


@cases.like_numpy((4, 6), (12, 2))
def used_after_one_step(x: Rows, out: Rows):
    for i in ptoc.loop(1):
        x = ptoc.reshape(x, [len(x) * 3, 2], inplace=True)
        parts = [x * 2, i + 5]
    for _ in ptoc.loop(3, 5, 2):
        parts.append(parts[0] + parts[1])
    out[:] = parts[2]


@cases.like_numpy((1, 6), 6)
def leading_ones_are_dropped(x: Rows, out):
    local = ptoc.zeros(6)
    local[:] = x * 2
    out[:] = ptoc.reshape(local, [1, 1, 6]) + len(local.shape)


@cases.like_numpy(6, (4, 6))
def a_value_that_broadcasts_keeps_the_shape(x, out):
    local = ptoc.zeros(4, 6)
    local[:] = x
    out[:] = ptoc.sum(local, 0)


@cases.refused((2, 6), 6, at="out[:]", says="must broadcast")
def an_argument_keeps_its_shape(x, out):
    out[:] = x


@cases.refused(6, at="local[:]", says="must broadcast")
def a_loop_keeps_the_shape(x, out):
    local = ptoc.zeros(4)
    for i in ptoc.loop(2):
        out[i] = ptoc.sum(local)
        local[:] = x


@cases.refused(6, at="local[:]", says="must broadcast")
def a_second_name_keeps_the_shape(x, out):
    local = ptoc.zeros(4)
    square = ptoc.reshape(local, [2, 2], inplace=True)
    local[:] = x
    out[:2] = square[0]


@on_every_target
@pytest.mark.parametrize("name", cases.right)
def test_gives_what_numpy_gives(target, name):
    cases.right[name](target)


@pytest.mark.parametrize("name", cases.wrong)
def test_refused(name):
    cases.wrong[name]()


@on_every_target
def test_a_local_takes_a_comparison(target):
    def function(x, out):
        mask = ptoc.tensor(x.shape, ptoc.DT_FP32)
        for i in ptoc.loop(len(x)):
            mask[:] = x > i
        out[:] = ptoc.where(mask, x, 0.0)

    x = integers(3, 8)
    check(target, function, np.where(x > 2, x, 0), x)


@on_every_target
def test_move_replaces_the_type_and_the_shape(target):
    def function(x, out):
        product = x * x
        same = product
        product.move(ptoc.cast(product, ptoc.DT_FP32) * 0.25)
        product[:] = ptoc.transpose(product, 0, 1)
        out[:] = same

    x = integers(3, 8, dtype=np.int32)
    check(target, function, (x * x * 0.25).T.astype("f"), x)


def test_a_product_of_integers_takes_its_dequantised_value():
    def function(x, out):
        product = x * x
        product[:] = ptoc.cast(product, ptoc.DT_FP32) * 0.25
        out[:] = product

    x = integers(3, 4, dtype=np.int32)
    check(TARGETS[1], function, (x * x / 4).astype("f"), x)


def test_each_size_decides_whether_a_write_broadcasts():
    @ptoc.jit
    def function(x: Rows, out):
        local = ptoc.zeros(4)
        local[:] = x
        out[0] = ptoc.sum(local)

    for length, total in ((7, 7), (1, 4), (4, 4), (2, 2)):
        check(TARGETS[1], function, np.array([total], "f"), np.ones(length, "f"))


def test_in_pyptos_code_a_whole_write_replaces_a_part(monkeypatch):
    def function(first, x, out):
        state = first[1]
        for i in ptoc.loop(3):
            state[:] = state + x[i]
            out[i] = state

    first, x = integers(2, 4), integers(3, 4)
    with refused("writes to a copy of 'first'", at="state[:]"):
        ptoc.jit(function)(first, x, x.copy())
    monkeypatch.setitem(globals(), "pypto", ptoc)
    check(TARGETS[1], function, first[1] + x.cumsum(0), first, x)
    assert (first == integers(2, 4)).all()

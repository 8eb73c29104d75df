"""`gathermask`, `interleave` and `deinterleave`, against NumPy."""

import numpy as np
import pytest

import ptoc
from support.layouts import DYNAMIC, assert_gives, assert_identical, awkward, by_turns, on_each_type, refusal
from support.targets import on_every_target


def interleave(a, b):
    stream = np.empty((*a.shape[:-1], 2 * a.shape[-1]), a.dtype)
    stream[..., 0::2], stream[..., 1::2] = a, b
    return tuple(np.split(stream, 2, -1))


def deinterleave(*parts):
    stream = np.concatenate(parts, -1)
    return stream[..., 0::2], stream[..., 1::2]


@by_turns("width", [24, 7, 2, 0])
def test_gathermask(target, width):
    x = awkward((3, width))
    expected = (*(-x[:, n::2] for n in range(2)), *(-x[:, n::4] for n in range(4)), -x)
    assert_gives(target, lambda x: tuple((-x).gathermask(mode) for mode in range(1, 8)), expected, x)


@on_each_type
def test_each_type(target, dtype):
    a, b = awkward((3, 20), dtype), awkward((20, 6), dtype, seed=1).T[::-2]
    expected = (*interleave(a, b), *deinterleave(a, b), *deinterleave(b))
    assert_gives(target, lambda a, b: (*a.interleave(b), *a.deinterleave(b), *b.deinterleave()), expected, a, b)


@by_turns("shape", [(1,), (2,), (2, 7), (0, 4), (4, 0), (2, 1, 2, 1, 1, 2, 1, 4)])
def test_shapes_of_computed_values(target, shape):
    a, b = awkward(shape), awkward(shape, seed=1)
    expected = (*interleave(-a, b), *deinterleave(a, -b))
    assert_gives(target, lambda a, b: (*ptoc.interleave(-a, b), *ptoc.deinterleave(a, -b)), expected, a, b)


@on_every_target
def test_dynamic_sizes(target):
    traces = []

    @ptoc.jit
    def kernel(a: DYNAMIC, b: DYNAMIC, first: DYNAMIC, second: DYNAMIC, even: DYNAMIC, odd: DYNAMIC):
        traces.append(1)
        first[:], second[:] = ptoc.interleave(a, b)
        even[:], odd[:] = ptoc.deinterleave(a, b)

    for shape in (3, 10), (2, 37), (1, 1), (0, 4), (2, 0):
        a, b, outs = awkward(shape), awkward(shape, seed=1), np.ones((4, *shape), np.float32)
        target.run(kernel, a, b, *(outs := [out.copy() for out in outs]))
        assert_identical(np.stack(outs), np.stack([*interleave(a, b), *deinterleave(a, b)]))
    assert len(traces) == 1


@on_every_target
def test_a_tile_gives_only_its_valid_elements(target):
    def function(x):
        a, b = ptoc.view(x, [4, 8], [0, 0], valid_shape=[2, 6]), ptoc.view(x, [4, 8], [1, 4])
        return tuple(part.fillpad() for part in (*ptoc.interleave(a, b), a.gathermask(5)))

    x = awkward((4, 12))
    halves = (np.pad(half, ((0, 2), (0, 2))) for half in interleave(x[:2, :6], x[1:3, 4:10]))
    assert_gives(target, function, (*halves, np.pad(x[:2, 2:6:4], ((0, 2), (0, 1)))), x)


def test_they_fuse_with_their_neighbours():
    @ptoc.jit
    def rotate(x, out):
        even, odd = ptoc.deinterleave(x)
        out[:] = ptoc.concat(ptoc.interleave(-odd, even), -1) * x

    x = awkward((8, 64))
    assert "workspaces = []" in rotate.emit(x, x.copy(), to="tiles")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.gathermask(8), "from 1 to 7"),
        (lambda x: ptoc.sum(x).gathermask(1), "rank 0"),
        (lambda x: x.interleave(x[:1]), "of one shape, but got [4, 6] and [1, 6]"),
        (lambda x: x.deinterleave(x[0]), "of one shape"),
        (lambda x: x.interleave(x > 0), "both f32 and bool"),
    ],
)
def test_refusals(function, message):
    assert message in refusal(function, awkward((4, 6)))

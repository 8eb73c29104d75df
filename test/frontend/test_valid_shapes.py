"""PyPTO's rules for the valid shape of a result. What PyPTO leaves undefined is zeros, or is not written."""

import numpy as np

import ptoc
from support.kernels import check, integers
from support.numpy_twin import Rows
from support.targets import on_every_target


def padded(x, shape, fill=0):
    whole = np.full(shape, fill, x.dtype)
    whole[tuple(map(slice, x.shape))] = x
    return whole


@on_every_target
def test_a_view_may_be_larger_than_its_source(target):
    def function(x: Rows, out):
        tile = ptoc.view(x * 2, [8, 16], [1, 2])
        assert tile.shape == [8, 16]
        ptoc.assemble(tile + ptoc.ones(8, 16), [0, 0], out)

    x = integers(4, 6)
    check(target, function, padded(x[1:, 2:] * 2 + 1, (8, 16), 77), x)


@on_every_target
def test_a_reshape_keeps_each_element_in_its_place(target):
    @ptoc.jit
    def function(x: Rows, out: Rows):
        column = ptoc.reshape(ptoc.view(x, [len(x), 8], [0, 0]), [8 * len(x), 1])
        assert column.valid_shape[1] == 1
        out[:] = column

    for rows in (3, 5):
        x = integers(rows, 4)
        check(target, function, padded(x, (rows, 8)).reshape(-1, 1), x)


@on_every_target
def test_a_reshape_takes_the_valid_shape_that_it_is_given(target):
    def function(x, out):
        flat = ptoc.reshape(ptoc.view(x, [4, 8], [0, 0]), [32], valid_shape=[16])
        ptoc.assemble(flat, [0], out)

    x = integers(4, 4)
    check(target, function, padded(padded(x, (4, 8)).ravel()[:16], 32, 77), x)


@on_every_target
def test_valid_shapes_from_data(target):
    @ptoc.jit
    def function(x, counts, out):
        local = ptoc.tensor([4, 12])
        for i in ptoc.loop(2):
            tile = ptoc.view(x, [6, 4], [0, 0], valid_shape=[counts[i], 4])
            pairs = ptoc.reshape(tile, [3, 8], valid_shape=[counts[i] // 2, 8])
            other = ptoc.view(ptoc.ones(3, 8), [3, 8], [0, 0], valid_shape=[3, counts[2]])
            ptoc.assemble(pairs + other, [i, i * 4], local)
        out[:] = local

    x = integers(6, 4)
    for counts in ([6, 3, 8], [5, 0, 3], [-1, 9, 5]):
        want = np.zeros((4, 12), "f")
        for i in range(2):
            part = x.reshape(3, 8)[: max(counts[i], 0) // 2, : counts[2]] + 1
            want[i : i + len(part), i * 4 : i * 4 + counts[2]] = part
        check(target, function, want, x, np.array(counts, np.int32))


@on_every_target
def test_what_is_valid_in_a_box_stays_so(target):
    def function(x, out):
        tile = ptoc.reshape(ptoc.view(x, [4, 6], [0, 0]), [8, 3])
        out[:] = ptoc.amax(tile, 0)

    x = -1 - abs(integers(3, 6))
    check(target, function, x.reshape(6, 3).max(0), x)


@on_every_target
def test_in_pyptos_code_slices_are_tiles_and_keep_their_places_in_a_concat(target, monkeypatch):
    def function(x, out):
        tile = x[:, 4:8]
        assert (tile.shape, tile.valid_shape) == ([3, 4], [3, 2])
        out[:] = ptoc.concat([tile, x[:, :2], tile], 1)

    monkeypatch.setitem(globals(), "pypto", ptoc)
    x = integers(3, 6)
    check(target, function, np.hstack([padded(x[:, 4:], (3, 4)), x[:, :2], padded(x[:, 4:], (3, 4))]), x)

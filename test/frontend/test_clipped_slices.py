"""A slice that reaches past the edge is as long as NumPy makes it, and so is a slice with no stop."""

import pytest

import ptoc
from support.numpy_twin import Cases, Rows
from support.targets import on_every_target

cases = Cases()


@cases.like_numpy(11, (3, 6))
def negative_positions(x: Rows, out):
    for i in ptoc.loop(3):
        tile = x[i * 4 : i * 4 + 4]
        out[i, 0], out[i, 1] = tile[-1], (tile * 2)[-2]
        out[i, 2], out[i, 3] = ptoc.sum(tile[:-1]), ptoc.sum(tile[-2:])
        out[i, 4], out[i, 5] = ptoc.sum(tile[-2::-2]), tile[::-1][0]


@cases.like_numpy(9, (3, 6))
def lengths(x, out):
    for i in ptoc.loop(3):
        tile = x[i * 4 : i * 4 + 4]
        out[i, 0], out[i, 1] = len(tile), ptoc.sum(tile) / (tile + 1).shape[0]
        out[i, 2], out[i, 3] = tile[len(tile) - 1], ptoc.sum(ptoc.ones(tile.shape) + tile)
        out[i, 4], out[i, 5] = len(ptoc.concat([tile, tile[1:]])), ptoc.mean(tile) + ptoc.var(tile, 0, 0)


@cases.like_numpy((6, 3), (2, 4))
def rearranged(x: Rows, out):
    for i in ptoc.loop(2):
        tile = x[i * 4 : i * 4 + 4]
        out[i, 0] = ptoc.transpose(tile, 0, 1)[0, -1] + ptoc.sum(tile, 1).shape[0]
        out[i, 1] = ptoc.reshape(tile, [-1])[-2] + ptoc.reshape(tile, [len(tile), 3, 1])[-1, 1, 0]
        out[i, 2] = ptoc.sum(ptoc.reshape(tile, [2, -1])[0]) + ptoc.reshape(tile, [-1, 2])[-1, 0]
        out[i, 3] = ptoc.sum(ptoc.expand_clone(tile[:1], tile.shape)[-1:]) + tile[None].shape[1]


@cases.like_numpy(7)
def written_from_the_end(x: Rows, out: Rows):
    for i in ptoc.loop(0, len(x), 4):
        tile = x[i : i + 4] * 2
        tile[-1] = 0.0
        out[i : i + 4] = tile[::-1]


@cases.like_numpy(7, 2)
def looped_over_and_refilled(x, out):
    for i in ptoc.loop(2):
        tile, total = x[i * 4 : i * 4 + 4] * 2, ptoc.zeros([])
        for j in range(len(tile)):
            total = total + tile[j]
        tile[:] = 1.0
        out[i] = total + ptoc.sum(tile)


@cases.like_numpy(6, 2)
def local_of_the_same_shape(x, out):
    for i in ptoc.loop(2):
        tile = x[i * 4 : i * 4 + 4]
        local = ptoc.tensor(tile.shape, ptoc.DT_FP32)
        local[:] = tile
        local[0] = 5.0
        out[i] = ptoc.mean(local) + local[-1]


@cases.refused(6, 2, at="x[i * 4 : i * 4 + 4][-3]", says="index -3")
def negative_index_before_the_start(x, out):
    for i in ptoc.loop(2):
        out[i] = x[i * 4 : i * 4 + 4][-3]


@cases.refused(5, 2, at="x[i * 4 : i * 4 + 4] *", says="ptoc.view")
def one_element_left_beside_a_whole_tile(x, out):
    for i in ptoc.loop(2):
        out[i] = ptoc.sum(x[i * 4 : i * 4 + 4] * x[:4])


@cases.refused(5, (2, 4), at="out[i] =", says="ptoc.view")
def one_element_left_for_a_whole_row(x, out):
    for i in ptoc.loop(2):
        out[i] = x[i * 4 : i * 4 + 4]


@cases.like_numpy((4, 3))
def open_slices_that_numpy_fills(x: Rows, out: Rows):
    out[1:] = x[:-1]
    out[2:] = x[0]
    out[-1:] = x[:1]
    out[3:, 1:] = 4.0
    out[1::2] += x[::2]


@cases.refused((4, 3), at="out[1:]", says="assemble")
def one_row_for_an_open_slice(x: Rows, out: Rows):
    out[1:] = x[:1]


@cases.refused((4, 3), at="out[:, -2:]", says="give the slice a stop")
def one_column_for_an_open_slice(x, out):
    out[:, -2:] = ptoc.sum(x, 1, keepdim=True)


@cases.refused(5, at="out[1:]", says="longer than the slice")
def too_long_for_an_open_slice(x: Rows, out: Rows):
    out[1:] = x


@on_every_target
@pytest.mark.parametrize("name", cases.right)
def test_like_numpy(name, target):
    cases.right[name](target)


@pytest.mark.parametrize("name", cases.wrong)
def test_refused(name):
    cases.wrong[name]()

"""`pad`, `fillpad` and the triangles, against NumPy."""

import numpy as np
import pytest

import ptoc
from support.layouts import DYNAMIC, assert_gives, assert_identical, awkward, by_turns, on_each_type, refusal
from support.targets import on_every_target


@on_each_type
def test_pad_of_each_type(target, dtype):
    x = awkward((2, 5, 22), dtype)[:, ::-1, ::2]
    expected = np.pad(x, ((0, 0), (0, 2), (0, 3)), constant_values=np.ones((), dtype))
    assert_gives(target, lambda x: x.pad((0, 3, 0, 2), "constant", 1), expected, x)


@by_turns("value", [-0.0, "-inf"])
def test_pad_of_a_computed_value_on_every_side(target, value):
    x = awkward((3, 4, 70))
    expected = np.pad(-x, ((1, 0), (2, 1), (5, 3)), constant_values=float(value))
    assert_gives(target, lambda x: ptoc.pad(-x, (5, 3, 2, 1, 1, 0), value=value), expected, x)


@on_every_target
def test_pad_to_a_multiple_of_a_dynamic_size(target):
    traces = []

    @ptoc.jit
    def kernel(x: DYNAMIC, out: DYNAMIC):
        traces.append(1)
        out[:] = ptoc.pad(x, (0, -x.shape[1] % 8, 0, 2), value=7) * 2

    for shape in (3, 13), (5, 16), (0, 3), (2, 0), (1, 1):
        expected = np.pad(x := awkward(shape), ((0, 2), (0, -shape[1] % 8)), constant_values=7) * 2
        target.run(kernel, x, out := np.zeros_like(expected))
        assert_identical(out, expected)
    assert len(traces) == 1


@by_turns("tile", [lambda x, i: ptoc.view(x, [4, 16], [i * 4, 0]), lambda x, i: x[i * 4 : i * 4 + 4]])
def test_fillpad_of_the_tiles_of_a_loop(target, tile):
    @ptoc.jit
    def kernel(x: DYNAMIC, out: DYNAMIC, sums: DYNAMIC):
        for i in ptoc.loop(3):
            whole = ptoc.fillpad(tile(x, i), "constant", -50)
            out[i * 4 : i * 4 + 4, : whole.shape[1]] = whole
            sums[i, : whole.shape[1]] = ptoc.sum(whole, 0)

    for rows in 10, 5:
        x = np.arange(rows * 16, dtype=np.float32).reshape(rows, 16)
        target.run(kernel, x, out := np.zeros((12, 16), np.float32), sums := np.zeros((3, 16), np.float32))
        assert_identical(out, expected := np.pad(x, ((0, 12 - rows), (0, 0)), constant_values=-50))
        assert_identical(sums, expected.reshape(3, 4, 16).sum(1))


@by_turns("valid", [(2, 5), (0, 5), (4, 8)])
def test_padding_starts_at_the_valid_edge(target, valid):
    x = np.full((4, 8), np.nan, np.float32)
    x[: valid[0], : valid[1]] = 3

    def both(x):
        part = ptoc.view(x, [4, 8], [0, 0], valid_shape=valid)
        grown = part.pad((0, 1, 0, 2), value=9)
        assert grown.shape == [6, 9]
        assert grown.valid_shape == [valid[0] + 2, valid[1] + 1]
        return part.fillpad(), grown.fillpad(value=-1)

    grown = np.full((6, 9), -1, np.float32)
    grown[: valid[0] + 2, : valid[1] + 1] = 9
    grown[: valid[0], : valid[1]] = 3
    assert_gives(target, both, (np.nan_to_num(x), grown), x)


@on_each_type
def test_triangles_of_each_type(target, dtype):
    x = awkward((2, 19, 7), dtype).swapaxes(1, 2)
    assert_gives(target, lambda x: (x.tril(), ptoc.triu(x, 2)), (np.tril(x), np.triu(x, 2)), x)


@by_turns("shape", [(1, 9), (9, 1), (1, 1), (0, 4), (70, 1100)])
def test_diagonals_outside_the_matrix(target, shape):
    x = awkward(shape)
    expected = np.tril(x, -1), x, np.zeros_like(x), x
    assert_gives(target, lambda x: (x.tril(-1), x.tril(2**62), x.triu(2**40), x.triu(-(2**40))), expected, x)


@on_every_target
def test_a_causal_mask_tile_by_tile(target):
    traces = []

    @ptoc.jit
    def kernel(x: DYNAMIC, out: DYNAMIC):
        traces.append(1)
        for i in ptoc.loop(ptoc.ceildiv(x.shape[0], 4)):
            for j in ptoc.loop(ptoc.ceildiv(x.shape[1], 8)):
                tile = ptoc.view(x, [4, 8], [i * 4, j * 8])
                ptoc.assemble(ptoc.tril(tile, i * 4 - j * 8 + x.shape[1] - x.shape[0]), [i * 4, j * 8], out)

    for rows, columns in (9, 17), (14, 3), (0, 5):
        target.run(kernel, x := awkward((rows, columns)), out := np.ones_like(x))
        assert_identical(out, np.tril(x, columns - rows))
    assert len(traces) == 1


@on_every_target
def test_a_diagonal_and_a_valid_size_from_data(target):
    @ptoc.jit
    def kernel(x, numbers, out):
        out[:] = ptoc.view(x, [5, 8], [0, 0], valid_shape=[5, numbers[0]]).triu(numbers[1]).fillpad(value=4)

    x = awkward((5, 8))
    for length, diagonal in (6, 1), (0, 0), (1, -2), (8, -(2**31)), (3, 2**31 - 1):
        target.run(kernel, x, np.int32([length, diagonal]), out := np.ones_like(x))
        kept = np.triu(x[:, :length], np.clip(diagonal, -9, 9))
        assert_identical(out, np.pad(kept, ((0, 0), (0, 8 - length)), constant_values=4))


@on_every_target
def test_triangles_in_place(target):
    @ptoc.jit
    def kernel(x: DYNAMIC, out: DYNAMIC):
        local = -x
        local.triu_(1)
        assert x.tril_(2) is x
        x.triu_(-1)
        out[:] = local

    x = awkward((6, 9))
    target.run(kernel, band := x.copy(), out := np.ones_like(x))
    assert_identical(band, np.triu(np.tril(x, 2), -1))
    assert_identical(out, np.triu(-x, 1))


def test_they_fuse_with_their_neighbours():
    @ptoc.jit
    def kernel(x, out):
        out[:] = ptoc.exp(ptoc.pad(ptoc.tril(x * 2), (0, 3, 0, 1)))

    assert "workspaces = []" in kernel.emit(awkward((8, 9)), awkward((9, 12)), to="tiles")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.pad((0, 1, 0)), "two counts for each of up to 2 axes"),
        (lambda x: x.pad((0, 1) * 3), "two counts for each of up to 2 axes"),
        (lambda x: x.pad((0, -1)), "negative count"),
        (lambda x: x.pad((0, 1), "reflect"), "only the mode 'constant'"),
        (lambda x: x.fillpad(value="zero"), "a number"),
        (lambda x: x.cast(ptoc.DT_INT8).fillpad(value=0.5), "the fraction 0.5"),
        (lambda x: x[0].tril(), "at least 2 axes"),
        (lambda x: x.triu(0.5), "the diagonal must be an integer"),
        (lambda x: ptoc.tril_(3), "tril_ needs a tensor"),
    ],
)
def test_refusals(function, message):
    assert message in refusal(function, awkward((4, 6)))

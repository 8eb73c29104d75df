"""Writes at indices that come from data, against plain loops and NumPy."""

import inspect
import operator

import numpy as np
import pytest

import ptoc
from support.indexing import DYNAMIC, TYPES, assert_same, indices, table
from support.targets import TARGETS, on_every_target

COMBINATIONS = {None: lambda old, new: new, "add": operator.add, "multiply": operator.mul}


def scattered(x, dim, index, src, reduce=None):
    result, src = x.copy(), np.broadcast_to(src, index.shape) if np.ndim(src) == 0 else src
    for at in np.ndindex(index.shape):
        to = (*at[:dim], index[at], *at[dim + 1 :])
        with np.errstate(over="ignore"):
            result[to] = COMBINATIONS[reduce](result[to], x.dtype.type(src[at]))
    return result


def check_like_numpy(target, function, *arrays):
    expected = [array.copy() for array in arrays]
    function(*expected)
    target.run(ptoc.jit(function), *arrays)
    for pair in zip(arrays, expected, strict=True):
        assert_same(*pair)


@on_every_target
@pytest.mark.parametrize("reduce", COMBINATIONS)
@pytest.mark.parametrize("dim", [0, 1])
def test_scatter(target, dim, reduce):
    @ptoc.jit
    def kernel(x, index, src, out):
        out[:] = ptoc.scatter(x, dim, index, 2, reduce=reduce)
        x.scatter_(dim, index, src + 1, reduce=reduce)

    x, index, src = table((6, 24))[:, ::-2], indices(4, (5, 9), np.int64), table((7, 9), seed=2) % 3
    expected = scattered(x, dim, index, 2, reduce), scattered(x, dim, index, src + 1, reduce)
    target.run(kernel, x, index, src, out := np.zeros_like(x))
    assert_same(out, expected[0])
    assert_same(x, expected[1])


@pytest.mark.parametrize(("target", "dtype"), [(TARGETS[n % 4], dtype) for n, dtype in enumerate(TYPES)], ids=str)
def test_element_types(target, dtype):
    @ptoc.jit
    def kernel(x, y, index, src):
        x[1:index] = src
        ptoc.index_put_(y, (index[0],), src, accumulate=dtype != np.bool_)

    x, y, index, src = table((8, 8), dtype), table((8, 8), dtype), indices(8, (8, 8)), table((8, 8), dtype, 2)
    rows = np.repeat(index[0][:, None], 8, 1)
    expected = scattered(x, 1, index, src), scattered(y, 0, rows, src, None if dtype == np.bool_ else "add")
    target.run(kernel, x, y, index, src)
    assert_same(x, expected[0])
    assert_same(y, expected[1])


def rows(x, i, j):
    x[i] = x[0] + 1


def pairs(x, i, j):
    x[i[:, None], j] = x[1, :, :6]


def separated(x, i, j):
    x[i, ::-2, j] = x[0, :, :3] * 2


def in_a_part(x, i, j):
    x[2, 1:, j] = 7


def in_place(x, i, j):
    x[i] += x[j % 4]


def through_a_view(x, i, j):
    part = x[1:3, 2]
    part[:, j] = 9
    x[0, :2] = part


def read_before_the_write(x, i, j):
    old = x[:, 0].copy() if isinstance(x, np.ndarray) else x[:, 0]
    x[i] = 1
    x[0] = old[i]


def one_after_another(x, i, j):
    for step in range(5) if isinstance(x, np.ndarray) else ptoc.loop(5):
        x[i[step : step + 1]] = x[i[4 - step : 5 - step]] + 1


@on_every_target
@pytest.mark.parametrize(
    "function",
    [rows, pairs, separated, in_a_part, in_place, through_a_view, read_before_the_write, one_after_another],
)
def test_subscripts_mean_what_they_do_in_numpy(target, function):
    i, j = np.array([3, -4, 0, -1, 3], np.int32), np.array([-5, 4, 4, 0, -1], np.int64)
    check_like_numpy(target, function, table((4, 5, 6)), i, j)


@on_every_target
def test_indices_from_a_sort_and_scalars_from_a_scatter(target):
    @ptoc.jit
    def kernel(x, rows, elements, ranks):
        rows[x[:, 0].argsort()] = x
        elements.scatter_(1, x.argsort(1), x, reduce="multiply")
        before = ranks[3]
        ranks[x[:, 0].argsort()] = ptoc.arange(9)
        rows[ranks[3] % 9 : ranks[3] % 9 + 1] = before

    x, order = table((9, 13)), np.argsort(table((9, 13))[:, 0], kind="stable")
    target.run(kernel, x, rows := np.zeros_like(x), elements := np.ones_like(x), ranks := np.full(9, 77, np.int32))
    assert_same(elements, scattered(np.ones_like(x), 1, np.argsort(x, 1, kind="stable"), x))
    assert ranks.tolist() == np.argsort(order).tolist()
    assert_same(rows, np.where(np.arange(9)[:, None] == ranks[3], np.float32(77), x[ranks]))


@ptoc.jit
def add_rows(x: DYNAMIC, index: ptoc.Tensor([ptoc.DYNAMIC]), source: DYNAMIC):
    x.index_add_(0, index, source, alpha=2)


@on_every_target
def test_index_add_with_dynamic_sizes(target):
    for height, width, count in ((5, 40, 70), (3, 9000, 6), (4, 3, 0)):
        x, index, source = table((height, width)), indices(height, (count,)), table((count, width), seed=2)
        np.add.at(expected := x.copy(), index, 2 * source)
        target.run(add_rows, x, index, source)
        assert_same(x, expected)


@pytest.mark.parametrize("name", ["index_add", "index_add_ub", "index_add_", "index_add__ub"])
def test_which_forms_of_index_add_copy(name):
    @ptoc.jit
    def kernel(x, index, source, out):
        out[:] = getattr(ptoc, name)(x, -1, index, source)

    x, index, source = table((3, 5), np.int32), indices(5, (12,)), table((3, 12), np.int32)
    np.add.at(expected := x.copy(), (slice(None), index), source)
    kernel(changed := x.copy(), index, source, out := np.zeros_like(x))
    assert_same(out, expected)
    assert_same(changed, expected if name in ("index_add_", "index_add__ub") else x)


@pytest.mark.parametrize("blocks", [1, 3, 16])
def test_duplicates_on_any_number_of_blocks(blocks):
    @ptoc.jit
    def kernel(last, total, index, src):
        last.scatter_(1, index, src)
        total.scatter_(1, index, src, reduce="add")

    index, src = indices(3, (32, 4096)), table((32, 4096))
    arrays = np.zeros((32, 3), np.float32), np.zeros((32, 3), np.float32), index, src
    ptoc.compile(kernel.emit(*arrays, to="tensor"))(*arrays, blocks=blocks)
    for bin in range(3):
        assert_same(arrays[0][:, bin], np.array([row[at == bin][-1] for row, at in zip(src, index, strict=True)]))
        assert_same(arrays[1][:, bin], (src * (index == bin)).sum(1))


@ptoc.jit
def update(cache, index, src, cache_out):
    batch = src.shape[0] // index.shape[0]
    for b in ptoc.loop(0, index.shape[0], 2):
        part = ptoc.view(src, [2 * batch, *src.shape[1:]], [b * batch, *[0] * (src.dim - 1)])
        cache_out[:] = ptoc.scatter_update(cache, -2, ptoc.view(index, [2, index.shape[1]], [b, 0]), part)


@on_every_target
@pytest.mark.parametrize("shapes", [((40, 16), (6, 16)), ((5, 8, 1, 16), (3, 2, 1, 16))])
@pytest.mark.parametrize("is_one_array", [True, False])
def test_scatter_update(target, shapes, is_one_array):
    cache, src = table(shapes[0], np.int8), table(shapes[1], np.int8, 2)
    index, expected = np.array([[39, 8], [8, 0], [17, 39]]), cache.copy()
    expected.reshape(40, 16)[index.ravel()] = src.reshape(6, 16)
    target.run(update, cache, index, src, out := cache if is_one_array else np.zeros_like(cache))
    assert_same(cache, expected)
    assert_same(out, expected)


@ptoc.jit
def copy_rows(cache, index, src, cache_out):
    cache[index[0]] = cache[index[0] + 1]


@ptoc.jit
def update_a_second_name(cache, index, src, cache_out):
    cache_2d = cache.reshape([-1, 128], inplace=True)
    cache_2d = ptoc.scatter_update(cache_2d, -2, index, src[0, 0])


@ptoc.jit
def update_a_view(cache, index, src, cache_out):
    ptoc.view(cache, [64, 16, 1, 128], [1, 0, 0, 0]).scatter_update(-2, index, src)


@pytest.mark.parametrize(
    ("kernel", "row"), [(update, 37), (copy_rows, None), (update_a_second_name, 37), (update_a_view, 53)]
)
def test_the_cost_does_not_follow_the_cache(kernel, row):
    cache, src = np.zeros((4096, 16, 1, 128), np.float16), np.ones((1, 1, 1, 128), np.float16)
    profile = kernel.on("sim").profile(cache, np.array([[37]]), src, cache)
    assert profile.bytes_loaded + profile.bytes_stored < 5 * cache[0].nbytes
    assert np.flatnonzero(cache[:8].reshape(-1, 128).any(1)).tolist() == [row] * (row is not None)


@on_every_target
def test_only_valid_indices_are_followed(target):
    @ptoc.jit
    def kernel(cache, index, src):
        local = ptoc.tensor(cache.shape, cache.dtype)
        cache[:] = local.scatter_update(-2, ptoc.view(index, [2, 3], [0, 0], valid_shape=[2, 2]), src)

    cache, src = table((8, 8)), table((6, 8), seed=2)
    (expected := np.zeros_like(cache))[[1, 2, 7, 4]] = src[[0, 1, 3, 4]]
    target.run(kernel, cache, np.array([[1, 2, -1], [7, 4, 99]], np.int16), src)
    assert_same(cache, expected)


@on_every_target
def test_atomic_add(target):
    @ptoc.jit
    def kernel(x, out):
        for i in ptoc.loop(x.shape[0]):
            ptoc.atomic_add(x[i], [i % 2, 3], out)

    x, out = table((6, 2, 8)), table((3, 10))
    expected = out.copy()
    for i in range(6):
        expected[i % 2 : i % 2 + 2, 3:] += x[i, :, :7]
    target.run(kernel, x, out)
    assert_same(out, expected)


FAULTS = {
    "scatter_": (lambda x, i: x.scatter_(1, i[None], 1.0), 8),
    "index_add_": (lambda x, i: x.index_add_(0, i, ptoc.ones(4, 8)), -1),
    "index_put_": (lambda x, i: x.index_put_((i, i), ptoc.ones(4)), 6),
    "scatter_update": (
        lambda x, i: x.reshape([3, 2, 1, 8], inplace=True).scatter_update(-2, i[None], ptoc.ones(1, 4, 1, 8)),
        7,
    ),
}


@on_every_target
@pytest.mark.parametrize("name", FAULTS)
def test_an_index_out_of_range_is_named_and_not_followed(target, name):
    write, wrong = FAULTS[name]

    @ptoc.jit
    def kernel(x, index):
        write(x, index)

    memory = np.zeros((10, 8), np.float32)
    with pytest.raises(ptoc.PtoError) as caught:
        target.run(kernel, memory[2:8], np.array([0, 1, wrong, 2]))
    assert f"'{name}'" in caught.value.message and caught.value.message.endswith(f"found {wrong}")
    assert caught.value.location.line == inspect.getsourcelines(write)[1]
    assert not memory[:2].any() and not memory[8:].any()


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda x, i: x.scatter_(0, i[None], 1, reduce="max"), "'add', 'multiply' or None"),
        (lambda x, i: x.scatter_(0, i[None], i[None]), "cannot write i32 to a tensor of f32"),
        (lambda x, i: x.scatter_(0, i[None], x[:, :3]), "larger than the source"),
        (lambda x, i: x.index_add_(0, i, x), r"source of shape \[4, 8\]"),
        (lambda x, i: x.index_put_(i, x), "tuple of 1 to 2"),
        (lambda x, i: x.index_put_((i,), x), r"broadcasts to \[4, 8\]"),
        (lambda x, i: x.scatter_update(-1, i[None], x[:4]), "must be -2"),
        (lambda x, i: x.transpose(0, 1).scatter_(0, i[None], 1), "writes to a copy of 'x'"),
    ],
)
def test_refusals(write, message):
    @ptoc.jit
    def kernel(x, index):
        write(x, index)

    with pytest.raises(ptoc.PtoError, match=message):
        kernel(table((6, 8)), indices(6, (4,)))

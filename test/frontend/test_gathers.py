"""Reads at indices that come from data, against NumPy."""

import inspect

import numpy as np
import pytest
from ml_dtypes import bfloat16

import ptoc
from ptoc.experimental import gather_in_l1, gather_in_ub
from support.indexing import DYNAMIC, TYPES, assert_same, indices, table
from support.targets import TARGETS, on_every_target


def check(target, read, expected, *arrays):
    @ptoc.jit
    def kernel(arrays, out):
        out[...] = read(*arrays)

    out = np.zeros_like(expected)
    target.run(kernel, arrays, out)
    assert_same(out, expected)


@on_every_target
@pytest.mark.parametrize(("dim", "shape"), [(0, (7, 3, 9)), (1, (2, 11, 10)), (-1, (3, 4, 21))])
def test_gather(target, dim, shape):
    x = table((3, 4, 10))
    index = indices(x.shape[dim], shape)
    part = x[tuple(slice(None if axis == dim % 3 else size) for axis, size in enumerate(shape))]
    check(target, lambda x, i: x.gather(dim, i), np.take_along_axis(part, index, dim), x, index)


@on_every_target
@pytest.mark.parametrize(("dim", "shape"), [(0, (5,)), (1, (2, 3)), (2, (19,)), (0, ()), (1, (0,))])
def test_index_select_of_a_strided_array(target, dim, shape):
    x = table((6, 8, 24))[::-1, ::2, 1:21]
    index = indices(x.shape[dim], shape, np.int64)
    check(target, lambda x, i: ptoc.index_select(x, dim, i), np.take(x, index, dim), x, index)


@pytest.mark.parametrize(("target", "dtype"), [(TARGETS[n % 4], dtype) for n, dtype in enumerate(TYPES)], ids=str)
def test_element_types(target, dtype):
    x, index = table((9, 12), dtype), indices(9, (9, 12), np.int16)
    expected = np.concatenate([x[index[0]], np.take_along_axis(x, index, 1)])
    check(target, lambda x, i: ptoc.concat([x[i[0]], x[1:i]]), expected, x, index)


SUBSCRIPTS = [
    lambda x, i, j: x[i],
    lambda x, i, j: x[i, j],
    lambda x, i, j: x[:, i[:, None], j],
    lambda x, i, j: x[i, ::-2, j],
    lambda x, i, j: x[2, :, j],
    lambda x, i, j: x[..., None, j],
    lambda x, i, j: x[1:, [3, -1, 0], 2],
    lambda x, i, j: (x * 2 + x[0]).reshape([20, 6])[i * 3],
    lambda x, i, j: x[i][j],
    lambda x, i, j: x[i[j]],
    lambda x, i, j: x.sum(1)[i],
    lambda x, i, j: x[i].sum(0),
    lambda x, i, j: x[i].reshape([-1, 6]),
]


@pytest.mark.parametrize("number", range(len(SUBSCRIPTS)))
@on_every_target
def test_subscripts_mean_what_they_do_in_numpy(target, number):
    arrays = table((4, 5, 6)), np.array([3, -4, 0, -1, 3], np.int32), np.array([-5, 4, 4, 0, -1], np.int64)
    check(target, SUBSCRIPTS[number], SUBSCRIPTS[number](*arrays), *arrays)


def stable_order(x, axis):
    return np.argsort(x, axis, kind="stable")


WITH_SORTS = {
    "rows in the order of a column": (lambda x, i: x[x[:, 0].argsort()], lambda x, i: x[stable_order(x[:, 0], 0)]),
    "sorted across the rows": (lambda x, i: x[i].argsort(0), lambda x, i: stable_order(x[i], 0).astype(np.int32)),
    "sorted within the rows": (lambda x, i: x[i].gather(1, x[i].argsort(1)), lambda x, i: np.sort(x[i], 1)),
    "the best of the rows": (lambda x, i: x[i].argmax(0), lambda x, i: x[i].argmax(0).astype(np.int32)),
    "a scan across the rows": (lambda x, i: x[i].cumsum(0), lambda x, i: x[i].cumsum(0)),
}


@pytest.mark.parametrize("name", WITH_SORTS)
@pytest.mark.parametrize("target", TARGETS[::2], ids=str)
def test_lookups_beside_sorts_and_scans(target, name):
    (read, reference), arrays = WITH_SORTS[name], (table((9, 13)), indices(9, (6,)))
    check(target, read, reference(*arrays), *arrays)


@ptoc.jit
def embed(weights: DYNAMIC, ids: ptoc.Tensor([ptoc.DYNAMIC]), out: DYNAMIC):
    out[:] = ptoc.index_select(weights, 0, ids) * 2


@on_every_target
def test_dynamic_sizes(target):
    for rows, width, count in ((50, 40, 30), (3, 2100, 5), (9, 5, 0), (0, 5, 0)):
        x, ids = table((rows, width), bfloat16), indices(max(rows, 1), (count,))
        target.run(embed, x, ids, out := np.zeros((count, width), bfloat16))
        assert_same(out, x[ids] * bfloat16(2))


def test_a_scaled_lookup_is_one_loop_with_no_temporary():
    arguments = table((500, 768)), indices(500, (64,)), np.zeros((64, 768), np.float32)
    assert "workspace" not in embed.emit(*arguments, to="tiles").replace("workspaces = []", "")
    profile = embed.on("sim").profile(*arguments)
    assert profile.bytes_loaded == arguments[1].nbytes + arguments[2].nbytes


@on_every_target
def test_one_hot(target):
    index = indices(11, (3, 5), np.int8)
    check(target, lambda i: ptoc.one_hot(i, 11), np.eye(11, dtype=np.int64)[index], index)


@on_every_target
def test_paged_gathers_follow_only_valid_indices(target):
    cache, pages = table((24, 16), np.int8), np.array([[4, 0, 5, -1]], np.int32)
    tokens = np.array([[9, 0, 3, 11, 4, 99, -7, 13]], np.int32)
    rows = cache[pages[0, tokens[0, :5] // 4] * 4 + tokens[0, :5] % 4]

    def read(cache, tokens, pages):
        valid = ptoc.view(tokens, [1, 8], [0, 0], valid_shape=[1, 5])
        both = gather_in_ub(cache, valid, pages, 4, -2), gather_in_l1(cache, valid, pages, 4, 6, False, True)
        assert [each.shape for each in both] == [[8, 16], [8, 6]]
        return ptoc.concat(both, 1)

    check(target, read, np.pad(np.concatenate([rows, rows[:, :6]], 1), ((0, 3), (0, 0))), cache, tokens, pages)


FAULTS = {
    "gather": (lambda x, i: ptoc.gather(x, 1, i[None]), (1, 4), -1),
    "index_select": (lambda x, i: ptoc.index_select(x, 0, i), (4, 8), 2**32),
    "x[indices]": (lambda x, i: x[:, i], (6, 4), -9),
    "one_hot": (lambda x, i: ptoc.one_hot(i, 5).cast(ptoc.DT_FP32), (4, 5), 5),
    "gather_in_ub": (lambda x, i: gather_in_ub(x, i[None], ptoc.arange(3)[None], 2, -2), (4, 8), 7),
}


@on_every_target
@pytest.mark.parametrize("name", FAULTS)
def test_an_index_out_of_range_is_named(target, name):
    read, shape, wrong = FAULTS[name]
    with pytest.raises(ptoc.PtoError) as caught:
        check(target, read, np.zeros(shape, np.float32), table((6, 8)), np.array([0, 1, wrong, 2]))
    assert f"'{name}'" in caught.value.message and caught.value.message.endswith(f"found {wrong}")
    assert caught.value.location.line == inspect.getsourcelines(read)[1]


@on_every_target
@pytest.mark.parametrize("rows", [0, 1])
def test_an_index_is_checked_though_the_table_does_not_depend_on_it(target, rows):
    with pytest.raises(ptoc.PtoError, match=r"index_select.*out of range.* 1"):
        check(target, lambda i: ptoc.ones(rows, 8).index_select(0, i), np.ones((2, 8), np.float32), np.array([1, 1]))


@pytest.mark.parametrize(
    ("read", "message"),
    [
        (lambda x, i: x[x], "needs integers as indices"),
        (lambda x, i: x[x > 0], "use ptoc.where"),
        (lambda x, i: x[1:, 0:i], r"only as `x\[dim:index\]`"),
        (lambda x, i: x[i, i, i], "too many indices"),
        (lambda x, i: x[i, i[:3]], "cannot broadcast"),
        (lambda x, i: x.gather(0, i), "indices of rank 2"),
        (lambda x, i: x[:, :3].gather(0, i[None]), "larger than the input"),
    ],
)
def test_refusals(read, message):
    with pytest.raises(ptoc.PtoError, match=message):
        check(TARGETS[0], read, table((6, 8)), table((6, 8)), indices(6, (4,)))

"""Gathers and scatters as Ascend C on the host model, which stops at any access outside the arguments."""

import numpy as np

import ptoc
from support.chips import on_both_archs, on_host_model, scheduled
from support.indexing import DYNAMIC, assert_same, table


@ptoc.jit
def read(x: DYNAMIC, index, rows: DYNAMIC, elements):
    rows[:] = ptoc.index_select(x, 0, index) * 2
    elements[:] = x[index, index]


@ptoc.jit
def write(x, y, z, cache, index, src):
    x.index_put_((index,), src)
    y.index_put_((index, index), src[:, 0], accumulate=True)
    z.scatter_(0, index[:, None], 3, reduce="multiply")
    cache.scatter_update(-2, index[None], src[None, :, None])


def read_arguments(height, index):
    return table((height, 24)), index, np.zeros((len(index), 24), np.float32), np.zeros(len(index), np.float32)


def write_arguments(index):
    return *(table((6, 24)) for _ in range(3)), table((3, 2, 1, 24)), index, table((len(index), 24), seed=2)


@on_both_archs
def test_a_chip_passes_over_wrong_indices(arch):
    index = np.array([5, 2, -1, 5, 6, 2**32 + 1, 3, -(2**40)])
    is_right, calls = (index >= 0) & (index < 6), {read: read_arguments(6, index), write: write_arguments(index)}
    modules = [scheduled(kernel.emit(*arguments, to="tensor"), arch) for kernel, arguments in calls.items()]
    reader, writer = on_host_model(modules, arch)

    reader(*read_arguments(0, index))
    reader(*calls[read])
    (x, _, rows, elements), right = calls[read], index[is_right]
    assert_same(rows[is_right], x[right] * 2)
    assert_same(elements[is_right], x[right, right])

    writer(*calls[write])
    x, y, z, cache, _, src = write_arguments(index)
    x[right] = cache.reshape(6, 24)[right] = src[is_right]
    np.add.at(y, (right, right), src[is_right, 0])
    np.multiply.at(z, (right, 0), 3)
    for pair in zip(calls[write], (x, y, z, cache), strict=False):
        assert_same(*pair)

    for kernel, arguments in calls.items():
        assert "TLOAD" in kernel.emit(*arguments, to="pto-isa", arch=arch)

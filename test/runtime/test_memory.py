"""Calls that would take more memory than they need, or than there is."""

import tracemalloc

import numpy as np
import pytest

import ptoc
from ptoc.runtime import memory

on_host_targets = pytest.mark.parametrize("target", ["cpu", "interp", "sim"])


def shifted(x, out):
    out[:] = x * 2 + 1


VIEWS = {
    "column": lambda a: (a[:-1, 3], a[1:, 3]),
    "reversed column": lambda a: (a[::-1, 3], a[:, 3]),
    "block": lambda a: (a[:-1, :5], a[1:, 1:6]),
    "transposed block": lambda a: (a[:40, :40].T, a[:40, :40]),
    "broadcast column": lambda a: (np.broadcast_to(a[:, :1], (len(a), 4)), a[:, :4]),
}


@pytest.mark.parametrize("views", VIEWS)
@pytest.mark.parametrize(("target", "from_text"), [("cpu", False), ("interp", False), ("sim", False), ("cpu", True)])
def test_overlapping_views_copy_only_their_elements(target, views, from_text):
    array, kernel = np.arange(64 * 40_000, dtype=np.float32).reshape(64, -1), ptoc.jit(shifted).on(target)
    x, out = VIEWS[views](array)
    if from_text:  # its strides are fixed
        kernel = ptoc.compile(kernel.emit(x, VIEWS[views](array.copy())[1], to="tensor"), target)
    kernel(x, out)
    expected = array.copy()
    VIEWS[views](expected)[1][...] = x * 2 + 1
    tracemalloc.start()
    kernel(x, out)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(array, expected)
    assert peak < array.nbytes // 4


@on_host_targets
@pytest.mark.parametrize("elements", [1 << 26, 1 << 58])
def test_local_tensors_larger_than_memory_are_refused(target, elements, monkeypatch):
    def spread(x, out):
        out[:] = 0.0
        local = ptoc.tensor([elements], ptoc.DT_FP32)
        local[:4] = x
        local[4:8] = x
        out[:] = local[2:6]

    monkeypatch.setattr(memory, "available_bytes", lambda: 200 << 20)
    x, out = np.ones((2, 4), np.float32)
    with pytest.raises(ptoc.PtoError, match=r"not enough memory for the kernel's local tensors.*200 MiB are available"):
        ptoc.jit(spread).on(target)(x, out)
    assert out.tolist() == [1] * 4


def test_a_dense_copy_larger_than_memory_is_refused():
    def total(x: ptoc.Tensor([ptoc.DYNAMIC]), out):
        out[:] = ptoc.sum(x, 0)

    with pytest.raises(ptoc.PtoError, match="not enough memory for the copy"):
        ptoc.jit(total).on("sim")(np.broadcast_to(np.float32(1), 1 << 45), np.zeros(1, np.float32))


@pytest.mark.parametrize(
    ("groups", "limits", "expected"),
    [
        ("0::/\n", {}, 9000),
        ("0::/pod/job\n", {"pod/job/memory.max": "max", "pod/memory.max": 5000 << 10}, 4900),
        ("4:memory:/job\n3:cpu:/\n", {"memory/memory.limit_in_bytes": 3000 << 10}, 2900),
    ],
    ids=["machine", "cgroup 2", "cgroup 1"],
)
def test_available_memory_heeds_the_container(tmp_path, groups, limits, expected):
    files = {
        "proc/meminfo": "MemTotal: 99000 kB\nMemAvailable:   8000 kB\nSwapFree: 1000 kB\n",
        "proc/self/status": "RssAnon:\t 100 kB\n",
        "proc/self/cgroup": groups,
    } | {f"sys/fs/cgroup/{name}": f"{limit}\n" for name, limit in limits.items()}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory.available_bytes(tmp_path) == expected << 10

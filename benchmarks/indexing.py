"""Lookups, sorts, scans and transposes on the cpu target, beside NumPy, torch, JAX and numba. Prints Markdown."""

import argparse
import itertools
import json
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import jax
import numpy as np
import torch
from cpu import best_of_each, cells, label, measure_in_child
from numba import prange
from peers import with_jax, with_numba
from timing import aligned, best_times, duration, print_table

import ptoc

Function = Callable[..., object]
RANDOM = np.random.default_rng(0)


@dataclass(frozen=True)
class Workload:
    """Each function takes the inputs and then `out`, and fills that or returns the result. JAX's takes no `out`."""

    name: str
    inputs: Callable[[], Sequence[np.ndarray]]
    out: Callable[[], np.ndarray]
    kernel: Function
    numpy: Sequence[Function]
    """The first is the reference."""
    torch: Sequence[Function]
    jax: Function
    numba: Function
    tolerance: float = 0


def normal(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape, np.float32)


@ptoc.jit
def embedding(table, ids, out):
    out[:] = ptoc.index_select(table, 0, ids)


def embedding_loops(table, ids, out):
    for i in prange(out.shape[0]):
        row = table[ids[i]]
        for j in range(out.shape[1]):
            out[i, j] = row[j]


@ptoc.jit
def transpose(x, out):
    out[:] = ptoc.transpose(x, 0, 1)


def transpose_loops(x, out):
    """In squares, as one would write it for the cache."""
    for band in prange(out.shape[0] // 32):
        for left in range(0, out.shape[1], 32):
            for i in range(band * 32, band * 32 + 32):
                for j in range(left, left + 32):
                    out[i, j] = x[j, i]


@ptoc.jit
def cumsum(x, out):
    out[:] = ptoc.cumsum(x, -1)


def cumsum_loops(x, out):
    for i in prange(x.shape[0]):
        total = np.float32(0)
        for j in range(x.shape[1]):
            total += x[i, j]
            out[i, j] = total


@ptoc.jit
def argmax(x, out):
    out[:] = ptoc.argmax(x, -1)


def argmax_loops(x, out):
    for i in prange(x.shape[0]):
        out[i] = np.argmax(x[i])


@ptoc.jit
def topk(x, out):
    out[:] = ptoc.topk(x, out.shape[1]).indices


def topk_by_partition(x, out):
    best = np.argpartition(x, -out.shape[1])[:, -out.shape[1] :]
    return np.take_along_axis(best, np.argsort(-np.take_along_axis(x, best, 1)), 1)


def topk_loops(x, out):
    for i in prange(x.shape[0]):
        best = np.full(out.shape[1], -np.inf, np.float32)
        least = best[-1]
        for j in range(x.shape[1]):
            if x[i, j] > least:
                place = len(best) - 1
                while place > 0 and x[i, j] > best[place - 1]:
                    best[place], out[i, place] = best[place - 1], out[i, place - 1]
                    place -= 1
                best[place], out[i, place] = x[i, j], j
                least = best[-1]


@ptoc.jit
def argsort(x, out):
    out[:] = ptoc.argsort(x)


def argsort_loops(x, out):
    for i in prange(x.shape[0]):
        out[i] = np.argsort(x[i], kind="mergesort")


def along_rows(rows: int, columns: int) -> list[Workload]:
    scan = Workload(
        f"cumsum: {rows:,} x {columns:,}",
        inputs=lambda: [normal(rows, columns)],
        out=lambda: np.empty((rows, columns), np.float32),
        kernel=cumsum,
        numpy=[lambda x, out: np.cumsum(x, -1, out=out)],
        torch=[lambda x, out: torch.cumsum(x, -1, out=out)],
        jax=lambda x: x.cumsum(-1),
        numba=cumsum_loops,
        tolerance=0.02,
    )
    search = Workload(
        f"argmax: {rows:,} x {columns:,}",
        inputs=lambda: [normal(rows, columns)],
        out=lambda: np.empty(rows, np.int32),
        kernel=argmax,
        numpy=[lambda x, out: x.argmax(-1)],
        torch=[lambda x, out: x.argmax(-1)],
        jax=lambda x: x.argmax(-1),
        numba=argmax_loops,
    )
    return [scan, search]


WORKLOADS = [
    Workload(
        "embedding: 4,096 rows of 50,000 x 768",
        inputs=lambda: [normal(50_000, 768), RANDOM.integers(0, 50_000, 4096)],
        out=lambda: np.empty((4096, 768), np.float32),
        kernel=embedding,
        numpy=[lambda table, ids, out: table[ids], lambda table, ids, out: np.take(table, ids, 0, out, "clip")],
        torch=[lambda table, ids, out: torch.index_select(table, 0, ids, out=out)],
        jax=lambda table, ids: table[ids],
        numba=embedding_loops,
    ),
    Workload(
        "transpose: 4,096 x 4,096",
        inputs=lambda: [normal(4096, 4096)],
        out=lambda: np.empty((4096, 4096), np.float32),
        kernel=transpose,
        numpy=[lambda x, out: np.copyto(out, x.T)],
        torch=[lambda x, out: out.copy_(x.T)],
        jax=lambda x: x.T,
        numba=transpose_loops,
    ),
    *along_rows(8, 151_936),
    *along_rows(4096, 4096),
    Workload(
        "topk: 50 of 8 x 151,936",
        inputs=lambda: [np.stack([RANDOM.permutation(151_936) for _ in range(8)]).astype(np.float32)],  # no ties
        out=lambda: np.empty((8, 50), np.int32),
        kernel=topk,
        numpy=[topk_by_partition],
        torch=[lambda x, out: x.topk(50).indices],
        jax=lambda x: jax.lax.top_k(x, 50)[1],
        numba=topk_loops,
    ),
    Workload(
        "argsort, stable: 64 x 4,096",
        inputs=lambda: [normal(64, 4096)],
        out=lambda: np.empty((64, 4096), np.int32),
        kernel=argsort,
        numpy=[lambda x, out: x.argsort(kind="stable")],
        torch=[lambda x, out: x.argsort(stable=True)],
        jax=lambda x: x.argsort(stable=True),
        numba=argsort_loops,
    ),
]


def measure(workload: Workload, threads: int) -> dict[str, float]:
    inputs, out = [*map(aligned, workload.inputs())], aligned(workload.out())
    tensors = [*map(torch.from_numpy, (*inputs, out))]
    contestants = {
        "NumPy": [partial(function, *inputs, out) for function in workload.numpy],
        "ptoc": [partial(workload.kernel, *inputs, out)],
        "torch": [partial(function, *tensors) for function in workload.torch],
        "JAX": with_jax.variants_of(workload.jax, inputs, out),
        "numba": with_numba.variants_of(workload.numba, inputs, out, threads),
    }
    calls = {f"{name}/{number}": call for name, each in contestants.items() for number, call in enumerate(each)}
    expected = None
    for name, call in calls.items():
        out[...] = -1
        result = np.asarray(out if (returned := call()) is None else returned).copy()
        expected = result if expected is None else expected
        np.testing.assert_allclose(result, expected, workload.tolerance, workload.tolerance, err_msg=name)
    return best_of_each(calls, threads)


@ptoc.jit
def write_token(cache, slot, token, cache_out):
    cache_out[:] = ptoc.scatter_update(cache, -2, slot, token)


@ptoc.jit
def write_token_at(cache, slot, token, _):
    block, row = divmod(slot[0, 0], cache.shape[1])
    cache[block, row] = token[0, 0]


def report_cache_update() -> None:
    """By PyPTO's idiom, with one array as both the cache and the result, and by a subscript."""
    token, slot = np.ones((1, 1, 1, 128), np.float16), np.array([[1234]])
    caches = {name: np.zeros((blocks, 16, 1, 128), np.float16) for name, blocks in (("1 MB", 256), ("1 GB", 256 << 10))}
    rows = []
    writes = {"scatter_update": write_token, "a subscript": write_token_at}
    for spelling, target in itertools.product(writes, ("cpu", "sim")):
        kernel = writes[spelling].on(target)
        times = best_times({name: partial(kernel, cache, slot, token, cache) for name, cache in caches.items()})
        rows.append([f"{spelling} on {target}", *map(duration, times.values()), f"{times['1 GB'] / times['1 MB']:.2f}"])
    assert all(cache.reshape(-1, 128)[1233:1236, 0].tolist() == [0, 1, 0] for cache in caches.values())
    print_table("Writing one token into a cache", ["write", *caches, "ratio"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="the workloads whose names have this in them")
    parser.add_argument("--threads", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--results", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    chosen = [workload for workload in WORKLOADS if options.only in workload.name]
    if options.results:
        times = {workload.name: measure(workload, options.threads) for workload in chosen}
        print(times, file=sys.stderr)
        options.results.write_text(json.dumps({"all": times}))
        return
    results = {label(n): measure_in_child(n)["all"] for n in sorted({1, len(os.sched_getaffinity(0))})}
    header = ["workload", *(cell for threads in results for cell in (threads, "x best peer"))]
    rows = [[each.name, *(cell for times in results.values() for cell in cells(times[each.name]))] for each in chosen]
    print_table("Indexing, against the best peer", header, rows)
    if options.only in "cache":
        report_cache_update()


if __name__ == "__main__":
    main()

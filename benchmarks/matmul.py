"""Matrix products on the cpu target, beside NumPy and torch. Prints Markdown."""

import argparse
import json
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import ml_dtypes
import numpy as np
from cpu import cells, label, measure_in_child
from timing import aligned, best_times, duration, print_table

import ptoc

Function = Callable[..., object]
BF16 = ml_dtypes.bfloat16
RANDOM = np.random.default_rng(0)
Rows = ptoc.Tensor([ptoc.DYNAMIC, ...])
Matrix, Batch = ptoc.Tensor([ptoc.DYNAMIC] * 2), ptoc.Tensor([ptoc.DYNAMIC] * 3)


@ptoc.jit
def product(a, b, out):
    out[:] = a @ b


@ptoc.jit
def dynamic_product(a: Matrix, b: Matrix, out: Matrix):
    out[:] = a @ b


@ptoc.jit
def dynamic_batch(a: Batch, b: Batch, out: Batch):
    out[:] = a @ b


@ptoc.jit
def linear(x, w, out):
    out[:] = x @ w.mT


@ptoc.jit
def dynamic_linear(x: Rows, w, out: Rows):
    out[:] = x @ w.mT


@ptoc.jit
def gated_mlp(x, gate, up, out):
    g = x @ gate.mT
    out[:] = g * ptoc.sigmoid(g) * (x @ up.mT)


@ptoc.jit
def attention(q, k, v, out):
    out[:] = ptoc.softmax(q @ k.mT * q.shape[-1] ** -0.5, -1) @ v


def numpy_product(a, b, out):
    np.matmul(a, b, out=out)


def numpy_linear(x, w, out):
    np.matmul(x, w.mT, out=out)


def numpy_gated_mlp(x, gate, up, out):
    g = x @ gate.T
    np.multiply(g / (1 + np.exp(-g)), x @ up.T, out=out)


def numpy_attention(q, k, v, out):
    scores = q @ k.mT * q.shape[-1] ** -0.5
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    np.divide(weights @ v, weights.sum(-1, keepdims=True), out=out)


def torch_product(torch, a, b, out):
    (torch._int_mm if a.dtype == torch.int8 else torch.matmul)(a, b, out=out)


def torch_linear(torch, x, w, out):
    torch_product(torch, x, w.mT, out)


def torch_gated_mlp(torch, x, gate, up, out):
    torch.mul(torch.nn.functional.silu(x @ gate.T, inplace=True), x @ up.T, out=out)


def torch_attention(torch, q, k, v, out):
    """It has no form that writes to an output, so it is spared the copy."""
    return torch.nn.functional.scaled_dot_product_attention(q, k, v)


PEERS = {
    product: (numpy_product, torch_product),
    dynamic_product: (numpy_product, torch_product),
    dynamic_batch: (numpy_product, torch_product),
    linear: (numpy_linear, torch_linear),
    dynamic_linear: (numpy_linear, torch_linear),
    gated_mlp: (numpy_gated_mlp, torch_gated_mlp),
    attention: (numpy_attention, torch_attention),
}


@dataclass(frozen=True)
class Workload:
    name: str
    goal: float
    kernel: Function
    shapes: Sequence[tuple[int, ...]]
    dtype: type = np.float32
    view: Callable[..., Sequence[np.ndarray]] = field(default=lambda *arrays: arrays)

    def inputs(self) -> Sequence[np.ndarray]:
        if self.dtype is np.int8:
            return [aligned(RANDOM.integers(-128, 128, shape, np.int8)) for shape in self.shapes]
        scale = max(self.shapes[0][-1], 1) ** -0.25
        return self.view(*(aligned((RANDOM.standard_normal(n, "f") * scale).astype(self.dtype)) for n in self.shapes))


GOALS = [
    Workload("f32 512x512x512", 0.9, product, [(512, 512), (512, 512)]),
    Workload("f32 1000x777x1100", 0.9, product, [(1000, 777), (777, 1100)]),
    Workload("f32 2048x2048x2048", 0.9, product, [(2048, 2048), (2048, 2048)]),
    Workload("decode f32, 1 row", 1, linear, [(1, 4096), (4096, 4096)]),
    Workload("decode f32, 16 rows", 1, linear, [(16, 4096), (4096, 4096)]),
    Workload("decode bf16, 1 row", 1, linear, [(1, 4096), (4096, 4096)], BF16),
    Workload("bf16 256x1024x2048", 0.8, product, [(256, 1024), (1024, 2048)], BF16),
    Workload("int8 512x512x512", 0.8, product, [(512, 512), (512, 512)], np.int8),
    Workload("gated MLP", 1, gated_mlp, [(128, 576), (1536, 576), (1536, 576)]),
    Workload("attention, 8 heads x 1024 x 64", 1, attention, [(1, 8, 1024, 64)] * 3),
    Workload("dynamic linear, 1 row", 1, dynamic_linear, [(1, 576), (1536, 576)]),
    Workload("dynamic linear, 128 rows", 1, dynamic_linear, [(128, 576), (1536, 576)]),
]
CLIFFS = [
    Workload("cliff: 10,000 of 4x4x4", 0.5, product, [(10000, 4, 4), (10000, 4, 4)]),
    Workload("cliff: 1,000 of 17x9x33", 0.5, product, [(1000, 17, 9), (1000, 9, 33)]),
    Workload("cliff: 8x8x8", 0.5, product, [(8, 8), (8, 8)]),
    Workload("cliff: 64x64x64", 0.5, product, [(64, 64), (64, 64)]),
    Workload("cliff: N = 1", 0.5, product, [(2048, 2048), (2048, 1)]),
    Workload("cliff: N = 1, transposed", 0.5, product, [(2048, 2048), (2048, 1)], view=lambda a, b: (a.T, b)),
    Workload("cliff: N = 1, K = 3", 0.5, product, [(100000, 3), (3, 1)]),
    Workload("cliff: N = 3", 0.5, product, [(2048, 2048), (2048, 3)]),
    Workload("cliff: N = K = 3", 0.5, product, [(100000, 3), (3, 3)]),
    Workload("cliff: M = 1", 0.5, product, [(1, 2048), (2048, 2048)]),
    Workload("cliff: M = 8", 0.5, product, [(8, 2048), (2048, 2048)]),
    Workload("cliff: M = N = 1", 0.5, product, [(1, 1 << 20), (1 << 20, 1)]),
    Workload("cliff: M = N = 8", 0.5, product, [(8, 1 << 16), (1 << 16, 8)]),
    Workload("cliff: K = 1", 0.5, product, [(1024, 1), (1, 1024)]),
    Workload("cliff: K = 2", 0.5, product, [(1024, 2), (2, 1024)]),
    Workload("cliff: K = 0", 0.5, product, [(512, 0), (0, 512)]),
    Workload("cliff: M = 0", 0.5, product, [(0, 512), (512, 512)]),
    Workload("cliff: both transposed", 0.5, product, [(512, 512), (512, 512)], view=lambda a, b: (a.T, b.T)),
    Workload("cliff: strided", 0.5, product, [(512, 1024), (1024, 1024)], view=lambda a, b: (a[:, ::2], b[::2, ::2])),
    Workload("cliff: reversed", 0.5, product, [(512, 512), (512, 512)], view=lambda a, b: (a[::-1], b[:, ::-1])),
    Workload("cliff: shared heads", 0.5, linear, [(3, 3, 128, 64), (3, 1, 128, 64)]),
    Workload("cliff: dynamic N = 1, K = 3", 0.5, dynamic_product, [(100000, 3), (3, 1)]),
    Workload("cliff: dynamic N = 1, K = 16", 0.5, dynamic_product, [(100000, 16), (16, 1)]),
    Workload("cliff: dynamic N = K = 3", 0.5, dynamic_product, [(100000, 3), (3, 3)]),
    Workload("cliff: dynamic N = K = 8", 0.5, dynamic_product, [(100000, 8), (8, 8)]),
    Workload("cliff: dynamic N = 12, K = 3", 0.5, dynamic_product, [(100000, 3), (3, 12)]),
    Workload("cliff: dynamic 10,000 of 4x4x4", 0.5, dynamic_batch, [(10000, 4, 4), (10000, 4, 4)]),
    Workload("cliff: dynamic 10,000 of 1x3x1", 0.5, dynamic_batch, [(10000, 1, 3), (10000, 3, 1)]),
]


def as_tensor(torch, array: np.ndarray):
    return (
        torch.from_numpy(array.view(np.int16)).view(torch.bfloat16) if array.dtype == BF16 else torch.from_numpy(array)
    )


def measure(workload: Workload, threads: int) -> dict[str, float]:
    """A cliff is measured against NumPy alone. NumPy has no fast product of bf16 or int8."""
    inputs, (with_numpy, with_torch) = workload.inputs(), PEERS[workload.kernel]
    left, right = inputs[0], inputs[1] if with_numpy is numpy_product else inputs[1].mT
    shape = (*np.broadcast_shapes(left.shape[:-2], right.shape[:-2]), left.shape[-2], right.shape[-1])
    shape = left.shape if workload.kernel is attention else shape
    with_numpy(*(x.astype(np.float32) for x in inputs), expected := np.empty(shape, np.float32))
    out = aligned(np.empty(shape, np.int32 if workload.dtype is np.int8 else workload.dtype))
    calls = {"ptoc": partial(workload.kernel, *inputs, out)}
    if workload.dtype is np.float32:
        calls["NumPy"] = partial(with_numpy, *inputs, out)
    if workload in GOALS:
        import torch

        calls["torch"] = partial(with_torch, torch, *(as_tensor(torch, x) for x in (*inputs, out)))
    tolerance = {np.float32: 1e-4, BF16: 1e-2, np.int8: 0}[workload.dtype]
    for name, call in calls.items():
        out[...] = -1
        found = out if (result := call()) is None else np.asarray(result)
        np.testing.assert_allclose(found.astype(np.float32), expected, tolerance, tolerance, err_msg=name)
    return best_times(calls, rounds=6, warm_up=0.025 * (threads > 1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=[""], help="the rows whose names have one of these in them")
    parser.add_argument("--on", type=int, nargs="+", metavar="THREADS", help="by default one, and all")
    parser.add_argument("--threads", type=int, help=argparse.SUPPRESS)
    parser.add_argument("--results", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    chosen = [each for each in GOALS + CLIFFS if any(part in each.name for part in options.only)]
    if options.results:
        times: dict[str, dict[str, float]] = {}
        for workload in chosen:
            times[workload.name] = row = measure(workload, options.threads)
            each = ", ".join(f"{name} {duration(seconds)}" for name, seconds in row.items())
            print(f"{label(options.threads)}, {workload.name}: {each}", file=sys.stderr)
        options.results.write_text(json.dumps({"all": times}))
        return
    os.environ["OPENBLAS_THREAD_TIMEOUT"] = "22"  # or its idle threads would spin through the others' turns
    results = {label(n): measure_in_child(n)["all"] for n in options.on or sorted({1, len(os.sched_getaffinity(0))})}
    header = ["workload", "goal", *(cell for threads in results for cell in (threads, "x best peer"))]
    rows = [
        [each.name, f"{each.goal:.1f}", *(cell for times in results.values() for cell in cells(times[each.name]))]
        for each in chosen
    ]
    print_table("Matrix products, against the best peer", header, rows)


if __name__ == "__main__":
    main()

"""The kernels whose IR is kept from each release. `python kernels.py inputs/N` writes it, with that release installed.

Between them they use every kind of `pto_tensor` op, dynamic sizes, strides, control flow and a workspace.
"""

import sys
from pathlib import Path

import ml_dtypes
import numpy as np

import ptoc
from ptoc.embedding import lower, parse, to_text

LEVELS = ("tensor", "tiles", "loops", "scheduled", "ascendc")
Rows = ptoc.Tensor([ptoc.DYNAMIC, ...])


def numbers(*shape, dtype=np.float32):
    return (np.arange(np.prod(shape)) * 7 % 19 - 9).reshape(shape).astype(dtype)


def softmax(x: Rows, out: Rows):
    weights = ptoc.exp(x - ptoc.amax(x, -1, keepdim=True))
    out[:] = weights / ptoc.sum(weights, -1, keepdim=True)


def softmax_case():
    x = numbers(5, 100) / 4
    return [x], np.exp(x) / np.exp(x).sum(-1, keepdims=True)


def running_sum(x: Rows, out: Rows):
    total = ptoc.zeros(x.shape[1:])
    for i in ptoc.loop(x.shape[0]):
        total = x[i] if i % 4 == 0 else total + x[i]
        out[i] = total


def running_sum_case():
    x = numbers(7, 8)
    return [x], np.concatenate([x[:4].cumsum(0), x[4:].cumsum(0)])


def two_stages(x, out):
    out[:] = x - ptoc.amin(ptoc.amax(x, 1, keepdim=True), 0, keepdim=True)


def two_stages_case():
    x = numbers(300, 300) + np.arange(300, dtype=np.float32)[:, None]
    return [x], x - x.max(1).min()


def rearranged(x, out):
    halves = ptoc.concat([x[:, 8:], x[:, :8] * 2], -1)
    ramp = ptoc.expand_clone(ptoc.reshape(ptoc.arange(16), [16, 1]), [16, 4])
    out[:] = ptoc.transpose(halves, 0, 1) + ramp


def rearranged_case():
    x = numbers(4, 32, dtype=np.int32)[:, ::2]
    return [x], np.concatenate([x[:, 8:], x[:, :8] * 2], -1).T + np.arange(16, dtype=np.int32)[:, None]


def selected(x, y, out):
    out[:] = ptoc.cast(ptoc.where(x > y, x * y, ptoc.abs(y)) + 0.5, ptoc.DT_INT16, ptoc.CAST_FLOOR)


def selected_case():
    x, y = numbers(3, 40), numbers(40)[::-1].copy()
    return [x.astype(ml_dtypes.bfloat16), y.astype(ml_dtypes.bfloat16)], np.where(x > y, x * y, abs(y)).astype(np.int16)


def doubled(x, out):
    total = ptoc.mean(ptoc.reshape((x + x)[1::2], [10, 2]), 1)
    for _ in ptoc.loop(3):
        total = total + total
    out[:] = total


def doubled_case():
    x = numbers(40, dtype=ml_dtypes.bfloat16)
    return [x], (x[1::2].astype(float).reshape(10, 2).sum(1) * 8).astype(x.dtype)


CASES = {
    softmax: softmax_case,
    running_sum: running_sum_case,
    two_stages: two_stages_case,
    rearranged: rearranged_case,
    selected: selected_case,
    doubled: doubled_case,
}
"""Each kernel, and a function that gives its inputs and its right output."""


def write(folder):
    folder.mkdir(parents=True)
    for kernel, case in CASES.items():
        inputs, want = case()
        text = ptoc.jit(kernel).emit(*inputs, np.empty_like(want, order="C"), to="tensor")
        for level in LEVELS:
            for arch in ("a3", "a5") if level in ("scheduled", "ascendc") else ("a3",):
                module = lower(parse(text), level, arch)
                (folder / f"{kernel.__name__}.{level}.{arch}.mlir").write_text(to_text(module))


if __name__ == "__main__":
    write(Path(sys.argv[1]))

"""Softmax along the last axis, for any number of rows with one compiled kernel."""

import numpy as np

import ptoc

Rows = ptoc.Tensor([ptoc.DYNAMIC, ...], ptoc.DT_FP32)


@ptoc.jit
def softmax(x: Rows, out: Rows):
    weights = ptoc.exp(x - ptoc.amax(x, -1, keepdim=True))
    out[:] = weights / ptoc.sum(weights, -1, keepdim=True)


def inputs():
    x = np.random.default_rng(0).normal(scale=5, size=(50, 1000)).astype(np.float32)
    return x, np.empty_like(x)


if __name__ == "__main__":
    x, out = inputs()
    softmax(x, out)
    print(out.sum(-1)[:4])

"""GELU in its tanh form. The whole expression becomes one pass over memory."""

import math

import numpy as np

import ptoc


@ptoc.jit
def gelu(x, out):
    inner = math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)
    out[:] = 0.5 * x * (1 + ptoc.tanh(inner))


def inputs():
    x = np.random.default_rng(0).normal(size=(64, 300)).astype(np.float32)
    return x, np.empty_like(x)


if __name__ == "__main__":
    x, out = inputs()
    gelu(x, out)
    print(out[0, :4])

"""NumPy, with every temporary allocated beforehand."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from workloads import EPSILON


def mul_no_nan(x, y, out, _):
    with np.errstate(invalid="ignore"):
        np.multiply(x, y, out)
    np.copyto(out, 0, where=y == 0)


def gelu_tanh(x, out, _):
    np.multiply(x, x, out)
    out *= 0.044715 * math.sqrt(2 / math.pi)
    out += math.sqrt(2 / math.pi)
    out *= x
    np.tanh(out, out)
    out += 1
    out *= x
    out *= 0.5


def swiglu(gate, up, out, _):
    np.negative(gate, out)
    np.exp(out, out)
    out += 1
    np.divide(gate, out, out)
    out *= up


def swiglu_of_halves(gate, up, out, wide):
    for source, converted in zip((gate, up), wide, strict=False):
        np.copyto(converted, source)
    swiglu(*wide, None)
    np.copyto(out, wide[2], casting="unsafe")


def chain(x, y, out, _):
    np.multiply(x, y, out)
    out += x
    out *= 0.5
    out -= y
    np.abs(out, out)
    np.maximum(out, y, out=out)
    out *= x
    out += 1
    np.minimum(out, x, out=out)


def softmax(x, out, column):
    np.subtract(x, x.max(-1, column, True), out)
    np.exp(out, out)
    out *= np.reciprocal(out.sum(-1, None, column, True), column)


def rms_norm(x, weight, out, column):
    np.vecdot(x, x, out=column[:, 0])
    np.multiply(x, (column / x.shape[-1] + EPSILON) ** -0.5, out)
    out *= weight


def variants(function, inputs, out, threads):
    if function == "copy":
        yield partial(np.copyto, out, *inputs)
        pool, parts = ThreadPoolExecutor(threads), [np.array_split(each, threads) for each in (out, *inputs)]
        yield lambda: any(pool.map(np.copyto, *parts)) or None
    elif function in ("add", "exp"):
        yield partial(getattr(np, function), *inputs, out)
    elif out.dtype != np.float32:
        yield partial(swiglu_of_halves, *inputs, out, list(np.zeros((3, *out.shape), np.float32)))
    elif function in globals():
        yield partial(globals()[function], *inputs, out, np.zeros((len(out), 1), np.float32))

"""numba: explicit loops over rows, with every fast-math flag that keeps infinities. It has no halves."""

import math
from functools import cache, partial
from types import FunctionType

import numba
import numpy as np
from numba import float32, prange
from workloads import EPSILON


def copy(x, out):
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = x[i, j]


def add(x, y, out):
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = x[i, j] + y[i, j]


def mul_no_nan(x, y, out):
    for i in prange(out.shape[0]):
        factor = x[i, 0]
        for j in range(out.shape[1]):
            out[i, j] = float32(0) if y[0, j] == 0 else factor * y[0, j]


def exp(x, out):
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = math.exp(x[i, j])


def gelu(x, out):
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = float32(0.5) * x[i, j] * (float32(1) + math.erf(x[i, j] * float32(math.sqrt(0.5))))


def gelu_tanh(x, out):
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            v = x[i, j]
            inner = float32(-2 * math.sqrt(2 / math.pi)) * (v + float32(0.044715) * v * v * v)
            out[i, j] = v / (float32(1) + math.exp(inner))


def swiglu(gate, up, out):
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            out[i, j] = gate[i, j] / (float32(1) + math.exp(-gate[i, j])) * up[i, j]


def chain(x, y, out):
    for i in prange(out.shape[0]):
        for j in range(out.shape[1]):
            a, b = x[i, j], y[i, j]
            out[i, j] = min(max(abs((a * b + a) * float32(0.5) - b), b) * a + float32(1), a)


def softmax(x, out):
    for i in prange(out.shape[0]):
        largest, total = x[i, 0], float32(0)
        for j in range(out.shape[1]):
            largest = max(largest, x[i, j])
        for j in range(out.shape[1]):
            out[i, j] = math.exp(x[i, j] - largest)
            total += out[i, j]
        scale = float32(1) / total
        for j in range(out.shape[1]):
            out[i, j] *= scale


def rms_norm(x, weight, out):
    for i in prange(out.shape[0]):
        total = float32(0)
        for j in range(out.shape[1]):
            total += x[i, j] * x[i, j]
        scale = float32(1 / math.sqrt(total / out.shape[1] + EPSILON))
        for j in range(out.shape[1]):
            out[i, j] = x[i, j] * scale * weight[0, j]


@cache
def _compiled(function: FunctionType, parallel: bool):
    flags = {"nsz", "arcp", "contract", "afn", "reassoc"}
    return numba.njit(function, parallel=parallel, fastmath=flags, error_model="numpy")


def variants(function, inputs, out, threads):
    if out.dtype == np.float32:
        yield from variants_of(globals()[function], inputs, out, threads)


def variants_of(loops, inputs, out, threads):
    for parallel in {False, threads > 1}:
        yield partial(_compiled(loops, parallel), *inputs, out)

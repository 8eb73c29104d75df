"""Python kernels with matrix products, each with inputs and NumPy's result.

Factors are small whole numbers, so every sum is exact. Sizes are ragged, and most take several tiles and panels.
"""

from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np

import ptoc

F32, F16, BF16, I8, I32 = np.float32, np.float16, ml_dtypes.bfloat16, np.int8, np.int32
Matrix = ptoc.Tensor([ptoc.DYNAMIC, ptoc.DYNAMIC])
UNTOUCHED = 77


class Call(NamedTuple):
    inputs: tuple[np.ndarray, ...]
    want: np.ndarray
    tolerance: float = 0

    @property
    def arguments(self):
        return *self.inputs, np.full_like(self.want, UNTOUCHED)

    def check(self, kernel, **keywords):
        kernel(*(arguments := self.arguments), **keywords)
        found, want = (x.astype(np.float64) for x in (arguments[-1], self.want))
        np.testing.assert_allclose(found, want, rtol=0, atol=self.tolerance)


class Case(NamedTuple):
    function: Callable
    calls: Callable[[], list[Call]]
    """One compiled kernel serves them all."""
    stages: str
    """A letter for each: c if it runs on cube cores, v on vector cores, and m if it is mixed."""


CASES: dict[str, Case] = {}


def numbers(dtype, *shapes):
    generator = np.random.default_rng(len(shapes))
    return [generator.integers(-3, 4, shape).astype(dtype) for shape in shapes]


def called(definition, inputs, dtype, tolerance=0):
    wide = (x if x.dtype == I32 else x.astype(np.float64) for x in inputs)
    return Call(tuple(inputs), definition(*wide).astype(dtype), tolerance)


def case(stages, definition, dtype, *inputs, tolerance=0, name=None):
    """Each of `inputs` makes those of one call."""

    def register(function):
        def calls():
            return [called(definition, make(), dtype, tolerance) for make in inputs]

        CASES[name or function.__name__] = Case(function, calls, stages)
        return function

    return register


def of(dtype, *shapes):
    return lambda: numbers(dtype, *shapes)


def product(a, b, out):
    out[:] = ptoc.matmul(a, b, out.dtype)


def _transposed(left, right):
    def transposed(a, b, out):
        out[:] = ptoc.matmul(a, b, out.dtype, a_trans=left, b_trans=right)

    return transposed, lambda a, b: (a.T if left else a) @ (b.T if right else b)


for _type, _sums in (F16, F16), (BF16, F32), (F32, F32), (I8, I32):
    for _form, (_left, _right) in {"nn": (0, 0), "nt": (0, 1), "tn": (1, 0), "tt": (1, 1)}.items():
        _function, _definition = _transposed(bool(_left), bool(_right))
        _inputs = of(_type, (70, 1100)[:: 1 - 2 * _left], (1100, 45)[:: 1 - 2 * _right])
        case("c", _definition, _sums, _inputs, name=f"{np.dtype(_type).name}_{_form}")(_function)

case("c", np.matmul, F32, of(F16, (2, 1, 20, 33), (3, 33, 17)), name="batches")(product)
case("c", np.matmul, BF16, of(BF16, (5, 7, 40), (40, 50)), name="batch_of_rows")(product)
case("c", np.matmul, F32, of(F32, (1, 300), (300, 70)), name="one_row")(product)
case("c", np.matmul, I32, of(I8, (70, 300), (300, 1)), name="one_column")(product)
case("c", np.matmul, F32, of(F16, (3, 66000), (66000, 2)), name="long_rows")(product)

_SIZES = (300, 70, 270), (1, 1, 1), (17, 600, 5), (5, 0, 9), (0, 4, 3), (2, 33, 0)
for _type, _sums in (F16, F32), (F32, F32), (I8, I32):

    @case("c", np.matmul, _sums, *(of(_type, (m, k), (k, n)) for m, k, n in _SIZES), name=f"any_{_type.__name__}")
    def any_sizes(a: Matrix, b: Matrix, out: Matrix):
        out[:] = ptoc.matmul(a, b, out.dtype)


@case("m", lambda a, b, x: a @ b.T + x, F32, *(of(F32, (m, k), (n, k), (m, n)) for m, k, n in _SIZES))
def any_residual(a: Matrix, b: Matrix, x: Matrix, out: Matrix):
    out[:] = a @ b.T + x


@case("c", lambda a, b: a[3:40:2, 5:] @ b[::2, 1:20], F32, of(F32, (41, 30), (50, 24)))
def windows(a, b, out):
    out[:] = a[3:40:2, 5:] @ b[::2, 1:20]


@case("vc", lambda a, b: a[::-1] @ b[:, ::2], BF16, of(BF16, (90, 60), (60, 180)))
def strided(a, b, out):
    out[:] = a[::-1] @ b[:, ::2]


@case("vc", lambda a, b: a @ b.swapaxes(0, 2), F32, of(F32, (3, 70, 32), (64, 32, 3)))
def batch_innermost(a, b: ptoc.Tensor([ptoc.DYNAMIC] * 3), out):
    out[:] = a @ ptoc.transpose(b, 0, 2)


@case("c", lambda a, b: (a @ b).T, F32, of(F32, (40, 30), (30, 50)))
def transposed_result(a, b, out):
    out[:] = (a @ b).T


@case("c", lambda a, b: (a @ b).reshape(20, 3, 24).swapaxes(0, 1), F16, of(F16, (20, 30), (30, 72)))
def heads(a, b, out):
    out[:] = ptoc.transpose((a @ b).reshape([20, 3, 24]), 0, 1)


@case("m", lambda a, b: (a @ b)[:, ::2] - (a @ b)[:, 1::2], F32, of(F32, (9, 30), (30, 16)))
def pairs(a, b, out):
    sums = a @ b
    out[:] = sums[:, ::2] - sums[:, 1::2]


@case("c", lambda a, b: np.maximum(a @ b, 0), BF16, of(BF16, (40, 300), (300, 50)))
def relu(a, b, out):
    out[:] = ptoc.relu(a @ b)


def _with_bias():
    return *numbers(I8, (40, 300), (300, 50)), *numbers(I32, (1, 50))


@case("c", lambda a, b, c: np.clip(np.rint(np.maximum(a @ b + c, 0) * -0.75), -128, 127), I8, _with_bias)
def quantised(a, b, bias, out):
    steps = {"bias_tensor": bias, "relu_type": ptoc.ReLuType.RELU, "scale": -0.75}
    out[:] = ptoc.matmul(a, b, ptoc.DT_INT8, extend_params=steps)


@case("c", lambda a, b: a @ b / 128, F16, of(I8, (40, 300), (300, 50)))
def dequantised(a, b, out):
    out[:] = ptoc.matmul(a, b, ptoc.DT_FP16, extend_params={"scale": 1 / 128})


@case(
    "m",
    lambda a, b: np.where(abs(a @ b) < 64, a @ b * 1024, np.copysign(np.inf, a @ b)),
    F16,
    of(I8, (9, 300), (300, 20)),
)
def overflowing(a, b, out):
    out[:] = ptoc.matmul(a, b, ptoc.DT_FP16, extend_params={"scale": 1024.0})


@case("m", lambda a, b, r, c: (a @ b) * r + c, F16, of(F16, (600, 20), (20, 500), (600, 1), (500,)))
def scaled_and_shifted(a, b, rows, columns, out):
    out[:] = (a @ b) * rows + columns


@case("m", lambda a: np.tril(a @ a.swapaxes(1, 2)), F32, of(F32, (3, 150, 20)))
def causal(a, out):
    out[:] = ptoc.tril(a @ a.mT)


@case("m", lambda x, g, u: np.maximum(x @ g.T, 1) * (x @ u.T), F32, of(F32, (130, 200), (300, 200), (300, 200)))
def gated(x, gate, up, out):
    out[:] = ptoc.maximum(x @ gate.T, 1) * (x @ up.T)


@case("vcc", lambda a, b: (a + 1) @ b.T @ b, F32, of(BF16, (200, 24), (30, 24)))
def chained(a, b, out):
    out[:] = ptoc.matmul((a + 1) @ b.T, b, ptoc.DT_FP32)


@case("cv", lambda a, b: a @ b - (a @ b).max(1, keepdims=True), F32, of(F32, (100, 24), (24, 90)))
def reduced_after(a, b, out):
    sums = a @ b
    out[:] = sums - ptoc.amax(sums, 1, True)


@case("m", lambda a, b, x: np.concatenate([a @ b, -x]), F32, of(F32, (100, 24), (24, 90), (400, 90)))
def beside_other_work(a, b, x, out):
    out[:100] = a @ b
    out[100:] = -x


@case("m", lambda a, b: a @ b + 1, F32, *(of(F32, (m, 40), (40, 300)) for m in (70, 3)))
def loop_over_rows(a: ptoc.Tensor([ptoc.DYNAMIC, ...]), b, out: ptoc.Tensor([ptoc.DYNAMIC, ...])):
    for row in ptoc.loop(0, len(a), 32):
        out[row : row + 32] = a[row : row + 32] @ b + 1


@case("m", np.matmul, F32, *(of(F32, (70, k), (k, 80)) for k in (100, 7)))
def loop_over_depth(a: ptoc.Tensor([70, ptoc.DYNAMIC]), b: ptoc.Tensor([ptoc.DYNAMIC, 80]), out):
    for k in ptoc.loop(0, len(b), 32):
        part = ptoc.view(a, [70, 32], [0, k]) @ ptoc.view(b, [32, 80], [k, 0])
        if k == 0:
            out[:] = part
        else:
            out[:] = out + part


def _chosen_by_data():
    return *numbers(F32, (3, 20, 20)), np.int32([2, 0, -1, 1])


@case("m", lambda a, picks: np.stack([a[i] @ a[0] if i >= 0 else a[1] for i in picks]), F32, _chosen_by_data)
def branch_on_data(a, picks, out):
    for n in ptoc.loop(len(picks)):
        if picks[n] >= 0:
            out[n] = a[picks[n]] @ a[0]
        else:
            out[n] = a[1]


def _with_scores():
    return *numbers(F32, (2, 20, 30), (3, 30, 20)), np.float32([[1, 5, 2], [3, 0, 1]])


@case("m", lambda x, experts, scores: x @ experts[scores.argmax(1)], F32, _with_scores)
def chosen_expert(x, experts, scores, out):
    for row in ptoc.loop(len(x)):
        out[row] = x[row] @ experts[ptoc.argmax(scores[row], 0, True)[0]]


def _attention(q, k, v):
    weights = np.exp((scores := q @ k.swapaxes(1, 2) / 16) - scores.max(2, keepdims=True))
    return weights @ v / weights.sum(2, keepdims=True)


@case("m", _attention, F32, of(F16, (2, 70, 32), (2, 200, 32), (2, 200, 32)), tolerance=2e-3)
def flash_attention(q, k, v, out):
    for head in ptoc.loop(len(q)):
        top, total, sums = ptoc.full([70, 1], -1e30, ptoc.DT_FP32), ptoc.zeros([70, 1]), ptoc.zeros([70, 32])
        for key in ptoc.loop(0, 200, 96):
            scores = ptoc.matmul(q[head], k[head, key : key + 96], ptoc.DT_FP32, b_trans=True) / 16
            higher = ptoc.maximum(top, ptoc.amax(scores, 1, True))
            weights, fading = ptoc.exp(scores - higher), ptoc.exp(top - higher)
            part = ptoc.matmul(ptoc.cast(weights, ptoc.DT_FP16), v[head, key : key + 96], ptoc.DT_FP32)
            top, total, sums = higher, total * fading + ptoc.sum(weights, 1, True), sums * fading + part
        out[head] = sums / total

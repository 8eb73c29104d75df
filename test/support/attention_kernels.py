"""Spellings of attention and other chains of products, each with NumPy's result.

A case is made for a number of queries and keys. It writes its first result to `out`, and any other to `extra`.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import ml_dtypes
import numpy as np

import ptoc

DEPTH, SCALE = 8, 0.25
Rows = ptoc.Tensor([ptoc.DYNAMIC, DEPTH])
Heads = ptoc.Tensor([ptoc.DYNAMIC, ptoc.DYNAMIC, DEPTH])
Matrix = ptoc.Tensor([ptoc.DYNAMIC, ptoc.DYNAMIC])


class Case(NamedTuple):
    function: Callable
    definition: Callable
    shapes: Callable[[int, int], list[tuple[int, ...]]]
    dtype: type
    tolerance: float

    def inputs(self, queries, keys):
        generator = np.random.default_rng(queries)
        return [generator.standard_normal(shape, "f").astype(self.dtype) for shape in self.shapes(queries, keys)]

    def arguments(self, queries, keys):
        """And the expected results."""
        inputs = self.inputs(queries, keys)
        results = self.definition(*(x.astype(np.float64) for x in inputs))
        results = results if isinstance(results, tuple) else (results,)
        return [*inputs, *(np.full(result.shape, 77, self.dtype) for result in results)], results

    def check(self, kernel, queries, keys, **keywords):
        arguments, results = self.arguments(queries, keys)
        kernel(*arguments, **keywords)
        for found, want in zip(arguments[-len(results) :], results, strict=True):
            np.testing.assert_allclose(found.astype(np.float64), want, rtol=self.tolerance, atol=self.tolerance)


CASES: dict[str, Case] = {}


def one_head(m, n):
    return [(m, DEPTH), (n, DEPTH), (n, DEPTH)]


def two_heads(m, n):
    return [(2, *shape) for shape in one_head(m, n)]


def case(definition, shapes=one_head, dtype=np.float32, tolerance=1e-5, name=None):
    def register(function):
        CASES[name or function.__name__] = Case(function, definition, shapes, dtype, tolerance)
        return function

    return register


def softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True, initial=-np.inf))
    return weights / weights.sum(-1, keepdims=True)


def attention(q, k, v, bias=0):
    return softmax(q @ k.mT * SCALE + bias) @ v


def causal_attention(q, k, v):
    return attention(q, k, v, np.where(np.tri(q.shape[-2], k.shape[-2]), 0, -np.inf))


@case(attention, two_heads, ml_dtypes.bfloat16, 3e-2, "bf16")
@case(attention, two_heads, np.float16, 4e-3, "f16")
@case(attention)
def plain(q, k, v, out):
    out[:] = ptoc.softmax(q @ k.mT * SCALE, -1) @ v


@case(attention, two_heads)
def dynamic(q: Heads, k: Heads, v: Heads, out: Heads):
    out[:] = ptoc.softmax(q @ k.mT * SCALE, -1) @ v


@case(attention, two_heads)
def in_a_loop(q, k, v, out):
    for head in ptoc.loop(len(q)):
        out[head] = ptoc.softmax((q[head] * SCALE) @ k[head].T, -1) @ v[head]


@case(attention, lambda m, n: [*one_head(m, n), (m, n)])
def added_mask(q: Rows, k: Rows, v: Rows, mask: Matrix, out: Rows):
    out[:] = ptoc.softmax(mask + q @ k.T * SCALE, -1) @ v


@case(causal_attention)
def selected_mask(q, k, v, out):
    allowed = ptoc.tril(ptoc.ones([len(q), len(k)])) > 0
    out[:] = ptoc.softmax(ptoc.where(allowed, q @ k.T * SCALE, -math.inf), -1) @ v


def _with_logarithm(q, k, v):
    return causal_attention(q, k, v), np.log(np.tril(np.exp(q @ k.T * SCALE)).sum(1))


@case(_with_logarithm)
def by_hand(q: Rows, k: Rows, v: Rows, out: Rows, extra: ptoc.Tensor([ptoc.DYNAMIC])):
    scores = ptoc.where(ptoc.arange(len(k)) <= ptoc.arange(len(q))[:, None], q @ k.T * SCALE, -math.inf)
    top = ptoc.amax(scores, 1)
    weights = ptoc.exp(scores - top[:, None])
    total = ptoc.sum(weights, 1)
    extra[:] = top + ptoc.log(total)
    out[:] = weights @ v / total[:, None]


def _grouped(q, k, v):
    heads = attention(q.reshape(len(q), 4, DEPTH).swapaxes(0, 1), k.repeat(2, 0), v.repeat(2, 0))
    return heads.swapaxes(0, 1).reshape(q.shape)


@case(_grouped, lambda m, n: [(m, 4 * DEPTH), *two_heads(m, n)[1:]])
def grouped(q, k, v, out):
    heads = ptoc.permute(q.reshape([len(q), 2, 2, DEPTH]), [1, 2, 0, 3])
    results = ptoc.softmax(heads @ k[:, None].mT * SCALE, -1) @ v[:, None]
    out[:] = ptoc.transpose(results.reshape([4, len(q), DEPTH]), 0, 1).reshape(q.shape)


@case(lambda q, k, v: attention(q, k, v, q @ v.T))
def two_terms(q, k, v, out):
    out[:] = ptoc.softmax(q @ k.T * SCALE + q @ v.T, -1) @ v


@case(lambda q, k, v: attention(q, k, v) @ v[:DEPTH])
def projected(q, k, v, out):
    out[:] = ptoc.softmax(q @ k.T * SCALE, -1) @ v @ v[:DEPTH]


@case(
    lambda q, k, v, w: attention(q @ w / 8, k, v),
    lambda m, n: [(m, DEPTH), (n, 8 * DEPTH), (n, DEPTH), (DEPTH, 8 * DEPTH)],
)
def after_a_projection(q, k, v, w, out):
    out[:] = ptoc.softmax((q @ w / 8) @ k.T * SCALE, -1) @ v


@case(lambda q, k, v: attention(attention(q, k, v), k, v))
def two_layers(q, k, v, out):
    for _ in range(2):
        q = ptoc.softmax(q @ k.T * SCALE, -1) @ v
    out[:] = q


@case(lambda q, k, v: attention(q, k, v).T)
def keys_first(q, k, v, out):
    out[:] = v.T @ ptoc.softmax(ptoc.transpose(q @ k.T, 0, 1) * SCALE, 0)


@case(lambda q, k, v: np.tanh(q @ k.T) @ v, tolerance=2e-4)
def without_softmax(q, k, v, out):
    out[:] = ptoc.tanh(q @ k.T) @ v


@case(lambda q, k, v: softmax(np.concatenate([q @ k.T, q[:, :1]], 1))[:, :-1] @ v)
def with_sink(q, k, v, out):
    out[:] = ptoc.softmax(ptoc.concat([q @ k.T, q[:, :1]], 1), -1)[:, :-1] @ v


@case(lambda q, k, v: (attention(q, k, v), softmax(q @ k.T * SCALE)))
def weights_too(q, k, v, out, extra):
    extra[:] = weights = ptoc.softmax(q @ k.T * SCALE, -1)
    out[:] = weights @ v

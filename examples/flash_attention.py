"""Causal attention, one tile of scores at a time. Each block of queries keeps a running maximum, sum and output."""

import numpy as np

import ptoc
from ptoc import DT_FP16, DT_FP32, DYNAMIC, STATIC, Tensor

BLOCK = 64
Heads = Tensor([STATIC, DYNAMIC, STATIC], DT_FP16)


@ptoc.jit
def flash_attention(q: Heads, k: Heads, v: Heads, out: Heads):
    heads, length, depth = q.shape
    for head in ptoc.loop(heads):
        for row in ptoc.loop(0, length, BLOCK):
            queries = ptoc.view(q[head], [BLOCK, depth], [row, 0])
            top = ptoc.full([BLOCK, 1], -np.inf)
            total, result = ptoc.zeros(BLOCK, 1), ptoc.zeros(BLOCK, depth)
            for column in ptoc.loop(0, row + 1, BLOCK):
                keys, values = (ptoc.view(x[head], [BLOCK, depth], [column, 0]) for x in (k, v))
                scores = ptoc.matmul(queries, keys, DT_FP32, b_trans=True) * depth**-0.5
                is_past = ptoc.arange(BLOCK) <= (ptoc.arange(BLOCK) + (row - column))[:, None]
                scores = ptoc.where(is_past, scores, -np.inf)
                new_top = ptoc.maximum(top, ptoc.amax(scores, -1, keepdim=True))
                weights, decay = ptoc.exp(scores - new_top), ptoc.exp(top - new_top)
                total[:] = total * decay + ptoc.sum(weights, -1, keepdim=True)
                result[:] = result * decay + ptoc.matmul(ptoc.cast(weights, DT_FP16), values, DT_FP32)
                top[:] = new_top
            out[head, row : row + BLOCK] = ptoc.cast(result / total, DT_FP16)


def inputs():
    q, k, v = np.random.default_rng(0).normal(size=(3, 2, 150, 32)).astype(np.float16)
    return q, k, v, np.empty_like(q)


if __name__ == "__main__":
    q, k, v, out = inputs()
    flash_attention(q, k, v, out)
    print(out[0, -1, :4])

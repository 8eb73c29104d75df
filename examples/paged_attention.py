"""One step of decoding, where a sequence's keys and values lie in pages that a table lists.

The heads share their keys and values. Lengths and pages are read as the kernel runs, so new ones compile nothing.
"""

import numpy as np

import ptoc
from ptoc import DT_FP16, DT_FP32, DT_INT32, DYNAMIC, Tensor

PAGE = 32
Rows = Tensor([DYNAMIC, ...], DT_FP16)
Integers = Tensor([DYNAMIC, ...], DT_INT32)


@ptoc.jit
def paged_attention(q: Rows, key_cache: Rows, value_cache: Rows, table: Integers, lengths: Integers, out: Rows):
    sequences, heads, depth = q.shape
    for b in ptoc.loop(sequences):
        top, total, result = ptoc.full([heads, 1], -np.inf), ptoc.zeros(heads, 1), ptoc.zeros(heads, depth)
        for page in ptoc.loop(ptoc.ceildiv(lengths[b], PAGE)):
            start, count = table[b, page] * PAGE, min(lengths[b] - page * PAGE, PAGE)
            keys, values = (ptoc.view(x, [PAGE, depth], [start, 0], [count, depth]) for x in (key_cache, value_cache))
            scores = ptoc.matmul(q[b], keys, DT_FP32, b_trans=True) * depth**-0.5
            new_top = ptoc.maximum(top, ptoc.amax(scores, -1, keepdim=True))
            weights, decay = ptoc.exp(scores - new_top), ptoc.exp(top - new_top)
            total = total * decay + ptoc.sum(weights, -1, keepdim=True)
            result = result * decay + ptoc.matmul(ptoc.cast(weights, DT_FP16), values, DT_FP32)
            top = new_top
        out[b] = ptoc.cast(result / total, DT_FP16)


def inputs():
    random = np.random.default_rng(0)
    q, (keys, values) = (random.normal(size=shape).astype(np.float16) for shape in ((3, 8, 64), (2, 8 * PAGE, 64)))
    table, lengths = np.int32([[5, 0, 7], [2, -1, -1], [6, 1, -1]]), np.int32([70, 1, 64])
    keys[7 * PAGE + 6 :] = values[7 * PAGE + 6 :] = np.nan  # the unused end of a page is never read
    return q, keys, values, table, lengths, np.empty_like(q)


if __name__ == "__main__":
    *given, out = inputs()
    paged_attention(*given, out)
    print(out[0, 0, :4])

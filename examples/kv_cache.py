"""A paged KV cache: writes each new token's key to its slot, and reads a sequence's keys back through its pages.

Both cost what the tokens do, however large the cache is.
"""

import numpy as np

import ptoc

PAGE = 16
Tokens = ptoc.Tensor([ptoc.DYNAMIC, ...], ptoc.DT_FP16)
Integers = ptoc.Tensor([ptoc.DYNAMIC], ptoc.DT_INT32)


def slots(pages, positions):
    return pages[positions // PAGE] * PAGE + positions % PAGE


@ptoc.jit
def kv_cache(cache: Tokens, pages: Integers, positions: Integers, keys: Tokens, history: Tokens):
    cache[slots(pages, positions)] = keys
    history[:] = cache[slots(pages, ptoc.arange(history.shape[0]))]


def inputs():
    random = np.random.default_rng(0)
    cache, keys = (random.normal(size=(tokens, 2, 64)).astype(np.float16) for tokens in (8 * PAGE, 3))
    pages, positions = np.array([5, 0, 7], np.int32), np.array([31, 32, 33], np.int32)
    return cache, pages, positions, keys, np.empty((34, 2, 64), np.float16)


if __name__ == "__main__":
    cache, pages, positions, keys, history = inputs()
    kv_cache(cache, pages, positions, keys, history)
    print(history[-1, 0, :4], keys[-1, 0, :4])

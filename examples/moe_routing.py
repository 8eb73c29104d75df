"""Routes each token to its best experts, and lists the (token, choice) pairs expert by expert, for the dispatch."""

import numpy as np

import ptoc

CHOICES = 4
Tokens = ptoc.Tensor([ptoc.DYNAMIC, ...])


@ptoc.jit
def moe_routing(logits: Tokens, weights: Tokens, experts: Tokens, dispatch: Tokens, ends):
    best, chosen = ptoc.topk(logits, CHOICES)
    weights[:] = ptoc.softmax(best, -1)
    experts[:] = chosen
    pairs = ptoc.reshape(experts, [-1])
    dispatch[:] = ptoc.argsort(pairs)  # it is stable, so each expert gets its tokens in order
    loads = ptoc.sum(ptoc.one_hot(pairs, logits.shape[1]), 0)
    ends[:] = ptoc.cast(ptoc.cumsum(loads, 0), ptoc.DT_INT32)


def inputs():
    tokens, experts = 30, 16
    logits = np.random.default_rng(0).standard_normal((tokens, experts), np.float32)
    indices = (np.zeros(shape, np.int32) for shape in ((tokens, CHOICES), tokens * CHOICES, experts))
    return logits, np.zeros((tokens, CHOICES), np.float32), *indices


if __name__ == "__main__":
    moe_routing(*(arrays := inputs()))
    print(arrays[-1])

"""Draws a token for each row of logits, from among the 50 most likely. The random numbers are an argument."""

import numpy as np

import ptoc

K = 50
TEMPERATURE = 0.8


@ptoc.jit
def top_k_sampling(logits, uniform, tokens):
    best, candidates = ptoc.topk(logits, K)
    running = ptoc.cumsum(ptoc.exp((best - best[:, :1]) / TEMPERATURE), -1)
    # The draw falls on the first candidate at which the running weight reaches its share of the total.
    choice = ptoc.argmax(running >= uniform * ptoc.amax(running, -1, keepdim=True), -1, keepdim=True)
    tokens[:] = ptoc.gather(candidates, -1, choice)


def inputs():
    random = np.random.default_rng(0)
    return random.standard_normal((4, 5000), np.float32), random.random((4, 1), np.float32), np.zeros((4, 1), np.int32)


if __name__ == "__main__":
    logits, uniform, tokens = inputs()
    top_k_sampling(logits, uniform, tokens)
    print(tokens[:, 0])

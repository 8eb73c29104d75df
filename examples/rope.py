"""Rotary position embedding on [tokens, heads, size]. Slices, `unsqueeze` and `concat` copy nothing."""

import numpy as np

import ptoc

Tokens = ptoc.Tensor([ptoc.DYNAMIC, ...], ptoc.DT_FP32)


@ptoc.jit
def rope(x: Tokens, cos: Tokens, sin: Tokens, out: Tokens):
    half = x.shape[-1] // 2
    first, second = x[..., :half], x[..., half:]
    cos, sin = ptoc.unsqueeze(cos, 1), ptoc.unsqueeze(sin, 1)
    out[:] = ptoc.concat([first * cos - second * sin, second * cos + first * sin], dim=-1)


def inputs():
    x = np.random.default_rng(0).normal(size=(33, 8, 64)).astype(np.float32)
    angles = np.outer(np.arange(33), 10000 ** -np.linspace(0, 1, 32, endpoint=False)).astype(np.float32)
    return x, np.cos(angles), np.sin(angles), np.empty_like(x)


if __name__ == "__main__":
    x, cos, sin, out = inputs()
    rope(x, cos, sin, out)
    print(out[1, 0, :4])

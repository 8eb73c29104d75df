"""RMS norm after a residual connection, in f16. It has two results, and one replaces an input."""

import numpy as np

import ptoc


@ptoc.jit
def rms_norm(x, residual, gamma, out):
    total = x + residual
    residual[:] = total
    out[:] = ptoc.rms_norm(total, gamma, epsilon=1e-6)


def inputs():
    generator = np.random.default_rng(0)
    x, residual = generator.normal(size=(2, 70, 1024)).astype(np.float16)
    return x, residual, generator.normal(size=1024).astype(np.float16), np.empty_like(x)


if __name__ == "__main__":
    x, residual, gamma, out = inputs()
    rms_norm(x, residual, gamma, out)
    print(out[0, :4])

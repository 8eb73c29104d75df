"""Layer norm, with a helper function and a keyword argument. Each row is read once."""

import numpy as np

import ptoc


def standardised(x, epsilon):
    centred = x - ptoc.mean(x, -1, keepdim=True)
    return centred * ptoc.rsqrt(ptoc.mean(centred * centred, -1, keepdim=True) + epsilon)


@ptoc.jit
def layer_norm(x, gamma, beta, out, epsilon=1e-5):
    out[:] = standardised(x, epsilon) * gamma + beta


def inputs():
    generator = np.random.default_rng(0)
    x = generator.normal(3, 2, (4, 25, 768)).astype(np.float32)
    gamma, beta = generator.normal(size=(2, 768)).astype(np.float32)
    return x, gamma, beta, np.empty_like(x)


if __name__ == "__main__":
    x, gamma, beta, out = inputs()
    layer_norm(x, gamma, beta, out, epsilon=1e-6)
    print(out[0, 0, :4])

"""One step of Adam, in place.

The settings are compile-time values. The step number is a tensor, so that a new one compiles nothing.
"""

from dataclasses import dataclass

import numpy as np

import ptoc


@dataclass(frozen=True)
class Settings:
    rate: float = 1e-3
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8


DEFAULTS = Settings()


@ptoc.jit
def adam(weights, gradient, mean, variance, step, settings=DEFAULTS):
    new_mean = settings.beta1 * mean + (1 - settings.beta1) * gradient
    new_variance = settings.beta2 * variance + (1 - settings.beta2) * gradient**2
    spread = ptoc.sqrt(new_variance / (1 - settings.beta2**step)) + settings.epsilon
    weights[:] -= settings.rate / (1 - settings.beta1**step) * new_mean / spread
    mean[:], variance[:] = new_mean, new_variance


def inputs():
    weights, gradient, mean, root = np.random.default_rng(0).normal(size=(4, 20_001)).astype(np.float32)
    return weights, gradient, mean, root * root, np.array(7, np.float32)


if __name__ == "__main__":
    weights, *others = inputs()
    adam(weights, *others, settings=Settings(rate=0.1))
    print(weights[:4])

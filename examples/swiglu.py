"""SwiGLU in bf16. It is computed in f32 and rounded once, at the store."""

import numpy as np
from ml_dtypes import bfloat16

import ptoc


@ptoc.jit
def swiglu(gate, up, out):
    out[:] = gate * ptoc.sigmoid(gate) * up


def inputs():
    gate, up = np.random.default_rng(0).normal(size=(2, 48, 1000)).astype(bfloat16)
    return gate, up, np.empty_like(gate)


if __name__ == "__main__":
    gate, up, out = inputs()
    swiglu(gate, up, out)
    print(out[0, :4])

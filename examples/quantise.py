"""Symmetric int8 quantisation with one scale for each row."""

import numpy as np

import ptoc


@ptoc.jit
def quantise(x, values, scales):
    scale = ptoc.maximum(ptoc.amax(abs(x), -1, keepdim=True), 1e-12) / 127
    values[:] = ptoc.cast(x / scale, ptoc.DT_INT8, ptoc.CastMode.CAST_RINT, ptoc.SaturationMode.ON)
    scales[:] = scale


def inputs():
    x = np.random.default_rng(0).normal(size=(90, 500)).astype(np.float32)
    x[3] = 0
    return x, np.empty(x.shape, np.int8), np.empty((90, 1), np.float32)


if __name__ == "__main__":
    x, values, scales = inputs()
    quantise(x, values, scales)
    print(values[0, :4], scales[0])

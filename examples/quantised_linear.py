"""A linear layer in int8, with a scale for each token and for each output channel. The sums are exact, in i32."""

import numpy as np

import ptoc
from ptoc import DT_FP16, DT_FP32, DT_INT8, DYNAMIC, Tensor

Tokens = Tensor([DYNAMIC, ...], DT_FP16)


@ptoc.jit
def quantised_linear(x: Tokens, weights: Tensor([], DT_INT8), weight_scales, bias, out: Tokens):
    wide = ptoc.cast(x, DT_FP32)
    scales = ptoc.maximum(ptoc.amax(abs(wide), -1, keepdim=True), 1e-12) / 127
    sums = ptoc.matmul(ptoc.cast(wide / scales, DT_INT8, ptoc.CAST_RINT), weights, b_trans=True)
    out[:] = ptoc.cast(ptoc.cast(sums, DT_FP32) * scales * weight_scales + bias, DT_FP16)


def inputs():
    random = np.random.default_rng(0)
    x, weights = random.normal(size=(21, 200)).astype(np.float16), random.integers(-127, 128, (72, 200), np.int8)
    weight_scales, bias = random.uniform(1e-3, 2e-3, 72).astype(np.float32), random.normal(size=72).astype(np.float32)
    return x, weights, weight_scales, bias, np.empty((21, 72), np.float16)


if __name__ == "__main__":
    *given, out = inputs()
    quantised_linear(*given, out)
    print(out[0, :4])

"""Kernels that pad, mask, interleave, quantise and reinterpret, for the tests of the two emitters."""

import numpy as np
from ml_dtypes import bfloat16

import ptoc
from support.layouts import awkward

_X = np.linspace(-200, 200, 6 * 40, dtype=np.float32).reshape(6, 40)
_HALVES, _BYTES = awkward((6, 40), np.float16), awkward((6, 40), np.int8)

CASES = {
    "pad": (lambda x: x.pad((0, 3, 0, 1), value=2), _HALVES, np.pad(_HALVES, ((0, 1), (0, 3)), constant_values=2)),
    "tril": (lambda x: x.tril(3), _HALVES, np.tril(_HALVES, 3)),
    "triu": (lambda x: x.triu(-1), _X, np.triu(_X, -1)),
    "gathermask": (lambda x: x.gathermask(4), _X, _X[:, 1::4]),
    "interleave": (lambda x: x.interleave(x[::-1])[1], _X, np.dstack([_X, _X[::-1]]).reshape(6, 80)[:, 40:]),
    "quantize": (lambda x: x.quantize(0.75, ptoc.DT_INT8, -1), _X, np.rint(_X * 0.75).clip(-128, 127).astype("i1")),
    "pack": (lambda x: x.pack(), _X, _X.ravel().view(np.uint8)),
    "as_bf16": (lambda x: x.unpack(ptoc.DT_BF16), _BYTES, _BYTES.ravel().view(bfloat16)),
    "as_i32": (lambda x: x.unpack(ptoc.DT_INT32), _X, _X.ravel().view(np.int32)),
}
"""A function, its operand and its result."""


def tile_text(name, arch):
    function, x, expected = CASES[name]

    @ptoc.jit
    def kernel(x, out):
        out[:] = function(x)

    return kernel.emit(x, np.zeros(expected.shape, expected.dtype), to="tiles", arch=arch)

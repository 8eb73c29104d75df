"""`tquant` and `tdequant` give NumPy's bits on every target."""

import numpy as np
import pytest

from ptoc.dialects import pto
from ptoc.dialects.elements.types import F16, F32, I8, I16, U8
from ptoc.dialects.pto import Layout, QuantType
from support.everywhere import Kernels, everywhere
from support.ordering_programs import loaded, start

SHAPE, VALID = (16, 96), (11, 77)
CASES = {
    "symmetric": (QuantType.SYMMETRIC, F32, I8, Layout.COL_MAJOR),
    "symmetric into unsigned bytes": (QuantType.SYMMETRIC, F16, U8, Layout.ROW_MAJOR),
    "asymmetric": (QuantType.ASYMMETRIC, F32, U8, Layout.COL_MAJOR),
    "back from i8": (None, I8, F32, Layout.COL_MAJOR),
    "back from i16, with a block for each row": (None, I16, F32, Layout.ROW_MAJOR),
    "back from ui8 to f16": (None, U8, F16, Layout.COL_MAJOR),
}


def kernel_of(kind, source, result, layout):
    real = source if kind else result
    module, b = start(a=source, scale=real, offset=real, rows=int, out=result)
    a, scale, offset, rows, out = b.parameters
    shape = SHAPE[0], 1 if layout is Layout.COL_MAJOR else 32 // real.size
    columns = [loaded(b, each, shape, (rows, shape[1]), layout) for each in (scale, offset)]
    ins, dst = [loaded(b, a, SHAPE, (rows, VALID[1])), *columns], b.tile(result, SHAPE, (rows, VALID[1]))
    if kind is None:
        b.compute(pto.TDequantOp, ins, dst)
    else:
        b.compute(pto.TQuantOp, ins[: 2 + (kind is QuantType.ASYMMETRIC)], dst, {"quant_type": pto.QuantTypeAttr(kind)})
    b.store(dst, b.view(out, SHAPE), [0, 0])
    return module


KERNELS = Kernels({name: kernel_of(*case) for name, case in CASES.items()})


def quantised(kind, a, scale, offset):
    scaled, (low, high) = a.astype(np.float32) * scale.astype(np.float32), (-128, 127)
    if kind is QuantType.ASYMMETRIC:
        scaled, (low, high) = scaled + offset, (0, 255)
    return np.nan_to_num(np.clip(np.rint(scaled), low, high)).astype(int)


@everywhere
@pytest.mark.parametrize("name", CASES)
def test_like_numpy(name, place):
    (kind, source, result, layout), rng = CASES[name], np.random.default_rng(1)
    real = source if kind else result
    shape = SHAPE[0], 1 if layout is Layout.COL_MAJOR else 32 // real.size
    scale, offset = (rng.choice(pool, shape).astype(real.numpy) for pool in ([1, 0.5, -0.3, 2.7], [0, 100, -3.25]))
    if kind is None:
        a = rng.integers(source.lowest, source.highest, SHAPE, source.numpy, endpoint=True)
        wanted = (a.astype(real.numpy) - offset[:, :1]) * scale[:, :1]
    else:
        a = (rng.integers(-600, 600, SHAPE) / 2).astype(source.numpy)
        # The last two would round the other way through f16.
        a[:, :6], scale[0] = [np.nan, np.inf, -np.inf, -0.0, 100.51, 101.49], 1
        wanted = quantised(kind, a, scale[:, :1], offset[:, :1])
    expected = (out := np.ones(SHAPE, result.numpy)).copy()
    expected[: VALID[0], : VALID[1]] = wanted[: VALID[0], : VALID[1]]
    KERNELS.at(place, name)(a, scale, offset, VALID[0], out)
    np.testing.assert_array_equal(out, expected)

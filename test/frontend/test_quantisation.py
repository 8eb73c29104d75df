"""`quantize` and `dequantize`, against NumPy."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import ptoc
from support.layouts import DYNAMIC, assert_gives, assert_identical, awkward, by_turns, refusal
from support.targets import on_every_target


def quantized(scaled, dtype):
    return np.clip(np.rint(np.nan_to_num(scaled)), np.iinfo(dtype).min, np.iinfo(dtype).max).astype(dtype)


def per_line(shape, axis):
    scale, zero = np.random.default_rng(2).uniform(0.5, 4, (2, *np.delete(shape, axis))).astype(np.float32)
    return scale, zero * 30


@by_turns("case", [((2, 5, 37), -1), ((2, 5, 37), 1), ((9,), 0), ((0, 4), -2)])
def test_quantize(target, case):
    shape, axis = case

    def function(x, scale, zero):
        return ptoc.quantize(x, scale, ptoc.DT_INT8, axis), ptoc.quantize(x, scale, ptoc.DT_UINT8, axis, zero)

    x, (scale, zero) = awkward(shape)[..., ::-1], per_line(shape, axis)
    scaled = x * np.expand_dims(scale, axis)
    expected = quantized(scaled, np.int8), quantized(scaled + np.expand_dims(zero, axis), np.uint8)
    assert_gives(target, function, expected, x, np.asarray(scale), np.asarray(zero))


@by_turns("dtype", [np.float16, bfloat16])
def test_ties_go_to_even_and_half_types_work_in_f32(target, dtype):
    x = np.arange(-8, 200).astype(dtype)
    expected = quantized(x.astype("f4") * 0.5, np.int8), quantized(x.astype("f4") * 301, np.int16)
    assert_gives(target, lambda x: (x.quantize(0.5, ptoc.DT_INT8, 0), x.quantize(301, ptoc.DT_INT16, 0)), expected, x)


@by_turns("case", [("i1", -1), ("u1", -2), ("i2", -1)])
def test_dequantize(target, case):
    dtype, axis = case

    def function(x, scale, zero):
        return x.dequantize(scale, ptoc.DT_FP32, axis, zero), x.dequantize(scale.unsqueeze(axis), ptoc.DT_BF16, axis)

    x, (scale, zero) = awkward((2, 5, 37), dtype), per_line((2, 5, 37), axis)
    factor = np.expand_dims(scale, axis)
    expected = (x + np.expand_dims(zero, axis)) * factor, (x * factor).astype(bfloat16)
    assert_gives(target, function, expected, x, scale, zero)


@on_every_target
def test_the_tiles_of_a_loop_with_no_zero_points(target):
    @ptoc.jit
    def kernel(x: DYNAMIC, scale, absent, out: DYNAMIC):
        for i in ptoc.loop(ptoc.ceildiv(x.shape[0], 4)):
            tile, own = ptoc.view(x, [4, 8], [i * 4, 0]), ptoc.view(scale, [4], [i * 4])
            ptoc.assemble(ptoc.dequantize(tile, own, ptoc.DT_FP32, -1, absent), [i * 4, 0], out)

    x, (scale, _) = awkward((9, 7), np.int8), per_line((9, 7), -1)
    target.run(kernel, x, scale, np.zeros(0, np.float32), out := np.zeros((9, 7), np.float32))
    assert_identical(out, x * scale[:, None])


@on_every_target
def test_a_scale_for_each_token_in_one_pass(target):
    @ptoc.jit
    def kernel(x: DYNAMIC, out: DYNAMIC):
        out[:] = ptoc.quantize(x, 127 / ptoc.amax(abs(x), -1), ptoc.DT_INT8, -1)

    for shape in (3, 50), (9, 7):
        x = np.random.default_rng(0).standard_normal(shape, np.float32)
        target.run(kernel, x, out := np.zeros(shape, np.int8))
        assert_identical(out, quantized(x * (127 / abs(x).max(-1, keepdims=True)), np.int8))
    assert "workspaces = []" in kernel.emit(x, out, to="tiles")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.quantize(x[0], ptoc.DT_INT8, -1), "needs its scale in the shape [4], but got [6]"),
        (lambda x: x.dequantize(1, ptoc.DT_FP32, 0, x), "needs its zero_points in the shape [6], but got [4, 6]"),
        (lambda x: x.quantize(1, ptoc.DT_FP16, 0), "quantize gives integers"),
        (lambda x: x.dequantize(1, ptoc.DT_INT8, 0), "dequantize gives floats"),
        (lambda x: x.quantize(1, ptoc.DT_INT8, 2), "axis 2 is out of range"),
    ],
)
def test_refusals(function, message):
    assert message in refusal(function, awkward((4, 6)))

"""`view(dtype=)`, `pack` and `unpack`, against NumPy's views."""

import numpy as np
import pytest
from ml_dtypes import bfloat16

import ptoc
from ptoc.dialects.elements import ElementType
from support.layouts import DYNAMIC, assert_gives, assert_identical, awkward, by_turns, on_each_type, refusal
from support.targets import on_every_target

NUMBERS = [*map(np.dtype, ("i1", "u2", "f2", bfloat16, "i4", "f4", "u8"))]


def language_type(dtype):
    return ptoc.DataType(ElementType.of(np.dtype(dtype)))


@on_each_type
def test_pack_and_unpack(target, dtype):
    x = awkward((5, 2, 6), dtype).T[::-1]
    expected = x.flatten().view(np.uint8)
    assert_gives(target, lambda x, y: (x.pack(), y.unpack(x.dtype)), (expected, x.flatten()), x, expected)


@by_turns("source", ["u1", "i2", "f4", "i8"])
def test_view_as_each_type(target, source):
    x = awkward((3, 24), source)[::-1]
    expected = tuple(x.view(to) for to in NUMBERS)
    assert_gives(target, lambda x: tuple(ptoc.view(x, dtype=language_type(to)) for to in NUMBERS), expected, x)


@by_turns("dtype", ["f2", bfloat16, "f4"])
def test_every_nan_keeps_its_bits(target, dtype):
    bits = np.arange(1 << 16, dtype=np.uint16).reshape(64, -1)

    def both_ways(bits, floats):
        return bits.view(dtype=floats.dtype).view(dtype=bits.dtype), floats.view(dtype=bits.dtype)

    assert_gives(target, both_ways, (bits, bits), bits, bits.view(dtype))


@on_every_target
def test_computed_values(target):
    def function(x, half):
        one = ptoc.ones([2], dtype=ptoc.DT_FP32)
        bits = (half * 1.5 + 1).view(dtype=ptoc.DT_INT16)
        return bits, one.view(dtype=ptoc.DT_UINT16), ptoc.amax(x).view(dtype=ptoc.DT_INT32), (x > 2).pack()

    x = np.linspace(-3, 9, 40, dtype=np.float32)
    rounded_once = (x.astype(bfloat16).astype(np.float32) * 1.5 + 1).astype(bfloat16)
    expected = (
        rounded_once.view(np.int16),
        np.ones(2, "f4").view("u2"),
        np.array(x.max()).view("i4"),
        (x > 2).view("u1"),
    )
    assert_gives(target, function, expected, x, x.astype(bfloat16))


@on_every_target
def test_scales_in_the_rows_of_a_cache(target):
    traces = []

    @ptoc.jit
    def kernel(cache: ptoc.Tensor([ptoc.DYNAMIC, 12]), out: ptoc.Tensor([ptoc.DYNAMIC, 8])):
        traces.append(1)
        for i in ptoc.loop(ptoc.ceildiv(cache.shape[0], 4)):
            keys, scales = ptoc.view(cache, [4, 8], [i * 4, 0]), ptoc.view(cache, [4, 4], [i * 4, 8])
            ptoc.assemble(keys.cast(ptoc.DT_FP32) * ptoc.view(scales, dtype=ptoc.DT_FP32), [i * 4, 0], out)

    for rows in 9, 2, 0:
        keys, scales = awkward((rows, 8), np.int8), np.linspace(0.1, 2, rows, dtype=np.float32).reshape(rows, 1)
        target.run(kernel, np.hstack([keys, scales.view(np.int8)]), out := np.zeros((rows, 8), np.float32))
        assert_identical(out, keys * scales)
    assert len(traces) == 1


@on_every_target
def test_a_dynamic_last_axis(target):
    traces = []

    @ptoc.jit
    def kernel(x: DYNAMIC, narrow: DYNAMIC, wide: DYNAMIC):
        traces.append(1)
        narrow[:], wide[:] = x.view(dtype=ptoc.DT_INT8), x.view(dtype=ptoc.DT_FP32)

    for rows, columns in (3, 10), (2, 70), (0, 4), (2, 0):
        x = awkward((rows, columns), np.int16)
        narrow, wide = np.zeros((rows, columns * 2), np.int8), np.zeros((rows, columns // 2), np.float32)
        target.run(kernel, x, narrow, wide)
        assert_identical(narrow, x.view(np.int8))
        assert_identical(wide, x.view(np.float32))
    assert len(traces) == 1
    with pytest.raises(ptoc.PtoError, match="the last size must be a multiple of 2"):
        target.run(kernel, np.zeros((2, 5), np.int16), np.zeros((2, 10), np.int8), np.zeros((2, 2), np.float32))


def test_the_valid_size_scales_with_the_shape():
    @ptoc.jit
    def kernel(x, out):
        tile = ptoc.view(x, [4, 8], [0, 0], valid_shape=[3, 5])
        narrow, wide = tile.view(dtype=ptoc.DT_UINT8), tile.view(dtype=ptoc.DT_INT32)
        assert (narrow.shape, narrow.valid_shape) == ([4, 16], [3, 10])
        assert (wide.shape, wide.valid_shape) == ([4, 4], [3, 2])
        out[:] = wide.fillpad()

    kernel(x := awkward((4, 8), np.int16), out := np.ones((4, 4), np.int32))
    assert_identical(out, np.pad(x.view(np.int32)[:3, :2], ((0, 1), (0, 2))))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: x.view(dtype=ptoc.DT_FP32), "cannot read ui8 as f32 in the shape [3, 6]"),
        (lambda x: x.unpack(ptoc.DT_INT64), "a multiple of 8"),
        (lambda x: ptoc.amax(x).view(dtype=ptoc.DT_FP16), "rank 0"),
        (lambda x: x.view([2, 2], [0, 0], dtype=ptoc.DT_FP16), "two calls"),
    ],
)
def test_refusals(function, message):
    assert message in refusal(function, awkward((3, 6), np.uint8))

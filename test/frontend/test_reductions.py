"""Reductions and the normalisations built on them."""

import ml_dtypes
import numpy as np
import pytest

import ptoc
from ptoc import DT_FP32, DYNAMIC, Tensor
from support.kernels import check, integers, result
from support.targets import on_every_target

GENERATOR = np.random.default_rng(0)


def softmax(x, axis):
    weights = np.exp(x.astype("d") - x.max(axis, keepdims=True))
    return weights / weights.sum(axis, keepdims=True)


@on_every_target
@pytest.mark.parametrize(("shape", "axis"), [((2, 200_000), -1), ((70, 9), 1), ((5, 300, 3), 1), ((20_000, 3), 0)])
def test_softmax(shape, axis, target):
    def kernel(x, out):
        out[:] = ptoc.softmax(x, axis)

    x = GENERATOR.normal(500, 4, shape).astype("f")
    np.testing.assert_allclose(result(target, kernel, x, x), softmax(x, axis), rtol=2e-5)


@on_every_target
def test_rms_norm_with_both_axes_dynamic(target):
    traces = []

    @ptoc.jit
    def kernel(x: Tensor([DYNAMIC, DYNAMIC]), gamma: Tensor([DYNAMIC]), out: Tensor([DYNAMIC, DYNAMIC])):
        traces.append(1)
        out[:] = ptoc.rms_norm(x, gamma, 1e-3)

    for shape in ((3, 50), (1, 1), (2, 200_000), (100, 7), (0, 4), (4, 0)):
        x, gamma = GENERATOR.normal(size=shape).astype("f"), integers(shape[1])
        want = x / np.sqrt((x.astype("d") ** 2).sum(1, keepdims=True) / max(shape[1], 1) + 1e-3) * gamma
        np.testing.assert_allclose(result(target, kernel, x, x, gamma), want, rtol=1e-5)
    assert len(traces) == 1


@on_every_target
@pytest.mark.parametrize("dtype", [np.float16, ml_dtypes.bfloat16])
def test_half_types_accumulate_in_f32(dtype, target):
    def kernel(x, out):
        out[0] = ptoc.sum(x, -1)
        out[1] = ptoc.mean(x * 64, -1)

    check(target, kernel, np.array([[8192] * 2, [64] * 2], dtype), np.ones((2, 8192), dtype))


@on_every_target
def test_several_axes_and_none(target):
    def kernel(x: Tensor([DYNAMIC, ...], DT_FP32), out):
        out[0] = ptoc.sum(x, [0, 2])
        out[1] = ptoc.amin(x)
        out[2] = ptoc.mean(x, (-1, 0))
        out[3] = ptoc.var(x[0], 1, correction=0)
        out[4] = ptoc.sum(x[0, :, :0], 1) + ptoc.prod(x[0, :, :0], 1)

    x = integers(4, 5, 16)
    check(target, kernel, np.float32([x.sum((0, 2)), [x.min()] * 5, x.mean((0, 2)), x[0].var(1), [1] * 5]), x)


@on_every_target
def test_a_long_sum_keeps_its_precision(target):
    def kernel(x, out):
        out[:] = ptoc.sum(x, 0)

    x = GENERATOR.random(1_000_000, "f")
    np.testing.assert_allclose(result(target, kernel, x[0], x), x.sum(dtype="d"), rtol=2e-6)


@on_every_target
def test_any_and_all(target):
    def kernel(x, out):
        out[0], out[1] = ptoc.amax(x > 7, 1), ptoc.amin(x > -8, 1)

    x = integers(20, 9)
    check(target, kernel, np.array([(x > 7).any(1), (x > -8).all(1)]), x)

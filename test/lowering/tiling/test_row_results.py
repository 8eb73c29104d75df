"""A reduction that goes with a factor is computed once."""

import ml_dtypes
import numpy as np
import pytest

import ptoc
from ptoc.dialects.parsing import parse
from ptoc.dialects.pto.program import programs_of
from ptoc.lowering.pipelines import Stage, lower


def divided_afterwards(a, b, out):
    weights = ptoc.exp(a - ptoc.amax(a, 1, True))
    out[:] = weights @ b / ptoc.sum(weights, 1, True)


def scaled_and_restored(a, b, out):
    scale = ptoc.amax(ptoc.abs(a), 1, True) * 2
    out[:] = (a / scale) @ b * scale


def _softmax(a):
    return np.exp(a) / np.exp(a).sum(1, keepdims=True)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (ml_dtypes.bfloat16, 0.1)])
@pytest.mark.parametrize(
    ("function", "definition", "reductions"),
    [(divided_afterwards, lambda a, b: _softmax(a) @ b, 2), (scaled_and_restored, np.matmul, 1)],
)
def test_the_product_applies_it_in_its_epilogue(function, definition, reductions, dtype, tolerance):
    a, b, out = np.random.default_rng(0).standard_normal((3, 200, 200)).astype(dtype)
    kernel, b = ptoc.jit(function).on("interp"), b / dtype(8)
    kernel(a, b, out)
    np.testing.assert_allclose(out.astype(float), definition(a.astype(float), b.astype(float)), atol=tolerance)
    module = lower(parse(kernel.emit(a, b, out, to="tensor")), Stage.TILES, machine="cpu")
    assert len(programs_of(module)[function.__name__].stages) == 2
    assert sum(op.name in ("pto.trowmax", "pto.trowsum") for op in module.walk()) == reductions

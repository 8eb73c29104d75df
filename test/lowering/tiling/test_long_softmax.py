"""A chip reads a row that does not fit in a tile twice: for its maximum and its sum together, and for the results."""

import numpy as np
import pytest

import ptoc

LENGTH = 70_001


def softmax(x, out):
    out[:] = ptoc.softmax(x, -1)


def log_softmax(x, out):
    shifted = x - ptoc.amax(x, -1, keepdim=True)
    out[:] = shifted - ptoc.log(ptoc.sum(ptoc.exp(shifted), -1, keepdim=True))


def down_columns(x, out):
    out[:] = ptoc.softmax(x, 0)


def awkward_rows():
    x = np.random.default_rng(0).standard_normal((8, LENGTH), np.float32)
    x[1].sort()
    x[2, :50_000] = x[3] = -np.inf
    x[4, 40_000], x[5, 40_000] = np.inf, np.nan
    x[6, :30_000], x[7] = -3e38, np.finfo(np.float32).min
    return x


@np.errstate(all="ignore")
def logarithms(x):
    shifted = x.astype(float) - x.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


@pytest.mark.parametrize(("function", "finish", "arch"), [(softmax, np.exp, "a5"), (log_softmax, np.positive, "a3")])
def test_rows(function, finish, arch):
    x = awkward_rows()
    profile = ptoc.jit(function).on("sim", arch).profile(x, out := np.empty_like(x))
    np.testing.assert_allclose(out, finish(logarithms(x)), rtol=2e-6)
    assert profile.bytes_loaded == 2 * x.nbytes


def test_columns():
    x = np.random.default_rng(0).standard_normal((2000, 70), np.float32)
    x[:1500, 0] = x[:, 1] = -np.inf
    profile = ptoc.jit(down_columns).on("sim").profile(x, out := np.empty_like(x))
    np.testing.assert_allclose(out, np.exp(logarithms(x.T).T), rtol=2e-6)
    assert profile.bytes_loaded == 2 * x.nbytes

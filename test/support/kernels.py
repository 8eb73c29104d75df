"""Shared by the tests of Python kernels."""

import linecache
from contextlib import contextmanager

import numpy as np
import pytest

import ptoc


def load_torch():
    """The run on the newest Python has no torch, and skips the cases that need it."""
    return pytest.importorskip("torch")


def integers(*shape, dtype=np.float32, seed=0):
    """Small whole numbers, so that sums and products are exact in any order."""
    return np.random.default_rng([seed, *shape]).integers(-9, 10, shape).astype(dtype)


def result(target, function, like, *inputs, **keywords):
    """What `function`, as a kernel, leaves in a last argument that starts as 77s in the shape and type of `like`."""
    out = np.full(np.shape(like), 77, np.asarray(like).dtype)
    target.run(function if isinstance(function, ptoc.JitKernel) else ptoc.jit(function), *inputs, out, **keywords)
    return out


def check(target, function, want, *inputs, **keywords):
    np.testing.assert_array_equal(result(target, function, want, *inputs, **keywords), want, strict=True)


@contextmanager
def refused(*words, at):
    """Expects a `PtoError` that says all the `words`, and points at source text that starts with `at`."""
    with pytest.raises(ptoc.PtoError) as caught:
        yield
    error = caught.value
    assert [word for word in words if word not in str(error)] == [], str(error)
    assert linecache.getline(error.location.file, error.location.line)[error.location.column - 1 :].startswith(at), str(
        error
    )

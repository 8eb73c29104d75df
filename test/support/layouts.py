"""What the tests of padding, interleaving, reinterpreting and quantising share."""

from itertools import product

import numpy as np
import pytest

import ptoc
from support.indexing import DYNAMIC as DYNAMIC
from support.indexing import TYPES
from support.ops.case import IS_EXHAUSTIVE
from support.targets import TARGETS


def by_turns(name, values):
    """Gives a test a `target` and each of `values`. The targets take turns, and each has at least one."""
    turns = range(max(len(values), len(TARGETS)))
    pairs = [(TARGETS[n % len(TARGETS)], values[n % len(values)]) for n in turns]
    return pytest.mark.parametrize(("target", name), list(product(TARGETS, values)) if IS_EXHAUSTIVE else pairs)


on_each_type = by_turns("dtype", TYPES)


def awkward(shape, dtype=np.float32, seed=0):
    """Integers from their whole range, or floats of which a third are NaN, infinite or a zero of either sign."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "b":
        return random.random(shape) < 0.5
    if dtype.kind in "iu":
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    special = random.choice([np.nan, np.inf, -np.inf, 0.0, -0.0], shape)
    return np.where(random.random(shape) < 0.33, special, random.normal(0, 50, shape)).astype(dtype)


def assert_identical(found, expected):
    """Bit for bit, except that any NaN will do for another."""
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    with np.errstate(invalid="ignore"):
        counts = (found == found) | (expected == expected)
    np.testing.assert_array_equal(*(x[counts].view(f"u{x.itemsize}") for x in (found, expected)))


def as_kernel(function):
    """A kernel of a list of inputs and a list of outputs, which stores what `function` returns."""

    @ptoc.jit
    def kernel(arrays, outs):
        results = function(*arrays)
        for out, result in zip(outs, results if isinstance(results, tuple) else [results], strict=True):
            assert result.shape == out.shape
            out[...] = result

    return kernel


def assert_gives(target, function, expected, *arrays):
    expected = expected if isinstance(expected, tuple) else (expected,)
    outs = [np.ones(each.shape, each.dtype) for each in expected]
    target.run(as_kernel(function), arrays, outs)
    for found, wanted in zip(outs, expected, strict=True):
        assert_identical(found, wanted)


def refusal(function, *arrays):
    """The message of the error, which has to point at the line of `function`."""
    with pytest.raises(ptoc.PtoError) as raised:
        as_kernel(function)(arrays, [])
    assert raised.value.location.line == function.__code__.co_firstlineno
    return raised.value.message

"""Runs a kernel's own code on NumPy arrays, to compare with what ptoc makes of it."""

import inspect
from types import FunctionType, SimpleNamespace

import numpy as np

import ptoc
from support.kernels import refused

Rows = ptoc.Tensor([ptoc.DYNAMIC, ...])


def _reduction(function):
    return lambda x, dim=None, keepdim=False: function(x, dim, keepdims=keepdim)


def _shape(size):
    return size[0] if isinstance(size[0], list | tuple) else size


_NUMPY = SimpleNamespace(
    DT_FP32=np.float32,
    loop=range,
    tensor=np.zeros,
    zeros=lambda *size: np.zeros(_shape(size), "f"),
    ones=lambda *size: np.ones(_shape(size), "f"),
    clone=np.array,
    reshape=lambda x, shape, inplace=False: x.reshape(shape),
    transpose=np.swapaxes,
    concat=np.concatenate,
    expand_clone=lambda x, shape: np.broadcast_to(x, shape).copy(),
    where=np.where,
    maximum=np.maximum,
    var=lambda x, dim, correction: np.var(x, dim, ddof=correction),
    **{function.__name__: _reduction(function) for function in (np.sum, np.mean, np.amax)},
)


def on_numpy(function, *arrays):
    FunctionType(function.__code__, {**function.__globals__, "ptoc": _NUMPY}, closure=function.__closure__)(*arrays)


def _arrays(function, shapes):
    """Whole numbers that all differ. The last shape is that of any further parameter."""
    count = len(inspect.signature(function).parameters)
    shapes = [*shapes, *shapes[-1:] * count][:count]
    return [np.arange(1, np.prod(shape) + 1, dtype="f").reshape(shape) + 100 * at for at, shape in enumerate(shapes)]


def check_like_numpy(target, function, *shapes):
    arrays, wanted = _arrays(function, shapes), _arrays(function, shapes)
    on_numpy(function, *wanted)
    target.run(ptoc.jit(function), *arrays)
    for array, want in zip(arrays, wanted, strict=True):
        np.testing.assert_allclose(array, want, rtol=1e-6)


def check_refused(function, *shapes, at, says):
    arrays = _arrays(function, shapes)
    with refused(says, at=at):
        ptoc.jit(function)(*arrays)
    for array, before in zip(arrays, _arrays(function, shapes), strict=True):
        np.testing.assert_array_equal(array, before)


class Cases:
    """Kernels that give what NumPy gives, and kernels that are refused, each with the shapes of its arguments."""

    def __init__(self):
        self.right, self.wrong = {}, {}

    def like_numpy(self, *shapes):
        def add(function):
            self.right[function.__name__] = lambda target: check_like_numpy(target, function, *shapes)

        return add

    def refused(self, *shapes, at, says):
        def add(function):
            self.wrong[function.__name__] = lambda: check_refused(function, *shapes, at=at, says=says)

        return add

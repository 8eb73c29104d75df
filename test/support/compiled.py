"""Runs torch code through the back end, and compares it with eager torch."""

from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.utils._pytree import tree_leaves, tree_map_only

from ptoc import driver
from ptoc.torch_backend import compiler


def compiled(function, dynamic=None, **options):
    """Nothing may fall back, unless the test says so."""
    return torch.compile(function, backend="ptoc", dynamic=dynamic, options={"fallback": False, **options})


def options_for(target):
    return {"target": target.name, "arch": target.arch}


def assert_same(found, expected, **tolerances):
    """In values, types and strides."""
    torch.testing.assert_close(found, expected, equal_nan=True, **tolerances)
    for ours, theirs in zip(tree_leaves(found), tree_leaves(expected), strict=True):
        if isinstance(ours, torch.Tensor) and ours.numel():
            assert _strides(ours) == _strides(theirs)


def _strides(tensor):
    return [stride for size, stride in zip(tensor.shape, tensor.stride(), strict=True) if size > 1]


def check(function, *arguments, ours=None, **tolerances):
    """Compares the results, and what is left in the arguments."""
    copies = tree_map_only(torch.Tensor, lambda x: x.new_empty_strided(x.shape, x.stride()).copy_(x), arguments)
    assert_same((ours or compiled(function))(*arguments), function(*copies), **tolerances)
    assert_same(arguments, copies, **tolerances)


@contextmanager
def builds():
    """Gives a mock that has seen each kernel which was compiled."""
    with patch.object(driver, "build", wraps=driver.build) as build:
        yield build


@contextmanager
def partitions():
    """Gives the list of the graphs that were cut into kernels."""
    found, original = [], compiler._partition

    def noting(*arguments):
        found.append(original(*arguments))
        return found[-1]

    with patch.object(compiler, "_partition", noting):
        yield found

"""Keeps ptoc's own Python out of the graphs that `torch.compile` captures."""

import functools
import sys
from collections.abc import Callable
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def uncaptured(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    """`torch.compiler.disable`, for a process that may import torch later or never. The graph breaks at each call."""
    disabled: Callable[_Arguments, _Result] | None = None

    @functools.wraps(function)
    def call(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> _Result:
        nonlocal disabled
        if disabled is None:
            dynamo = sys.modules.get("torch._dynamo")
            if dynamo is None or not hasattr(dynamo, "disable"):  # the second while it is being imported
                return function(*arguments, **keywords)
            dynamo.decorators.skip(call)  # or this frame would be compiled again for each new kind of argument
            disabled = dynamo.disable(function)
        return (disabled or function)(*arguments, **keywords)

    return call

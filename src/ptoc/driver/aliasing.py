"""One array that is passed twice is one tensor, so such a call runs a function in which the parameters are merged."""

from collections.abc import Sequence
from typing import Any, TypeAlias

from xdsl.dialects.func import FuncOp

from ptoc.dialects.pto import PtrType
from ptoc.dialects.pto.program import Parameter
from ptoc.errors import PtoError
from ptoc.runtime.arguments import Array, as_array

Merges: TypeAlias = tuple[tuple[int, int], ...]
"""Positions of parameters: one that is written, and another that was given the very same array."""


def same_arrays(parameters: Sequence[Parameter], arguments: Sequence[Any]) -> Merges:
    """Nothing for arguments that do not fit the parameters, which binding will report."""
    try:
        arrays = {
            at: as_array(value, parameter.name)
            for at, (parameter, value) in enumerate(zip(parameters, arguments, strict=False))
            if parameter.read or parameter.written
        }
    except PtoError:
        return ()
    written = [at for at in arrays if parameters[at].written]
    if not all(arrays[at].writable for at in written):
        return ()
    leaders = {at: next((first for first in written if is_same_array(arrays[first], arrays[at])), at) for at in arrays}
    return tuple((first, at) for at, first in leaders.items() if first != at)


def is_same_array(a: Array, b: Array) -> bool:
    return a.element is b.element and a.device == b.device and a.is_same_view(b) and a.overlaps(b)


def merge_parameters(function: FuncOp, merges: Merges) -> None:
    """The second of each pair stays in the signature, unused. Pointers to different types stay apart."""
    for first, second in merges:
        if not isinstance(type := function.args[first].type, PtrType) or type == function.args[second].type:
            function.args[second].replace_all_uses_with(function.args[first])

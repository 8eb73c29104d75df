"""How undefined bits spread through an op, for strict runs."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from ptoc.dialects.elements import Function, primitives
from ptoc.dialects.elements.arithmetic import Identity
from ptoc.runtime.simulator.tile_memory import Array


def undefined_bits(function: Function, values: Sequence[Array], undefined: Sequence[Array], to: np.dtype[Any]) -> Array:
    """The undefined bits of the result, of type `to`, given those of the operands.

    Bitwise ops are followed bit by bit, since masks and narrow integers are handled in words that they only part fill.
    """
    match function:
        case Identity() | primitives.BitNot():
            return undefined[0]
        case primitives.Where():
            return np.where(undefined[0], ~np.zeros((), to), np.where(values[0], undefined[1], undefined[2]))
        case primitives.BitAnd() | primitives.BitOr():
            bits = [value.view(to) if isinstance(function, primitives.BitAnd) else ~value.view(to) for value in values]
            # A defined bit that settles the result hides an undefined one.
            return (undefined[0] | undefined[1]) & (bits[0] | undefined[0]) & (bits[1] | undefined[1])
        case primitives.ShiftLeft():
            return undefined[0] << values[1].view(to)
        case primitives.ShiftRight():
            return (undefined[0].view(values[0].dtype) >> values[1]).view(to)
        case _:
            return wholly(reduce(np.logical_or, undefined, np.False_), to)


def wholly(is_undefined: Any, to: np.dtype[Any]) -> Array:
    return np.where(is_undefined, ~np.zeros((), to), np.zeros((), to))

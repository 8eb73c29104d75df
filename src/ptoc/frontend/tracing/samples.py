"""Sample values of the variables. One at which a size is negative spares a long search for a proof that it is not."""

import random
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Final

import numpy as np

from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Atom, Size

_COUNT: Final = 512


class Samples:
    """Points at which each loop index lies in its range, given as its first and last value."""

    def __init__(self, ranges: Mapping[str, tuple[Size, Size]]) -> None:
        self._ranges = ranges
        self._columns: dict[str, Any] = {}
        self._atoms: dict[Atom, Any] = {}
        self._is_reached: Any = np.ones(_COUNT, np.bool_)
        for name in ranges:  # all of them at once, so that no answer depends on the questions before it
            self._values(algebra.variable(name))

    def have_negative(self, size: Size) -> bool:
        values = self._values(size)
        return bool(((values < 0) & self._is_reached).any())

    def _values(self, size: Size) -> Any:
        for name in algebra.variables_of(size) - self._columns.keys():
            values = _numbers(name)
            if name in self._ranges:
                first, last = map(self._values, self._ranges[name])
                values = np.minimum(first + values, last)
                self._is_reached &= first <= last
            self._columns[name] = values
        return algebra.evaluate(size, self._columns, self._atoms)


@lru_cache(maxsize=16)
def samples_within(*ranges: tuple[str, tuple[Size, Size]]) -> Samples:
    return Samples(dict(ranges))


def _numbers(seed: str) -> Any:
    """Of every magnitude that tiles have. They are floats, so that no product wraps."""
    draw = random.Random(seed).random
    return np.floor(np.exp2([12 * draw() for _ in range(_COUNT)])) - 1

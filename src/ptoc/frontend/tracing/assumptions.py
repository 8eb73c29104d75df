"""Conditions that a trace relied on and could not prove, such as two DYNAMIC extents being equal.

A kernel's control flow depends on nothing but its arguments' sizes, so each can be checked exactly before a call.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ptoc.frontend.tracing.algebra import Size, evaluate, variables_of


@dataclass(frozen=True)
class Range:
    """A loop whose variable `name` counts from `start` up to `stop`."""

    name: str
    start: Size
    stop: Size
    step: Size


Nest = tuple[Range | Size, ...]
"""The loops and the branch conditions around a point of a kernel, outermost first."""


@dataclass(frozen=True)
class Assumption:
    """`condition` holds whenever the kernel reaches the point inside `nest`."""

    condition: Size
    nest: Nest = ()

    def counterexample(self, sizes: Mapping[str, int]) -> dict[str, int] | None:
        """The values of the variables where it first fails for these argument sizes, if it does."""
        if not self.nest:
            return None if evaluate(self.condition, sizes) else dict(sizes)
        points = _Points(sizes)
        for position, level in enumerate(self.nest):
            if not isinstance(level, Range):
                points.keep(level)
            elif level.name in _variables([*self.nest[position + 1 :], self.condition]):
                points.expand(level)
            else:
                points.repeat(np.minimum(points.trips(level), 1))
        failures = np.flatnonzero(points.values_of(self.condition) == 0)
        return {name: int(values[failures[0]]) for name, values in points.columns.items()} if len(failures) else None


def _variables(levels: Sequence[Range | Size]) -> set[str]:
    parts = ((level.start, level.stop, level.step) if isinstance(level, Range) else (level,) for level in levels)
    return {name for sizes in parts for size in sizes for name in variables_of(size)}


class _Points:
    """Every combination of loop indices that reaches a point, as one array for each variable."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.columns: dict[str, Any] = {name: np.array([size]) for name, size in sizes.items()}
        self._count = 1

    def values_of(self, size: Size) -> Any:
        return np.broadcast_to(evaluate(size, self.columns), self._count)

    def trips(self, loop: Range) -> Any:
        return np.maximum(-(self.values_of(loop.start - loop.stop) // np.maximum(self.values_of(loop.step), 1)), 0)

    def repeat(self, times: Any) -> None:
        self.columns = {name: np.repeat(values, times) for name, values in self.columns.items()}
        self._count = int(times.sum())

    def keep(self, condition: Size) -> None:
        self.repeat(self.values_of(condition))

    def expand(self, loop: Range) -> None:
        trips = self.trips(loop)
        self.repeat(trips)
        passes = np.arange(self._count) - np.repeat(np.cumsum(trips) - trips, trips)
        self.columns[loop.name] = self.values_of(loop.start) + passes * self.values_of(loop.step)

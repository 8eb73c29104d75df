"""Conditions that a trace relied on and could not prove, such as two DYNAMIC extents being equal.

A kernel's control flow depends on nothing but its arguments' sizes, so each can be checked exactly before a call.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from ptoc.frontend.tracing.algebra import Size, evaluate, variable, variables_of


@dataclass(frozen=True)
class Range:
    """A loop whose variable `name` counts from `start` up to `stop`."""

    name: str
    start: Size
    stop: Size
    step: Size
    depth: int
    """That of its variable."""

    @property
    def index(self) -> Size:
        return variable(self.name, self.depth)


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
        points = Points.reaching(self.nest, variables_of(self.condition), sizes)
        failures = np.flatnonzero(points.values_of(self.condition) == 0)
        return {name: int(values[failures[0]]) for name, values in points.columns.items()} if len(failures) else None


def variables_in(levels: Sequence[Range | Size]) -> set[str]:
    parts = ((level.start, level.stop, level.step) if isinstance(level, Range) else (level,) for level in levels)
    return {name for sizes in parts for size in sizes for name in variables_of(size)}


class Points:
    """Every combination of loop indices that reaches a point, as one array for each variable."""

    def __init__(self, sizes: Mapping[str, int]) -> None:
        self.columns: dict[str, Any] = {name: np.array([size]) for name, size in sizes.items()}
        self.count = 1

    @staticmethod
    def reaching(nest: Nest, variables: Set[str], sizes: Mapping[str, int], limit: float = math.inf) -> Points:
        """Those inside `nest`, as far as they differ in `variables`. More than `limit` raise an `OverflowError`."""
        points = Points(sizes)
        for position, level in enumerate(nest):
            if not isinstance(level, Range):
                points.keep(level)
            elif level.name not in variables and level.name not in variables_in(nest[position + 1 :]):
                points.repeat(np.minimum(points.trips(level), 1))
            elif points.trips(level).sum() > limit:
                raise OverflowError
            else:
                points.expand(level)
        return points

    def values_of(self, size: Size) -> Any:
        return np.broadcast_to(evaluate(size, self.columns), self.count)

    def trips(self, loop: Range) -> Any:
        return np.maximum(-(self.values_of(loop.start - loop.stop) // np.maximum(self.values_of(loop.step), 1)), 0)

    def repeat(self, times: Any) -> None:
        self.columns = {name: np.repeat(values, times) for name, values in self.columns.items()}
        self.count = int(times.sum())

    def keep(self, condition: Size) -> None:
        self.repeat(self.values_of(condition))

    def expand(self, loop: Range) -> None:
        trips = self.trips(loop)
        self.repeat(trips)
        passes = np.arange(self.count) - np.repeat(np.cumsum(trips) - trips, trips)
        self.columns[loop.name] = self.values_of(loop.start) + passes * self.values_of(loop.step)

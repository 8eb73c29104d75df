"""Picks the step with which a core is soonest done.

Each tile costs the start of every instruction, which calls for few tiles. A core's first load and last store overlap
with nothing, and the core with the most tiles ends last, which both call for many.
"""

from typing import Final, NamedTuple

_MOST_TRIES: Final = 512
_TOLERANCE: Final = 1.005
"""Of steps that are about as good the longest is taken, since long copies suit a chip's memory best."""
_RAGGED: Final = 1.01
"""A ragged last tile makes every tile's shape dynamic."""
_OVERLOOKED: Final = 1.4
"""The estimates leave out bank conflicts, and the ops that take a call for each row."""


class Pace(NamedTuple):
    """Estimates in cycles, of the vector pipe and then of copies while all cores are at work."""

    per_tile: float
    per_row: float
    per_element: float
    copying_per_element: float
    latency: float

    def cycles(self, tiles: int, rows: int, columns: int) -> float:
        computing = _OVERLOOKED * (self.per_tile + rows * (self.per_row + columns * self.per_element))
        copying = rows * columns * self.copying_per_element
        # With two buffers, a load can start only when the last but one has been used.
        turn = max(computing, copying, (computing + self.latency + copying / 4) / 2)
        return (tiles - 1) * turn + computing + copying

    def best_step(self, extent: int, steps: range, width: int | None, others: int, blocks: int) -> int:
        """Of `steps`, which descend. They count rows of `width`, or else columns. Other axes have `others` tiles."""

        def cycles(step: int) -> float:
            tiles = -(-others * -(-extent // step) // blocks)
            shape = (1, step) if width is None else (step, width)
            return self.cycles(tiles, *shape) * (_RAGGED if extent % step else 1)

        times = {step: cycles(step) for step in steps[:: -(-len(steps) // _MOST_TRIES)]}
        least = min(times.values())
        return next(step for step, time in times.items() if time <= least * _TOLERANCE)

"""The exact bytes that an op reads or writes."""

from typing import Any, NamedTuple

import numpy as np

from ptoc.dialects.pto import Space

Addresses = np.ndarray[Any, np.dtype[np.int64]]


class Footprint(NamedTuple):
    """Runs of `length` bytes, at ascending addresses from `low` up to `high`. It is never empty."""

    space: Space
    starts: range
    length: int
    low: int
    high: int

    @staticmethod
    def of(space: Space, start: int, length: int, lines: int = 1, pitch: int = 0) -> "Footprint":
        end = start + pitch * (lines - 1) + length
        if lines == 1 or pitch <= length:
            return Footprint(space, range(start, start + 1), end - start, start, end)
        return Footprint(space, range(start, start + lines * pitch, pitch), length, start, end)

    def addresses(self) -> Addresses:
        return np.arange(self.starts.start, self.starts.stop, self.starts.step, dtype=np.int64)

    def shared_with(self, other: "Footprint") -> range | None:
        """The first run of bytes that is in both."""
        if self.low >= other.high or other.low >= self.high or self.space != other.space:
            return None
        mine, theirs = self.addresses(), other.addresses()
        nearest = theirs[np.minimum(np.searchsorted(theirs, mine - other.length, "right"), len(theirs) - 1)]
        lows, highs = np.maximum(mine, nearest), np.minimum(mine + self.length, nearest + other.length)
        first = int(np.argmax(lows < highs))
        return range(int(lows[first]), int(highs[first])) or None

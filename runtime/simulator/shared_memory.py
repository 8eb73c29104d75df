"""When copies get through L2 and HBM, which all cores share."""

from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ptoc.dialects.pto import BLOCK_BYTES
from ptoc.dialects.pto.chips.rates import Rates
from ptoc.runtime.simulator.footprint import Footprint
from ptoc.runtime.simulator.tile_memory import Array

_NEVER, _UNCACHED = 0, 1
"""Two times of last use that are always too long ago for a hit."""
_WRITTEN, _NOT_READ_SINCE = 1, 2


class Traffic(NamedTuple):
    """Some bytes of global memory that a copy moves."""

    footprint: Footprint
    is_store: bool = False


class _Buffer:
    """What is known of each data block. The first is taken to be aligned, wherever the host has put it."""

    def __init__(self, addresses: range) -> None:
        self._start, count = addresses.start, len(addresses) // BLOCK_BYTES + 2
        self._last_use, self._state = np.zeros(count, np.int32), np.zeros(count, np.uint8)

    def blocks(self, footprint: Footprint) -> tuple[Array, Array, Any]:
        """The times of last use and the states, and the index of `footprint` in both."""
        low, pitch, lines = footprint.low - self._start, footprint.starts.step, len(footprint.starts)
        first, offset = divmod(low, BLOCK_BYTES)
        if lines == 1 or pitch - footprint.length < BLOCK_BYTES:
            return self._last_use, self._state, slice(first, -(-(footprint.high - self._start) // BLOCK_BYTES))
        width = -(-(offset + footprint.length) // BLOCK_BYTES)
        if pitch % BLOCK_BYTES:
            starts = (footprint.addresses() - self._start) // BLOCK_BYTES
            return self._last_use, self._state, starts[:, None] + np.arange(width)

        def rows(array: Array) -> Array:
            size = array.itemsize
            return np.ndarray((lines, width), array.dtype, array, first * size, (pitch // BLOCK_BYTES * size, size))

        return rows(self._last_use), rows(self._state), ...

    def results(self) -> int:
        """How many blocks hold something written that nothing has read."""
        return int(np.count_nonzero(self._state & _NOT_READ_SINCE))


class SharedMemory:
    """For one run, at whose start L2 is full of other data. Each level serves copies in the order in which they start.

    A block stays in L2 until as many others have come in as L2 holds. A block that is written has to go to HBM once,
    and the store is charged for that, except that results stay in the room that loads leave by bypassing L2.
    """

    def __init__(self, rates: Rates, buffers: Iterable[range], streamed: Sequence[range]) -> None:
        """Loads from the addresses that are `streamed` bypass L2."""
        self._streamed = streamed
        self._rates, self._capacity = rates, rates.l2_bytes // BLOCK_BYTES
        spans = _merged(buffers)
        self._starts, self._buffers = [span.start for span in spans], [*map(_Buffer, spans)]
        self._hbm_cycles, self._l2_cycles = (BLOCK_BYTES * rates.clock_hz / x for x in (rates.hbm_rate, rates.l2_rate))
        self._hbm_free_at = self._l2_free_at = 0.0
        self._now = self._capacity + _UNCACHED  # it counts the blocks that have come into L2
        self._inputs = self._bypassed = self._staying = self._through_hbm = 0

    @property
    def hbm_bytes(self) -> int:
        return self._through_hbm * BLOCK_BYTES

    @property
    def least_bytes(self) -> int:
        """What had to go through HBM: each input and each result once, and nothing that was only passed on."""
        results = sum(buffer.results() for buffer in self._buffers)
        return (self._inputs + max(results - self._staying, 0)) * BLOCK_BYTES

    def copy(self, start: float, cycles: float, traffic: Sequence[Traffic]) -> tuple[float, float]:
        """When the pipe is free again, and when the data has arrived. The core alone would take `cycles`."""
        end, latency = start + cycles, self._rates.l2_latency
        for part in traffic:
            buffer = self._buffers[bisect_right(self._starts, part.footprint.low) - 1]
            last_use, state, index = buffer.blocks(part.footprint)
            times = last_use[index]
            if part.is_store:
                slow = self._written_back(times, state[index])
                last_use[index], state[index] = self._now, _WRITTEN | _NOT_READ_SINCE
            else:
                bypasses_l2 = any(part.footprint.low in addresses for addresses in self._streamed)
                slow = self._fetched(times, bypasses_l2)
                last_use[index] = np.maximum(times, _UNCACHED) if bypasses_l2 else self._now
                state[index] &= _WRITTEN
                latency = self._rates.hbm_latency if slow else latency
            self._l2_free_at = max(self._l2_free_at, start) + times.size * self._l2_cycles
            end = max(end, self._l2_free_at)
            if slow:
                self._through_hbm += slow
                self._hbm_free_at = max(self._hbm_free_at, start) + slow * self._hbm_cycles
                end = max(end, self._hbm_free_at)
        return end, end + latency

    def _fetched(self, times: Array, bypasses_l2: bool) -> int:
        if misses := int(np.count_nonzero(times <= self._now - self._capacity)):
            self._inputs += int(np.count_nonzero(times == _NEVER))
            if bypasses_l2:
                self._bypassed += misses
            else:
                self._now += misses
        return misses

    def _written_back(self, times: Array, state: Array) -> int:
        is_missing = times <= self._now - self._capacity
        fresh = int(np.count_nonzero(is_missing | (state == 0)))
        self._now += int(np.count_nonzero(is_missing))
        staying = min(fresh, min(self._bypassed, self._capacity) - self._staying)
        self._staying += staying
        return fresh - staying


def _merged(spans: Iterable[range]) -> list[range]:
    """Arguments may overlap."""
    merged: list[range] = []
    for span in sorted(filter(None, spans), key=lambda each: each.start):
        if merged and span.start < merged[-1].stop:
            merged[-1] = range(merged[-1].start, max(merged[-1].stop, span.stop))
        else:
            merged.append(span)
    return merged

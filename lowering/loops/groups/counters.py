"""The counters through which cores wait for one another."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Final

from xdsl.dialects import memref
from xdsl.ir import SSAValue

from ptoc.dialects.building import Builder, Index
from ptoc.dialects.pto import SIGNAL_IDS, VECTOR_CORES

CUBE_CORE: Final = 0
"""Vector core v follows it, as core 1 + v of the group."""
CORES: Final = 1 + VECTOR_CORES
FLAG_IDS: Final = VECTOR_CORES * SIGNAL_IDS
FINISHED: Final = 1


class Counter(IntEnum):
    """Where each kind of counter starts among those of a core."""

    STATE = 0
    """0 before the core starts, -k while it waits at wait k, and then `FINISHED`."""
    PROGRESS = 1
    """How many waits have ended in this round. All cores use that of the very first."""
    STATUS = 2
    """What the last call returned. Only that of the very first core is used, too."""
    BARRIERS = 3
    """How many `syncall`s of each of the three sorts the core has reached."""
    ENTRIES = 8
    """Pushed or popped. This and the next two go by the ring's first flag."""
    RELEASED = ENTRIES + SIGNAL_IDS
    ALLOCATED = RELEASED + SIGNAL_IDS
    TAKEN = ALLOCATED + SIGNAL_IDS
    """Signals, by flag."""
    SENT = TAKEN + FLAG_IDS
    """By mode, and then by flag."""


PER_CORE: Final = Counter.SENT + 5 * FLAG_IDS


@dataclass(frozen=True)
class Counters:
    """Those of one core."""

    b: Builder
    cells: SSAValue
    group: Index
    core: Index

    def of(self, core: Index, group: Index | None = None) -> "Counters":
        return Counters(self.b, self.cells, self.group if group is None else group, core)

    def position(self, counter: Counter, offset: Index = 0) -> SSAValue:
        b = self.b
        first = b.mul(b.add(b.mul(self.group, CORES), self.core), int(PER_CORE))
        return b.index(b.add(first, b.add(int(counter), offset)))

    def get(self, counter: Counter, offset: Index = 0) -> SSAValue:
        return self.b.insert(memref.LoadOp.get(self.cells, [self.position(counter, offset)])).res

    def set(self, counter: Counter, value: Index, offset: Index = 0) -> None:
        self.b.insert(memref.StoreOp.get(self.b.index(value), self.cells, [self.position(counter, offset)]))

    def increment(self, counter: Counter, offset: Index = 0) -> None:
        self.set(counter, self.b.add(self.get(counter, offset), 1), offset)

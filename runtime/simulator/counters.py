"""The counters through which cores signal each other, and what a signal tells its receiver."""

from collections import deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from xdsl.ir import Operation

from ptoc.dialects.locations import location_of
from ptoc.errors import HazardError, Note
from ptoc.runtime.simulator.timing import Moment

Clock = list[int]
"""For each pipe of the cores that run together, how many of its ops are known to have finished."""

MAX_COUNT: Final = 15


class Signal(NamedTuple):
    op: Operation
    clock: Clock
    moment: Moment


class Receipt(NamedTuple):
    """A wait that has ended: op `number` of the pipe at position `pipe` in a clock."""

    op: Operation
    pipe: int
    number: int


@dataclass
class Count:
    """One step up of some counters. It takes a signal from each sender."""

    op: Operation
    clock: Clock
    moments: list[Moment]
    receipts: list[Receipt] = field(default_factory=list[Receipt])


Counter = deque[Count]


class Wait(NamedTuple):
    op: Operation
    counter: Counter
    explain: Callable[[], tuple[str, Sequence[Note]]]
    """What it waits for, and where the other side stands."""
    is_final: bool = False
    """It only tidies up at the end of the kernel, so that any other wait is more likely to be at fault."""


class Meeting:
    """Adds one to each of `counters` once every sender has signalled."""

    def __init__(self, name: str, senders: Sequence[Hashable], counters: Sequence[Counter], waiter: Note) -> None:
        self._name, self._counters, self._waiter = name, counters, waiter
        self._early = {sender: deque[Signal]() for sender in senders}
        self._counts: list[Count] = []

    def add(self, sender: Hashable, signal: Signal) -> None:
        early = self._early[sender]
        if (outstanding := len(self._counts) + len(early) - MAX_COUNT) >= 0 and not self._is_taken(outstanding, signal):
            message = (
                f"the counter of {self._name} may go above {MAX_COUNT}: nothing makes this {signal.op.name} "
                f"follow the wait for the signal that came {MAX_COUNT} before it"
            )
            raise HazardError(message, location_of(signal.op), [self._waiter])
        early.append(signal)
        if all(self._early.values()):
            signals = [each.popleft() for each in self._early.values()]
            clock = [max(numbers) for numbers in zip(*(each.clock for each in signals), strict=True)]
            self._counts.append(count := Count(signal.op, clock, [each.moment for each in signals]))
            for counter in self._counters:
                counter.append(count)

    def check_balance(self) -> None:
        untaken = [count.op for count in self._counts if len(count.receipts) < len(self._counters)]
        if left := untaken + [signal.op for signal in max(self._early.values(), key=len)]:
            message = (
                f"the counter of {self._name} is left unbalanced, which would mislead the next kernel: "
                f"no wait takes {len(left)} of its signals"
            )
            raise HazardError(message, location_of(left[0]), [self._waiter])

    def _is_taken(self, index: int, signal: Signal) -> bool:
        """Whether the sender of `signal` knows that every receiver has waited for count number `index`."""
        receipts = self._counts[index].receipts if index < len(self._counts) else []
        return len(receipts) == len(self._counters) and all(signal.clock[x.pipe] >= x.number for x in receipts)

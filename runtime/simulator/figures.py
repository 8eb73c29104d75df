"""What the model measured of a run."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Final, NamedTuple, Self

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ptoc.dialects.locations import location_of
from ptoc.dialects.pto import Arch, Pipe, arch_of
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.mixed import kernel_name
from ptoc.runtime.simulator.bound import Bound, bound_of
from ptoc.runtime.simulator.costs import rates_of
from ptoc.runtime.simulator.shared_memory import SharedMemory
from ptoc.runtime.simulator.timing import Log, Span, lane_name, time_launch

Line = tuple[str, int]
"""A file, and a line in it."""
UNKNOWN: Final[Line] = ("", 0)

_ROUNDING = 1e-6
_GROUP_NAMES = ("cube", "vector 0", "vector 1")


class LineCost(NamedTuple):
    """What one line of the source cost on one pipe."""

    line: Line
    lane: str
    cycles: int
    bytes: int


@dataclass(frozen=True)
class Figures:
    """Modelled figures: no chip was measured. Cycles are those of the slowest block, and bytes those of all."""

    kernel: str
    arch: Arch
    blocks: int
    cycles: int
    launch_microseconds: float
    """What it takes to start and end the launches, which `cycles` leaves out."""
    pipe_cycles: dict[str, int]
    """How long each pipe was busy, by its short name, such as MTE2. In a group, the most on any of its cores."""
    lane_cycles: dict[str, int]
    """The same with each core of a group apart, as in "cube MTE2" and "vector 1 V"."""
    bytes_loaded: int
    bytes_stored: int
    hbm_bytes: int
    """What L2 did not serve or keep, of both."""
    bound: Bound
    costs: Sequence[LineCost] = field(repr=False)
    spans: Sequence[Span] = field(repr=False)

    @classmethod
    def of(
        cls, entry: FuncOp, launches: Sequence[Sequence[Sequence[Log]]], memory: SharedMemory, loaded: int, stored: int
    ) -> Self:
        """A launch has, for each block, the log of each of its cores."""
        rates = rates_of(entry)
        spans, elapsed, starting = list[Span](), 0.0, 0.0
        lanes: dict[tuple[str, Pipe], float] = {}
        for blocks in launches:
            names = _names(blocks[0])
            cores = time_launch(list(chain(*blocks)), names, memory, elapsed)
            starting += rates.of_launch(len(cores) / len(names) / cores[0].core.count)
            slowest = max(range(len(cores)), key=lambda index: cores[index].end)
            group = list(zip(names, cores[slowest - slowest % len(names) :], strict=False))
            lanes |= {(name, pipe): 0 for name, timeline in group for pipe in timeline.core.pipes}
            spans += sorted((span for _, timeline in group for span in timeline.spans), key=lambda span: span.start)
            elapsed = max(elapsed, cores[slowest].end)
        for span in spans:
            lanes[span.core, span.pipe] += span.end - span.start
        busy = {lane: math.ceil(cycles - _ROUNDING) for lane, cycles in lanes.items()}
        alone = {pipe: cycles for (core, pipe), cycles in busy.items() if not core}
        in_groups = {pipe: max(n * bool(core) for (core, each), n in busy.items() if each is pipe) for _, pipe in busy}
        return cls(
            kernel=kernel_name(entry) or entry.sym_name.data,
            arch=arch_of(entry),
            blocks=len(launches[0]),
            cycles=math.ceil(elapsed - _ROUNDING),
            launch_microseconds=starting,
            pipe_cycles={pipe.name: alone.get(pipe, 0) + cycles for pipe, cycles in in_groups.items()},
            lane_cycles={lane_name(*lane): cycles for lane, cycles in busy.items()},
            bytes_loaded=loaded,
            bytes_stored=stored,
            hbm_bytes=memory.hbm_bytes,
            bound=bound_of(rates, memory.least_bytes, chain(*chain(*launches))),
            costs=_costs(spans, launches),
            spans=spans,
        )

    @property
    def microseconds(self) -> float:
        return self.launch_microseconds + 1e6 * self.cycles / chip_of(self.arch).rates.clock_hz

    @property
    def times_bound(self) -> float:
        """How many times as long as its bound the kernel takes. It is infinite for a kernel with no work."""
        least = self.bound.microseconds
        return self.microseconds / least if least else math.inf

    @property
    def bounding_pipe(self) -> str:
        """The busiest pipe."""
        return max(self.pipe_cycles, key=lambda pipe: self.pipe_cycles[pipe])

    def utilisation(self, pipe: str) -> float:
        """The share of the cycles in which `pipe` was busy."""
        return self.share(self.pipe_cycles[pipe])

    def share(self, cycles: int) -> float:
        return cycles / (self.cycles or 1)

    @property
    def lines(self) -> dict[Line, int]:
        """For each (file, line), how long it kept pipes busy. Pipes overlap, so the sum may exceed `cycles`."""
        totals = Counter[Line]()
        for cost in self.costs:
            totals[cost.line] += cost.cycles
        return {line: cycles for line, cycles in sorted(totals.items()) if line != UNKNOWN}


def line_of(op: Operation) -> Line:
    return UNKNOWN if (location := location_of(op)) is None else (location.file, location.line)


def _costs(spans: Sequence[Span], launches: Sequence[Sequence[Sequence[Log]]]) -> list[LineCost]:
    line = cache(line_of)
    cycles, moved = defaultdict[tuple[Line, str], float](float), Counter[tuple[Line, str]]()
    for span in spans:
        cycles[line(span.op), span.lane] += span.end - span.start
    for block in chain(*launches):
        for name, log in zip(_names(block), block, strict=True):
            for (op, pipe), count in log.bytes.items():
                moved[line(op), lane_name(name, pipe)] += count
    return [LineCost(*key, round(cycles[key]), moved[key]) for key in sorted({*cycles, *moved})]


def _names(block: Sequence[Log]) -> Sequence[str]:
    return _GROUP_NAMES if len(block) > 1 else [""]

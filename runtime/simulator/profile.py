"""What the model measured of a run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from xdsl.dialects.func import FuncOp

from ptoc.dialects.locations import location_of
from ptoc.dialects.pto import Arch, Pipe, arch_of
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.mixed import kernel_name
from ptoc.errors import PtoError
from ptoc.files import replacing
from ptoc.runtime.simulator.bound import Bound, bound_of
from ptoc.runtime.simulator.costs import rates_of
from ptoc.runtime.simulator.shared_memory import SharedMemory
from ptoc.runtime.simulator.timeline import Bar, to_perfetto, to_svg
from ptoc.runtime.simulator.timing import Log, Span, time_launch

_ROUNDING = 1e-6
_GROUP_NAMES = ("cube", "vector 0", "vector 1")


@dataclass(frozen=True)
class Profile:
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
    spans: Sequence[Span] = field(repr=False)

    @staticmethod
    def of(
        entry: FuncOp, launches: Sequence[Sequence[Sequence[Log]]], memory: SharedMemory, loaded: int, stored: int
    ) -> "Profile":
        """A launch has, for each block, the log of each of its cores."""
        rates = rates_of(entry)
        spans, elapsed, starting = list[Span](), 0.0, 0.0
        lanes: dict[tuple[str, Pipe], float] = {}
        for blocks in launches:
            names = _GROUP_NAMES if len(blocks[0]) > 1 else [""]
            cores = time_launch(list(chain(*blocks)), memory, elapsed)
            starting += rates.of_launch(len(cores) / len(names) / cores[0].core.count)
            slowest = max(range(len(cores)), key=lambda index: cores[index].end)
            group = list(zip(names, cores[slowest - slowest % len(names) :], strict=False))
            lanes |= {(name, pipe): 0 for name, timeline in group for pipe in timeline.core.pipes}
            named = (span._replace(core=name) for name, timeline in group for span in timeline.spans)
            spans += sorted(named, key=lambda span: span.start)
            elapsed = max(elapsed, cores[slowest].end)
        for span in spans:
            lanes[span.core, span.pipe] += span.end - span.start
        busy = {lane: math.ceil(cycles - _ROUNDING) for lane, cycles in lanes.items()}
        alone = {pipe: cycles for (core, pipe), cycles in busy.items() if not core}
        in_groups = {pipe: max(n * bool(core) for (core, each), n in busy.items() if each is pipe) for _, pipe in busy}
        return Profile(
            kernel=kernel_name(entry) or entry.sym_name.data,
            arch=arch_of(entry),
            blocks=len(launches[0]),
            cycles=math.ceil(elapsed - _ROUNDING),
            launch_microseconds=starting,
            pipe_cycles={pipe.name: alone.get(pipe, 0) + cycles for pipe, cycles in in_groups.items()},
            lane_cycles={_lane_name(*lane): cycles for lane, cycles in busy.items()},
            bytes_loaded=loaded,
            bytes_stored=stored,
            hbm_bytes=memory.hbm_bytes,
            bound=bound_of(rates, memory.least_bytes, chain(*chain(*launches))),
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
        return self._share(self.pipe_cycles[pipe])

    def __str__(self) -> str:
        lanes, width = self.lane_cycles.items(), max(map(len, self.lane_cycles)) + 1
        pipes = (f"  {lane:<{width}}{busy:>13,} busy {self._share(busy):>5.0%}" for lane, busy in lanes)
        moved = f"  {self.bytes_loaded:,} bytes loaded and {self.bytes_stored:,} stored, on {self.blocks} block(s)"
        bound = (
            f"  at the chip's peak, the least bytes take {self.bound.memory:,.2f} us "
            f"and the least arithmetic {self.bound.arithmetic:,.2f}"
        )
        return "\n".join([self._headline(), *pipes, moved, bound])

    def save(self, path: Path | str) -> None:
        """Writes the slowest block's timeline: a picture for `.svg`, or a Perfetto trace for `.json`."""
        pipes = list(self.lane_cycles)
        bars = [
            Bar(op.name, location_of(op), pipes.index(_lane_name(core, pipe)), start, end)
            for op, pipe, start, end, core in self.spans
        ]
        lanes = [f"{lane} {self._share(busy):.0%}" for lane, busy in self.lane_cycles.items()]
        match Path(path).suffix.lower():
            case ".svg":
                text = to_svg(self._headline(), lanes, bars, self.cycles)
            case ".json":
                text = to_perfetto(self._headline(), pipes, bars, chip_of(self.arch).rates.clock_hz)
            case _:
                raise PtoError(f"cannot save a timeline as '{path}': expected a name that ends in .svg or .json")
        with replacing(path) as stream:
            stream.write(text.encode())

    def _share(self, busy: int) -> float:
        return busy / (self.cycles or 1)

    def _headline(self) -> str:
        time = f"{self.cycles:,} modelled cycles, {self.microseconds:,.2f} us with the launch"
        distance = f", {self.times_bound:,.2f} times its {self.bound.kind} bound" if self.bound.microseconds else ""
        return f"{self.kernel} on {self.arch}: {time}{distance}"


def _lane_name(core: str, pipe: Pipe) -> str:
    return f"{core} {pipe.name}".lstrip()

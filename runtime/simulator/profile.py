"""What the model measured of a run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from xdsl.dialects.func import FuncOp

from ptoc.dialects.locations import location_of
from ptoc.dialects.pto import Arch, arch_of, core_of
from ptoc.dialects.pto.chips import chip_of
from ptoc.errors import PtoError
from ptoc.files import replacing
from ptoc.runtime.simulator.bound import Bound, bound_of
from ptoc.runtime.simulator.core import BlockTrace
from ptoc.runtime.simulator.costs import rates_of
from ptoc.runtime.simulator.shared_memory import SharedMemory
from ptoc.runtime.simulator.timeline import Bar, to_perfetto, to_svg
from ptoc.runtime.simulator.timing import Span, time_launch

_ROUNDING = 1e-6


@dataclass(frozen=True)
class Profile:
    """Modelled figures: no chip was measured. Cycles are those of the slowest core, and bytes those of all cores."""

    kernel: str
    arch: Arch
    blocks: int
    cycles: int
    pipe_cycles: dict[str, int]
    """How long each pipe was busy, by its short name, such as MTE2."""
    bytes_loaded: int
    bytes_stored: int
    hbm_bytes: int
    """What L2 did not serve or keep, of both."""
    bound: Bound
    spans: Sequence[Span] = field(repr=False)

    @staticmethod
    def of(
        entry: FuncOp, launches: Sequence[Sequence[BlockTrace]], buffers: Sequence[range], loaded: int, stored: int
    ) -> "Profile":
        rates = rates_of(entry)
        memory, spans, elapsed = SharedMemory(rates, buffers), list[Span](), 0.0
        busy = dict.fromkeys(core_of(entry).pipes, 0.0)
        for traces in launches:
            slowest = max(time_launch([trace.log for trace in traces], memory, elapsed), key=lambda core: core.end)
            spans += sorted(slowest.spans, key=lambda span: span.start)
            elapsed = max(elapsed, slowest.end)
        for span in spans:
            busy[span.pipe] = busy.get(span.pipe, 0) + span.end - span.start
        return Profile(
            kernel=entry.sym_name.data,
            arch=arch_of(entry),
            blocks=len(launches[0]),
            cycles=math.ceil(elapsed - _ROUNDING),
            pipe_cycles={pipe.name: math.ceil(cycles - _ROUNDING) for pipe, cycles in busy.items()},
            bytes_loaded=loaded,
            bytes_stored=stored,
            hbm_bytes=memory.hbm_bytes,
            bound=bound_of(rates, memory.least_bytes, (trace.log for traces in launches for trace in traces)),
            spans=spans,
        )

    @property
    def microseconds(self) -> float:
        return 1e6 * self.cycles / chip_of(self.arch).rates.clock_hz

    @property
    def times_bound(self) -> float:
        """How many times as long as its bound the kernel takes. It is 1 if neither takes any time."""
        least = self.bound.microseconds
        return self.microseconds / least if least else math.inf if self.cycles else 1

    @property
    def bounding_pipe(self) -> str:
        """The busiest pipe."""
        return max(self.pipe_cycles, key=lambda pipe: self.pipe_cycles[pipe])

    def utilisation(self, pipe: str) -> float:
        """The share of the cycles in which `pipe` was busy."""
        return self.pipe_cycles[pipe] / (self.cycles or 1)

    def __str__(self) -> str:
        pipes = (
            f"  {pipe:<5}{busy:>13,} busy {self.utilisation(pipe):>5.0%}" for pipe, busy in self.pipe_cycles.items()
        )
        moved = f"  {self.bytes_loaded:,} bytes loaded and {self.bytes_stored:,} stored, on {self.blocks} block(s)"
        bound = (
            f"  at the chip's peak, the least bytes take {self.bound.memory:,.2f} us "
            f"and the least arithmetic {self.bound.arithmetic:,.2f}"
        )
        return "\n".join([self._headline(), *pipes, moved, bound])

    def save(self, path: Path | str) -> None:
        """Writes the slowest core's timeline: a picture for `.svg`, or a Perfetto trace for `.json`."""
        pipes = list(self.pipe_cycles)
        bars = [
            Bar(op.name, location_of(op), pipes.index(pipe.name), start, end) for op, pipe, start, end in self.spans
        ]
        lanes = [f"{pipe} {self.utilisation(pipe):.0%}" for pipe in self.pipe_cycles]
        match Path(path).suffix.lower():
            case ".svg":
                text = to_svg(self._headline(), lanes, bars, self.cycles)
            case ".json":
                text = to_perfetto(self._headline(), pipes, bars, chip_of(self.arch).rates.clock_hz)
            case _:
                raise PtoError(f"cannot save a timeline as '{path}': expected a name that ends in .svg or .json")
        with replacing(path) as stream:
            stream.write(text.encode())

    def _headline(self) -> str:
        time = f"{self.cycles:,} modelled cycles, {self.microseconds:,.2f} us"
        distance = f", {self.times_bound:,.2f} times its {self.bound.kind} bound" if self.bound.microseconds else ""
        return f"{self.kernel} on {self.arch}: {time}{distance}"

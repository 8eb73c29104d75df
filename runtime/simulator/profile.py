"""What the model measured of a run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from xdsl.dialects.func import FuncOp

from ptoc.dialects.locations import location_of
from ptoc.dialects.pto import Arch, arch_of, core_of
from ptoc.errors import PtoError
from ptoc.files import replacing
from ptoc.runtime.simulator.core import BlockTrace, Span
from ptoc.runtime.simulator.costs import CLOCK_HZ
from ptoc.runtime.simulator.timeline import Bar, to_perfetto, to_svg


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
    spans: Sequence[Span] = field(repr=False)

    @staticmethod
    def of(entry: FuncOp, launches: Sequence[Sequence[BlockTrace]], loaded: int, stored: int) -> "Profile":
        spans: list[Span] = []
        elapsed = 0.0
        for blocks in launches:
            slowest = max(blocks, key=lambda block: block.cycles)
            spans += [span._replace(start=span.start + elapsed, end=span.end + elapsed) for span in slowest.spans]
            elapsed += slowest.cycles
        busy = {
            pipe.name: math.ceil(sum(span.end - span.start for span in spans if span.pipe is pipe) - 1e-6)
            for pipe in core_of(entry).pipes
        }
        return Profile(
            entry.sym_name.data, arch_of(entry), len(launches[0]), math.ceil(elapsed), busy, loaded, stored, spans
        )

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
        return "\n".join([self._headline(), *pipes, moved])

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
                text = to_perfetto(self._headline(), pipes, bars, CLOCK_HZ)
            case _:
                raise PtoError(f"cannot save a timeline as '{path}': expected a name that ends in .svg or .json")
        with replacing(path) as stream:
            stream.write(text.encode())

    def _headline(self) -> str:
        return f"{self.kernel} on {self.arch}: {self.cycles:,} modelled cycles, bound by {self.bounding_pipe}"

"""The figures of a run, as the user gets them: with a table and a timeline."""

from functools import cache
from pathlib import Path

from xdsl.ir import Operation

from ptoc.dialects.pto.chips import chip_of
from ptoc.errors import PtoError
from ptoc.files import replacing
from ptoc.runtime.simulator.figures import Figures, line_of
from ptoc.runtime.simulator.profile_text import headline, report, shown, verdict
from ptoc.runtime.simulator.timeline import Bar, to_perfetto, to_svg


class Profile(Figures):
    def __str__(self) -> str:
        return report(self)

    def _repr_svg_(self) -> str:
        """A notebook shows the timeline."""
        names = [f"{lane} {self.share(busy):.0%}" for lane, busy in self.lane_cycles.items()]
        return to_svg(f"{headline(self)}. {verdict(self)}", names, self._bars(), self.cycles)

    def save(self, path: Path | str) -> None:
        """Writes the slowest block's timeline: a picture for `.svg`, or a Perfetto trace for `.json`."""
        match Path(path).suffix.lower():
            case ".svg":
                text = self._repr_svg_()
            case ".json":
                clock = chip_of(self.arch).rates.clock_hz
                text = to_perfetto(headline(self), list(self.lane_cycles), self._bars(), self.cycles, clock)
            case _:
                raise PtoError(f"cannot save a timeline as '{path}': expected a name that ends in .svg or .json")
        with replacing(path) as stream:
            stream.write(text.encode())

    def _bars(self) -> list[list[Bar]]:
        lanes: dict[str, list[Bar]] = {lane: [] for lane in self.lane_cycles}
        source = cache(_source)
        for span in self.spans:
            bars = lanes[span.lane]
            if (wait := span.wait) is not None:
                bars.append(Bar(wait.op.name, source(wait.op), wait.since, span.start, wait.lane))
            bars.append(Bar(span.op.name, source(span.op), span.start, span.end))
        return list(lanes.values())


def _source(op: Operation) -> str:
    return shown(line_of(op))

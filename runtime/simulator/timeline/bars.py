"""The bars of a timeline, and how a long one is cut down to a size that can be read."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple

_DETAIL_OPS: Final = 16
"""On the fullest lane."""


class Bar(NamedTuple):
    """An op that runs, or a wait for one."""

    op: str
    source: str
    start: float
    end: float
    awaited: str = ""
    """In a wait, the lane of the op."""
    ops: int = 1
    """If it stands for many, how many ops. It then names the op and the line that took most of its time."""
    busy: float = 1
    """The share of its time that was no wait."""

    @property
    def text(self) -> str:
        op = f"{self.op} {self.source}".rstrip()
        if self.awaited:
            return f"waits for {op} on {self.awaited}"
        return op if self.ops == 1 else f"{self.ops:,} ops, {self.busy:.0%} busy, mostly {op}"


Lanes = Sequence[Sequence[Bar]]
"""The bars of each lane are in order, and do not overlap."""


def joined(bars: Sequence[Bar], narrowest: float) -> Iterator[Bar]:
    """Joins runs of shorter bars, so that at most two start in any `narrowest` cycles."""
    run: list[Bar] = []
    for bar in bars:
        if run and max(bar.end - bar.start, bar.start - run[0].start) >= narrowest:
            yield _summary(run)
            run = []
        run.append(bar)
    if run:
        yield _summary(run)


def _summary(run: Sequence[Bar]) -> Bar:
    ops, start, end = [bar for bar in run if not bar.awaited], run[0].start, run[-1].end
    times = defaultdict[tuple[str, str, str], float](float)
    for bar in ops or run:
        times[bar.op, bar.source, bar.awaited] += bar.end - bar.start
    op, source, awaited = max(times, key=times.__getitem__)
    return Bar(
        op, source, start, end, awaited, len(ops) or 1, sum(times.values()) / (end - start) if end > start else 1
    )


def detail_of(lanes: Lanes) -> tuple[float, float] | None:
    """A stretch from the middle with few enough ops to read, unless the whole run has that few."""
    ops = [[bar for bar in lane if not bar.awaited] for lane in lanes]
    if len(fullest := max(ops, key=len)) <= 2 * _DETAIL_OPS:
        return None
    start = fullest[len(fullest) // 2].start
    later = (lane[bisect_left(lane, start, key=lambda bar: bar.start) :][:_DETAIL_OPS] for lane in ops)
    return start, min(lane[-1].end for lane in later if len(lane) == _DETAIL_OPS)


def split(bars: Sequence[Bar], start: float, end: float) -> tuple[Sequence[Bar], Sequence[Bar], Sequence[Bar]]:
    """The bars before a stretch, those that reach into it, and those after it."""
    first, last = bisect_right(bars, start, key=lambda bar: bar.end), bisect_left(bars, end, key=lambda bar: bar.start)
    return bars[:first], bars[first:last], bars[last:]

"""A timeline in the Trace Event format, with one thread for each pipe."""

import json
from collections.abc import Sequence
from typing import Any, Final

from ptoc.runtime.simulator.timeline.bars import Bar, Lanes, detail_of, joined, split

_MOST_BARS: Final = 2400
"""So that the file stays under a megabyte."""


def to_perfetto(title: str, names: Sequence[str], lanes: Lanes, cycles: int, clock_hz: float) -> str:
    microseconds = 1e6 / clock_hz
    if sum(map(len, lanes)) > _MOST_BARS and (detail := detail_of(lanes)):
        narrowest = 2 * cycles * sum(map(bool, lanes)) / _MOST_BARS
        lanes = [_abridged(lane, detail, narrowest) for lane in lanes]
        title += f"; ops are joined except from {detail[0] * microseconds:,.2f} to {detail[1] * microseconds:,.2f} us"
    events: list[dict[str, Any]] = [{"ph": "M", "pid": 0, "name": "process_name", "args": {"name": title}}]
    for number, (name, lane) in enumerate(zip(names, lanes, strict=True)):
        thread = {"pid": 0, "tid": number}
        events.append({"ph": "M", **thread, "name": "thread_name", "args": {"name": name}})
        for bar in lane:
            # Perfetto counts nanoseconds, and drops a slice that rounding makes overlap the last.
            start, end = (round(time * microseconds * 1000) for time in (bar.start, bar.end))
            times = {"ts": start / 1000, "dur": (end - start) / 1000}
            details = {"source": bar.source, "modelled cycles": round(bar.end - bar.start, 1)}
            kind = "wait" if bar.awaited else "op"
            events.append({"ph": "X", **thread, "cat": kind, "name": bar.text, **times, "args": details})
    return json.dumps({"displayTimeUnit": "ns", "traceEvents": events}, separators=(",", ":"), ensure_ascii=False)


def _abridged(lane: Sequence[Bar], detail: tuple[float, float], narrowest: float) -> list[Bar]:
    before, inside, after = split(lane, *detail)
    return [*joined(before, narrowest), *inside, *joined(after, narrowest)]

"""Draws when each op ran."""

import json
import math
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import PurePath
from typing import Any, NamedTuple

from ptoc.errors import Location

_LEAST_LEFT, _WIDTH, _TOP, _LANE, _BAR = 90, 840, 40, 30, 22
_COLOURS = (
    ("#3b75af", "#86aed6"),
    ("#3f9b54", "#8ccb9a"),
    ("#d9822b", "#efb97f"),
    ("#8d69b8", "#bda6d8"),
    ("#c44e52", "#e09c9e"),
    ("#7f7f7f", "#b8b8b8"),
)
_NARROWEST = 1.0
_CHARACTER_WIDTH = 6.5


class Bar(NamedTuple):
    name: str
    location: Location | None
    lane: int
    start: float
    end: float


def to_perfetto(title: str, lanes: Sequence[str], bars: Sequence[Bar], clock_hz: float) -> str:
    """A trace in the Trace Event format, with one thread for each pipe."""
    microseconds = 1e6 / clock_hz
    events: list[dict[str, Any]] = [{"ph": "M", "pid": 0, "name": "process_name", "args": {"name": title}}]
    events += [
        {"ph": "M", "pid": 0, "tid": lane, "name": "thread_name", "args": {"name": name}}
        for lane, name in enumerate(lanes)
    ]
    events += [
        {
            "ph": "X",
            "pid": 0,
            "tid": bar.lane,
            "name": bar.name,
            "ts": bar.start * microseconds,
            "dur": (bar.end - bar.start) * microseconds,
            "args": {"source": _source(bar), "modelled cycles": round(bar.end - bar.start, 1)},
        }
        for bar in bars
    ]
    return json.dumps({"displayTimeUnit": "ns", "traceEvents": events})


def to_svg(title: str, lanes: Sequence[str], bars: Sequence[Bar], cycles: int) -> str:
    scale = _WIDTH / max(cycles, 1)
    left, bottom = max(_LEAST_LEFT, 20 + int(_CHARACTER_WIDTH * max(map(len, lanes)))), _TOP + _LANE * len(lanes)
    width, height = left + _WIDTH + 30, bottom + 26
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}" '
        'font-family="sans-serif" font-size="12">',
        f'<rect width="{width}" height="{height}" fill="white"/>',
        f'<text x="10" y="22" font-size="14" font-weight="bold">{_text(title)}</text>',
    ]
    for tick in range(0, cycles + 1, _tick_step(cycles)):
        x = left + tick * scale
        parts.append(f'<line x1="{x:.1f}" x2="{x:.1f}" y1="{_TOP - 4}" y2="{bottom}" stroke="#ddd"/>')
        parts.append(f'<text x="{x:.1f}" y="{bottom + 15}" text-anchor="middle" fill="#555">{tick:,}</text>')
    for lane, name in enumerate(lanes):
        y = _TOP + lane * _LANE
        parts.append(f'<text x="10" y="{y + 15}">{_text(name)}</text>')
        for number, bar in enumerate(_visible([bar for bar in bars if bar.lane == lane], scale)):
            parts += _draw(bar, left, y, scale, _COLOURS[lane % len(_COLOURS)][number % 2])
    return "\n".join([*parts, "</svg>\n"])


def _draw(bar: Bar, left: int, y: int, scale: float, colour: str) -> Iterator[str]:
    x, width = left + bar.start * scale, (bar.end - bar.start) * scale
    tooltip = _text(f"{bar.name} {_source(bar)}")
    box = f'x="{x:.1f}" y="{y}" width="{width:.2f}" height="{_BAR}"'
    yield f'<rect {box} fill="{colour}"><title>{tooltip}</title></rect>'
    label = bar.name.removeprefix("pto.")
    if width > len(label) * _CHARACTER_WIDTH:
        yield f'<text x="{x + width / 2:.1f}" y="{y + 15}" text-anchor="middle" font-size="10">{_text(label)}</text>'


def _visible(bars: Sequence[Bar], scale: float) -> list[Bar]:
    """Joins neighbours that are too thin to see, which bounds the size of the picture."""
    joined: list[Bar] = []
    for bar in bars:
        if joined and (bar.end - joined[-1].start) * scale < _NARROWEST:
            joined[-1] = joined[-1]._replace(name="several ops", location=None, end=bar.end)
        else:
            joined.append(bar)
    return joined


def _tick_step(cycles: int) -> int:
    magnitude = 10 ** int(math.log10(max(cycles // 8, 1)))
    return next(step * magnitude for step in (1, 2, 5, 10, 20) if cycles <= 8 * step * magnitude)


def _source(bar: Bar) -> str:
    return "" if bar.location is None else f"{PurePath(bar.location.file).name}:{bar.location.line}"


def _text(text: str) -> str:
    return escape("".join(character if character.isprintable() else "\ufffd" for character in text))

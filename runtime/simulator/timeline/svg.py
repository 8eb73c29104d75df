"""A timeline as a picture, with a colour for each source line."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from textwrap import wrap
from typing import Final

from ptoc.runtime.simulator.timeline.bars import Bar, Lanes, detail_of, joined, split

_WIDTH, _LANE, _BAR, _ROW, _MARGIN = 880, 34, 28, 18, 10
_CHARACTER, _SMALL_CHARACTER = 7.0, 5.6
_COLOURS: Final = ("#8fb8de", "#f5b971", "#8fd19e", "#ee9a9a", "#c3a9e0", "#e6d566", "#7fd4d4", "#f2aed5", "#c9a68f")
_OTHERS, _WAIT = "#a6a6a6", "#ececec"
_MOST_SINGLE: Final = 500
"""With more bars than this, the thin ones are joined."""
_MOST_BARS: Final = 2400
"""So that the file stays under a megabyte."""
_NARROWEST: Final = 4
"""In pixels."""


def to_svg(title: str, names: Sequence[str], lanes: Lanes, cycles: int) -> str:
    picture, detail = _Picture(names, _colours(lanes)), detail_of(lanes)
    picture.paragraph(title, 'font-weight="bold"')
    if sum(map(len, lanes)) > _MOST_SINGLE:
        narrowest = cycles * max(_NARROWEST / _WIDTH, 2 * sum(map(bool, lanes)) / _MOST_BARS)
        picture.paragraph(
            "Thin bars are joined. Such a bar is as high as its pipe is busy, in the colour of its costliest line."
        )
        picture.panel([list(joined(lane, narrowest)) for lane in lanes], 0, max(cycles, 1), detail)
    else:
        picture.panel(lanes, 0, max(cycles, 1), detail)
    if detail is not None:
        picture.paragraph("The stretch that is marked above, op by op:")
        picture.panel([split(lane, *detail)[1] for lane in lanes], *detail)
    picture.legend()
    return picture.text()


def _colours(lanes: Lanes) -> dict[str, str]:
    """The costliest lines have their own."""
    times = defaultdict[str, float](float)
    for bar in (bar for lane in lanes for bar in lane if not bar.awaited):
        times[bar.source] += bar.end - bar.start
    colours = dict(zip(sorted(filter(None, times), key=lambda line: -times[line]), _COLOURS, strict=False))
    return colours | ({"other lines": _OTHERS} if len(times) > len(colours) else {})


class _Picture:
    """It grows downwards."""

    def __init__(self, names: Sequence[str], colours: Mapping[str, str]) -> None:
        self._names, self._colours, self._parts, self._y = names, colours, list[str](), _MARGIN
        self._left = 2 * _MARGIN + round(_CHARACTER * max(map(len, names)))
        self._width = self._left + _WIDTH + 4 * _MARGIN

    def text(self) -> str:
        size = f'width="{self._width}" height="{self._y + _MARGIN}"'
        opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {self._width} {self._y + _MARGIN}"'
        background = f'<rect {size} fill="white"/>'
        return "\n".join([f'{opening} font-family="sans-serif" font-size="12">', background, *self._parts, "</svg>\n"])

    def paragraph(self, text: str, style: str = "") -> None:
        for line in wrap(text, int(self._width / _CHARACTER)):
            self._y += _ROW
            self._write(_MARGIN, self._y - 6, line, style)

    def panel(self, lanes: Lanes, start: float, end: float, mark: tuple[float, float] | None = None) -> None:
        top, scale = self._y + _MARGIN, _WIDTH / (end - start)
        bottom = top + _LANE * len(lanes)

        def x_of(time: float) -> float:
            return self._left + (min(max(time, start), end) - start) * scale

        for tick in _ticks(start, end):
            self._parts.append(f'<path d="M{x_of(tick):.1f} {top - 4}V{bottom}" stroke="#ddd"/>')
            self._write(x_of(tick), bottom + 14, f"{tick:,}", 'text-anchor="middle" fill="#555"')
        self._write(self._left + _WIDTH / 2, bottom + 30, "time in modelled cycles", 'text-anchor="middle" fill="#555"')
        for y, name, lane in zip(range(top, bottom, _LANE), self._names, lanes, strict=True):
            self._write(_MARGIN, y + 18, name)
            for bar in lane:
                self._bar(bar, x_of(bar.start), x_of(bar.end) - x_of(bar.start), y)
        if mark is not None:
            box = f'x="{x_of(mark[0]):.1f}" y="{top - 4}" width="{max((mark[1] - mark[0]) * scale, 2):.1f}"'
            self._parts.append(f'<rect {box} height="{bottom - top + 2}" fill="none" stroke="black"/>')
        self._y = bottom + 2 * _ROW

    def legend(self) -> None:
        x, self._y = _MARGIN, self._y + _ROW
        for name, colour in (*self._colours.items(), ("waits", _WAIT)):
            if x + (width := 32 + round(_CHARACTER * len(name))) > self._width:
                x, self._y = _MARGIN, self._y + _ROW
            self._parts.append(f'<rect x="{x}" y="{self._y - 11}" width="12" height="12" fill="{colour}"/>')
            self._write(x + 17, self._y, name)
            x += width

    def _bar(self, bar: Bar, x: float, width: float, y: int) -> None:
        colour = _WAIT if bar.awaited else self._colours.get(bar.source, _OTHERS)
        height = max(round(_BAR * bar.busy), 1)
        drawn = max(width - (width > 2 * _NARROWEST and bar.ops == 1), 0.5)  # the gap tells neighbours apart
        box = f'x="{x:.1f}" y="{y + _BAR - height}" width="{drawn:.1f}" height="{height}"'
        tooltip = escape(f"{bar.text}: {bar.end - bar.start:,.0f} cycles")
        self._parts.append(f'<rect {box} fill="{colour}"><title>{tooltip}</title></rect>')
        style = 'text-anchor="middle" font-size="10" pointer-events="none"' + ' fill="#666"' * bool(bar.awaited)
        for row, choices in enumerate(_labels(bar) if bar.ops == 1 else ()):
            if label := next((each for each in choices if len(each) * _SMALL_CHARACTER < width), ""):
                self._write(x + width / 2, y + 12 * (row + 1), label, style)

    def _write(self, x: float, y: int, text: str, style: str = "") -> None:
        self._parts.append(f'<text x="{x:.1f}" y="{y}"{" " * bool(style)}{style}>{escape(text)}</text>')


def _labels(bar: Bar) -> list[Sequence[str]]:
    """For each of two rows, the texts to try."""
    op, line = bar.op.removeprefix("pto."), bar.source.rpartition(":")[2]
    if bar.awaited:
        return [[f"waits for {bar.awaited}", f"for {bar.awaited}"], [f"{op} {bar.source}", f"{op} :{line}", op]]
    return [[op], [bar.source, f":{line}"] if line else []]


def _ticks(start: float, end: float) -> Iterator[int]:
    magnitude = 10 ** int(math.log10(max((end - start) // 8, 1)))
    step = next(step * magnitude for step in (1, 2, 5, 10, 20) if end - start <= 8 * step * magnitude)
    yield from range(math.ceil(start / step) * step, int(end) + 1, step)

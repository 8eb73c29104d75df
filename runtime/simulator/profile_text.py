"""A profile in words and as a table."""

import linecache
from collections import Counter
from pathlib import PurePath
from typing import Final

from ptoc.runtime.simulator.figures import UNKNOWN, Figures, Line, line_of

_MOST_ROWS: Final = 24
_LONGEST_NAME, _LONGEST_SOURCE = 32, 64
_BUSY: Final = 0.7
"""A pipe that is busy for this share of the time bounds the kernel."""


def shown(line: Line) -> str:
    return "" if line == UNKNOWN else f"{_plain(PurePath(line[0]).name, _LONGEST_NAME)}:{line[1]}"


def headline(profile: Figures) -> str:
    time = f"{profile.cycles:,} modelled cycles, {profile.microseconds:,.2f} us with the launch"
    distance = (
        f", {profile.times_bound:,.2f} times its {profile.bound.kind} bound" if profile.bound.microseconds else ""
    )
    return f"{_plain(profile.kernel, _LONGEST_SOURCE)} on {profile.arch}: {time}{distance}"


def report(profile: Figures) -> str:
    lanes, width = profile.lane_cycles.items(), max(map(len, profile.lane_cycles)) + 1
    pipes = (f"  {lane:<{width}}{busy:>13,} busy {profile.share(busy):>5.0%}" for lane, busy in lanes)
    moved = f"  {profile.bytes_loaded:,} bytes loaded and {profile.bytes_stored:,} stored, on {profile.blocks} block(s)"
    bound = (
        f"  at the chip's peak, the least bytes take {profile.bound.memory:,.2f} us "
        f"and the least arithmetic {profile.bound.arithmetic:,.2f}"
    )
    return "\n".join([headline(profile), *pipes, moved, bound, "", *_table(profile), "", verdict(profile)])


def _table(profile: Figures) -> list[str]:
    """The costliest rows, in the order of the source."""
    costs = sorted(profile.costs, key=lambda cost: -cost.cycles)
    rows, last = [("line", "pipe", "cycles", "busy", "bytes", "source")], None
    for line, lane, cycles, moved in sorted(costs[:_MOST_ROWS], key=lambda cost: cost.line):
        source = _plain(linecache.getline(*line).strip(), _LONGEST_SOURCE) if line != last else ""
        rows.append((shown(line) * (line != last), lane, *_figures(profile, cycles, moved), source))
        last = line
    if rest := costs[_MOST_ROWS:]:
        totals = sum(cost.cycles for cost in rest), sum(cost.bytes for cost in rest)
        rows.append((f"{len(rest):,} more", "", *_figures(profile, *totals), ""))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    formats = [f"{side}{width}" for side, width in zip("<<>>><", widths, strict=True)]
    return ["  " + "  ".join(map(format, row, formats)).rstrip() for row in rows]


def _figures(profile: Figures, cycles: int, moved: int) -> tuple[str, str, str]:
    return f"{cycles:,}", f"{profile.share(cycles):.0%}", f"{moved:,}" if moved else ""


def verdict(profile: Figures) -> str:
    """One sentence on what bounds the kernel."""
    if 2 * profile.launch_microseconds >= profile.microseconds or not profile.cycles:
        return (
            f"The launch bounds this kernel: it takes {profile.launch_microseconds:,.2f} of the "
            f"{profile.microseconds:,.2f} us, so give the kernel more work or fuse it with another."
        )
    lane, busy = max(profile.lane_cycles.items(), key=lambda item: item[1])
    if profile.share(busy) >= _BUSY:
        line, _, cycles, _ = max((cost for cost in profile.costs if cost.lane == lane), key=lambda cost: cost.cycles)
        culprit = f", and {shown(line)} takes {cycles / busy:.0%} of that" if line != UNKNOWN else ""
        return f"The {lane} pipe bounds this kernel: it is busy {profile.share(busy):.0%} of the time{culprit}."
    waits = Counter[tuple[str, Line, str]]()
    for span in profile.spans:
        if (wait := span.wait) is not None and span.lane == lane:
            waits[wait.op.name, line_of(wait.op), wait.lane] += round(span.start - wait.since)
    culprit = "".join(
        f", and waits longest for {op}{f' at {shown(line)}' * (line != UNKNOWN)} on {other}"
        for (op, line, other), _ in waits.most_common(1)
    )
    return f"No one pipe bounds this kernel: the busiest, {lane}, works {profile.share(busy):.0%} of the time{culprit}."


def _plain(text: str, longest: int) -> str:
    """Names and source come from the user, and may hold characters that steer a terminal or break XML."""
    printable = "".join(character if character.isprintable() else " " for character in text[: longest + 1])
    return printable if len(printable) <= longest else printable[: longest - 3] + "..."

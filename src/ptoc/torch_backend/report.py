"""The modelled time of each kernel of each graph, as Markdown."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Final

from ptoc.dialects.pto import Arch
from ptoc.errors import Location

ARCHS: Final = (Arch.A3, Arch.A5)

_INTRODUCTION: Final = """# Kernels and their modelled times

No chip was measured. Each time comes from ptoc's simulator, for one kernel on its own, with the sizes and the data of
the graph's first call. The host's work between kernels is not counted."""


@dataclass
class Row:
    kernel: str
    location: Location | None
    microseconds: Mapping[Arch, float]
    """Of one launch."""
    launches: int = 0

    def total(self, arch: Arch) -> float:
        return self.launches * self.microseconds[arch]


@dataclass
class Section:
    """One graph."""

    fallbacks: str
    rows: dict[object, Row] = field(default_factory=dict[object, Row])
    tokens: int = 0
    """How many its first embedding looks up."""


def markdown(sections: Sequence[Section]) -> str:
    parts = (part for number, section in enumerate(sections, 1) for part in _paragraphs(number, section))
    return "\n\n".join([_INTRODUCTION, *parts]) + "\n"


def _paragraphs(number: int, section: Section) -> Iterator[str]:
    rows, tokens = sorted(section.rows.values(), key=lambda row: -row.total(ARCHS[0])), section.tokens
    totals = {arch: sum(row.total(arch) for row in rows) for arch in ARCHS}

    def times(count: int) -> str:
        return " and ".join(f"{total / count:,.1f} µs on {arch.name}" for arch, total in totals.items())

    yield f"## Graph {number}"
    per_token = (
        f" It has {tokens:,} token{'s' * (tokens > 1)}, so the time per token is {times(tokens)}." if tokens else ""
    )
    yield f"A call takes {times(1)}.{per_token}"
    if section.fallbacks:
        yield f"These ops run in torch, and are not counted: {_plain(section.fallbacks)}."
    header = [
        "Kernel",
        "Source",
        "Launches",
        *(f"{arch.name}, {unit}" for arch in ARCHS for unit in ("µs each", "share")),
    ]
    lines = [header, ["---", "---", *["---:"] * (len(header) - 2)]]
    for row in rows:
        source = "" if row.location is None else _plain(f"{PurePath(row.location.file).name}:{row.location.line}")
        figures = ((f"{row.microseconds[arch]:,.1f}", f"{row.total(arch) / (totals[arch] or 1):.1%}") for arch in ARCHS)
        lines.append([f"[`{row.kernel}`]({row.kernel}.asc)", source, str(row.launches), *sum(figures, ())])
    yield "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _plain(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>|&~]", r"\\\g<0>", " ".join(text.split()))

"""Indented lines of C++, with comments that say where they came from."""

import os
import re
from typing import Final

from ptoc.errors import Location

_WIDTH: Final = 120
_INDENT: Final = "    "


class Text:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.depth = 0
        self._cited = ""
        self._pending = ""

    def come_from(self, location: Location | None) -> None:
        """Has the next line cite this source line, unless the last citation did."""
        if location is not None:
            file = re.sub(r"[^ -~]", "?", os.path.basename(location.file))
            self._pending = f"// {file}:{location.line}"

    def add(self, line: str, *, may_break: bool = True) -> None:
        indent = _INDENT * self.depth
        if self._pending != self._cited and not line.startswith("}"):
            self._cited = self._pending
            self.lines.append(indent + self._cited)
        rest = indent + line if line else ""
        while may_break and len(rest) > _WIDTH and (at := _break_point(rest)) is not None:
            self.lines.append(rest[:at])
            rest = indent + 2 * _INDENT + rest[at + 1 :]
        self.lines.append(rest)


def _break_point(line: str) -> int | None:
    """The space after the last of the outermost commas that fit."""
    depth, commas = 0, list[tuple[int, int]]()
    for at, character in enumerate(line[:_WIDTH]):
        depth += (character in "([") - (character in ")]")
        if character == ",":
            commas.append((-depth, at + 1))
    return max(commas)[1] if commas else None

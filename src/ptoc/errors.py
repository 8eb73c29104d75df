"""The errors that ptoc reports to its users, and how they are shown."""

import linecache
import re
import unicodedata
from collections.abc import Generator, Iterable
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

_EXCERPT_WIDTH = 160
_LONGEST_WORD = 400


@dataclass(frozen=True)
class Location:
    """A position in a user's file. Lines and columns count characters from 1."""

    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Note:
    """A remark under an error, such as the other op of a race."""

    message: str
    location: Location | None = None


class PtoError(Exception):
    """A fault in a user's input. Prints as `file:line:col: error: …` with the line and a caret."""

    def __init__(self, message: str, location: Location | None = None, notes: Iterable[Note] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.location = location
        self.notes = tuple(notes)
        self.sources: dict[str, str] = {}
        """The text of files that cannot be read back from disk, by name."""

    def __str__(self) -> str:
        notes = (self._render("note", note.message, note.location) for note in self.notes)
        return "\n".join([self._render("error", self.message, self.location), *notes])

    def __reduce__(self) -> tuple[Any, ...]:
        return Exception.__new__, (type(self), *self.args), self.__dict__

    def _render(self, severity: str, message: str, location: Location | None) -> str:
        if location is None:
            return _as_text(f"{severity}: {message}")
        heading = _as_text(f"{location}: {severity}: {message}")
        line = self._line_at(location).rstrip()
        return f"{heading}\n{_excerpt(line, location.column)}" if line else heading

    def _line_at(self, location: Location) -> str:
        if location.file not in self.sources:
            return linecache.getline(location.file, location.line)
        lines = self.sources[location.file].split("\n")
        return lines[location.line - 1] if 0 < location.line <= len(lines) else ""


class HazardError(PtoError):
    """A race, a deadlock or a misused flag, found by the simulator."""


@contextmanager
def showing_source(name: str, text: str) -> Generator[None]:
    """Lets errors raised inside quote `text` as the file `name`."""
    try:
        yield
    except PtoError as error:
        error.sources.setdefault(name, text)
        raise


def _as_text(message: str) -> str:
    """A message quotes the input, which may have a name of any length, or characters that steer a terminal."""
    shortened = re.sub(rf"(\S{{{_LONGEST_WORD}}})\S+", r"\1...", message)
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], shortened)


def _excerpt(line: str, column: int) -> str:
    """The part of `line` around `column`, with a caret under it."""
    caret = min(max(column - 1, 0), len(line))
    start = max(0, min(caret - _EXCERPT_WIDTH // 2, len(line) - _EXCERPT_WIDTH))
    end = start + _EXCERPT_WIDTH
    shown = "".join(c if c.isprintable() or c == "\t" else " " for c in line[start:end])
    opening, closing = "..." * (start > 0), "..." * (end < len(line))
    indent = "".join(map(_blank, opening + shown[: caret - start]))
    return f"{opening}{shown}{closing}\n{indent}^"


def _blank(character: str) -> str:
    if character == "\t":
        return character
    return "  " if unicodedata.east_asian_width(character) in "WF" else " "

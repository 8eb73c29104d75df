"""Finds the place in the user's source that the front end is working for."""

import linecache
import sys
from collections.abc import Generator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from types import CodeType, FrameType
from typing import Any

from ptoc.errors import Location, Note, PtoError

_PASSED_OVER = ("ptoc.", "contextlib.", "functools.", "importlib.", "torch._dynamo.")
_STANDING_AT: ContextVar[Location | None] = ContextVar("standing_at", default=None)


def user_frame() -> FrameType | None:
    """The innermost frame that is not ptoc's own."""
    frame: FrameType | None = sys._getframe(1)  # pyright: ignore[reportPrivateUsage]
    while frame is not None and f"{frame.f_globals.get('__name__')}.".startswith(_PASSED_OVER):
        frame = frame.f_back
    return frame


def user_location() -> Location | None:
    """The start of the expression that the user's code is evaluating."""
    if (given := _STANDING_AT.get()) is not None or (frame := user_frame()) is None:
        return given
    line, _, offset, _ = _positions(Identity(frame.f_code))[frame.f_lasti // 2]
    return location_in(frame.f_code.co_filename, line or frame.f_lineno, offset or 0)


@contextmanager
def standing_at(location: Location) -> Generator[None]:
    """Gives the user's position while a recording of the user's code is traced, which is on no stack."""
    token = _STANDING_AT.set(location)
    try:
        yield
    finally:
        _STANDING_AT.reset(token)


def definition_location(code: CodeType) -> Location:
    """The `def` of a function, below its decorators."""
    for line in range(code.co_firstlineno, code.co_firstlineno + 50):
        if (column := linecache.getline(code.co_filename, line).find(f"def {code.co_name}")) >= 0:
            return Location(code.co_filename, line, column + 1)
    return Location(code.co_filename, code.co_firstlineno, 1)


def error(message: str, *notes: Note) -> PtoError:
    """An error at the user's current position."""
    return PtoError(message, user_location(), notes)


@contextmanager
def located_here() -> Generator[None]:
    """Gives the user's current position to an error that has none."""
    try:
        yield
    except PtoError as fault:
        fault.location = fault.location or user_location()
        raise


def location_in(file: str, line: int, byte_offset: int) -> Location:
    text = linecache.getline(file, line)
    characters = byte_offset if text.isascii() else len(text.encode()[:byte_offset].decode(errors="ignore"))
    return Location(file, line, characters + 1)


class Identity:
    """An object as a key, whatever its own `==` does. It keeps the object alive, so its address is not reused."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Identity) and other.value is self.value


@lru_cache(maxsize=64)
def _positions(key: Identity) -> list[tuple[int | None, int | None, int | None, int | None]]:
    """A code object's own hash reads all of its bytecode, which would make a trace quadratic."""
    return list(key.value.co_positions())

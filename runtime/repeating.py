"""Calls that repeat an earlier one skip Python.

The checks of a call depend only on the types, shapes, strides and overlaps of its arrays, on its other arguments, and
on what the kernel captured. So a call is checked once, in Python, and the native entry only has to see that all of
these are as they were. Anything else is checked in Python again, which also words every error.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from ptoc.runtime.launches import ABSENT, Guard, Launch, Read

if TYPE_CHECKING:
    from ptoc.runtime.cpu.entry import Entry

__all__ = ["ABSENT", "Guard", "Launch", "Read", "Repeating"]


class Repeating:
    """A callable that runs a remembered call natively, and passes any other on to `checked_call`."""

    __slots__ = ("__call__", "__dict__", "__weakref__", "_entry")
    __call__: Callable[..., Any]
    """As a slot, it is looked up on the instance, so a call reaches native code with no Python frame in between."""

    def __init__(self, checked_call: Callable[..., Any]) -> None:
        self.__call__ = checked_call
        self._entry: Entry | None = None

    def remember(
        self,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        launch: Launch | None,
        positions: Sequence[int] | None = None,
        guards: Iterable[Guard] = (),
    ) -> None:
        """Record a call that has passed every check and returned None, if it can be repeated.

        Parameter `i` of the launch came from `[*arguments, *keywords.values()][positions[i]]`; by default, from the
        same position. Arguments that are not arrays of the launch are compared as the values of guards are.
        """
        if launch is None:
            return
        if self._entry is None:
            from ptoc.runtime.cpu.entry import Entry  # loads LLVM, which other targets do without

            self._entry = Entry(self.__call__, launch.executor.compile)
            self.__call__ = self._entry.function
        self._entry.remember(arguments, keywords, launch, positions or range(len(launch.arguments)), guards)

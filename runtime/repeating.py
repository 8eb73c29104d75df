"""Calls that repeat an earlier one skip Python.

The checks of a call depend only on the types, shapes, strides and overlaps of its arrays, on its other arguments, and
on what the kernel captured. So a call is checked once, in Python, and the native entry only has to see that all of
these are as they were. Anything else is checked in Python again, which also words every error.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, Any, Final, NamedTuple

if TYPE_CHECKING:
    from ptoc.runtime.cpu.entry import Entry
    from ptoc.runtime.cpu.executor import NativeExecutor

ABSENT: Final = object()
"""As the expected value of a guard: the read must fail."""


class Read(IntEnum):
    """How a guard reads its value."""

    SELF = 0
    ITEM = 1
    """`holder[key]`"""
    ATTRIBUTE = 2
    """`getattr(holder, key)`"""
    CALL = 3
    """`key(holder)`"""


class Guard(NamedTuple):
    """Reading `key` from `holder` must give `expected`.

    That is the very object; or an equal int, float or str of the same type; or a tuple or list of such values.
    """

    read: Read
    holder: object
    key: object
    expected: object


class Launch(NamedTuple):
    """What a checked call gave `NativeExecutor.run`."""

    executor: NativeExecutor
    functions: Sequence[str]
    arguments: Sequence[Any]
    blocks: int
    is_written: Mapping[int, bool]
    """For each of the caller's arrays, by its index in `arguments`. Any other array is a workspace."""


class Repeating:
    """A callable that runs a remembered call natively, and passes any other on to `checked_call`."""

    # As a slot, `__call__` is looked up on the instance, and no Python frame comes between a caller and the entry.
    __slots__ = ("__call__", "__dict__", "__weakref__", "_entry")
    __call__: Callable[..., Any]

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

"""What is remembered of a checked call: its launch, and guards on the values that its kernel captured."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import IntEnum
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Final, NamedTuple

if TYPE_CHECKING:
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
    scalars: Mapping[int, range | None] = MappingProxyType({})
    """The scalars that another call may change, likewise by index: to any float, or to an int in the range."""
    sources: Mapping[str, str] = MappingProxyType({})
    """The text that errors quote, for a source that is not on disk."""

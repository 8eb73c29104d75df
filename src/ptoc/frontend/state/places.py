"""The places where Python keeps a value: variables, items and attributes."""

import ctypes
import sys
from collections.abc import Hashable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from inspect import CO_OPTIMIZED
from types import CellType, FrameType
from typing import Any, ClassVar, Final

from ptoc.frontend.language.unusable import Unusable
from ptoc.runtime.launches import ABSENT

_UNSET: Final = Unusable("this variable has not been assigned on this path through the loop", None)
"""Only a function itself can delete its variables."""


@dataclass(eq=False, slots=True)
class Place:
    """`holder[key]`, which the user's code reaches as `path`. A place that is empty holds `ABSENT`."""

    holder: Any
    key: Any
    path: str
    is_variable: ClassVar[bool] = False
    """Whether reading it while it is empty can only be an error. An attribute can be asked for with `hasattr`."""

    @property
    def identity(self) -> Hashable:
        return id(self.holder), self.key

    def read(self) -> Any:
        holder = self.holder
        if isinstance(self.holder, dict):
            return dict[Any, Any].get(holder, self.key, ABSENT)
        return holder[self.key] if self.key < len(holder) else ABSENT

    def write(self, value: object) -> None:
        if value is not ABSENT:
            self.holder[self.key] = value
        elif self.read() is not ABSENT:
            del self.holder[self.key]


class Attribute(Place):
    """A slot, or an attribute of a class or a function."""

    def read(self) -> Any:
        if isinstance(self.holder, type):
            return vars(self.holder).get(self.key, ABSENT)
        return getattr(self.holder, self.key, ABSENT)

    def write(self, value: object) -> None:
        base: Any = type if isinstance(self.holder, type) else object  # a frozen class has no say
        if value is not ABSENT:
            base.__setattr__(self.holder, self.key, value)
        elif self.read() is not ABSENT:
            base.__delattr__(self.holder, self.key)


class Cell(Place):
    """A variable of a function."""

    holder: CellType
    is_variable = True

    def read(self) -> Any:
        with suppress(ValueError):
            return self.holder.cell_contents
        return ABSENT

    def write(self, value: object) -> None:
        if value is not ABSENT:
            self.holder.cell_contents = value
        else:
            del self.holder.cell_contents


class Local(Place):
    """A variable of running code that could not be rewritten. It is assigned as a debugger would."""

    holder: FrameType
    is_variable = True

    @property
    def identity(self) -> Hashable:
        is_global = not self.holder.f_code.co_flags & CO_OPTIMIZED and self.holder.f_locals is self.holder.f_globals
        return id(self.holder.f_globals if is_global else self.holder), self.key

    def read(self) -> Any:
        return ABSENT if (value := self.holder.f_locals.get(self.key, ABSENT)) is _UNSET else value

    def write(self, value: object) -> None:
        self.holder.f_locals[self.key] = _UNSET if value is ABSENT else value
        if sys.version_info < (3, 13):
            ctypes.pythonapi.PyFrame_LocalsToFast(ctypes.py_object(self.holder), ctypes.c_int(0))


class Setting(Place):
    """The value of a context variable."""

    holder: ContextVar[Any]

    def read(self) -> Any:
        with suppress(LookupError):
            return self.holder.get()
        return ABSENT

    def write(self, value: object) -> None:
        if value is not ABSENT:
            self.holder.set(value)

"""The places where Python keeps a value: variables, items and attributes."""

from collections.abc import Hashable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from types import CellType, FrameType
from typing import Any, ClassVar

from ptoc.runtime.launches import ABSENT


@dataclass(eq=False, slots=True)
class Place:
    """`holder[key]`, which the user's code reaches as `path`. A place that is empty holds `ABSENT`."""

    holder: Any
    key: Any
    path: str
    is_writable: ClassVar[bool] = True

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
    """A variable of a function that could not be rewritten, which only that function can assign."""

    holder: FrameType
    is_writable = False

    def read(self) -> Any:
        return self.holder.f_locals.get(self.key, ABSENT)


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

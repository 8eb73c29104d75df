"""What stands for a Python value that one run of a loop's body, or of both arms of a branch, cannot get right."""

from __future__ import annotations

import numbers
import operator
import os
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from types import BuiltinMethodType
from typing import Any, Final, NoReturn, cast

import numpy as np

from ptoc.errors import Location, Note, PtoError
from ptoc.frontend.tracing.positions import error

NO_VALUE: Final = object()

IS_REPEAT: Final = ContextVar("is_repeat", default=False)
"""Whether the user's code is being run again, so that what it prints and logs would appear twice."""
ON_SPELLING: Final[ContextVar[Callable[[], None] | None]] = ContextVar("on_spelling", default=None)

_DATA: Final = (list, dict, set, deque, bytearray, str, np.ndarray)
_METHODS_OF_DATA: Final = frozenset(name for kind in _DATA[:-1] for name in dir(kind))


def spelling(text: str) -> str:
    """`text`, which shows a value that only the running kernel knows. The tracer is told that it is not the truth."""
    if (report := ON_SPELLING.get()) is not None:
        report()
    return text


class Unusable:
    """Code may count with it, log to it and print it. Any use that the kernel would depend on is an error.

    `shown` is what one run of the Python code gives.
    """

    __slots__ = ("_is_method", "_place", "_reason", "is_foreign", "is_mutable", "is_touched", "shown")
    __array_priority__ = 150
    __array_ufunc__ = None

    _is_method: bool
    _place: Location | None
    _reason: str
    is_foreign: bool
    """Whether it is a library's object of an unknown kind, any of whose methods may be called."""
    is_mutable: bool
    """Whether it is one and the same object however the kernel runs, so that a change to it reaches no other."""
    is_touched: bool
    shown: Any

    def __init__(self, reason: str, place: Location | None, shown: object = NO_VALUE) -> None:
        self._reason, self._place, self.shown = reason, place, shown_of(shown)
        self.is_foreign = self.is_mutable = self.is_touched = self._is_method = False

    def refuse(self, *_: object, **__: object) -> NoReturn:
        raise error(self._reason, Note("because of this", self._place))

    def derived(self, function: Callable[..., Any], *operands: object, has_effect: bool = False) -> Unusable:
        """The result of `function`, one of whose `operands` is this value."""
        self.is_touched, values, result = True, list(map(shown_of, operands)), NO_VALUE
        is_known = not any(value is NO_VALUE or _is_traced(value) for value in values)
        if is_known and not (has_effect and IS_REPEAT.get()):
            with suppress(ArithmeticError, LookupError, AttributeError, TypeError, ValueError, StopIteration, PtoError):
                result = function(*values)
        other = Unusable(self._reason, self._place, result)
        other.is_foreign, other.is_mutable = self.is_foreign, self.is_mutable
        return other

    def __getattr__(self, name: str) -> Unusable:
        if name.startswith("__"):
            raise AttributeError(name)
        member = self.derived(getattr, self, name)
        member._is_method = self.shown is NO_VALUE and name in (_METHODS_OF_DATA if self.is_mutable else dir(str))
        return member

    def __setattr__(self, name: str, value: object) -> None:
        if name in Unusable.__slots__:
            object.__setattr__(self, name, value)
        elif self.is_foreign:
            self.derived(setattr, self, name, value, has_effect=True)
        else:
            self.refuse()

    def __call__(self, *arguments: object, **keywords: object) -> Unusable:
        owner = self.shown.__self__ if isinstance(self.shown, BuiltinMethodType) else None
        is_method = self._is_method or isinstance(owner, _DATA if self.is_mutable else str)
        if not (is_method or (self.is_foreign and all(map(_is_immutable, (*arguments, *keywords.values()))))):
            self.refuse()
        values, named = list(map(shown_of, arguments)), {name: shown_of(x) for name, x in keywords.items()}
        return self.derived(operator.methodcaller("__call__", *values, **named), self, has_effect=True)

    def __getitem__(self, key: object) -> Unusable:
        return self.derived(operator.getitem, self, key)

    def __setitem__(self, key: object, value: object) -> None:
        if not (self.is_foreign or (self.is_mutable and isinstance(self.shown, _DATA))):
            self.refuse()

        def assign(holder: Any, at: object) -> None:
            holder[at] = shown_of(value)

        self.derived(assign, self, key, has_effect=True)

    __bool__ = __iter__ = __next__ = __len__ = __contains__ = __index__ = __float__ = __hash__ = refuse
    __enter__ = __exit__ = __array__ = __fspath__ = __delitem__ = __reduce_ex__ = refuse

    def __repr__(self) -> str:
        return self._text(repr)

    def __str__(self) -> str:
        return self._text(str)

    def __format__(self, spec: str) -> str:
        return self._text(lambda value: format(value, spec))

    def _text(self, show: Callable[[object], str]) -> str:
        return spelling("<known only when the kernel runs>" if self.shown is NO_VALUE else show(self.shown))


def shown_of(value: object) -> Any:
    return value.shown if isinstance(value, Unusable) else value


def _is_tensor(value: object) -> bool:
    return hasattr(type(value), "valid_shape")


def _is_immutable(value: object) -> bool:
    """Whether a call that is left out of a repeated trace cannot have done anything to it."""
    if isinstance(value, tuple):
        return all(map(_is_immutable, cast(tuple[object, ...], value)))
    is_symbolic = _is_traced(value) and not _is_tensor(value)
    return is_symbolic or isinstance(value, numbers.Number | str | bytes | os.PathLike | None)


def _is_traced(value: object) -> bool:
    return type(value).__module__.startswith("ptoc.frontend.language.") and not isinstance(value, list)


def _absorbing(function: Callable[..., Any], *, reflected: bool = False, has_effect: bool = False) -> Any:
    def apply(self: Unusable, *others: object) -> Unusable:
        is_change = has_effect and not isinstance(self.shown, str) and isinstance(self.shown, _DATA)
        if any(map(_is_tensor, others)) or (is_change and not self.is_mutable):
            self.refuse()
        operands = (*others, self) if reflected else (self, *others)
        return self.derived(function, *operands, has_effect=is_change)

    return apply


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor"):
    setattr(Unusable, f"__{_name}__", _absorbing(getattr(operator, f"__{_name}__")))
    setattr(Unusable, f"__r{_name}__", _absorbing(getattr(operator, f"__{_name}__"), reflected=True))
    setattr(Unusable, f"__i{_name}__", _absorbing(getattr(operator, f"__i{_name}__"), has_effect=True))
for _name in ("neg", "pos", "abs", "invert", "lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Unusable, f"__{_name}__", _absorbing(getattr(operator, _name)))

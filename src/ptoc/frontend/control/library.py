"""Calls of Python's and libraries' functions, which know nothing of symbolic values or of code that runs only once."""

import builtins
import io
import math
import numbers
import operator
import sys
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from types import GeneratorType
from typing import Any, Final

import numpy as np

from ptoc.frontend.containers import items_of
from ptoc.frontend.control.branches import negated
from ptoc.frontend.control.runs import current_run
from ptoc.frontend.language import loops
from ptoc.frontend.language.symbolic import (
    DeferredInteger,
    KnownInteger,
    Symbolic,
    SymbolicFloat,
    SymbolicScalar,
    as_number,
    is_number,
    size_at_hand,
)
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.language.unusable import IS_REPEAT, Unusable, shown_of
from ptoc.frontend.state import kinds
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.positions import error, user_location
from ptoc.frontend.tracing.trace import current_trace


def identities(*functions: object) -> frozenset[int]:
    """Callables are looked up by identity, since a user's may not be hashable."""
    return frozenset(map(id, functions))


_ONLY_READING: Final = identities(
    len, int, float, bool, round, sum, min, max, sorted, list, tuple, set, any, all, next, type, isinstance, callable
)
"""Of a value that the kernel must not depend on, they give another such value."""


def call(function: Any, /, *operands: Any, **keywords: Any) -> Any:
    run, arguments = current_run(), [*operands, *keywords.values()]
    if kinds.is_output(function):
        return _output(function, operands, keywords)
    unusable = _unusable_among(arguments)
    if (is_conditional() or run.is_disturbed or unusable is not None) and not kinds.is_pure(function):
        return _impure(function, operands, keywords)
    if unusable is not None and _only_reads(function, arguments):
        return unusable.derived(lambda *xs: function(*xs, **keywords), *operands, has_effect=function is next)
    if id(function) in _TAKING_ELEMENTS:
        operands = tuple(map(as_number, operands))
    mark = run.spellings
    try:
        result = _substitute(function, operands)(*operands, **keywords)
    except TypeError as fault:
        if unusable is not None:
            unusable.refuse()
        if any(isinstance(argument, Symbolic) for argument in arguments):
            raise error(f"this cannot take a value that is known only when the kernel runs: {fault}") from None
        raise
    return spelled(mark, result)


def _unusable_among(values: Iterable[object]) -> Unusable | None:
    return next((value for value in values if isinstance(value, Unusable)), None)


def is_conditional() -> bool:
    """Whether the kernel may run the current code more or less often than once."""
    return current_trace().scope.parent is not None


def spelled(mark: int, result: object) -> Any:
    """`result`, unless a symbolic value has been turned into text for it since the count of those was `mark`."""
    run = current_run()
    is_true, run.spellings = run.spellings == mark, mark
    if is_true or result is None or isinstance(result, Unusable):
        return result
    reason = "this text shows a value that is known only when the kernel runs; compare the value itself"
    return Unusable(reason, user_location(), result)


def _output(function: Any, operands: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    mark = current_run().spellings
    if not IS_REPEAT.get():
        texts = (str(x) if isinstance(x, Unusable) else x for x in operands)
        function(*texts, **{name: shown_of(value) for name, value in keywords.items()})
    # Text in memory can be read back, and would not be what Python prints.
    if current_run().spellings != mark and isinstance(shown_of(keywords.get("file") or sys.stdout), io.StringIO):
        current_run().is_disturbed = True
    current_run().spellings = mark


def _impure(function: Any, operands: tuple[Any, ...], keywords: dict[str, Any]) -> Unusable:
    run, name = current_run(), getattr(function, "__name__", type(function).__name__)
    reason = (
        f"{name} may give another result each time, but Python calls it once for a whole loop, and in both arms of an "
        "`if` that is decided when the kernel runs; call it before them, or pass its results in an array"
    )
    stand_in = Unusable(reason, user_location(), function)
    stand_in.is_foreign = run.is_disturbed = True
    return stand_in(*operands, **keywords)


def _only_reads(function: Any, arguments: list[Any]) -> bool:
    values = list(map(shown_of, arguments))
    if any(isinstance(value, GeneratorType) or (callable(value) and function is not isinstance) for value in values):
        return False  # they run the user's code
    is_text = isinstance(getattr(function, "__self__", None), str)
    return is_text or _is_numeric(function) or id(function) in _ONLY_READING


def _is_numeric(function: object) -> bool:
    if isinstance(function, np.ufunc) or getattr(math, getattr(function, "__name__", ""), None) is function:
        return True
    return isinstance(function, type) and issubclass(function, np.number)


def _substitute(function: Any, operands: tuple[Any, ...]) -> Callable[..., Any]:
    if (found := _SUBSTITUTES.get(id(function))) is not None:
        return found
    if isinstance(owner := getattr(function, "__self__", None), str) and function.__name__ == "join":
        return partial(_join, owner)
    if not any(isinstance(operand, Symbolic) for operand in operands) or not all(map(is_number, operands)):
        return function
    if (found := _ON_SYMBOLIC.get(id(function))) is not None and len(operands) == 1:
        return found
    if _is_numeric(function) or (function is pow and len(operands) == 3):
        return lambda *values, **keywords: _deferred(function, values, keywords)
    if kinds.origin_of(function)[0].startswith("numpy"):  # it would take a symbolic number for any other object
        return lambda *values, **keywords: function(*map(_concrete, values), **keywords)
    return function


def _deferred(function: Any, operands: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
    def apply(*values: object) -> Any:
        return function(*values, **keywords)

    apply.__name__, sample = function.__name__, 0.5
    with suppress(ArithmeticError, ValueError), np.errstate(all="ignore"):
        sample = apply(*map(_sample, operands))
    if not is_number(sample):
        return apply(*map(_concrete, operands))
    return (DeferredInteger if isinstance(sample, numbers.Integral | np.bool_) else SymbolicFloat).of(apply, *operands)


def _concrete(value: object) -> object:
    return value.concrete() if isinstance(value, Symbolic) else value


def _sample(value: object) -> object:
    """A Python number of the type that a symbolic one has."""
    return value if not isinstance(value, Symbolic) else 1 if isinstance(value, SymbolicScalar) else 1.0


def _samples(value: object) -> list[object]:
    """A value of each type that `value` may have in Python."""
    if isinstance(value, Tensor) and current_run().stand_ins.get(value, False):
        return [value, 1, 1.0]
    if isinstance(value, SymbolicScalar):
        size = size_at_hand(value)
        return [1] if size is not None and not algebra.is_condition(size) else [1, True]
    if isinstance(value, SymbolicFloat):
        return [1.0] if value.function in ("div", "identity", "sqrt") else [1.0, 1, np.float32(1)]
    return [int(value) if isinstance(value, KnownInteger) else value]


def _by_type(ask: Callable[[object], Any], value: object) -> Any:
    first, *others = map(ask, _samples(value))
    if any(other != first for other in others):
        raise error("the type of this value is known only when the kernel runs; convert it with int() or float()")
    return first


def _isinstance(value: object, kind: Any) -> bool:
    is_symbolic = isinstance(value, Symbolic) and isinstance(value, kind)
    return is_symbolic or _by_type(lambda sample: isinstance(sample, kind), value)


def _type(*operands: Any, **keywords: Any) -> Any:
    return _by_type(type, operands[0]) if len(operands) == 1 else type(*operands, **keywords)


def _hasattr(holder: object, name: str) -> Any:
    if isinstance(holder, Unusable):
        return holder.derived(hasattr, holder, name)
    if isinstance(holder, Tensor):
        return _by_type(lambda sample: hasattr(sample, name), holder)
    if isinstance(found := getattr(holder, name, None), Unusable):
        return found.derived(operator.is_, found, found)
    return hasattr(holder, name)


def identical(a: Any, b: Any) -> Any:
    """`a is b`."""
    if a is b:
        return True
    for value, other in ((a, b), (b, a)):
        if isinstance(value, Unusable):
            return value.derived(operator.is_, value, other)
        if isinstance(value, Symbolic) and is_number(other):
            raise error("`is` cannot compare a number that is known only when the kernel runs; write ==")
        if isinstance(value, Tensor) and isinstance(other, Tensor) and value in current_run().stand_ins:
            raise error("`is` cannot compare a tensor that is chosen when the kernel runs; test the loop's index")
    return False


def matched(subject: object) -> object:
    """The subject of a `match` whose patterns look at more than equality."""
    if isinstance(subject, Unusable):
        subject.refuse()
    if any(isinstance(part, Symbolic) for part in (subject, *(items_of(subject) or ()))):
        raise error("`match` cannot tell the type of a number that is known only when the kernel runs; write `if`")
    return subject


def _join(separator: str, texts: Iterable[Any]) -> Any:
    parts = list(texts)
    if (unusable := _unusable_among(parts)) is None:
        return separator.join(parts)
    return unusable.derived(lambda *shown: separator.join(shown), *parts)


def _length(value: Any) -> Any:
    return value.shape[0] if isinstance(value, Tensor) and value.dim else len(value)


_SUBSTITUTES: Final[dict[int, Callable[..., Any]]] = {
    id(builtins.min): loops.min,
    id(builtins.max): loops.max,
    id(len): _length,
    id(isinstance): _isinstance,
    id(type): _type,
    id(hasattr): _hasattr,
    id(operator.is_): identical,
}
_TAKING_ELEMENTS: Final = identities(int, float, bool, math.sqrt)
_ON_SYMBOLIC: Final[dict[int, Callable[[Any], Any]]] = {
    id(int): math.trunc,
    id(float): lambda value: SymbolicFloat.of(float, value, function="identity"),
    id(bool): lambda value: negated(negated(value)),
    id(math.sqrt): lambda value: SymbolicFloat.of(math.sqrt, value, function="sqrt"),
    **{id(function): function for function in (math.floor, math.ceil, math.trunc)},
}

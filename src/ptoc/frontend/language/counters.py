"""Python numbers that a loop's body changes.

The body runs once, at compile time, so `count += 1` counts once. That suits a diagnostic, but an offset that is kept
this way would be wrong from the second iteration on. A counter is a number that notices when the kernel depends on it.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ptoc.errors import Location, Note, PtoError
from ptoc.frontend.tracing.positions import user_location
from ptoc.frontend.tracing.trace import active_trace


@dataclass(eq=False)
class Variable:
    """A variable that held a number when the loop at `loop` began."""

    name: str
    loop: Location | None
    first_use: Location | None = None
    has_changed: bool = False

    def check(self) -> None:
        if self.has_changed and self.first_use is not None:
            raise PtoError(
                f"'{self.name}' changes from one iteration to the next, but Python runs a loop's body only once; "
                "compute it from the loop's index, or make it a tensor with ptoc.zeros or ptoc.full",
                self.first_use,
                [Note("it changes in this loop", self.loop)],
            )


class Counter:
    """A number that was computed from `variables`."""

    variables: frozenset[Variable]

    def __bool__(self) -> bool:
        return bool(settled(self))


class _Integer(Counter, int):
    pass


class _Float(Counter, float):
    pass


def counter(number: Any, variables: frozenset[Variable]) -> Any:
    if not isinstance(number, int | float):
        return number
    result = _Integer(number) if isinstance(number, int) else _Float(number)
    result.variables = variables | variables_in(number)
    return result


def variables_in(value: object) -> frozenset[Variable]:
    return value.variables if isinstance(value, Counter) else frozenset()


def bare(value: Any) -> Any:
    """The plain number in a counter."""
    return value.real if isinstance(value, _Integer | _Float) else value


def settled(value: Any) -> Any:
    """`bare`, for a number that decides what the kernel does."""
    for variable in variables_in(value) if active_trace() is not None else ():
        variable.first_use = variable.first_use or user_location()
        variable.check()
    return bare(value)


def _following(apply: Callable[..., Any], *, reflected: bool = False) -> Callable[..., Any]:
    def method(*operands: Any) -> Any:
        if not all(isinstance(operand, int | float) for operand in operands):
            return NotImplemented
        result = apply(*map(bare, operands[::-1] if reflected else operands))
        return counter(result, frozenset[Variable]().union(*map(variables_in, operands)))

    return method


def _deciding(apply: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: object, other: object) -> Any:
        return apply(settled(self), settled(other))

    return method


for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lshift", "rshift", "and", "or", "xor"):
    setattr(Counter, f"__{_name}__", _following(getattr(operator, f"__{_name}__")))
    setattr(Counter, f"__r{_name}__", _following(getattr(operator, f"__{_name}__"), reflected=True))
for _name in ("neg", "pos", "abs", "invert"):
    setattr(Counter, f"__{_name}__", _following(getattr(operator, _name)))
for _name in ("lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Counter, f"__{_name}__", _deciding(getattr(operator, _name)))

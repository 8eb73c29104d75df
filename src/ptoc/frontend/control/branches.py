"""An `if` on a symbolic value: both arms are traced, and what they assign is merged."""

import sys
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, cast

from ptoc.frontend.containers import items_of, rebuilt
from ptoc.frontend.language.counters import Counter
from ptoc.frontend.language.creation import full
from ptoc.frontend.language.symbolic import Symbolic, SymbolicFloat, SymbolicScalar, as_size, is_integer, scalar
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.language.unusable import Unusable
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.scopes import Scope
from ptoc.frontend.tracing.storage import Storage
from ptoc.frontend.tracing.trace import current_trace


def locals_of_caller(names: Sequence[str]) -> dict[str, Any]:
    """Those of `names` that are bound in the function which called the hook that calls this."""
    found = sys._getframe(2).f_locals  # pyright: ignore[reportPrivateUsage]
    return {name: found[name] for name in names if name in found}


def decided(test: object) -> Size:
    """The truth of `test`: 0 or 1 if it is the same whenever the kernel gets here."""
    if not isinstance(test, SymbolicScalar):
        return int(bool(test))
    condition, facts = algebra.truth(test.size), current_trace().facts
    return 1 if facts.proves(condition) else 0 if facts.proves(algebra.negation(condition)) else condition


class Arms:
    """The two scopes of a symbolic branch. The trace starts in the first."""

    def __init__(self, condition: Size) -> None:
        trace = self._trace = current_trace()
        self._condition, self._outer = condition, trace.scope
        self._then, self._else = trace.branch(condition), trace.branch(algebra.negation(condition))
        trace.scope = self._then

    def switch(self) -> None:
        self._trace.expect(self._then)
        self._trace.scope = self._else

    def join(self, pairs: Sequence[tuple[Any, Any]]) -> list[Any]:
        """Ends the branch, and gives one value for each pair of what the two arms left."""
        trace = self._trace
        trace.expect(self._else)
        trace.scope = self._outer
        merged = [self._merged(a, b) for a, b in pairs]
        trace.join(self._condition, self._then, self._else)
        return merged

    def _merged(self, a: Any, b: Any) -> Any:
        if a is b or isinstance(a, Unusable):
            return a
        if isinstance(b, Unusable):
            return b
        if isinstance(a, Tensor) != isinstance(b, Tensor):
            a, b = self._like(a, b, self._then), self._like(b, a, self._else)
        if isinstance(a, Tensor) and isinstance(b, Tensor):
            return self._tensor(a, b)
        if isinstance(a, Symbolic | int | float) and isinstance(b, Symbolic | int | float):
            return self._number(a, b)
        first, second = items_of(a), items_of(b)
        if first is not None and second is not None and len(first) == len(second):
            return rebuilt(a, map(self._merged, first, second))
        if isinstance(a, str) and a == b:
            return a
        return self.unusable(
            f"is {a!r} in one arm of an `if` that is decided when the kernel runs and {b!r} in the other"
        )

    def _like(self, value: Any, other: Any, arm: Scope) -> Any:
        """A number that meets a tensor fills one of the same shape."""
        if (
            not isinstance(value, Symbolic | int | float)
            or other.is_blank
            or not all(map(arm.sees, other.storage.shape))
        ):
            return value
        with self._trace.inside(arm):
            return full(other.shape, value, other.dtype)

    def unusable(self, reason: str) -> Unusable:
        return Unusable(f"this value {reason}; move its use into the arms", self._then.location)

    def _number(self, a: Any, b: Any) -> Any:
        condition = self._condition
        if not (is_integer(a) and is_integer(b)):
            return SymbolicFloat("where", (scalar(condition), a, b))
        x, y = as_size(a, "a value"), as_size(b, "a value")
        if all(size in (0, 1) or algebra.is_condition(size) for size in (x, y)) and x != y:
            if x == 1:
                return scalar(algebra.either(condition, y))
            return scalar(algebra.either(algebra.both(condition, x), algebra.both(algebra.negation(condition), y)))
        return scalar(algebra.select(condition, x, y))

    def _tensor(self, a: Tensor, b: Tensor) -> Tensor | Unusable:
        trace, sources = self._trace, list[Storage]()
        for tensor, scope in ((a, self._then), (b, self._else)):
            if tensor.is_blank:
                return self.unusable("has no shape in one arm of an `if` that is decided when the kernel runs")
            with trace.inside(scope):
                sources.append(tensor.storage)
        first, second = sources
        is_visible = all((self._then.is_within(first.scope), self._else.is_within(second.scope)))
        if not is_visible or first.element is not second.element or not trace.shapes_agree(first.shape, second.shape):
            return self.unusable(
                f"is {a} in one arm of an `if` that is decided when the kernel runs and {b} in the other"
            )
        merged = Storage(first.element, first.shape, first.shape)
        for source, scope in ((first, self._then), (second, self._else)):
            if source.is_defined:
                with trace.inside(scope):
                    merged.assign(source.read())
        is_alias = all(self._outer.is_within(source.scope) for source in sources)
        if is_alias or any(source.parameter is not None for source in sources):
            merged.refusal = (
                "this is a copy of one of two tensors, chosen when the kernel runs; write in each arm instead"
            )
        return Tensor.of(merged)


class Branch:
    """One run of an `if` statement whose arms assign `names`, and only one of them those in `one_sided`.

    After each step, the function takes the `updates`.
    """

    def __init__(self, test: object, names: Sequence[str], one_sided: Sequence[str]) -> None:
        self._condition, self._names, self._one_sided = decided(test), names, one_sided
        self.is_symbolic = not isinstance(self._condition, int)
        self.updates: dict[str, Any] = {}
        if self.is_symbolic:
            self._before, self._arms = locals_of_caller(names), Arms(self._condition)

    def enters_then(self) -> bool:
        return self._condition != 0

    def enters_else(self) -> bool:
        if self.is_symbolic:
            self._after_then = locals_of_caller(self._names)
            self._arms.switch()
            self.updates = {name: old for name, old in self._before.items() if not self._counts(name)}
        return self._condition != 1

    def join(self) -> bool:
        if self.is_symbolic:
            found = locals_of_caller(self._names)
            names = [name for name in found if name in self._after_then and not self._counts(name, found)]
            merged = self._arms.join([(self._after_then[name], found[name]) for name in names])
            self.updates = dict(zip(names, merged, strict=True))
            for name in self._one_sided:
                if name not in self._before and isinstance(found.get(name), Symbolic | int | float):
                    self.updates[name] = self._arms.unusable("is assigned in only one arm of an `if`")
        return self.is_symbolic

    def _counts(self, name: str, later: dict[str, Any] | None = None) -> bool:
        """Whether it is a counter, which goes on counting through both arms."""
        states = (self._before, self._after_then, later or self._before)
        return all(isinstance(state.get(name), Counter) for state in states)


def choose(test: object, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """`then() if test else otherwise()`."""
    if isinstance(condition := decided(test), int):
        return then() if condition else otherwise()
    arms = Arms(condition)
    first = then()
    arms.switch()
    return arms.join([(first, otherwise())])[0]


def both(left: Any, right: Callable[[], Any]) -> Any:
    """`left and right()`."""
    return choose(left, right, lambda: False if isinstance(left, SymbolicScalar) else left)


def either(left: Any, right: Callable[[], Any]) -> Any:
    """`left or right()`."""
    is_condition = isinstance(left, SymbolicScalar) and algebra.is_condition(left.size)
    return choose(left, lambda: True if is_condition else left, right)


def contains(item: Any, container: Any) -> Any:
    """`item in container`."""
    if isinstance(item, SymbolicScalar) and isinstance(cast(object, container), list | tuple | set | frozenset | range):
        return scalar(reduce(algebra.either, (decided(item == member) for member in container), 0))
    return item in container


def negated(value: object) -> Any:
    """`not value`."""
    condition = decided(value)
    return not condition if isinstance(condition, int) else scalar(algebra.negation(condition))

"""An `if` on a symbolic value: both arms are traced from the same state, and what they change is merged."""

import operator
from collections.abc import Callable, Hashable
from functools import reduce
from typing import Any, cast

from ptoc.errors import PtoError
from ptoc.frontend.containers import paired, rebuilt
from ptoc.frontend.control.runs import current_run
from ptoc.frontend.control.watching import Region, Watch, is_dead, is_same
from ptoc.frontend.language.creation import number_like
from ptoc.frontend.language.operands import as_element, is_element
from ptoc.frontend.language.symbolic import (
    Symbolic,
    SymbolicFloat,
    SymbolicScalar,
    as_number,
    is_integer,
    is_number,
    scalar,
    selected,
    size_at_hand,
    truth_value,
)
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.language.unusable import Unusable
from ptoc.frontend.state.places import Cell, Place
from ptoc.frontend.state.snapshots import snapshot
from ptoc.frontend.tracing import algebra, merging
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.scopes import Scope
from ptoc.frontend.tracing.storage import Storage
from ptoc.frontend.tracing.trace import current_trace
from ptoc.runtime.launches import ABSENT

_BRANCH = "an `if` that is decided when the kernel runs"


def decided(test: object) -> Size:
    """The truth of `test`: 0 or 1 if it is the same whenever the kernel gets here."""
    test = test != 0 if isinstance(test, SymbolicFloat) else as_number(test)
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
        self._region = Region(f"{_BRANCH}, where Python runs both arms", self._then.location)
        self._first = self._watch = Watch(self._region)
        self._hidden: dict[int, tuple[object, str]] = {}
        self._assigned: dict[Hashable, tuple[Place, Any, Any]] = {}
        """Each place that the first arm changed, with what it held before and after."""
        self._tensors: dict[tuple[Tensor, Tensor], Tensor | None] = {}
        self._copies: list[tuple[object, object]] = []
        """Each list or dict that has been merged, with the result."""
        trace.scope = self._then

    def switch(self) -> None:
        self._trace.expect(self._then)
        changes = self._watch.end()
        for place, old in changes.places:
            self._assigned[place.identity] = place, old, place.read()
            current_run().assign(place, old)
        self._hidden |= changes.objects
        self._region.hide(self._hidden)
        self._trace.scope, self._watch = self._else, Watch(self._region)

    def join(self, first: Any = None, second: Any = None) -> Any:
        """Ends the branch, and gives one value for the two that its arms gave."""
        trace = self._trace
        trace.expect(self._else)
        changes = self._watch.end()
        trace.scope = self._outer
        changed = {place.identity: (place, old, old) for place, old in changes.places} | self._assigned
        for place, old, after_first in changed.values():
            pair = after_first, place.read()
            is_unbound = isinstance(place, Cell) and self._outer.loops == 0 and any(x is ABSENT for x in pair)
            # Where Python would find no value at all, it makes no difference which one the kernel has.
            value = pair[pair[0] is ABSENT] if is_unbound else self._merged(f"'{place.path}'", *pair, old)
            current_run().assign(place, value)
        result = self._merged("this value", first, second, None)
        trace.join(self._condition, self._then, self._else)
        self._region.hide(self._hidden | changes.objects)
        return result

    def _merged(self, what: str, a: Any, b: Any, old: object) -> Any:
        if is_same(a, b) or isinstance(b, Unusable):
            return b
        if isinstance(a, Unusable):
            return a
        if (integer := self._integer(a, b)) is not None:
            return integer
        if is_number(a) and is_number(b):
            return selected(self._condition, a, b)
        if (tensor := self._tensor(a, b)) is not None:
            return tensor
        if (parts := paired(a, b)) is not None:
            merged = rebuilt(a, [self._merged(what, x, y, None) for _, x, y in parts])
            if not isinstance(merged, tuple):
                twins = [copy for source, copy in self._copies if source is a or source is b]
                self._copies += [(a, merged), (b, merged)]
                if twins or any(self._first.references_to(x) > (x is old) for x in (a, b)):
                    self._forbid_changes(what, merged, a, b, *twins)
            return cast(object, merged)
        if algebra.depth_of(self._condition) == 0 and not isinstance(a, Tensor) and not isinstance(b, Tensor):
            for condition, value in ((self._condition, a), (algebra.negation(self._condition), b)):
                if self._trace.holds(condition):
                    return value
        if a is ABSENT or b is ABSENT:
            reason = "is assigned in only one arm of an `if`"
        else:
            reason = f"is {a!r} in one arm of {_BRANCH} and {b!r} in the other"
        return self._region.unusable(f"{what} {reason}; move its use into the arms", a if b is ABSENT else b)

    def _forbid_changes(self, what: str, *containers: Any) -> None:
        """A merged list is a copy, so it is right only for as long as neither it nor its sources change."""
        state = snapshot(*containers)

        def check() -> None:
            if state.changes():
                message = f"{what} is one of two lists or dicts, chosen when the kernel runs, and one changes later"
                raise PtoError(f"{message}; change it in each arm instead", self._region.location)

        self._trace.finishers.append(check)

    def _integer(self, a: Any, b: Any) -> Tensor | None:
        """One of two integers or bools that come from data. It goes through memory if an arm has read it."""
        pair, sizes = [a, b], list[Size | None]()
        arms = self._then, self._else
        for value, arm in zip(pair, arms, strict=True):
            with self._trace.inside(arm):
                if isinstance(value, Tensor) and value.is_visible and value.is_scalar:
                    sizes.append(value.storage.number)
                elif is_integer(value) and not is_dead(value):
                    sizes.append(size_at_hand(value))
                else:
                    return None
        types = {value.storage.element for value in pair if isinstance(value, Tensor)}
        if not types and all(size is None or self._outer.sees(size) for size in sizes):
            return None
        are_elements = all(is_element(value) or is_integer(value) for value in pair)
        for at, arm in enumerate(arms if are_elements and len(types) != 1 else ()):
            with self._trace.inside(arm):
                pair[at] = as_element(pair[at])
        if (merged := self._tensor(*pair)) is not None:
            merged.storage.is_element = are_elements
            known = [scalar(size) for size in sizes if size is not None and self._outer.sees(size)]
            merged.storage.number = size_at_hand(selected(self._condition, *known)) if len(known) == 2 else None
        return merged

    def _tensor(self, a: Any, b: Any) -> Tensor | None:
        has_number = is_number(a) or is_number(b)
        a, b = self._like(a, b, self._then), self._like(b, a, self._else)
        if not (isinstance(a, Tensor) and isinstance(b, Tensor)) or a.is_blank or b.is_blank:
            return None
        if (a, b) not in self._tensors:
            merged = self._tensors[a, b] = self._chosen(a, b)
            current_run().stand_ins |= {} if merged is None else {merged: has_number}
        return self._tensors[a, b]

    def _like(self, value: Any, other: Any, arm: Scope) -> Any:
        """A number that meets a tensor fills one of the same shape."""
        if not (is_number(value) and isinstance(other, Tensor)) or other.is_blank:
            return value
        with self._trace.inside(self._else if arm is self._then else self._then):
            like: Storage = other.storage
        with self._trace.inside(arm):
            return number_like(value, like) if all(map(arm.sees, like.shape)) else value

    def _chosen(self, a: Tensor, b: Tensor) -> Tensor | None:
        trace, sources = self._trace, list[tuple[Scope, Storage]]()
        for tensor, scope in ((a, self._then), (b, self._else)):
            with trace.inside(scope):
                if not tensor.is_visible:
                    return None
                sources.append((scope, tensor.storage))
        (_, first), (_, second) = sources
        if first.element is not second.element or not trace.shapes_agree(first.shape, second.shape):
            return None
        return Tensor.of(merging.chosen(self._condition, *sources))


class Branch:
    """One run of an `if` statement."""

    def __init__(self, test: object) -> None:
        self._condition = decided(test)
        self._arms = None if isinstance(self._condition, int) else Arms(self._condition)

    def enters_then(self) -> bool:
        return self._condition != 0

    def enters_else(self) -> bool:
        if self._arms is not None:
            self._arms.switch()
        return self._condition != 1

    def join(self) -> None:
        if self._arms is not None:
            self._arms.join()


def choose(test: object, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """`then() if test else otherwise()`."""
    if isinstance(condition := decided(test), int):
        return then() if condition else otherwise()
    arms = Arms(condition)
    first = then()
    arms.switch()
    return arms.join(first, otherwise())


def both(left: Any, right: Callable[[], Any]) -> Any:
    """`left and right()`."""
    left = as_number(left)
    return choose(left, right, lambda: False if isinstance(left, SymbolicScalar) else left)


def either(left: Any, right: Callable[[], Any]) -> Any:
    """`left or right()`."""
    left = as_number(left)
    is_condition = isinstance(left, SymbolicScalar) and algebra.is_condition(left.size)
    return choose(left, lambda: True if is_condition else left, right)


def contains(item: Any, container: Any) -> Any:
    """`item in container`."""
    if isinstance(container, Unusable):
        return container.derived(operator.contains, container, item)
    if isinstance(item := as_number(item), Symbolic) and isinstance(
        cast(object, container), list | tuple | set | frozenset | range | dict
    ):
        return truth_value(reduce(algebra.either, (decided(item == member) for member in container), 0))
    return item in container


def negated(value: object) -> Any:
    """`not value`."""
    if isinstance(value, Unusable):
        return value.derived(operator.not_, value)
    condition = decided(value)
    return not condition if isinstance(condition, int) else scalar(algebra.negation(condition))

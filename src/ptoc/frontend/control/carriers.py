"""How a value that a loop's body replaces gets to the next iteration, and to the code after the loop."""

from __future__ import annotations

import reprlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from ptoc.frontend.containers import paired, rebuilt
from ptoc.frontend.control.recurrences import Member, Recurrence
from ptoc.frontend.control.runs import current_run
from ptoc.frontend.control.watching import Region, is_dead, is_same
from ptoc.frontend.language.creation import number_like
from ptoc.frontend.language.operands import as_element, is_element
from ptoc.frontend.language.symbolic import Symbolic, is_integer, is_number, size_at_hand
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.language.unusable import NO_VALUE, Unusable, shown_of
from ptoc.frontend.tracing import algebra, merging
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.assumptions import Range
from ptoc.frontend.tracing.scopes import Scope
from ptoc.frontend.tracing.storage import Storage
from ptoc.frontend.tracing.trace import current_trace
from ptoc.runtime.launches import ABSENT


@dataclass
class Plan:
    """What the carriers of one loop share. `outer` is the scope around the loop."""

    region: Region
    outer: Scope
    trips: Size
    numbers: Recurrence
    cycles: dict[Tensor, list[Tensor]] = field(default_factory=dict[Tensor, list[Tensor]])
    """For tensors that take each other's places, those that follow each one."""
    shared: set[int] = field(default_factory=set[int])
    """The addresses of lists and dicts that have other names too."""

    def carrier(self, path: str, before: Any, after: Any) -> Carrier:
        """For a place that holds `before` when the loop begins, and `after` at the end of its body."""
        if is_same(before, after):
            return Carrier(self, path, before)
        with current_trace().inside(self.outer):
            if is_dead(before):
                return Temporary(self, path, before, after)
        if is_integer(before) and self.needs_memory(after):
            after = as_element(after)
        if is_number(before) and is_number(after):
            return Number(self, path, before, is_float=not is_integer(after))
        if isinstance(before, Tensor) and before in self.cycles:
            return Rotating(self, path, before)
        if isinstance(before, Tensor) and (fits(before, after) or (is_element(before) and _is_integer(after))):
            return Copied(self, path, before)
        if is_number(before) and _is_readable(after) and all(map(self.outer.sees, after.storage.shape)):
            return Copied(self, path, before, like=after.storage)
        if (parts := paired(before, after)) is not None and self.shared.isdisjoint((id(before), id(after))):
            return Group(self, path, before, [self.carrier(path + step, old, new) for step, old, new in parts])
        return Lost(self, path, before, after)

    def needs_memory(self, value: object) -> bool:
        """Whether an iteration leaves an integer that depends on data, so that no formula can foresee the next."""
        trace = current_trace()
        if not is_integer(value) or is_dead(value):
            return False
        variables = value.variables if isinstance(value, Symbolic) else frozenset[str]()
        return trace.depends_on_data(variables | algebra.variables_of(self.trips))

    def after_any_trips(self, path: str, before: object, last: object) -> Any:
        """The value of a place in which each iteration leaves `last`."""
        trace, has_run = current_trace(), algebra.at_least(self.trips, 1)
        if is_dead(last) or trace.holds(has_run):
            return last
        if trace.holds(algebra.negation(has_run)):
            return before
        reason = f"'{path}' is assigned in a loop that sometimes has no iterations; assign it outside that loop"
        return self.region.unusable(reason, last)


@dataclass
class Pass:
    """One run of the body. What its carriers hand on is collected, since one may be another's old value."""

    loop: Range
    phase: int
    tensors: list[tuple[Storage, Storage]] = field(default_factory=list[tuple[Storage, Storage]])
    numbers: dict[Member, Any] = field(default_factory=dict[Member, Any])


class Carrier:
    """Holds a value that the body has not been seen to change."""

    def __init__(self, plan: Plan, path: str, before: Any) -> None:
        self.plan, self.path, self.before = plan, path, before

    def leaves(self) -> Iterator[Carrier]:
        yield self

    def prepare(self) -> None:
        """Runs ahead of the loop."""

    def enter(self, current: Pass) -> Any:
        """The value when the body begins."""
        return self.before

    def leave(self, value: Any, current: Pass) -> Carrier:
        """Takes the value when the body ends. If it cannot, it gives a carrier to trace the body with again."""
        return self if is_same(self.before, value) else self.plan.carrier(self.path, self.before, value)

    def result(self, loop: Range) -> Any:
        """The value after the loop."""
        return self.before


class Temporary(Carrier):
    """A place that had no usable value, so that the body cannot have read it."""

    def __init__(self, plan: Plan, path: str, before: Any, after: Any) -> None:
        super().__init__(plan, path, before)
        self._last = after

    def leave(self, value: Any, current: Pass) -> Carrier:
        self._last = value
        return self

    def result(self, loop: Range) -> Any:
        if self.before is ABSENT and self.plan.outer.loops == 0:
            return self._last  # with no iterations, Python has no value at all
        return self.plan.after_any_trips(self.path, self.before, self._last)


class Lost(Temporary):
    """A value that cannot be carried. The body may assign it, but the kernel must not depend on what it held."""

    def __init__(self, plan: Plan, path: str, before: Any, after: Any) -> None:
        super().__init__(plan, path, before, after)
        self._stand_in = plan.region.unusable(
            f"'{path}' is {_described(before)} when the loop begins and {_described(after)} after an iteration, "
            "but only a number, or a tensor that keeps its shape and type, can change from one iteration to the next; "
            "compute it from the loop's index",
            after,
        )

    def enter(self, current: Pass) -> Any:
        return self._stand_in

    def result(self, loop: Range) -> Any:
        if isinstance(self._last, Unusable):
            return self._stand_in
        return self.plan.after_any_trips(self.path, self.before, self._last)


class Number(Carrier):
    def __init__(self, plan: Plan, path: str, before: Any, *, is_float: bool) -> None:
        super().__init__(plan, path, before)
        self._member = plan.numbers.add(path, before, is_float=is_float)
        self._is_flag = False

    def enter(self, current: Pass) -> Any:
        return self.plan.numbers.value(self._member, current.loop, current.loop.index)

    def leave(self, value: Any, current: Pass) -> Carrier:
        if is_integer(self.before) and self.plan.needs_memory(value):
            value = as_element(value)
        if is_number(value) and not self._member.is_lost and not is_dead(value):
            current.numbers[self._member] = value
            size = size_at_hand(value)
            self._is_flag = isinstance(value, bool) or (size is not None and algebra.is_condition(size))
            return self
        self.plan.numbers.remove(self._member)
        if isinstance(value, Tensor):
            return self.plan.carrier(self.path, self.before, value)
        return Lost(self.plan, self.path, self.before, value)

    def result(self, loop: Range) -> Any:
        if self.plan.trips == 0:
            return self.before
        value = self.plan.numbers.value(self._member, loop, loop.start + self.plan.trips * loop.step)
        return bool(value) if self._is_flag and isinstance(value, int) else value


class Copied(Carrier):
    """A tensor whose elements are carried. A number that becomes a tensor `like` another starts as one."""

    def __init__(self, plan: Plan, path: str, before: Any, like: Storage | None = None) -> None:
        super().__init__(plan, path, before)
        self._like = like
        self._tensor = Tensor()

    def prepare(self) -> None:
        initial: Tensor = self.before if self._like is None else number_like(self.before, self._like)
        self._tensor = Tensor.of(merging.carrier_of(initial.storage))
        self._tensor.suggest_name(self.path)
        self._tensor.storage.is_element = (self._like or initial.storage).is_element
        current_run().stand_ins[self._tensor] = self._like is not None

    def enter(self, current: Pass) -> Any:
        return self._tensor

    def leave(self, value: Any, current: Pass) -> Carrier:
        if is_number(value) or (is_element(self._tensor) and _is_integer(value) and not fits(self._tensor, value)):
            value = number_like(value, self._tensor.storage)
        if not fits(self._tensor, value):
            return Lost(self.plan, self.path, self.before, value)
        current.tensors += [(self._tensor.storage, value.storage)] if value is not self._tensor else []
        return self

    def result(self, loop: Range) -> Any:
        return self._tensor


class Rotating(Carrier):
    """One of several tensors that take turns, as in `a, b = b, a`. The body is traced once for each turn."""

    def __init__(self, plan: Plan, path: str, before: Tensor) -> None:
        super().__init__(plan, path, before)
        self.cycle = plan.cycles[before]

    def enter(self, current: Pass) -> Any:
        return self.cycle[current.phase % len(self.cycle)]

    def leave(self, value: Any, current: Pass) -> Carrier:
        if value is self.cycle[(current.phase + 1) % len(self.cycle)]:
            return self
        self.plan.cycles.pop(self.before, None)
        return Copied(self.plan, self.path, self.before)

    def result(self, loop: Range) -> Any:
        turn = algebra.remainder(self.plan.trips, len(self.cycle))
        for position, tensor in enumerate(self.cycle):
            if current_trace().holds(algebra.equal(turn, position)):
                return tensor
        reason = (
            f"which tensor '{self.path}' is after the loop depends on the index of a loop around it; "
            "give the inner loop a fixed number of iterations"
        )
        return self.plan.region.unusable(reason, self.before)


class Group(Carrier):
    """A tuple, or a list or a dict with no other name, that the body replaces with one of the same form."""

    def __init__(self, plan: Plan, path: str, before: Any, parts: Sequence[Carrier]) -> None:
        super().__init__(plan, path, before)
        self._parts = parts

    def leaves(self) -> Iterator[Carrier]:
        return (leaf for part in self._parts for leaf in part.leaves())

    def enter(self, current: Pass) -> Any:
        return rebuilt(self.before, [part.enter(current) for part in self._parts])

    def leave(self, value: Any, current: Pass) -> Carrier:
        if (pairs := paired(self.before, value)) is None:
            for leaf in self.leaves():
                leaf.leave(self.plan.region.unusable("", None), current)
            return Lost(self.plan, self.path, self.before, value)
        self._parts = [part.leave(new, current) for part, (_, _, new) in zip(self._parts, pairs, strict=True)]
        return self

    def result(self, loop: Range) -> Any:
        return rebuilt(self.before, [part.result(loop) for part in self._parts])


def _is_readable(value: object) -> bool:
    return isinstance(value, Tensor) and not value.is_blank and value.is_visible


def _is_integer(value: object) -> bool:
    return is_integer(value) or (_is_readable(value) and is_element(value))


def fits(carrier: Tensor, value: Any) -> bool:
    if carrier.is_blank or not _is_readable(value):
        return False
    old, new = carrier.storage, value.storage
    return old.element is new.element and current_trace().shapes_agree(old.shape, new.shape)


def _described(value: object) -> str:
    value = shown_of(value)
    if value is ABSENT or value is NO_VALUE:
        return "not set" if value is ABSENT else "unknown"
    return repr(value) if isinstance(value, Tensor) else reprlib.repr(value)

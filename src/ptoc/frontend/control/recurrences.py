"""The numbers that a loop changes, as functions of its index.

A rehearsal of the body, with a variable for each number, gives the step from one iteration to the next. A step such as
`offset += 2` has a closed form. Python takes any other one iteration at a time, if the kernel turns out to need it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final

from ptoc.frontend.language.symbolic import (
    DeferredInteger,
    SymbolicFloat,
    is_integer,
    scalar,
    size_at_hand,
    value_at,
)
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.assumptions import Range
from ptoc.frontend.tracing.tables import MOST_ITERATIONS, Point, too_long
from ptoc.frontend.tracing.trace import current_trace

_MOST_CORRECTIONS: Final = 8
_MOST_BITS: Final = 4096


@dataclass(eq=False)
class Member:
    path: str
    initial: Any
    is_float: bool
    unknown: str | None = None
    """The variable that stood for it in the rehearsal."""
    form: Size | None = None
    """Its value in terms of the rehearsal's index."""
    is_lost: bool = False


@dataclass(frozen=True)
class _Steps:
    """What the body leaves in each member, for each phase of the `loop`."""

    loop: Range
    phases: Sequence[dict[Member, Any]]


class Recurrence:
    def __init__(self) -> None:
        self.members: list[Member] = []
        self.is_solved = True
        self._outer = sorted(current_trace().variables)
        self._rehearsed: Range | None = None
        self._steps: _Steps | None = None
        self._phases: list[dict[Member, Any]] = []
        self._rows: dict[tuple[Any, ...], list[dict[Member, Any]]] = {}
        self._corrections = 0

    def add(self, path: str, initial: object, *, is_float: bool) -> Member:
        self.members.append(member := Member(path, initial, is_float or not is_integer(initial)))
        self.is_solved = False
        return member

    def remove(self, member: Member) -> None:
        self.members.remove(member)
        self.is_solved = False

    def begin(self, loop: Range) -> None:
        """Starts a pass over the body. It is a rehearsal unless the recurrence `is_solved`."""
        self._phases, self._rows = [], {}
        if not self.is_solved:
            self._rehearsed, self._steps = loop, None
            for member in self.members:
                start = None if member.is_float else size_at_hand(member.initial)
                member.form = None
                member.unknown = None if start is None else current_trace().add_unknown(member.path, start)

    def value(self, member: Member, loop: Range, index: Size) -> Any:
        """What it is when the iteration with this `index` begins."""
        if not self.is_solved and member.unknown is not None:
            return scalar(algebra.variable(member.unknown, loop.depth))
        if member.form is not None and self._rehearsed is not None:
            return scalar(algebra.substitute(member.form, {self._rehearsed.name: index}))
        count = algebra.quotient(index - loop.start, loop.step)

        def compute(point: Point) -> Any:
            return self._row(point, int(algebra.evaluate(count, point)), member.path)[member]

        kind = SymbolicFloat if member.is_float else DeferredInteger
        return kind(f"'{member.path}'", compute, {*self._outer, *algebra.variables_of(index)})

    def end_phase(self, loop: Range, values: dict[Member, Any]) -> bool:
        """Takes what the body left. Whether that bears out the closed forms."""
        trace, is_right = current_trace(), True
        self._phases.append(values)
        for member, value in values.items():
            if not is_integer(value) and not member.is_float:
                member.is_float, member.form, self.is_solved, is_right = True, None, False, False
            elif member.form is not None and self.is_solved:
                following = size_at_hand(self.value(member, loop, loop.index + loop.step))
                size = size_at_hand(value)
                if size is None or following is None or not trace.holds(algebra.equal(size, following)):
                    member.form, is_right = None, False
        return is_right

    def solve(self, loop: Range) -> None:
        """Ends a rehearsal in which nothing new has changed."""
        self._steps, self.is_solved = _Steps(loop, self._phases), True
        steps = {member: size_at_hand(self._phases[0][member]) for member in self.members if member.unknown}
        forms: dict[str, Size] = {}
        for _ in steps:  # one step may depend on another number
            for member, step in steps.items():
                if step is not None and member.unknown is not None and member.form is None:
                    member.form = self._closed_form(member, algebra.substitute(step, forms), loop)
                    forms |= {} if member.form is None else {member.unknown: member.form}

    def _closed_form(self, member: Member, step: Size, loop: Range) -> Size | None:
        assert member.unknown is not None
        initial, known = size_at_hand(member.initial), {*self._outer, loop.name}
        assert initial is not None
        if algebra.variables_of(step) <= known:
            previous = algebra.substitute(step, {loop.name: loop.index - loop.step})
            return algebra.select(algebra.equal(loop.index, loop.start), initial, previous)
        increment = step - algebra.variable(member.unknown, loop.depth)
        growth = algebra.substitute(increment, {loop.name: loop.index + loop.step}) - increment
        if not algebra.variables_of(increment) <= known or loop.name in algebra.variables_of(growth):
            return None
        first, distance = algebra.substitute(increment, {loop.name: loop.start}), loop.index - loop.start
        if any(abs(factor) >= 2**24 for factor in algebra.terms_of(first + growth).values()):
            return None  # it might not fit an index
        count, rate = algebra.quotient(distance, loop.step), algebra.exact_quotient(first, loop.step)
        linear = first * count if rate is None else rate * distance
        return initial + linear + growth * algebra.quotient(count * (count - 1), 2)

    def confirm(self, loop: Range) -> bool:
        """Ends any other pass. Whether the values that the kernel was given are those that its body computes."""
        used, self._rows, self._steps = self._rows, {}, _Steps(loop, self._phases)
        for key, rows in used.items():
            point: Point = dict(zip(self._outer, key, strict=True))
            try:
                self._row(point, len(rows) - 1, "")
            except (ArithmeticError, KeyError, ValueError, TypeError):
                self._rows[key] = []
            if repr([[*row.values()] for row in self._rows[key]]) != repr([[*row.values()] for row in rows]):
                # The rehearsal decided something for the first iteration. This pass was right for longer.
                self._corrections += 1
                for member in self.members:
                    member.is_lost |= member.form is None and self._corrections > _MOST_CORRECTIONS
                return False
        return True

    def _row(self, point: Point, count: int, path: str) -> dict[Member, Any]:
        """The members after `count` iterations."""
        if count > MOST_ITERATIONS:
            raise too_long(f"'{path}'")
        outer: Point = {name: point[name] for name in self._outer}
        if (key := tuple(outer.values())) not in self._rows:
            self._rows[key] = [{member: value_at(member.initial, {**outer}) for member in self.members}]
        rows = self._rows[key]
        while len(rows) <= count and self._steps is not None:
            loop, phases = self._steps.loop, self._steps.phases
            here = {**outer, **{member.unknown: value for member, value in rows[-1].items()}}
            here[loop.name] = int(algebra.evaluate(loop.start + (len(rows) - 1) * loop.step, outer))
            rows.append(
                {member: value_at(step, here) for member, step in phases[(len(rows) - 1) % len(phases)].items()}
            )
            if any(isinstance(value, int) and value.bit_length() > _MOST_BITS for value in rows[-1].values()):
                raise OverflowError("a number that this loop changes grows too large")
        return rows[min(count, len(rows) - 1)]

"""Reductions that keep an extreme and its position. Each line's winner is found first, and then meets the start."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.ir import SSAValue

from ptoc.dialects import pto_tensor
from ptoc.dialects.elements import FUNCTIONS
from ptoc.dialects.elements.reductions import identity_of
from ptoc.dialects.elements.types import BOOL, I32, I64
from ptoc.dialects.pto_tensor import element_of
from ptoc.lowering.linalg.choices import Choice, Nans, Tie, choice_of
from ptoc.lowering.linalg.converter import Converter
from ptoc.lowering.linalg.space import Position, Space
from ptoc.lowering.linalg.tensors import element_type, literal_of
from ptoc.lowering.linalg.updates import Updates


@dataclass(frozen=True)
class Search:
    updates: Updates
    choice: Choice

    def results(
        self, c: Converter, space: Space, loops: Sequence[int], wanted: Sequence[SSAValue]
    ) -> dict[SSAValue, SSAValue]:
        choice, lines = self.choice, _Lines(c, space, loops, self.choice)
        results: dict[SSAValue, SSAValue] = {}
        for accumulator in wanted:
            number = lines.winner(choice.ties[accumulator])
            key = lines.at(lines.keys, number) if accumulator is choice.key else lines.extreme
            saved = dict(c.values)
            c.values[choice.offered[choice.key]] = key
            if choice.position is not None:
                c.values[choice.offered[choice.position]] = lines.position_at(number)
            c.run(choice.ops)
            met, initial = c.tensor(self.updates.yielded[accumulator]), c.tensor(accumulator)
            results[accumulator] = c.formulas.chosen(lines.exists(number), met, initial)
            c.values = saved
        return results


def search_for(c: Converter, updates: Updates, wanted: Sequence[SSAValue]) -> Search | None:
    """One that gives the accumulators `wanted`, which hold their first values."""
    if not wanted or any(element_type(each.type) is BOOL for each in wanted):
        return None
    starts = {each: literal_of(c.value(each)) for each in updates.yielded}
    numbers = {each for each, start in starts.items() if start is not None and not math.isnan(start)}
    choice = choice_of(updates, wanted, numbers)
    return None if choice is None or element_type(choice.key.type) is BOOL else Search(updates, choice)


class _Lines:
    """The elements of each line are numbered in the order in which the loops reach them."""

    def __init__(self, c: Converter, space: Space, loops: Sequence[int], choice: Choice) -> None:
        self._f, self._space, self._loops, self._choice = (f := c.formulas), space, loops, choice
        count = c.tensors.product(space.loops[loop] for loop in loops)
        self._type = I32 if isinstance(count, int) and count <= I32.highest else I64
        self._numbers = f.literal(0, self._type)
        for loop in loops:
            size = f.converted(c.tensors.of(c.b.index(space.loops[loop])), self._type)
            along = space.aligned(c.tensors.counting(space.loops[loop], self._type), [loop])
            self._numbers = along if loop == loops[0] else f.call("add", f.call("mul", self._numbers, size), along)
        self.keys = x = c.tensor(choice.offered[choice.key])
        self._positions = x if choice.position is None else c.tensor(choice.offered[choice.position])
        self._are_numbers = self._counts(self._positions)
        if choice.nans is Nans.WIN:
            self.extreme = space.reduced(choice.function, x, loops)
            self._is_best = f.call("eq", x, self.extreme)
            if element_of(x).is_float:
                self._is_best = f.call("logical_or", self._is_best, f.call("isnan", x))
        else:
            counts = f.call("eq", x, x)
            if choice.nans is Nans.STOP:
                counts = f.call("lt", self._numbers, self._among("minimum", f.call("isnan", x), self._numbers))
            self.extreme = self._among(choice.function, counts, x)
            self._is_best = f.call("logical_and", counts, f.call("eq", x, self.extreme))

    def winner(self, tie: Tie) -> SSAValue:
        """The number of the element that wins each line. If there is none, the lowest or highest integer."""
        choice = self._choice
        if choice.nans is not Nans.WIN or choice.ties_of_nans is tie or choice.position is None:
            return self._winner(tie)
        return self._f.chosen(self._f.call("isnan", self.extreme), self._winner(choice.ties_of_nans), self._winner(tie))

    def exists(self, number: SSAValue) -> SSAValue:
        f, low, high = self._f, *(self._f.literal(n, self._type) for n in (0, self._type.highest))
        return f.call("logical_and", f.call("ge", number, low), f.call("lt", number, high))

    def at(self, values: SSAValue, number: SSAValue) -> SSAValue:
        return self._among("maximum", self._f.call("eq", self._numbers, number), values)

    def position_at(self, number: SSAValue) -> SSAValue:
        positions = self._positions
        return self._f.converted(number, element_of(positions)) if self._are_numbers else self.at(positions, number)

    def _winner(self, tie: Tie) -> SSAValue:
        f, is_best = self._f, self._is_best
        function = "minimum" if tie in (Tie.FIRST, Tie.LOWEST) else "maximum"
        if tie in (Tie.LOWEST, Tie.HIGHEST) and not self._are_numbers:
            best = self._among(function, is_best, self._positions)
            is_best = f.call("logical_and", is_best, f.call("eq", self._positions, best))
        return self._among(function, is_best, self._numbers)

    def _among(self, function: str, counts: SSAValue, values: SSAValue) -> SSAValue:
        identity = self._f.literal(identity_of(FUNCTIONS[function], element_of(values)), element_of(values))
        return self._space.reduced(function, self._f.chosen(counts, values, identity), self._loops)

    def _counts(self, positions: SSAValue) -> bool:
        """Whether these are just the numbers of the elements."""
        if isinstance(cast := positions.owner, pto_tensor.CastOp) and element_of(positions) is self._type is I32:
            positions = cast.inputs[0]
        return len(self._loops) == 1 and self._space.positions.get(positions) == Position(0, {self._loops[0]: 1})

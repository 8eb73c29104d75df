"""Finds out whether a reduction looks for an extreme and its position, and how it treats ties and NaNs.

Producers spell that in many ways. But a body that only compares and selects can tell no more of two numbers than which
is greater, or is a NaN. So running it on each of those few cases says exactly what it does.
"""

import math
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import permutations
from typing import Any, Final, NamedTuple

from xdsl.dialects.builtin import AnyFloat, i1
from xdsl.ir import Operation, SSAValue

from ptoc.dialects.building import constant_of
from ptoc.lowering.linalg.formulas import predicate_of
from ptoc.lowering.linalg.updates import Updates

_LOGIC: Final = {"arith.andi": bool.__and__, "arith.ori": bool.__or__, "arith.xori": bool.__xor__}
_EXTREMES: Final = {f"arith.{side}{kind}" for side in ("max", "min") for kind in ("imumf", "numf", "si")}
_MOST_OPS: Final = 64


class Tie(Enum):
    """Which of equal elements wins. The value says whether a later one does if its position is lower, and if higher."""

    FIRST = False, False
    LAST = True, True
    LOWEST = True, False
    HIGHEST = False, True


class Nans(Enum):
    WIN = auto()
    LOSE = auto()
    STOP = auto()
    """The position is that of the extreme before the first NaN."""


@dataclass(frozen=True)
class Choice:
    """The accumulator `key` holds the extreme so far, and `position`, if there is one, where that was."""

    function: str
    key: SSAValue
    position: SSAValue | None
    offered: Mapping[SSAValue, SSAValue]
    """What each step offers an accumulator."""
    ops: Sequence[Operation]
    """Those that lead from the accumulators and the offers to the next values."""
    ties: Mapping[SSAValue, Tie]
    nans: Nans
    ties_of_nans: Tie


class _Number(NamedTuple):
    value: float
    accumulator: SSAValue
    is_offered: bool


class _OtherOp(Exception):
    pass


def choice_of(updates: Updates, wanted: Sequence[SSAValue], numbers: set[SSAValue]) -> Choice | None:
    """One that gives the accumulators `wanted`. Those among `numbers` do not start as a NaN."""
    offered = {each: offer for each in updates.yielded if (offer := _offer(updates, each)) is not None}
    if len(updates.body.ops) > _MOST_OPS:
        return None
    for key, position in (*((each, None) for each in offered), *permutations(offered, 2)):
        if {key, position}.issuperset(wanted) and (position is None or not isinstance(position.type, AnyFloat)):
            try:
                probe = _Probe(updates, {each: offered[each] for each in (key, position) if each is not None})
                if (found := probe.choice(key, position, key in wanted, key in numbers)) is not None:
                    return found
            except _OtherOp:
                continue
    return None


def _offer(updates: Updates, accumulator: SSAValue) -> SSAValue | None:
    """The one value that the accumulator may take in place of its own."""
    pending, found = [updates.yielded[accumulator]], set[SSAValue]()
    for value in pending:
        op = value.owner
        if value in updates.dependent and isinstance(op, Operation) and op.name in ("arith.select", *_EXTREMES):
            pending += (operand for operand in op.operands[-2:] if operand not in pending)
        elif value is not accumulator:
            found.add(value)
    return found.pop() if len(found) == 1 and found.isdisjoint(updates.dependent) else None


class _Probe:
    def __init__(self, updates: Updates, offered: Mapping[SSAValue, SSAValue]) -> None:
        self._updates, self._offered = updates, offered
        self._visited: set[Operation] = set()
        if len({*offered.values()}) < len(offered):
            raise _OtherOp

    def choice(self, key: SSAValue, position: SSAValue | None, gives_key: bool, is_number: bool) -> Choice | None:
        def takes(accumulator: SSAValue, held: float, offer: float) -> Tie:
            first, second = (self._next(accumulator, key, held, offer, at).is_offered for at in (-1, 1))
            return Tie((first, second))

        def always(held: float, offer: float, *accumulators: SSAValue | None) -> set[Tie]:
            return {takes(each, held, offer) for each in accumulators if each is not None}

        keep, take, nan = {Tie.FIRST}, {Tie.LAST}, math.nan
        outcomes = [always(0, offer, key, position) for offer in (1, -1)]
        if outcomes not in ([take, keep], [keep, take]):
            return None
        ties = {each: takes(each, 0, 0) for each in self._offered}
        if gives_key and ties[key] not in (Tie.FIRST, Tie.LAST, ties.get(position or key)):
            return None
        nans, ties_of_nans = Nans.WIN, ties[position or key]
        if isinstance(key.type, AnyFloat):
            sticks, ties_of_nans = always(nan, 0, key, position) == keep, takes(position or key, nan, nan)
            stays = sticks and (position is None or ties_of_nans is Tie.FIRST)
            if always(0, nan, key, position) == keep and (stays or is_number):
                nans = Nans.LOSE
            elif stays and not gives_key and (always(0, nan, key), always(0, nan, position)) == (take, keep):
                nans = Nans.STOP
            elif not sticks or always(0, nan, key, position) != take:
                return None
        ops = [op for op in self._updates.body.ops if op in self._visited]
        function = "maximum" if outcomes[0] == take else "minimum"
        return Choice(function, key, position, self._offered, ops, ties, nans, ties_of_nans)

    def _next(self, accumulator: SSAValue, key: SSAValue, held: float, offer: float, at: int) -> _Number:
        known: dict[SSAValue, Any] = {}
        for each, offered in self._offered.items():
            old, new = (held, offer) if each is key else (0, at)
            known |= {each: _Number(old, each, False), offered: _Number(new, each, True)}
        return self._value(self._updates.yielded[accumulator], known)

    def _value(self, value: SSAValue, known: dict[SSAValue, Any]) -> Any:
        if value not in known:
            if value.type == i1 and (truth := constant_of(value)) is not None:
                return bool(truth)
            if not isinstance(op := value.owner, Operation) or op.parent is not self._updates.body:
                raise _OtherOp
            known[value] = _result(op, [self._value(operand, known) for operand in op.operands])
            self._visited.add(op)
        return known[value]


def _result(op: Operation, operands: Sequence[Any]) -> Any:
    if op.name == "arith.select":
        return operands[1 if operands[0] else 2]
    if op.name in _LOGIC and all(isinstance(each, bool) for each in operands):
        return _LOGIC[op.name](*operands)
    if op.name == "math.isnan":
        return math.isnan(operands[0].value)
    if len(operands) != 2 or not all(isinstance(each, _Number) for each in operands):
        raise _OtherOp
    a, b = operands
    if a.accumulator is not b.accumulator:
        raise _OtherOp
    if op.name in _EXTREMES:
        if nans := [each for each in operands if math.isnan(each.value)]:
            return nans[0] if op.name.endswith("imumf") else b if nans[0] is a else a
        return (max if op.name.startswith("arith.max") else min)(operands, key=lambda each: each.value)
    predicate = predicate_of(op)
    if not predicate or predicate in ("true", "false") or (op.name == "arith.cmpi" and predicate.startswith("u")):
        raise _OtherOp
    if math.isnan(a.value + b.value):
        return predicate.startswith("u")
    return predicate == "ord" or (predicate != "uno" and getattr(operator, predicate[-2:])(a.value, b.value))

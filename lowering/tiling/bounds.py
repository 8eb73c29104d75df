"""Proves bounds on symbolic integers.

Each atom contributes linear facts, a minimum or maximum also a case split, and Fourier-Motzkin elimination does the
rest. A product of atoms counts as a fresh unknown. Whatever would take too long gets the cautious answer.
"""

from collections.abc import Iterable, Sequence
from math import gcd, inf
from typing import Final, TypeAlias

from ptoc.lowering.tiling.indices import ZERO, Atom, Extremum, Index, Monomial, Quotient, Variable, interval

_MOST_CASES: Final = 300
_MOST_EXTREMA: Final = 10
_MOST_ROWS: Final = 400
_GOAL: Final = 0

_Row: TypeAlias = tuple[tuple[tuple[int, int], ...], int]
"""Pairs of an unknown and its factor, and a constant. Their sum is at least zero."""


def upper_bound(goal: Index) -> float:
    """A number that `goal` never exceeds."""
    if goal.constant is not None:
        return goal.constant
    if _is_intricate([goal]):
        return sum(_term_bound(monomial, factor) for monomial, factor in goal.terms.items())
    return min(goal.high, _System(goal, ()).maximum())


def _term_bound(monomial: Monomial, factor: int) -> float:
    high, sign = interval(monomial, factor)[1], 1 if factor > 0 else -1
    if high < inf or len(monomial) != 1 or not isinstance(atom := monomial[0], Extremum):
        return high
    if sign not in atom.proved:
        atom.proved[sign] = (max if atom.sign == sign else min)(upper_bound(part * sign) for part in atom.parts)
    return atom.proved[sign] * abs(factor)


def is_positive(value: Index) -> bool:
    return value.low > 0 or not may_hold([-value])


def may_hold(conditions: Sequence[Index]) -> bool:
    """False if the `conditions` can never all be at least zero."""
    if any(condition.high < 0 for condition in conditions):
        return False
    open_conditions = [condition for condition in conditions if condition.low < 0]
    return not open_conditions or _is_intricate(open_conditions) or _System(ZERO, open_conditions).maximum() > -inf


def _is_intricate(values: Iterable[Index]) -> bool:
    """Whether they hold so many minima and maxima that the cases are not worth trying."""
    seen, pending, extrema = set[Atom](), list(values), 0
    while pending and extrema <= _MOST_EXTREMA:
        for atom in set(pending.pop().atoms) - seen:
            seen.add(atom)
            pending += atom.parts
            extrema += isinstance(atom, Extremum)
    return extrema > _MOST_EXTREMA


class _System:
    def __init__(self, goal: Index, conditions: Iterable[Index]) -> None:
        self._unknowns: dict[Monomial, int] = {}
        self._pending: list[Monomial] = []
        self._choices: list[list[_Row]] = []
        self._cases_left = _MOST_CASES
        factors, constant = self._row(goal)
        self._facts: list[_Row] = [(((_GOAL, -1), *factors), constant), *map(self._row, conditions)]
        while self._pending:
            self._describe(self._pending.pop())

    def maximum(self) -> float:
        return self._search(self._facts, 0, -inf)

    def _search(self, facts: list[_Row], depth: int, best: float) -> float:
        relaxed = _project(facts)
        self._cases_left -= 1
        if relaxed <= best or depth == len(self._choices) or self._cases_left < 0:
            return max(best, relaxed)
        for case in self._choices[depth]:
            best = max(best, min(relaxed, self._search([*facts, case], depth + 1, best)))
            if best >= relaxed:
                break
        return best

    def _row(self, value: Index) -> _Row:
        factors = sorted((self._unknown(monomial), factor) for monomial, factor in value.terms.items() if monomial)
        return tuple(factors), value.terms.get((), 0)

    def _unknown(self, monomial: Monomial) -> int:
        if monomial not in self._unknowns:
            self._unknowns[monomial] = len(self._unknowns) + 1
            self._pending.append(monomial)
        return self._unknowns[monomial]

    def _describe(self, monomial: Monomial) -> None:
        unknown = self._unknowns[monomial]
        low, high = interval(monomial)
        self._facts += [(((unknown, s),), -s * int(end)) for s, end in ((1, low), (-1, high)) if abs(end) != inf]
        if len(monomial) == 1:
            self._facts += map(self._row, self._definition(monomial[0]))

    def _definition(self, atom: Atom) -> list[Index]:
        value = Index.of(atom)
        match atom:
            case Variable():
                return [atom.extent - value - 1]
            case Quotient():
                dividend, divisor = atom.parts
                return [dividend - value * divisor, (value + 1) * divisor - dividend - 1]
            case Extremum():
                margins = [(value - part) * atom.sign for part in atom.parts]
                self._choices.append([self._row(-margin) for margin in margins])
                return margins
            case _:
                return []


def _project(facts: Iterable[_Row]) -> float:
    """The greatest goal that `facts` allow; -inf if they contradict each other."""
    rows = _tightest(facts)
    while rows.get((), 0) >= 0:
        signs: dict[int, list[int]] = {}
        for factors in rows:
            for unknown, factor in factors:
                signs.setdefault(unknown, [0, 0])[factor > 0] += 1
        signs.pop(_GOAL, None)
        if not signs:
            return rows.get(((_GOAL, -1),), inf)
        unknown = min(signs, key=lambda u: signs[u][0] * signs[u][1])
        if len(rows) + signs[unknown][0] * signs[unknown][1] > _MOST_ROWS:
            return inf
        rows = _tightest(_eliminate(rows.items(), unknown))
    return -inf


def _eliminate(rows: Iterable[_Row], unknown: int) -> list[_Row]:
    kept: list[_Row] = []
    sides: tuple[list[tuple[dict[int, int], int]], ...] = ([], [])
    for factors, constant in rows:
        by_unknown = dict(factors)
        if unknown in by_unknown:
            sides[by_unknown[unknown] > 0].append((by_unknown, constant))
        else:
            kept.append((factors, constant))
    for upper, upper_constant in sides[0]:
        for lower, lower_constant in sides[1]:
            a, b = lower[unknown], -upper[unknown]
            sums = ((u, a * upper.get(u, 0) + b * lower.get(u, 0)) for u in sorted(upper.keys() | lower.keys()))
            kept.append((tuple(pair for pair in sums if pair[1]), a * upper_constant + b * lower_constant))
    return kept


def _tightest(rows: Iterable[_Row]) -> dict[tuple[tuple[int, int], ...], int]:
    """The strongest row for each direction, rounded as integers allow."""
    best: dict[tuple[tuple[int, int], ...], int] = {}
    for factors, constant in rows:
        common = gcd(*(factor for _, factor in factors)) or 1
        key = factors if common == 1 else tuple((unknown, factor // common) for unknown, factor in factors)
        best[key] = min(constant // common, best.get(key, constant // common))
    return best

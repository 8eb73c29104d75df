"""How the body of a reduction updates its accumulators."""

from collections.abc import Mapping
from typing import Final, NamedTuple

from xdsl.dialects.builtin import i1
from xdsl.ir import Block, Operation, SSAValue

_ASSOCIATIVE: Final = {
    f"arith.{name}"
    for name in "addf addi mulf muli maximumf minimumf maxnumf minnumf maxsi minsi maxui minui".split()  # noqa: SIM905
}
_ON_BITS: Final = {"arith.andi": "arith.minui", "arith.ori": "arith.maxui", "arith.xori": "arith.addi"}
_SUBTRACTIONS: Final = {"arith.subf": "arith.addf", "arith.subi": "arith.addi"}
_MOST_TERMS: Final = 8


class Term(NamedTuple):
    """What each step combines with an accumulator: the product of `factors`, of which there is mostly one."""

    combiner: str
    factors: tuple[SSAValue, ...]
    is_negated: bool = False
    conditions: tuple[tuple[SSAValue, bool], ...] = ()
    """It counts only where each of these is as stated."""


class Updates:
    def __init__(self, body: Block, yielded: Mapping[SSAValue, SSAValue]) -> None:
        """`yielded` gives the next value of each accumulator."""
        self.body, self.yielded = body, yielded
        self.dependent = set(yielded)
        """The values that depend on an accumulator."""
        self.independent_ops: list[Operation] = []
        self.has_dependent_effects = False
        *ops, _ = body.ops
        for op in ops:
            if any(not self.dependent.isdisjoint(inner.operands) for inner in op.walk()):
                self.dependent.update(op.results)
                self.has_dependent_effects |= op.dialect_name() not in ("arith", "math")
            else:
                self.independent_ops.append(op)

    def terms(self, accumulator: SSAValue) -> list[Term] | None:
        """None unless the update only combines the accumulator with other values, by one associative function."""
        terms = self._terms(self.yielded[accumulator], accumulator, _MOST_TERMS)
        return terms if terms is not None and len({term.combiner for term in terms}) <= 1 else None

    def _terms(self, value: SSAValue, accumulator: SSAValue, depth: int) -> list[Term] | None:
        if value is accumulator:
            return []
        if not isinstance(op := value.owner, Operation) or value not in self.dependent or depth == 0:
            return None
        if op.name == "arith.select" and op.operands[0] not in self.dependent:
            terms: list[Term] = []
            for arm, holds in zip(op.operands[1:], (True, False), strict=True):
                if (found := self._terms(arm, accumulator, depth - 1)) is None:
                    return None
                terms += (term._replace(conditions=(*term.conditions, (op.operands[0], holds))) for term in found)
            return terms
        if len(inner := [at for at, operand in enumerate(op.operands) if operand in self.dependent]) != 1:
            return None
        others = tuple(operand for at, operand in enumerate(op.operands) if at != inner[0])
        if op.name in _ASSOCIATIVE or (op.name in _ON_BITS and value.type == i1):
            term = Term(_ON_BITS.get(op.name, op.name), others)
        elif op.name in _SUBTRACTIONS and inner == [0]:
            term = Term(_SUBTRACTIONS[op.name], others, is_negated=True)
        elif op.name == "math.fma" and inner == [2]:
            term = Term("arith.addf", others)
        else:
            return None
        earlier = self._terms(op.operands[inner[0]], accumulator, depth - 1)
        return None if earlier is None else [*earlier, term]

"""The blocks that a trace writes to, and the index arithmetic that it puts in them."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import reduce

from xdsl.dialects import arith
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects.building import Builder
from ptoc.dialects.locations import to_attribute
from ptoc.dialects.pto_tensor import Index
from ptoc.errors import Location
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Atom, Kind, Size
from ptoc.frontend.tracing.assumptions import Nest
from ptoc.frontend.tracing.bounds import Facts
from ptoc.frontend.tracing.positions import error, user_location


@dataclass(eq=False)
class Scope:
    """The body of the kernel, of a loop or of a branch.

    A loop or an `if` joins its parent's block only once it is complete. Until then, whatever is appended to an
    enclosing scope lands in front of it, which is how a trace hoists sizes and allocates buffers in hindsight.
    """

    parent: Scope | None
    block: Block
    location: Location | None
    facts: Facts = field(default_factory=Facts)
    nest: Nest = ()
    loops: int = 0
    """How many loops enclose its code."""

    def __post_init__(self) -> None:
        self._builder = Builder(InsertPoint.at_end(self.block))

    def builder(self) -> Builder:
        """Appends ops that carry the user's current position."""
        self._builder.location = to_attribute(user_location())
        return self._builder

    def is_within(self, other: Scope) -> bool:
        scope: Scope | None = self
        while scope is not None and scope is not other:
            scope = scope.parent
        return scope is not None

    def sees(self, size: Size) -> bool:
        """Whether each loop index in `size` belongs to a loop around this scope, and each datum was read around it."""
        return all(self._sees(atom) for atom in algebra.atoms_of(size) if atom.depth > 0)

    def _sees(self, atom: Atom) -> bool:
        if atom.datum is not None:
            return self.is_within(atom.datum.scope)
        return atom.text in self.facts.ranges if atom.kind is Kind.VARIABLE else all(map(self.sees, atom.operands))

    def outermost(self, size: Size) -> Scope:
        """The outermost scope around this one that sees `size`."""
        scope, loops, read_in = self, int(algebra.depth_of(size)), {datum.scope for datum in algebra.data_of(size)}
        while scope.parent is not None and scope.parent.loops >= loops and scope not in read_in:
            scope = scope.parent
        return scope


class Indices:
    """Turns sizes into index values. Each is computed once, as far out of the loops as it can be."""

    def __init__(self) -> None:
        self._values: dict[Size, SSAValue] = {}
        self._conditions: dict[Size, SSAValue] = {}

    def bind(self, variable: Size, value: SSAValue) -> None:
        self._values[variable] = value

    def index(self, size: Size, scope: Scope) -> Index:
        if isinstance(size, int):
            return size
        if not scope.sees(size):
            raise error(f"{size} depends on {_what_has_ended(size)}")
        if size not in self._values:
            home = scope.outermost(size)
            atom = algebra.as_atom(size)
            self._values[size] = home.builder().index(self._sum(size, home) if atom is None else self._atom(atom, home))
        return self._values[size]

    def condition(self, condition: Size, scope: Scope) -> SSAValue:
        if (atom := algebra.as_atom(condition)) is None:
            return scope.builder().truth(condition == 1)
        if not scope.sees(condition):
            raise error(f"this depends on {_what_has_ended(condition)}")
        if condition not in self._conditions:
            self._conditions[condition] = self._test(atom, scope.outermost(condition))
        return self._conditions[condition]

    def _sum(self, size: Size, scope: Scope) -> Index:
        builder, result = scope.builder(), 0
        for monomial, factor in sorted(algebra.terms_of(size).items(), key=lambda term: term[1] < 0):
            factors = [self.index(algebra.Polynomial({(atom,): 1}), scope) for atom in monomial]
            term = reduce(builder.mul, [*factors, abs(factor)])
            result = builder.add(result, term) if factor > 0 else builder.sub(result, term)
        return result

    def _atom(self, atom: Atom, scope: Scope) -> Index:
        builder, operands = scope.builder(), atom.operands
        match atom.kind:
            case Kind.VARIABLE:
                raise error(f"the size '{atom.text}' is not an axis in any of this kernel's annotations")
            case Kind.MINIMUM:
                return builder.minimum(*(self.index(operand, scope) for operand in operands))
            case Kind.MAXIMUM:
                return builder.maximum(*(self.index(operand, scope) for operand in operands))
            case Kind.SELECT:
                choices = (self.index(operand, scope) for operand in operands[1:])
                return builder.select(self.condition(operands[0], scope), *choices)
            case Kind.QUOTIENT | Kind.REMAINDER:
                return self._division(atom, scope)
            case _:
                return builder.select(self.condition(algebra.Polynomial({(atom,): 1}), scope), 1, 0)

    def _division(self, atom: Atom, scope: Scope) -> Index:
        """Python's flooring division, from `arith`'s truncating one."""
        builder, facts = scope.builder(), scope.facts
        dividend = self.index(atom.operands[0], scope)
        # Out here, the branch that keeps the divisor positive may not have been taken.
        divisor = self.index(facts.maximum(atom.operands[1], 1), scope)
        if facts.at_least(atom.operands[0], 0):
            return (builder.div if atom.kind is Kind.QUOTIENT else builder.rem)(dividend, divisor)
        rest = builder.rem(dividend, divisor)
        rest = builder.select(builder.compare("slt", rest, 0), builder.add(rest, divisor), rest)
        return builder.div(builder.sub(dividend, rest), divisor) if atom.kind is Kind.QUOTIENT else rest

    def _test(self, atom: Atom, scope: Scope) -> SSAValue:
        builder = scope.builder()
        if atom.kind in (Kind.BOTH, Kind.EITHER):
            join = arith.AndIOp if atom.kind is Kind.BOTH else arith.OrIOp
            first, second = (self.condition(part, scope) for part in atom.operands)
            return builder.insert(join(first, second)).result
        [gap] = atom.operands
        left = algebra.total(term for term in algebra.terms_of(gap).items() if term[1] > 0)
        right, predicate = left - gap, {Kind.NOT_NEGATIVE: "sge", Kind.ZERO: "eq", Kind.NOT_ZERO: "ne"}[atom.kind]
        if atom.data and predicate == "sge" and algebra.terms_of(right).get(()) == 1:
            right, predicate = right - 1, "sgt"  # a datum may be the largest integer
        sides = [builder.index(self.index(side, scope)) for side in (left, right)]
        return builder.insert(arith.CmpiOp(sides[0], sides[1], predicate)).result


def _what_has_ended(size: Size) -> str:
    if algebra.data_of(size):
        return "an element that was read in a loop or a branch that has ended; read it before them"
    return "the index of a loop that has ended"

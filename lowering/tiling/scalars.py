"""Emits the scalar code of a stage: symbolic integers, and the tensor function's own scalars."""

from collections import ChainMap
from collections.abc import Generator, Hashable, Iterable, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import cast

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, UnitAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects import building
from ptoc.dialects.pto import INDEPENDENT
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.lowering.tiling.indices import Atom, Extremum, Index, Symbol
from ptoc.lowering.tiling.source import Source


class ScalarEmitter:
    """Builds each value once, where it is first needed, and forgets it at the end of that region."""

    def __init__(self, source: Source, builder: TileBuilder, arguments: Sequence[SSAValue]) -> None:
        self.builder, self._source = builder, source
        self._known: ChainMap[Hashable, building.Index] = ChainMap()
        self._known.update(zip(source.function.body.block.args, arguments, strict=False))
        self._known.update((symbol, arguments[position]) for symbol, position in source.arguments.items())

    def bind(self, atom: Atom, value: building.Index) -> None:
        self._known[atom] = value

    def index(self, value: Index) -> building.Index:
        if value.constant is not None:
            return value.constant
        if value not in self._known:
            b = self.builder
            total: building.Index = 0
            for monomial, factor in sorted(value.terms.items(), key=lambda term: (term[1] < 0, not term[0])):
                term = self._product(monomial, abs(factor))
                total = b.add(total, term) if factor > 0 else b.sub(total, term)
            self._known[value] = total
        return self._known[value]

    def value(self, value: Index) -> SSAValue:
        return self.builder.index(self.index(value))

    def copy(self, root: SSAValue) -> SSAValue:
        """A scalar of the tensor function, computed again here."""
        pending = [root]
        while pending:
            value = pending.pop()
            op = value.owner
            if value in self._known:
                continue
            if isinstance(op, Block) or op.dialect_name() == "pto_tensor":
                self._known[value] = self.index(self._source.indices[value])
            elif isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr | FloatAttr):
                self._known[value] = self.builder.constant(op.value.value.data, value.type)
            elif missing := [operand for operand in op.operands if operand not in self._known]:
                pending += [value, *missing]
            else:
                clone = op.clone({operand: self.builder.index(self._known[operand]) for operand in op.operands})
                clone.location = op.location
                self._known[value] = self.builder.insert(clone).results[0]
        return self.builder.index(self._known[root])

    def all_positive(self, values: Iterable[Index]) -> bool | SSAValue:
        b = self.builder
        numbers = [self.index(value) for value in values]
        return not numbers or b.compare("sgt", reduce(b.minimum, numbers), 0)

    @contextmanager
    def loop(self, start: building.Index, stop: building.Index, *, independent: bool) -> Generator[building.Index]:
        """A loop, unless it has exactly one iteration."""
        with self._region():
            if isinstance(start, int) and stop == start + 1:
                yield start
                return
            with self.builder.loop(start, stop) as position:
                if independent:
                    cast(Operation, self.builder.point.block.parent_op()).attributes[INDEPENDENT] = UnitAttr()
                yield position

    @contextmanager
    def when(self, condition: bool | SSAValue) -> Generator[None]:
        with self._region(), self.builder.when(condition):
            yield

    def either(self, condition: bool | SSAValue) -> Generator[bool]:
        """Goes through the two arms of a branch, saying for each whether `condition` holds."""
        if isinstance(condition, bool):
            yield condition
            return
        b = self.builder
        branch = b.insert(scf.IfOp(condition, [], [Block([scf.YieldOp()])], [Block([scf.YieldOp()])]))
        for holds, region in ((True, branch.true_region), (False, branch.false_region)):
            with self._region(), b.inside(_before_end(region.block)):
                yield holds
        if branch.false_region.block.first_op is branch.false_region.block.last_op:
            branch.false_region.erase_block(0)

    @contextmanager
    def _region(self) -> Generator[None]:
        outer, self._known = self._known, self._known.new_child()
        try:
            yield
        finally:
            self._known = outer

    def _product(self, atoms: tuple[Atom, ...], factor: int) -> building.Index:
        if (atoms, factor) not in self._known:
            self._known[atoms, factor] = reduce(self.builder.mul, [*map(self._atom, atoms), factor])
        return self._known[atoms, factor]

    def _atom(self, atom: Atom) -> building.Index:
        if atom not in self._known:
            b = self.builder
            if isinstance(atom, Symbol):
                self._known[atom] = self.copy(self._source.opaque[atom])
            else:
                combine = (b.maximum if atom.sign > 0 else b.minimum) if isinstance(atom, Extremum) else b.div
                self._known[atom] = reduce(combine, [self.index(part) for part in atom.parts])
        return self._known[atom]


def _before_end(block: Block) -> InsertPoint:
    return InsertPoint.before(cast(Operation, block.last_op))

"""Emits the scalar code of a stage: symbolic integers, and the tensor function's own scalars."""

from bisect import bisect_left
from collections import ChainMap
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import cast

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, StringAttr, UnitAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects import building, pto, pto_tensor
from ptoc.dialects.checks import ASSERTION_ATTRIBUTE
from ptoc.dialects.elements.types import BOOL, U8
from ptoc.dialects.pto import INDEPENDENT
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.lowering.tiling.dependence import GlobalAccess
from ptoc.lowering.tiling.indices import Atom, Extremum, Index, Symbol
from ptoc.lowering.tiling.source import GlobalBuffer, Item, Scope, Source


class ScalarEmitter:
    """Builds each value once, where it is first needed, and forgets it at the end of that region."""

    def __init__(
        self,
        source: Source,
        builder: TileBuilder,
        arguments: Sequence[SSAValue],
        base_of: Callable[[GlobalBuffer], tuple[SSAValue, Index]],
    ) -> None:
        self.builder, self._source, self._base_of = builder, source, base_of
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

    @contextmanager
    def guarded(self, scope: Scope, position: int) -> Generator[None]:
        """For code that runs only if each check of `scope` before `position` has passed."""
        if (has_passed := self._has_passed(scope, position)) is True:
            yield
            return
        with self.when(has_passed):
            self._known[scope] = _checks_before(scope, position)
            yield

    def _has_passed(self, scope: Scope, position: int) -> bool | SSAValue:
        result: bool | SSAValue = True
        for check in scope.checks[cast(int, self._known.get(scope, 0)) : _checks_before(scope, position)]:
            if check not in self._known:
                with self.builder.at(check.op.location):
                    self._known[check] = self.builder.both(result, self._test(check.op))
            result = cast(bool | SSAValue, self._known[check])
        return result

    def _test(self, op: pto_tensor.CheckOp) -> bool | SSAValue:
        b, operands = self.builder, [self.copy(operand) for operand in op.operands]
        if isinstance(op, pto_tensor.CheckIndexOp):
            return b.check_index(operands[0], operands[1], op.reported_as.data)
        test = arith.CmpiOp(b.index(b.select(operands[0], 1, 0)), b.index(0), "ne")
        test.attributes[ASSERTION_ATTRIBUTE] = StringAttr(cast(pto_tensor.AssertOp, op).message.data)
        return b.insert(test).result

    def _read(self, item: Item) -> building.Index:
        """It is 0 after a check that has failed, since its address may then be anywhere."""
        b, element = self.builder, item.buffer.element

        def load() -> list[building.Index]:
            with self._region():
                pointer, origin = self._base_of(item.buffer)
                offset = self.value(origin + GlobalAccess(item.buffer, item.index).address)
            index = b.as_index(b.insert(pto.LoadScalarOp(pointer, offset)).result, U8 if element is BOOL else element)
            if element is BOOL or element.highest >= 2**63:
                index = b.insert(arith.MinUIOp(b.index(index), b.index(min(int(element.highest), 2**63 - 1)))).result
            return [index]

        with b.at(item.op.location):
            return b.branch(self._has_passed(item.place.scope, item.place.position), load, lambda: [0])[0]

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
                item = self._source.items.get(atom)
                self._known[atom] = self.copy(self._source.opaque[atom]) if item is None else self._read(item)
            else:
                combine = (b.maximum if atom.sign > 0 else b.minimum) if isinstance(atom, Extremum) else b.div
                self._known[atom] = reduce(combine, [self.index(part) for part in atom.parts])
        return self._known[atom]


def _checks_before(scope: Scope, position: int) -> int:
    return bisect_left(scope.checks, position, key=lambda check: check.place.position)


def _before_end(block: Block) -> InsertPoint:
    return InsertPoint.before(cast(Operation, block.last_op))

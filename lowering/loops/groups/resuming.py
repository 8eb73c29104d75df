"""Rewrites a function of loops so that it returns where it has to wait, and goes on from there in the next call.

Its state is 0 while it runs. A wait that cannot end sets it to minus its number, and all further code is skipped. The
next call skips code in the same way until it reaches that wait. Values that live across a wait are kept in memory.
"""

from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from typing import cast

from xdsl.dialects import arith, func, memref, scf
from xdsl.dialects.builtin import MemRefType, i32
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects.building import Builder
from ptoc.dialects.locations import error_at
from ptoc.lowering.loops.groups.counters import FINISHED, Counter, Counters


def make_resumable(
    ops: Sequence[Operation], waits: Mapping[Operation, int], own: Counters, new_cell: Callable[[Attribute], SSAValue]
) -> None:
    """`ops` end the function, and what precedes them runs in every call. `own.b` builds at the function's end.

    A wait is an `scf.while` that spins. Their numbers go up in program order.
    """
    *body, end = ops
    for op in ops:
        op.detach()
    b, resumer = own.b, _Resumer(waits, own, new_cell, ops)
    own.set(Counter.STATE, b.sub(0, own.get(Counter.STATE)))
    resumer.rewrite(body)
    with resumer.running():
        own.set(Counter.STATE, FINISHED)
    has_finished = b.compare("eq", own.get(Counter.STATE), FINISHED)
    b.insert(func.ReturnOp(b.index(b.select(has_finished, resumer.value(end.operands[0]), b.constant(0, i32)))))
    end.drop_all_references()


class _Resumer:
    """Moves detached ops to the builder's insertion point."""

    def __init__(
        self,
        waits: Mapping[Operation, int],
        own: Counters,
        new_cell: Callable[[Attribute], SSAValue],
        ops: Sequence[Operation],
    ) -> None:
        self._waits, self._own, self._b, self._new_cell = waits, own, own.b, new_cell
        self._inside: dict[Operation, list[int]] = {}
        """The numbers of the waits in each op that has any."""
        for wait, number in waits.items():
            op: Operation | None = wait
            while op is not None:
                self._inside.setdefault(op, []).append(number)
                op = op.parent_op()
        self._local = {value for op in ops for inner in op.walk() for value in _defined_by(inner)}
        self._cells: dict[SSAValue, SSAValue] = {}

    def rewrite(self, ops: Sequence[Operation]) -> None:
        stretch: list[Operation] = []
        for op in ops:
            if op in self._inside:
                self._rewrite_stretch(stretch)
                stretch = []
                with self._b.at(op.location):
                    self._rewrite_waiting(op)
                op.drop_all_references()
            else:
                stretch.append(op)
        self._rewrite_stretch(stretch)

    @contextmanager
    def running(self) -> Generator[None]:
        with self._b.when(self._b.compare("eq", self._own.get(Counter.STATE), 0)):
            yield

    def value(self, value: SSAValue) -> SSAValue:
        """Its copy from memory, unless every call computes it."""
        if value not in self._local:
            return value
        return self._b.insert(memref.LoadOp.get(self._cell(value), [self._b.index(0)])).res

    def keep(self, targets: Sequence[SSAValue], sources: Sequence[SSAValue]) -> None:
        """All sources are read before any target is written."""
        for target, source in zip(targets, [*map(self.value, sources)], strict=True):
            self._store(target, source)

    def _store(self, target: SSAValue, value: SSAValue) -> None:
        self._b.insert(memref.StoreOp.get(value, self._cell(target), [self._b.index(0)]))

    def _cell(self, value: SSAValue) -> SSAValue:
        if isinstance(value.type, MemRefType):
            op = value.owner if isinstance(value.owner, Operation) else cast(Operation, value.owner.parent_op())
            raise error_at(op, "unsupported: a choice between arrays cannot be kept while a core waits; choose later")
        if value not in self._cells:
            self._cells[value] = self._new_cell(value.type)
        return self._cells[value]

    def _rewrite_stretch(self, ops: Sequence[Operation]) -> None:
        """Of ops that do not wait."""
        if ops:
            with self.running():
                inside = self._move(ops)
                for result in (result for op in ops for result in op.results):
                    if any(use.operation not in inside for use in result.uses):
                        self._store(result, result)

    def _move(self, ops: Sequence[Operation]) -> set[Operation]:
        """Gives the ops what they use from outside. Returns them, with those inside them."""
        inside = [inner for op in ops for inner in op.walk()]
        defined = {value for op in inside for value in _defined_by(op)}
        used = dict.fromkeys(value for op in inside for value in op.operands if value not in defined)
        copies = {value: self.value(value) for value in used}
        for op in inside:
            op.operands = [copies.get(value, value) for value in op.operands]
        Rewriter.insert_op(ops, self._b.point)
        return set(inside)

    def _is_active(self, op: Operation) -> bool | SSAValue:
        """Whether the function runs, or looks for a wait in `op`."""
        b, state, numbers = self._b, self._own.get(Counter.STATE), self._inside[op]
        is_inside = b.both(b.compare("sge", state, min(numbers)), b.compare("sle", state, max(numbers)))
        return b.either(b.compare("eq", state, 0), is_inside)

    def _rewrite_waiting(self, op: Operation) -> None:
        match op:
            case scf.WhileOp() if op in self._waits:
                self._rewrite_wait(op)
            case scf.WhileOp():
                self._rewrite_while(op)
            case scf.ForOp():
                self._rewrite_for(op)
            case _:
                self._rewrite_if(cast(scf.IfOp, op))

    def _rewrite_block(self, block: Block, targets: Sequence[SSAValue]) -> None:
        """What the block yields becomes the targets."""
        *ops, end = (block.detach_op(op) for op in list(block.ops))
        self.rewrite(ops)
        if targets:
            with self.running():
                self.keep(targets, end.operands)
        end.drop_all_references()

    def _rewrite_wait(self, op: scf.WhileOp) -> None:
        b, test = self._b, op.before_region.block
        with b.when(self._is_active(op)):
            *ops, end = (test.detach_op(inner) for inner in list(test.ops))
            self._move(ops)
            self._own.set(Counter.STATE, b.select(end.operands[0], -self._waits[op], 0))
            end.drop_all_references()

    def _rewrite_if(self, op: scf.IfOp) -> None:
        def arm(blocks: Sequence[Block]) -> None:
            for block in blocks:
                self._rewrite_block(block, op.results)

        then, otherwise = (list(region.blocks) for region in op.regions)
        with self._b.when(self._is_active(op)):
            self._b.branch(self.value(op.cond), lambda: arm(then), lambda: arm(otherwise))

    def _rewrite_for(self, op: scf.ForOp) -> None:
        b, (index, *carried) = self._b, op.body.block.args
        with self.running():
            self.keep([index, *carried], [op.lb, *op.iter_args])
        self._cells |= zip(op.results, map(self._cell, carried), strict=True)

        def test() -> bool | SSAValue:
            is_within = b.insert(arith.CmpiOp(self.value(index), self.value(op.ub), "slt")).result
            return b.both(is_within, self._is_active(op))

        with spin(b, test):
            self._rewrite_block(op.body.block, carried)
            with self.running():
                self._store(index, b.insert(arith.AddiOp(self.value(index), self.value(op.step))).result)

    def _rewrite_while(self, op: scf.WhileOp) -> None:
        before, after = op.before_region.block, op.after_region.block
        condition = cast(Operation, before.last_op).operands[0]
        goes_on = Block(arg_types=[condition.type]).args[0]
        self._local.add(goes_on)
        with self.running():
            self.keep(before.args, op.operands)
        self._cells |= zip(op.results, map(self._cell, after.args), strict=True)

        def test() -> bool | SSAValue:
            self._rewrite_block(before, [goes_on, *after.args])
            return self._b.both(self.value(goes_on), self._is_active(op))

        with spin(self._b, test):
            self._rewrite_block(after, before.args)


@contextmanager
def spin(b: Builder, test: Callable[[], bool | SSAValue]) -> Generator[None]:
    """Builds the body of an `scf.while` that carries nothing."""
    before, after = Block(), Block([end := scf.YieldOp()])
    b.insert(scf.WhileOp([], [], [before], [after]))
    with b.inside(InsertPoint.at_end(before)):
        b.insert(scf.ConditionOp(b.truth(test())))
    with b.inside(InsertPoint.before(end)):
        yield


def _defined_by(op: Operation) -> list[SSAValue]:
    return [*op.results, *(value for region in op.regions for block in region.blocks for value in block.args)]

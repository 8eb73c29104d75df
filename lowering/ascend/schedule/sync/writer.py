"""Turns a plan into flag and barrier ops."""

from collections import defaultdict
from collections.abc import Sequence

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects import pto
from ptoc.dialects.building import Builder
from ptoc.lowering.ascend.schedule.slots import slot_of
from ptoc.lowering.ascend.schedule.sync.clocks import waits_of
from ptoc.lowering.ascend.schedule.sync.steps import Branch, Flag, Plan


def write(plan: Plan, builder: Builder) -> None:
    _Writer(plan, builder).run()


class _Writer:
    def __init__(self, plan: Plan, builder: Builder) -> None:
        self._plan, self._builder = plan, builder
        self._waits, self._sets = waits_of(plan), defaultdict[int, list[Flag]](list)
        for flag in plan.flags:
            self._sets[flag.after].append(flag)
        self._slotted_ids: dict[int, SSAValue] = {}

    def run(self) -> None:
        plan, loop = self._plan, self._plan.block.parent_op()
        if isinstance(loop, scf.ForOp) and plan.outermost is not None:
            self._prepare(loop, plan.outermost)
        for index, step in enumerate(plan.steps):
            source = step.start.insert_before or step.start.block.parent_op()
            self._insert(step.start, source, self._before(index))
            for inner in step.inner:
                write(inner, self._builder)
            self._insert(step.end, source, self._after(index))
        for branch in plan.branches:
            self._mirror(branch)

    def _prepare(self, loop: scf.ForOp, outermost: Operation) -> None:
        """A flag that a later iteration waits for is set before the first, and its last sets are waited for after."""
        build, flags = self._builder, self._plan.flags
        carried = [event for flag in flags if flag.distance for event in flag.events]
        self._insert(InsertPoint.before(outermost), outermost, [pto.SetFlagOp(*event) for event in carried])
        self._insert(InsertPoint.after(outermost), outermost, [pto.WaitFlagOp(*event) for event in carried])
        for first in sorted({flag.ids[0] for flag in flags if len(flag.ids) > 1}):
            slot = slot_of(loop, build)
            assert isinstance(slot.owner, Operation)
            with build.inside(InsertPoint.after(slot.owner)):
                self._slotted_ids[first] = build.index(build.add(slot, first))

    def _before(self, index: int) -> list[Operation]:
        return [*self._waiting(index), *map(pto.BarrierOp, self._plan.barriers.get(index, ()))]

    def _waiting(self, index: int) -> list[Operation]:
        return [self._flag(flag, is_set=False) for flag in self._waits.get(index, ())]

    def _after(self, index: int) -> list[Operation]:
        return [self._flag(flag, is_set=True) for flag in self._sets[index]]

    def _flag(self, flag: Flag, *, is_set: bool) -> Operation:
        if len(flag.ids) == 1:
            return (pto.SetFlagOp if is_set else pto.WaitFlagOp)(flag.source, flag.target, flag.ids[0])
        kind = pto.SetFlagDynOp if is_set else pto.WaitFlagDynOp
        return kind(flag.source, flag.target, self._slotted_ids[flag.ids[0]])

    def _mirror(self, branch: Branch) -> None:
        """The side that is not taken still has to set and wait, as if the `then` side ran first and the other next."""
        barriers = dict.fromkeys(pipe for index in branch.steps for pipe in self._plan.barriers.get(index, ()))
        ops = [op for index in branch.steps for op in (*self._waiting(index), *self._after(index))]
        ops += map(pto.BarrierOp, barriers)
        if not ops:
            return
        other = branch.op.false_region if branch.is_then else branch.op.true_region
        if not other.blocks:
            other.add_block(Block([scf.YieldOp()]))
        anchor = other.block.first_op if branch.is_then else other.block.last_op
        assert anchor is not None
        self._insert(InsertPoint.before(anchor), branch.op, ops)

    def _insert(self, point: InsertPoint, source: Operation | None, ops: Sequence[Operation]) -> None:
        self._builder.point = point
        if source is not None:
            self._builder.location = source.location
        for op in ops:
            self._builder.insert(op)

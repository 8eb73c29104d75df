"""Plans synchronisation from the inside out: a planned loop or branch is one step of the block around it."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import groupby

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.traits import IsTerminator

from ptoc.dialects import pto
from ptoc.dialects.pto import Pipe
from ptoc.dialects.pto.analysis.ranges import range_of
from ptoc.dialects.pto.matmul import is_ordered_by_hardware
from ptoc.dialects.pto.tiles import has_fixed_shape
from ptoc.lowering.ascend.pipelining import Pipelining, is_opaque_call, trip_count
from ptoc.lowering.ascend.schedule.slots import is_counted_across
from ptoc.lowering.ascend.schedule.sync.clocks import summarise
from ptoc.lowering.ascend.schedule.sync.global_elements import Aliases, global_elements
from ptoc.lowering.ascend.schedule.sync.ordering import Rules, order_once, order_pipelined, order_repeated
from ptoc.lowering.ascend.schedule.sync.signals import Signals
from ptoc.lowering.ascend.schedule.sync.steps import Branch, MemoryAccess, Plan, SyncStep, edge
from ptoc.lowering.ascend.sections import INLINED


class Planner:
    """Changes no IR, so that a plan can be tried and dropped."""

    def __init__(self, rules: Rules, signals: Signals, aliases: Aliases, *, pipelines_loops: bool = True) -> None:
        self._rules, self._signals, self._aliases, self._pipelines_loops = rules, signals, aliases, pipelines_loops
        self._pipelining = Pipelining()
        self._steps: dict[Operation, SyncStep | None] = {}

    def once(self, block: Block) -> Plan:
        return order_once(block, self._with_last_fence(block), self._rules)

    def expansion(self, block: Block, home: Pipe) -> Plan:
        """For ops that have to start after the earlier work of `home`, and to end before its later work."""
        entry = edge(InsertPoint.at_start(block), MemoryAccess(home, True, None))
        exit = edge(_end_of(block), MemoryAccess(home, True, None, follows=frozenset([home])))
        return order_once(block, [entry, *self._sequence(block), exit], self._rules, first_waiter=home)

    def _with_last_fence(self, block: Block) -> list[SyncStep]:
        steps = self._sequence(block)
        return [*steps, edge(_end_of(block))] if steps and steps[-1].is_fenced else steps

    def _repeated(self, block: Block) -> Plan:
        plan = order_repeated(block, self._with_last_fence(block), self._rules, _end_of(block))
        return plan or self._with_final_barrier(block)

    def _with_final_barrier(self, block: Block) -> Plan:
        """For a block that anything may follow. It ends with a barrier on all pipes, unless they have finished."""
        plan, core = self.once(block), self._rules.core
        if any(not access.seen_by.issuperset(core.pipes) for access in summarise(plan, core)):
            plan.barriers[len(plan.steps)] = [Pipe.ALL]
            plan.steps.append(edge(_end_of(block)))
        return plan

    def _while(self, blocks: list[Block]) -> list[Plan]:
        """Usually only one of its two blocks has work, and then follows itself."""
        takes_turns = all(self._sequence(block) for block in blocks)
        return [(self._with_final_barrier if takes_turns else self._repeated)(block) for block in blocks]

    def _loop(self, loop: scf.ForOp) -> Plan:
        if trip_count(loop) in (0, 1):
            return self.once(loop.body.block)
        return self._nested(loop) or self._pipelined([loop], self._rules) or self._repeated(loop.body.block)

    def _nested(self, loop: scf.ForOp) -> Plan | None:
        """Pipelines a perfect nest as one loop, if the inner loop's flags are enough for that."""
        inner = self._pipelining.innermost(loop)
        if inner is loop or not isinstance(inner, scf.ForOp):
            return None
        nest = [op for op in self._pipelining.nest(inner) if isinstance(op, scf.ForOp) and loop.is_ancestor(op)]
        alone, together = self._pipelined([inner], self._rules), self._pipelined(nest, self._rules)
        if alone is None or together is None or alone.flags != together.flags:
            return None
        return together if _keeps_turns(inner, alone) else None

    def _pipelined(self, nest: list[scf.ForOp], rules: Rules) -> Plan | None:
        loop, branches = nest[-1], list[Branch]()
        if not (self._pipelines_loops or len(self._pipelining.pipes(loop)) < 2) or not self._pipelining.can_pipeline(
            loop
        ):
            return None
        steps: list[SyncStep] = []
        if not self._flatten(loop.body.block, steps, branches, rules):
            return None
        if (plan := order_pipelined([each.body.block for each in nest], steps, rules)) is None:
            return None
        for inner in plan.running_on():
            inner.outermost = plan.outermost
        return replace(plan, branches=branches)

    def _flatten(self, block: Block, steps: list[SyncStep], branches: list[Branch], rules: Rules) -> bool:
        """Appends the steps of `block`. A branch that uses several pipes gives those of one side, then the other.

        An inner loop that uses several runs on, and keeps its event ids to itself. False if it cannot.
        """
        for is_split, ops in groupby(block.ops, self._is_split):
            if not is_split:
                is_skippable = not isinstance(block.parent_op(), scf.ForOp)
                steps += [x for x in self._runs(block, ops) if not (is_skippable and x.drains)]
                continue
            for op in ops:
                if isinstance(op, scf.ForOp):
                    if (plan := self._pipelined([op], rules.beside(steps))) is None or not _keeps_turns(op, plan):
                        return False
                    plan.runs_on = True
                    steps.append(self._summary(InsertPoint.before(op), InsertPoint.after(op), [plan]))
                    continue
                assert isinstance(op, scf.IfOp)
                for region in op.regions:
                    start = len(steps)
                    if not all(self._flatten(side, steps, branches, rules) for side in region.blocks):
                        return False
                    branches.append(Branch(op, region is op.true_region, range(start, len(steps))))
        return True

    def _is_split(self, op: Operation) -> bool:
        return isinstance(op, scf.IfOp | scf.ForOp) and len(self._pipelining.pipes(op)) > 1

    def _sequence(self, block: Block) -> list[SyncStep]:
        return list(self._runs(block, block.ops))

    def _runs(self, block: Block, ops: Iterable[Operation]) -> Iterator[SyncStep]:
        """Consecutive copies, or scalar accesses, are one step, and so share their flags."""
        pairs = [(op, step) for op in ops if (step := self._step(op)) is not None]
        for pipe, run in groupby(pairs, lambda pair: pair[0].pipe if isinstance(pair[0], pto.PipeOp) else None):
            steps = [step for _, step in run]
            if len(steps) == 1 or not (pipe is Pipe.S or pipe in self._rules.core.copy_pipes):
                yield from steps
            else:
                yield self._summary(steps[0].start, steps[-1].end, [order_once(block, steps, self._rules)])

    def _step(self, op: Operation) -> SyncStep | None:
        if op not in self._steps:
            self._steps[op] = None if op.has_trait(IsTerminator) else self._new_step(op)
        return self._steps[op]

    def _new_step(self, op: Operation) -> SyncStep | None:
        start, end = InsertPoint.before(op), InsertPoint.after(op)
        if isinstance(op, pto.QueueOp | pto.SignalOp):
            return SyncStep(start, end, self._signals.accesses(op))
        if isinstance(op, pto.SyncAllOp):
            return SyncStep(start, end, drains=Pipe.ALL if self._signals.takes_part(op) else None)
        if isinstance(op, pto.PipeOp):
            return SyncStep(start, end, list(self._accesses(op)))
        if isinstance(op, pto.DrainOp):
            return SyncStep(start, end, drains=op.pipe)
        if is_opaque_call(op) or INLINED in op.attributes:
            return SyncStep(start, end, is_fenced=True)
        blocks = [block for region in op.regions for block in region.blocks]
        if isinstance(op, scf.ForOp):
            plans = [self._loop(op)]
        else:
            plans = self._while(blocks) if isinstance(op, scf.WhileOp) else [self.once(block) for block in blocks]
        return self._summary(start, end, plans) if any(plan.steps for plan in plans) else None

    def _summary(self, start: InsertPoint, end: InsertPoint, plans: list[Plan]) -> SyncStep:
        step = SyncStep(start, end, inner=plans)
        for plan in plans:
            step.accesses += summarise(plan, self._rules.core)
            step.events |= plan.events
            if not plan.runs_on:
                step.joins |= {(flag.source, flag.target) for flag in plan.flags if flag.distance}
        return step

    def _accesses(self, op: pto.PipeOp) -> Iterator[MemoryAccess]:
        written = op.writes()
        handles: dict[SSAValue, bool] = {handle: handle in written for handle in (*op.reads(), *written)}
        for handle, writes in handles.items():
            if isinstance(handle.type, pto.TileType):
                is_chained = isinstance(op, pto.MatmulOp) and pto.space_of(handle) is pto.Space.ACC and _is_large(op)
                for memory in self._signals.bytes_of(handle):
                    yield MemoryAccess(op.pipe, writes, memory, is_chained=is_chained)
            else:
                yield MemoryAccess(op.pipe, writes, global_elements(op, handle, self._aliases))


def _keeps_turns(loop: scf.ForOp, plan: Plan) -> bool:
    """Whether the flags of `loop` are still right if it starts again with no pause."""
    return is_counted_across(loop) or all(len(flag.ids) == 1 for flag in plan.flags)


def _is_large(op: pto.MatmulOp) -> bool:
    """Whether the hardware certainly orders it with other such products."""
    m, _, n = op.sizes(_least_valid(op.left), _least_valid(op.right))
    return is_ordered_by_hardware(m, n)


def _least_valid(tile: SSAValue) -> tuple[int, int]:
    made = tile.owner
    valid = (
        made.valid_shape if isinstance(made, pto.TileHandleOp) and has_fixed_shape(tile) else pto.tile_of(tile).valid
    )
    rows, columns = (0 if extent is None else max(range_of(extent).low, 0) for extent in valid)
    return rows, columns


def _end_of(block: Block) -> InsertPoint:
    end = block.last_op
    return InsertPoint.before(end) if end is not None and end.has_trait(IsTerminator) else InsertPoint.at_end(block)

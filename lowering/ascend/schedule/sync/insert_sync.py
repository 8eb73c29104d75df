"""The pass that orders the pipes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects import pto
from ptoc.dialects.ascendc import is_launchable
from ptoc.dialects.building import Builder
from ptoc.dialects.pto import SCHEDULED, Core, Pipe, core_of
from ptoc.dialects.pto.analysis.ranges import range_of
from ptoc.dialects.pto.chips import Chip
from ptoc.dialects.pto.program import programs_of
from ptoc.lowering.ascend.functions import TileFunctionPass
from ptoc.lowering.ascend.pipelining import DOUBLE_BUFFERED
from ptoc.lowering.ascend.schedule.slots import SLOT
from ptoc.lowering.ascend.schedule.sync.global_elements import Aliases
from ptoc.lowering.ascend.schedule.sync.ordering import Rules
from ptoc.lowering.ascend.schedule.sync.planner import Planner
from ptoc.lowering.ascend.schedule.sync.signals import Signals
from ptoc.lowering.ascend.schedule.sync.writer import write
from ptoc.lowering.ascend.sections import INLINED, has_own_flags, home_pipe, scope_of
from ptoc.lowering.calls import dissolve


@dataclass(frozen=True)
class InsertSync(TileFunctionPass):
    """Gives flags and barriers to each function that has no flags, and to the expanded ops of one that has."""

    name = "pto-insert-sync"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        super().apply(ctx, op)
        op.attributes[SCHEDULED] = UnitAttr()

    def apply_to(self, function: FuncOp, chip: Chip) -> None:
        ops, core = list(function.walk()), core_of(function)
        rules, signals, aliases = Rules(core, _unused_ids(ops, core)), Signals(function), _aliases(function)
        scopes = {op: has_own_flags(op) for op in ops if op is function or INLINED in op.attributes}
        plans = [Planner(rules, signals, aliases).once(_body(op)) for op, is_manual in scopes.items() if not is_manual]
        expansions = {op: home for op in ops if (home := home_pipe(op)) is not None}
        homes = list(dict.fromkeys(expansions.values()))
        for op, home in expansions.items():
            # Nothing orders expansions on different pipes, so they share no ids.
            share = {pair: ids[homes.index(home) :: len(homes)] for pair, ids in rules.ids.items()}
            planner = Planner(replace(rules, ids=share), signals, aliases, pipelines_loops=False)
            plans.append(planner.expansion(_body(op), home))

        builder = Builder(InsertPoint.at_start(function.body.blocks[0]))
        for plan in plans:
            write(plan, builder)
        for point in _full_barriers(function, scopes, ops):
            with builder.inside(point), builder.at((point.insert_before or function).location):
                builder.insert(pto.BarrierOp(Pipe.ALL))
        for op in list(function.walk()):
            for mark in DOUBLE_BUFFERED, SLOT:
                op.attributes.pop(mark, None)
            if op in expansions or INLINED in op.attributes:
                dissolve(op, _body(op))


def _full_barriers(function: FuncOp, is_manual: dict[Operation, bool], ops: list[Operation]) -> Iterator[InsertPoint]:
    """The edges of separately synchronised code, which need a barrier on all pipes."""
    for op in is_manual:
        if op is not function and (parent := op.parent_op()) is not None and is_manual[scope_of(parent)]:
            yield from (InsertPoint.before(op), InsertPoint.after(op))
    has_work = any(isinstance(op, pto.PipeOp) for op in ops)
    if has_work and not is_manual[function] and not is_launchable(function):
        yield InsertPoint.before(next(op for op in _body(function).ops if op.name != "arith.constant"))
        yield InsertPoint(_body(function), _body(function).last_op)


def _body(op: Operation) -> Block:
    return op.regions[0].blocks[0]


def _unused_ids(ops: list[Operation], core: Core) -> dict[tuple[Pipe, Pipe], list[int]]:
    free = {pair: list(range(core.event_ids)) for pair in core.events}
    for op in ops:
        if isinstance(op, pto.FlagOp) and (pair := (op.source, op.target)) in free:
            low, high, _ = range_of(op.event)
            free[pair] = [id for id in free[pair] if not low <= id <= high]
    return free


def _aliases(function: FuncOp) -> Aliases:
    """A stage of a tiled function may be given one array as an input and as an output."""
    module, aliases = function.parent_op(), defaultdict[SSAValue, frozenset[SSAValue]](frozenset)
    for program in programs_of(module).values() if isinstance(module, ModuleOp) else ():
        for written, read in program.in_place if function.sym_name.data in program.stages else ():
            if max(written, read) < len(function.args):
                aliases[function.args[read]] |= {function.args[written]}
    return aliases

"""Splits a function that all cores of a group run into what each kind of core does."""

from collections.abc import Callable, Sequence
from itertools import count, dropwhile

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, StringAttr, i64
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block, Operation, Region
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.transforms.dead_code_elimination import is_trivially_dead

from ptoc.dialects import pto
from ptoc.dialects.building import Builder
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import KernelKind, KernelKindAttr, MixedKernel, TileType
from ptoc.dialects.pto.analysis.flow import HandleFlow, Port
from ptoc.dialects.pto.analysis.kinds import SUFFIXES, needed_kind
from ptoc.lowering.ascend.sections import INLINED
from ptoc.lowering.calls import dissolve

_SECTIONS = {KernelKind.CUBE: pto.SectionCubeOp, KernelKind.VECTOR: pto.SectionVectorOp}


def put_in_section(ops: Sequence[Operation], kind: KernelKind) -> None:
    """The ops follow one another, and nothing after them uses their results."""
    if ops:
        section = Builder.before(ops[0]).insert(_SECTIONS[kind](Region(Block())))
        _move(ops, InsertPoint.at_end(section.body.block))


def keep_sections_of(function: FuncOp, kind: KernelKind) -> None:
    """Inlines the sections for this kind of core, and drops the others."""
    for op in [op for op in function.walk(region_first=True) if isinstance(op, pto.SectionOp)]:
        if op.KIND is kind:
            dissolve(op, op.body.block)
        else:
            Rewriter.erase_op(op)


def split_function(function: FuncOp) -> MixedKernel:
    """Replaces `function` by the halves of a kernel of its name. Outside sections, a core runs each op that it can."""
    name, siblings = function.sym_name.data, function.parent.ops if function.parent else ()
    taken = {op.sym_name.data for op in siblings if isinstance(op, FuncOp)}
    halves: list[FuncOp] = []
    for kind, suffix in SUFFIXES.items():
        half = function.clone()
        half.sym_name = StringAttr(next(new for n in count() if (new := name + suffix + "_" * n) not in taken))
        half.attributes |= {KernelKindAttr.name: KernelKindAttr(kind), pto.MIXED_KERNEL: StringAttr(name)}
        Rewriter.insert_op(half, InsertPoint.before(function))
        keep_sections_of(half, kind)
        _drop(half, lambda op, kind=kind: needed_kind(op) not in (None, kind))
        _inline_sole_callee(half)
        halves.append(half)
    Rewriter.erase_op(function)
    return MixedKernel(name, *halves)


def run_on_core_0(function: FuncOp, *, replays_signals: bool) -> None:
    """Leaves vector core 1 with nothing to do or, with `replays_signals`, only its share of the signals."""
    *ops, end = function.body.block.ops
    work = list(dropwhile(lambda op: not _is_work(op), ops))
    if not work:
        return
    b = Builder(InsertPoint.before(end), function.location)
    is_first = b.insert(arith.CmpiOp(b.insert(pto.GetSubblockIdxOp()), b.constant(0, i64), "eq"))
    then = Region(Block([scf.YieldOp()]))
    _move(work, InsertPoint.at_start(then.block))
    has_signals = replays_signals and any(isinstance(op, pto.SignalOp) for op in then.walk())
    branch = b.insert(scf.IfOp(is_first, [], then, then.clone() if has_signals else Region()))
    replayed = {op for op in branch.false_region.walk() if isinstance(op, pto.PipeOp | pto.SyncOp | CallOp)}
    _drop(function, replayed.__contains__)


def drop_dead_code(function: FuncOp) -> None:
    _drop(function, lambda _: False)


def _is_work(op: Operation) -> bool:
    return bool(op.regions) or isinstance(op, pto.PipeOp | pto.SyncOp | pto.CrossCoreOp | CallOp)


def _move(ops: Sequence[Operation], point: InsertPoint) -> None:
    for op in ops:
        op.detach()
    Rewriter.insert_op(ops, point)


def _drop(function: FuncOp, is_unwanted: Callable[[Operation], bool]) -> None:
    """Erases these ops, and whatever served only them."""

    def sweep() -> None:
        for op in list(function.body.walk(reverse=True, region_first=True)):
            is_unused = all(result.first_use is None for result in op.results)
            if is_unused and (is_unwanted(op) or is_trivially_dead(op) or _is_idle(op)):
                Rewriter.erase_op(op)

    sweep()
    _drop_untouched_tiles(function)
    sweep()
    for op in filter(is_unwanted, function.body.walk()):
        raise error_at(
            op,
            f"only one core runs this {op.name}, but other cores of the group need its result; "
            "pass the value through global memory, or keep its uses in a section",
        )


def _is_idle(op: Operation) -> bool:
    """Control flow with nothing inside."""
    blocks = [block for region in op.regions for block in region.blocks]
    is_finite = isinstance(op, scf.ForOp | scf.IfOp | scf.ExecuteRegionOp)
    return is_finite and all(block.first_op is block.last_op for block in blocks)


def _drop_untouched_tiles(function: FuncOp) -> None:
    """Where control flow carries a tile that no op reads or writes, it carries a zero instead."""
    flow, ops = HandleFlow(function), list(function.body.walk())
    users = (op for op in ops if isinstance(op, pto.PipeOp | CallOp) or _reads_shape(op))
    touched = {flow.memory[value] for op in users for value in (*op.operands, *op.results)}
    touched |= {flow.memory[port] for port in flow.made if isinstance(port, Port)}
    defined = [(op, [*op.results, *(a for r in op.regions for block in r.blocks for a in block.args)]) for op in ops]
    dead = {
        v for _, values in defined for v in values if isinstance(v.type, TileType) and flow.memory[v] not in touched
    }
    for op in [op for op in ops if isinstance(op, pto.SetValidShapeOp) and op.tile in dead]:
        Rewriter.erase_op(op)
    for op, values in defined:
        for value in filter(dead.__contains__, values):
            if isinstance(op, pto.TileHandleOp):
                value.replace_all_uses_with(Builder.before(op).index(0))
                Rewriter.erase_op(op)
            else:
                Rewriter.replace_value_with_new_type(value, IndexType())


def _reads_shape(op: Operation) -> bool:
    return isinstance(op, pto.AnyHandleOp) and not isinstance(op, pto.TileHandleOp) and bool(op.results)


def _inline_sole_callee(function: FuncOp) -> None:
    """A callee with flags of its own needs no fence if it is all that the core does."""
    work = [op for op in function.body.ops if _is_work(op)]
    if len(work) == 1 and INLINED in work[0].attributes:
        dissolve(work[0], work[0].regions[0].block)

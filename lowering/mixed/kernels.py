"""Finds the mixed kernels of a module, in whatever style they are written, and brings each to the normal form."""

from collections.abc import Iterable

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from ptoc.dialects import pto
from ptoc.dialects.pto import KernelKind, KernelKindAttr, stated_kind
from ptoc.dialects.pto.analysis.kinds import needed_kind, needs_peer, pairs_among, tile_owners
from ptoc.lowering.calls import functions_in, inline_keeping_sections
from ptoc.lowering.mixed.buffers import place_buffers, place_shared_tiles, reserve_shared_tiles
from ptoc.lowering.mixed.lowered import raise_queues
from ptoc.lowering.mixed.pairs import complete, join
from ptoc.lowering.mixed.sections import drop_dead_code, keep_sections_of, put_in_section, run_on_core_0, split_function
from ptoc.lowering.mixed.turns import take_turns
from ptoc.lowering.signature import callee_of


def form_kernels(module: ModuleOp, *, for_chip: bool) -> None:
    functions = [function for function in functions_in(module) if not function.is_declaration]
    if not _may_be_mixed(functions):
        return
    pairs = pairs_among(functions)
    for function in functions:
        raise_queues(function)
    reached = {function: _reached_from(function) for function in functions}
    called = {callee for each in reached.values() for callee in each[1:]}
    place_buffers(functions, [reached[function] for function in functions if function not in called])

    halves = [half for pair in pairs for half in pair.functions]
    spanning = [each for each in functions if each not in halves and _spans_cores(reached[each])]
    # What is only a part of a kernel has no meaning once that kernel holds a copy of it.
    parts = [each for each in spanning if each in called and not pto.is_marked_entry(each)]
    whole = [each for each in spanning if each not in parts]
    for function in functions:
        if function not in halves and function not in spanning:
            _settle_kind(function, is_called=function in called)
    for function in dict.fromkeys(each for root in (*halves, *whole) for each in reached[root]):
        _mark_calls(function)
    inline_keeping_sections(module, [*halves, *whole])
    for function in parts:
        Rewriter.erase_op(function)

    for pair in pairs:
        _form_from_pair(pair)
    for function in whole:
        if not function.function_type.outputs.data:
            _form_from_function(function, for_chip=for_chip)


def _may_be_mixed(functions: list[FuncOp]) -> bool:
    """A quick answer for the many modules that have only vector code."""
    return any(
        isinstance(op, pto.CrossCoreOp | pto.BufferOp | pto.InitializePipeOp | pto.LoweredOp | pto.SectionCubeOp)
        or KernelKind.CUBE in tile_owners((*op.operands, *op.results))
        or (op is function and stated_kind(op) is KernelKind.CUBE)
        for function in functions
        for op in function.walk()
    )


def _reached_from(function: FuncOp) -> list[FuncOp]:
    """`function` itself, and then all that it calls."""
    found = [function]
    for each in found:
        callees = (callee_of(op) for op in each.walk() if isinstance(op, CallOp))
        found += [callee for callee in dict.fromkeys(callees) if callee is not None and callee not in found]
    return found


def _kinds_in(ops: Iterable[Operation]) -> set[KernelKind]:
    """The kinds of core that run these ops, or whose memory they write. Flags alone do not call for a core."""
    kinds = set[KernelKind]()
    for op in ops:
        if not isinstance(op, pto.SyncOp | pto.ReserveBufferOp) and (kind := needed_kind(op)) is not None:
            kinds.update((kind, *tile_owners(op.operands)))
    return kinds


def _spans_cores(reached: list[FuncOp]) -> bool:
    """Whether the first function, with those that it calls, runs on both kinds of core or talks to the other."""
    stated = stated_kind(reached[0])
    ops = [op for function in reached for op in function.walk() if not _is_skipped(op, stated)]
    kinds = _kinds_in(ops) | {kind for function in reached if (kind := stated_kind(function)) is not None}
    return len(kinds) > 1 or any(map(needs_peer, ops))


def _is_skipped(op: Operation | None, kind: KernelKind | None) -> bool:
    """Whether `op` is in a section that a function for this kind of core passes over."""
    if op is None or kind is None:
        return False
    return (isinstance(op, pto.SectionOp) and op.KIND is not kind) or _is_skipped(op.parent_op(), kind)


def _settle_kind(function: FuncOp, *, is_called: bool) -> None:
    """Rids a function for one kind of core of the other kind's sections, and of its unused tiles."""
    ops = list(function.walk())
    if stated_kind(function) is None and not is_called and _kinds_in(ops) == {KernelKind.CUBE}:
        function.attributes[KernelKindAttr.name] = KernelKindAttr(KernelKind.CUBE)
    kind = stated_kind(function)
    if kind is not None and any(_is_skipped(op, kind) or set(tile_owners(op.results)) - {kind} for op in ops):
        keep_sections_of(function, kind)
        drop_dead_code(function)


def _mark_calls(function: FuncOp) -> None:
    """A function for one kind of core does nothing on the other, like a section."""
    for op in list(function.walk()):
        callee = callee_of(op) if isinstance(op, CallOp) and not op.results else None
        if callee is not None and (kind := stated_kind(callee)) not in (None, stated_kind(function)):
            put_in_section([op], kind)


def _form_from_pair(pair: pto.MixedKernel) -> None:
    is_formed = pto.kernel_name(pair.cube) is not None
    for half, kind in zip(pair.functions, (KernelKind.CUBE, KernelKind.VECTOR), strict=True):
        half.attributes[KernelKindAttr.name] = KernelKindAttr(kind)
        keep_sections_of(half, kind)
    place_shared_tiles(pair.functions)
    if is_formed:
        complete(pair)
    else:
        _finish(pair)


def _form_from_function(function: FuncOp, *, for_chip: bool) -> None:
    if (stated := stated_kind(function)) is not None:
        keep_sections_of(function, stated)
    ops = list(function.walk())
    is_sequence = not any(isinstance(op, pto.SectionOp | pto.CrossCoreOp) or needs_peer(op) for op in ops)
    is_for_core_0 = is_sequence and not any(map(_tells_vector_cores_apart, ops))
    if is_for_core_0 and not for_chip:
        return
    place_shared_tiles([function])
    if is_sequence:
        take_turns(function)
    elif stated is not None and _kinds_in(ops) <= {stated}:
        put_in_section(list(function.body.block.ops)[:-1], stated)
    kernel = split_function(function)
    if is_for_core_0:
        run_on_core_0(kernel.vector, replays_signals=True)
    _finish(kernel)


def _tells_vector_cores_apart(op: Operation) -> bool:
    reaches_core_1 = isinstance(op, pto.CubeMoveOp) and (op.first_core == 1 or op.split is not pto.Split.NONE)
    return reaches_core_1 or isinstance(op, pto.SubblockQueryOp)


def _finish(kernel: pto.MixedKernel) -> None:
    is_aware = any(isinstance(op, pto.SubblockQueryOp) for op in kernel.vector.walk())
    join(kernel)
    reserve_shared_tiles(kernel)
    complete(kernel)
    if not is_aware and any(ring.vector_cores == 1 for ring in pto.rings_of(kernel.vector).values()):
        run_on_core_0(kernel.vector, replays_signals=False)

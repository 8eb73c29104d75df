"""What the declarations and the steps of a kernel's queues have to agree on."""

from collections.abc import Iterator, Sequence

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ptoc.dialects import pto
from ptoc.dialects.locations import error_at, location_of
from ptoc.dialects.pto import SIGNAL_IDS, Arch, InitializePipeOp, KernelKind, QueueOp, Split
from ptoc.dialects.pto.analysis.kinds import needed_kind, pairs_among
from ptoc.dialects.pto.expectations import mismatch
from ptoc.errors import Note


def check_declaration(op: InitializePipeOp, arch: Arch, level: int | None) -> None:
    _check_core(op)
    if (function := _function_of(op)) is not None and function.parent is not None:
        pairs = pairs_among([each for each in function.parent.ops if isinstance(each, FuncOp)])
        check_queues(next((pair.functions for pair in pairs if function in pair.functions), [function]))


def check_step(op: QueueOp, arch: Arch, level: int | None) -> None:
    """The rest is checked with a declaration, which may be in a caller."""
    _check_core(op)
    if not any(isinstance(each, InitializePipeOp) for each in op.get_toplevel_object().walk()):
        _check_against(op, None)


def check_import(op: pto.ImportReservedBufferOp, arch: Arch, level: int | None) -> None:
    peers = (each for each in op.get_toplevel_object().walk() if isinstance(each, FuncOp))
    ops = (inner for peer in peers if peer.sym_name.data == op.peer for inner in peer.walk())
    if not any(isinstance(each, pto.ReserveBufferOp) and each.buffer_name == op.buffer_name for each in ops):
        raise mismatch(f"a function @{op.peer} that reserves a buffer called '{op.buffer_name}'", "none")


def check_reservation(op: pto.ReserveBufferOp, arch: Arch, level: int | None) -> None:
    others = () if (function := _function_of(op)) is None else (each for each in function.walk() if each is not op)
    if any(isinstance(each, pto.ReserveBufferOp) and each.buffer_name == op.buffer_name for each in others):
        raise mismatch("a name that no other buffer of this function has", f"'{op.buffer_name}' twice")


def check_queues(functions: Sequence[FuncOp]) -> None:
    """Of the functions of one kernel."""
    ops = [op for function in functions for op in function.walk() if isinstance(op, InitializePipeOp | QueueOp)]
    declared: dict[tuple[KernelKind, int], InitializePipeOp] = {}
    for op in (op for op in ops if isinstance(op, InitializePipeOp)):
        if (first := declared.setdefault((op.KIND, op.queue), op)) is not op:
            note = Note("the first is here", location_of(first))
            raise error_at(op, f"{op.name}: this function already has a queue with id = {op.queue}", note)
        if sum(2 * len(each.directions) for each in declared.values() if each.KIND is op.KIND) > SIGNAL_IDS:
            raise error_at(op, f"each ring takes 2 of the {SIGNAL_IDS} flags between cores, and none are left")
    for op in (op for op in ops if isinstance(op, QueueOp)):
        _check_against(op, declared.get((op.kind, op.queue)))

    settled: dict[int, tuple[Operation, bool]] = {}
    for op in ops:
        if (is_whole := _is_whole(op)) is not None:
            first, was_whole = settled.setdefault(op.queue, (op, is_whole))
            if is_whole != was_whole:
                note = Note(f"here they are {'whole' if was_whole else 'split'}", location_of(first))
                raise error_at(op, f"{op.name}: queue {op.queue} cannot pass both whole and split entries", note)


def _check_core(op: InitializePipeOp | QueueOp) -> None:
    kind = next((each.KIND for each in _around(op) if isinstance(each, pto.SectionOp)), pto.stated_kind(op))
    if kind not in (None, needed_kind(op)):
        raise mismatch(f"to be in a {needed_kind(op)} function or section", f"a {kind} one")


def _check_against(op: QueueOp, queue: InitializePipeOp | None) -> None:
    if queue is None:
        raise error_at(op, f"{op.name}: the {op.kind} core declares no queue with id = {op.queue}")
    note = Note("the queue is declared here", location_of(queue))
    if op.direction not in queue.directions:
        wanted = f"a queue with dir_mask = {op.direction:d} or 3"
        raise error_at(op, f"{op.name}: expected {wanted}, found {queue.directions:d}", note)
    if op.is_slot and queue.gm_slot_tensor is None:
        raise error_at(op, f"{op.name} passes a view of a slot, so its queue needs a gm_slot_tensor", note)
    if op.entry is not None and not op.is_slot and queue.consumer_buffer(op.direction) is None:
        raise error_at(op, f"{op.name} passes a tile, so its queue needs a consumer's buffer", note)


def _is_whole(op: InitializePipeOp | QueueOp) -> bool | None:
    """Whether `op` has the queue's entries whole, if it has a say. A free moves nothing."""
    if isinstance(op, InitializePipeOp):
        return None if op.nosplit is None else bool(op.nosplit.value.data)
    return None if isinstance(op, pto.FreeOp) else op.split is Split.NONE


def _around(op: Operation) -> Iterator[Operation]:
    while (parent := op.parent_op()) is not None:
        yield (op := parent)


def _function_of(op: Operation) -> FuncOp | None:
    return next((each for each in _around(op) if isinstance(each, FuncOp)), None)

"""Which kind of core an op needs, and which functions belong together as the halves of one kernel."""

from collections.abc import Iterable, Sequence

from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation, SSAValue

from ptoc.dialects.pto.attributes import KernelKind, Pipe
from ptoc.dialects.pto.base import PipeOp
from ptoc.dialects.pto.cores import SectionOp
from ptoc.dialects.pto.hardware import CORES, Space, stated_kind
from ptoc.dialects.pto.lowered_queues import LoweredOp
from ptoc.dialects.pto.mixed import MixedKernel, kernel_name
from ptoc.dialects.pto.queue_entries import QueueOp
from ptoc.dialects.pto.queues import ImportReservedBufferOp, InitializePipeOp, ReserveBufferOp
from ptoc.dialects.pto.signals import SignalMode, SignalOp, SyncAllOp
from ptoc.dialects.pto.sync import DrainOp, FlagOp
from ptoc.dialects.pto.types import TileType

SUFFIXES = {KernelKind.CUBE: "_aic", KernelKind.VECTOR: "_aiv"}
"""Of the names of a kernel's halves."""


def owner_of(space: Space) -> KernelKind:
    """The kind of core that has this memory."""
    return next(kind for cores in CORES.values() for kind, core in cores.items() if space in core.memories)


def tile_owners(values: Iterable[SSAValue]) -> list[KernelKind]:
    return [owner_of(value.type.data.space) for value in values if isinstance(value.type, TileType)]


def needed_kind(op: Operation) -> KernelKind | None:
    """The only kind of core that can run `op`. A move between cores runs where its source is."""
    match op:
        case SectionOp() | InitializePipeOp():
            return op.KIND
        case QueueOp():
            return op.kind
        case ReserveBufferOp():
            return owner_of(op.space)
        case PipeOp():
            return next(iter(tile_owners(op.operands)), KernelKind.VECTOR if op.writes() else None)
        case FlagOp():
            return _only_kind_with(op.source, op.target)
        case SignalOp(mode=SignalMode.VECTOR_PAIR):
            return KernelKind.VECTOR
        case DrainOp() | SignalOp():
            return _only_kind_with(op.pipe)
        case SyncAllOp() if len(op.kinds) == 1:
            return next(iter(op.kinds))
        case _:
            return None


def _only_kind_with(*pipes: Pipe) -> KernelKind | None:
    kinds = {kind for cores in CORES.values() for kind, core in cores.items() if set(pipes) <= set(core.pipes)}
    return kinds.pop() if len(kinds) == 1 else None


def needs_peer(op: Operation) -> bool:
    """Whether `op` has a meaning only in a kernel that runs on both kinds of core."""
    match op:
        case SignalOp():
            return op.mode is not SignalMode.ALL_OF_KIND
        case SyncAllOp():
            return len(op.kinds) > 1
        case _:
            return isinstance(op, InitializePipeOp | QueueOp | LoweredOp | ImportReservedBufferOp)


def pairs_among(functions: Sequence[FuncOp]) -> list[MixedKernel]:
    """The cube and vector functions that no function calls, and that are tied together.

    The tie is a mark, the suffixes of their names, a `peer_func`, or that just these two are left in need of a peer.
    """
    if len(functions) < 2 or not any(map(_may_be_cube_half, functions)):
        return []
    ops = {function: list(function.walk()) for function in functions if not function.is_declaration}
    called = {op.callee.string_value() for each in ops.values() for op in each if isinstance(op, CallOp)}
    free = {kind: dict[str, FuncOp]() for kind in KernelKind}
    for function in ops:
        if (name := function.sym_name.data) not in called and (kind := _only_kind(function, ops[function])):
            free[kind][name] = function
    cubes, vectors = free[KernelKind.CUBE], free[KernelKind.VECTOR]

    marked = {mark: name for name, function in vectors.items() if (mark := kernel_name(function))}
    ties = [(name, marked[mark]) for name, function in cubes.items() if (mark := kernel_name(function)) in marked]
    stems = [name.removesuffix(SUFFIXES[KernelKind.CUBE]) for name in cubes]
    ties += [(stem + SUFFIXES[KernelKind.CUBE], stem + SUFFIXES[KernelKind.VECTOR]) for stem in stems]
    for function, inside in ops.items():
        for peer in (op.peer for op in inside if isinstance(op, ImportReservedBufferOp)):
            ties += (function.sym_name.data, peer), (peer, function.sym_name.data)
    pairs = [(cubes.pop(cube), vectors.pop(vector)) for cube, vector in ties if cube in cubes and vector in vectors]
    lonely = [[each for each in side.values() if any(map(needs_peer, ops[each]))] for side in (cubes, vectors)]
    if all(len(side) == 1 for side in lonely):
        pairs.append((lonely[0][0], lonely[1][0]))
    taken = {function.sym_name.data for function in functions}
    return [MixedKernel(_pair_name(cube, vector, taken), cube, vector) for cube, vector in pairs]


def _may_be_cube_half(function: FuncOp) -> bool:
    return stated_kind(function) is KernelKind.CUBE or function.sym_name.data.endswith(SUFFIXES[KernelKind.CUBE])


def _only_kind(function: FuncOp, ops: Iterable[Operation]) -> KernelKind | None:
    if function.function_type.outputs.data:
        return None
    if (stated := stated_kind(function)) is not None:
        return stated
    kinds = {kind for op in ops if (kind := needed_kind(op)) is not None}
    return kinds.pop() if len(kinds) == 1 else None


def _pair_name(cube: FuncOp, vector: FuncOp, taken: set[str]) -> str:
    """The stem of the two names, or else the cube function's."""
    stem = cube.sym_name.data.removesuffix(SUFFIXES[KernelKind.CUBE])
    has_stem = stem and stem not in taken and vector.sym_name.data == stem + SUFFIXES[KernelKind.VECTOR]
    return kernel_name(cube) or (stem if has_stem else cube.sym_name.data)

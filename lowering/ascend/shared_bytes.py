"""The tile memory that another core may write at any time, and that is therefore never free for other tiles."""

from collections.abc import Iterable, Iterator
from typing import Final, NamedTuple

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ptoc.dialects import pto
from ptoc.dialects.pto import Space, core_of, tile_of
from ptoc.dialects.pto.analysis.ranges import range_of
from ptoc.dialects.pto.hardware import memory_of
from ptoc.lowering.ascend.functions import allocations

SHARED_SPACES: Final = (Space.VEC, Space.MAT)


class SharedBytes(NamedTuple):
    op: Operation
    """What sets them aside."""
    space: Space
    span: range


def reserved_in(function: FuncOp, ops: Iterable[Operation]) -> Iterator[SharedBytes]:
    """Reserved buffers, the slots of the rings that `function` pops from, and tiles that the other half fills."""
    for op in ops:
        if isinstance(op, pto.ReserveBufferOp) and op.base is not None:
            yield SharedBytes(op, op.space, range(op.base, op.base + op.size))
    if (kernel := pto.mixed_kernel_of(function)) is None:
        return
    for ring in pto.rings_of(function).values():
        if ring.direction.consumer is pto.stated_kind(function) and (span := slots_of(ring)):
            yield SharedBytes(ring.declaration, ring.direction.space, span)
    yield from foreign_tiles(kernel.vector if function is kernel.cube else kernel.cube)


def foreign_tiles(function: FuncOp) -> Iterator[SharedBytes]:
    """The tiles of `function` that lie in the memory of another core."""
    memories = core_of(function).memories
    for op in allocations(function.walk()):
        if (tile := tile_of(op.result)).space not in memories and op.addr is not None:
            low, high, _ = range_of(op.addr)
            size = memory_of(op, tile.space).size
            yield SharedBytes(op, tile.space, range(max(low, 0), min(high + tile.bytes, size)))


def slots_of(ring: pto.Ring) -> range:
    """The bytes of the consumer's memory that hold popped tiles."""
    return range(0) if ring.base is None else range(ring.base, ring.base + ring.local_slots * ring.slot_size)

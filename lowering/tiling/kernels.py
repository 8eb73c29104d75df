"""Groups writes into kernels, and makes sure that no load sees a later store.

A kernel works tile by tile, in any order, and reads a tile's inputs before it writes its outputs. So it may hold a
read and a write of one buffer only if they are of the same element, or never meet. A load that is overwritten before
a kernel gets to read it is copied to a workspace.
"""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter as Tally
from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Final

from xdsl.ir import SSAValue

from ptoc.dialects.elements.types import BOOL
from ptoc.dialects.pto import BLOCK_BYTES
from ptoc.lowering.tiling.dependence import GlobalAccess, may_meet
from ptoc.lowering.tiling.fusion import Write, fuse, numbered
from ptoc.lowering.tiling.graph import (
    INNER,
    CheckedIndex,
    Graph,
    Product,
    Read,
    Reduce,
    Scalar,
    Sort,
    TileNode,
    is_elementwise,
    moved,
    ordered,
)
from ptoc.lowering.tiling.indices import ZERO, Axis, Index, product
from ptoc.lowering.tiling.items import has_scalar_work_between
from ptoc.lowering.tiling.long_sorts import Spill
from ptoc.lowering.tiling.lookups import jumps_along_inner, lookups_of
from ptoc.lowering.tiling.machines import Machine
from ptoc.lowering.tiling.source import GlobalBuffer, Scope, Source

_MOST_WRITES: Final = 8
"""All the results of a kernel are alive at once."""
_MOST_TESTS: Final = 64


@dataclass(frozen=True, eq=False)
class Kernel:
    """Writes that share their outer axes, whose points are independent."""

    writes: tuple[Write, ...]
    spills: dict[Sort, Spill] = field(default_factory=dict[Sort, Spill])

    @property
    def scope(self) -> Scope:
        return self.writes[0].store.place.scope

    @property
    def position(self) -> int:
        return self.writes[0].store.place.position

    @property
    def outer(self) -> tuple[Axis, ...]:
        return self.writes[0].outer

    @cached_property
    def nodes(self) -> list[TileNode]:
        return ordered(node for write in self.writes for node in (write.value, *write.located_by))

    @cached_property
    def reads(self) -> list[Read]:
        return [node for node in self.nodes if isinstance(node, Read)]

    @property
    def accesses(self) -> list[GlobalAccess]:
        return [part.access for part in (*self.writes, *self.reads)]

    @property
    def scratch(self) -> list[GlobalBuffer]:
        return [buffer for spill in self.spills.values() for buffer in spill.buffers]

    @property
    def tile_counts(self) -> dict[Axis, Index] | None:
        """How many tiles it has along each axis, if their size is settled before the stages are."""
        return None

    @property
    def scatters(self) -> bool:
        """Then it has no other write, and goes along its inner axis in order."""
        return bool(self.writes[0].located_by)

    @cached_property
    def sorts(self) -> list[Sort]:
        return [node for node in self.nodes if isinstance(node, Sort)]

    @cached_property
    def products(self) -> list[Product]:
        return [node for node in self.nodes if isinstance(node, Product)]

    @property
    def hinders_products(self) -> bool:
        """Whether it has products, and also work that is not element by element."""
        others = (node for node in self.nodes if not isinstance(node, Product))
        return bool(self.products) and (self.scatters or bool(self.inner) or not all(map(is_elementwise, others)))

    @property
    def column_unit(self) -> int:
        """Tiles of all types get one pitch, a multiple of this, so that an element has the same position in each."""
        return BLOCK_BYTES // min(x.type.size for x in self.nodes if x.type is not BOOL and not isinstance(x, Scalar))

    @property
    def sweeps(self) -> int:
        """How often it goes along an inner axis that does not fit in a tile."""
        return max((node.phase + 1 for node in self.nodes if not node.axes.isdisjoint(self.inner)), default=0)

    @cached_property
    def inner(self) -> tuple[Axis, ...]:
        reduced = (node.axis for node in self.nodes if isinstance(node, Reduce | Sort))
        written = (axis for write in self.writes for axis in write.axes if axis.serial == INNER)
        return tuple(dict.fromkeys([*reduced, *written]))


def kernels_of(source: Source, machine: Machine) -> list[Kernel]:
    """The kernels that do the work of `source`, in program order."""
    snapshots: dict[SSAValue, None] = {}
    while True:
        graph = Graph()
        kernels: list[Kernel] = []
        for write in fuse(source, graph, snapshots):
            kernel = Kernel((write,))
            if kernels and (joined := _joined(kernels[-1], kernel, graph)) is not None:
                kernels[-1] = joined
            else:
                kernels.append(kernel)
        overwritten = dict.fromkeys(
            value for read in _overwritten_reads(kernels) for value in _to_copy(read, snapshots)
        )
        costly = (*_sorted_again(kernels), *_unfused_products(kernels, source))
        if machine.is_chip and any(kernel.products for kernel in kernels):
            from ptoc.lowering.tiling.cube.frames import values_to_cut

            for kernel in kernels:  # pyright sees this module twice, through the link in src/ptoc
                costly += tuple(values_to_cut(kernel, source, snapshots))  # pyright: ignore[reportArgumentType]
        overwritten |= dict.fromkeys(value for value in costly if value not in snapshots)
        if not overwritten:
            return [Kernel(writes) for kernel in kernels if (writes := tuple(filter(_changes_memory, kernel.writes)))]
        snapshots |= overwritten


def _sorted_again(kernels: Sequence[Kernel]) -> Iterator[SSAValue]:
    """The results of the sorts that several kernels would do. It costs far less to keep them in a workspace."""
    users = Tally(op for kernel in kernels for op in {sort.op: None for sort in kernel.sorts})
    return (result for op, count in users.items() if count > 1 for result in op.results if result.first_use is not None)


def _unfused_products(kernels: Sequence[Kernel], source: Source) -> Iterator[SSAValue]:
    """The results of the products that do not suit their kernel, or of which some part may be computed twice."""
    sizes: dict[SSAValue, list[Index]] = {}
    for kernel in kernels:
        for node in kernel.products:
            sizes.setdefault(node.op.results[0], []).append(product(axis.extent for axis in kernel.outer))
            if kernel.hinders_products:
                yield node.op.results[0]
    for result, parts in sizes.items():
        if len(parts) > 1 and (product(source.shapes[result]) - sum(parts, ZERO)).low < 0:
            yield result


def _to_copy(read: Read, copied: Container[SSAValue]) -> Iterable[SSAValue]:
    """What a gather has picked is usually far less than its table. The table is copied if that was not enough."""
    picked = [result for lookup in lookups_of(read.access) for result in lookup.op.results if result not in copied]
    return picked or read.loads


def _changes_memory(write: Write) -> bool:
    """Storing what is there already is how PyPTO hands back a cache, which may be huge."""
    value, access = write.value, write.access
    is_same = (
        isinstance(value, Read) and value.access.buffer is access.buffer and value.access.address == access.address
    )
    return write.adds or not is_same


def _joined(first: Kernel, second: Kernel, graph: Graph) -> Kernel | None:
    if first.scope is not second.scope or len(first.writes) == _MOST_WRITES or first.scatters or second.scatters:
        return None
    if has_scalar_work_between(first.scope, first.position, second.position):
        return None
    if first.outer != second.outer:
        first, second = _aligned(first, second, graph), _aligned(second, first, graph)
    (new,) = second.writes
    if first.outer != second.outer or any(_spoils(new, read) for read in first.reads):
        return None
    for old in first.writes:
        if may_meet(old.access, new.access) or any(_spoils(old, read) for read in second.reads):
            return None
    joined = Kernel((*first.writes, new))
    return None if joined.hinders_products or (joined.sorts and jumps_along_inner(joined.nodes)) else joined


def _spoils(write: Write, read: Read) -> bool:
    """Whether the two would go wrong in one kernel."""
    is_in_place = read.access.address == write.access.address and read.place.position < write.store.place.position
    return not is_in_place and may_meet(read.access, write.access)


def _aligned(plain: Kernel, other: Kernel, graph: Graph) -> Kernel:
    """`plain` with one of its axes made an inner one, if it then shares a read with `other`."""
    if plain.inner or plain.products or not other.inner or len(plain.outer) != len(other.outer) + 1:
        return plain
    if any(isinstance(node, CheckedIndex) or (isinstance(node, Read) and node.operands) for node in plain.nodes):
        return plain
    for inner in reversed(plain.outer):
        names = numbered(plain.outer, inner)
        if tuple(axis for axis in names.values() if axis.serial != INNER) == other.outer:
            values = {old: Index.of(new) for old, new in names.items()}
            axes = tuple(names.values())
            kernel = Kernel(
                tuple(
                    replace(w, axes=axes, access=moved(w.access, values), value=graph.relabelled(w.value, names))
                    for w in plain.writes
                )
            )
            if not set(kernel.reads).isdisjoint(other.reads):
                return kernel
    return plain


def _overwritten_reads(kernels: Sequence[Kernel]) -> Iterator[Read]:
    history: dict[GlobalBuffer, list[tuple[int, Write]]] = {}
    for number, kernel in enumerate(kernels):
        for write in kernel.writes:
            history.setdefault(write.access.buffer, []).append((number, write))
    for number, kernel in enumerate(kernels):
        for read in kernel.reads:
            if _is_overwritten(read, kernel, number, history.get(read.access.buffer, [])):
                yield read


def _is_overwritten(read: Read, kernel: Kernel, number: int, writes: list[tuple[int, Write]]) -> bool:
    since = read.place.position
    # A loop that the load stands before runs all its writes between the load and a later iteration's read.
    loop = next((scope for scope in kernel.scope.loops if scope.start > since), None)
    first = bisect_right(writes, since, key=lambda entry: entry[1].store.place.position)
    for tests, (writer, write) in enumerate(writes[first : first + _MOST_TESTS + 1]):
        place = write.store.place
        if writer > number if loop is None else place.position > loop.end:
            return False
        if tests == _MOST_TESTS:
            return True
        if loop is None and writer == number:
            if _spoils(write, read):
                return True
        elif (loop is not None or not place.scope.excludes(kernel.scope)) and may_meet(
            read.access, write.access, since
        ):
            return True
    return False

"""Asks for a caller's memory before a loop needs it. Most processors' own prefetchers stop at each page's end.

Only a load that moves from tile to tile is worth it. A second pass over a tile finds that tile in the cache, and
would leave the memory idle, so it asks for the next tile instead: it overlaps the reads of the next first pass. That
pass is then too brief to fetch much, so it only touches the first lines of the next tile's pages, which starts the
processor's prefetcher on each. A small tile of a large array is over too soon, so both look some tiles ahead.
A row whose place comes from data ends before that prefetcher has caught up, so all of it is asked for at once, and
if its index can be found, one row early.
"""

from dataclasses import dataclass, replace

from xdsl.dialects import arith, memref, scf
from xdsl.ir import Block, Operation, SSAValue

from ptoc.llvm_text import I32, I64, PTR, VOID, Type, Value
from ptoc.lowering.loops.llvm.access import CACHE_LINE, PAGE
from ptoc.lowering.loops.llvm.lookups import is_looked_up, is_parameter

UNCACHED_BYTES = 16 << 20
"""An array of this size will have left the cache before it is read again."""

_FOR_READING, _DATA = 0, 1
_INTO_FIRST_LEVEL, _INTO_SECOND_LEVEL = 3, 2
_PAGES_STARTED = 4
_BYTES_AHEAD = 2048
_BYTES_AHEAD_OF_PASSES = _PAGES_STARTED * PAGE


@dataclass(frozen=True)
class Prefetches:
    """For the accesses of one nest of parallel loops."""

    near: frozenset[Operation] = frozenset()
    repeated: frozenset[Operation] = frozenset()
    reduced: frozenset[Operation] = frozenset()
    looked_up: frozenset[Operation] = frozenset()
    uncached: frozenset[Operation] = frozenset()

    def of_reductions(self) -> "Prefetches":
        return replace(self, near=self.repeated | self.reduced)

    def emit(self, op: Operation, address: Value, vector: Type, tile_elements: Value, array_elements: Value) -> None:
        """Prefetches for `op`, which accesses a contiguous `vector` at `address`."""
        if op not in self.near:
            return
        element = Type(vector.element)
        if op in self.uncached:
            further = address.code.intrinsic("smax", tile_elements, _BYTES_AHEAD_OF_PASSES * 8 // element.bits)
            tile_elements = (array_elements >= UNCACHED_BYTES * 8 // element.bits).select(further, tile_elements)
        if op in self.reduced:
            _prefetch(_page_start(address.offset(tile_elements, element)), _INTO_SECOND_LEVEL)
        ahead = address.offset(tile_elements, element) if op in self.repeated else address.offset(_BYTES_AHEAD)
        for start in range(0, vector.lanes * vector.bits // 8, CACHE_LINE):
            _prefetch(ahead.offset(start), _INTO_FIRST_LEVEL)


def prefetch_run(start: Value, size: Value) -> None:
    """Up to a page of the `size` bytes from `start`."""
    code = start.code
    with code.loop(code.index(0), code.intrinsic("smin", size, PAGE), CACHE_LINE, ()) as loop:
        _prefetch(start.offset(loop.index), _INTO_FIRST_LEVEL)


def _page_start(address: Value) -> Value:
    """As `address` moves through a few pages, this goes round the first lines of the next few."""
    window, number = _PAGES_STARTED * PAGE, address.convert("ptrtoint", I64)
    page = (number >> 8 & _PAGES_STARTED - 1) * PAGE
    line = (number & window - 1) >> 4 & -CACHE_LINE
    return ((number & -window) + window + page + line).convert("inttoptr", PTR)


def _prefetch(address: Value, level: int) -> None:
    code = address.code
    code.call(VOID, "llvm.prefetch.p0", address, *(code.constant(hint, I32) for hint in (_FOR_READING, level, _DATA)))


class PrefetchPlanner:
    """Is given the outermost parallel loops of a function, in order."""

    def __init__(self) -> None:
        self.cached: set[SSAValue] = set()
        """The parameters that are small enough to be in some cache."""
        self._loaded: set[tuple[Block | None, SSAValue]] = set()
        self._reducing: set[Block | None] = set()

    def plan(self, nest: scf.ParallelOp) -> Prefetches:
        moving: set[SSAValue] = set()
        loads: dict[memref.LoadOp, tuple[Block | None, SSAValue]] = {}
        for op in nest.body.walk():
            is_access = isinstance(op, memref.LoadOp | memref.StoreOp)
            if any(v in moving or _is_outer_variable(v, nest) for v in (op.indices if is_access else op.operands)):
                if not is_access:
                    moving.update(op.results)
                elif isinstance(op, memref.LoadOp) and is_parameter(op.memref):
                    loads[op] = nest.parent, op.memref
        repeated = frozenset(op for op, source in loads.items() if source in self._loaded)
        self._loaded.update(loads.values())
        is_reduction = any(isinstance(op, scf.ParallelOp) and op.results for op in nest.walk())
        reduced = frozenset(op for op in loads if is_reduction and op not in repeated and op.memref not in self.cached)
        looked_up = frozenset(
            op for op in loads if op not in repeated and op.memref not in self.cached and is_looked_up(op)
        )
        if is_reduction:
            self._reducing.add(nest.parent)
        uncached = frozenset(op for op in repeated | reduced if op.memref not in self.cached)
        return Prefetches(frozenset(loads) - looked_up, repeated, reduced, looked_up, uncached)

    def is_later_pass(self, nest: scf.ParallelOp) -> bool:
        """Whether a reduction of its tile comes before it."""
        return nest.parent in self._reducing


def _is_outer_variable(value: SSAValue, nest: Operation) -> bool:
    return not isinstance(value.owner, arith.ConstantOp) and not nest.is_ancestor(value.owner)

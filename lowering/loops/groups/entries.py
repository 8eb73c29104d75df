"""Checks on a ring's entries, for the misuse that would otherwise give wrong values without a word."""

from collections.abc import Sequence
from typing import Final, NamedTuple

from xdsl.dialects import memref
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import Builder, Index
from ptoc.dialects.pto import VECTOR_CORES, Ring, Tile
from ptoc.dialects.pto.analysis.flow import roots
from ptoc.dialects.pto.handles import is_handle
from ptoc.lowering.loops.checks import Checker
from ptoc.lowering.loops.groups.counters import Counter, Counters
from ptoc.lowering.loops.storage import Storage

_FORMS: Final = 64


class Packing(NamedTuple):
    """How one side takes an entry to lie in its slot."""

    form: int
    """Stands for the element size and the order of elements. It is from 1 to `_FORMS` - 1."""
    pitch: Index
    """0 if there is only one line."""

    @staticmethod
    def of(b: Builder, tile: Tile, valid: Sequence[Index]) -> "Packing":
        if tile.rows == 1:
            return Packing(tile.element.size, 0)
        form = tile.element.size + 16 * (not tile.is_row_major) + 32 * tile.is_boxed
        has_lines = b.compare("sgt", valid[not tile.is_row_major], tile.line_depth)
        return Packing(form, b.select(has_lines, tile.pitch, 0))


def packing_cells(ring: Ring) -> int:
    """Each producer notes for each slot how it has packed the entry."""
    return ring.slots * VECTOR_CORES


class EntryChecks:
    """Builds for one core. `packings` has the cells of each ring, by its first flag."""

    def __init__(self, own: Counters, checker: Checker, storage: Storage, packings: dict[int, SSAValue]) -> None:
        self._b, self._own, self._checker = own.b, own, checker
        self._storage, self._packings = storage, packings
        self._loans: dict[SSAValue, tuple[Ring, SSAValue]] = {}

    def note_packing(self, ring: Ring, slot: Index, producer: Index, packing: Packing, valid: Sequence[Index]) -> None:
        b = self._b
        code = b.select(self._is_empty(valid), 0, b.add(packing.form, b.mul(packing.pitch, _FORMS)))
        b.insert(memref.StoreOp.get(b.index(code), *self._cell(ring, slot, producer)))

    def require_packing(self, op: pto.PopOp, ring: Ring, slot: Index, packing: Packing, valid: Sequence[Index]) -> None:
        b, fault = self._b, "reads its entry with another pitch, layout or element size than the push gave it"
        for producer in range(ring.vector_cores if op.kind is pto.KernelKind.CUBE else 1):
            code = b.insert(memref.LoadOp.get(*self._cell(ring, slot, producer))).res
            pitch = b.div(code, _FORMS)
            is_moot = b.compare("eq", b.minimum(pitch, packing.pitch), 0)
            has_pitch = b.either(is_moot, b.compare("eq", pitch, packing.pitch))
            agrees = b.both(b.compare("eq", b.rem(code, _FORMS), packing.form), has_pitch)
            self._checker.require(
                b.either(agrees, b.either(b.compare("eq", code, 0), self._is_empty(valid))), op, fault
            )

    def lend(self, op: pto.QueueOp, ring: Ring, entry: Index) -> None:
        """Keeps which entry `op` gave last."""
        cell = self._storage.scalars(IndexType(), 1, "entry")
        self._b.insert(memref.StoreOp.get(self._b.index(entry), cell, [self._b.index(0)]))
        self._loans[op.results[0]] = ring, cell

    def require_held(self, op: Operation) -> None:
        """Checks the operands that can only be an entry from one op."""
        b = self._b
        for root, *others in (roots(value) for value in op.operands if self._loans and is_handle(value)):
            if others or root not in self._loans:
                continue
            ring, cell = self._loans[root]
            entry = b.insert(memref.LoadOp.get(cell, [b.index(0)])).res
            if isinstance(root.owner, pto.AllocSlotOp):
                counter, fault = Counter.ENTRIES, "uses a slot after its push"
            elif ring.is_released_by_pop:
                counter, fault = Counter.ENTRIES, "uses an entry that a later pop has overwritten"
                entry = b.add(entry, ring.local_slots)
            else:
                counter, fault = Counter.RELEASED, "uses an entry after its tfree"
            self._checker.require(b.compare("sle", self._own.get(counter, ring.ready_flag), entry), op, fault)

    def _is_empty(self, valid: Sequence[Index]) -> bool | SSAValue:
        return self._b.either(*(self._b.compare("eq", count, 0) for count in valid))

    def _cell(self, ring: Ring, slot: Index, producer: Index) -> tuple[SSAValue, list[SSAValue]]:
        b = self._b
        return self._packings[ring.ready_flag], [b.index(b.add(b.mul(slot, VECTOR_CORES), producer))]

"""Emits the copies of a tile whose place in memory comes from data."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import reduce
from typing import Final

from xdsl.ir import Attribute, SSAValue

from ptoc.dialects import building, pto
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.lowering.tiling.dependence import GlobalAccess
from ptoc.lowering.tiling.indices import ONE, Axis, Counter, Index
from ptoc.lowering.tiling.lookups import lookups_of
from ptoc.lowering.tiling.scalars import ScalarEmitter

_ROW_COUNTER: Final = 1 << 34

Windows = Callable[[Index | None], SSAValue]
"""Builds the window of a whole tile, or of one of its rows."""


@dataclass(frozen=True)
class IndexedCopy:
    """One tile of an access. A chip goes on after a wrong index, so there a copy is skipped or stays in the table."""

    scalars: ScalarEmitter
    access: GlobalAccess
    tile: SSAValue
    located_by: Sequence[SSAValue]
    """The tiles of its `locating_nodes`."""
    for_chip: bool

    @property
    def builder(self) -> TileBuilder:
        return self.scalars.builder

    def load_elements(self, pointer: SSAValue) -> None:
        attributes = {"coalesce": pto.CoalesceAttr(pto.Coalesce.ELEMENT)}
        with self._if_table_has_elements():
            self.builder.insert(pto.MGatherOp([self._table(pointer), *self.located_by], self.tile, attributes))

    def store_elements(self, pointer: SSAValue, *, adds: bool) -> None:
        attributes: dict[str, Attribute] = {"coalesce": pto.CoalesceAttr(pto.Coalesce.ELEMENT)}
        if self.for_chip:
            attributes["scatterOob"] = pto.ScatterOobAttr(pto.OutOfBounds.SKIP)
        if adds:
            attributes["scatterAtomicOp"] = pto.ScatterAtomicAttr(pto.ScatterAtomic.ADD)
        with self._if_table_has_elements():
            self.builder.insert(pto.MScatterOp([self.tile, *self.located_by], self._table(pointer), attributes))

    def load_runs(self, rows: Axis | None, windows: Windows) -> None:
        with self._runs(rows, windows, is_write=False) as (run, window):
            self.builder.insert(pto.TLoadOp([window], run))

    def store_runs(self, rows: Axis | None, windows: Windows, attributes: dict[str, Attribute]) -> None:
        with self._runs(rows, windows, is_write=True) as (run, window):
            self.builder.insert(pto.TStoreOp([run], window, attributes))

    @contextmanager
    def _runs(self, rows: Axis | None, windows: Windows, *, is_write: bool) -> Generator[tuple[SSAValue, SSAValue]]:
        """Builds the body of a loop over the parts of the tile that each lie in one place."""
        b = self.builder
        if rows not in self.access.data_axes:
            with self._located(None, 0, is_write=is_write):
                yield self.tile, windows(None)
            return
        height, width = b.valid_shape(self.tile)
        type = pto.tile_of(self.tile)
        with self.scalars.loop(0, height, independent=False) as row, self._located(rows, row, is_write=is_write):
            self.scalars.bind(counter := Counter(_ROW_COUNTER, Index.of(type.rows)), row)
            yield b.subview(self.tile, (row, 0), (1, type.cols), (1, width)), windows(Index.of(counter))

    @contextmanager
    def _located(self, rows: Axis | None, row: building.Index, *, is_write: bool) -> Generator[None]:
        """Builds code that knows the indices of one row."""
        b, lookups = self.builder, lookups_of(self.access)
        checks: list[bool | SSAValue] = []
        positions: list[building.Index] = []
        for lookup, indices in zip(lookups, self.located_by, strict=True):
            with b.at(lookup.op.location):
                index = b.get_index(indices, row if rows in lookup.axes else 0, 0)
                checks.append(b.check_index(index, self.scalars.index(lookup.extent), lookup.op.reported_name))
                positions.append(b.select(checks[-1], index, 0))
        # Elsewhere nothing runs after a failed check, and a branch would keep the copy from fusing.
        guard = (
            self.scalars.when(reduce(b.both, checks)) if self.for_chip and is_write else self._if_table_has_elements()
        )
        with guard:
            for lookup, position in zip(lookups, positions, strict=True):
                self.scalars.bind(lookup, position)
            yield

    @contextmanager
    def _if_table_has_elements(self) -> Generator[None]:
        doubtful = [atom.extent for atom in self.access.data_indices if self.for_chip and atom.extent.low <= 0]
        with self.scalars.when(self.scalars.all_positive(doubtful)):
            yield

    def _table(self, pointer: SSAValue) -> SSAValue:
        """All of the buffer, with any gaps in it, as one row."""
        b, sizes = self.builder, [*map(self.scalars.value, (ONE, self.access.buffer.span))]
        return b.insert(pto.PartitionViewOp(b.view(pointer, sizes), [b.index(0)] * 2, sizes)).result

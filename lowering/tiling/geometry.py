"""Where the tile at hand lies: its shape in tile memory, and its windows in global memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import BOOL, U8
from ptoc.dialects.pto.types import round_up
from ptoc.lowering.tiling.dependence import GlobalAccess
from ptoc.lowering.tiling.graph import Axes, Scan, TileNode
from ptoc.lowering.tiling.indices import ONE, ZERO, Axis, Index
from ptoc.lowering.tiling.layout import Layout
from ptoc.lowering.tiling.names import named
from ptoc.lowering.tiling.scalars import ScalarEmitter
from ptoc.lowering.tiling.source import GlobalBuffer


@dataclass(frozen=True)
class Cursor:
    """The tile that is being worked on, along the axes whose loops are open, and the nodes that are known there."""

    starts: dict[Axis, Index] = field(default_factory=dict[Axis, Index])
    lengths: dict[Axis, Index] = field(default_factory=dict[Axis, Index])
    values: dict[TileNode, SSAValue] = field(default_factory=dict[TileNode, SSAValue])
    carries: dict[Scan, SSAValue] = field(default_factory=dict[Scan, SSAValue])
    """In a sweep, what each scan has come to before this tile."""
    woven: dict[object, SSAValue] = field(default_factory=dict[object, SSAValue])
    """The tiles that have been loaded for groups of interleaved operands."""

    def along(self, axis: Axis, start: Index, length: Index) -> "Cursor":
        return replace(self, starts=self.starts | {axis: start}, lengths=self.lengths | {axis: length})

    def nested(self) -> "Cursor":
        """For the inside of a region, whose values do not outlive it."""
        return replace(self, values=dict(self.values), woven=dict(self.woven))

    def at_start(self, index: Index) -> Index:
        return index.replace({axis: self.starts.get(axis, ZERO) for axis in index.axes})


class Geometry:
    def __init__(
        self,
        scalars: ScalarEmitter,
        layout: Layout,
        column_unit: int,
        base_of: Callable[[GlobalBuffer], tuple[SSAValue, Index]],
    ) -> None:
        self._scalars, self._layout, self._unit, self._base_of = scalars, layout, column_unit, base_of

    def sides(self, axes: Axes) -> tuple[Axis | None, Axis | None]:
        """The axes along the rows and the columns of a node's tile; None where it has just one."""
        layout = self._layout
        rows, columns = (next(iter(axes & role), None) for role in (layout.rows, layout.columns))
        return (
            rows if rows is not None and layout.steps[rows] > 1 else None,
            columns if columns is not None and layout.steps[columns] > 1 else None,
        )

    def valid(self, axes: Axes, cursor: Cursor) -> list[Index]:
        return [ONE if side is None else cursor.lengths[side] for side in self.sides(axes)]

    def shape(self, axes: Axes) -> tuple[int, int]:
        """Of a tile with several columns."""
        rows, columns = self._steps(axes)
        return rows, round_up(columns, self._unit)

    def allocate(self, type: ElementType, axes: Axes, cursor: Cursor, *, row_major: bool = False) -> SSAValue:
        (rows, columns), valid = self._steps(axes), self.valid(axes, cursor)
        layout, unit = pto.Layout.ROW_MAJOR, self._unit
        if type is BOOL:
            type, columns, valid[1], unit = U8, -(-columns // 8), valid[1].ceil_div(8), pto.BLOCK_BYTES
        elif columns == 1:
            unit = pto.BLOCK_BYTES // type.size
            if rows > 1 and self._layout.columns and not row_major:
                layout, rows, unit = pto.Layout.COL_MAJOR, round_up(rows, self._unit), 1
        return self.tile(type, (rows, round_up(columns, unit)), valid, layout)

    def tile(
        self,
        type: ElementType,
        shape: tuple[int, int],
        valid: Sequence[Index],
        layout: pto.Layout = pto.Layout.ROW_MAJOR,
    ) -> SSAValue:
        tile = pto.Tile(type, *shape, valid[0].constant, valid[1].constant, layout)
        dynamic = [self._scalars.value(extent) if extent.constant is None else None for extent in valid]
        return self._scalars.builder.insert(pto.AllocTileOp(tile.type, *dynamic)).result

    def strides(self, access: GlobalAccess, axes: Axes) -> list[Index]:
        rows, columns = self.sides(axes)
        return [
            Index.of(self._steps(axes)[1]) if rows is None else access.address.coefficient(rows),
            ONE if columns is None else access.address.coefficient(columns),
        ]

    def window(self, access: GlobalAccess, axes: Axes, cursor: Cursor) -> SSAValue:
        return self.view(access, cursor, self.valid(axes, cursor), self.strides(access, axes))

    def view(self, access: GlobalAccess, cursor: Cursor, shape: Sequence[Index], strides: Sequence[Index]) -> SSAValue:
        """A window that starts at the first element of `access` in the tile."""
        b, value = self._scalars.builder, self._scalars.value
        pointer, origin = self._base_of(access.buffer)
        if (offset := origin + cursor.at_start(access.address)) != ZERO:
            named(self._scalars.index(offset), "offset")
            pointer = b.insert(pto.AddPtrOp(pointer, value(offset))).result
        sizes = [*map(value, shape)]
        view = b.insert(pto.MakeTensorViewOp(pointer, sizes, [*map(value, strides)])).result
        return b.insert(pto.PartitionViewOp(view, [b.index(0)] * 2, sizes)).result

    def _steps(self, axes: Axes) -> tuple[int, int]:
        rows, columns = (1 if side is None else self._layout.steps[side] for side in self.sides(axes))
        return rows, columns

"""Emits the tile ops for the nodes of one tile of a kernel."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Final, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import StringAttr, UnitAttr, i1, i8
from xdsl.ir import Attribute, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.elements import ElementType, Function
from ptoc.dialects.elements.arithmetic import Identity
from ptoc.dialects.elements.leeway import Leeway
from ptoc.dialects.elements.primitives import Add, Eq, Exp, Maximum, Minimum, Mul, Sub, Where
from ptoc.dialects.elements.reductions import identity_of
from ptoc.dialects.elements.types import BOOL, I32, U8
from ptoc.dialects.pto.chips import Chip
from ptoc.lowering.tiling.dependence import GlobalAccess
from ptoc.lowering.tiling.fusion import Write
from ptoc.lowering.tiling.geometry import Cursor, Geometry
from ptoc.lowering.tiling.graph import (
    ArgReduce,
    Axes,
    CheckedIndex,
    Map,
    Ramp,
    Ranked,
    Read,
    Reduce,
    Scalar,
    Scan,
    Sort,
    TileNode,
    ordered,
)
from ptoc.lowering.tiling.indexed_copies import IndexedCopy, Windows
from ptoc.lowering.tiling.indices import ONE, ZERO, Axis, Index, least
from ptoc.lowering.tiling.kernels import Kernel
from ptoc.lowering.tiling.layout import Layout
from ptoc.lowering.tiling.long_sorts import LongSort
from ptoc.lowering.tiling.names import tile_names
from ptoc.lowering.tiling.scalars import ScalarEmitter
from ptoc.lowering.tiling.softmax import SoftmaxPair
from ptoc.lowering.tiling.source import GlobalBuffer

_MOST_LOADS_AHEAD: Final = 32

_SEARCHES: Final[dict[Function, tuple[type[pto.ArgReductionOp], ...]]] = {
    Maximum(): (pto.TColArgMaxOp, pto.TRowArgMaxOp),
    Minimum(): (pto.TColArgMinOp, pto.TRowArgMinOp),
}


class Tiles:
    def __init__(
        self,
        scalars: ScalarEmitter,
        layout: Layout,
        kernel: Kernel,
        base_of: Callable[[GlobalBuffer], tuple[SSAValue, Index]],
        chip: Chip | None,
    ) -> None:
        self._scalars, self._builder, self._layout = scalars, scalars.builder, layout
        self._base_of, self._chip, self._for_chip = base_of, chip, chip is not None
        self._spills = kernel.spills
        self._companions: dict[TileNode, SSAValue] = {}
        """The positions of a sort in one tile, and the extremes so far of a search that sweeps."""
        geometry = Geometry(scalars, layout, max(kernel.column_unit, layout.column_unit), base_of)
        self._sides, self._allocate, self._window = geometry.sides, geometry.allocate, geometry.window
        self._rearranging = None
        if layout.rearranged:
            from ptoc.lowering.tiling.rearranged_copies import RearrangedCopies

            self._rearranging = RearrangedCopies(scalars.builder, geometry, layout.rearranged)
        self._names = tile_names(kernel, lambda buffer: base_of(buffer)[0].name_hint)
        self._counts: dict[tuple[Axis, ElementType], SSAValue] = {}
        self._ramps = [node for node in kernel.nodes if isinstance(node, Ramp)]

    def prepare_ramps(self) -> None:
        """Fills, once for the kernel, the tiles of 0, 1, 2 … from which each tile of a ramp is computed."""
        b, steps = self._builder, self._layout.steps
        self._counts.clear()  # any that there are lie in another arm of a branch
        for ramp in self._ramps:
            for axis in self._sides(ramp.axes):
                if axis is not None and (axis, ramp.type) not in self._counts:
                    whole = Cursor().along(axis, ZERO, Index.of(steps[axis]))
                    tile = self._counts[axis, ramp.type] = self._allocate(ramp.type, Axes([axis]), whole)
                    stride = pto.tile_of(tile).strides[axis in self._layout.columns]
                    with b.loop(0, steps[axis]) as i:
                        b.insert(pto.TSetValOp(b.index(b.mul(i, stride)), self._integer(i, ramp.type), tile))

    def compute(self, roots: Iterable[TileNode], cursor: Cursor) -> None:
        """Makes `roots` known. A reduction among what they need must have its whole axis in the tile."""
        nodes = ordered(roots, cursor.values)
        # Loads that stand together share one flag.
        if sum(isinstance(node, Read) for node in nodes) <= _MOST_LOADS_AHEAD:
            nodes.sort(key=lambda node: not isinstance(node, Read) or bool(node.operands))
        for node in nodes:
            with self._builder.at(node.op.location):
                cursor.values[node] = self._named(self._emit(node, cursor), node)

    def store(self, writes: Sequence[Write], cursor: Cursor) -> None:
        self.compute((node for write in writes for node in (write.value, *write.located_by)), cursor)
        if self._rearranging is not None:
            self._rearranging.store([write for write in writes if write in self._layout.rearranged], cursor)
            writes = [write for write in writes if write not in self._layout.rearranged]
        tiles = [self._storable(write, cursor) for write in writes]
        for write, tile in zip(writes, tiles, strict=True):
            with self._builder.at(write.store.op.location):
                self._store(write, tile, cursor)

    def _store(self, write: Write, tile: SSAValue, cursor: Cursor) -> None:
        access, axes = write.access, write.value.axes
        attributes: dict[str, Attribute] = {"atomicType": pto.AtomicTypeAttr(pto.AtomicType.ADD)} if write.adds else {}
        if not write.located_by:
            self._builder.insert(pto.TStoreOp([tile], self._window(access, axes, cursor), attributes))
            return
        copy = self._indexed_copy(access, tile, write.located_by, cursor)
        if access.moves_elements:
            copy.store_elements(self._lowest(access.buffer), adds=write.adds)
        else:
            copy.store_runs(self._sides(axes)[0], self._windows(access, axes, cursor), attributes)

    def _load(self, node: Read, cursor: Cursor) -> SSAValue:
        if self._rearranging is not None and node in self._layout.rearranged:
            return self._rearranging.load(node, cursor)
        access, axes = node.access, node.axes
        tile = self._allocate(node.type, axes, cursor, row_major=self._is_scattered(access, axes))
        if not node.operands:
            self._builder.insert(pto.TLoadOp([self._window(access, axes, cursor)], tile))
            return tile
        copy = self._indexed_copy(access, tile, node.operands, cursor)
        if access.moves_elements:
            copy.load_elements(self._lowest(access.buffer))
        else:
            copy.load_runs(self._sides(axes)[0], self._windows(access, axes, cursor))
        return tile

    def _indexed_copy(
        self, access: GlobalAccess, tile: SSAValue, nodes: Sequence[TileNode], cursor: Cursor
    ) -> IndexedCopy:
        return IndexedCopy(self._scalars, access, tile, [cursor.values[node] for node in nodes], self._for_chip)

    def _lowest(self, buffer: GlobalBuffer) -> SSAValue:
        pointer, origin = self._base_of(buffer)
        return self._builder.moved(pointer, self._scalars.index(origin - buffer.origin))

    def _windows(self, access: GlobalAccess, axes: Axes, cursor: Cursor) -> Windows:
        rows, _ = self._sides(axes)

        def window(row: Index | None) -> SSAValue:
            if row is None or rows is None:
                return self._window(access, axes, cursor)
            return self._window(access, axes - {rows}, cursor.along(rows, cursor.starts[rows] + row, ONE))

        return window

    def start_reduction(self, reduction: Reduce, cursor: Cursor) -> SSAValue:
        (term,) = reduction.operands
        with self._builder.at(reduction.op.location):
            total = self._filled(identity_of(reduction.function, term.type), term.type, reduction.axes, cursor)
            if isinstance(reduction, ArgReduce):
                self._companions[reduction], total = total, self._filled(0, I32, reduction.axes, cursor)
            return self._named(total, reduction)

    def continue_reduction(self, reduction: Reduce, total: SSAValue, cursor: Cursor) -> None:
        with self._builder.at(reduction.op.location):
            if isinstance(reduction, ArgReduce):
                self._continue_search(reduction, total, cursor)
            else:
                self._apply(reduction.function, [total, self._reduction(reduction, cursor)], total)

    def continue_softmax(self, pair: SoftmaxPair, largest: SSAValue, total: SSAValue, cursor: Cursor) -> None:
        """The sum so far is of terms less the largest so far, so it shrinks when that grows."""
        maximum, sum = pair

        def apply(function: Function, *values: SSAValue) -> SSAValue:
            return self._apply(function, values, self._allocate(maximum.type, maximum.axes, cursor))

        with self._builder.at(sum.op.location):
            grown = apply(Maximum(), largest, self._reduction(maximum, cursor))
            # While every term is -inf, subtracting their largest would make the sum a NaN for good.
            shift = apply(Maximum(), grown, self._builder.constant(maximum.type.lowest, maximum.type.signless))
            kept = apply(Mul(), total, apply(Exp(), apply(Sub(), largest, shift)))
            self._apply(Identity(), [grown], largest)
            cursor = cursor.nested()
            cursor.values[maximum] = shift
            (weight,) = sum.operands
            self.compute(weight.operands, cursor)
            # The sum is at least 1, so it cannot tell a subnormal term from 0.
            cursor.values[weight] = self._map(replace(cast(Map, weight), leeway=Leeway.INTRINSIC), cursor)
            self._apply(Add(), [kept, self._reduction(sum, cursor)], total)

    def finish_softmax(self, pair: SoftmaxPair, cursor: Cursor) -> None:
        """If the largest term is still -inf, the sum is a NaN after all."""
        largest, total = (cursor.values[node] for node in pair)
        with self._builder.at(pair.sum.op.location):
            flaw = self._apply(Sub(), [largest, largest], self._allocate(pair.sum.type, pair.sum.axes, cursor))
            self._apply(Add(), [total, flaw], total)

    def _continue_search(self, node: ArgReduce, found: SSAValue, cursor: Cursor) -> None:
        """A line takes its position from this tile if that changes its extreme, which nothing does to a NaN."""
        b, (term,), best = self._builder, node.operands, self._companions[node]
        extreme = self._allocate(term.type, node.axes, cursor)
        self._apply(node.function, [best, self._reduction(node, cursor)], extreme)
        may_change: bool | SSAValue = True
        if self._sides(node.axes) == (None, None):
            new, old = (b.get(tile, 0, 0) for tile in (extreme, best))
            test = arith.CmpfOp(new, old, "une") if term.type.is_float else arith.CmpiOp(new, old, "ne")
            may_change, cursor = b.insert(test).result, cursor.nested()
        with self._scalars.when(may_change):
            if may_change is not True and not self._for_chip and isinstance(term, Read):
                cursor.values[term] = self._load(term, cursor)  # so that a CPU need keep no copy of other tiles
            position, mask = self._position(node, cursor), self._allocate(BOOL, node.axes, cursor)
            start = self._integer(self._scalars.value(cursor.starts[node.axis]), I32)
            self._apply(Add(), [position, start], position)
            self._apply(Where(), [self._apply(Eq(), [extreme, best], mask), found, position], position)
            self._apply(Where(), [self._apply(Eq(), [best, best], mask), position, found], found)
            self._apply(Identity(), [extreme], best)

    def start_scans(self, roots: Iterable[TileNode], cursor: Cursor) -> Cursor:
        """The cursor for a sweep that computes `roots`."""
        carries: dict[Scan, SSAValue] = {}
        for scan in (node for node in ordered(roots, cursor.values) if isinstance(node, Scan)):
            with self._builder.at(scan.op.location):
                neutral = pto.scan_op(scan.function, 0).NEUTRAL
                carries[scan] = self._filled(neutral, scan.type, scan.axes - {scan.axis}, cursor)
        return replace(cursor, carries=carries)

    def spill_run(self, sort: Sort, cursor: Cursor) -> None:
        """Sorts one tile of lines that are longer, and puts it aside."""
        self.compute(sort.operands, cursor)
        with self._builder.at(sort.op.location):
            count = least(cursor.lengths[sort.axis], sort.ranks.extent)
            run = self._sorted(sort, sort.axes | {sort.axis}, cursor.along(sort.axis, ZERO, count), cursor)
            self._long_sort(sort).store(run, self._scalars.index(cursor.starts[sort.axis]))

    def merge_runs(self, sort: Sort, cursor: Cursor) -> None:
        """Makes `sort` known, as the half of its workspaces that holds the result."""
        rows, _ = self._sides(sort.axes)
        with self._builder.at(sort.op.location):
            lines = 1 if rows is None else self._scalars.index(cursor.lengths[rows])
            cursor.values[sort] = self._builder.index(self._long_sort(sort).merge(lines, self._layout.steps[sort.axis]))

    def _named(self, value: SSAValue, node: TileNode) -> SSAValue:
        if not isinstance(node, Scalar):
            value.name_hint = value.name_hint or self._names[node]
        return value

    def _emit(self, node: TileNode, cursor: Cursor) -> SSAValue:
        match node:
            case Map():
                return self._map(node, cursor)
            case Read():
                return self._load(node, cursor)
            case CheckedIndex():
                ins = [cursor.values[node.operands[0]], self._scalars.value(node.limit)]
                name = {pto.REPORTED_AS: StringAttr(node.reported_name)}
                return self._builder.compute(
                    pto.TCheckIndicesOp, ins, self._allocate(node.type, node.axes, cursor), name
                )
            case ArgReduce():
                return self._position(node, cursor)
            case Reduce():
                return self._reduction(node, cursor)
            case Scan():
                return self._scan(node, cursor)
            case Sort():
                axes = node.axes | ({node.ranks} & self._layout.columns)
                values, self._companions[node] = self._sorted(node, axes, cursor, cursor)
                return values
            case Ranked():
                return self._ranked(node, cursor)
            case Ramp():
                return self._ramp(node, cursor)
            case _:
                assert isinstance(node, Scalar)
                return self._scalar(node)

    def _scalar(self, node: Scalar) -> SSAValue:
        if not isinstance(node.value, SSAValue):
            return self._builder.constant(node.value, node.type.signless)
        value = self._scalars.copy(node.value)
        is_byte_of_bool = value.type == i1 and node.type is U8
        return self._builder.insert(arith.ExtUIOp(value, i8)).result if is_byte_of_bool else value

    def _map(self, node: Map, cursor: Cursor) -> SSAValue:
        first, values, sides = node.operands[0], [cursor.values[x] for x in node.operands], self._sides(node.axes)
        is_copy = isinstance(node.function, Identity) and not isinstance(first, Scalar)
        if is_copy and self._sides(first.axes) == sides:
            return values[0]
        inputs = [
            pto.Input(value, pto.Access.MASK if x.type is BOOL else self._access(x, sides))
            for x, value in zip(node.operands, values, strict=True)
        ]
        result = self._allocate(node.type, node.axes, cursor)
        if node.scalar_pipe:
            self._builder.insert(pto.TApplyOp(node.function, values, result, scalar_pipe=True))
        else:
            op = self._builder.insert(pto.elementwise(node.function, inputs, result))
            if node.leeway is not None and self._for_chip:
                op.allow(node.leeway)
        return result

    def _access(self, operand: TileNode, sides: tuple[Axis | None, Axis | None]) -> pto.Access:
        if isinstance(operand, Scalar):
            return pto.Access.SCALAR
        rows, columns = self._sides(operand.axes)
        return pto.Access.broadcasting(rows != sides[0], columns != sides[1])

    def _apply(self, function: Function, values: Sequence[SSAValue], result: SSAValue) -> SSAValue:
        """For operands that are scalars, or tiles of the result's shape."""
        forms = [pto.Access.ELEMENT if isinstance(v.type, pto.TileType) else pto.Access.SCALAR for v in values]
        forms[: function.conditions] = [pto.Access.MASK] * function.conditions
        self._builder.insert(pto.elementwise(function, list(map(pto.Input, values, forms)), result))
        return result

    def _filled(self, value: float, type: ElementType, axes: Axes, cursor: Cursor) -> SSAValue:
        return self._apply(
            Identity(), [self._builder.constant(value, type.signless)], self._allocate(type, axes, cursor)
        )

    def _position(self, node: ArgReduce, cursor: Cursor) -> SSAValue:
        (operand,) = node.operands
        if node.axis not in (sides := self._sides(operand.axes)):
            return self._filled(0, I32, node.axes, cursor)
        op = _SEARCHES[node.function][sides.index(node.axis)]
        return self._builder.compute(op, [cursor.values[operand]], self._allocate(I32, node.axes, cursor))

    def _reduction(self, node: Reduce, cursor: Cursor) -> SSAValue:
        (operand,) = node.operands
        sides = self._sides(operand.axes)
        if node.axis not in sides:
            return cursor.values[operand]
        result = self._allocate(operand.type, node.axes, cursor)
        self._builder.insert(pto.reduction(node.function, sides.index(node.axis), cursor.values[operand], result))
        return result

    def _scan(self, node: Scan, cursor: Cursor) -> SSAValue:
        b, sides, carry = self._builder, self._sides(node.axes), cursor.carries.get(node)
        ins = [cursor.values[node.operands[0]], *([] if carry is None else [carry])]
        if node.axis not in sides and carry is None:
            return ins[0]
        result, last = self._allocate(node.type, node.axes, cursor), [b.index(0)] * 2
        if node.axis in sides:
            is_scalar = self._chip is not None and not self._chip.has(node.function, node.type)
            op = pto.scan_op(node.function, side := sides.index(node.axis))
            b.compute(op, ins, result, {"scalar_pipe": UnitAttr()} if is_scalar else None)
            last[side] = self._scalars.value(cursor.lengths[node.axis] - 1)
        else:
            self._apply(node.function, ins, result)
        if carry is not None:
            b.compute(pto.TExtractOp, [result, *last], carry)
        return result

    def _sorted(self, sort: Sort, axes: Axes, results: Cursor, cursor: Cursor) -> tuple[SSAValue, SSAValue]:
        """Sorts the tile at `cursor`, into tiles over `axes` that are as large as `results` says."""
        values, positions = (self._allocate(type, axes, results, row_major=True) for type in (sort.type, I32))
        source = self._row_major(cursor.values[sort.operands[0]], sort.operands[0], cursor)
        self._builder.insert(pto.TRowSortOp.of(source, values, positions, sort.descending))
        return values, positions

    def _ranked(self, node: Ranked, cursor: Cursor) -> SSAValue:
        sort = cast(Sort, node.operands[0])
        if isinstance((known := cursor.values[sort]).type, pto.TileType):
            return self._companions[sort] if node.is_position else known
        tile, start = self._allocate(node.type, node.axes, cursor, row_major=True), cursor.starts.get(sort.ranks, ZERO)
        return self._long_sort(sort).load(tile, node.is_position, known, self._scalars.index(start))

    def _long_sort(self, sort: Sort) -> LongSort:
        b, index, spill = self._builder, self._scalars.index, self._spills[sort]
        values, positions = (b.moved(pointer, index(origin)) for pointer, origin in map(self._base_of, spill.buffers))
        return LongSort(
            b, spill, (values, positions), index(sort.axis.extent), index(sort.ranks.extent), sort.descending
        )

    def _ramp(self, node: Ramp, cursor: Cursor) -> SSAValue:
        def integer(value: Index) -> SSAValue:
            if value.constant is not None:
                return self._builder.constant(value.constant, node.type.signless)
            return self._integer(self._scalars.value(value), node.type)

        def scaled(axis: Axis) -> SSAValue:
            count, step = self._counts[axis, node.type], node.index.coefficient(axis)
            return count if step == ONE else self._apply(Mul(), [count, integer(step)], tile(Axes([axis])))

        def tile(axes: Axes) -> SSAValue:
            return self._allocate(node.type, axes, cursor)

        first = integer(cursor.at_start(node.index))
        axes = [axis for axis in self._sides(node.axes) if axis is not None]
        if not axes:
            return self._apply(Identity(), [first], tile(node.axes))
        line = self._apply(Add(), [scaled(axes[-1]), first], tile(Axes(axes[-1:])))
        if len(axes) == 1:
            return line
        inputs = [pto.Input(scaled(axes[0]), pto.Access.PER_ROW), pto.Input(line, pto.Access.PER_COLUMN)]
        return self._builder.insert(pto.elementwise(Add(), inputs, tile(node.axes))).dst

    def _integer(self, index: SSAValue, type: ElementType) -> SSAValue:
        return self._builder.insert(arith.IndexCastOp(index, type.signless)).result

    def _storable(self, write: Write, cursor: Cursor) -> SSAValue:
        node = write.value
        tile = cursor.values[node]
        with self._builder.at(write.store.op.location):
            return self._row_major(tile, node, cursor) if self._is_scattered(write.access, node.axes) else tile

    def _row_major(self, tile: SSAValue, node: TileNode, cursor: Cursor) -> SSAValue:
        if pto.tile_of(tile).is_row_major:
            return tile
        return self._apply(Identity(), [tile], self._allocate(node.type, node.axes, cursor, row_major=True))

    def _is_scattered(self, access: GlobalAccess, axes: Axes) -> bool:
        """Whether a chip must copy this tile row by row, even if it has one column."""
        rows, _ = self._sides(axes)
        if rows is None or access.moves_elements:
            return False
        return rows in access.data_axes or (self._for_chip and access.address.coefficient(rows) != ONE)

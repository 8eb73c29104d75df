"""Expands loads and stores into copies that a chip has: aligned lines of contiguous elements, a positive gap apart."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

from xdsl.dialects import scf
from xdsl.ir import Block, Region, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects import pto
from ptoc.dialects.building import Builder, Index, folded
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.primitives import Add
from ptoc.dialects.elements.types import U16, U32
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import BLOCK_BYTES, PORTABLE, tile_of
from ptoc.dialects.pto.analysis.flow import origins, source_of
from ptoc.dialects.pto.analysis.linear import SYMBOLIC, Symbolic
from ptoc.dialects.pto.analysis.ranges import range_of
from ptoc.dialects.pto.analysis.windows import TransferWindow, joined, window_of
from ptoc.dialects.pto.chips.table import ATOMIC_TYPES
from ptoc.dialects.pto.handles import N, Numbers
from ptoc.dialects.pto.hardware import MAX_COPY_GAP_BYTES, MAX_COPY_ROWS
from ptoc.lowering.ascend.legalise.evaluation import move
from ptoc.lowering.ascend.legalise.site import Site, TileFacts
from ptoc.lowering.ascend.legalise.strips import strip_shape, strips
from ptoc.lowering.ascend.legalise.views import TileSlice, is_multiple

_GATHERED_AT_ONCE = 256


def is_one_copy(handles: TileFacts, op: pto.TransferOp) -> bool:
    """Whether a transfer that may be one instruction certainly is, whatever values its strides take."""
    tile = tile_of(op.tile)
    if op.IS_LOAD and not is_multiple(tile.shape[tile.is_row_major], tile.element):
        return False
    if (window := window_of(op, SYMBOLIC)) is None:
        _require_plain_origins(op)
        return True
    rows, columns = (size if n is None else n for n, size in zip(handles.known_valid(op.tile), tile.shape, strict=True))
    count, length = (rows, columns) if tile.is_row_major else (columns, rows)
    across, along = (window.rows[0], window.columns) if tile.is_row_major else (window.columns, window.rows[0])
    is_contiguous = 1 in (length, along.size, along.stride)
    return is_contiguous and (1 in (count, across.size) or _has_gap(op, window, across.stride, length))


def expand_transfer(op: pto.TransferOp, site: Site) -> None:
    build, view = site.builder, site.view(op.tile)
    if op.combination == Add() and view.element in (U16, U32):
        view = site.retyped(view, ElementType.integer(view.element.bits))  # a sum wraps alike
    if op.is_atomic and view.element not in ATOMIC_TYPES:
        what = f"add {view.element} to" if op.combination == Add() else f"compare {view.element} with"
        raise error_at(op, f"unsupported: {site.chip.name} cannot {what} global memory atomically")
    if view.is_empty:
        return
    if (window := window_of(op, Numbers.built_by(build))) is None:
        _through_whole_tile(site, op, view)
        return
    start = window.offset
    copies, (*outer, inner) = _Copies(site, op, window), joined(window.rows)
    if not outer or (isinstance(inner.size, int) and view.bound[0] <= inner.size):
        copies.rectangle(view, start, inner.stride, window.columns.stride)
        return
    run = build.maximum(inner.size, 1)
    with build.loop(0, view.valid[0], run) as row:
        number = build.div(row, run)
        for axis in reversed(outer):
            size = build.maximum(axis.size, 1)
            start, number = build.add(start, build.mul(build.rem(number, size), axis.stride)), build.div(number, size)
        bound = min(view.bound[0], run) if isinstance(run, int) else view.bound[0], view.bound[1]
        rows = site.part(view, (row, 0), bound, (build.minimum(build.sub(view.valid[0], row), run), view.valid[1]))
        copies.rectangle(rows, start, inner.stride, window.columns.stride)


def expand_store_scalar(op: pto.StoreScalarOp, site: Site) -> None:
    """Through a tile: the scalar pipe's own store goes by cache lines, and would undo other cores' stores."""
    if pto.Space.VEC not in pto.core_of(op).memories:
        raise error_at(op, f"unsupported: {op.name} on the cube core; store the value from a vector function")
    build, element = site.builder, pto.pointer_of(op.memory).element
    cell = site.scratch(element, (1, 1), (1, 1)).root
    build.insert(pto.TSetValOp(build.index(0), op.value, cell))
    build.insert(pto.TStoreOp([cell], _window(build, op.memory, op.offset, (1, 1), 1)))


@dataclass(frozen=True)
class _Copies:
    """The copies for one transfer. Element (i, j) of a view is at `start + i * down + j * across` from the pointer."""

    site: Site
    op: pto.TransferOp
    window: TransferWindow[SSAValue]

    def rectangle(self, view: TileSlice, start: Index, down: Index, across: Index) -> None:
        build = self.site.builder
        if not view.is_row_major:
            view, down, across = view.transposed, across, down
        # A load overwrites each row up to the end of a block, which may belong to the rest of a larger tile.
        spills = self.op.IS_LOAD and not view.owns_padding and not is_multiple(view.shape[1], view.element)
        if spills or not view.is_aligned:
            with strips(self.site, view, strip_shape(view.bound, self.site.limit)) as strip:
                staged = self.site.scratch_like(part := strip.of(self.site, view))
                for _ in self._staging(part, staged):
                    self.rectangle(staged, _moved(build, start, strip.origin, (down, across)), down, across)
            return
        for is_contiguous in _either(build, view.bound[1] == 1 or build.compare("eq", across, 1)):
            if is_contiguous:
                self._lines(view, start, down)
            else:
                self._gather(view, start, down, across)

    def _staging(self, view: TileSlice, staged: TileSlice) -> Iterator[None]:
        """Moves `view` to `staged` before the store in the loop's body, or back after the load."""
        if not self.op.IS_LOAD:
            move(self.site, view, staged)
        yield
        if self.op.IS_LOAD:
            move(self.site, staged, view)

    def _lines(self, view: TileSlice, start: Index, down: Index) -> None:
        site, build, columns = self.site, self.site.builder, view.valid[1]
        has_gap: bool | SSAValue = view.bound[0] == 1 or _has_gap(self.op, self.window, down, columns)
        if not has_gap:
            longest = MAX_COPY_GAP_BYTES // view.element.size
            has_gap = build.both(build.compare("sge", down, columns), build.compare("sle", down, longest))
        for is_one_block in _either(build, has_gap):
            with strips(site, view, (MAX_COPY_ROWS if is_one_block else 1, view.bound[1])) as strip:
                part, offset = strip.of(site, view), build.add(start, build.mul(strip.origin[0], down))
                stride = down if strip.bound[0] > 1 else strip.bound[1]
                window = _window(build, self.window.view.pointer, offset, part.valid, stride)
                tile = site.handle(part, (strip.bound[0], part.shape[1]))
                source, dst = (window, tile) if self.op.IS_LOAD else (tile, window)
                build.insert(type(self.op)([source], dst, self.op.attributes))

    def _gather(self, view: TileSlice, start: Index, down: Index, across: Index) -> None:
        """A copy has no stride along a row, so each row travels as a column of rows of one element."""
        site = self.site
        most = min(-(-(site.limit or _GATHERED_AT_ONCE) // BLOCK_BYTES) * BLOCK_BYTES, _GATHERED_AT_ONCE)
        with strips(site, view, (1, most)) as strip:
            column = strip.of(site, view).transposed
            staged = site.scratch_like(column)
            for _ in self._staging(column, staged):
                self._lines(staged, _moved(site.builder, start, strip.origin, (down, across)), across)


def _has_gap(op: pto.TransferOp, window: TransferWindow[N], stride: Symbolic | int, length: Index) -> bool:
    """Whether lines of `length`, `stride` apart, certainly follow each other as a copy needs."""
    if not isinstance(stride, int):
        # The runtime packs the arguments of a tiled function if their strides would not do.
        return _is_dense(window.view, stride) or pto.has_mark(op, PORTABLE)
    if stride * tile_of(op.tile).element.size > MAX_COPY_GAP_BYTES:
        return False
    return range_of(length).high <= stride or (not isinstance(length, int) and _is_dense(window.view, stride))


def _is_dense(view: pto.MakeTensorViewOp, stride: Symbolic | int) -> bool:
    """Whether `stride` spans the view's contiguous axis, so that no line of a window can be longer."""
    sizes = [folded(size) for size, step in zip(view.shape, view.strides, strict=True) if folded(step) == 1]
    if not sizes or sizes[-1] is stride:
        return bool(sizes)
    return isinstance(sizes[-1], int) and isinstance(stride, int) and sizes[-1] <= stride


def _require_plain_origins(op: pto.TransferOp) -> None:
    """The strides of a parameter's view are its caller's duty. Those of a view that may take its place are unknown."""
    pending, seen, is_row_major = [op.window], {op.window}, tile_of(op.tile).is_row_major
    while pending:
        made = (value := pending.pop()).owner
        if isinstance(made, pto.MakeTensorViewOp):
            *_, down, across = (0, *map(folded, made.strides))
            lines, along = (down, across) if is_row_major or len(made.strides) == 1 else (across, down)
            if along != 1 or not (len(made.strides) == 1 or _is_dense(made, lines)):
                raise error_at(
                    op,
                    f"unsupported: the window of this {op.name} is either a view that the function was given, or one "
                    "with strides that a chip's copy cannot follow; pass a pointer instead, and make the view here",
                )
        sources = set(origins(value)) if (source := source_of(value)) is None else {source}
        pending += sources - seen
        seen |= sources


def _through_whole_tile(site: Site, op: pto.TransferOp, view: TileSlice) -> None:
    _require_plain_origins(op)
    staged = site.scratch_like(view) if view.is_row_major else site.scratch_like(view.transposed).transposed
    if op.IS_LOAD:
        site.builder.insert(pto.TLoadOp([op.window], site.handle(staged)))
        move(site, staged, view)
    else:
        move(site, view, staged)
        site.builder.insert(pto.TStoreOp([site.handle(staged)], op.window, op.attributes))


def _window(build: Builder, pointer: SSAValue, offset: Index, shape: Sequence[Index], stride: Index) -> SSAValue:
    if folded(offset) != 0:
        pointer = build.insert(pto.AddPtrOp(pointer, build.index(offset))).result
    sizes = [build.index(size) for size in shape]
    view = build.insert(pto.MakeTensorViewOp(pointer, sizes, [build.index(stride), build.index(1)])).result
    return build.insert(pto.PartitionViewOp(view, [build.index(0)] * 2, sizes)).result


def _moved(build: Builder, start: Index, steps: Sequence[Index], strides: Sequence[Index]) -> Index:
    return reduce(build.add, map(build.mul, steps, strides), start)


def _either(build: Builder, condition: bool | SSAValue) -> Iterator[bool]:
    """Runs the loop's body for each value that `condition` can have, inside the matching branch."""
    if isinstance(condition, bool):
        yield condition
        return
    ends = scf.YieldOp(), scf.YieldOp()
    build.insert(scf.IfOp(condition, [], Region(Block([ends[0]])), Region(Block([ends[1]]))))
    for holds, end in zip((True, False), ends, strict=True):
        with build.inside(InsertPoint.before(end)):
            yield holds

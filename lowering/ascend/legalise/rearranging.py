"""Counts, gathers, scatters and transposes on the vector pipe, for tiles of any layout and of up to 32 bits.

An index from data is clamped before an instruction sees it. The clamp is marked, for the simulator to stop there.
"""

from collections.abc import Generator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from functools import singledispatch

from xdsl.dialects import arith
from xdsl.dialects.builtin import StringAttr, UnitAttr
from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import Index, constant_of
from ptoc.dialects.checks import INDEX_ATTRIBUTE, UNSIGNED_ATTRIBUTE
from ptoc.dialects.elements import Cast, Constant, ElementType, Operand, RoundMode
from ptoc.dialects.elements.primitives import Maximum, Minimum, eq, where
from ptoc.dialects.elements.types import F16, F32, I16, I32, I64, U8
from ptoc.dialects.pto import BLOCK_BYTES, Access, tile_of
from ptoc.dialects.pto.analysis.places import Places
from ptoc.dialects.pto.analysis.ranges import range_of
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.chips.rearranging import (
    MAX_HALVES_GATHERED_FROM,
    MAX_TRANSPOSED_EXTENT,
    TRANSPOSED_ROWS,
    is_dense,
)
from ptoc.dialects.pto.expectations import exceeds
from ptoc.lowering.ascend.legalise.elementwise import fill
from ptoc.lowering.ascend.legalise.instructions import give_scratch, instruction
from ptoc.lowering.ascend.legalise.permutes import as_carrier, as_element, count, gather, positions
from ptoc.lowering.ascend.legalise.scalar_loops import counting
from ptoc.lowering.ascend.legalise.site import Site
from ptoc.lowering.ascend.legalise.strips import Strip, strip_shape, strips
from ptoc.lowering.ascend.legalise.views import Shape, TileSlice, padded

_MOST_BYTES_WIDENED = 16 << 10
"""A gather needs all of its source at once, so a source of bytes is widened whole."""


@singledispatch
def suits_entry(op: pto.IrregularOp, places: Places) -> bool:
    """Whether the legaliser's entry for `op` can take it. If not, its expansion is used."""
    return True


@suits_entry.register
def _is_narrow(op: pto.TTransOp, places: Places) -> bool:
    return tile_of(op.dst).element.bits < 64


@suits_entry.register
def _picks_within_rows(op: pto.PatternOp, places: Places) -> bool:
    return tile_of(op.dst).element.bits < 64 and op.axis == 1


@suits_entry.register
def _counts_integers(op: pto.TCiOp, places: Places) -> bool:
    return tile_of(op.dst).element.is_integer


@suits_entry.register
def _has_narrow_limit(op: pto.TCheckIndicesOp, places: Places) -> bool:
    return tile_of(op.dst).element.highest <= I32.highest or range_of(op.ins[1]).high <= I32.highest


@suits_entry.register
def _has_plain_source(op: pto.TGatherOp, places: Places) -> bool:
    source = tile_of(op.ins[0])
    most = {1: _MOST_BYTES_WIDENED, 2: MAX_HALVES_GATHERED_FROM, 4: I32.highest, 8: 0}[source.element.size]
    has_indices = not any(map(exceeds, tile_of(op.dst).valid, tile_of(op.indices).shape))
    return has_indices and source.rows * source.cols <= most and _is_plain(op.ins[0], places)


@suits_entry.register
def _has_plain_destination(op: pto.TScatterOp, places: Places) -> bool:
    dst = tile_of(op.dst)
    most = {4: I32.highest, 8: 0}.get(dst.element.size, I16.highest)
    return dst.rows * dst.cols <= most and dst.bytes % BLOCK_BYTES == 0 and _is_plain(op.dst, places)


def _is_plain(tile: SSAValue, places: Places) -> bool:
    """Whether an instruction can take all of a tile as one run of elements."""
    own = tile_of(tile).pitch * tile_of(tile).element.size
    found = places.of(tile)
    return is_dense(tile, places) and all(p.is_aligned and (p.pitch == own or not p.is_carried) for p in found)


def expand_count(op: pto.TCiOp, site: Site) -> None:
    build, view = site.builder, site.view(op.dst)
    row, element = site.part(view, (0, 0), (1, view.bound[1]), (1, view.valid[1])), view.element
    if row.is_empty:
        return
    start = TileBuilder(build.point, build.location).signless(op.ins[0])
    with _in_strips(site, row) as strip:
        part, distance = strip.of(site, row), build.mul(strip.origin[1], op.step)
        if element.bits in (16, 32):
            with _aligned(site, site.retyped(part, ElementType.integer(element.bits))) as result:
                first = (
                    start
                    if distance == 0
                    else build.insert(arith.AddiOp(start, as_element(build, distance, element))).result
                )
                count(site, first, op.step, result)
        else:
            count(site, as_element(build, distance, I32), op.step, distances := site.scratch_like(part, I32))
            total = Cast(element)(Operand(0, I32)) + Operand(1, element)
            fill(site, total, [(distances, Access.ELEMENT), (start, Access.SCALAR)], part)


def expand_check_indices(op: pto.TCheckIndicesOp, site: Site) -> None:
    indices, dst = site.view(op.ins[0]), site.view(op.dst)
    if not dst.is_row_major:
        indices, dst = indices.transposed, dst.transposed
    if dst.is_empty:
        return
    with _in_strips(site, dst) as strip:
        part = strip.of(site, dst)
        if part.element.bits == 32 and part.suits_vectors:
            _clamp(site, op, strip.of(site, indices), op.ins[1], site.retyped(part, I32))
        else:
            _convert(site, _clamped(site, op, strip.of(site, indices), op.ins[1]), part)


def expand_gather(op: pto.TGatherOp, site: Site) -> None:
    source, indices, dst = _all_of(site, op.ins[0]), site.view(op.indices), site.view(op.dst)
    if not dst.is_row_major:
        indices, dst = indices.transposed, dst.transposed
    if dst.is_empty:
        return
    limit, source = source.shape[0] * source.shape[1], _readable(site, source)
    with _in_strips(site, dst) as strip, _aligned(site, strip.of(site, dst)) as result:
        gather(site, source, _clamped(site, op, strip.of(site, indices), limit), result)


def expand_scatter(op: pto.TScatterOp, site: Site) -> None:
    """On the scalar pipe, since A3 has no scatter and that of A5 takes duplicates in any order."""
    source, indices, dst = site.view(op.ins[0]), site.view(op.indices), _all_of(site, op.dst)
    fill(site, Constant(0, dst.element), [], dst)
    if source.is_empty:
        return
    if not source.suits_vectors:
        _convert(site, source, source := site.scratch_like(source))
    # The instruction clears its destination, so it cannot work in strips. The clamp can.
    safe = site.scratch_like(source, I32 if dst.element.bits == 32 else I16)
    with strips(site, safe, strip_shape(safe.bound, site.limit)) as strip:
        given, limit = strip.of(site, indices), dst.shape[0] * dst.shape[1]
        if safe.element is I32:
            _clamp(site, op, given, limit, strip.of(site, safe))
        else:
            _convert(site, _clamped(site, op, given, limit), strip.of(site, safe))
    ins, target = [site.handle(source), site.handle(safe)], site.handle(dst)
    if any(map(exceeds, source.bound, dst.shape)):  # PTOAS refuses that where the types show it
        target = site.builder.insert(
            pto.TReshapeOp(target, tile_of(target).replace(valid_rows=None, valid_cols=None).type)
        ).result
    site.builder.insert(pto.TScatterOp(ins, target, {"cleared": UnitAttr()}))


def expand_gather_pattern(op: pto.TGatherPatternOp, site: Site) -> None:
    build, dst, pattern = site.builder, site.view(op.dst), op.pattern
    source = site.retyped(site.view(op.ins[0]), dst.element)
    if dst.is_empty:
        return
    with _in_strips(site, dst, per_element=pattern.step) as strip:
        (row, column), (height, most), (rows, columns) = strip
        width = padded(most, _moved_as(dst))
        read = build.maximum(build.add(build.mul(build.sub(columns, 1), pattern.step), pattern.first + 1), 0)
        start = build.mul(column, pattern.step)
        has_room = _rounded_up(dst.bound[1], width) * pattern.step <= source.shape[1]
        needed = site.part(source, (row, start), (height, (most - 1) * pattern.step + pattern.first + 1), (rows, read))
        spread = _padded(site, needed, (height, width * pattern.step), rows, has_room)
        part = strip.of(site, dst)
        is_packed = part.valid[1] == width and (height == 1 or part.pitch == width * part.element.size)
        with _aligned(site, part, None if is_packed else (height, width)) as result:
            dense = as_carrier(site, result.resized((rows, width)))
            build.insert(pto.TGatherPatternOp.of(_stated(site, spread), _stated(site, dense, (height, width)), pattern))


def expand_scatter_pattern(op: pto.TScatterPatternOp, site: Site) -> None:
    """A gather from each row of the source, to which a block of zeros is added for the places in between."""
    build, source, dst, pattern = site.builder, site.view(op.ins[0]), site.view(op.dst), op.pattern
    fill(site, Constant(0, dst.element), [], dst)
    if source.is_empty:
        return
    with _in_strips(site, source, per_element=pattern.step) as strip:
        (top, left), (height, most), (rows, columns) = strip
        carrier = _moved_as(source)
        zero_at = padded(most, carrier)
        staged = site.scratch(carrier, (height, zero_at + 1), (rows, zero_at + 1))
        fill(site, Constant(0, carrier), [], site.part(staged, (0, zero_at), (height, 1), (rows, 1)))
        _move(site, strip.of(site, source), site.part(staged, (0, 0), strip.bound, strip.valid))
        skipped = pattern.step - pattern.first - 1
        length = build.maximum(build.sub(build.mul(columns, pattern.step), skipped), 0)
        counted = positions(site, 0, most * pattern.step - skipped, length)
        column, table = Operand(0, I32), site.scratch_like(counted)
        own = Cast(I32, RoundMode.FLOOR, saturate=True)(Cast(F32)(column) * (1 / pattern.step))
        choice = where(eq(column - own * pattern.step, pattern.first), own, zero_at)
        fill(site, choice, [(counted, Access.ELEMENT)], table)
        with counting(build, rows) as row:
            line = site.part(staged, (row, 0), (1, zero_at + 1), (1, zero_at + 1))
            origin = build.add(top, row), build.mul(left, pattern.step)
            with _aligned(site, site.part(dst, origin, table.bound, table.valid)) as result:
                gather(site, line, table, result)


def expand_transpose(op: pto.TTransOp, site: Site) -> None:
    build, source, dst = site.builder, site.view(op.ins[0]), site.view(op.dst)
    whole, (height, width) = source, map(min, source.bound, dst.shape[::-1])
    rows, columns = (
        extent if most <= size else build.minimum(extent, size)
        for extent, most, size in zip(source.valid, source.bound, (height, width), strict=True)
    )
    source = site.part(source, (0, 0), (height, width), (rows, columns))
    dst = site.part(dst.resized((columns, rows)), (0, 0), (width, height), (columns, rows))
    if source.is_empty:
        return
    if source.is_row_major != dst.is_row_major:
        return _convert(site, source.transposed, dst)
    if not source.is_row_major:
        whole, source, dst = whole.transposed, source.transposed, dst.transposed
    lanes = BLOCK_BYTES // _moved_as(source).size
    shape = _transposed_strip(source.bound, site.limit)
    with strips(site, source, shape) as strip:
        block = _rounded_up(strip.bound[0], TRANSPOSED_ROWS), _rounded_up(strip.bound[1], lanes)
        has_room = not any(map(exceeds, map(_rounded_up, source.bound, block), whole.shape))
        given = _padded(site, strip.of(site, source), block, block[0], has_room)
        part, turned_block = strip.of(site, dst.transposed).transposed, (block[1], block[0])
        is_whole = strip.valid == block and (part.pitch or 1) % (TRANSPOSED_ROWS * part.element.size) == 0
        with _aligned(site, part, None if is_whole else turned_block) as result:
            turned = as_carrier(site, result.resized(turned_block))
            give_scratch(site, build.insert(pto.TTransOp([_stated(site, given)], _stated(site, turned, turned_block))))


def _transposed_strip(bound: Shape, limit: int | None) -> Shape:
    """Both extents of a strip are multiples of 32, so that it starts on a block in either tile."""
    longest = MAX_TRANSPOSED_EXTENT // BLOCK_BYTES * BLOCK_BYTES
    rows, columns = (min(extent, longest) for extent in bound)
    while limit is not None and rows * columns > limit and max(rows, columns) > BLOCK_BYTES:
        half = _rounded_up(max(rows, columns) // 2, BLOCK_BYTES)
        rows, columns = (half, columns) if rows > columns else (rows, half)
    return rows, columns


def _rounded_up(extent: int, unit: int) -> int:
    return extent + -extent % unit


def _in_strips(site: Site, region: TileSlice, per_element: int = 1) -> AbstractContextManager[Strip]:
    return strips(site, region, strip_shape(region.bound, site.limit and max(site.limit // per_element, 1)))


def _stated(site: Site, view: TileSlice, shape: Shape | None = None) -> SSAValue:
    """A handle whose type shows each valid extent that is known. A kernel's own may have a `?` for a constant."""
    handle = site.handle(view, shape)
    if tile_of(handle).valid == tuple(map(constant_of, view.valid)):
        return handle
    return TileBuilder(site.builder.point, site.builder.location).subview(
        handle, (0, 0), tile_of(handle).shape, view.valid
    )


def _all_of(site: Site, tile: SSAValue) -> TileSlice:
    """Every element, in rows that are in storage order."""
    view = site.view(tile)
    view = view.resized(view.shape)
    return view if view.is_row_major else view.transposed


def _convert(site: Site, source: TileSlice, dst: TileSlice) -> None:
    """For values that both types hold. The chip's narrowing casts saturate, so those are the cheap ones."""
    value = Operand(0, source.element)
    if source.element is not dst.element:
        value = Cast(dst.element, saturate=dst.element.bits < source.element.bits)(value)
    fill(site, value, [(source, Access.ELEMENT)], dst)


def _moved_as(view: TileSlice) -> ElementType:
    """A3 cannot gather bytes, so each travels as an f16, which holds it exactly."""
    return F16 if view.element.bits == 8 else view.element


def _move(site: Site, source: TileSlice, dst: TileSlice) -> None:
    """Copies bits, between two views of which one may be what the other is `_moved_as`."""
    if source.element.bits == dst.element.bits:
        _convert(site, site.retyped(source, dst.element), dst)
    elif dst.element.bits == 8:
        narrowed = site.chip.casts(F16, U8)[0](Operand(0, F16))
        fill(site, narrowed, [(source, Access.ELEMENT)], site.retyped(dst, U8))
    else:
        _convert(site, site.retyped(source, U8), dst)


def _readable(site: Site, source: TileSlice) -> TileSlice:
    if source.element.bits > 8:
        return source
    _move(site, source, widened := site.scratch_like(source, F16))
    return widened


def _padded(site: Site, source: TileSlice, shape: Shape, rows: Index, has_room: bool) -> TileSlice:
    """An instruction's operand of this shape, which starts with `source`. What it has besides is never used."""
    if not (has_room and source.suits_vectors and source.element.bits > 8):
        staged = site.scratch(_moved_as(source), shape, (rows, shape[1]))
        _move(site, source, site.part(staged, (0, 0), source.bound, source.valid))
        source = staged
    return as_carrier(site, replace(source, shape=shape, valid=(rows, shape[1])))


@contextmanager
def _aligned(site: Site, dst: TileSlice, overwritten: Shape | None = None) -> Generator[TileSlice]:
    """Where an instruction is to write `dst`: there if it can, and else in a new tile of at least `overwritten`."""
    if overwritten is None and dst.suits_vectors and dst.element.bits > 8:
        yield dst
        return
    result = site.scratch(_moved_as(dst), overwritten or dst.bound, overwritten or dst.valid)
    yield result
    _move(site, site.part(result, (0, 0), dst.bound, dst.valid), dst)


def _clamped(site: Site, op: pto.IndexingOp, indices: TileSlice, limit: Index) -> TileSlice:
    _clamp(site, op, indices, limit, safe := site.scratch_like(indices, I32))
    return safe


def _clamp(site: Site, op: pto.IndexingOp, indices: TileSlice, limit: Index, dst: TileSlice) -> None:
    """Writes the indices, brought into range, to an aligned view of i32."""
    build, element = site.builder, indices.element
    marks = {INDEX_ATTRIBUTE: StringAttr(op.reported_name)} | (
        {} if element.is_signed else {UNSIGNED_ATTRIBUTE: UnitAttr()}
    )
    if element.bits == 64:
        if not indices.suits_vectors:
            _convert(site, indices, indices := site.scratch_like(indices))
        narrowing = Cast(I32, RoundMode.NONE, saturate=True)
        instruction(site, narrowing, [(site.retyped(indices, I64), Access.ELEMENT)], dst).with_attributes(marks)
        indices = dst
    elif element.bits < 32 or not indices.suits_vectors:
        _convert(site, indices if element.bits < 32 else site.retyped(indices, I32), dst)
        indices = dst
    last = as_element(build, build.minimum(build.sub(limit, 1), int(I32.highest)), I32)
    inputs = [(site.retyped(indices, I32), Access.ELEMENT), (last, Access.SCALAR)]
    instruction(site, Minimum(), inputs, dst).with_attributes(marks)
    instruction(site, Maximum(), [(dst, Access.ELEMENT), (build.constant(0, I32.signless), Access.SCALAR)], dst)

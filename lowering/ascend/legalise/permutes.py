"""Writes the instructions that count and gather, and with them copies rows to any column."""

from dataclasses import replace

from xdsl.dialects import arith
from xdsl.dialects.builtin import BoolAttr
from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import Builder, Index, constant_of
from ptoc.dialects.elements import ElementType, Operand
from ptoc.dialects.elements.primitives import Add
from ptoc.dialects.elements.types import I32
from ptoc.dialects.pto import BLOCK_BYTES, Access
from ptoc.dialects.pto.chips.rearranging import MAX_HALVES_GATHERED_FROM
from ptoc.lowering.ascend.legalise.instructions import instruction
from ptoc.lowering.ascend.legalise.scalar_loops import counting, loop_over, write
from ptoc.lowering.ascend.legalise.site import Site
from ptoc.lowering.ascend.legalise.strips import runs
from ptoc.lowering.ascend.legalise.views import TileSlice, is_multiple


def as_element(build: Builder, value: Index, element: ElementType) -> SSAValue:
    if (known := constant_of(value)) is not None:
        return build.constant(known, element.signless)
    return build.insert(arith.IndexCastOp(build.index(value), element.signless)).result


def count(site: Site, start: SSAValue, step: int, dst: TileSlice) -> None:
    """Fills one aligned row of i16 or i32 with start, start + step and so on, for a step of 1 or -1."""
    build, element, most, length = site.builder, dst.element, dst.bound[1], dst.valid[1]
    if site.chip.lists(pto.TCiOp, element) and most > 1:
        build.insert(pto.TCiOp([start], site.handle(dst, dst.bound), {"descending": BoolAttr.from_bool(step < 0)}))
        return
    # The scalar pipe writes one block, and each vector instruction doubles what there is.
    done = BLOCK_BYTES // element.size
    with counting(build, build.minimum(length, done)) as column:
        value = build.insert(arith.AddiOp(start, as_element(build, build.mul(column, step), element))).result
        write(site, value, dst, 0, column)
    while done < most:
        bound, valid = (1, min(done, most - done)), (1, build.maximum(build.minimum(build.sub(length, done), done), 0))
        distance = build.constant(done * step, element.signless)
        inputs = [(site.part(dst, (0, 0), bound, valid), Access.ELEMENT), (distance, Access.SCALAR)]
        instruction(site, Add(), inputs, site.part(dst, (0, done), bound, valid))
        done *= 2


def positions(site: Site, start: Index, most: int, length: Index) -> TileSlice:
    """A new row of i32 that counts up from `start`."""
    table = site.scratch(I32, (1, most), (1, length))
    count(site, as_element(site.builder, start, I32), 1, table)
    return table


def gather(site: Site, source: TileSlice, indices: TileSlice, dst: TileSlice) -> None:
    """The views are aligned and row-major, the source is dense, and the indices are i32 that are in range."""
    source, dst = (as_carrier(site, view) for view in (source, dst))
    offsets = site.scratch(I32, dst.bound, dst.valid)
    ins = [site.handle(source), site.handle(indices, dst.bound), site.handle(offsets)]
    site.builder.insert(pto.TGatherOp(ins, site.handle(dst, dst.bound)))


def as_carrier(site: Site, view: TileSlice) -> TileSlice:
    """A view of 16 or 32 bits, in a type that the instructions which only move elements take."""
    is_listed = site.chip.lists(pto.TGatherOp, view.element)
    return view if is_listed else site.retyped(view, ElementType.integer(view.element.bits, signed=False))


def can_shift(site: Site, source: TileSlice, dst: TileSlice) -> bool:
    """Whether `shift` can copy between these views, which do not overlap, and is better than the scalar pipe."""
    return (
        not (source.is_aligned and dst.is_aligned)
        and dst.element.bits in (16, 32)
        and dst.bound[1] * dst.element.size > 2 * BLOCK_BYTES
        and dst.bound[1] + BLOCK_BYTES <= MAX_HALVES_GATHERED_FROM
        and all(
            view.is_row_major and view.pitch is not None and _has_aligned_root(site, view) for view in (source, dst)
        )
        and isinstance(first := source.origin[1], int)
        and (first + dst.bound[1]) * dst.element.size <= (source.pitch or 0)
    )


def shift(site: Site, source: TileSlice, dst: TileSlice) -> None:
    """Copies rows that start anywhere in a block. The scalar pipe fills each row up to the next one."""
    build, lanes, (rows, columns) = site.builder, BLOCK_BYTES // dst.element.size, dst.valid
    start, first = dst.origin[1], constant_of(source.origin[1]) or 0
    boundary = start if is_multiple(start, dst.element) else build.mul(build.ceil_div(start, lanes), lanes)
    head = build.minimum(build.sub(boundary, start), columns)
    if head != 0:
        ragged = site.part(dst, (0, 0), (dst.bound[0], lanes), (rows, head))
        loop_over(site, Operand(0, dst.element), [(source, Access.ELEMENT)], ragged)
    most, reach = dst.bound[1] - (constant_of(head) or 0), (1, first % lanes + dst.bound[1])
    source = replace(source, origin=(source.origin[0], first - first % lanes), is_aligned=True)
    dst = replace(dst, origin=(dst.origin[0], boundary), is_aligned=True, owns_padding=False)
    run = most if site.limit is None else max(site.limit // BLOCK_BYTES, 1) * BLOCK_BYTES
    with runs(build, build.sub(columns, head), most, run) as (column, length):
        table = positions(site, build.add(build.add(head, column), first % lanes), min(most, run), length)
        with counting(build, rows) as row:
            line = replace(
                source, origin=(build.add(source.origin[0], row), source.origin[1]), shape=reach, valid=reach
            )
            gather(site, line, table, site.part(dst, (row, column), table.bound, table.valid))


def _has_aligned_root(site: Site, view: TileSlice) -> bool:
    return (view.pitch or 0) % BLOCK_BYTES == 0 and all(place.is_aligned for place in site.handles.places.of(view.root))

"""Finds the position of an extreme: first the extreme itself, and then the first element that is equal to it."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr, f32, i32
from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import Index
from ptoc.dialects.elements import Constant, Expr, Operand
from ptoc.dialects.elements.primitives import convert, eq, maximum, minimum, ne, where
from ptoc.dialects.elements.types import F32, I32
from ptoc.dialects.pto import Access
from ptoc.dialects.pto.analysis.places import Overlap
from ptoc.dialects.pto.hardware import REPEAT_BYTES
from ptoc.lowering.ascend.legalise.elementwise import fill
from ptoc.lowering.ascend.legalise.evaluation import evaluate
from ptoc.lowering.ascend.legalise.instructions import give_scratch
from ptoc.lowering.ascend.legalise.reductions import reduce_natively, reduced_line
from ptoc.lowering.ascend.legalise.site import Site
from ptoc.lowering.ascend.legalise.strips import Strip, runs, strip_shape
from ptoc.lowering.ascend.legalise.views import TileSlice, padded

_NOWHERE = 2.0**24
"""Above any position, all of which f32 holds exactly."""


def expand_arg_reduction(op: pto.ArgReductionOp, site: Site) -> None:
    source, dst, axis = site.view(op.source), site.view(op.dst), op.AXIS
    if not source.is_row_major:
        source, dst, axis = source.transposed, dst.transposed, 1 - axis
    if dst.is_empty or source.valid[1 - axis] == 0:
        return
    extremes = reduced_line(site, maximum if op.FINDS_LARGEST else minimum, source, axis)
    # The results wait in one row, since dst may overlap the source.
    found = site.scratch_like(extremes, I32)
    if axis == 1:
        _search_rows(site, source, extremes, found, is_largest=op.FINDS_LARGEST)
    else:
        _search_columns(site, source, extremes, found)
    line = found.transposed if axis == 1 else found
    rows, columns = map(site.builder.minimum, line.valid, dst.valid)
    bound = min(line.bound[0], dst.bound[0]), min(line.bound[1], dst.bound[1])
    target = site.part(dst, (0, 0), bound, (rows, columns))
    fill(site, convert(Operand(0, I32), dst.element), [(line, Access.ELEMENT)], target)


def _search_columns(site: Site, source: TileSlice, extremes: TileSlice, found: TileSlice) -> None:
    """The rows are visited from the last, so that the first one that matches has the last word."""
    build, (_, width) = site.builder, strip_shape(found.bound, site.limit)
    with runs(build, source.valid[1], source.bound[1], width) as (column, count):
        strip = Strip((0, column), (1, width), (1, count))
        positions = strip.of(site, found)
        evaluate(site, Constant(0, I32), [], positions)
        with runs(build, source.valid[0], max(source.bound[0], 2), 1, backwards=True) as (row, _):
            line = site.part(source, (row, column), (1, width), (1, count))
            _mark(site, line, (strip.of(site, extremes), Access.ELEMENT), _number(site, row), positions)


def _search_rows(site: Site, source: TileSlice, extremes: TileSlice, found: TileSlice, *, is_largest: bool) -> None:
    """Each lane learns the first repeat in which it matches. The chip's instruction finds the first best lane.

    For a maximum the repeats are numbered downwards, so that it is the same instruction as the op.
    """
    build, sign = site.builder, -1 if is_largest else 1
    lanes = min(REPEAT_BYTES // F32.size, padded(max(source.bound[1], 1), source.element))
    height, _ = strip_shape((source.bound[0], lanes), site.limit)
    with runs(build, source.valid[0], source.bound[0], height) as (row, rows):

        def column(line: TileSlice) -> TileSlice:
            return site.part(line, (0, row), (1, height), (1, rows)).transposed

        marks = site.scratch(F32, (height, lanes), (rows, lanes))
        evaluate(site, Constant(sign * _NOWHERE, F32), [], marks)
        with runs(build, source.valid[1], source.bound[1], lanes, backwards=True) as (start, count):
            strip = Strip((row, start), (height, min(lanes, source.bound[1])), (rows, count))
            if not (part := strip.of(site, source)).is_empty:
                number = build.insert(arith.SIToFPOp(_number(site, build.mul(build.add(start, 1), sign)), f32)).result
                _mark(
                    site,
                    part,
                    (column(extremes), Access.PER_ROW),
                    number,
                    strip._replace(origin=(0, 0)).of(site, marks),
                )
        lane, best = (site.scratch(element, (1, height), (1, rows)).transposed for element in (I32, F32))
        search = (pto.TRowArgMaxOp if is_largest else pto.TRowArgMinOp)([site.handle(marks)], site.handle(lane))
        search.guarded = UnitAttr()
        give_scratch(site, build.insert(search))
        position, inputs = Operand(0, I32), [(lane, Access.ELEMENT)]
        if source.bound[1] > lanes:
            reduce_natively(site, maximum if is_largest else minimum, marks, best)
            first = Operand(1, F32) * sign
            position += convert(where(first < _NOWHERE, first - 1, 0), I32)
            inputs.append((best, Access.ELEMENT))
        evaluate(site, position, inputs, column(found))


def _mark(site: Site, part: TileSlice, extremes: tuple[TileSlice, Access], number: SSAValue, marks: TileSlice) -> None:
    """Writes `number` to `marks` where `part` has the extreme. That is a NaN if any element is."""
    value = convert(Operand(0, part.element), extremes[0].element)
    matches: Expr = eq(value, Operand(1, value.type))
    if part.element.is_float:
        matches |= ne(value, value)
    inputs = [(part, Access.ELEMENT), extremes, (number, Access.SCALAR), (marks, Access.ELEMENT)]
    evaluate(site, where(matches, Operand(2, marks.element), Operand(3, marks.element)), inputs, marks, Overlap.SAME)


def _number(site: Site, position: Index) -> SSAValue:
    return site.builder.insert(arith.IndexCastOp(site.builder.index(position), i32)).result

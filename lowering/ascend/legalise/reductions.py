"""Expands reductions: through a type that the chip can reduce, or else as a tree of elementwise steps."""

from functools import reduce

from ptoc.dialects import pto
from ptoc.dialects.elements import Constant, ElementType, Expr, Function, Operand
from ptoc.dialects.elements.primitives import Add, Mul, bitcast, convert, eq, where
from ptoc.dialects.elements.reductions import identity_of
from ptoc.dialects.elements.types import F32, I32, U32
from ptoc.dialects.pto import BLOCK_BYTES, Access
from ptoc.dialects.pto.analysis.places import Overlap
from ptoc.dialects.pto.hardware import REPEAT_BYTES
from ptoc.lowering.ascend.legalise.elementwise import fill
from ptoc.lowering.ascend.legalise.evaluation import evaluate
from ptoc.lowering.ascend.legalise.folding import folded
from ptoc.lowering.ascend.legalise.instructions import give_scratch
from ptoc.lowering.ascend.legalise.scalar_loops import loop_over
from ptoc.lowering.ascend.legalise.site import Site
from ptoc.lowering.ascend.legalise.strips import Strip, runs, strip_shape
from ptoc.lowering.ascend.legalise.views import TileSlice, padded


def expand_reduction(op: pto.ReductionOp, site: Site) -> None:
    _reduce(op, site, site.view(op.source))


def fold_reduction(op: pto.ReductionOp, site: Site, *, radix: int, is_instruction: bool) -> None:
    """Builds nothing if folding would not pay."""
    if (source := folded(op, site, radix)) is None:
        return
    if is_instruction:
        give_scratch(site, site.builder.insert(pto.reduction(op.function, op.axis, site.handle(source), op.dst)))
    else:
        _reduce(op, site, source)


def _reduce(op: pto.ReductionOp, site: Site, source: TileSlice) -> None:
    dst, axis = site.view(op.dst), op.axis
    if not source.is_row_major:
        source, dst, axis = source.transposed, dst.transposed, 1 - axis
    if dst.is_empty or source.valid[1 - axis] == 0:
        return
    # The results wait in one row, since dst may overlap the source, and a column is a row turned over.
    results = reduced_line(site, op.function, source, axis)
    line = results.transposed if axis == 1 else results
    target = site.part(dst, (0, 0), line.bound, line.valid)
    fill(site, convert(Operand(0, line.element), dst.element), [(line, Access.ELEMENT)], target)


def reduced_line(site: Site, function: Function, source: TileSlice, axis: int) -> TileSlice:
    """A new row with the result for each row, or each column, of a row-major source. Its type may be wider."""
    length, most = source.valid[1 - axis], source.bound[1 - axis]
    results = site.scratch(_carrier(function, source.element), (1, most), (1, length))
    (_reduce_rows if axis == 1 else _reduce_columns)(site, function, source, results)
    return results


def _carrier(function: Function, element: ElementType) -> ElementType:
    """The type to reduce in. Narrow integers wrap alike in i32, and keep their order in f32."""
    if element.bits >= 32:
        return element
    return I32 if element.is_integer and isinstance(function, Add | Mul) else F32


def _reduce_columns(site: Site, function: Function, source: TileSlice, results: TileSlice) -> None:
    _start(site, function, results, source.element)
    _, width = strip_shape(results.bound, site.limit)
    build = site.builder
    with (
        runs(build, source.valid[1], source.bound[1], width) as (column, count),
        build.loop(0, source.valid[0]) as row,
    ):
        totals = site.part(results, (0, column), (1, width), (1, count))
        _accumulate(site, function, totals, site.part(source, (row, column), (1, width), (1, count)))


def _reduce_rows(site: Site, function: Function, source: TileSlice, results: TileSlice) -> None:
    """Each row is reduced to one repeat, and that to a single value."""
    build, carrier = site.builder, results.element
    lanes = min(REPEAT_BYTES // carrier.size, 1 << (padded(source.bound[1], carrier) - 1).bit_length())
    height, _ = strip_shape((source.bound[0], lanes), site.limit)
    with runs(build, source.valid[0], source.bound[0], height) as (row, rows):
        totals = site.scratch(carrier, (height, lanes), (rows, lanes))
        _start(site, function, totals, source.element)
        with runs(build, source.valid[1], source.bound[1], lanes) as (column, count):
            strip = Strip((row, column), (height, min(lanes, source.bound[1])), (rows, count))
            if not (part := strip.of(site, source)).is_empty:
                _accumulate(site, function, strip._replace(origin=(0, 0)).of(site, totals), part)
        _reduce_repeats(site, function, totals, site.part(results, (0, row), (1, height), (1, rows)).transposed)


def _reduce_repeats(site: Site, function: Function, totals: TileSlice, column: TileSlice) -> None:
    (height, lanes), rows, carrier = totals.bound, totals.valid[0], totals.element
    if column.is_aligned and site.chip.reduces_rows(function, carrier):
        reduce_natively(site, function, totals, column)
        return
    if carrier in (I32, U32) and site.chip.reduces_rows(function, F32):
        _reduce_halves(site, function, totals, column)
        return

    def columns(start: int, count: int) -> TileSlice:
        return site.part(totals, (0, start), (height, count), (rows, count))

    while lanes > BLOCK_BYTES // carrier.size:
        lanes //= 2
        _accumulate(site, function, columns(0, lanes), columns(lanes, lanes))
    terms: list[Expr] = [Operand(lane, carrier) for lane in range(lanes)]
    loop_over(site, reduce(function, terms), [(columns(lane, 1), Access.ELEMENT) for lane in range(lanes)], column)


def reduce_natively(site: Site, function: Function, rows: TileSlice, column: TileSlice) -> None:
    give_scratch(site, site.builder.insert(pto.reduction(function, 1, site.handle(rows), site.handle(column))))


def _reduce_halves(site: Site, function: Function, totals: TileSlice, column: TileSlice) -> None:
    """Reduces the high and the low 16 bits of 32-bit integers apart. In f32 that is exact for a whole repeat."""
    terms, x = site.scratch_like(totals, F32), Operand(0, totals.element)
    highs, lows = (site.scratch_like(column.transposed, F32).transposed for _ in range(2))
    high, low = (convert(bitcast(half, I32), F32) for half in (x >> 16, bitcast(x, U32) << 16 >> 16))
    if not isinstance(function, Add):
        # Only the elements whose high half wins take part.
        low = where(eq(high, Operand(1, F32)), low, identity_of(function, F32))
    inputs = [(totals, Access.ELEMENT), (highs, Access.PER_ROW)]
    for count, (half, reduced) in enumerate([(high, highs), (low, lows)], start=1):
        evaluate(site, half, inputs[:count], terms)
        reduce_natively(site, function, terms, reduced)
    whole = (convert(Operand(0, F32), I32) << 16) + convert(Operand(1, F32), I32)
    evaluate(site, bitcast(whole, totals.element), [(highs, Access.ELEMENT), (lows, Access.ELEMENT)], column)


def _start(site: Site, function: Function, totals: TileSlice, element: ElementType) -> None:
    fill(site, Constant(identity_of(function, element), totals.element), [], totals)


def _accumulate(site: Site, function: Function, totals: TileSlice, terms: TileSlice) -> None:
    step = function(Operand(0, totals.element), convert(Operand(1, terms.element), totals.element))
    evaluate(site, step, [(totals, Access.ELEMENT), (terms, Access.ELEMENT)], totals, Overlap.SAME)

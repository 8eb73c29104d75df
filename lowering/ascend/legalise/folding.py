"""Shrinks the source of a reduction with elementwise instructions, which are several times faster than its own.

A step cuts the source into pieces along the reduced axis, and combines those. The reduction gets what is left.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Final, NamedTuple, TypeVar

from ptoc.dialects import pto
from ptoc.dialects.building import Index
from ptoc.dialects.elements import Function
from ptoc.dialects.elements.arithmetic import Identity
from ptoc.dialects.elements.primitives import Add, Mul
from ptoc.dialects.elements.reductions import identity_of
from ptoc.dialects.pto import BLOCK_BYTES, Access
from ptoc.dialects.pto.chips.rates import Rates
from ptoc.dialects.pto.hardware import REPEAT_BYTES
from ptoc.lowering.ascend.legalise.instructions import copy, instruction
from ptoc.lowering.ascend.legalise.site import Site
from ptoc.lowering.ascend.legalise.strips import runs
from ptoc.lowering.ascend.legalise.views import TileSlice

RADICES: Final = (2, 4, 8)
"""How many pieces the first step may make. More pieces take more calls, and less scratch."""

_LARGEST_ODD_RADIX: Final = 7
_DYNAMIC_RADIX: Final = 4
"""The least for an extent that is known only at run time, and may be far below its bound."""
_CONFLICTS: Final = 1.5
"""About half of the repeats of a step meet a bank conflict."""

_T = TypeVar("_T")


class _Step(NamedTuple):
    extent: int
    """What it leaves of the reduced axis."""
    pieces: int
    takes_neighbours: bool = False
    """Whether it combines neighbouring repeats of dense rows. That is one call for a piece, however many rows."""


def folded(op: pto.ReductionOp, site: Site, radix: int) -> TileSlice | None:
    """A smaller tile with the same reduction as the source of `op`, or None if making one would not pay."""
    source, function, axis = site.view(op.source), op.function, op.axis
    rounds_early = source.element.is_half and isinstance(function, Add | Mul)
    if rounds_early or source.is_empty or not source.suits_vectors or not site.chip.has(function, source.element):
        return None
    steps = [*(_row_steps if axis == 1 else _column_steps)(source, radix)]
    if not (steps := steps[: _worthwhile(steps, source, axis, site.chip.rates)]):
        return None
    spare: list[TileSlice] = []  # the steps take turns on two tiles
    for step in steps:
        bound, valid = _with(source.bound, axis, step.extent), _with(source.valid, axis, step.extent)
        if len(spare) < 2:
            result = site.scratch(source.element, bound, valid)
        else:
            result = _regrouped(spare[-2], step.extent) if axis == 1 else spare[-2]
            result = replace(result, shape=(bound[0], result.shape[1]), valid=valid)
        if step.takes_neighbours:
            lanes = _lanes(source)
            terms, totals = _by_repeats(site, source, step.pieces), _by_repeats(site, result, 1)
            _combine(site, function, terms, totals, 1, lanes)
        else:
            _combine(site, function, source, result, axis, step.extent)
        spare.append(source := result)
    return source


def _row_steps(source: TileSlice, radix: int) -> Iterator[_Step]:
    lanes, width = _lanes(source), source.bound[1]
    repeats, is_static = -(-width // lanes), isinstance(source.valid[1], int)
    is_dense = is_static and source.origin == (0, 0) and source.pitch == repeats * REPEAT_BYTES and not width % lanes
    if repeats > 1 and not (is_dense and repeats // (repeats & -repeats) <= _LARGEST_ODD_RADIX):
        radix = radix if is_static else max(radix, _DYNAMIC_RADIX)
        repeats = 1 << ((repeats - 1) // radix).bit_length()
        yield _Step(repeats * lanes, -(-width // (repeats * lanes)))
        radix = 2
    while repeats > 1:
        pieces = min(radix, repeats & -repeats) if repeats % 2 == 0 else repeats
        repeats, radix = repeats // pieces, 2
        yield _Step(repeats * lanes, pieces, takes_neighbours=True)


def _column_steps(source: TileSlice, radix: int) -> Iterator[_Step]:
    rows = source.bound[0]
    radix = radix if isinstance(source.valid[0], int) else max(radix, _DYNAMIC_RADIX)
    while rows > 1:
        height = -(-rows // radix)
        yield _Step(height, -(-rows // height))
        rows, radix = height, 2


def _worthwhile(steps: Sequence[_Step], source: TileSlice, axis: int, rates: Rates) -> int:
    """After how many of the steps the reduction is soonest done, by a rough count of calls and repeats."""
    add, reduce = (rates.of_call(name, source.element) for name in ("Add", "WholeReduceSum"))

    def size(extent: int) -> tuple[int, int]:
        rows, columns = _with(source.bound, axis, extent)
        return rows, -(-columns // _lanes(source))

    def of_step(step: _Step) -> float:
        rows, repeats = size(step.extent)
        is_one_call = step.takes_neighbours or (axis == 0 and source.pitch == source.bound[1] * source.element.size)
        passes = step.pieces + (1 if step is steps[0] and not isinstance(source.valid[axis], int) else -1)
        calls = 1 if is_one_call else min(rows, repeats)
        return passes * (calls * add.per_call + _CONFLICTS * rows * repeats * add.per_repeat)

    def of_reduction(extent: int) -> float:
        rows, repeats = size(extent)
        if axis == 0:
            return rows * (add.per_call + _CONFLICTS * repeats * add.per_repeat)
        again = repeats > 1
        return (min(rows, repeats) + again) * reduce.per_call + rows * (repeats + again) * reduce.per_repeat

    extents = [source.bound[axis], *(step.extent for step in steps)]
    spent = accumulate(map(of_step, steps), initial=0.0)
    totals = [cycles + of_reduction(extent) for cycles, extent in zip(spent, extents, strict=True)]
    return totals.index(min(totals))


def _combine(site: Site, function: Function, terms: TileSlice, totals: TileSlice, axis: int, extent: int) -> None:
    """Sets `totals` to the combination of the pieces of `terms`, each `extent` long but perhaps for the last."""

    def part(view: TileSlice, start: Index, length: Index) -> TileSlice:
        most = length if isinstance(length, int) else extent
        origin = _with((0, 0), axis, start)
        return site.part(view, origin, _with(view.bound, axis, most), _with(view.valid, axis, length))

    def include(first: TileSlice, start: Index, length: Index) -> None:
        inputs = [(part(first, 0, length), Access.ELEMENT), (part(terms, start, length), Access.ELEMENT)]
        instruction(site, function, inputs, part(totals, 0, length))

    if not isinstance(total := terms.valid[axis], int):
        identity = site.builder.constant(identity_of(function, totals.element), totals.element.signless)
        instruction(site, Identity(), [(identity, Access.SCALAR)], totals)
        with runs(site.builder, total, terms.bound[axis], extent) as (start, length):
            include(totals, start, length)
        return
    if (paired := total - extent) < extent:
        paired -= paired % (BLOCK_BYTES // terms.element.size) if axis == 1 else 0  # a copy starts at a block
        copy(site, part(terms, paired, extent - paired), part(totals, paired, extent - paired))
    for start in range(extent, total, extent):
        include(terms if start == extent else totals, start, min(total - start, extent))


def _by_repeats(site: Site, view: TileSlice, repeats: int) -> TileSlice:
    """Dense rows, cut into rows of so many repeats."""
    width = repeats * _lanes(view)
    parts = view.bound[1] // width
    rows = site.builder.mul(view.valid[0], parts)
    return replace(_regrouped(view, width), shape=(view.bound[0] * parts, width), valid=(rows, width))


def _regrouped(view: TileSlice, width: int) -> TileSlice:
    return replace(view, pitch=width * view.element.size, shape=(view.shape[0], width))


def _lanes(view: TileSlice) -> int:
    return REPEAT_BYTES // view.element.size


def _with(pair: tuple[_T, _T], axis: int, value: _T) -> tuple[_T, _T]:
    return (pair[0], value) if axis else (value, pair[1])

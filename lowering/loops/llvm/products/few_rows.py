"""The forms for a few rows, whose time goes into reading the right factor. They read it once, in place, in order."""

import itertools
from collections.abc import Sequence
from functools import reduce

from ptoc.llvm_text import Type, Value
from ptoc.lowering.loops.llvm.features import Features
from ptoc.lowering.loops.llvm.products.instructions import Multiplier, plain_multiplier, unpacked_multiplier
from ptoc.lowering.loops.llvm.products.operands import Product
from ptoc.lowering.loops.llvm.products.packing import words_along_depth
from ptoc.lowering.loops.llvm.products.vectors import (
    extent_from,
    lines_from,
    load_padded,
    prefetch,
    quotient,
    rounded_down,
    steps,
    zipped,
)

_COLUMNS = 4
_STEPS_AT_ONCE = 8
_SHORT_ROW = 512
"""In bytes. Such rows mostly follow each other in memory, so the processor prefetches them."""


def dot_product_rows(features: Features) -> int:
    """How many rows one pass takes. Their sums fill half of the registers."""
    return features.registers // 2 // _COLUMNS


class DotProducts:
    """Where both factors lie along the depth, each sum has a vector of its own, whose lanes are added up last.

    The columns that are worked on together come from different quarters of the right factor. That makes four long
    streams, which a processor fetches faster than one, or than many short ones.
    """

    def __init__(self, product: Product, features: Features) -> None:
        self._product, self._code = product, product.rows.code
        self._multiplier = unpacked_multiplier(product.left.element, features)
        self._height = min(dot_product_rows(features), product.most_rows)
        self._step_size = self._multiplier.words.lanes * self._multiplier.group

    def emit(self) -> None:
        product, code, rows, height = self._product, self._code, self._product.rows, self._height
        most = rounded_down(rows + (height - 2), height) if height > 1 else code.index(0)
        quarter, size = quotient(product.columns + (_COLUMNS - 1), _COLUMNS), product.right.element.size
        with steps(code, 0, quarter, 1) as outer:
            columns = [outer.index + quarter * n for n in range(_COLUMNS)]
            columns[1:] = [(column < product.columns).select(column, outer.index) for column in columns[1:]]
            if most.known != 0:
                # Only the first pass reads memory, so the passes share the prefetching of the next columns.
                passes = code.intrinsic("smax", quotient(most, height), 1)
                pace = code.binary("udiv", self._step_size * size, passes)
                with steps(code, 0, most, height, [product.right.stride * size]) as loop:
                    loop.carried = self._block(lines_from(loop.index, height, rows), columns, loop.carried, pace)
            if rows.known is None or rows.known > (most.known or 0):
                with code.when(most < rows):
                    self._block([most], columns)

    def _block(
        self, lines: Sequence[Value], columns: Sequence[Value], ahead: Sequence[Value] = (), pace: Value | int = 0
    ) -> list[Value]:
        """If there is an `ahead`, prefetches from so many bytes past each column, and gives how far that got."""
        product, code, step = self._product, self._code, self._step_size
        left, right = (
            [x.at(line, 0) for line in each] for x, each in ((product.left, lines), (product.right, columns))
        )
        count = len(lines) * _COLUMNS
        carried = [*[code.constant(0, self._multiplier.sums)] * count, *ahead]
        whole = rounded_down(product.depth, step)
        if whole.known != 0:
            with steps(code, 0, whole, step, carried) as loop:
                sums, ahead = loop.carried[:count], loop.carried[count:]
                for column, offset in itertools.product(right, ahead):
                    prefetch(column.offset(offset), 1)
                sums = self._step(left, right, loop.index, code.index(step), sums)
                loop.carried = [*sums, *(offset + pace for offset in ahead)]
            carried = loop.carried
        sums = carried[:count]
        if (rest := product.depth - whole).known != 0:
            with steps(code, whole, product.depth, step, sums) as loop:
                loop.carried = self._step(left, right, whole, rest, loop.carried)
            sums = loop.carried
        totals = [_lane_sums(sums[start : start + _COLUMNS]) for start in range(0, count, _COLUMNS)]
        addresses = [product.sums.at(line, column) for line in lines for column in columns]
        product.store([total.lane(n) for total in totals for n in range(_COLUMNS)], addresses)
        return carried[count:]

    def _step(
        self, rows: Sequence[Value], columns: Sequence[Value], depth: Value, count: Value, sums: Sequence[Value]
    ) -> list[Value]:
        multiplier, totals = self._multiplier, iter(sums)
        left, right = (
            [words_along_depth(multiplier, factor, line.offset(depth, factor.type), count) for line in lines]
            for factor, lines in ((self._product.left, rows), (self._product.right, columns))
        )
        return [multiplier.multiply_add(next(totals), row, column) for row in left for column in right]


def _lane_sums(vectors: Sequence[Value]) -> Value:
    """The sum of the lanes of each of four vectors."""
    upper, lower = (reduce(Value.__add__, zipped(vectors[pair], vectors[pair + 1], 1, 4)) for pair in (0, 2))
    total = reduce(Value.__add__, zipped(upper, lower, 2, 4))
    while (lanes := total.type.lanes) > _COLUMNS:
        total = total.shuffle(range(lanes // 2)) + total.shuffle(range(lanes // 2, lanes))
    return total


class ScaledRows:
    """Where the right factor's rows are contiguous, a few at a time are scaled and added to each row of the sums."""

    def __init__(self, product: Product, features: Features) -> None:
        self._product, self._code = product, product.rows.code
        self._multiplier: Multiplier = plain_multiplier(product.left.element, features)

    def emit(self) -> None:
        product, code, sums = self._product, self._code, self._multiplier.sums
        if not product.accumulates:
            with steps(code, 0, product.rows, 1) as row, steps(code, 0, product.columns, sums.lanes) as column:
                product.sums.at(row.index, column.index).store(code.constant(0, sums))
        whole = rounded_down(product.depth, _STEPS_AT_ONCE)
        rest = product.depth - whole
        for first, stop, count in (code.index(0), whole, _STEPS_AT_ONCE), (whole, product.depth, int(rest.known or 1)):
            if (stop - first).known != 0:
                with steps(code, first, stop, count) as depth, steps(code, 0, product.rows, 1) as row:
                    self._add(row.index, [depth.index + step for step in range(count)])

    def _add(self, row: Value, depths: Sequence[Value]) -> None:
        product, multiplier, lanes = self._product, self._multiplier, self._multiplier.sums.lanes
        left, right = product.left, product.right
        scales = [multiplier.parts(left.at(row, p).load(left.type), left.element).spread(lanes) for p in depths]
        lines, target = [right.at(0, depth) for depth in depths], product.sums.at(row, 0)
        ahead = right.stride * (2 * _STEPS_AT_ONCE * right.element.size)
        with steps(self._code, 0, product.columns, lanes) as loop:
            count, total = extent_from(loop.index, product.columns, lanes), self._code.constant(0, multiplier.sums)
            for scale, line in zip(scales, lines, strict=True):
                address = line.offset(loop.index, right.type)
                if product.most_columns * right.element.size > _SHORT_ROW:
                    prefetch(address.offset(ahead), 1)
                loaded = load_padded(address, Type(right.type.element, lanes), count, multiplier.features)
                total = multiplier.multiply_add(total, scale, multiplier.parts(loaded, right.element))
            address = target.offset(loop.index, product.sums.type)
            address.store(total + address.load(total.type))

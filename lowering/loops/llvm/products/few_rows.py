"""The forms for a few rows, whose time goes into reading the right factor. They read it once, in place, in order."""

from collections.abc import Sequence
from functools import reduce

from ptoc.llvm_text import Type, Value
from ptoc.lowering.loops.llvm.access import CACHE_LINE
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


class DotProducts:
    """Where both factors lie along the depth, each sum has a vector of its own, whose lanes are added up last."""

    def __init__(self, product: Product, features: Features) -> None:
        self._product, self._code = product, product.rows.code
        self._multiplier = unpacked_multiplier(product.left.element, features)
        self._height = features.registers // 8

    def emit(self) -> None:
        product, code, rows = self._product, self._code, self._product.rows
        height = min(self._height, product.most_rows)
        most = rounded_down(rows + (height - 2), height) if height > 1 else rows
        passes = quotient(rows + (height - 1), height)
        passes = passes if passes.known else code.intrinsic("smax", passes, 1)
        line = self._multiplier.words.lanes * self._multiplier.group * product.right.element.size
        pace = code.index(line // passes.known) if isinstance(passes.known, int) else code.binary("udiv", line, passes)
        with steps(code, 0, product.columns, _COLUMNS) as outer:
            columns = [product.right.at(n, 0) for n in lines_from(outer.index, _COLUMNS, product.columns)]
            with steps(code, 0, most, height, [product.right.stride * (_COLUMNS * product.right.element.size)]) as loop:
                lines = lines_from(loop.index, height, rows)
                loop.carried = [self._block(lines, outer.index, columns, loop.carried[0], pace)]
            if height > 1 and (rows.known is None or rows.known % height == 1):
                with code.when(most < rows):
                    self._block([most], outer.index, columns, loop.carried[0], pace)

    def _block(
        self, lines: Sequence[Value], first: Value, columns: Sequence[Value], ahead: Value, pace: Value
    ) -> Value:
        """Prefetches from `ahead` bytes past each column, `pace` bytes at each step. Gives how far that got."""
        product, code, multiplier = self._product, self._code, self._multiplier
        rows, step = [product.left.at(line, 0) for line in lines], multiplier.words.lanes * multiplier.group
        sums = [code.constant(0, multiplier.sums)] * (len(rows) * _COLUMNS)
        whole = rounded_down(product.depth, step)
        if whole.known != 0:
            with steps(code, 0, whole, step, [ahead, *sums]) as loop:
                ahead, *sums = loop.carried
                for column in columns:
                    prefetch(column.offset(ahead), 2)
                loop.carried = [ahead + pace, *self._step(rows, columns, loop.index, code.index(step), sums)]
            ahead, *sums = loop.carried
        if (rest := product.depth - whole).known != 0:
            with steps(code, whole, product.depth, step, sums) as loop:
                loop.carried = self._step(rows, columns, whole, rest, loop.carried)
            sums = loop.carried
        addresses = [product.sums.at(line, first) for line in lines]
        totals = [_lane_sums(sums[start : start + _COLUMNS]) for start in range(0, len(sums), _COLUMNS)]
        if product.accumulates:  # a row may be here twice, so all are read first
            totals = [total + address.load(total.type) for total, address in zip(totals, addresses, strict=True)]
        for total, address in zip(totals, addresses, strict=True):
            address.store(total)
        return ahead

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
                if product.most_columns * right.element.size > CACHE_LINE:
                    prefetch(address.offset(ahead), 2)
                loaded = load_padded(address, Type(right.type.element, lanes), count, multiplier.features)
                total = multiplier.multiply_add(total, scale, multiplier.parts(loaded, right.element))
            address = target.offset(loop.index, product.sums.type)
            address.store(total + address.load(total.type))

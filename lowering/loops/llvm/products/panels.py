"""The general form: a panel of the right factor is packed, and each few rows of the left one are multiplied by it.

The sums of those rows stay in registers along the whole depth, and the panel stays in the second cache. Meanwhile
the memory that the next rows and the next panel will need is prefetched, a little at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ptoc.dialects.elements.types import F32
from ptoc.dialects.pto.types import round_up
from ptoc.llvm_text import Type, Value
from ptoc.lowering.loops.llvm.access import CACHE_LINE
from ptoc.lowering.loops.llvm.features import Features
from ptoc.lowering.loops.llvm.products.instructions import (
    Bf16Pairs,
    FlushingBf16Pairs,
    MixedBytes,
    Multiplier,
    packed_multiplier,
)
from ptoc.lowering.loops.llvm.products.operands import Product
from ptoc.lowering.loops.llvm.products.packing import Packer
from ptoc.lowering.loops.llvm.products.vectors import (
    WORD_BYTES,
    either,
    extent_from,
    least,
    lines_from,
    prefetch,
    quotient,
    rounded_down,
    steps,
)

_HEIGHT = 6
"""With two vectors of columns, the sums take 12 of 16 registers. With four, they take 24 of 32."""
_LAST_HEIGHT = 2
_WORDS_PER_LINE = CACHE_LINE // WORD_BYTES


@dataclass(frozen=True)
class _Panel:
    words: Value
    """The address of the first."""
    column: Value
    following: Value
    """The address in the right factor at which the next panel probably starts."""


class PanelProduct:
    def __init__(self, product: Product, features: Features, scratch: Value) -> None:
        self._product, self._code, self._lanes = product, scratch.code, features.lanes
        self._multiplier = multiplier = packed_multiplier(product.left.element, product.right.element, features)
        self._words = quotient(product.depth + (multiplier.group - 1), multiplier.group)
        self._vectors = min(features.registers // 8, -(-product.most_columns // self._lanes))
        self._vectors += self._vectors == 3 and product.columns.known is None
        self._pitch = self._vectors * self._lanes * WORD_BYTES
        most_words = round_up(-(-product.most_depth // multiplier.group), _WORDS_PER_LINE)
        self._panel, self.scratch_bytes = scratch, most_words * self._pitch
        self._packs_left = product.left.element is not F32 or not product.left.along_depth
        self._left, self._left_pitch = product.left.start, product.left.stride * WORD_BYTES
        if self._packs_left:
            # An odd number of lines spreads the rows over the cache's sets.
            pitch = (most_words // _WORDS_PER_LINE | 1) * CACHE_LINE
            self._left, self._left_pitch = scratch.offset(self.scratch_bytes), self._code.index(pitch)
            self.scratch_bytes += round_up(product.most_rows, self._lanes) * pitch

    def emit(self) -> None:
        product, code, multiplier = self._product, self._code, self._multiplier
        bias = MixedBytes.BIAS if isinstance(multiplier, MixedBytes) else 0
        left = Packer(multiplier, product.left, product.rows, product.depth, bias)
        if self._packs_left:
            left.to_rows(self._left, int(self._left_pitch.known or 0))
        width = self._vectors * self._lanes
        with steps(code, 0, product.columns, width) as loop:
            column, count = loop.index, extent_from(loop.index, product.columns, width)
            unit = self._lanes * (1 if count.known else min(self._vectors, 2))
            padded = rounded_down(count + (unit - 1), unit)
            factor = replace(product.right, start=product.right.at(column, 0))
            right = Packer(multiplier, factor, count, product.depth)
            right.to_panel(self._panel, self._pitch, padded)
            panel = _Panel(self._panel, column, self._following(column + width))
            if isinstance(multiplier, FlushingBf16Pairs):
                for is_exact in either(multiplier.is_exact(*left.smallest, *right.smallest)):
                    self._multiply(panel, padded) if is_exact else self._multiply_subnormals(panel, padded, unit)
            else:
                self._multiply(panel, padded)

    def _following(self, column: Value) -> Value:
        product = self._product
        address = product.right.at(column, 0)
        if not product.accumulates:
            return address
        return (column < product.columns).select(address, product.right.at(0, product.depth))

    def _multiply(self, panel: _Panel, width: Value) -> None:
        if width.known is not None or self._vectors <= 2:
            self._sweep(self._multiplier, panel, int(width.known or self._vectors * self._lanes) // self._lanes)
            return
        for is_wide in either(width > 2 * self._lanes):
            self._sweep(self._multiplier, panel, self._vectors if is_wide else 2)

    def _multiply_subnormals(self, panel: _Panel, width: Value, unit: int) -> None:
        with steps(self._code, 0, width, unit) as loop:
            part = replace(panel, words=panel.words.offset(loop.index * WORD_BYTES), column=panel.column + loop.index)
            self._sweep(Bf16Pairs(self._multiplier.features), part, unit // self._lanes, has_tail=False)

    def _sweep(self, multiplier: Multiplier, panel: _Panel, vectors: int, has_tail: bool = True) -> None:
        """Goes down all rows with `vectors` of the panel's columns."""
        code, rows = self._code, self._product.rows
        starts = self._starts(multiplier, panel, vectors)
        if not has_tail:
            runs = [(code.index(0), rows, _HEIGHT)]
        elif isinstance(rows.known, int):
            most = rounded_down(rows, _HEIGHT)
            runs = [(code.index(0), most, _HEIGHT), (most, rows, rows.known % _HEIGHT)]
        else:
            most = rounded_down(rows + 1, _HEIGHT)
            runs = [(code.index(0), most, _HEIGHT), (most, rows, _LAST_HEIGHT)]
        for first, stop, height in runs:
            if (stop - first).known != 0:
                with steps(code, first, stop, height) as loop:
                    lines = lines_from(loop.index, height, rows, is_whole=has_tail and rows.known is not None)
                    self._block(multiplier, panel, lines, starts)

    def _starts(self, multiplier: Multiplier, panel: _Panel, vectors: int) -> list[Value]:
        zeros = [self._code.constant(0, multiplier.sums)] * vectors
        if not isinstance(multiplier, MixedBytes):
            return zeros
        bias = self._code.constant(MixedBytes.BIAS, multiplier.words)
        with steps(self._code, 0, self._words, 1, zeros) as loop:
            columns = self._columns(panel.words.offset(loop.index * self._pitch), vectors)
            loop.carried = [multiplier.multiply_add(s, bias, c) for s, c in zip(loop.carried, columns, strict=True)]
        return [-excess for excess in loop.carried]

    def _columns(self, words: Value, vectors: int) -> list[Value]:
        return [words.offset(n * self._lanes * WORD_BYTES).load(self._multiplier.words) for n in range(vectors)]

    def _block(self, multiplier: Multiplier, panel: _Panel, lines: Sequence[Value], starts: list[Value]) -> None:
        product, code, word = self._product, self._code, Type(multiplier.words.element)
        rows = [self._left.offset(line * self._left_pitch) for line in lines]
        ahead, advance = self._share_of_next(panel, lines[0])
        with steps(code, 0, self._words, _WORDS_PER_LINE, [ahead[0], panel.words, *starts * len(rows)]) as run:
            source, *carried = run.carried
            if product.most_rows > _HEIGHT and product.most_depth >= _WORDS_PER_LINE:
                for offset in ahead[1:]:
                    prefetch(source.offset(offset), 2)
            stop = run.index + extent_from(run.index, self._words, _WORDS_PER_LINE)
            with steps(code, run.index, stop, 1, carried) as step:
                words, *sums = step.carried
                columns = self._columns(words, len(starts))
                step.carried, totals = [words.offset(self._pitch)], iter(sums)
                for row in rows:
                    factor = row.offset(step.index, word).load(word).spread(self._lanes)
                    step.carried += [multiplier.multiply_add(next(totals), factor, column) for column in columns]
            run.carried = [source.offset(advance), *step.carried]
        columns = [panel.column + n * self._lanes for n in range(len(starts))]
        addresses = [product.sums.at(line, column) for line in lines for column in columns]
        sums = run.carried[2:]
        if product.accumulates:  # a row may be here twice, so all are read first
            sums = [total + address.load(total.type) for total, address in zip(sums, addresses, strict=True)]
        for total, address in zip(sums, addresses, strict=True):
            address.store(total)

    def _share_of_next(self, panel: _Panel, row: Value) -> tuple[list[Value], Value]:
        """What the block at `row` prefetches of the next panel, of which 16 blocks fetch all.

        Gives the first address and then the offsets from it for one run of words, and how far each run moves on.
        """
        right, group, code = self._product.right, self._multiplier.group, self._code
        size, width = right.element.size, self._vectors * self._lanes
        block, stride = least(quotient(row, _HEIGHT), _WORDS_PER_LINE - 1), right.stride * size
        if right.along_depth:
            lines = -(-width // _WORDS_PER_LINE)
            offsets = [stride * line for line in range(lines)]
            return [panel.following.offset(stride * block * lines), *offsets], code.index(
                _WORDS_PER_LINE * group * size
            )
        runs = quotient(self._words + (_WORDS_PER_LINE - 1), _WORDS_PER_LINE)
        offsets = [stride * step + start for step in range(group) for start in range(0, width * size, CACHE_LINE)]
        return [panel.following.offset(stride * block * runs * group), *offsets], stride * group

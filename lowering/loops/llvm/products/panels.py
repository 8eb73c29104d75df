"""The general form: a block of the right factor is packed in panels, and each few rows are multiplied by each panel.

The sums of those rows stay in registers along the whole depth, and the block stays in the second cache. Meanwhile
the memory that the next rows and the next block will need is prefetched, a little at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ptoc.dialects.elements.types import F32
from ptoc.dialects.pto.types import round_up
from ptoc.llvm_text import Type, Value
from ptoc.lowering.loops.llvm.access import CACHE_LINE, PAGE
from ptoc.lowering.loops.llvm.features import Features
from ptoc.lowering.loops.llvm.products.instructions import (
    Bf16Pairs,
    FlushingBf16Pairs,
    MixedBytes,
    Multiplier,
    packed_multiplier,
)
from ptoc.lowering.loops.llvm.products.operands import Product
from ptoc.lowering.loops.llvm.products.packing import Packer, Panels
from ptoc.lowering.loops.llvm.products.vectors import (
    WORD_BYTES,
    either,
    extent_from,
    least,
    lines_from,
    prefetch,
    quotient,
    rounded_down,
    rounded_up,
    steps,
)

_HEIGHT = 6
"""With two vectors of columns, the sums take 12 of 16 registers. With four, they take 24 of 32."""
_LAST_HEIGHT = 2
_RUN = CACHE_LINE // WORD_BYTES
"""The words of depth between two rounds of prefetches."""
_BLOCK_BYTES = 256 << 10


@dataclass(frozen=True)
class _Block:
    """The columns that are packed."""

    first: Value
    count: Value
    """With the padding."""
    following: Value
    """The address in the right factor at which the next block probably starts."""


class PanelProduct:
    def __init__(self, product: Product, features: Features, scratch: Value) -> None:
        self._product, self._code, self._lanes = product, scratch.code, features.lanes
        self._multiplier = multiplier = packed_multiplier(product.left.element, product.right.element, features)
        self._words = quotient(product.depth + (multiplier.group - 1), multiplier.group)
        vectors = min(features.registers // 8, -(-product.most_columns // self._lanes))
        vectors += vectors == 3 and product.columns.known is None
        self._narrowest = self._lanes * min(vectors, 2)
        most_words, width = round_up(-(-product.most_depth // multiplier.group), _RUN), vectors * self._lanes
        needed, fitting = -(-product.most_columns // width), max(_BLOCK_BYTES // (most_words * width * WORD_BYTES), 1)
        self._panels = Panels(scratch, width, most_words, -(-needed // -(-needed // fitting)))
        self.scratch_bytes = self._panels.bytes
        self._packs_left = product.left.element is not F32 or not product.left.along_depth
        self._left, self._left_pitch = product.left.start, product.left.stride * WORD_BYTES
        if self._packs_left:
            pitch = (most_words // _RUN | 1) * CACHE_LINE  # an odd number of lines spreads the rows over a cache's sets
            self._left, self._left_pitch = scratch.offset(self.scratch_bytes), self._code.index(pitch)
            self.scratch_bytes += round_up(product.most_rows, self._lanes) * pitch

    def emit(self) -> None:
        product, multiplier, width = self._product, self._multiplier, self._panels.columns
        bias = MixedBytes.BIAS if isinstance(multiplier, MixedBytes) else 0
        left = Packer(multiplier, product.left, product.rows, product.depth, bias)
        if self._packs_left:
            left.to_rows(self._left, int(self._left_pitch.known or 0))
        with steps(self._code, 0, product.columns, width) as loop:
            count = extent_from(loop.index, product.columns, width)
            padded = rounded_up(count, self._narrowest if count.known is None else self._lanes)
            block = _Block(loop.index, padded, self._following(loop.index + width))
            factor = replace(product.right, start=product.right.at(block.first, 0))
            right = Packer(multiplier, factor, count, product.depth)
            right.to_panels(self._panels, padded)
            if isinstance(multiplier, MixedBytes):
                self._find_excess(multiplier, block)
            if isinstance(multiplier, FlushingBf16Pairs):
                for is_exact in either(multiplier.is_exact(*left.smallest, *right.smallest)):
                    (self._multiply if is_exact else self._multiply_subnormals)(block)
            else:
                self._multiply(block)

    def _following(self, column: Value) -> Value:
        product = self._product
        address = product.right.at(column, 0)
        if not product.accumulates:
            return address
        return (column < product.columns).select(address, product.right.at(0, product.depth))

    def _find_excess(self, multiplier: MixedBytes, block: _Block) -> None:
        """What the bias adds to each column's sums. It is kept, negated, in the panel's spare row."""
        code, panels = self._code, self._panels
        vectors, bias = panels.width // self._lanes, code.constant(MixedBytes.BIAS, multiplier.words)
        with steps(code, 0, block.count, panels.width) as outer:
            with steps(code, 0, self._words, 1, [code.constant(0, multiplier.sums)] * vectors) as inner:
                columns = self._load(panels.at(inner.index, outer.index), vectors)
                inner.carried = [
                    multiplier.multiply_add(s, bias, c) for s, c in zip(inner.carried, columns, strict=True)
                ]
            for vector, excess in enumerate(inner.carried):
                panels.at(panels.words, outer.index).offset(vector * self._lanes * WORD_BYTES).store(-excess)

    def _multiply(self, block: _Block) -> None:
        code, rows, width = self._code, self._product.rows, self._panels.width
        most = rounded_down(rows if rows.known else rows + 1, _HEIGHT)
        last_height = int(rows.known % _HEIGHT) if rows.known else _LAST_HEIGHT
        whole = rounded_down(block.count, width) if block.count.known or width > self._narrowest else block.count
        rest = 0 if whole is block.count else (block.count - whole).known
        for first, stop, height in (code.index(0), most, _HEIGHT), (most, rows, last_height):
            if (stop - first).known == 0:
                continue
            with steps(code, first, stop, height) as outer:
                lines = lines_from(outer.index, height, rows, is_whole=bool(rows.known))
                if whole.known != 0:
                    with steps(code, 0, whole, width) as inner:
                        self._sum(self._multiplier, block, lines, inner.index, width)
                if rest != 0:
                    with steps(code, whole, block.count, width):
                        self._sum(self._multiplier, block, lines, whole, int(rest or self._narrowest))

    def _multiply_subnormals(self, block: _Block) -> None:
        rows, width = self._product.rows, self._narrowest if block.count.known is None else self._lanes
        with steps(self._code, 0, rows, _HEIGHT) as outer, steps(self._code, 0, block.count, width) as inner:
            lines = lines_from(outer.index, _HEIGHT, rows)
            self._sum(Bf16Pairs(self._multiplier.features), block, lines, inner.index, width)

    def _load(self, words: Value, vectors: int) -> list[Value]:
        return [words.offset(n * self._lanes * WORD_BYTES).load(self._multiplier.words) for n in range(vectors)]

    def _sum(self, multiplier: Multiplier, block: _Block, lines: Sequence[Value], column: Value, width: int) -> None:
        """Of these rows, in `width` columns of one panel."""
        product, code, panels, vectors = self._product, self._code, self._panels, width // self._lanes
        rows, word = [self._left.offset(line * self._left_pitch) for line in lines], Type(multiplier.words.element)
        starts = [code.constant(0, multiplier.sums)] * vectors
        if isinstance(multiplier, MixedBytes):
            starts = self._load(panels.at(panels.words, column), vectors)
        following = self._needed_next(block, lines, rows, column)
        with steps(code, 0, self._words, _RUN, [panels.at(0, column), *starts * len(rows)]) as run:
            for line, bytes_per_word in following:
                prefetch(line.offset(run.index * bytes_per_word), 2)
            with steps(code, run.index, run.index + extent_from(run.index, self._words, _RUN), 1, run.carried) as step:
                words, *sums = step.carried
                columns, totals = self._load(words, vectors), iter(sums)
                step.carried = [words.offset(panels.pitch)]
                for row in rows:
                    factor = row.offset(step.index, word).load(word).spread(self._lanes)
                    step.carried += [multiplier.multiply_add(next(totals), factor, each) for each in columns]
            run.carried = step.carried
        corners = [product.sums.at(line, block.first + column) for line in lines]
        product.store(run.carried[1:], [at.offset(n * self._lanes, word) for at in corners for n in range(vectors)])

    def _needed_next(
        self, block: _Block, lines: Sequence[Value], rows: Sequence[Value], column: Value
    ) -> list[tuple[Value, int]]:
        """The lines to prefetch along with these rows, and the bytes that each has for a word.

        They are the next rows, if those are too short for the processor to notice, and a share of the same panel in
        the next block, whose lines `_RUN` turns cover.
        """
        product, right = self._product, replace(self._product.right, start=block.following)
        if len(rows) < _HEIGHT or product.most_depth < _RUN:
            return []
        is_short = not self._packs_left and product.most_depth * WORD_BYTES <= PAGE // 2
        needed = [(row.offset(self._left_pitch * _HEIGHT), WORD_BYTES) for row in rows if is_short]
        share = -(-self._panels.width // _RUN) if right.along_depth else 0
        first = column + least(quotient(lines[0], _HEIGHT), _RUN - 1) * share
        return needed + [(right.at(first + n, 0), self._multiplier.group * right.element.size) for n in range(share)]

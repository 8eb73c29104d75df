"""Copies factors into words, in the order in which the registers take them."""

from collections.abc import Sequence
from dataclasses import dataclass

from ptoc.dialects.pto.types import round_up
from ptoc.llvm_text import I16, Type, Value
from ptoc.lowering.loops.llvm.access import CACHE_LINE
from ptoc.lowering.loops.llvm.products.instructions import FlushingBf16Pairs, Multiplier
from ptoc.lowering.loops.llvm.products.operands import Matrix
from ptoc.lowering.loops.llvm.products.vectors import (
    WORD_BYTES,
    extent_from,
    lines_from,
    load_padded,
    prefetch,
    quotient,
    reinterpreted,
    rounded_down,
    steps,
    transposed,
)

_BYTES_AHEAD = 8 << 10
"""A processor does not prefetch short pieces of rows by itself."""


@dataclass(frozen=True)
class Panels:
    """`count` panels of `width` columns. Each has a row for each word of the depth, and a spare one after those."""

    start: Value
    width: int
    words: int
    count: int

    @property
    def columns(self) -> int:
        return self.count * self.width

    @property
    def pitch(self) -> int:
        return self.width * WORD_BYTES

    @property
    def bytes(self) -> int:
        return round_up(self.count * (self.words + 1) * self.pitch, CACHE_LINE)

    def at(self, word: Value | int, column: Value) -> Value:
        passed = column.like(0) if self.count == 1 else rounded_down(column, self.width) * self.words
        return self.start.offset((passed + column) * WORD_BYTES).offset(column.code.index(word) * self.pitch)


def words_along_depth(multiplier: Multiplier, factor: Matrix, address: Value, count: Value) -> Value:
    """A vector of the words that the `count` elements at `address` make, and then zeros."""
    type = Type(factor.type.element, multiplier.words.lanes * multiplier.group)
    parts = multiplier.parts(load_padded(address, type, count, multiplier.features), factor.element)
    return reinterpreted(parts, multiplier.words)


class Packer:
    """Packs the first `lines` lines of a factor. Their last word is filled up with zeros."""

    def __init__(self, multiplier: Multiplier, factor: Matrix, lines: Value, depth: Value, bias: int = 0) -> None:
        self._multiplier, self._factor, self._lines, self._depth, self._bias = multiplier, factor, lines, depth, bias
        self._code, self._lanes, self._group = lines.code, multiplier.words.lanes, multiplier.group
        self._words = quotient(depth + (self._group - 1), self._group)
        tracks = isinstance(multiplier, FlushingBf16Pairs)
        self.smallest = [self._code.constant(-1, Type(I16.element, 2 * self._lanes))] * tracks
        """What has been packed, as `FlushingBf16Pairs` keeps track of it."""

    def to_rows(self, target: Value, pitch: int) -> None:
        """Each line becomes a row of `pitch` bytes. Both axes of the target have room for whole vectors."""
        lanes = self._lanes
        step = 1 if self._factor.along_depth else lanes
        with steps(self._code, 0, self._lines, step, self.smallest) as outer:
            with steps(self._code, 0, self._words, lanes, outer.carried) as inner:
                line, word = outer.index, inner.index
                if self._factor.along_depth:
                    rows = [self._of_line(line, word)]
                else:
                    count = extent_from(line, self._lines, lanes)
                    rows = transposed([self._of_lines(line, count, word + step) for step in range(lanes)])
                inner.carried = self._store(rows, target.offset(line * pitch + word * WORD_BYTES), pitch, inner.carried)
            outer.carried = inner.carried
        self.smallest = outer.carried

    def to_panels(self, panels: Panels, width: Value) -> None:
        """Fills at least `width` columns of them."""
        (self._transpose_to_panels if self._factor.along_depth else self._copy_to_panels)(panels, width)

    def _copy_to_panels(self, panels: Panels, width: Value) -> None:
        ahead = max(_BYTES_AHEAD // (panels.columns * WORD_BYTES), 4)
        with steps(self._code, 0, self._words, 1, self.smallest) as outer:
            with steps(self._code, 0, width, panels.width, outer.carried) as inner:
                lines = [inner.index + line for line in range(0, panels.width, self._lanes)]
                vectors = [self._of_lines(line, self._lines - line, outer.index) for line in lines]
                for step in range(self._group) if panels.words > ahead else ():
                    later = self._factor.at(inner.index, (outer.index + ahead) * self._group + step)
                    for offset in range(0, panels.width * self._factor.element.size, CACHE_LINE):
                        prefetch(later.offset(offset), 1)
                row = panels.at(outer.index, inner.index)
                inner.carried = self._store(vectors, row, self._lanes * WORD_BYTES, inner.carried)
            outer.carried = inner.carried
        self.smallest = outer.carried

    def _transpose_to_panels(self, panels: Panels, width: Value) -> None:
        with steps(self._code, 0, width, self._lanes, self.smallest) as outer:
            last = self._lines - 1
            first = outer.index if width.known == self._lanes else self._code.intrinsic("smin", outer.index, last)
            starts = [self._factor.at(line, 0) for line in lines_from(first, self._lanes, self._lines)]
            with steps(self._code, 0, self._words, self._lanes, outer.carried) as inner:
                step = inner.index * self._group
                count = extent_from(step, self._depth, self._lanes * self._group)
                addresses = (start.offset(step, self._factor.type) for start in starts)
                rows = transposed([words_along_depth(self._multiplier, self._factor, at, count) for at in addresses])
                inner.carried = self._store(rows, panels.at(inner.index, outer.index), panels.pitch, inner.carried)
            outer.carried = inner.carried
        self.smallest = outer.carried

    def _of_line(self, line: Value, word: Value) -> Value:
        step = word * self._group
        count = extent_from(step, self._depth, self._lanes * self._group)
        return words_along_depth(self._multiplier, self._factor, self._factor.at(line, step), count)

    def _of_lines(self, first: Value, count: Value, word: Value) -> Value:
        """One word of each of `count` lines that lie side by side."""
        multiplier, factor, parts = self._multiplier, self._factor, list[Value]()
        for step in (word * self._group + part for part in range(self._group)):
            present = (step < self._depth).select(count, 0)
            loaded = load_padded(
                factor.at(first, step), Type(factor.type.element, self._lanes), present, multiplier.features
            )
            parts.append(multiplier.parts(loaded, factor.element))
        if self._group == 1:
            return parts[0]
        words = parts[0].resize(multiplier.words)
        for position, part in enumerate(parts[1:], 1):
            words |= part.resize(multiplier.words) << position * multiplier.PART.bits
        return words

    def _store(self, vectors: Sequence[Value], first: Value, stride: int, smallest: Sequence[Value]) -> list[Value]:
        multiplier, smallest = self._multiplier, list(smallest)
        for position, words in enumerate(vectors):
            first.offset(position * stride).store(words ^ self._bias if self._bias else words)
            if isinstance(multiplier, FlushingBf16Pairs):
                smallest = [multiplier.with_smallest(smallest[0], words)]
        return smallest

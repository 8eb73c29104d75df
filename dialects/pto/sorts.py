"""Ops that sort records. A record is 8 bytes: a score in the first of them, and a 32-bit index in the last four.

The order is descending, and equal scores keep their order. -0 equals +0, and a NaN is larger than any other score.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import ClassVar, Final, Self

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    BoolAttr,
    DenseIntOrFPElementsAttr,
    IndexType,
    IntegerType,
    UnitAttr,
    VectorType,
    i16,
    i32,
)
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import irdl_op_definition, opt_attr_def, opt_prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoc.dialects.building import Index, constant_of
from ptoc.dialects.elements.types import I32
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.expectations import called, exceeds, expect_element, expect_row_major, mismatch, spell
from ptoc.dialects.pto.movement import TGetValOp
from ptoc.dialects.pto.ordering import OrderingOp, as_bits, order_key
from ptoc.dialects.pto.syntax import attributes_of, parse_group, parse_typed, print_group, show
from ptoc.dialects.pto.tiles import TReshapeOp
from ptoc.dialects.pto.types import Tile, tile_of

RECORD_BYTES: Final = 8
RUN_LENGTH: Final = 32
"""How many scores `tsort32` sorts at a time."""
MERGE_WAYS: Final = 4
"""The most lists that one merge takes."""
MERGE_LENGTH_STEP: Final = 64
"""PTOAS and PTO-ISA take only multiples of this as the length of a run."""
MERGE_COUNTS: Final = VectorType(i16, [MERGE_WAYS])
"""The type of the operand that stands for how many records a merge took from each list. No op can read them."""

_EXHAUSTED = -(1 << 40)
"""Less than the key of any score."""


class SortOp(OrderingOp):
    """Writes records to dst, which has the scores' element type."""

    @property
    def record_columns(self) -> int:
        return RECORD_BYTES // tile_of(self.dst).element.size

    def verify_(self) -> None:
        super().verify_()
        if (element := tile_of(self.dst).element).size > 4:
            raise mismatch("scores of at most 32 bits, which fit a record", element)
        expect_element(self.ins[0], element)
        for tile in (self.ins[0], self.dst):
            expect_row_major(tile, "a tile")

    def _verify_records(self, value: SSAValue) -> None:
        expect_row_major(value)
        expect_element(value, tile_of(self.dst).element)
        if (pitch := tile_of(value).pitch) % self.record_columns:
            raise mismatch(
                f"rows of whole {RECORD_BYTES}-byte records in {called(value, 'a tile')}", f"{pitch} columns"
            )


@irdl_op_definition
class TSort32Op(SortOp):
    """Pairs each valid score of a with that position of idx, and sorts each run of 32 in each row by itself.

    An idx with one valid row serves all rows. Records for which dst has no room are dropped, and those after the last
    valid score's are undefined.
    """

    name = "pto.tsort32"
    FORM: ClassVar = (Access.ELEMENT, Access.ANY, Access.SCRATCH)

    @property
    def scores(self) -> Sequence[SSAValue]:
        return self.ins[:1]

    def verify_(self) -> None:
        super().verify_()
        self._verify_records(self.dst)
        source, indices, dst = (tile_of(value) for value in (*self.sources, self.dst))
        if not indices.element.is_integer or indices.element.bits != 32:
            raise mismatch("indices of type i32 or ui32", indices.element)
        expect_row_major(self.ins[1], "the indices")
        if exceeds(source.valid_cols, indices.cols):
            raise mismatch(f"an index for each of the {source.valid_cols} scores of a row", indices.cols)
        if indices.valid_rows != 1 and exceeds(source.valid_rows, indices.valid_rows):
            raise mismatch(f"indices with 1 or {source.valid_rows} valid rows", spell(indices.valid))
        if exceeds(source.valid_rows, dst.rows):
            raise mismatch(f"a dst of {source.valid_rows} rows", dst.rows)

    def expand(self, b: TileBuilder) -> None:
        """A score's place is the number of scores that come before it."""
        source, indices = self.sources
        tile, bits, (rows, cols) = tile_of(source), as_bits(b, source), b.valid_shape(source)
        room, is_shared = tile_of(self.dst).cols // self.record_columns, b.compare("eq", b.valid_shape(indices)[0], 1)
        with b.loop(0, rows) as row:
            scores, records = b.subview(source, (row, 0), (1, tile.cols)), record_words(b, self.dst, row)
            with b.loop(0, cols) as column:
                start = b.sub(column, b.rem(column, RUN_LENGTH))
                place = _place_in_run(b, scores, start, column, b.minimum(b.add(start, RUN_LENGTH), cols))
                with b.when(tile.cols <= room or b.compare("slt", place, room)):
                    score = b.get(bits, row, column)
                    word = score if score.type == i32 else b.insert(arith.ExtUIOp(score, i32)).result
                    b.set(records, 0, b.mul(place, 2), word)
                    b.set(records, 0, b.add(b.mul(place, 2), 1), b.get(indices, b.select(is_shared, 0, row), column))


def _place_in_run(b: TileBuilder, scores: SSAValue, start: Index, column: SSAValue, stop: Index) -> Index:
    """It needs no scratch tile, since a sort's own tiles may fill the memory."""
    element, own = tile_of(scores).element, b.insert(TGetValOp(scores, column)).result
    compare = arith.CmpfOp if element.is_float else arith.CmpiOp
    prefix = "s" if element.is_signed else "u"  # for floats, this also holds if the other score is a NaN

    def counted(first: Index, last: Index, total: Index, precedes: Callable[[SSAValue], Operation]) -> Index:
        def step(at: SSAValue, so_far: Index) -> list[Index]:
            test = b.insert(precedes(b.insert(TGetValOp(scores, at)).result))
            return [b.add(so_far, b.select(test.results[0], 1, 0))]

        return b.fold(first, last, [total], step)[0]

    def of_number() -> list[Index]:
        earlier = counted(start, column, start, lambda other: compare(other, own, f"{prefix}ge"))
        return [counted(b.add(column, 1), stop, earlier, lambda other: compare(other, own, f"{prefix}gt"))]

    def of_nan() -> list[Index]:
        return [counted(start, column, start, lambda other: compare(other, other, "uno"))]

    return b.branch(element.is_float and b.insert(compare(own, own, "uno")).result, of_nan, of_number)[0]


@irdl_op_definition
class TMrgSortOp(SortOp):
    """Merges sorted lists of records, each row by itself. Of equal scores, that of the earlier list comes first.

    With a length, a is runs of that many columns, and each four runs become one. A last group of less is left out.
    With two to four tiles, their valid parts become one list, of which dst takes what fits its valid width. The
    rest of dst is undefined, as is, with `exhausted`, what would follow the end of any list.
    """

    name = "pto.tmrgsort"
    FORM: ClassVar = (Access.ELEMENT, Access.ELEMENT, Access.SCRATCH)
    OUT_FORM: ClassVar = (Access.ANY, Access.SCALAR)

    exhausted = opt_attr_def(BoolAttr)
    no_tmp = opt_prop_def(UnitAttr)
    """The last of `ins` is a list, and not the scratch tile."""

    @classmethod
    def of_lists(cls, b: TileBuilder, lists: Sequence[SSAValue], dst: SSAValue) -> Self:
        """The merge of two to four lists."""
        counts = b.insert(arith.ConstantOp(DenseIntOrFPElementsAttr.from_list(MERGE_COUNTS, [0]))).result
        op = cls(lists, dst, {"exhausted": BoolAttr.from_bool(False)}, [counts])
        op.no_tmp = UnitAttr()
        return op

    @property
    def length(self) -> SSAValue | None:
        """The columns of each run, in the form that has one tile."""
        return self.ins[1] if len(self.outs) == 1 else None

    @property
    def scores(self) -> Sequence[SSAValue]:
        return self.sources if self.length is None else self.ins[:1]

    @property
    def form(self) -> tuple[Access, ...]:
        if len(self.outs) == 1:
            return Access.ELEMENT, Access.SCALAR
        return *[Access.ELEMENT] * (len(self.ins) - 1), Access.SCRATCH if self.no_tmp is None else Access.ELEMENT

    @property
    def out_form(self) -> tuple[Access, ...]:
        return self.OUT_FORM[: len(self.outs)]

    def set_scratch(self, tile: SSAValue | None) -> None:
        if self.length is None:
            self.set_operands(self.sources if tile is None else [*self.sources, tile], self.outs)
            self.no_tmp = UnitAttr() if tile is None else None

    def verify_(self) -> None:
        if len(self.outs) == 1 and len(self.ins) != 2:
            raise mismatch(f"a tile and a length, or else a {MERGE_COUNTS} after dst", f"{len(self.ins)} inputs")
        super().verify_()
        for tile in (*self.scores, self.dst):
            self._verify_records(tile)
        if self.length is not None:
            return self._verify_length(self.length)
        if not 2 <= len(self.sources) <= MERGE_WAYS:
            raise mismatch(f"2 to {MERGE_WAYS} lists, and then a tmp or the word no_tmp", f"{len(self.sources)}")
        if self.outs[1].type != MERGE_COUNTS:
            raise mismatch(f"a {MERGE_COUNTS} after dst", self.outs[1].type)
        for source in self.sources:
            if exceeds(rows := tile_of(self.dst).valid_rows, tile_of(source).valid_rows):
                raise mismatch(f"lists with dst's {rows} valid rows", spell(tile_of(source).valid))

    def _verify_length(self, length: SSAValue) -> None:
        if length.type not in (i32, IndexType()):
            raise mismatch(f"a length of type i32, or else a {MERGE_COUNTS} after dst", length.type)
        if (known := constant_of(length)) is not None and (known <= 0 or known % self.record_columns):
            raise mismatch(f"a length of one or more whole records of {self.record_columns} columns", known)
        source, dst = tile_of(self.ins[0]), tile_of(self.dst)
        if any(map(exceeds, source.valid, dst.shape)):
            raise mismatch(f"a dst that holds the source's valid {spell(source.valid)}", spell(dst.shape))

    def runs_and_groups(self, b: TileBuilder) -> tuple[Index, Index]:
        """In the form with a length: the records of a run, and how many groups of four runs each row has."""
        records = b.div(b.as_index(self.ins[1]), self.record_columns)
        columns = b.minimum(b.valid_shape(self.ins[0])[1], tile_of(self.dst).cols)
        groups = b.div(columns, b.mul(b.maximum(records, 1), MERGE_WAYS * self.record_columns))
        return records, b.select(b.compare("sgt", records, 0), groups, 0)

    def expand(self, b: TileBuilder) -> None:
        per_record = self.record_columns
        if self.length is not None:
            run, groups = self.runs_and_groups(b)
            with b.loop(0, b.valid_shape(self.ins[0])[0]) as row, b.loop(0, groups) as group:
                words, first = record_words(b, self.ins[0], row), b.mul(group, b.mul(run, MERGE_WAYS))
                ends = [b.add(first, b.mul(run, way)) for way in range(MERGE_WAYS + 1)]
                lists = [_List(words, ends[way], ends[way + 1]) for way in range(MERGE_WAYS)]
                self._merge(b, lists, _List(record_words(b, self.dst, row), first, ends[-1]))
            return
        counts = [b.div(b.valid_shape(source)[1], per_record) for source in self.sources]
        rows, cols = b.valid_shape(self.dst)
        total = b.minimum(reduce(b.add, counts), b.div(cols, per_record))
        with b.loop(0, rows) as row:
            lists = [_List(record_words(b, source, row), 0, n) for source, n in zip(self.sources, counts, strict=True)]
            self._merge(b, lists, _List(record_words(b, self.dst, row), 0, total))

    def _merge(self, b: TileBuilder, lists: Sequence[_List], merged: _List) -> None:
        """Carries the position of each list's head, and that head's key."""
        element = tile_of(self.dst).element

        def head(source: _List, at: Index) -> list[Index]:
            def read() -> list[Index]:
                word = b.get(source.words, 0, b.mul(at, 2))
                bits = word if element.bits == 32 else b.insert(arith.TruncIOp(word, IntegerType(element.bits))).result
                return [order_key(b, bits, element)]

            return [at, *b.branch(b.compare("slt", at, source.stop), read, lambda: [_EXHAUSTED])]

        def take(source: _List, at: Index, place: Index) -> list[Index]:
            for half in range(2):
                word = b.get(source.words, 0, b.add(b.mul(at, 2), half))
                b.set(merged.words, 0, b.add(b.mul(place, 2), half), word)
            return head(source, b.add(at, 1))

        def step(place: SSAValue, *heads: Index) -> list[Index]:
            largest, after = reduce(b.maximum, heads[1::2]), list[Index]()
            for source, at, key in zip(lists, heads[::2], heads[1::2], strict=True):
                wins = b.compare("eq", key, largest)
                after += b.branch(wins, partial(take, source, at, place), partial(list[Index], (at, key)))
                largest = b.select(wins, _EXHAUSTED - 1, largest)  # so that no later list wins too
            return after

        b.fold(merged.start, merged.stop, [x for source in lists for x in head(source, source.start)], step)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_keyword("ins")
        with parser.in_parens():
            operands = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_unresolved_operand)
            no_tmp = parser.parse_optional_keyword("no_tmp")
            ins, attributes = parse_typed(parser, operands)
        outs, _ = parse_group(parser, "outs")
        op = cls.create(attributes=attributes | parser.parse_optional_attr_dict())
        op.set_operands(ins, outs)
        op.no_tmp = None if no_tmp is None else UnitAttr()
        return op

    def print(self, printer: Printer) -> None:
        if self.length is not None:
            return super().print(printer)
        word = "" if self.no_tmp is None else " no_tmp"
        print_group(printer, "ins", self.ins, lambda: show(printer, word, attributes_of(printer, self)))
        print_group(printer, "outs", self.outs)


@dataclass(frozen=True)
class _List:
    """The records from `start` to `stop` of a row of words."""

    words: SSAValue
    start: Index
    stop: Index


def record_words(b: TileBuilder, records: SSAValue, row: Index) -> SSAValue:
    """One row as 32-bit integers, two for each record. An index would not survive being copied as a float."""
    line = b.subview(records, (row, 0), (1, tile_of(records).cols))
    count = tile_of(line).bytes // I32.size
    return b.insert(TReshapeOp(line, Tile(I32, 1, count, 1, count).type)).result

"""`trowsort`, which is not PTOAS's: a stable sort of any type. `--schedule` builds it from `tsort32` and `tmrgsort`."""

import math
from typing import ClassVar, Final

from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr, i32
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, opt_attr_def

from ptoc.dialects.building import Index
from ptoc.dialects.elements import Cast, ElementType, Function
from ptoc.dialects.elements.arithmetic import Identity
from ptoc.dialects.elements.primitives import Add, Eq, Mul, Where
from ptoc.dialects.elements.types import F32, I16, I32, U8, U32
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.elementwise_op import Input
from ptoc.dialects.pto.expectations import expect_element, expect_row_major, expect_valid
from ptoc.dialects.pto.gathers import MaskPattern, TGatherOp, TGatherPatternOp
from ptoc.dialects.pto.generators import TCiOp
from ptoc.dialects.pto.hardware import MAX_REPEATS
from ptoc.dialects.pto.irregular import IrregularOp
from ptoc.dialects.pto.reductions import TRowMaxOp
from ptoc.dialects.pto.selection import elementwise
from ptoc.dialects.pto.sorts import MERGE_WAYS, RECORD_BYTES, RUN_LENGTH, TMrgSortOp, TSort32Op
from ptoc.dialects.pto.tile_scalar import TExpandSOp
from ptoc.dialects.pto.tile_tile import TMovOp
from ptoc.dialects.pto.tiles import TReshapeOp
from ptoc.dialects.pto.types import Tile, in_blocks, tile_of

_WORDS: Final = RECORD_BYTES // F32.size
"""The columns of one record."""


@irdl_op_definition
class TRowSortOp(IrregularOp):
    """Sorts each valid row of a. The first dst takes the leading elements, and the second, in i32, where they were.

    Both take as many as the first has valid columns, if a has as many. Equal elements keep their order. -0 equals +0,
    and a NaN is larger than any number.
    """

    name = "pto.trowsort"
    FORM: ClassVar = (Access.ELEMENT,)
    OUT_FORM: ClassVar = (Access.ANY, Access.ANY)

    descending = opt_attr_def(UnitAttr)

    @classmethod
    def of(cls, source: SSAValue, values: SSAValue, positions: SSAValue, descending: bool) -> "TRowSortOp":
        return cls([source], values, {"descending": UnitAttr()} if descending else None, [positions])

    def verify_(self) -> None:
        super().verify_()
        (source,), (values, positions) = self.ins, self.outs
        for tile in self.operands:
            expect_row_major(tile, "a tile")
        expect_element(values, tile_of(source).element, "the values")
        expect_element(positions, I32, "the positions")
        expect_valid(positions, tile_of(values).valid, "the positions")
        expect_valid(source, (tile_of(values).valid_rows, None), "the source")

    def expand(self, b: TileBuilder) -> None:
        (source,), (rows, wanted) = self.ins, b.valid_shape(self.dst)
        length = b.valid_shape(source)[1]
        count = b.minimum(wanted, length)
        with b.when(b.compare("sgt", count, 0)), b.loop(0, rows) as row:
            line = b.subview(source, (row, 0), (1, tile_of(source).cols), (1, length))
            order = _LineSorter(b, line, length, self.descending is not None).order()
            values, positions = (b.subview(out, (row, 0), (1, tile_of(out).cols), (1, count)) for out in self.outs)
            leading = b.subview(order, (0, 0), (1, min(tile_of(order).cols, tile_of(positions).cols)), (1, count))
            b.compute(TMovOp, [leading], positions)
            b.compute(TGatherOp, [line, leading], values)


class _LineSorter:
    """A chip sorts only floats, in descending order, and says nothing of NaN or -0.

    So a line is sorted by one *digit* after another, the least first, each an f32 that is neither. An integer has a
    digit for each 16 bits. A float is its own digit, and if the line has a NaN, a second one says which elements are.
    """

    def __init__(self, b: TileBuilder, line: SSAValue, length: Index, descending: bool) -> None:
        self._b, self._line, self._length, self._descending = b, line, length, descending
        self._element, columns = tile_of(line).element, tile_of(line).cols
        self._merges = next(n for n in range(64) if RUN_LENGTH * MERGE_WAYS**n >= columns)
        self._width = RUN_LENGTH * MERGE_WAYS**self._merges
        self._promise = {"pto.guarded": UnitAttr()} if self._width <= MAX_REPEATS * RUN_LENGTH else None
        """No score is a NaN or -0, so a line that one instruction can take needs no test for them."""
        self._padded: Index = self._width
        """A merge takes four whole runs, so the line is padded with scores that stay at its end."""
        for merges in reversed(range(self._merges)):
            shorter = RUN_LENGTH * MERGE_WAYS**merges
            self._padded = b.select(b.compare("sle", length, shorter), shorter, self._padded)

    def order(self) -> SSAValue:
        """The positions of the line's elements, in sorted order."""
        b, element = self._b, self._element
        order = b.compute(TCiOp, [0], b.tile(I32, (1, self._width), (1, self._padded)))
        valid = b.subview(order, (0, 0), (1, self._width), (1, self._length))
        is_split = element.is_integer and element.size > I16.size
        line = self._line if is_split else self._as_f32(self._line)
        digits = self._digits_of_floats(line) if element.is_float else max(element.size // I16.size, 1)
        with b.loop(0, digits) as number:
            if is_split:
                digit = self._digit_of_integers(valid, number)
            else:
                digit = b.compute(TGatherOp, [line, valid], self._tile(F32))
            if element.is_float:
                self._make_ordinary(digit, number)
            if not self._descending:
                self._apply(Mul(), digit, -1, dst=digit)
            scores = b.compute(TExpandSOp, [-math.inf], b.tile(F32, (1, self._width), (1, self._padded)))
            # Adding 0 turns -0 into +0.
            self._apply(Add(), digit, 0, dst=b.subview(scores, (0, 0), (1, self._width), (1, self._length)))
            b.insert(TGatherPatternOp.of(self._sorted_records(scores, order), order, MaskPattern.P1010))
        return order

    def _sorted_records(self, scores: SSAValue, order: SSAValue) -> SSAValue:
        b = self._b
        shape, valid = (1, self._width * _WORDS), (1, b.mul(self._padded, _WORDS))
        unsigned = b.subview(b.bitcast(order, U32), (0, 0), (1, self._width), (1, self._padded))
        records = b.compute(TSort32Op, [scores, unsigned], b.tile(F32, shape, valid), self._promise)

        def merge(_: SSAValue, run: Index) -> list[Index]:
            with b.when(b.compare("slt", run, self._padded)):
                merged = b.compute(
                    TMrgSortOp, [records, self._as_i32(b.mul(run, _WORDS))], b.tile(F32, shape, valid), self._promise
                )
                source, dst = (b.subview(b.bitcast(tile, I32), (0, 0), shape, valid) for tile in (merged, records))
                b.compute(TMovOp, [source], dst)
            return [b.mul(run, MERGE_WAYS)]

        if self._merges:
            b.fold(0, self._merges, [RUN_LENGTH], merge)
        return records

    def _digits_of_floats(self, line: SSAValue) -> Index:
        b = self._b
        largest = b.get(b.compute(TRowMaxOp, [line], b.tile(F32, (1, in_blocks(1) // F32.size), (1, 1))), 0, 0)
        return b.select(b.insert(arith.CmpfOp(largest, largest, "oeq")).result, 1, 2)

    def _make_ordinary(self, digit: SSAValue, number: SSAValue) -> None:
        """A NaN becomes infinity. In the second digit, every number becomes 0."""
        b = self._b
        mask = b.tile(U8, (1, in_blocks(self._width // 8)), (1, b.ceil_div(self._length, 8)))
        self._apply(Eq(), digit, digit, dst=mask)
        with b.when(b.compare("sgt", number, 0)):
            self._apply(Identity(), 0, dst=digit)
        inputs = [Input(mask, Access.MASK), Input(digit, Access.ELEMENT), self._input(math.inf, F32)]
        b.insert(elementwise(Where(), inputs, digit))

    def _digit_of_integers(self, order: SSAValue, number: SSAValue) -> SSAValue:
        b, digits = self._b, self._element.size // I16.size
        count = tile_of(self._line).cols * digits
        halves = b.insert(TReshapeOp(self._line, Tile(I16, 1, count, 1, count).type)).result
        offsets = self._apply(Mul(), order, digits, dst=self._tile(I32))
        self._apply(Add(), offsets, self._as_i32(number), dst=offsets)
        digit = b.compute(TGatherOp, [halves, offsets], self._tile(I16))
        # Only the top digit of a signed number has a sign. The others are unsigned, which flipping that bit allows for.
        with b.when(b.compare("slt", number, digits - self._element.is_signed)):
            self._apply(Add(), digit, I16.lowest, dst=digit)
        return self._as_f32(digit)

    def _as_f32(self, tile: SSAValue) -> SSAValue:
        return tile if tile_of(tile).element is F32 else self._apply(Cast(F32), tile, dst=self._tile(F32))

    def _as_i32(self, value: Index) -> SSAValue:
        return self._b.insert(arith.IndexCastOp(self._b.index(value), i32)).result

    def _tile(self, element: ElementType) -> SSAValue:
        return self._b.tile(element, (1, self._width), (1, self._length))

    def _input(self, operand: SSAValue | float, element: ElementType) -> Input:
        if not isinstance(operand, SSAValue):
            return Input(self._b.constant(operand, element.signless), Access.SCALAR)
        return Input(operand, Access.SCALAR if operand.type == element.signless else Access.ELEMENT)

    def _apply(self, function: Function, *operands: SSAValue | float, dst: SSAValue) -> SSAValue:
        inputs = [self._input(operand, tile_of(dst).element) for operand in operands]
        return self._b.insert(elementwise(function, inputs, dst)).dst

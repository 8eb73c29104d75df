"""The loops of `trowsort`. They sort *keys*, unsigned integers that ascend in the order that is asked for."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Final

from xdsl.dialects import arith
from xdsl.dialects.math import CountTrailingZerosOp, CtPopOp
from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.elements import Constant, ElementType, Expr, Operand
from ptoc.dialects.elements.primitives import Add, Le, Lt, Minimum, bitcast, convert, where
from ptoc.dialects.elements.types import I32, I64
from ptoc.lowering.loops.lines import LineLoops, scratch
from ptoc.lowering.loops.memory import Index, Shape, StridedAccess
from ptoc.lowering.loops.nests import Point
from ptoc.lowering.scalars import emit_expression

_DIGIT_BITS: Final = 8
_RADIX: Final = 1 << _DIGIT_BITS
_FEW_KEYS: Final = 160
"""To compare each of so many keys with all others, by vectors, costs less than the passes of a radix sort."""
_LONG_LINE: Final = 2048
_STRIDES: Final = (16, 64)
"""So many elements are tested at once for whether any can be among the first: in a short line, and in a long one."""


@dataclass(frozen=True)
class _Records:
    """Keys, and the positions that they came from. Each pass of a sort moves them from one row to another."""

    keys: StridedAccess
    positions: StridedAccess
    columns: int

    @staticmethod
    def of(key: ElementType, rows: int, columns: int) -> "_Records":
        return _Records(scratch(key, rows, columns, "keys"), scratch(I32, rows, columns, "positions"), columns)


class SortLoops(LineLoops):
    def sort(
        self,
        op: pto.TRowSortOp,
        shape: Shape,
        source: StridedAccess,
        first: Shape,
        targets: tuple[StridedAccess, StridedAccess],
    ) -> None:
        """Sorts the lines of `source`, which has `shape`, and writes their `first` elements."""
        b, memory, key = self._b, self._memory, _key(source.element, op.descending is not None)
        rows, length = first.rows.value, shape.columns.value
        count = b.minimum(first.columns.value, length)

        def key_at(point: Point) -> SSAValue:
            return emit_expression(b, key, [memory.load(source, point)])

        def write(records: _Records, records_row: Index, row: Index, at: Index) -> None:
            position = memory.load(records.positions, (records_row, at))
            memory.store(memory.load(source, (row, self._as_index(position))), targets[0], (row, at))
            memory.store(position, targets[1], (row, at))

        if self._in_order:
            stride = _STRIDES[shape.columns.bound >= _LONG_LINE]
            records = _Records.of(key.type, 2, min(shape.columns.bound, 2 * first.columns.bound + 3 * stride))
            with b.when(b.compare("sgt", count, 0)), b.loop(0, rows) as row:
                self._select(records, length, count, stride, lambda at: key_at((row, at)))
                self._parallel(count, lambda at: write(records, 0, row, at))
            return
        records = _Records.of(key.type, 2 * first.rows.bound, shape.columns.bound)
        self._over_grid((rows, length), lambda i, j: self._put(records, (i, j), key_at((i, j)), j))
        top = self._merge_sort(records, Shape(first.rows, shape.columns))
        self._over_grid((rows, count), lambda row, at: write(records, b.add(top, row), row, at))

    def _put(self, records: _Records, point: Point, key: SSAValue, position: Index) -> None:
        self._memory.store(key, records.keys, point)
        self._memory.store(self._as_integer(position, I32), records.positions, point)

    def _move(self, records: _Records, source: Point, key: SSAValue, target: Point) -> None:
        self._memory.store(key, records.keys, target)
        self._memory.store(self._memory.load(records.positions, source), records.positions, target)

    def _select(
        self, records: _Records, length: Index, count: Index, stride: int, key_at: Callable[[Index], SSAValue]
    ) -> None:
        """Leaves the `count` least keys of a line in row 0, in order.

        Candidates gather there until it is full. Sorting them then gives a limit, which few later keys are below.
        """
        b, memory, type = self._b, self._memory, records.keys.element
        strides = b.div(b.maximum(b.sub(length, b.mul(b.add(count, stride), 2)), 0), stride)
        room = b.sub(length, b.mul(strides, stride))
        self._parallel(room, lambda at: self._put(records, (0, at), key_at(at), at))

        flag = where(Operand(0, type) < Operand(1, type), Constant(1, I64) << Operand(2, I64), 0)

        def trimmed(held: Index) -> list[Index]:
            self._sort(records, held)
            return [count, memory.load(records.keys, (0, b.sub(count, 1)))]

        def gathered(start: Index, held: Index, limit: Index) -> Index:
            def bit(at: SSAValue) -> SSAValue:
                return emit_expression(b, flag, [key_at(b.add(start, at)), b.index(limit), self._as_integer(at, I64)])

            def append(_: SSAValue, held: Index, bits: Index) -> list[Index]:
                at = b.add(start, self._as_index(b.insert(CountTrailingZerosOp(b.index(bits))).result))
                self._put(records, (0, held), key_at(at), at)
                return [b.add(held, 1), emit_expression(b, Operand(0, I64) & Operand(0, I64) - 1, [b.index(bits)])]

            def appended() -> list[Index]:
                """Goes through the set bits of a word that has one for each candidate."""
                bits = self._reduced(Add(), I64, stride, bit)
                return b.fold(0, self._as_index(b.insert(CtPopOp(bits)).result), [held, bits], append)[:1]

            least = self._reduced(Minimum(), type, stride, lambda at: key_at(b.add(start, at)))
            return b.branch(self._apply(Lt(), type, least, limit), appended, lambda: [held])[0]

        def step(number: SSAValue, *state: Index) -> list[Index]:
            is_last = b.compare("eq", number, strides)
            is_due = b.either(is_last, b.compare("sgt", b.add(state[0], stride), room))
            held, limit = b.branch(is_due, lambda: trimmed(state[0]), lambda: state)
            start = b.add(room, b.mul(number, stride))
            return [*b.branch(is_last, lambda: [held], lambda: [gathered(start, held, limit)]), limit]

        if strides == 0:
            self._sort(records, length)
        else:
            b.fold(0, b.add(strides, 1), [room, self._constant(0, type)], step)

    def _sort(self, records: _Records, count: Index) -> None:
        """Sorts row 0."""
        b, places = self._b, scratch(I32, 1, _RADIX, "places")
        is_few = records.columns <= _FEW_KEYS or b.compare("sle", count, _FEW_KEYS)
        b.branch(
            is_few, lambda: self._rank_sort(records, count, places), lambda: self._radix_sort(records, count, places)
        )

    def _take_place(self, places: StridedAccess, group: Index) -> SSAValue:
        """The next free place of a group of keys."""
        place = self._memory.load(places, (0, group))
        self._memory.store(self._apply(Add(), I32, place, self._constant(1, I32)), places, (0, group))
        return self._as_index(place)

    def _rank_sort(self, records: _Records, count: Index, places: StridedAccess) -> None:
        """The places of equal keys start at the number of keys that are less."""
        b, memory, type = self._b, self._memory, records.keys.element
        ranks = scratch(I32, 1, _FEW_KEYS, "ranks")
        # Few processors can compare unsigned vectors.
        signed = ElementType.integer(type.bits)
        other, own = (Operand(n, signed) ^ int(signed.lowest) for n in range(2))
        counted = Operand(2, I32) + where(other < own, Constant(1, I32), 0)

        def rank(at: SSAValue) -> None:
            key = memory.load(records.keys, (0, at))

            def step(each: SSAValue, total: Index) -> list[Index]:
                return [emit_expression(b, counted, [memory.load(records.keys, (0, each)), key, b.index(total)])]

            memory.store(b.index(b.fold(0, count, [self._constant(0, I32)], step)[0]), ranks, (0, at))
            memory.store(self._as_integer(at, I32), places, (0, at))
            self._move(records, (0, at), key, (1, at))

        self._parallel(count, rank)
        with b.loop(0, count) as at:
            place = self._take_place(places, self._as_index(memory.load(ranks, (0, at))))
            self._move(records, (1, at), memory.load(records.keys, (1, at)), (0, place))

    def _radix_sort(self, records: _Records, count: Index, places: StridedAccess) -> None:
        """An even number of passes leaves the result where the keys were."""
        b, memory, type = self._b, self._memory, records.keys.element
        with b.loop(0, type.bits // _DIGIT_BITS) as number:
            row, shift = b.rem(number, 2), self._as_integer(b.mul(number, _DIGIT_BITS), type)

            def next_place(key: SSAValue) -> SSAValue:
                shifted = self._as_index(b.insert(arith.ShRUIOp(key, shift)).result)
                return self._take_place(places, b.insert(arith.AndIOp(shifted, b.index(_RADIX - 1))).result)

            def start_digit(digit: SSAValue, total: Index) -> list[Index]:
                tally = memory.load(places, (0, digit))
                memory.store(b.index(total), places, (0, digit))
                return [self._apply(Add(), I32, total, tally)]

            self._parallel(_RADIX, lambda digit: memory.store(self._constant(0, I32), places, (0, digit)))
            with b.loop(0, count) as at:
                next_place(memory.load(records.keys, (row, at)))
            b.fold(0, _RADIX, [self._constant(0, I32)], start_digit)
            other = b.sub(1, row)
            with b.loop(0, count) as at:
                key = memory.load(records.keys, (row, at))
                self._move(records, (row, at), key, (other, next_place(key)))

    def _merge_sort(self, records: _Records, shape: Shape) -> Index:
        """Sorts all rows at once, and gives the row at which the result starts.

        In each pass, every key finds by bisection how many keys of the neighbouring run come before it.
        """
        b, memory, type, length = self._b, self._memory, records.keys.element, shape.columns.value

        def place(top: Index, row: SSAValue, at: SSAValue, run: Index, halvings: Index) -> None:
            line, within = b.add(top, row), b.rem(at, b.mul(run, 2))
            key, pair, is_second = (
                memory.load(records.keys, (line, at)),
                b.sub(at, within),
                b.compare("sge", within, run),
            )
            start = b.select(is_second, pair, b.minimum(b.add(pair, run), length))
            stop = b.minimum(b.add(start, run), length)

            def bisect(number: SSAValue, passed: Index) -> list[Index]:
                further = b.minimum(b.add(passed, b.insert(arith.ShRUIOp(b.index(run), number)).result), stop)
                other = memory.load(records.keys, (line, b.sub(further, 1)))
                precedes = b.select(is_second, self._apply(Le(), type, other, key), self._apply(Lt(), type, other, key))
                return [b.select(b.index(precedes), further, passed)]

            before = b.sub(b.fold(0, halvings, [start], bisect)[0], start)
            target = b.add(b.sub(shape.rows.bound, top), row), b.add(b.add(pair, b.rem(at, run)), before)
            self._move(records, (line, at), key, target)

        def merge_pass(number: SSAValue, run: Index, top: Index) -> list[Index]:
            def merged() -> list[Index]:
                halvings = b.add(number, 1)
                self._over_grid((shape.rows.value, length), lambda row, at: place(top, row, at, run, halvings))
                return [b.sub(shape.rows.bound, top)]

            return [b.mul(run, 2), *b.branch(b.compare("slt", run, length), merged, lambda: [top])]

        return b.fold(0, max(shape.columns.bound - 1, 0).bit_length(), [1, 0], merge_pass)[1]


def _key(element: ElementType, descending: bool) -> Expr:
    """Of at least two digits. All NaNs have one key, and so have both zeros."""
    signed, unsigned = (ElementType.integer(element.bits, signed=each) for each in (True, False))
    bits = bitcast(Operand(0, element), signed)
    if element.is_float:
        magnitude, infinity = bits & signed.highest, element.encoded(math.inf)
        bits = where(magnitude > infinity, Constant(signed.highest, signed), where(bits < 0, -magnitude, magnitude))
    flipped = (0 if element is unsigned else int(signed.lowest)) ^ (-1 if descending else 0)
    key = bitcast(bits ^ flipped if flipped else bits, unsigned)
    return convert(key, ElementType.integer(max(element.bits, 2 * _DIGIT_BITS), signed=False))

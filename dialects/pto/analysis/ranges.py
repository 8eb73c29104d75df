"""Bounds on integer values: they show which accesses are apart or aligned, and where plain C++ arithmetic is safe."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Final, NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ptoc.dialects.building import Index
from ptoc.dialects.pto.cores import GetBlockIdxOp, GetBlockNumOp, GetSubblockIdxOp
from ptoc.dialects.pto.hardware import MAX_BLOCKS, VECTOR_CORES


class Range(NamedTuple):
    """The multiples of `step` from `low` to `high`, both included. Values are read as signed, so a true `i1` is -1."""

    low: int
    high: int
    step: int = 1

    @staticmethod
    def exactly(number: int) -> Range:
        return Range(number, number, abs(number))

    @staticmethod
    def of_type(type: Attribute) -> Range:
        bits = type.bitwidth if isinstance(type, IntegerType) else 64
        return Range(-(1 << (bits - 1)), (1 << (bits - 1)) - 1)

    def within(self, other: Range) -> bool:
        return other.low <= self.low and self.high <= other.high

    def plus(self, other: Range) -> Range:
        return Range(self.low + other.low, self.high + other.high, math.gcd(self.step, other.step))

    def minus(self, other: Range) -> Range:
        return self.plus(Range(-other.high, -other.low, other.step))

    def times(self, other: Range) -> Range:
        corners = [a * b for a in (self.low, self.high) for b in (other.low, other.high)]
        return Range(min(corners), max(corners), self.step * other.step)

    def either(
        self, other: Range, low: Callable[[int, int], int] = min, high: Callable[[int, int], int] = max
    ) -> Range:
        """A value of one of the two ranges. `low` and `high` choose its bounds from theirs."""
        return Range(low(self.low, other.low), high(self.high, other.high), math.gcd(self.step, other.step))


INT32: Final = Range(-(1 << 31), (1 << 31) - 1)
BLOCK_INDICES: Final = Range(0, 65534)
BLOCK_COUNTS: Final = Range(1, MAX_BLOCKS)
SUBBLOCK_INDICES: Final = Range(0, VECTOR_CORES - 1)

_KNOWN: Final[Mapping[type[Operation], Range]] = {
    GetBlockIdxOp: BLOCK_INDICES,
    GetBlockNumOp: BLOCK_COUNTS,
    GetSubblockIdxOp: SUBBLOCK_INDICES,
}


def range_of(offset: Index) -> Range:
    """The range of an address, an offset or a size, in constant time. In 64 bits, those do not overflow."""
    return Ranges(depth=6, wraps_64_bits=False).of(offset)


class Ranges:
    """The ranges of a function's values. `known` has those of further ops, and `depth` is how many ops to look back."""

    def __init__(
        self, known: Mapping[type[Operation], Range] | None = None, *, depth: int = 64, wraps_64_bits: bool = True
    ) -> None:
        self._known = _KNOWN if known is None else {**_KNOWN, **known}
        self._depth, self._wraps_64_bits = depth, wraps_64_bits
        self._ranges: dict[SSAValue, Range] = {}

    def visit(self, op: Operation) -> None:
        """Visiting ops in program order lets `of` see down a chain of any length."""
        for result in op.results:
            if isinstance(result.type, IntegerType | IndexType):
                self.of(result)

    def assume(self, value: SSAValue, bounds: Range) -> None:
        self._ranges[value] = bounds

    def of(self, value: Index) -> Range:
        if isinstance(value, int):
            return Range.exactly(value)
        if value not in self._ranges:
            whole = Range.of_type(value.type)
            if self._depth <= 0 and not isinstance(value.owner, arith.ConstantOp):
                return whole
            self._depth -= 1
            self._ranges[value] = self._fitted(value, self.unwrapped(value) or whole, whole)
            self._depth += 1
        return self._ranges[value]

    def unwrapped(self, value: SSAValue) -> Range | None:
        """The range that the value would have if its own op could not overflow."""
        op = value.owner
        match op:
            case Block():
                loop = op.parent_op()
                return self._in_loop(loop, value) if isinstance(loop, scf.ForOp) else None
            case arith.ConstantOp(value=IntegerAttr(value=number)):
                low, high, _ = Range.of_type(value.type)
                return Range.exactly((number.data - low) % (high - low + 1) + low)
            case arith.SubiOp() if self._is_remainder_of_loop(op):
                return self.of(op.lhs).minus(self.of(op.rhs))._replace(low=1, high=self.of(op.lhs).high)
            case arith.SignlessIntegerBinaryOperation():
                return _binary(op, self.of(op.lhs), self.of(op.rhs))
            case arith.IndexCastOp() | arith.ExtSIOp() | arith.TruncIOp():
                return self.of(op.input)
            case arith.ExtUIOp():
                source = self.of(op.input)
                return source if source.low >= 0 else Range(0, 2 * Range.of_type(op.input.type).high + 1)
            case arith.SelectOp():
                return self.of(op.lhs).either(self.of(op.rhs))
            case _:
                return self._known.get(type(op))

    def _fitted(self, value: SSAValue, exact: Range, whole: Range) -> Range:
        if exact.within(whole):
            return exact
        count = whole.high - whole.low + 1
        if cannot_wrap(value.owner) or (count == 1 << 64 and not self._wraps_64_bits):
            return Range(max(exact.low, whole.low), min(exact.high, whole.high), exact.step)
        return whole._replace(step=math.gcd(exact.step, count))

    def _in_loop(self, loop: scf.ForOp, argument: SSAValue) -> Range | None:
        counter, *carried = loop.body.block.args
        if argument is counter:
            start, last = self.of(loop.lb), self.of(loop.ub).high - 1
            step = math.gcd(start.step, self.of(loop.step).step) or 1
            return Range(start.low, max(start.low, last - last % step), step)
        terminator = loop.body.block.last_op
        if terminator is None or len(terminator.operands) != len(carried):
            return None
        position = carried.index(argument)  # pyright: ignore[reportArgumentType]
        update, bit = terminator.operands[position].owner, Range(0, 1)
        toggles = (
            isinstance(update, arith.XOrIOp)
            and update.lhs is argument
            and isinstance(update.rhs.owner, arith.ConstantOp)
            and self.of(update.rhs).within(bit)
        )
        return bit if toggles and self.of(loop.iter_args[position]).within(bit) else None

    def _is_remainder_of_loop(self, op: arith.SubiOp) -> bool:
        """Whether this is `end - i` inside `for i in range(start, end)`, from a start that is not negative."""
        loop = op.rhs.owner.parent_op()
        return (
            isinstance(loop, scf.ForOp)
            and op.rhs is loop.body.block.args[0]
            and op.lhs is loop.ub
            and self.of(loop.lb).low >= 0
        )


def cannot_wrap(op: Operation | Block) -> bool:
    """Whether the op promises, by its `nsw` flag, that its result fits its type."""
    return (
        isinstance(op, arith.SignlessIntegerBinaryOperationWithOverflow)
        and arith.IntegerOverflowFlag.NSW in op.overflow_flags.data
    )


def _binary(op: Operation, left: Range, right: Range) -> Range | None:
    match op:
        case arith.AddiOp():
            return left.plus(right)
        case arith.SubiOp():
            return left.minus(right)
        case arith.MuliOp():
            return left.times(right)
        case arith.MinSIOp():
            return left.either(right, min, min)
        case arith.MaxSIOp():
            return left.either(right, max, max)
        case arith.DivSIOp() | arith.CeilDivSIOp() | arith.FloorDivSIOp() if right.low > 0:
            low = min(left.low // right.low, left.low // right.high)
            return Range(low, max(-(-left.high // right.low), -(-left.high // right.high)))
        case arith.RemSIOp() if right.low > 0:
            return Range(0 if left.low >= 0 else 1 - right.high, right.high - 1, math.gcd(left.step, right.step))
        case arith.RemUIOp() if right.low > 0:
            # Reading a negative number as unsigned adds a power of two to it.
            step = left.step if left.low >= 0 else math.gcd(left.step, 2 * -Range.of_type(op.results[0].type).low)
            return Range(0, right.high - 1, math.gcd(step, right.step))
        case arith.AndIOp() if left.low >= 0 or right.low >= 0:
            return Range(0, min(side.high for side in (left, right) if side.low >= 0))
        case arith.OrIOp() | arith.XOrIOp() if left.low >= 0 and right.low >= 0:
            return Range(0, (1 << max(left.high, right.high).bit_length()) - 1)
        case _:
            return None

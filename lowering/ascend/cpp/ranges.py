"""Bounds on integer values: they show where plain C++ arithmetic is safe, and which extents cannot be empty."""

import operator
from collections.abc import Callable, Mapping
from typing import Final, NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType
from xdsl.ir import Attribute, Block, Operation, SSAValue


class Range(NamedTuple):
    """Both ends are included. Values are read as signed, so a true `i1` is -1."""

    low: int
    high: int

    @staticmethod
    def of_type(type: Attribute) -> "Range":
        bits = type.bitwidth if isinstance(type, IntegerType) else 64
        return Range(-(1 << (bits - 1)), (1 << (bits - 1)) - 1)

    def within(self, other: "Range") -> bool:
        return other.low <= self.low and self.high <= other.high


INT32: Final = Range(-(1 << 31), (1 << 31) - 1)
BLOCK_INDICES: Final = Range(0, 65534)
BLOCK_COUNTS: Final = Range(1, 65535)

# These are monotonic in each operand, so their extremes lie at the corners.
_MONOTONIC: Final[Mapping[type[Operation], Callable[[int, int], int]]] = {
    arith.AddiOp: operator.add,
    arith.SubiOp: operator.sub,
    arith.MuliOp: operator.mul,
    arith.MinSIOp: min,
    arith.MaxSIOp: max,
}


class Ranges:
    """The ranges of a function's values. `known` has those of ops from other dialects."""

    def __init__(self, known: Mapping[type[Operation], Range]) -> None:
        self._known = known
        self._ranges: dict[SSAValue, Range] = {}

    def visit(self, op: Operation) -> None:
        """Visiting ops in program order keeps `of` from recursing down a long chain."""
        for result in op.results:
            if isinstance(result.type, IntegerType | IndexType):
                self.of(result)

    def assume(self, value: SSAValue, bounds: Range) -> None:
        self._ranges[value] = bounds

    def of(self, value: SSAValue | int) -> Range:
        if isinstance(value, int):
            return Range(value, value)
        if value not in self._ranges:
            whole = Range.of_type(value.type)
            exact = self.unwrapped(value) or whole
            if cannot_wrap(value.owner):
                exact = Range(max(exact.low, whole.low), min(exact.high, whole.high))
            self._ranges[value] = exact if exact.within(whole) else whole
        return self._ranges[value]

    def unwrapped(self, value: SSAValue) -> Range | None:
        """The range that the value would have if its own op could not overflow."""
        op = value.owner
        match op:
            case Block():
                loop = op.parent_op()
                return self._in_loop(loop, value) if isinstance(loop, scf.ForOp) else None
            case arith.ConstantOp(value=IntegerAttr(value=number)):
                low, high = Range.of_type(value.type)
                signed = (number.data - low) % (high - low + 1) + low
                return Range(signed, signed)
            case arith.SubiOp() if self._is_remainder_of_loop(op):
                return Range(1, self.of(op.lhs).high)
            case arith.SignlessIntegerBinaryOperation():
                return _binary(op, self.of(op.lhs), self.of(op.rhs))
            case arith.IndexCastOp() | arith.ExtSIOp() | arith.TruncIOp():
                return self.of(op.input)
            case arith.ExtUIOp():
                source = self.of(op.input)
                return source if source.low >= 0 else Range(0, 2 * Range.of_type(op.input.type).high + 1)
            case arith.SelectOp():
                chosen, other = self.of(op.lhs), self.of(op.rhs)
                return Range(min(chosen.low, other.low), max(chosen.high, other.high))
            case _:
                return self._known.get(type(op))

    def _in_loop(self, loop: scf.ForOp, argument: SSAValue) -> Range | None:
        counter, *carried = loop.body.block.args
        if argument is counter:
            low = self.of(loop.lb).low
            return Range(low, max(low, self.of(loop.ub).high - 1))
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
    if (function := _MONOTONIC.get(type(op))) is not None:
        corners = [function(a, b) for a in left for b in right]
        return Range(min(corners), max(corners))
    match op:
        case arith.DivSIOp() | arith.CeilDivSIOp() | arith.FloorDivSIOp() if right.low > 0:
            low = min(left.low // right.low, left.low // right.high)
            return Range(low, max(-(-left.high // right.low), -(-left.high // right.high)))
        case arith.RemSIOp() if right.low > 0:
            return Range(0 if left.low >= 0 else 1 - right.high, right.high - 1)
        case arith.AndIOp() if left.low >= 0 or right.low >= 0:
            return Range(0, min(side.high for side in (left, right) if side.low >= 0))
        case arith.OrIOp() | arith.XOrIOp() if left.low >= 0 and right.low >= 0:
            return Range(0, (1 << max(left.high, right.high).bit_length()) - 1)
        case _:
            return None

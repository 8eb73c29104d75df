"""Small pieces of vector code that the forms of a product share."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager

from ptoc.llvm_text import I32, VOID, Function, Loop, Type, Value
from ptoc.lowering.loops.llvm.features import Features

WORD_BYTES = 4


def least(a: Value, b: Value | int) -> Value:
    a, b = a.code.unify(a, b)
    return a.code.intrinsic("smin", a, b) if a.known is None or b.known is None else a.like(min(a.known, b.known))


def rounded_down(count: Value, unit: int) -> Value:
    """For a count that is not negative."""
    return quotient(count, unit) * unit


def rounded_up(count: Value, unit: int) -> Value:
    return rounded_down(count + (unit - 1), unit)


def quotient(count: Value, divisor: int) -> Value:
    if count.known is not None:
        return count.like(count.known // divisor)
    return count if divisor == 1 else count.code.binary("udiv", count, divisor)


def extent_from(start: Value, stop: Value, step: int) -> Value:
    """How much of a step is left, in a loop that goes from 0 to `stop`."""
    if stop.known is not None and (stop.known <= step or stop.known % step == 0):
        return stop.like(min(stop.known, step))
    return least(stop - start, step)


def lines_from(first: Value, count: int, stop: Value, is_whole: bool = False) -> list[Value]:
    """`count` lines, of which those past `stop` repeat the last. Their sums are the same, or are never read."""
    return [first + line if is_whole or not line else least(first + line, stop - 1) for line in range(count)]


@contextmanager
def steps(code: Function, start: Value | int, stop: Value, step: int, carried: Sequence[Value] = ()) -> Generator[Loop]:
    """`Function.loop`, but with no loop for a single round, whose counter is then known."""
    first = code.index(start)
    if first.known is not None and stop.known is not None and 0 < stop.known - first.known <= step:
        yield Loop(first, list(carried))
        return
    with code.loop(first, stop, step, carried) as loop:
        yield loop


def either(condition: Value) -> Generator[bool]:
    """Goes through the two arms of a branch, saying for each whether `condition` holds."""
    code = condition.code
    arms, after = (code.block("then"), code.block("else")), code.block("endif")
    code.branch(condition, *arms)
    for holds, arm in zip((True, False), arms, strict=True):
        code.enter(arm)
        yield holds
        code.jump(after)
    code.enter(after)


def reinterpreted(value: Value, element: Type) -> Value:
    """The same bits, in lanes of another width."""
    width = 16 if element.element == "bfloat" else element.bits
    type = Type(element.element, value.type.lanes * value.type.bits // width)
    return value if type == value.type else value.code.instruction(type, f"bitcast {value} to {type}")


def load_padded(address: Value, type: Type, count: Value, features: Features) -> Value:
    """A vector of which only `count` lanes, which may be none or fewer, are read. The others are zeros."""
    code, element = address.code, Type(type.element)
    if count.known is not None and count.known >= type.lanes:
        return address.load(type)
    if count.known is not None and count.known <= 0:
        return code.constant(0, type)
    if element.bits in features.masked_element_bits:
        mask = code.vector(range(type.lanes), I32) < count.resize(I32)
        return code.call(type, f"llvm.masked.load.{type.suffix}.p0", address, mask, code.constant(0, type))
    if isinstance(count.known, int):
        part = address.load(Type(type.element, count.known))
        return (code.vector(range(type.lanes), I32) < count.known).select(
            part.shuffle([min(lane, count.known - 1) for lane in range(type.lanes)]), 0
        )
    after, staged = code.block("loaded", [address.type]), code.stack(type.lanes * type.bits // 8)
    code.leave_if(count >= type.lanes, after, address)
    staged.store(code.constant(0, type))
    with code.loop(0, count) as loop:
        staged.offset(loop.index, element).store(address.offset(loop.index, element).load(element))
    code.jump(after, staged)
    return code.enter(after)[0].load(type)


def prefetch(address: Value, level: int) -> None:
    """Into the cache of that level."""
    code = address.code
    code.call(VOID, "llvm.prefetch.p0", address, *(code.constant(hint, I32) for hint in (0, 4 - level, 1)))


def zipped(a: Value, b: Value, run: int, span: int) -> tuple[Value, Value]:
    """Within each `span` lanes, runs of `a` and `b` in turn: from the lower halves, and from the upper ones."""
    lanes = a.type.lanes
    lower, upper = (
        [
            source + start + half + offset + lane
            for start in range(0, lanes, span)
            for offset in range(0, span // 2, run)
            for source in (0, lanes)
            for lane in range(run)
        ]
        for half in (0, span // 2)
    )
    return a.shuffle(lower, b), a.shuffle(upper, b)


def transposed(rows: Sequence[Value]) -> list[Value]:
    """Of a square of words. The first two rounds stay within 128 bits, where every processor shuffles best."""
    result: list[Value] = []
    for first in range(0, len(rows), 4):
        upper, lower = (zipped(rows[first + pair], rows[first + pair + 1], 1, 4) for pair in (0, 2))
        result += (row for pair in zip(upper, lower, strict=True) for row in zipped(*pair, 2, 4))
    run = 4
    while run < len(rows):
        for row in (row for row in range(len(rows)) if not row & run):
            result[row], result[row + run] = zipped(result[row], result[row + run], run, 2 * run)
        run *= 2
    return result

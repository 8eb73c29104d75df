"""Loops that run in the kernel, and the functions on their indices."""

from __future__ import annotations

import builtins
import math
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Final

from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.sizes import as_size
from ptoc.frontend.language.symbolic import LoopIndex, Symbolic, SymbolicScalar, SymInt, as_number, as_result, scalar
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.assumptions import Range
from ptoc.frontend.tracing.conventions import is_pypto_code
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.trace import current_trace

__all__ = ["ceildiv", "cond", "is_loop_begin", "is_loop_end", "loop", "loop_unroll", "max", "min"]

ITERATE: Final[ContextVar[Callable[[Loop], Iterator[Any]]]] = ContextVar("iterate")
"""Set by whoever runs a kernel's Python code, since only they can tell what a loop's body does to its state."""


@dataclass(frozen=True)
class Span:
    """One loop in the IR, which is the whole or a part of the range from `first` to `end`."""

    name: str
    start: Size
    stop: Size
    step: Size
    first: Size
    end: Size
    factor: int | None = None

    @property
    def trips(self) -> Size:
        sign = _direction(self.step)
        return algebra.ceil_quotient(
            current_trace().facts.maximum((self.stop - self.start) * sign, 0), self.step * sign
        )

    def open(self) -> Range:
        """Starts its body."""
        trace = current_trace()
        bounds = (self.start, self.stop, self.step) if _direction(self.step) > 0 else (0, self.trips, 1)
        trace.open_loop(self.name, *bounds)
        opened = trace.scope.nest[-1]
        assert isinstance(opened, Range)
        return opened

    def item(self, opened: Range | None) -> LoopIndex | tuple[LoopIndex, int]:
        """What the `for` statement assigns. With no loop `opened`, that of the first iteration."""
        sign = _direction(self.step)
        size = self.start if opened is None else opened.index if sign > 0 else self.start + opened.index * self.step
        index = LoopIndex(
            size, algebra.equal(size, self.first), algebra.at_least((size + self.step - self.end) * sign, 0)
        )
        return index if self.factor is None else (index, self.factor)


@dataclass(frozen=True)
class Loop:
    """What `loop` and `loop_unroll` give to a `for` statement."""

    spans: Sequence[Span]

    def __iter__(self) -> Iterator[Any]:
        current_trace()
        return ITERATE.get()(self)


@builtin()
def loop(*bounds: SymInt | None, idx_name: str = "i", **hints: object) -> Loop:
    """Like `range`, but the body is compiled once and its index is symbolic. PyPTO's other keywords change nothing."""
    return Loop([_whole(idx_name, bounds)])


@builtin()
def loop_unroll(
    *bounds: SymInt | None, unroll_list: Sequence[int] = (1,), idx_name: str = "i", **hints: object
) -> Loop:
    """Yields (index, factor): one loop for each factor, greatest first, whose body does `factor` steps at a time."""
    whole = _whole(idx_name, bounds)
    factors = [as_size(factor, "each entry of unroll_list") for factor in unroll_list]
    if not all(isinstance(factor, int) and factor > 0 for factor in factors):
        raise error(f"unroll_list must hold positive constants, but is {list(unroll_list)}")
    spans: list[Span] = []
    steps, done, unit = whole.trips, 0, 0
    for factor in sorted({1, *unroll_list}, reverse=True):
        # Where `done` is a multiple of the factor, a bound that does not mention it keeps later formulas short.
        base, unit = done if unit % factor else 0, math.gcd(unit, factor)
        reached = base + algebra.quotient(steps - base, factor) * factor
        if reached != done or (factor == 1 and steps == 0):
            start, stop = (whole.start + count * whole.step for count in (done, reached))
            spans.append(replace(whole, start=start, stop=stop, step=whole.step * factor, factor=factor))
        done = reached
    return Loop(spans)


def _whole(name: str, bounds: Sequence[SymInt | None]) -> Span:
    start, stop, step = _range(bounds)
    return Span(f"{name}", start, stop, step, start, stop)


def _range(bounds: Sequence[SymInt | None]) -> tuple[Size, Size, Size]:
    if not 1 <= len(bounds) <= 3:
        raise error(f"a loop takes (stop), (start, stop) or (start, stop, step), but got {len(bounds)} bounds")
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    stride = as_size(1 if step is None else step, "a loop's step")
    rule = "a loop's step must be positive, or a negative constant"
    if not (stride != 0 if isinstance(stride, int) else current_trace().ensures(algebra.at_least(stride, 1), rule)):
        raise error(f"{rule}, but is {stride}")
    return as_size(start, "a loop's start"), as_size(stop, "a loop's stop"), stride


def _direction(step: Size) -> int:
    return -1 if isinstance(step, int) and step < 0 else 1


def _index(value: object, what: str) -> LoopIndex:
    if not isinstance(value, LoopIndex):
        raise error(f"{what} needs the index that ptoc.loop yields, but got {value!r}")
    return value


@builtin(scalar="index")
def is_loop_begin(index: SymInt) -> SymInt:
    """Whether this is the first iteration of the loop that yielded `index`."""
    return scalar(_index(index, "is_loop_begin").is_first)


@builtin(scalar="index")
def is_loop_end(index: SymInt) -> SymInt:
    """Whether this is the last iteration of the loop that yielded `index`."""
    return scalar(_index(index, "is_loop_end").is_last)


class _Condition(SymbolicScalar):
    def __bool__(self) -> bool:
        trace, condition = current_trace(), algebra.truth(self.size)
        if trace.scope not in trace.forks or any(map(trace.facts.proves, (condition, algebra.negation(condition)))):
            return super().__bool__()
        return trace.forks[trace.scope](condition)


@builtin(scalar="condition")
def cond(condition: SymInt, file: str | None = None, lineno: int | None = None) -> SymInt:
    """`if cond(c):` means `if c:`. In a loop it also works in code that ptoc cannot rewrite."""
    number = as_number(condition)
    return _Condition(number) if isinstance(number, SymbolicScalar) else condition


@builtin()
def ceildiv(a: Any, b: Any) -> SymInt:
    """a / b rounded up, for a positive b."""
    return (a + b - 1) // b


def _extreme(name: str, operands: Sequence[Any], keywords: dict[str, Any]) -> Any:
    values: list[Any] = list(operands[0] if len(operands) == 1 and not isinstance(operands[0], Tensor) else operands)
    values = values if "key" in keywords else list(map(as_number, values))
    if any(isinstance(value, Tensor) for value in values) and "key" not in keywords:
        raise error(f"{name} compares numbers; for tensors use ptoc.{name}imum(a, b) or ptoc.a{name}(x, dim)")
    symbolic = [value for value in values if isinstance(value, Symbolic)]
    if not symbolic or "key" in keywords:
        result = getattr(builtins, name)(values, **keywords)
        return as_result(result) if type(result) is int and is_pypto_code() else result
    return reduce(lambda a, b: _pair(name, a, b), values)


def _pair(name: str, a: Any, b: Any) -> Any:
    if isinstance(a, Symbolic):
        return getattr(a, name)(b)
    return getattr(b, name)(a) if isinstance(b, Symbolic) else getattr(builtins, name)(a, b)


def min(*operands: Any, **keywords: Any) -> Any:
    """Python's `min`, which also takes symbolic values."""
    return _extreme("min", operands, keywords)


def max(*operands: Any, **keywords: Any) -> Any:
    """Python's `max`, which also takes symbolic values."""
    return _extreme("max", operands, keywords)

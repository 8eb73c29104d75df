"""Loops that run in the kernel, and the functions on their indices."""

import builtins
from collections.abc import Iterator, Sequence
from functools import reduce
from types import FrameType, GeneratorType
from typing import Any

from ptoc.errors import PtoError
from ptoc.frontend.bytecode import carried_names
from ptoc.frontend.containers import members_of
from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.symbolic import LoopIndex, Symbolic, SymbolicScalar, SymInt, as_size, scalar
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.positions import error, user_frame
from ptoc.frontend.tracing.scopes import Scope
from ptoc.frontend.tracing.trace import current_trace

__all__ = ["ceildiv", "cond", "is_loop_begin", "is_loop_end", "loop", "loop_unroll", "max", "min"]


@builtin()
def loop(*bounds: SymInt | None, idx_name: str = "i", **hints: object) -> Iterator[SymbolicScalar]:
    """Like `range`, but the body is compiled once and its index is symbolic. PyPTO's other keywords change nothing."""
    start, stop, step = _range(bounds)
    return _run(idx_name, start, stop, step, start, stop)


@builtin()
def loop_unroll(
    *bounds: SymInt | None, unroll_list: Sequence[int] = (1,), idx_name: str = "i", **hints: object
) -> Iterator[tuple[SymbolicScalar, int]]:
    """Yields (index, factor): one loop for each factor, greatest first, whose body does `factor` steps at a time."""
    start, stop, step = _range(bounds)
    factors = [as_size(factor, "each entry of unroll_list") for factor in unroll_list]
    if not all(isinstance(factor, int) and factor > 0 for factor in factors):
        raise error(f"unroll_list must hold positive constants, but is {list(unroll_list)}")
    return _unrolled(idx_name, start, stop, step, sorted({1, *unroll_list}, reverse=True))


def _unrolled(
    name: str, start: Size, stop: Size, step: Size, factors: Sequence[int]
) -> Iterator[tuple[SymbolicScalar, int]]:
    steps, done = _trips(start, stop, step), 0
    for factor in factors:
        reached = done + algebra.quotient(steps - done, factor) * factor
        if reached != done or (factor == 1 and steps == 0):
            for index in _run(name, start + done * step, start + reached * step, step * factor, start, stop):
                yield index, factor
        done = reached


def _range(bounds: Sequence[SymInt | None]) -> tuple[Size, Size, Size]:
    if not 1 <= len(bounds) <= 3:
        raise error(f"a loop takes (stop), (start, stop) or (start, stop, step), but got {len(bounds)} bounds")
    start, stop, step = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
    stride = as_size(1 if step is None else step, "a loop's step")
    if not (stride != 0 if isinstance(stride, int) else current_trace().holds(algebra.at_least(stride, 1))):
        raise error(f"a loop's step must be positive, or a negative constant, but is {stride}")
    return as_size(start, "a loop's start"), as_size(stop, "a loop's stop"), stride


def _direction(step: Size) -> int:
    return -1 if isinstance(step, int) and step < 0 else 1


def _trips(start: Size, stop: Size, step: Size) -> Size:
    sign = _direction(step)
    return algebra.ceil_quotient(current_trace().facts.maximum((stop - start) * sign, 0), step * sign)


def _run(name: str, start: Size, stop: Size, step: Size, first: Size, end: Size) -> Iterator[SymbolicScalar]:
    """One loop, which is the whole or a part of the range from `first` to `end`."""
    trace, sign, watch = current_trace(), _direction(step), _Watch(user_frame())
    if sign > 0:
        index = trace.open_loop(name, start, stop, step)
    else:
        index = start + trace.open_loop(name, 0, _trips(start, stop, step), 1) * step
    body = trace.scope
    yield LoopIndex(index, algebra.equal(index, first), algebra.at_least((index + step - end) * sign, 0))
    watch.check(body)
    trace.close_loop(body)


class _Watch:
    """Refuses what the `for` statement in `frame` would carry to its next iteration unnoticed.

    A rewritten function carries its own variables, but not an item of a list, an attribute or a `nonlocal`.
    """

    def __init__(self, frame: FrameType | None) -> None:
        self._frame = frame
        self._before = self._members()
        self._is_rewritten = frame is not None and frame.f_code in current_trace().rewritten
        self._names = set[str]() if frame is None else carried_names(frame.f_code, frame.f_lasti)
        if frame is not None and self._is_rewritten:
            self._names &= set(frame.f_code.co_freevars)

    def check(self, body: Scope) -> None:
        for path, new in self._members().items():
            if (old := self._before.get(path, new)) is not new and self._is_carried(path, old, new, body):
                reason = " without the function's source text, which Python did not keep" * (not self._is_rewritten)
                raise PtoError(
                    f"this loop cannot carry '{path}' from one iteration to the next{reason}; "
                    f"update a tensor in place, as in `{path}[:] = ...`",
                    body.location,
                )

    def _is_carried(self, path: str, old: object, new: object, body: Scope) -> bool:
        if not path.isidentifier():
            return isinstance(old, Tensor) and old.was_read_in(body)
        is_number = isinstance(new, int | float) and not self._is_rewritten
        return path in self._names and (isinstance(new, Tensor | Symbolic) or is_number)

    def _members(self) -> dict[str, object]:
        variables: dict[str, object] = {} if self._frame is None else dict(self._frame.f_locals)
        return dict(member for name, value in variables.items() for member in members_of(name, value))


def is_kernel_loop(iterator: object) -> bool:
    """Whether `iterator` came from `loop` or `loop_unroll`."""
    return isinstance(iterator, GeneratorType) and iterator.gi_code in (_run.__code__, _unrolled.__code__)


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


@builtin(scalar="condition")
def cond(condition: SymInt, file: str | None = None, lineno: int | None = None) -> SymInt:
    """`if cond(c):` means `if c:`."""
    return condition


@builtin()
def ceildiv(a: Any, b: Any) -> SymInt:
    """a / b rounded up, for a positive b."""
    return (a + b - 1) // b


def _extreme(name: str, operands: Sequence[Any], keywords: dict[str, Any]) -> Any:
    values: list[Any] = list(operands[0] if len(operands) == 1 and not isinstance(operands[0], Tensor) else operands)
    if any(isinstance(value, Tensor) for value in values) and "key" not in keywords:
        raise error(f"{name} compares numbers; for tensors use ptoc.{name}imum(a, b) or ptoc.a{name}(x, dim)")
    symbolic = [value for value in values if isinstance(value, Symbolic)]
    if not symbolic or "key" in keywords:
        return getattr(builtins, name)(values, **keywords)
    return reduce(lambda a, b: _pair(name, a, b), values, symbolic[0])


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

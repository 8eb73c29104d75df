"""Numbers that are known only when the kernel runs: loop indices, DYNAMIC sizes, and what is computed from them."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias, cast

import numpy as np

from ptoc.errors import Note
from ptoc.frontend.language.counters import settled
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.bounds import Facts
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.trace import active_trace, current_trace


def _facts() -> Facts:
    return Facts() if (trace := active_trace()) is None else trace.facts


def _flooring(on_positive: Callable[[Size, Size], Size], *, sign: int) -> Callable[[Size, Size], Size]:
    def divide(a: Size, b: Size) -> Size:
        holds = bool if isinstance(b, int) else current_trace().holds
        if holds(algebra.at_least(b, 1)):
            return on_positive(a, b)
        if holds(algebra.at_least(-1, b)):
            return on_positive(-a, -b) * sign
        raise error(f"cannot divide by {b}, which is zero or changes its sign here")

    return divide


_quotient, _remainder = _flooring(algebra.quotient, sign=1), _flooring(algebra.remainder, sign=-1)


def _power(base: Size, exponent: Size) -> Size | None:
    if isinstance(exponent, int):
        return algebra.product([base] * exponent) if 0 <= exponent <= 8 else None
    return None


def _bitwise(on_conditions: Callable[[Size, Size], Size]) -> Callable[[Size, Size], Size]:
    def combine(a: Size, b: Size) -> Size:
        if all(size in (0, 1) or algebra.is_condition(size) for size in (a, b)):
            return on_conditions(a, b)
        if on_conditions is algebra.both and isinstance(b, int) and b > 0 and b & (b + 1) == 0:
            return algebra.remainder(a, b + 1)
        raise error("&, | and ^ on symbolic values take only conditions; use // and % on indices")

    return combine


def _shift(apply: Callable[[Size, Size], Size]) -> Callable[[Size, Size], Size]:
    def shift(a: Size, count: Size) -> Size:
        if not isinstance(count, int) or count < 0:
            raise error(f"a symbolic value shifts only by a constant that is not negative, but got {count}")
        return apply(a, 1 << count)

    return shift


def _is_number(value: object) -> bool:
    return isinstance(value, Symbolic | numbers.Real | np.bool_)


def _ratio(value: object) -> tuple[Size, Size] | None:
    """`value` as a quotient whose divisor is positive."""
    if (size := _integer(value)) is not None:
        return size, 1
    if isinstance(value, SymbolicFloat):
        ratio = value.ratio()
        return ratio if ratio is not None and _facts().at_least(ratio[1], 1) else None
    fraction = Fraction(settled(value)) if isinstance(value, float) and math.isfinite(value) else None
    return None if fraction is None or fraction.denominator > 1 << 16 else fraction.as_integer_ratio()


def _comparison(on_integers: Callable[[Size, Size], Size], on_floats: Callable[[float, float], bool]) -> Any:
    def compare(self: Any, other: Any) -> object:
        if not _is_number(other):
            return NotImplemented
        if isinstance(self, SymbolicScalar) and isinstance(other, float) and math.isfinite(other) and other % 1:
            other = math.floor(settled(other)) + 0.5  # no integer can tell the two apart
        a, b = _ratio(self), _ratio(other)
        if a is None or b is None:
            return on_floats(float(self), float(other))
        return scalar(on_integers(a[0] * b[1], b[0] * a[1]))

    return compare


def _operator(
    on_integers: Callable[[Size, Size], Size | None] | None, on_floats: str | None = None, *, reflected: bool = False
) -> Callable[[Any, Any], Any]:
    def apply(self: Symbolic, other: object) -> object:
        if not _is_number(other):
            return NotImplemented
        left, right = (other, self) if reflected else (self, other)
        a, b = _integer(left), _integer(right)
        if on_integers is not None and a is not None and b is not None and (size := on_integers(a, b)) is not None:
            return scalar(size)
        if on_floats is None:
            raise error("a fractional symbolic value only computes with tensors; keep to //, % and whole numbers here")
        return SymbolicFloat(on_floats, (left, right))

    return apply


def _pair(on_integers: Callable[[Size, Size], Size | None] | None, on_floats: str | None = None) -> tuple[Any, Any]:
    return _operator(on_integers, on_floats), _operator(on_integers, on_floats, reflected=True)


class Symbolic:
    """The operators of both kinds of symbolic number."""

    __array_priority__ = 100  # a NumPy scalar on the left leaves the operation to us

    __add__, __radd__ = _pair(lambda a, b: a + b, "add")
    __sub__, __rsub__ = _pair(lambda a, b: a - b, "sub")
    __mul__, __rmul__ = _pair(lambda a, b: a * b, "mul")
    __truediv__, __rtruediv__ = _pair(None, "div")
    __floordiv__, __rfloordiv__ = _pair(_quotient, "floor_div")
    __mod__, __rmod__ = _pair(_remainder, "remainder")
    __pow__, __rpow__ = _pair(_power, "pow")
    __and__ = __rand__ = _operator(_bitwise(algebra.both))
    __or__ = __ror__ = _operator(_bitwise(algebra.either))
    __xor__ = __rxor__ = _operator(_bitwise(lambda a, b: algebra.truth(a - b)))
    __lshift__, __rlshift__ = _pair(_shift(lambda a, b: a * b))
    __rshift__, __rrshift__ = _pair(_shift(algebra.quotient))
    __ge__ = _comparison(algebra.at_least, operator.ge)
    __le__ = _comparison(lambda a, b: algebra.at_least(b, a), operator.le)
    __gt__ = _comparison(lambda a, b: algebra.at_least(a, b + 1), operator.gt)
    __lt__ = _comparison(lambda a, b: algebra.at_least(b, a + 1), operator.lt)
    __eq__ = _comparison(algebra.equal, operator.eq)
    __ne__ = _comparison(lambda a, b: algebra.truth(a - b), operator.ne)
    min = _operator(lambda a, b: _facts().minimum(a, b), "minimum")
    max = _operator(lambda a, b: _facts().maximum(a, b), "maximum")

    def __neg__(self: Any) -> Any:
        return self * -1

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return self.max(-self)

    def __format__(self, spec: str) -> str:
        return str(self)


class SymbolicScalar(Symbolic):
    """An integer or a condition. `SymbolicScalar("N")` in an annotation is a DYNAMIC axis with a name."""

    def __init__(self, value: str | Size = 0) -> None:
        self.size = algebra.variable(value) if isinstance(value, str) else value

    def __repr__(self) -> str:
        return str(self.size)

    def __hash__(self) -> int:
        return hash(self.size)

    def __invert__(self) -> SymInt:
        return scalar(algebra.negation(self.size) if algebra.is_condition(self.size) else -1 - self.size)

    def __bool__(self) -> bool:
        if isinstance(condition := algebra.truth(self.size), int):
            return bool(condition)
        for outcome in (True, False):
            if current_trace().holds(condition if outcome else algebra.negation(condition)):
                return outcome
        raise error(
            f"Python needs the truth of {self} now, but it changes from one iteration to the next",
            Note(
                "`if`, `and`, `or`, `not`, `min` and `max` on a loop index work in functions whose source text "
                "Python kept, which it does for files and notebooks but not for exec(), standard input or some prompts"
            ),
            Note("`while`, `assert`, and an `if` that holds break, raise or yield cannot depend on a loop index"),
        )

    def __index__(self) -> int:
        """Its value in this call. The trace is then only for calls that give it the same value."""
        if isinstance(self.size, int):
            return self.size
        trace = current_trace()
        if algebra.depth_of(self.size) > 0:
            raise error(f"Python needs the value of {self} now, but it is known only when the kernel's loop runs")
        trace.index(self.size)
        value = int(algebra.evaluate(self.size, trace.sizes))
        trace.agree(self.size, value)
        return value

    def is_concrete(self) -> bool:
        return isinstance(self.size, int)

    is_immediate = is_concrete

    def is_symbol(self) -> bool:
        return (atom := algebra.as_atom(self.size)) is not None and atom.kind is algebra.Kind.VARIABLE

    def is_expression(self) -> bool:
        return not self.is_concrete() and not self.is_symbol()

    def concrete(self) -> int:
        return self.__index__()

    def as_variable(self) -> None:
        """Does nothing: every symbolic value is computed once."""

    __floor__ = __ceil__ = __trunc__ = Symbolic.__pos__


class LoopIndex(SymbolicScalar):
    """What `loop` yields."""

    def __init__(self, index: Size, is_first: Size, is_last: Size) -> None:
        super().__init__(index)
        self.is_first, self.is_last = is_first, is_last


@dataclass(frozen=True, eq=False)
class SymbolicFloat(Symbolic):
    """A fraction such as `1 / n`: an elementwise function of numbers, computed in f32 where a tensor needs it."""

    function: str
    operands: tuple[object, ...]

    def __repr__(self) -> str:
        return f"{self.function}({', '.join(map(str, self.operands))})"

    def ratio(self) -> tuple[Size, Size] | None:
        a, b, *_ = map(_integer, (*self.operands, None))
        return (a, b) if self.function == "div" and a is not None and b is not None else None

    def __floor__(self) -> SymInt:
        if (ratio := self.ratio()) is None:
            raise error(f"cannot round {self} to an index; compute it with // and %")
        return scalar(_quotient(*ratio))

    def __ceil__(self) -> SymInt:
        if (ratio := self.ratio()) is None:
            raise error(f"cannot round {self} to an index; compute it with // and %")
        return scalar(-_quotient(-ratio[0], ratio[1]))

    def __float__(self) -> float:
        """Its value in this call. The trace is then only for calls that give its sizes the same values."""
        return float(_IN_PYTHON[self.function](*(float(operand) for operand in self.operands)))  # type: ignore

    def __int__(self) -> int:
        return int(float(self))

    def __bool__(self) -> bool:
        return bool(float(self))


_IN_PYTHON: dict[str, Callable[..., Any]] = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "pow": np.power,
    "floor_div": np.floor_divide,
    "remainder": np.remainder,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "where": np.where,
    "identity": np.positive,
    "sqrt": np.sqrt,
    "exp": np.exp,
    "log": np.log,
}

SymInt: TypeAlias = int | SymbolicScalar


def scalar(size: Size) -> SymInt:
    """`size` as a kernel sees it."""
    return size if isinstance(size, int) else SymbolicScalar(size)


def _integer(value: object) -> Size | None:
    if isinstance(value, SymbolicScalar):
        return value.size
    return int(settled(value)) if isinstance(value, int | np.integer | np.bool_) else None  # type: ignore


def is_integer(value: object) -> bool:
    return _integer(value) is not None


def as_size(value: object, what: str) -> Size:
    """`value`, which the user gave as `what`, as a size."""
    if isinstance(value, SymbolicFloat) and (ratio := value.ratio()) and current_trace().agree(_remainder(*ratio), 0):
        return _quotient(*ratio)
    if (size := _integer(value)) is None:
        reason = ": a tensor's elements cannot be used as indices" if hasattr(value, "valid_shape") else ""
        raise error(f"{what} must be an integer, but got {value!r}{reason}")
    if isinstance(size, int) and abs(size) >= 2**63:
        raise error(f"{what} is {size}, which does not fit a 64-bit index")
    return size


def as_sizes(values: object, what: str, *, rank: int | None = None) -> tuple[Size, ...]:
    items = cast(Iterable[object], values)
    if not isinstance(values, Sequence | np.ndarray) or isinstance(values, str):
        raise error(f"{what} must be a list of integers, but got {values!r}")
    sizes = tuple(as_size(item, f"each entry of {what}") for item in items)
    if rank is not None and len(sizes) != rank:
        raise error(f"{what} needs one entry for each of the tensor's {rank} axes, but has {len(sizes)}")
    return sizes


def as_shape(values: object, what: str, *, rank: int | None = None) -> tuple[Size, ...]:
    """Like `as_sizes`, for extents. A symbolic one that comes out negative counts as 0."""
    sizes = as_sizes(values, what, rank=rank)
    if any(isinstance(size, int) and size < 0 for size in sizes):
        raise error(f"{what} cannot be negative, but is {list(sizes)}")
    return tuple(_facts().maximum(size, 0) for size in sizes)


def as_axis(value: object, rank: int) -> int:
    axis = as_size(value, "an axis")
    if not isinstance(axis, int) or not -rank <= axis < rank:
        raise error(f"axis {axis} is out of range for a tensor of rank {rank}")
    return axis % rank

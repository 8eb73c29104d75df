"""Numbers that are known only when the kernel runs: loop indices, DYNAMIC sizes, and what is computed from them.

Whole numbers that index arithmetic can compute are sizes. Any other is `Deferred`: it records Python's own operation,
and becomes a formula or a table only where the kernel uses it.
"""

from __future__ import annotations

import math
import numbers
import operator
import sys
from collections.abc import Callable, Sequence, Set
from fractions import Fraction
from typing import TYPE_CHECKING, Any, Final, TypeAlias, cast

import numpy as np

from ptoc.errors import Note
from ptoc.frontend.language.unusable import spelling
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.conventions import is_pypto_code
from ptoc.frontend.tracing.operators import (
    OnSizes,
    bitwise,
    cannot_overflow,
    floor_quotient,
    floor_remainder,
    is_within,
    known_facts,
    power,
    shift,
)
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.ratios import Ratio, combined
from ptoc.frontend.tracing.scopes import Scope
from ptoc.frontend.tracing.tables import Point, Table
from ptoc.frontend.tracing.trace import active_trace, current_trace

METHODS: Final = (
    *("as_variable", "concrete", "is_concrete", "is_expression", "is_immediate", "is_symbol", "max", "min", "simplify"),
)
"""Those of PyPTO's `SymbolicScalar`, which a constant and an integer element have too."""

_LONGEST_TEXT: Final = 60
_PYTHON: Final[Any] = operator
"""Python's own operators, whose stubs are only partly typed."""


def is_number(value: object) -> bool:
    return isinstance(value, Symbolic | numbers.Real | np.bool_)


def as_number(value: Any) -> Any:
    """The number that a tensor of rank 0 holds, if that is an integer or a bool. Anything else stays as it is."""
    return value.symbolic() if hasattr(cast(object, type(value)), "symbolic") else value


def size_at_hand(value: object) -> Size | None:
    """`value` as a size, if it is one without a table, and computes as a Python integer does."""
    if isinstance(value, SymbolicScalar):
        return None if isinstance(value, Deferred) else value.size
    return int(value) if isinstance(value, int | np.int64 | np.bool_) else None  # type: ignore


def ratio_of(value: object) -> Ratio | None:
    if (size := size_at_hand(value)) is not None:
        return Ratio(size, 1, 0)
    if isinstance(value, float) and math.isfinite(value):
        decimal = Fraction(str(float(value)))
        exact = Fraction(value) if Fraction(value).denominator <= 1 << 16 else decimal
        return Ratio(exact.numerator, exact.denominator, exact != value)
    return value.ratio if isinstance(value, SymbolicFloat) else None


def exact_ratio(value: object) -> Ratio | None:
    """A ratio with a positive divisor, which compares and rounds to whole numbers as Python's float does."""
    ratio = ratio_of(value)
    if ratio is None or ratio.roundings > isinstance(value, SymbolicFloat):
        return None
    if is_integer(value):
        return ratio
    is_small = is_within(ratio.top, 2**36) and is_within(ratio.bottom, 2**24)
    return ratio if is_small and current_trace().holds(algebra.at_least(ratio.bottom, 1)) else None


def _comparison(on_sizes: Callable[[Size, Size], Size], in_python: Callable[[Any, Any], Any]) -> Any:
    def compare(self: Any, other: Any) -> object:
        if not is_number(other):
            return NotImplemented
        if isinstance(self, SymbolicScalar) and isinstance(other, float):
            if not math.isfinite(other):
                return in_python(0, other)
            other = math.floor(other) + 0.5 if other % 1 else int(other)  # no integer can tell the two apart
        a, b = exact_ratio(self), exact_ratio(other)
        if a is not None and b is not None and cannot_overflow(gap := a.top * b.bottom - b.top * a.bottom):
            return truth_value(on_sizes(gap, 0))
        return DeferredInteger.of(in_python, self, other)

    return compare


def _operator(
    in_python: Callable[[Any, Any], Any], on_sizes: OnSizes | None, name: str = "", *, reflected: bool = False
) -> Callable[[Any, Any], Any]:
    def apply(self: Symbolic, other: object) -> object:
        other = as_number(other) if in_python in (min, max) else other  # methods have no reflected form
        if not is_number(other):
            return NotImplemented
        left, right = (other, self) if reflected else (self, other)
        a, b = size_at_hand(left), size_at_hand(right)
        size = None if on_sizes is None or a is None or b is None else on_sizes(a, b)
        if size is not None and cannot_overflow(size):
            return as_result(size)
        is_whole = on_sizes is not None and is_integer(left) and is_integer(right)
        if is_whole and in_python is _PYTHON.pow:
            is_whole = b is not None and current_trace().holds(algebra.at_least(b, 0))
        if is_whole:
            return DeferredInteger.of(in_python, left, right)
        return SymbolicFloat.of(in_python, left, right, function=name)

    return apply


def _pair(in_python: Callable[[Any, Any], Any], on_sizes: OnSizes | None, name: str = "") -> tuple[Any, Any]:
    return _operator(in_python, on_sizes, name), _operator(in_python, on_sizes, name, reflected=True)


class Symbolic:
    """The operators of each kind of symbolic number."""

    __array_priority__ = 100  # a NumPy scalar on the left leaves the operation to us
    __array_ufunc__ = None

    text: str
    variables: Set[str]
    """The sizes and loop indices that it depends on."""
    is_declared = False
    """Whether the user made it by name, for annotations."""

    __add__, __radd__ = _pair(_PYTHON.add, _PYTHON.add, "add")
    __sub__, __rsub__ = _pair(_PYTHON.sub, _PYTHON.sub, "sub")
    __mul__, __rmul__ = _pair(_PYTHON.mul, _PYTHON.mul, "mul")
    __truediv__, __rtruediv__ = _pair(_PYTHON.truediv, None, "div")
    __floordiv__, __rfloordiv__ = _pair(_PYTHON.floordiv, floor_quotient)
    __mod__, __rmod__ = _pair(_PYTHON.mod, floor_remainder)
    __pow__, __rpow__ = _pair(_PYTHON.pow, power)
    __and__ = __rand__ = _operator(_PYTHON.and_, bitwise(algebra.both))
    __or__ = __ror__ = _operator(_PYTHON.or_, bitwise(algebra.either))
    __xor__ = __rxor__ = _operator(_PYTHON.xor, bitwise(lambda a, b: algebra.truth(a - b)))
    __lshift__, __rlshift__ = _pair(_PYTHON.lshift, shift(_PYTHON.mul))
    __rshift__, __rrshift__ = _pair(_PYTHON.rshift, shift(algebra.quotient))
    __ge__ = _comparison(algebra.at_least, operator.ge)
    __le__ = _comparison(lambda a, b: algebra.at_least(b, a), operator.le)
    __gt__ = _comparison(lambda a, b: algebra.at_least(a, b + 1), operator.gt)
    __lt__ = _comparison(lambda a, b: algebra.at_least(b, a + 1), operator.lt)
    __eq__ = _comparison(algebra.equal, operator.eq)
    __ne__ = _comparison(lambda a, b: algebra.truth(a - b), operator.ne)
    min = _operator(min, lambda a, b: known_facts().minimum(a, b), "minimum")
    max = _operator(max, lambda a, b: known_facts().maximum(a, b), "maximum")

    def at(self, point: Point) -> Any:
        """The Python number that it is for these values of its variables."""
        raise NotImplementedError

    def concrete(self) -> Any:
        """Its value in this call. The trace is then only for calls that give it the same value."""
        self._check_needs_no_data()
        if not self.variables <= current_trace().sizes.keys():
            raise error(
                f"Python needs the value of {self.text} now, but it is known only when the kernel's loop runs; "
                "loop with range() over constants, or choose with `if`"
            )
        return next(iter(Table.of(self.text, self.at, self.variables).rows.values()), 1)

    def _check_needs_no_data(self) -> None:
        if current_trace().depends_on_data(self.variables):
            raise error(
                f"Python needs the value of {self.text} now, but it depends on a tensor's elements; "
                "choose with `if`, or loop with `for`"
            )

    def __neg__(self: Any) -> Any:
        return self * -1

    def __pos__(self) -> Any:
        return self

    def __abs__(self) -> Any:
        return self.max(-self)

    def __divmod__(self: Any, other: object) -> tuple[Any, Any]:
        return self // other, self % other

    def __rdivmod__(self: Any, other: object) -> tuple[Any, Any]:
        return other // self, other % self

    def __round__(self, digits: int | None = None) -> Any:
        if digits is None:
            return self if is_integer(self) else DeferredInteger.of(round, self)
        return (DeferredInteger if is_integer(self) else SymbolicFloat).of(round, self, digits)

    if not TYPE_CHECKING:

        @property
        def __class__(self) -> type:
            """What `isinstance` falls back on, so that it is right in code that ptoc cannot rewrite."""
            caller = sys._getframe(1)
            caller = caller.f_back if caller.f_globals.get("__name__") == "abc" else caller
            if caller.f_globals.get("__name__", "").startswith("ptoc.") or active_trace() is None:
                return type(self)
            return int if isinstance(self, SymbolicScalar) else float

    def __hash__(self) -> int:
        return hash(self.text if active_trace() is None else self.concrete())

    def __repr__(self) -> str:
        return spelling(self.text)

    def __format__(self, spec: str) -> str:
        return spelling(self.text)


class SymbolicScalar(Symbolic):
    """An integer or a condition. `SymbolicScalar("N")` in an annotation is a DYNAMIC axis with a name."""

    def __init__(self, value: str | Size | SymbolicScalar = 0, known: int | None = None) -> None:
        value = value.size if isinstance(value, SymbolicScalar) else value
        value = known if isinstance(value, str) and known is not None else value
        self._size = algebra.variable(value) if isinstance(value, str) else value
        self.is_declared = isinstance(value, str)
        self.text, self.variables = str(self._size), algebra.variables_of(self._size)

    @property
    def size(self) -> Size:
        return self._size

    def at(self, point: Point) -> Any:
        return int(algebra.evaluate(self._size, point))

    def __truediv__(self, other: object) -> Any:
        if is_pypto_code() and is_integer(number := as_number(other)):
            return self // number
        return super().__truediv__(other)

    def __invert__(self) -> SymInt:
        if algebra.is_condition(self.size) and is_pypto_code():
            return scalar(algebra.negation(self.size))
        if algebra.is_condition(self.size):
            raise error("~ of a condition is its opposite in PyPTO, but -1 or -2 in Python; write `not`")
        return scalar(-1 - self.size)

    def __bool__(self) -> bool:
        if isinstance(condition := algebra.truth(self.size), int):
            return bool(condition)
        for outcome in (True, False):
            if current_trace().holds(condition if outcome else algebra.negation(condition)):
                return outcome
        self._check_needs_no_data()
        raise error(
            f"Python must know now whether {self.text} holds, but it changes from one iteration to the next",
            Note(
                "`if`, `and`, `or`, `not`, `min` and `max` on a loop index work in functions whose source text "
                "Python kept, which it does for files and notebooks but not for exec(), standard input or some prompts"
            ),
            Note("anywhere else, such as in `with function(...)`, write `if ptoc.cond(...)` in the body of a loop"),
            Note("`while`, `assert`, and an `if` that holds break, raise or yield cannot depend on a loop index"),
        )

    def concrete(self) -> int:
        if isinstance(size := self.size, int):
            return size
        if algebra.depth_of(size) > 0:
            return super().concrete()
        trace = current_trace()
        trace.index(size)
        trace.agree(size, value := int(algebra.evaluate(size, trace.sizes)))
        return value

    __index__ = concrete

    def is_concrete(self) -> bool:
        return isinstance(self.size, int)

    is_immediate = is_concrete

    def is_symbol(self) -> bool:
        return (atom := algebra.as_atom(self.size)) is not None and atom.kind is algebra.Kind.VARIABLE

    def is_expression(self) -> bool:
        return not self.is_concrete() and not self.is_symbol()

    def as_variable(self) -> None:
        """Does nothing: every symbolic value is computed once."""

    def simplify(self) -> SymbolicScalar:
        """Itself: every symbolic value is kept in its simplest form."""
        return self

    def bit_length(self) -> SymbolicScalar:
        return DeferredInteger.of(int.bit_length, self)

    __floor__ = __ceil__ = __trunc__ = Symbolic.__pos__


def _staying_known(name: str) -> Callable[..., Any]:
    def apply(self: KnownInteger, *others: object) -> Any:
        result = getattr(int, name)(self, *others)
        return KnownInteger(result) if type(result) is int else result

    return apply


class KnownInteger(int):
    """What symbolic arithmetic gives if the result is a constant: an `int` with the methods of a `SymbolicScalar`."""

    __slots__ = ()

    __add__ = __radd__ = _staying_known("__add__")
    __mul__ = __rmul__ = _staying_known("__mul__")
    __sub__, __rsub__, __neg__ = map(_staying_known, ("__sub__", "__rsub__", "__neg__"))
    __floordiv__, __rfloordiv__ = map(_staying_known, ("__floordiv__", "__rfloordiv__"))
    __mod__, __rmod__ = map(_staying_known, ("__mod__", "__rmod__"))

    def __getattr__(self, name: str) -> Any:
        if name not in METHODS:
            raise AttributeError(f"'int' object has no attribute '{name}'")
        return getattr(SymbolicScalar(int(self)), name)


class LoopIndex(SymbolicScalar):
    """What `loop` yields."""

    def __init__(self, index: Size, is_first: Size, is_last: Size) -> None:
        super().__init__(index)
        self.is_first, self.is_last = is_first, is_last


class Deferred(Symbolic):
    """A number that `compute` gives for any values of its `variables`."""

    function = ""
    """The elementwise function that does the same to the `operands`, if there is one."""
    operands: Sequence[object] = ()

    def __init__(self, text: str, compute: Callable[[Point], Any], variables: Set[str]) -> None:
        self.text = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."
        self._compute, self.variables = compute, variables

    @classmethod
    def of(cls, in_python: Callable[..., Any], *operands: object, function: str = "") -> Any:
        """What `in_python` gives for `operands`."""

        def compute(point: Point) -> Any:
            return in_python(*(value_at(operand, point) for operand in operands))

        return cls._recording(in_python.__name__, compute, function, operands)

    @classmethod
    def choice(cls, condition: Size, a: object, b: object) -> Any:
        """`a if condition else b`."""

        def compute(point: Point) -> Any:
            return value_at(a if algebra.evaluate(condition, point) else b, point)

        return cls._recording("where", compute, "where", (scalar(condition), a, b))

    @classmethod
    def _recording(cls, name: str, compute: Callable[[Point], Any], function: str, operands: Sequence[object]) -> Any:
        texts = ", ".join(x.text if isinstance(x, Symbolic) else repr(x) for x in operands)
        variables = frozenset[str]().union(*(x.variables for x in operands if isinstance(x, Symbolic)))
        number = cls(f"{name}({texts})", compute, variables)
        number.function, number.operands = function, operands
        if isinstance(number, SymbolicFloat):
            number.ratio = combined(function, map(ratio_of, operands))
        return number

    def at(self, point: Point) -> Any:
        if id(self) not in point:  # a value that is used twice at each step would take exponential time
            point[id(self)] = self._compute(point)
        return point[id(self)]

    def table(self) -> Table:
        return Table.of(self.text, self.at, self.variables)


class DeferredInteger(Deferred, SymbolicScalar):
    """A whole number such as `2 ** i`. Its size is a table."""

    _table: tuple[Scope, Size] | None = None

    @property
    def size(self) -> Size:
        scope = current_trace().scope
        if self._table is None or not scope.is_within(self._table[0]):
            self._table = scope, self.table().size()
        return self._table[1]


class SymbolicFloat(Deferred):
    """A fraction such as `1 / n`. It has the value that Python computes, in double precision."""

    ratio: Ratio | None = None

    def _rounded(self, in_python: Callable[[Any], int], on_ratio: Callable[[Size, Size], Size]) -> SymInt:
        ratio = exact_ratio(self)
        return DeferredInteger.of(in_python, self) if ratio is None else scalar(on_ratio(ratio.top, ratio.bottom))

    def __floor__(self) -> SymInt:
        return self._rounded(math.floor, algebra.quotient)

    def __ceil__(self) -> SymInt:
        return self._rounded(math.ceil, lambda a, b: -algebra.quotient(-a, b))

    def __trunc__(self) -> SymInt:
        is_positive = self.ratio is not None and known_facts().at_least(self.ratio.top, 0)
        return self.__floor__() if is_positive and exact_ratio(self) else DeferredInteger.of(math.trunc, self)

    def __float__(self) -> float:
        return float(self.concrete())

    def __int__(self) -> int:
        return int(self.concrete())

    def __bool__(self) -> bool:
        return bool(self != 0)


SymInt: TypeAlias = int | SymbolicScalar


def scalar(size: Size) -> SymInt:
    """`size` as a kernel sees it."""
    return size if isinstance(size, int) else SymbolicScalar(size)


def as_result(size: Size) -> SymInt:
    """`scalar`, where PyPTO gives a `SymbolicScalar` even for a constant, and so kernels call its methods."""
    return KnownInteger(size) if isinstance(size, int) else SymbolicScalar(size)


def truth_value(condition: Size) -> SymInt:
    """`condition` as a kernel sees it."""
    return bool(condition) if isinstance(condition, int) else SymbolicScalar(condition)


def value_at(number: object, point: Point) -> Any:
    return number.at(point) if isinstance(number, Symbolic) else number


def is_integer(value: object) -> bool:
    return isinstance(value, SymbolicScalar | int | np.integer | np.bool_)


def selected(condition: Size, a: object, b: object) -> Any:
    """The number `a if condition else b`."""
    x, y = size_at_hand(a), size_at_hand(b)
    if x is None or y is None or not cannot_overflow(condition * (x - y)):
        return (DeferredInteger if is_integer(a) and is_integer(b) else SymbolicFloat).choice(condition, a, b)
    if x == y or not all(size in (0, 1) or algebra.is_condition(size) for size in (x, y)):
        return scalar(algebra.select(condition, x, y))
    if x == 1:
        return scalar(algebra.either(condition, y))
    return scalar(algebra.either(algebra.both(condition, x), algebra.both(algebra.negation(condition), y)))

"""One record for each elementwise op: a second definition, which shares no code with ptoc."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial

import numpy as np

from support.exact_numbers import rounded
from support.ops.dtypes import ALL_TYPES, BF16, BOOL, F32, F64, FLOATS, INTEGERS, NUMBERS, is_float, wrapped


@dataclass(frozen=True)
class Record:
    name: str
    arity: int
    reference: Callable
    """Takes arrays of one type. Gives the result, in f64 if it is approximated, or a tuple of acceptable results."""
    types: tuple = NUMBERS
    python_types: tuple = ()
    """Further types, which only the Python function takes."""
    promotes: bool = False
    """The Python function turns integers into f32 first."""
    ulps: float = 0
    """The error allowed in f32 on cpu and interp; 0 asks for the very bits."""
    call: Callable | None = None
    """How a kernel spells it, given the ptoc module and the operands, if not as `ptoc.name(*operands)`."""
    is_exported: bool = True
    conditions: int = 0
    """How many leading operands are bools."""

    def takes(self, dtype):
        """Whether the Python function does."""
        return dtype in self.types or dtype in self.python_types or (self.promotes and dtype in INTEGERS)

    def spelling(self):
        name = self.name
        return self.call or (lambda ptoc, *operands: getattr(ptoc, name)(*operands))

    def on_tiles(self, *operands):
        """The acceptable results at the tile level, where every op rounds to its type."""
        with np.errstate(all="ignore"):
            results = self.reference(*operands)
        return tuple(map(np.asarray, results if isinstance(results, tuple) else (results,)))

    def on_tensors(self, *operands):
        """The acceptable results at the tensor level, before a bf16 is rounded from the f32 that carries it."""
        return self.on_tiles(*(x.astype(F32) if self._widens(x.dtype) else x for x in operands))

    def _widens(self, dtype):
        return dtype == BF16 or (self.promotes and dtype in INTEGERS)


def _in_f64(function):
    return lambda *operands: function(*(x.astype(F64) for x in operands))


def _in_f32(function):
    return lambda *operands: function(*(x.astype(F32) for x in operands)).astype(operands[0].dtype)


def _unbounded(function):
    """`function` of Python's integers, wrapped to the operands' type."""

    def on_arrays(*operands):
        exact = np.frompyfunc(function, len(operands), 1)(*(x.astype(object) for x in operands))
        return wrapped(exact, operands[0].dtype)

    return on_arrays


def _by_kind(on_floats, on_integers=int):
    return lambda *operands: (on_floats if is_float(operands[0].dtype) else _unbounded(on_integers))(*operands)


def _or_zero(division):
    return lambda a, b: division(a, b) if b else 0


def _approximated(name, function, arity=1, ulps=4):
    return Record(name, arity, _in_f64(function), FLOATS, promotes=True, ulps=ulps)


def _extreme(beats):
    """Either operand may win a tie, which shows only for +0 and -0."""

    def choices(a, b):
        wins = beats(a, b) | (a != a)
        return np.where(wins, a, b), np.where(wins | (a == b), a, b)

    return choices


_maximum, _minimum = _extreme(operator.gt), _extreme(operator.lt)
_erf, _erfc = (np.vectorize(function, otypes=[F64]) for function in (math.erf, math.erfc))


def _relu(a):
    return _maximum(a, np.zeros_like(a))


def _clip(a, low, high):
    return tuple(result for raised in _maximum(a, low) for result in _minimum(raised, high))


def _truncated_quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _power(a, b):
    """`np.power` would take a lone exponent of 0.5 for a square root, which differs from C's `pow` at -0 and -inf."""
    return np.float_power(a, b)


def _integer_power(a, b):
    return pow(a, b, 2**64) if b >= 0 else a ** (b % 2) if abs(a) == 1 else 0


def _shift_left(a, count):
    return _unbounded(lambda x, n: x << n if 0 <= n < 8 * a.itemsize else 0)(a, count)


def _shift_right(a, count):
    return _unbounded(lambda x, n: x >> (n if 0 <= n < 8 * a.itemsize else 64))(a, count)


def _fused(a, b, c, *, to_odd=False):
    def once(a, b, c):
        rough = a * b + c
        if not math.isfinite(rough) or not (exact := Fraction(a) * Fraction(b) + Fraction(c)):
            return rough
        nearest = F32.type(rounded(exact, "f32"))
        if to_odd and float(nearest) != exact and nearest.view(np.uint32) % 2 == 0:
            return np.nextafter(nearest, F32.type(np.inf if exact > float(nearest) else -np.inf))
        return nearest

    return np.vectorize(lambda *operands: once(*map(float, operands)), [F32])(a, b, c)


def _mul_add(a, b, c):
    product, addend = a.astype(F64) * b.astype(F64), c.astype(F64)
    total = product + addend
    lost = (product - (total - (total - product))) + (addend - (total - product))
    fused = np.where(abs(lost) > 0, np.nextafter(total, lost * np.inf), total)  # off a tie that the sum made
    return a * b + c, fused.astype(a.dtype)


def _round_to_fraction(a, n):
    return np.where(np.isfinite(a * n), np.rint(a * n) / n, a)


def _round_to_multiple(a, n):
    steps, rest = divmod(a, n)
    return n * (steps + (2 * rest > n or (2 * rest == n and steps % 2 == 1)))


def _sign(a):
    return np.where(a != a, a, (a > 0).astype(a.dtype) - (a < 0).astype(a.dtype))


def _signbit(a):
    return a.view(f"i{a.itemsize}") < 0 if is_float(a.dtype) else a < 0


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def _logical(name, function, arity=2):
    return Record(name, arity, lambda *operands: function(*(x != 0 for x in operands)), (BOOL,), NUMBERS)


_RECORDS = (
    Record("add", 2, operator.add),
    Record("sub", 2, operator.sub),
    Record("mul", 2, operator.mul),
    Record("div", 2, _by_kind(operator.truediv, _or_zero(_truncated_quotient)), promotes=True),
    Record("floor_div", 2, _by_kind(_in_f32(np.floor_divide), _or_zero(operator.floordiv))),
    Record("ceil_div", 2, _by_kind(_in_f32(lambda a, b: -(-a // b)), _or_zero(lambda a, b: -(-a // b)))),
    Record("fmod", 2, _by_kind(_in_f32(np.fmod), _or_zero(lambda a, b: a - _truncated_quotient(a, b) * b))),
    Record("remainder", 2, _by_kind(_in_f32(np.remainder), _or_zero(operator.mod))),
    Record("gcd", 2, _unbounded(math.gcd), INTEGERS),
    Record("pow", 2, _by_kind(_in_f64(_power), _integer_power), ulps=4),
    Record("mul_no_nan", 2, lambda a, b: np.where(b == 0, np.zeros_like(b), a * b)),
    Record("neg", 1, operator.neg),
    Record("abs", 1, abs),
    Record("reciprocal", 1, lambda a: np.ones_like(a) / a, FLOATS, promotes=True),
    Record("sqrt", 1, np.sqrt, FLOATS, promotes=True),
    # Extremes and choices
    Record("maximum", 2, _maximum, python_types=(BOOL,)),
    Record("minimum", 2, _minimum, python_types=(BOOL,)),
    Record("clip", 3, _clip),
    Record("relu", 1, _relu),
    Record("lrelu", 2, lambda a, slope: np.where(a > 0, a, a * slope)),
    Record("where", 3, np.where, python_types=(BOOL,), conditions=1),
    # Signs and whole numbers
    Record("sign", 1, _sign),
    Record("signbit", 1, _signbit),
    Record("copysign", 2, lambda a, b: np.where(_signbit(b), -abs(a), abs(a)), FLOATS, promotes=True),
    Record("isnan", 1, np.isnan),
    Record("isfinite", 1, np.isfinite),
    Record("floor", 1, _by_kind(np.floor)),
    Record("ceil", 1, _by_kind(np.ceil)),
    Record("trunc", 1, _by_kind(np.trunc)),
    Record("rint", 1, _by_kind(np.rint), call=lambda ptoc, a: ptoc.round(a)),
    # Comparisons, logic and bits
    Record("eq", 2, operator.eq, python_types=(BOOL,)),
    Record("ne", 2, operator.ne, python_types=(BOOL,)),
    Record("lt", 2, operator.lt),
    Record("le", 2, operator.le),
    Record("gt", 2, operator.gt),
    Record("ge", 2, operator.ge),
    _logical("logical_and", operator.and_),
    _logical("logical_or", operator.or_),
    _logical("logical_xor", operator.xor),
    _logical("logical_not", operator.invert, arity=1),
    Record("bitwise_and", 2, operator.and_, INTEGERS, (BOOL,)),
    Record("bitwise_or", 2, operator.or_, INTEGERS, (BOOL,)),
    Record("bitwise_xor", 2, operator.xor, INTEGERS, (BOOL,)),
    Record("bitwise_not", 1, operator.invert, INTEGERS, (BOOL,)),
    Record("bitwise_left_shift", 2, _shift_left, INTEGERS),
    Record("bitwise_right_shift", 2, _shift_right, INTEGERS),
    # Approximations
    _approximated("exp", np.exp, ulps=1),
    _approximated("exp2", np.exp2),
    _approximated("expm1", np.expm1),
    Record("expand_exp_dif", 2, lambda a, b: np.exp((a - b).astype(F64)), FLOATS, promotes=True, ulps=1),
    _approximated("log", np.log, ulps=1),
    _approximated("log2", np.log2),
    _approximated("log10", np.log10),
    _approximated("log1p", np.log1p),
    _approximated("rsqrt", lambda x: 1 / np.sqrt(x)),
    _approximated("cbrt", np.cbrt),
    _approximated("hypot", np.hypot, arity=2),
    _approximated("sin", np.sin),
    _approximated("cos", np.cos),
    _approximated("tan", np.tan),
    _approximated("asin", np.arcsin),
    _approximated("acos", np.arccos),
    _approximated("atan", np.arctan),
    _approximated("atan2", np.arctan2, arity=2),
    _approximated("sinh", np.sinh),
    _approximated("cosh", np.cosh),
    _approximated("tanh", np.tanh),
    _approximated("asinh", np.arcsinh),
    _approximated("acosh", np.arccosh),
    _approximated("atanh", np.arctanh),
    _approximated("erf", _erf),
    _approximated("erfc", _erfc),
    _approximated("sigmoid", _sigmoid),
    _approximated("silu", lambda x: x * _sigmoid(x)),
    _approximated("gelu", lambda x: np.maximum(x, -1e300) * _erfc(-x / math.sqrt(2)) / 2),
    # What Python has no name for, and only tile ops compute
    Record("identity", 1, np.copy, ALL_TYPES, is_exported=False),
    Record("fma", 3, _fused, (F32,), is_exported=False),
    Record("fma_to_odd", 3, partial(_fused, to_odd=True), (F32,), is_exported=False),
    Record("mul_add", 3, _mul_add, FLOATS, is_exported=False),
    Record("axpy", 3, lambda a, b, c: c + a * b, is_exported=False),
    Record("add_add", 3, lambda a, b, c: a + b + c, is_exported=False),
    Record("sub_add", 3, lambda a, b, c: a - b + c, is_exported=False),
    Record("add_relu", 2, lambda a, b: _relu(a + b), is_exported=False),
    Record("select_by_scalar", 3, lambda selector, a, b: np.where(selector == 1, a, b), is_exported=False),
    Record("round_to_fraction", 2, _in_f32(_round_to_fraction), FLOATS, is_exported=False),
    Record(
        "round_to_multiple",
        2,
        _by_kind(_in_f32(lambda a, n: np.rint(a / n) * n), _round_to_multiple),
        is_exported=False,
    ),
)
RECORDS = {record.name: record for record in _RECORDS}
EXPORTED = tuple(record for record in _RECORDS if record.is_exported)


def _respelt(name, label, call):
    return replace(RECORDS[name], name=label, call=call)


def _operator(name, function):
    return _respelt(name, f"__{function.__name__.strip('_')}__", lambda _, *operands: function(*operands))


def _on_scalar_pipe(name):
    return _respelt(name, f"{name}[scalar_pipe]", lambda ptoc, a, b: getattr(ptoc, name)(a, b, scalar_pipe=True))


def _round(decimals):
    scale = F32.type(10 ** abs(decimals))
    on_floats = _in_f32(lambda a: _round_to_fraction(a, scale) if decimals > 0 else np.rint(a / scale) * scale)
    reference = _by_kind(on_floats, lambda a: round(a, decimals))
    return Record(f"round[{decimals}]", 1, reference, call=lambda ptoc, a: ptoc.round(a, decimals))


OPERATORS = (
    *(_operator(name, getattr(operator, name)) for name in ("add", "sub", "mul", "pow", "neg", "abs")),
    *(_operator(name, getattr(operator, name)) for name in ("eq", "ne", "lt", "le", "gt", "ge")),
    _operator("div", operator.truediv),
    _operator("floor_div", operator.floordiv),
    _operator("remainder", operator.mod),
    _operator("bitwise_and", operator.and_),
    _operator("bitwise_or", operator.or_),
    _operator("bitwise_xor", operator.xor),
    _operator("bitwise_not", operator.invert),
    _operator("bitwise_left_shift", operator.lshift),
    _operator("bitwise_right_shift", operator.rshift),
)

SCALAR_PIPE = tuple(map(_on_scalar_pipe, ("add", "sub", "mul", "div", "maximum", "minimum")))

VARIANTS = (
    *map(_round, (2, -1)),
    _respelt("gt", "greater", None),
    Record("add[alpha]", 2, lambda a, b: a + b * b.dtype.type(3), call=lambda ptoc, a, b: ptoc.add(a, b, alpha=3)),
    Record("sub[alpha]", 2, lambda a, b: a - b * b.dtype.type(3), call=lambda ptoc, a, b: ptoc.sub(a, b, alpha=3)),
    Record("clip[min]", 2, _maximum, call=lambda ptoc, a, low: ptoc.clip(a, min=low)),
    Record("clip[max]", 2, _minimum, call=lambda ptoc, a, high: ptoc.clip(a, max=high)),
)
"""Functions with an option set."""


def reduction(name, axis, *, keepdim=False):
    """The record of `sum`, `prod`, `amax` or `amin`. For floats, it holds where the order of a fold does not matter."""

    def reference(a):
        wide = a.astype(F32) if is_float(a.dtype) else a
        return np.asarray(getattr(np, name)(wide, axis, keepdims=keepdim)).astype(a.dtype)

    def with_either_zero(a):
        result = reference(a)
        return (result, np.where(result == 0, -result, result)) if is_float(a.dtype) else result

    return Record(f"{name}[{axis}]", 1, with_either_zero, call=lambda ptoc, a: getattr(ptoc, name)(a, axis, keepdim))

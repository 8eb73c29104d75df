"""What the scalar ops of `arith` and `math` compute, for one value or for an array of them.

An integer or an index is a signed Python `int`, an `i1` a `bool`, and a float a NumPy scalar of its type. Any operand
may instead be an array of the matching dtype. Nothing here traps: a zero divisor or an overlong shift gives 0.
Callers silence NumPy's floating-point warnings.
"""

import operator
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from xdsl.dialects import arith, math
from xdsl.dialects.builtin import FloatAttr, IndexType, IntegerAttr, f64
from xdsl.ir import Attribute, Operation

from ptoc.dialects.arith_extras import IndexCastUIOp, RemfOp
from ptoc.dialects.elements.types import BF16, ElementType

Evaluate = Callable[..., Any]
_Unary = Callable[[Any], Any]
_Binary = Callable[[Any, Any], Any]

_WIDE: dict[Attribute, np.dtype[Any]] = {f64: np.dtype(np.float64), IndexType(): np.dtype(np.int64)}
_ELEMENTS = {element.signless: element for element in ElementType if element.ir == element.signless}


def dtype_of(type: Attribute) -> np.dtype[Any] | None:
    """The dtype that holds values of a scalar type, or None if it has none."""
    return _dtype(type) if type in _WIDE or type in _ELEMENTS else None


def _dtype(type: Attribute) -> np.dtype[Any]:
    return _WIDE[type] if type in _WIDE else _ELEMENTS[type].numpy


def scalar(value: Any, type: Attribute) -> Any:
    """A Python or NumPy number in this module's form for `type`: floats round and integers wrap."""
    dtype = _dtype(type)
    if dtype.kind == "b":
        return bool(int(value) & 1)
    return _Integers(type).wrap(int(value)) if dtype.kind == "i" else dtype.type(value)


def function_of(op: Operation) -> Evaluate | None:
    """The function from `op`'s operands to its result or results, or None if it is not a scalar op of this module."""
    if not op.results or any(dtype_of(value.type) is None for value in (*op.operands, *op.results)):
        return None
    kind, result = type(op), op.results[0].type
    if len(op.results) > 1:
        return _extended(op, _Integers(result))
    if isinstance(op, arith.ConstantOp):
        return _constant(op)
    if kind in _ON_FLOATS:
        return _ON_FLOATS[kind]
    if isinstance(op, math.FmaOp) and result != f64:
        return _fused_multiply_add
    if kind in _ROUNDED_ONCE:
        return _through_f64(_ROUNDED_ONCE[kind], _dtype(result))
    if kind in _ON_INTEGERS:
        return _ON_INTEGERS[kind](_Integers(result))
    if isinstance(op, arith.CmpiOp):
        return _compare_integers(arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data], _Integers(op.lhs.type))
    if isinstance(op, arith.CmpfOp):
        return _compare_floats(arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data])
    if isinstance(op, arith.SelectOp):
        return _select(_dtype(result))
    return _conversion(op) if len(op.operands) == 1 else None


def _constant(op: arith.ConstantOp) -> Evaluate | None:
    literal: Any = op.value
    if not isinstance(op.value, IntegerAttr | FloatAttr):
        return None
    value = scalar(literal.value.data, op.result.type)
    return lambda: value


class _Integers:
    """Two's complement arithmetic of one width."""

    def __init__(self, type: Attribute) -> None:
        self.dtype = _dtype(type)
        self.bits = 1 if self.dtype.kind == "b" else 8 * self.dtype.itemsize
        self.mask, self.half = (1 << self.bits) - 1, 1 << (self.bits - 1)

    def wrap(self, x: Any) -> Any:
        if _is_array(x):
            return (x & 1).astype(bool) if self.bits == 1 else x.astype(self.dtype, copy=False)
        return bool(x & 1) if self.bits == 1 else ((int(x) + self.half) & self.mask) - self.half

    def signed(self, x: Any) -> Any:
        return x * -1 if self.bits == 1 else x

    def unsigned(self, x: Any) -> Any:
        return x.view(f"u{self.dtype.itemsize}") if _is_array(x) else int(x) & self.mask

    def on_signed(self, function: Evaluate) -> Evaluate:
        wrap, signed = self.wrap, self.signed
        return lambda *operands: wrap(function(*map(signed, operands)))

    def on_unsigned(self, function: Evaluate) -> _Binary:
        wrap, unsigned = self.wrap, self.unsigned
        return lambda a, b: wrap(function(unsigned(a), unsigned(b)))

    def ring(self, function: Evaluate) -> Evaluate:
        """Add, subtract or multiply, which are most of what a kernel's scalar code does."""
        if self.bits == 1:
            return self.on_signed(function)
        half, mask = self.half, self.mask

        def evaluate(a: Any, b: Any) -> Any:
            result = function(a, b)
            return ((result + half) & mask) - half if type(result) is int else result

        return evaluate


def _extended(op: Operation, integers: _Integers) -> _Binary | None:
    """The low and the high part of a sum or a product."""
    if not isinstance(op, arith.AddUIExtendedOp | arith.MulExtendedBase):
        return None
    read = integers.signed if isinstance(op, arith.MulSIExtendedOp) else integers.unsigned
    combine, high = (
        operator.add if isinstance(op, arith.AddUIExtendedOp) else operator.mul,
        _Integers(op.results[1].type),
    )

    def parts(a: Any, b: Any) -> tuple[Any, Any]:
        exact = combine(int(read(a)), int(read(b)))
        return integers.wrap(exact), high.wrap(exact >> integers.bits)

    on_arrays = np.vectorize(parts, [integers.dtype, high.dtype])
    return lambda a, b: on_arrays(a, b) if _is_array(a) or _is_array(b) else parts(a, b)


def _is_array(x: Any) -> bool:
    return isinstance(x, np.ndarray)


def _are_numbers(a: Any, b: Any) -> bool:
    return type(a) is int and type(b) is int


def _floor_divide(a: Any, b: Any) -> Any:
    return (a // b if b else 0) if _are_numbers(a, b) else np.floor_divide(a, b)


def _remainder(a: Any, b: Any) -> Any:
    if not _are_numbers(a, b):
        return np.fmod(a, b)
    return 0 if b == 0 else a % abs(b) if a >= 0 else -(-a % abs(b))


def _divide(a: Any, b: Any) -> Any:
    return _floor_divide(a - _remainder(a, b), b)


def _ceil_divide(a: Any, b: Any) -> Any:
    return _floor_divide(a, b) + (_remainder(a, b) != 0)


def _minimum(a: Any, b: Any) -> Any:
    return min(a, b) if _are_numbers(a, b) else np.minimum(a, b)


def _maximum(a: Any, b: Any) -> Any:
    return max(a, b) if _are_numbers(a, b) else np.maximum(a, b)


def _ordering_zeros(extremum: np.ufunc, *, prefers_negative: bool) -> _Binary:
    """-0 is less than +0. Arrays come from tile ops, for which a tie may give either."""

    def evaluate(a: Any, b: Any) -> Any:
        if _is_array(a) or _is_array(b) or a != b:
            return extremum(a, b)
        return a if np.signbit(a) == prefers_negative else b

    return evaluate


def _reciprocal_root(x: Any) -> Any:
    return np.reciprocal(np.sqrt(x))


def _fused_multiply_add(a: Any, b: Any, c: Any) -> Any:
    """The product is exact in f64. The sum rounds to odd there, so that rounding it again does no harm."""
    product, addend = np.multiply(a, b, dtype=np.float64), np.asarray(c, np.float64)
    total = product + addend
    from_addend = total - product
    error = (product - (total - from_addend)) + (addend - from_addend)
    is_even = np.asarray(total).view(np.int64) % 2 == 0
    neighbour: Any = np.nextafter(total, np.copysign(np.inf, error))
    steps: Any = is_even & (np.abs(error) > 0)
    return _rounded(cast(Any, np.where)(steps, neighbour, total), a.dtype)


def _shift_left(a: Any, b: Any) -> Any:
    return a << min(b, 64) if _are_numbers(a, b) else np.left_shift(a, b)


def _shift_right(a: Any, b: Any) -> Any:
    return a >> (b if b >= 0 else 64) if _are_numbers(a, b) else np.right_shift(a, b)


def _ones_in_common(a: Any, b: Any) -> Any:
    both = a & b
    return np.bitwise_count(both).astype(both.dtype) if _is_array(both) else int(both).bit_count()


def _count_ones(integers: _Integers) -> _Unary:
    count = integers.on_unsigned(_ones_in_common)
    return lambda a: count(a, a)


def _count_trailing_zeros(integers: _Integers) -> _Unary:
    subtract, count = integers.ring(operator.sub), integers.on_unsigned(_ones_in_common)
    return lambda a: count(~a, subtract(a, 1))


_AND, _OR, _XOR = (cast(Evaluate, getattr(operator, name)) for name in ("and_", "or_", "xor"))
_ON_INTEGERS: dict[type[Operation], Callable[[_Integers], _Binary | _Unary]] = {
    arith.AddiOp: lambda integers: integers.ring(operator.add),
    arith.SubiOp: lambda integers: integers.ring(operator.sub),
    arith.MuliOp: lambda integers: integers.ring(operator.mul),
    arith.AndIOp: lambda _: _AND,
    arith.OrIOp: lambda _: _OR,
    arith.XOrIOp: lambda _: _XOR,
    arith.DivSIOp: lambda integers: integers.on_signed(_divide),
    arith.DivUIOp: lambda integers: integers.on_unsigned(_floor_divide),
    arith.FloorDivSIOp: lambda integers: integers.on_signed(_floor_divide),
    arith.CeilDivSIOp: lambda integers: integers.on_signed(_ceil_divide),
    arith.CeilDivUIOp: lambda integers: integers.on_unsigned(_ceil_divide),
    arith.RemSIOp: lambda integers: integers.on_signed(_remainder),
    arith.RemUIOp: lambda integers: integers.on_unsigned(_remainder),
    arith.MinSIOp: lambda integers: integers.on_signed(_minimum),
    arith.MinUIOp: lambda integers: integers.on_unsigned(_minimum),
    arith.MaxSIOp: lambda integers: integers.on_signed(_maximum),
    arith.MaxUIOp: lambda integers: integers.on_unsigned(_maximum),
    arith.ShLIOp: lambda integers: integers.on_unsigned(_shift_left),
    arith.ShRUIOp: lambda integers: integers.on_unsigned(_shift_right),
    arith.ShRSIOp: lambda integers: integers.on_signed(_shift_right),
    math.AbsIOp: lambda integers: integers.on_signed(operator.abs),
    math.CtPopOp: _count_ones,
    math.CountTrailingZerosOp: _count_trailing_zeros,
}

_ON_FLOATS: dict[type[Operation], Evaluate] = {
    arith.AddfOp: np.add,
    arith.SubfOp: np.subtract,
    arith.MulfOp: np.multiply,
    arith.DivfOp: np.divide,
    arith.NegfOp: np.negative,
    RemfOp: np.fmod,
    arith.MaximumfOp: _ordering_zeros(np.maximum, prefers_negative=False),
    arith.MinimumfOp: _ordering_zeros(np.minimum, prefers_negative=True),
    arith.MaxnumfOp: _ordering_zeros(np.fmax, prefers_negative=False),
    arith.MinnumfOp: _ordering_zeros(np.fmin, prefers_negative=True),
    math.AbsFOp: np.abs,
    math.CopySignOp: np.copysign,
    math.SqrtOp: np.sqrt,
    math.RsqrtOp: _reciprocal_root,
    math.FloorOp: np.floor,
    math.CeilOp: np.ceil,
    math.TruncOp: np.trunc,
    math.RoundEvenOp: np.rint,
}

# NumPy's own single-precision versions of these are several ULP off.
_ROUNDED_ONCE: dict[type[Operation], np.ufunc] = {
    math.ExpOp: np.exp,
    math.LogOp: np.log,
    math.SinOp: np.sin,
    math.CosOp: np.cos,
    math.PowFOp: np.power,
    math.Exp2Op: np.exp2,
    math.ExpM1Op: np.expm1,
    math.Log2Op: np.log2,
    math.Log10Op: np.log10,
    math.Log1pOp: np.log1p,
    math.TanOp: np.tan,
    math.TanhOp: np.tanh,
}

_RELATIONS: dict[str, Evaluate] = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_OPPOSITES = {"eq": "ne", "ne": "eq", "lt": "ge", "le": "gt", "gt": "le", "ge": "lt"}


def _through_f64(function: np.ufunc, dtype: np.dtype[Any]) -> Evaluate:
    return lambda *operands: function(*operands, dtype=np.float64).astype(dtype)


def _compare_integers(predicate: str, integers: _Integers) -> _Binary:
    relation = _RELATIONS[predicate[-2:]]
    if predicate[0] != "u" and integers.bits > 1:
        return relation
    read = integers.unsigned if predicate[0] == "u" else integers.signed
    return lambda a, b: relation(read(a), read(b))


def _compare_floats(predicate: str) -> _Binary:
    def unordered(a: Any, b: Any) -> Any:
        return np.isnan(a) | np.isnan(b)

    special: dict[str, _Binary] = {
        "false": lambda a, b: False,
        "true": lambda a, b: True,
        "uno": unordered,
        "ord": lambda a, b: ~unordered(a, b),
        "une": operator.ne,
        "one": lambda a, b: (a < b) | (a > b),
        "ueq": lambda a, b: (a == b) | unordered(a, b),
    }
    if predicate in special:
        return special[predicate]
    if predicate[0] == "o":
        return _RELATIONS[predicate[1:]]
    opposite = _RELATIONS[_OPPOSITES[predicate[1:]]]
    return lambda a, b: ~opposite(a, b)


def _select(dtype: np.dtype[Any]) -> Evaluate:
    def select(condition: Any, a: Any, b: Any) -> Any:
        if _is_array(condition):
            return np.where(condition, np.asarray(a, dtype), np.asarray(b, dtype))
        return a if condition else b

    return select


def _conversion(op: Operation) -> _Unary | None:
    source, target = op.operands[0].type, op.results[0].type
    dtype = _dtype(target)
    match op:
        case arith.ExtFOp() | arith.TruncFOp():
            return lambda x: _rounded(x, dtype)
        case arith.IndexCastOp() | arith.ExtSIOp() | arith.TruncIOp() | arith.ExtUIOp() | IndexCastUIOp():
            read = _reader(source, signed=not isinstance(op, arith.ExtUIOp | IndexCastUIOp))
            wrap = _Integers(target).wrap
            return lambda x: wrap(read(x))
        case arith.SIToFPOp() | arith.UIToFPOp():
            read = _reader(source, signed=isinstance(op, arith.SIToFPOp))
            return lambda x: _rounded(read(x), dtype)
        case arith.FPToSIOp() | arith.FPToUIOp():
            wide, wrap = np.int64 if isinstance(op, arith.FPToSIOp) else np.uint64, _Integers(target).wrap
            return lambda x: wrap(x.astype(wide) if _is_array(x) else int(float(x)) if np.isfinite(x) else 0)
        case arith.BitcastOp() if _dtype(source).itemsize == dtype.itemsize:
            held = _dtype(source)
            return lambda x: unboxed(np.asarray(x, held).view(dtype))
        case _:
            return None


def _rounded(number: Any, dtype: np.dtype[Any]) -> Any:
    x = np.asarray(number)
    if dtype != BF16.numpy or x.dtype == np.float32:
        return x.astype(dtype)[()]
    # ml_dtypes goes through f32, which rounds twice unless that step rounds to odd. Python compares exactly.
    near = x.astype(np.float32)
    size, near_size = (np.abs(each.astype(object)) for each in (x, near))
    inner = near.view(np.uint32) - np.asarray(near_size > size, np.uint32)
    return (inner | np.asarray(near_size != size, np.uint32)).view(np.float32).astype(dtype)[()]


def _reader(type: Attribute, *, signed: bool) -> Evaluate:
    integers = _Integers(type)
    return integers.signed if signed else integers.unsigned


def unboxed(value: Any) -> Any:
    """An array, or a NumPy scalar of a signless type, in this module's form."""
    if value.ndim:
        return value
    return value.item() if value.dtype.kind in "ib" else value[()]

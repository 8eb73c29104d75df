"""Turns an expression into scalar `arith` and `math` ops.

The ops are straight-line code, or loops of a fixed trip count, so that many lanes can run them together. None of them
is undefined for any input: zero divisors and overlong shifts are guarded here.
"""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, f32, f64
from xdsl.dialects.utils import FastMathFlag
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects.building import Builder, constant_of
from ptoc.dialects.elements import Apply, Constant, ElementType, Expr, Function, Operand, expand, ordered
from ptoc.dialects.elements import primitives as p
from ptoc.dialects.elements.arithmetic import MulAdd
from ptoc.dialects.elements.fused import Fma
from ptoc.dialects.elements.types import BOOL

_MakeOp = Callable[..., Operation]


def _math(name: str) -> _MakeOp:
    """An op of `math`, which is slow to import, and which most kernels for a chip do without."""

    def make(*operands: SSAValue) -> Operation:
        return getattr(import_module("xdsl.dialects.math"), name)(*operands)

    return make


def _fma(*operands: SSAValue) -> Operation:
    return import_module("xdsl.dialects.math").FmaOp.build(operands=operands, result_types=[operands[0].type])


# The op for floats, for signed integers and for unsigned ones. None is the identity.
_ONE_OP: dict[type[Function], tuple[_MakeOp | None, ...]] = {
    p.Add: (arith.AddfOp, arith.AddiOp, arith.AddiOp),
    p.Sub: (arith.SubfOp, arith.SubiOp, arith.SubiOp),
    p.Mul: (arith.MulfOp, arith.MuliOp, arith.MuliOp),
    p.Maximum: (arith.MaximumfOp, arith.MaxSIOp, arith.MaxUIOp),
    p.Minimum: (arith.MinimumfOp, arith.MinSIOp, arith.MinUIOp),
    p.Floor: (_math("FloorOp"), None, None),
    p.Ceil: (_math("CeilOp"), None, None),
    p.Trunc: (_math("TruncOp"), None, None),
    p.Rint: (_math("RoundEvenOp"), None, None),
    p.Where: (arith.SelectOp,) * 3,
    p.Sqrt: (_math("SqrtOp"),) * 3,
    p.Exp: (_math("ExpOp"),) * 3,
    p.Log: (_math("LogOp"),) * 3,
    p.Sin: (_math("SinOp"),) * 3,
    p.Cos: (_math("CosOp"),) * 3,
    p.BitAnd: (arith.AndIOp,) * 3,
    p.BitOr: (arith.OrIOp,) * 3,
    p.BitXor: (arith.XOrIOp,) * 3,
    p.LogicalAnd: (arith.AndIOp,) * 3,
    p.LogicalOr: (arith.OrIOp,) * 3,
}

_ONE_FLOAT_OP: dict[type[Function], _MakeOp] = {
    p.Div: arith.DivfOp,
    p.Neg: arith.NegfOp,
    p.Abs: _math("AbsFOp"),
    p.Pow: _math("PowFOp"),
    Fma: _fma,
}

_PREDICATES: dict[type[Function], tuple[str, str, str]] = {
    p.Eq: ("oeq", "eq", "eq"),
    p.Ne: ("une", "ne", "ne"),
    p.Lt: ("olt", "slt", "ult"),
    p.Le: ("ole", "sle", "ule"),
    p.Gt: ("ogt", "sgt", "ugt"),
    p.Ge: ("oge", "sge", "uge"),
}

# A quotient of this many bits times an f32 is exact in f64, and ten such steps span all of f32's exponents.
_QUOTIENT_BITS, _QUOTIENT_STEPS = 28, 10


def to_primitives(expr: Expr) -> Expr:
    """`expr` in terms of the functions that `emit_primitives` takes. Half types are computed in f32."""
    return expand(expr, _is_native)


def emit_expression(builder: Builder, expr: Expr, operands: Sequence[SSAValue]) -> SSAValue:
    """The value of `expr` for signless scalar operands. Only a float `Fmod` computes in f64."""
    return emit_primitives(builder, ordered(to_primitives(expr)), operands)


def emit_primitives(builder: Builder, nodes: Sequence[Expr], operands: Sequence[SSAValue]) -> SSAValue:
    """Like `emit_expression`, given `ordered(to_primitives(expr))`."""
    values: dict[Expr, SSAValue] = {}
    for node in nodes:
        if isinstance(node, Apply):
            values[node] = _Typed(builder, node.element).apply(node.function, *(values[x] for x in node.operands))
        elif isinstance(node, Constant):
            values[node] = _Typed(builder, node.type).constant(node.value)
        elif isinstance(node, Operand):
            values[node] = operands[node.index]
    return values[nodes[-1]]


def _is_native(node: Apply) -> bool:
    if node.element.is_half:
        return isinstance(node.function, p.Convert | p.Bitcast | p.Where)
    return node.function.is_primitive or (isinstance(node.function, MulAdd | Fma) and node.element.is_float)


class _Typed:
    """Emits primitives that compute in one element type."""

    def __init__(self, builder: Builder, element: ElementType) -> None:
        self.builder, self.element = builder, element

    def apply(self, function: Function, *operands: SSAValue) -> SSAValue:
        kind = type(function)
        family = 0 if self.element.is_float else 1 if self.element.is_signed else 2
        if kind in _ONE_OP:
            make = _ONE_OP[kind][family]
            return operands[0] if make is None else self.op(make, *operands)
        if self.element.is_float and kind in _ONE_FLOAT_OP:
            return self.op(_ONE_FLOAT_OP[kind], *operands)
        if kind in _PREDICATES:
            return self.op(arith.CmpiOp if family else arith.CmpfOp, *operands, _PREDICATES[kind][family])
        if isinstance(function, p.Convert):
            return self.convert(operands[0], function.to)
        if isinstance(function, p.Bitcast):
            target = function.to.signless
            return operands[0] if target == operands[0].type else self.op(arith.BitcastOp, operands[0], target)
        return (_ON_INTEGERS if family else _ON_FLOATS)[kind](self, *operands)

    def op(self, make: _MakeOp, *arguments: Any) -> SSAValue:
        return self.builder.insert(make(*arguments)).results[0]

    def constant(self, value: float) -> SSAValue:
        if not self.element.is_float and self.element is not BOOL:
            value = Constant(value, ElementType.integer(self.element.bits)).value
        return self.builder.constant(value, self.element.signless)

    def compare(self, predicate: str, a: SSAValue, b: int) -> SSAValue:
        return self.op(arith.CmpiOp, a, self.constant(b), predicate)

    def select(self, condition: SSAValue, a: SSAValue | int, b: SSAValue | int) -> SSAValue:
        return self.op(arith.SelectOp, condition, *(self.constant(x) if isinstance(x, int) else x for x in (a, b)))

    def repeat(
        self, count: int, state: Sequence[SSAValue], step: Callable[..., Sequence[SSAValue]]
    ) -> Sequence[SSAValue]:
        """Applies `step(emitter, *state)` to the state `count` times."""
        body = Block(arg_types=[IndexType(), *(value.type for value in state)])
        loop = scf.ForOp(self.builder.index(0), self.builder.index(count), self.builder.index(1), state, body)
        self.builder.insert(loop)
        inner = Builder(InsertPoint.at_end(body), self.builder.location)
        inner.insert(scf.YieldOp(*step(_Typed(inner, self.element), *body.args[1:])))
        return loop.results

    def convert(self, x: SSAValue, to: ElementType) -> SSAValue:
        source, target = self.element, to.signless
        if source.signless == target:
            return x
        if source.is_half and to is not ElementType.F32:
            return _Typed(self.builder, ElementType.F32).convert(self.op(arith.ExtFOp, x, f32), to)
        if source.is_float and to.is_float:
            return self.op(arith.ExtFOp if source.is_half else arith.TruncFOp, x, target)
        if source.is_float:
            return self.op(arith.FPToSIOp if to.is_signed else arith.FPToUIOp, x, target)
        if to.is_float:
            wide = self.op(arith.SIToFPOp if source.is_signed else arith.UIToFPOp, x, f32)
            return self.op(arith.TruncFOp, wide, target) if to.is_half else wide
        if to.bits < source.bits:
            return self.op(arith.TruncIOp, x, target)
        return self.op(arith.ExtSIOp if source.is_signed else arith.ExtUIOp, x, target)

    def multiply_add(self, a: SSAValue, b: SSAValue, c: SSAValue) -> SSAValue:
        contract = arith.FastMathFlagsAttr([FastMathFlag.ALLOW_CONTRACT])
        return self.op(arith.AddfOp, self.op(arith.MulfOp, a, b, contract), c, contract)

    def float_remainder(self, a: SSAValue, b: SSAValue) -> SSAValue:
        """Long division, which is exact. `arith.remf` would be a library call for each lane."""

        def divide(inner: _Typed, rest: SSAValue, divisor: SSAValue) -> Sequence[SSAValue]:
            quotient = inner.op(_math("TruncOp"), inner.op(arith.DivfOp, rest, divisor))
            rest = inner.op(arith.SubfOp, rest, inner.op(arith.MulfOp, quotient, divisor))
            return rest, inner.op(arith.MulfOp, divisor, inner.builder.constant(2.0**-_QUOTIENT_BITS, f64))

        dividend, divisor = self.op(_math("AbsFOp"), a), self.op(_math("AbsFOp"), b)
        scale = self.builder.constant(2.0 ** (_QUOTIENT_BITS * (_QUOTIENT_STEPS - 1)), f64)
        start = self.op(arith.ExtFOp, dividend, f64), self.op(arith.MulfOp, self.op(arith.ExtFOp, divisor, f64), scale)
        rest = self.op(arith.TruncFOp, self.repeat(_QUOTIENT_STEPS, start, divide)[0], f32)
        signed = self.select(self.op(arith.CmpfOp, a, self.constant(0), "olt"), self.op(arith.NegfOp, rest), rest)
        return self.select(self.op(arith.CmpfOp, dividend, divisor, "olt"), a, signed)

    def negate(self, a: SSAValue) -> SSAValue:
        return self.op(arith.SubiOp, self.constant(0), a)

    def magnitude(self, a: SSAValue) -> SSAValue:
        return self.op(arith.MaxSIOp, a, self.negate(a)) if self.element.is_signed else a

    def invert(self, a: SSAValue) -> SSAValue:
        return self.op(arith.XOrIOp, a, self.constant(1 if self.element is BOOL else -1))

    def safe_divisor(self, b: SSAValue) -> SSAValue:
        """`b`, or 1 where dividing by it could trap: at 0 and at a signed -1."""
        if not self.element.is_signed:
            return self.op(arith.MaxUIOp, b, self.constant(1))
        return self.select(self.compare("ule", self.op(arith.AddiOp, b, self.constant(1)), 1), 1, b)

    def quotient(self, a: SSAValue, b: SSAValue) -> SSAValue:
        divisor = self.safe_divisor(b)
        exact = self.op(arith.DivSIOp if self.element.is_signed else arith.DivUIOp, a, divisor)
        # Over 0 and over -1, the quotient that we want is the product.
        return self.select(self.op(arith.CmpiOp, divisor, b, "eq"), exact, self.op(arith.MuliOp, a, b))

    def remainder(self, a: SSAValue, b: SSAValue) -> SSAValue:
        return self.op(arith.RemSIOp if self.element.is_signed else arith.RemUIOp, a, self.safe_divisor(b))

    def shift_left(self, a: SSAValue, count: SSAValue) -> SSAValue:
        return self.shift_in_zeros(arith.ShLIOp, a, count)

    def shift_right(self, a: SSAValue, count: SSAValue) -> SSAValue:
        if not self.element.is_signed:
            return self.shift_in_zeros(arith.ShRUIOp, a, count)
        known = self.small_count(count)
        return self.op(arith.ShRSIOp, a, count if known else self.longest_count(count))

    def shift_in_zeros(self, make: _MakeOp, a: SSAValue, count: SSAValue) -> SSAValue:
        if self.small_count(count):
            return self.op(make, a, count)
        shifted = self.op(make, a, self.longest_count(count))
        return self.select(self.compare("ult", count, self.element.bits), shifted, 0)

    def small_count(self, count: SSAValue) -> bool:
        known = constant_of(count)
        return known is not None and 0 <= known < self.element.bits

    def longest_count(self, count: SSAValue) -> SSAValue:
        return self.op(arith.MinUIOp, count, self.constant(self.element.bits - 1))

    def power(self, a: SSAValue, b: SSAValue) -> SSAValue:
        def square(inner: _Typed, result: SSAValue, base: SSAValue, exponent: SSAValue) -> Sequence[SSAValue]:
            odd = inner.compare("ne", inner.op(arith.AndIOp, exponent, inner.constant(1)), 0)
            return (
                inner.select(odd, inner.op(arith.MuliOp, result, base), result),
                inner.op(arith.MuliOp, base, base),
                inner.op(arith.ShRUIOp, exponent, inner.constant(1)),
            )

        known = constant_of(b)
        steps = known.bit_length() if known is not None and known >= 0 else self.element.bits
        result = self.repeat(steps, (self.constant(1), a, b), square)[0]
        if not self.element.is_signed:
            return result
        vanishes = self.op(arith.AndIOp, self.compare("slt", b, 0), self.compare("ne", self.magnitude(a), 1))
        return self.select(vanishes, 0, result)

    def gcd(self, a: SSAValue, b: SSAValue) -> SSAValue:
        def euclid(inner: _Typed, x: SSAValue, y: SSAValue) -> Sequence[SSAValue]:
            rest = inner.op(arith.RemUIOp, x, inner.op(arith.MaxUIOp, y, inner.constant(1)))
            return inner.select(inner.compare("eq", y, 0), x, y), rest

        # The worst case, two Fibonacci numbers, takes 1.44 steps a bit.
        return self.repeat(self.element.bits * 3 // 2 + 2, (self.magnitude(a), self.magnitude(b)), euclid)[0]


_ON_FLOATS: dict[type[Function], Callable[..., SSAValue]] = {
    p.Fmod: _Typed.float_remainder,
    MulAdd: _Typed.multiply_add,
}

_ON_INTEGERS: dict[type[Function], Callable[..., SSAValue]] = {
    p.Div: _Typed.quotient,
    p.Neg: _Typed.negate,
    p.Abs: _Typed.magnitude,
    p.Pow: _Typed.power,
    p.Fmod: _Typed.remainder,
    p.Gcd: _Typed.gcd,
    p.BitNot: _Typed.invert,
    p.LogicalNot: _Typed.invert,
    p.ShiftLeft: _Typed.shift_left,
    p.ShiftRight: _Typed.shift_right,
}

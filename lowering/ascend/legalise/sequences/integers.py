"""Integer primitives on the vector pipe: narrow and unsigned types through wider or signed ones, division, shifts."""

import math

from ptoc.dialects.elements import Apply, Cast, Constant, ElementType, Expr, Function, RoundMode
from ptoc.dialects.elements import primitives as p
from ptoc.dialects.elements.primitives import bitcast, convert, eq, maximum, minimum, where
from ptoc.dialects.elements.types import F16, F32, I16, I32, U32
from ptoc.dialects.pto.chips import Chip


def integer_sequence(node: Apply, chip: Chip) -> Expr | None:
    function, element = node.function, node.element
    a, b = node.operands[0], node.operands[-1]
    match function:
        case p.Floor() | p.Ceil() | p.Trunc() | p.Rint():
            return a
        case p.Abs() if not element.is_signed:
            return a
        case p.BitXor():
            return (a | b) - (a & b) if chip.has(p.Sub(), signed(element)) else (a | b) & ~(a & b)
        case _ if element.bits == 64:
            return None
        case p.Neg():
            return a * -1 if chip.has(p.Mul(), signed(element)) else 0 - a
        case p.Abs():
            return _exactly_in(F16, node) if element.bits == 8 and not chip.has(maximum, element) else maximum(a, -a)
        case p.Add() | p.Sub() | p.Mul():
            return _in_type(I16, node) if element.bits == 8 else _as_type(signed(element), node)
        case p.Maximum() | p.Minimum():
            return _in_type(F16, node) if element.bits == 8 else _in_signed_order(node)
        case p.Where():
            return _in_type(F16, node)
        case p.ShiftLeft() | p.ShiftRight():
            return _shift(node)
        case p.Div():
            return _quotient(a, b)
        case p.Fmod():
            return where(eq(b, 0), 0, a - a / b * b) if element.bits == 32 else _in_type(I32, node)
        case p.Gcd():
            return _gcd(a, b)
        case p.Pow():
            return _power(a, b)
        case _:
            return _comparison(node) if function.is_predicate else None


def signed(element: ElementType) -> ElementType:
    return ElementType.integer(element.bits)


def unsigned(element: ElementType) -> ElementType:
    return ElementType.integer(element.bits, signed=False)


def power_of_two(exponent: Expr) -> Expr:
    """2^exponent as an f32, for an i32 from -126 to 127."""
    return bitcast((exponent + 127) << 23, F32)


def repeated_product(base: Expr, exponent: int) -> Expr:
    """base^exponent by squaring, for a positive exponent."""
    result = base
    for bit in f"{exponent:b}"[1:]:
        result = result * result * base if bit == "1" else result * result
    return result


def _in_type(wide: ElementType, node: Apply) -> Expr:
    """`node` computed in a type that holds all its operands, and wrapped back."""
    result = Apply(node.function, [convert(x, wide) if x.type is node.element else x for x in node.operands])
    return result if node.function.is_predicate else convert(result, node.type)


def _exactly_in(wide: ElementType, node: Apply) -> Expr:
    """Like `_in_type` through a float type, for a result that may not fit."""
    result = Apply(node.function, [convert(x, wide) for x in node.operands])
    return convert(convert(result, I16), node.type)


def _as_type(twin: ElementType, node: Apply) -> Expr:
    """`node` computed on the same bits as another type."""
    result = Apply(node.function, [bitcast(x, twin) for x in node.operands])
    return result if node.function.is_predicate else bitcast(result, node.type)


def _in_signed_order(node: Apply) -> Expr:
    """`node`, which only orders unsigned operands, on signed ones: flipping the top bit keeps the order."""
    twin = signed(node.element)
    result = Apply(node.function, [bitcast(x, twin) + twin.lowest for x in node.operands])
    return result if node.function.is_predicate else bitcast(result + twin.lowest, node.type)


def _comparison(node: Apply) -> Expr:
    function, element = node.function, node.element
    a, b = node.operands
    if element.bits == 8:
        return _in_type(F16, node)
    if isinstance(function, p.Ne):
        return ~eq(a, b)
    if not element.is_signed:
        return _as_type(signed(element), node) if function == eq else _in_signed_order(node)
    # Rounding to f32 never carries a number across a constant this small.
    if element is I16 or (isinstance(b, Constant) and abs(b.value) < 1 << 24):
        return _in_type(F32, node)
    at_most, at_least = eq(minimum(a, b), a), eq(maximum(a, b), a)
    tests: dict[Function, Expr] = {p.Le(): at_most, p.Gt(): ~at_most, p.Ge(): at_least, p.Lt(): ~at_least}
    return tests[function]


def _shift(node: Apply) -> Expr:
    element, (x, count) = node.element, node.operands
    is_left = isinstance(node.function, p.ShiftLeft)
    keeps_sign = element.is_signed and not is_left
    if isinstance(count, Constant):
        if not 0 <= count.value < element.bits:
            return x >> (element.bits - 1) if keeps_sign else x.like(0)
        if is_left and element.is_signed:
            return _as_type(unsigned(element), node)  # the signed instruction keeps the sign bit
        return _in_type(I16, node)
    if element.bits < 32:
        return _in_type(I32, node)
    steps = bitcast(count, I32)
    in_range = eq(steps >> 5, 0)
    if is_left:
        return x * bitcast(where(in_range, _one_shifted(steps), 0), element)
    shifted = x
    for bit in range(5):
        shifted = where(_is_set(steps, bit), shifted >> (1 << bit), shifted)
    return where(in_range, shifted, x >> 31 if keeps_sign else 0)


def _one_shifted(steps: Expr) -> Expr:
    # Negated on the way, since only -2^31 converts without saturating.
    return -Cast(I32, RoundMode.TRUNC, saturate=True)(-power_of_two(steps))


def _is_set(x: Expr, bit: int) -> Expr:
    return (x << (31 - bit)) < 0


def _quotient(a: Expr, b: Expr) -> Expr:
    if a.type is U32:
        halved = bitcast(bitcast(a >> 1, I32) / bitcast(b, I32), U32)
        even = where(bitcast(b, I32) > 0, halved * 2, 0)
        return where((a - even * b >= b) & ~eq(b, 0), even + 1, even)
    x, y = convert(a, F32), convert(b, F32)
    truncated = Cast(I32, RoundMode.TRUNC, saturate=True)
    ratio = x / y
    quotient = truncated(ratio)
    if a.type is I32:
        # The first remainder is within 2^9 of the true one, so one more division leaves at most one step too many.
        quotient = quotient + truncated(convert(a - quotient * b, F32) / y)
        overshot = convert(a - quotient * b, F32) * x < 0
        quotient = where(overshot, quotient + where(ratio < 0, quotient.like(1), -1), quotient)
    return convert(where(eq(y, 0), 0, quotient), a.type)


def _gcd(a: Expr, b: Expr) -> Expr:
    """Euclid's algorithm, with the nearest quotient. Any quotient keeps the divisors, so an estimate in f32 will do."""
    if a.type is U32:
        # Two exact steps bring both numbers below 2^31.
        larger, smaller = maximum(a, b), minimum(a, b)
        rest = p.Fmod()(larger, smaller)
        common = bitcast(_gcd(bitcast(rest, I32), bitcast(p.Fmod()(smaller, rest), I32)), U32)
        return where(eq(smaller, 0), larger, where(eq(rest, 0), smaller, common))
    x, y = convert(a, I32), convert(b, I32)
    # The Pell numbers take the most steps. Once one number is 0, a further step only swaps the two.
    for _ in range(math.ceil(a.type.bits / math.log2(1 + math.sqrt(2))) + 3):
        x, y = y, x - Cast(I32, RoundMode.RINT, saturate=True)(convert(x, F32) / convert(y, F32)) * y
    return convert(abs(x + y), a.type)


def _power(a: Expr, b: Expr) -> Expr:
    if isinstance(b, Constant) and b.value >= 0:
        return repeated_product(a, int(b.value)) if b.value > 0 else a.like(1)
    base, exponent = convert(a, I32), convert(b, I32)
    result = where(_is_set(exponent, 0), base, 1)
    square = base
    for bit in range(1, a.type.bits - a.type.is_signed):
        square = square * square
        result = result * where(_is_set(exponent, bit), square, 1)
    if a.type.is_signed:
        result = where((exponent >= 0) | eq(abs(base), 1), result, 0)
    return convert(result, a.type)

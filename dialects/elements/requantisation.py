"""What happens to a sum on its way out of the cube's accumulator: relu, scaling and conversion."""

import math
import struct

from ptoc.dialects.elements.cast import Cast, RoundMode
from ptoc.dialects.elements.expr import Constant, Expr
from ptoc.dialects.elements.primitives import bitcast, convert, maximum, minimum, ne, where
from ptoc.dialects.elements.types import F16, F32, I32, I64, ElementType

SCALE_MASK = -1 << 13
"""Of an f32, in the low half of a quantisation word."""
_OFFSET_BITS, _OFFSET_SHIFT, _SIGNED_SHIFT = 9, 37, 46


def quantisation_word(scale: float, offset: int = 0, *, signed: bool = False) -> int:
    """The word that scales a sum and, for an 8-bit result, then adds `offset`."""
    (bits,) = struct.unpack("I", struct.pack("f", scale))
    return bits | offset % (1 << _OFFSET_BITS) << _OFFSET_SHIFT | signed << _SIGNED_SHIFT


def needs_word(source: ElementType, to: ElementType) -> bool:
    """Whether the conversion is a quantisation. If no word is given, its scale is 1."""
    return source.signless != to.signless and not (source.is_float and to.is_float)


def from_accumulator(total: Expr, to: ElementType, word: Expr | None, *, relu: bool) -> Expr:
    """Floats round to nearest even. A quantised integer saturates, and so does a quantised f16 that is finite."""
    if relu:
        total = maximum(total, 0)
    if word is None:
        if not needs_word(total.type, to):
            return Cast(to)(total)
        word = Constant(quantisation_word(1.0, signed=to.is_signed), I64)
    scaled = Cast(F32)(total) * bitcast(convert(word, I32) & SCALE_MASK, F32)
    if to is F16:
        return where(abs(scaled) < math.inf, Cast(to, saturate=True)(scaled), Cast(to)(scaled))
    if to.is_float:
        return Cast(to)(scaled)
    if to.bits > 8:
        return Cast(to, RoundMode.RINT, saturate=True)(scaled)
    fields, most = convert(word >> 32, I32), 1 << _OFFSET_BITS - 1
    offset = (fields << 64 - _OFFSET_SHIFT - _OFFSET_BITS) >> 32 - _OFFSET_BITS
    whole = _clamped(Cast(I32, RoundMode.RINT, saturate=True)(scaled), -most, most - 1) + offset
    is_signed = ne(fields & 1 << _SIGNED_SHIFT - 32, 0)
    return convert(where(is_signed, _clamped(whole, -128, 127), _clamped(whole, 0, 255)), to)


def _clamped(x: Expr, low: int, high: int) -> Expr:
    return minimum(maximum(x, low), high)

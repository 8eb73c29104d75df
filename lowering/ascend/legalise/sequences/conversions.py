"""Every conversion as a chain of the few that a chip has. Those saturate, so a value to wrap is cut down first."""

import math

from ptoc.dialects.elements import Apply, Cast, ElementType, Expr, RoundMode
from ptoc.dialects.elements.primitives import Convert, bitcast, convert, eq, maximum, minimum, where
from ptoc.dialects.elements.types import BF16, BOOL, F16, F32, I16, I32, I64, U16, U32, U64
from ptoc.dialects.pto.chips import Chip
from ptoc.lowering.ascend.legalise.sequences.floats import rounded
from ptoc.lowering.ascend.legalise.sequences.integers import signed, unsigned


def conversion_sequence(node: Apply, chip: Chip) -> Expr | None:
    (x,) = node.operands
    match node.function:
        case Convert(to=to):
            return _plain(x, to, chip)
        case Cast() as cast if BOOL not in (x.type, cast.to):
            return _cast(x, cast, chip)
        case _:
            return None


def _native(x: Expr, to: ElementType, mode: RoundMode, chip: Chip) -> Expr | None:
    """The one instruction that converts in this mode and saturates integers, spelled as the table has it."""
    for cast in chip.casts(x.type, to):
        if cast.mode in (mode, RoundMode.NONE):
            return cast(x)
    return None


def _plain(x: Expr, to: ElementType, chip: Chip) -> Expr | None:
    if x.type is to:
        return x
    if x.type.is_integer and to.is_integer:
        return _wrapped(x, to, chip)
    if (direct := _native(x, to, RoundMode.RINT if to.is_float else RoundMode.TRUNC, chip)) is not None:
        return direct
    if x.type.is_integer:
        return _integer_to_float(x, to)
    if x.type is not F32:
        return convert(convert(x, F32), to)
    if to.bits <= 16:
        return _fitting(convert(x, I32), to, chip)
    half_range = 2.0 ** (to.bits - 1)
    return bitcast(convert(where(x < half_range, x, x - 2 * half_range), signed(to)), to)


def _wrapped(x: Expr, to: ElementType, chip: Chip) -> Expr | None:
    source = x.type
    if source.bits == to.bits:
        return bitcast(x, to)
    if source.bits == 64 or (source is U32 and to.bits == 64):
        return None
    if source.bits > to.bits:
        spare = source.bits - to.bits
        low_bits = bitcast(bitcast(x, unsigned(source)) << spare, signed(source)) >> spare
        return bitcast(_fitting(low_bits, signed(to), chip), to)
    for twin in (signed(to), unsigned(to)):
        if (direct := _native(x, twin, RoundMode.NONE, chip)) is not None:
            return bitcast(direct, to)
    if to.bits == 64:
        return convert(convert(x, I32), to)
    return bitcast(convert(convert(x, F16 if source.bits == 8 else F32), signed(to)), to)


def _fitting(x: Expr, to: ElementType, chip: Chip) -> Expr:
    """An i16 or i32 as a narrower integer that is known to hold it."""
    if (direct := _native(x, to, RoundMode.NONE, chip)) is not None:
        return direct
    if to is U16:
        return bitcast(_fitting(x + I16.lowest, I16, chip) + I16.lowest, U16)
    return convert(convert(x if x.type is I16 else _fitting(x, I16, chip), F16), to)


def _integer_to_float(x: Expr, to: ElementType) -> Expr:
    if to is not F32:
        return Cast(to, RoundMode.RINT)(x)
    if x.type is U16:
        return convert(bitcast(x, I16) + I16.lowest, F32) - I16.lowest
    if x.type is U32:
        high, low = (convert(bitcast(half, I32), F32) for half in (x >> 16, x << 16 >> 16))
        return high * 2.0**16 + low
    if x.type is U64:
        # Halving with a sticky last bit leaves the rounding as it was.
        is_large = bitcast(x, I64) < 0
        value = convert(bitcast(where(is_large, (x >> 1) | (x & 1), x), I64), F32)
        return where(is_large, value * 2, value)
    return convert(convert(x, F16), F32)


def _cast(x: Expr, cast: Cast, chip: Chip) -> Expr | None:
    source, to = x.type, cast.to
    if source is to:
        has_instruction = to.is_float and cast.mode not in (RoundMode.NONE, RoundMode.ODD)
        return convert(rounded(convert(x, F32), cast.mode), to) if has_instruction else None
    if to.is_float:
        return _to_float(x, cast, chip)
    if source.is_integer:
        return _native(x, to, RoundMode.NONE, chip) if cast.saturate else None
    mode = RoundMode.TRUNC if cast.mode is RoundMode.NONE else cast.mode
    if mode is RoundMode.ODD:
        return None
    return _saturated(x, to, mode, chip) if cast.saturate else _wrapped_float(x, to, mode)


def _to_float(x: Expr, cast: Cast, chip: Chip) -> Expr | None:
    source, to = x.type, cast.to
    mode = RoundMode.RINT if cast.mode is RoundMode.NONE else cast.mode
    clamps = (cast.saturate and source.highest > to.highest) or (cast.saturate and source.is_float and to is not F32)
    if not clamps and (direct := _native(x, to, mode, chip)) is not None:
        return direct
    if source is F32:
        return Cast(to, mode)(minimum(maximum(x, to.lowest), to.highest)) if clamps else None
    if source.is_float or source.bits <= 16:
        return convert(x, F32) if to is F32 else cast(convert(x, F32))
    if to is not F32:
        # Rounding to odd first makes the second rounding right. What f32 cannot hold overflows f16 anyway.
        return cast(Cast(F32, RoundMode.ODD if to is BF16 else RoundMode.RINT)(x))
    if mode is RoundMode.ODD and source.is_signed:
        below, above = (Cast(F32, direction)(x) for direction in (RoundMode.FLOOR, RoundMode.CEIL))
        return where(eq(bitcast(below, I32) << 31, 0), above, below)
    return convert(x, F32) if mode is RoundMode.RINT else None


def _saturated(x: Expr, to: ElementType, mode: RoundMode, chip: Chip) -> Expr | None:
    if (direct := _native(x, to, mode, chip)) is not None:
        return direct
    if to is I64:
        return Cast(to, mode, saturate=True)(convert(x, F32))
    if to.bits > 16:
        return None
    whole = Cast(I16 if to.bits == 8 else I32, mode, saturate=True)(x)
    return _fitting(minimum(maximum(whole, 0), to.highest) if to is U16 else whole, to, chip)


def _wrapped_float(x: Expr, to: ElementType, mode: RoundMode) -> Expr:
    carrier = I64 if to.bits == 64 else I32
    # From 2^(bits + 23) up every float is a multiple of 2^bits, and so wraps to 0, as do infinities and NaN.
    wide = x if x.type is F16 and carrier is I32 else convert(x, F32)
    rest = where(abs(wide) < (math.inf if x.type is F16 else 2.0 ** (carrier.bits + 23)), wide, 0)
    if x.type is not F16:
        period = 2.0**carrier.bits
        rest = rest - convert(Cast(I32, RoundMode.RINT, saturate=True)(rest * (1 / period)), F32) * period
        rest = where(rest < period / 2, rest, -period / 2)
    return convert(Cast(carrier, mode, saturate=True)(rest), to)

"""`cast`: every pair of types in every rounding mode, as a formula over the plain conversion."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from ptoc.dialects.elements.expr import Constant, Expr
from ptoc.dialects.elements.primitives import (
    Conversion,
    bitcast,
    ceil,
    convert,
    eq,
    floor,
    maximum,
    minimum,
    ne,
    rint,
    trunc,
    where,
)
from ptoc.dialects.elements.types import ALL_TYPES, BF16, BOOL, F32, I32, I64, ElementType


class RoundMode(StrEnum):
    NONE = "NONE"
    RINT = "RINT"
    ROUND = "ROUND"
    FLOOR = "FLOOR"
    CEIL = "CEIL"
    TRUNC = "TRUNC"
    ODD = "ODD"


@dataclass(frozen=True)
class Cast(Conversion):
    """Converts to the type `to`.

    NONE truncates to integers and is RINT otherwise; from a float type to itself, the other modes round to a whole
    number. Without `saturate`, integers wrap and floats overflow as IEEE 754 says for the mode; with it both clamp.
    NaN to an integer is 0, as is an infinity that is not clamped. To bool, anything but a zero is true.
    """

    mode: RoundMode = RoundMode.NONE
    saturate: bool = False

    name = "cast"
    types = ALL_TYPES

    def formula(self, x: Expr) -> Expr:
        to = self.to
        if x.type is to:
            rounds = to.is_float and self.mode is not RoundMode.NONE
            return convert(_whole(convert(x, F32), self.mode), to) if rounds else x
        if to is BOOL:
            return ne(x, 0)
        if x.type is BOOL:
            return where(x, Constant(1, to), 0)
        if to.is_float:
            return self._to_float(x)
        if x.type.is_float:
            whole = _whole(convert(x, F32), self.mode)
            return _saturate(whole, to) if self.saturate else _wrap(whole, to)
        return convert(_clamp(x, to) if self.saturate else x, to)

    def _to_float(self, x: Expr) -> Expr:
        if x.type.is_float or x.type.bits <= 16:
            wide = convert(x, F32)
        elif self.to is F32:
            return _integer_to_f32(x, self.mode)
        else:
            # Rounding to odd first makes the second rounding right. What f32 cannot hold overflows f16 anyway.
            wide = _integer_to_f32(x, RoundMode.ODD if self.to is BF16 else RoundMode.RINT)
        if self.to is F32:
            return wide
        return _narrow(_clamp(wide, self.to) if self.saturate else wide, self.to, self.mode)


def _clamp(x: Expr, to: ElementType) -> Expr:
    if to.lowest > x.type.lowest:
        x = maximum(x, to.lowest)
    return minimum(x, to.highest) if to.highest < x.type.highest else x


def _whole(x: Expr, mode: RoundMode) -> Expr:
    match mode:
        case RoundMode.NONE | RoundMode.TRUNC:
            return trunc(x)
        case RoundMode.RINT:
            return rint(x)
        case RoundMode.FLOOR:
            return floor(x)
        case RoundMode.CEIL:
            return ceil(x)
        case RoundMode.ROUND:
            inner = trunc(x)
            outwards = abs(x - inner) >= 0.5
        case RoundMode.ODD:
            inner = trunc(x)
            outwards = (abs(x - inner) > 0) & eq(trunc(inner * 0.5) * 2, inner)
    return where(outwards, inner + where(x < 0, x.like(-1), 1), inner)


def _saturate(whole: Expr, to: ElementType) -> Expr:
    limit = to.highest + 1  # a power of two, which f32 holds exactly
    fitting = convert(where((whole >= to.lowest) & (whole < limit), whole, 0), to)
    return where(whole >= limit, to.highest, where(whole < to.lowest, to.lowest, fitting))


def _wrap(whole: Expr, to: ElementType) -> Expr:
    carrier = I64 if to.bits == 64 else I32
    period = 2.0**carrier.bits
    centred = whole - rint(whole * (1 / period)) * period  # exact, and NaN for an infinity
    fitting = where(centred < period / 2, centred, where(eq(centred, period / 2), -centred, 0))
    return convert(convert(fitting, carrier), to)


def _narrow(x: Expr, to: ElementType, mode: RoundMode) -> Expr:
    nearest = convert(x, to)
    size, rounded = abs(x), abs(convert(nearest, F32))
    return _steer(
        nearest,
        mode,
        negative=x < 0,
        grew=rounded > size,
        shrank=rounded < size,
        is_tie=lambda outer: eq(size - rounded, abs(convert(outer, F32)) - size),
    )


def _integer_to_f32(x: Expr, mode: RoundMode) -> Expr:
    nearest = convert(x, F32)
    signed = ElementType.integer(x.type.bits)
    # Rounding up to the power of two above the type's range wraps to its lowest value.
    back = convert(where(nearest > x.type.highest * (1 - 2.0**-24), x.type.lowest, nearest), x.type)
    lost = convert(x - back, signed)
    lost_size = where(nearest < 0, -lost, lost)
    return _steer(
        nearest,
        mode,
        negative=nearest < 0,
        grew=lost_size < 0,
        shrank=lost_size > 0,
        is_tie=lambda outer: eq(lost + lost, convert(outer - nearest, signed)),
    )


def _steer(
    nearest: Expr, mode: RoundMode, *, negative: Expr, grew: Expr, shrank: Expr, is_tie: Callable[[Expr], Expr]
) -> Expr:
    """Moves a result that was rounded to nearest even to the neighbour that `mode` asks for."""
    bits = bitcast(nearest, ElementType.integer(nearest.type.bits))
    inner = where(grew, bits - 1, bits)
    match mode:
        case RoundMode.NONE | RoundMode.RINT:
            return nearest
        case RoundMode.TRUNC:
            steered = inner
        case RoundMode.FLOOR:
            steered = where((grew | shrank) & negative, inner + 1, inner)
        case RoundMode.CEIL:
            steered = where((grew | shrank) & ~negative, inner + 1, inner)
        case RoundMode.ODD:
            steered = where(grew | shrank, inner | 1, inner)
        case RoundMode.ROUND:
            steered = where(shrank & is_tie(bitcast(bits + 1, nearest.type)), bits + 1, bits)
    return bitcast(steered, nearest.type)

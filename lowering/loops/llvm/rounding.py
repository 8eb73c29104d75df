"""Rounding floats to integral values, without libm on processors that have no instruction for it."""

from ptoc.llvm_text import Value
from ptoc.lowering.loops.llvm.features import Features


def roundeven(x: Value, features: Features) -> Value:
    if features.rounding:
        return x.code.intrinsic("roundeven", x)
    # From this size on every float is an integer, so adding it rounds.
    integral = 2.0 ** (23 if x.type.bits == 32 else 52)
    magnitude = abs(x)
    return _with_sign_of(x, (magnitude < integral).select(magnitude + integral - integral, magnitude))


def floor(x: Value, features: Features) -> Value:
    if features.rounding:
        return x.code.intrinsic("floor", x)
    nearest = roundeven(x, features)
    return (nearest > x).select(nearest - 1.0, nearest)


def ceil(x: Value, features: Features) -> Value:
    return x.code.intrinsic("ceil", x) if features.rounding else -floor(-x, features)


def trunc(x: Value, features: Features) -> Value:
    return x.code.intrinsic("trunc", x) if features.rounding else _with_sign_of(x, floor(abs(x), features))


def round_away(x: Value, features: Features) -> Value:
    whole = trunc(x, features)
    return (abs(x - whole) >= 0.5).select(whole + _with_sign_of(x, x.like(1.0)), whole)


def _with_sign_of(x: Value, magnitude: Value) -> Value:
    return x.code.intrinsic("copysign", magnitude, x)

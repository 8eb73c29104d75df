"""Conversions of f16 and bf16.

Both are kept as their 16 bits and computed on in f32. LLVM's own half types would call compiler-rt
on many processors, and a Python process does not have it.
"""

from xdsl.dialects.builtin import BFloat16Type, Float16Type
from xdsl.ir import Attribute

from ptoc.llvm_text import F32, F64, I16, I32, Type, Value
from ptoc.lowering.loops.llvm.features import Features

_HALF = Type("half")
_REBIAS = (127 - 15) << 23


def is_half(type: Attribute) -> bool:
    return isinstance(type, Float16Type | BFloat16Type)


def widen(value: Value, type: Attribute, features: Features) -> Value:
    """The f32 that a half stands for. A value of any other type is returned as it is."""
    if isinstance(type, BFloat16Type):
        return (value.resize(I32) << 16).bitcast(F32)
    if not isinstance(type, Float16Type):
        return value
    return value.bitcast(_HALF).convert("fpext", F32) if features.half_conversions else _from_f16(value)


def narrow(value: Value, type: Attribute, features: Features) -> Value:
    """An f32 or f64 rounded to nearest even, if `type` is a half type; else the value as it is."""
    if not is_half(type):
        return value
    if value.type.bits == 64:
        value = _round_to_odd(value)
    if isinstance(type, BFloat16Type):
        return _to_bf16(value)
    return value.convert("fptrunc", _HALF).bitcast(I16) if features.half_conversions else _to_f16(value)


def _from_f16(value: Value) -> Value:
    bits = value.resize(I32)
    magnitude = bits & 0x7FFF
    normal = (magnitude << 13) + _REBIAS
    subnormal = (magnitude.convert("sitofp", F32) * 2.0**-24).bitcast(I32)
    result = (magnitude < 0x400).select(subnormal, (magnitude < 0x7C00).select(normal, normal + _REBIAS))
    return (result | (bits & 0x8000) << 16).bitcast(F32)


def _to_f16(value: Value) -> Value:
    bits = value.bitcast(I32)
    magnitude = abs(value)
    exact = magnitude.bitcast(I32)
    normal = (exact + (0xFFF - _REBIAS) + (exact >> 13 & 1)) >> 13
    # Floats near 0.5 are as far apart as subnormal halves, so this addition rounds.
    subnormal = (magnitude + 0.5).bitcast(I32) - 0x3F000000
    beyond = value.ne(value).select(bits.like(0x7E00), 0x7C00)
    result = (magnitude < 2.0**-14).select(subnormal, (magnitude < 2.0**16).select(normal, beyond))
    return (result | bits >> 16 & 0x8000).resize(I16)


def _to_bf16(value: Value) -> Value:
    bits = value.bitcast(I32)
    rounded = bits + 0x7FFF + (bits >> 16 & 1)
    # The carry could turn a NaN into an infinity or a zero.
    return (value.ne(value).select(bits | 0x400000, rounded) >> 16).resize(I16)


def _round_to_odd(value: Value) -> Value:
    """An f32 that rounds to a half as the f64 does: if it is inexact, its last bit is set."""
    nearest = value.convert("fptrunc", F32)
    back = nearest.convert("fpext", F64)
    truncated = nearest.bitcast(I32) - (abs(back) > abs(value)).resize(I32)
    return (truncated | back.compare("one", value).resize(I32)).bitcast(F32)

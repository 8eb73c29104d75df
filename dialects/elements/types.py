"""The types that a tensor's or a tile's elements can have."""

from __future__ import annotations

import math
import struct
from enum import Enum
from functools import cache, cached_property
from importlib import import_module
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import IntegerType, Signedness, bf16, f16, f32
from xdsl.ir import Attribute

if TYPE_CHECKING:
    import numpy as np

_GREATEST_FLOATS = {"F32": (2 - 2**-23) * 2.0**127, "F16": 65504.0, "BF16": (2 - 2**-7) * 2.0**127}


class ElementType(Enum):
    """An element type; its value is its spelling in IR."""

    F32 = "f32", "float32"
    F16 = "f16", "float16"
    BF16 = "bf16", "bfloat16"
    I8 = "i8", "int8"
    I16 = "i16", "int16"
    I32 = "i32", "int32"
    I64 = "i64", "int64"
    U8 = "ui8", "uint8"
    U16 = "ui16", "uint16"
    U32 = "ui32", "uint32"
    U64 = "ui64", "uint64"
    BOOL = "i1", "bool"

    def __new__(cls, spelling: str, numpy_name: str) -> ElementType:
        member = object.__new__(cls)
        member._value_ = spelling
        return member

    def __init__(self, spelling: str, numpy_name: str) -> None:
        self.numpy_name = numpy_name
        self.bits: int = int(spelling.lstrip("bfiu"))
        self.size: int = max(self.bits // 8, 1)
        """Bytes in global memory."""
        self.is_integer: bool = "int" in numpy_name
        self.is_signed: bool = numpy_name.startswith("int")
        """True of signed integers only."""
        self.is_float: bool = "f" in spelling
        self.is_half: bool = self.is_float and self.size == 2
        self.signless: Attribute = {"f32": f32, "f16": f16, "bf16": bf16}.get(spelling) or IntegerType(self.bits)
        """The type that `arith` computes in."""
        self.ir: Attribute = IntegerType(self.bits, Signedness.UNSIGNED) if spelling[0] == "u" else self.signless

    def __str__(self) -> str:
        return "bool" if self is ElementType.BOOL else str(self.value)

    @cached_property
    def numpy(self) -> np.dtype[Any]:
        # Passes need neither library, and ml_dtypes alone takes longer to import than all of them.
        scalar = import_module("ml_dtypes").bfloat16 if self is ElementType.BF16 else self.numpy_name
        return import_module("numpy").dtype(scalar)

    def encoded(self, value: float) -> int:
        """The bits of `value`, rounded or wrapped to this type. bf16 is rounded from f32, as every target does it."""
        if not self.is_float:
            return int(value) % (1 << self.bits)
        code = "<e" if self is ElementType.F16 else "<f"
        try:
            bits = int.from_bytes(struct.pack(code, float(value)), "little")
        except OverflowError:
            return self.encoded(math.inf if value > 0 else -math.inf)
        if self is not ElementType.BF16:
            return bits
        return bits >> 16 if math.isnan(value) else (bits + 0x7FFF + (bits >> 16 & 1)) >> 16

    def nearest(self, value: float) -> int | float:
        """`value`, rounded or wrapped to this type."""
        bits = self.encoded(value)
        if not self.is_float:
            return bits if bits <= self.highest else bits - (1 << self.bits)
        if self is ElementType.F16:
            return struct.unpack("<e", bits.to_bytes(2, "little"))[0]
        return struct.unpack("<f", (bits << 32 - self.bits).to_bytes(4, "little"))[0]

    @property
    def lowest(self) -> int | float:
        """The least finite value."""
        if self.is_float:
            return -self.highest
        return -(1 << (self.bits - 1)) if self.is_signed else 0

    @property
    def highest(self) -> int | float:
        """The greatest finite value."""
        if self.is_float:
            return _GREATEST_FLOATS[self.name]
        return (1 << (self.bits - self.is_signed)) - 1

    @staticmethod
    def integer(bits: int, *, signed: bool = True) -> ElementType:
        return ElementType[f"{'I' if signed else 'U'}{bits}"]

    @staticmethod
    def find(spec: Attribute | np.dtype[Any]) -> ElementType | None:
        """The element type that an IR type or a NumPy dtype stands for, if any. Signless means signed."""
        if isinstance(spec, Attribute):
            return _by_spec().get(spec)
        named = _by_spec().get(spec.name)
        return named if named is not None and named.numpy == spec else None

    @staticmethod
    def of(spec: Attribute | np.dtype[Any]) -> ElementType:
        """Like `find`, for a type that is known to be an element type."""
        return _by_spec()[spec if isinstance(spec, Attribute) else spec.name]


@cache
def _by_spec() -> dict[object, ElementType]:
    explicitly_signed = {IntegerType(t.bits, Signedness.SIGNED): t for t in ElementType if t.is_signed}
    return {**{spec: t for t in ElementType for spec in (t.ir, t.numpy_name)}, **explicitly_signed}


F32, F16, BF16, I8, I16, I32, I64, U8, U16, U32, U64, BOOL = ElementType

FLOATS = frozenset({F32, F16, BF16})
SIGNED = frozenset({I8, I16, I32, I64})
UNSIGNED = frozenset({U8, U16, U32, U64})
INTEGERS = SIGNED | UNSIGNED
NUMBERS = FLOATS | INTEGERS
BOOLS = frozenset({BOOL})
ALL_TYPES = NUMBERS | BOOLS

SUM_TYPES = {F16: F32, BF16: F32, F32: F32, I8: I32}
"""For each type that a matrix product takes, the type of its sums."""

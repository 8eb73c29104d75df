"""The types that a tensor's or a tile's elements can have."""

from __future__ import annotations

from enum import Enum
from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from xdsl.dialects.builtin import IntegerType, Signedness, bf16, f16, f32
from xdsl.ir import Attribute

_GREATEST_FLOATS = {"F32": (2 - 2**-23) * 2.0**127, "F16": 65504.0, "BF16": (2 - 2**-7) * 2.0**127}


class ElementType(Enum):
    """An element type; its value is its spelling in IR."""

    F32 = "f32", np.float32
    F16 = "f16", np.float16
    BF16 = "bf16", ml_dtypes.bfloat16
    I8 = "i8", np.int8
    I16 = "i16", np.int16
    I32 = "i32", np.int32
    I64 = "i64", np.int64
    U8 = "ui8", np.uint8
    U16 = "ui16", np.uint16
    U32 = "ui32", np.uint32
    U64 = "ui64", np.uint64
    BOOL = "i1", np.bool_

    def __new__(cls, spelling: str, scalar: Any) -> ElementType:
        member = object.__new__(cls)
        member._value_ = spelling
        return member

    def __init__(self, spelling: str, scalar: Any) -> None:
        self.numpy: np.dtype[Any] = np.dtype(scalar)
        self.size: int = self.numpy.itemsize
        """Bytes in global memory."""
        self.bits: int = 1 if spelling == "i1" else 8 * self.size
        self.is_integer: bool = self.numpy.kind in "iu"
        self.is_signed: bool = self.numpy.kind == "i"
        """True of signed integers only."""
        self.is_float: bool = "f" in spelling
        self.is_half: bool = self.is_float and self.size == 2
        self.signless: Attribute = {"f32": f32, "f16": f16, "bf16": bf16}.get(spelling) or IntegerType(self.bits)
        """The type that `arith` computes in."""
        self.ir: Attribute = IntegerType(self.bits, Signedness.UNSIGNED) if self.numpy.kind == "u" else self.signless

    def __str__(self) -> str:
        return "bool" if self is ElementType.BOOL else str(self.value)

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
        return _by_spec().get(spec)

    @staticmethod
    def of(spec: Attribute | np.dtype[Any]) -> ElementType:
        """Like `find`, for a type that is known to be an element type."""
        return _by_spec()[spec]


@cache
def _by_spec() -> dict[object, ElementType]:
    explicitly_signed = {IntegerType(t.bits, Signedness.SIGNED): t for t in ElementType if t.is_signed}
    return {**{spec: t for t in ElementType for spec in (t.ir, t.numpy)}, **explicitly_signed}


F32, F16, BF16, I8, I16, I32, I64, U8, U16, U32, U64, BOOL = ElementType

FLOATS = frozenset({F32, F16, BF16})
SIGNED = frozenset({I8, I16, I32, I64})
UNSIGNED = frozenset({U8, U16, U32, U64})
INTEGERS = SIGNED | UNSIGNED
NUMBERS = FLOATS | INTEGERS
BOOLS = frozenset({BOOL})
ALL_TYPES = NUMBERS | BOOLS

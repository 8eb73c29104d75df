"""The ways to multiply and add. Each takes vectors of 32-bit *words*, and a word holds a few steps of the depth."""

from dataclasses import dataclass
from typing import ClassVar

from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import BF16
from ptoc.llvm_text import F32, I8, I16, I32, Type, Value
from ptoc.lowering.loops.llvm import halves
from ptoc.lowering.loops.llvm.features import DotProduct, Features
from ptoc.lowering.loops.llvm.products.vectors import reinterpreted


@dataclass(frozen=True)
class Multiplier:
    """One step in a word: fused multiply-adds of f32."""

    features: Features

    PART: ClassVar[Type] = F32
    """One step of a word."""
    SUM: ClassVar[Type] = F32

    @property
    def group(self) -> int:
        """The steps in a word."""
        return 32 // self.PART.bits

    @property
    def words(self) -> Type:
        return Type((self.PART if self.group == 1 else I32).element, self.features.lanes)

    @property
    def sums(self) -> Type:
        return Type(self.SUM.element, self.features.lanes)

    def parts(self, loaded: Value, element: ElementType) -> Value:
        """Elements as they were in memory, as parts of words."""
        return halves.widen(loaded, element.ir, self.features)

    def multiply_add(self, sums: Value, left: Value, right: Value) -> Value:
        return sums.code.intrinsic("fmuladd", left, right, sums)


class Integers(Multiplier):
    PART = SUM = I32

    def parts(self, loaded: Value, element: ElementType) -> Value:
        return loaded.resize(self.PART, signed=True)

    def multiply_add(self, sums: Value, left: Value, right: Value) -> Value:
        return sums + left * right


class IntegerPairs(Integers):
    """Every x86-64 processor has this."""

    PART = I16

    def multiply_add(self, sums: Value, left: Value, right: Value) -> Value:
        name = {128: "sse2.pmadd.wd", 256: "avx2.pmadd.wd", 512: "avx512.pmaddw.d.512"}[self.features.register_bits]
        return sums + sums.code.call(sums.type, f"llvm.x86.{name}", reinterpreted(left, I16), reinterpreted(right, I16))


class SignedBytes(Integers):
    """AArch64's `sdot`."""

    PART = I8

    def multiply_add(self, sums: Value, left: Value, right: Value) -> Value:
        factors = (reinterpreted(factor, I8) for factor in (left, right))
        return sums.code.call(sums.type, "llvm.aarch64.neon.sdot.v4i32.v16i8", sums, *factors)


class MixedBytes(Integers):
    """VNNI, whose left factor is unsigned. That is packed with `BIAS` added, and the sums start that much lower."""

    PART = I8
    BIAS: ClassVar = 0x80808080

    def multiply_add(self, sums: Value, left: Value, right: Value) -> Value:
        return sums.code.call(sums.type, f"llvm.x86.avx512.vpdpbusd.{self.features.register_bits}", sums, left, right)


class Bf16Pairs(Multiplier):
    """Two fused multiply-adds, the upper half first."""

    PART = I16

    def parts(self, loaded: Value, element: ElementType) -> Value:
        return loaded

    def multiply_add(self, sums: Value, left: Value, right: Value) -> Value:
        sums = super().multiply_add(sums, (left & 0xFFFF0000).bitcast(F32), (right & 0xFFFF0000).bitcast(F32))
        return super().multiply_add(sums, (left << 16).bitcast(F32), (right << 16).bitcast(F32))


class FlushingBf16Pairs(Bf16Pairs):
    """The same in one instruction, which takes every subnormal factor or sum for zero."""

    def multiply_add(self, sums: Value, left: Value, right: Value) -> Value:
        factors = (reinterpreted(factor, Type("bfloat")) for factor in (left, right))
        return sums.code.call(sums.type, f"llvm.x86.avx512bf16.dpbf16ps.{self.features.register_bits}", sums, *factors)

    def with_smallest(self, smallest: Value, words: Value) -> Value:
        """Keeps track of magnitudes, doubled and less one, which makes that of a zero the largest."""
        parts = reinterpreted(words, I16)
        return words.code.intrinsic("umin", smallest, parts + parts - 1)

    def is_exact(self, left: Value, right: Value) -> Value:
        """Whether no subnormal number can arise from factors with these smallest magnitudes.

        Each term, and so each sum, is a multiple of the product of the last bits of the two smallest factors.
        """
        code, name = left.code, f"llvm.vector.reduce.umin.{left.type.suffix}"
        a, b = ((code.call(I16, name, smallest).resize(I32) + 1) >> 8 for smallest in (left, right))
        bias, fraction_bits, lowest_exponent = 127, 7, -126
        return (a > 0) & (b > 0) & (a + b >= 2 * (bias + fraction_bits) + lowest_exponent)


def plain_multiplier(element: ElementType, features: Features) -> Multiplier:
    return Multiplier(features) if element.is_float else Integers(features)


def unpacked_multiplier(element: ElementType, features: Features) -> Multiplier:
    """The best that needs no look at the factors beforehand."""
    if not element.is_float and DotProduct.SIGNED_BYTES in features.dot_products:
        return SignedBytes(features)
    if not element.is_float and DotProduct.INTEGER_PAIRS in features.dot_products:
        return IntegerPairs(features)
    return plain_multiplier(element, features)


def packed_multiplier(left: ElementType, right: ElementType, features: Features) -> Multiplier:
    if left is right is BF16 and DotProduct.BF16_PAIRS in features.dot_products:
        return FlushingBf16Pairs(features)
    if not left.is_float and DotProduct.MIXED_BYTES in features.dot_products:
        return MixedBytes(features)
    return unpacked_multiplier(left, features)

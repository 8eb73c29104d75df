"""The calls of the vector pipe, with the element types that the vendor's reference gives for each."""

from collections.abc import Collection
from typing import ClassVar, Final

from xdsl.dialects.builtin import IndexType
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.ascendc.limits import MAX_WIDE_STRIDE, check_range
from ptoc.dialects.ascendc.tensors import check_aligned, check_element
from ptoc.dialects.ascendc.types import LocalTensorType, element_of
from ptoc.dialects.ascendc.vector_op import Count, Role, VectorOp
from ptoc.dialects.building import constant_of
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import BF16, F16, F32, I8, I16, I32, I64, INTEGERS, NUMBERS, SIGNED, U8, U16, U32
from ptoc.dialects.pto.arch import Arch, arch_of
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.chips.rates import ONE_ULP, ZERO_ULP
from ptoc.dialects.pto.hardware import MAX_REPEATS, REPEAT_BYTES

_Types = frozenset[ElementType]

ONLY_VALUE: Final = "ORDER_ONLY_VALUE"
ONLY_INDEX: Final = "ORDER_ONLY_INDEX"
"""The result is the first lane that has the extreme, as a 32-bit integer."""

_FLOATS: Final = frozenset({F16, F32})
_ARITHMETIC: Final = _FLOATS | {I16, I32}
_WORDS: Final = frozenset({I16, U16, I32, U32})
_MOVABLE: Final = _WORDS | _FLOATS | {BF16}


class UnaryOp(VectorOp):
    ROLES: ClassVar = (Role.TENSOR, Role.TENSOR)
    A2_TYPES: ClassVar[_Types] = _FLOATS
    A5_TYPES: ClassVar[_Types] = _FLOATS


class BinaryOp(VectorOp):
    ROLES: ClassVar = (Role.TENSOR, Role.TENSOR, Role.TENSOR)
    A2_TYPES: ClassVar[_Types] = _ARITHMETIC
    A5_TYPES: ClassVar[_Types] = NUMBERS


class WithScalarOp(VectorOp):
    ROLES: ClassVar = (Role.TENSOR, Role.TENSOR, Role.SCALAR)
    A2_TYPES: ClassVar[_Types] = _ARITHMETIC
    A5_TYPES: ClassVar[_Types] = NUMBERS - {U16, U32}


class FlushingOp(VectorOp):
    """On A5 it flushes subnormals to zero, unless its mode names an algorithm that does not."""

    ROUNDS_CORRECTLY: ClassVar[bool] = False
    """Whether it has a 0 ULP algorithm, which is for f32 only."""

    def modes(self, arch: Arch) -> Collection[str | None]:
        return (
            (None, *self.precisions(self.element))
            if chip_of(arch).flushes_subnormals and self.element.is_float
            else (None,)
        )

    @classmethod
    def precisions(cls, element: ElementType) -> tuple[str, ...]:
        """The algorithms that keep subnormals, the most accurate last."""
        return (ONE_ULP, ZERO_ULP) if cls.ROUNDS_CORRECTLY and element is F32 else (ONE_ULP,)


@irdl_op_definition
class AddOp(BinaryOp):
    """a + b."""

    name = "ascendc.add"
    CALL: ClassVar = "Add"


@irdl_op_definition
class SubOp(BinaryOp):
    """a - b."""

    name = "ascendc.sub"
    CALL: ClassVar = "Sub"


@irdl_op_definition
class MulOp(BinaryOp):
    """a * b."""

    name = "ascendc.mul"
    CALL: ClassVar = "Mul"
    A5_TYPES: ClassVar[_Types] = NUMBERS - {I8, U8}


@irdl_op_definition
class DivOp(BinaryOp, FlushingOp):
    """a / b."""

    name = "ascendc.div"
    CALL: ClassVar = "Div"
    A2_TYPES: ClassVar[_Types] = _FLOATS
    A5_TYPES: ClassVar[_Types] = NUMBERS - {I8, U8, BF16}
    ROUNDS_CORRECTLY: ClassVar[bool] = True


@irdl_op_definition
class MaxOp(BinaryOp):
    """The greater of a and b, or a NaN from either."""

    name = "ascendc.max"
    CALL: ClassVar = "Max"


@irdl_op_definition
class MinOp(BinaryOp):
    """The lesser of a and b, or a NaN from either."""

    name = "ascendc.min"
    CALL: ClassVar = "Min"


@irdl_op_definition
class AndOp(BinaryOp):
    """a & b."""

    name = "ascendc.and"
    CALL: ClassVar = "And"
    A2_TYPES: ClassVar[_Types] = frozenset({I16, U16})
    A5_TYPES: ClassVar[_Types] = INTEGERS


@irdl_op_definition
class OrOp(BinaryOp):
    """a | b."""

    name = "ascendc.or"
    CALL: ClassVar = "Or"
    A2_TYPES: ClassVar[_Types] = frozenset({I16, U16})
    A5_TYPES: ClassVar[_Types] = INTEGERS


@irdl_op_definition
class AddsOp(WithScalarOp):
    """a + k."""

    name = "ascendc.adds"
    CALL: ClassVar = "Adds"


@irdl_op_definition
class MulsOp(WithScalarOp):
    """a * k."""

    name = "ascendc.muls"
    CALL: ClassVar = "Muls"
    A5_TYPES: ClassVar[_Types] = NUMBERS - {I8, U8, U16, U32}


@irdl_op_definition
class MaxsOp(WithScalarOp):
    """The greater of a and k."""

    name = "ascendc.maxs"
    CALL: ClassVar = "Maxs"


@irdl_op_definition
class MinsOp(WithScalarOp):
    """The lesser of a and k."""

    name = "ascendc.mins"
    CALL: ClassVar = "Mins"


@irdl_op_definition
class ShiftLeftOp(WithScalarOp):
    """a << k, except that a signed a keeps its sign bit."""

    name = "ascendc.shift_left"
    CALL: ClassVar = "ShiftLeft"
    A2_TYPES: ClassVar[_Types] = _WORDS
    A5_TYPES: ClassVar[_Types] = INTEGERS


@irdl_op_definition
class ShiftRightOp(WithScalarOp):
    """a >> k."""

    name = "ascendc.shift_right"
    CALL: ClassVar = "ShiftRight"
    A2_TYPES: ClassVar[_Types] = _WORDS
    A5_TYPES: ClassVar[_Types] = INTEGERS


@irdl_op_definition
class ExpOp(UnaryOp, FlushingOp):
    """e to the power a."""

    name = "ascendc.exp"
    CALL: ClassVar = "Exp"


@irdl_op_definition
class LnOp(UnaryOp, FlushingOp):
    """The natural logarithm of a."""

    name = "ascendc.ln"
    CALL: ClassVar = "Ln"


@irdl_op_definition
class SqrtOp(UnaryOp, FlushingOp):
    """The square root of a. A5's 0 ULP algorithm gives 0 for a finite a above 2^126."""

    name = "ascendc.sqrt"
    CALL: ClassVar = "Sqrt"
    ROUNDS_CORRECTLY: ClassVar[bool] = True


@irdl_op_definition
class AbsOp(UnaryOp):
    """The magnitude of a."""

    name = "ascendc.abs"
    CALL: ClassVar = "Abs"
    A5_TYPES: ClassVar[_Types] = _FLOATS | SIGNED


@irdl_op_definition
class ReluOp(UnaryOp):
    """The greater of a and 0."""

    name = "ascendc.relu"
    CALL: ClassVar = "Relu"
    A2_TYPES: ClassVar[_Types] = _FLOATS | {I32}
    A5_TYPES: ClassVar[_Types] = _FLOATS | {I32, I64}


@irdl_op_definition
class NotOp(UnaryOp):
    """~a."""

    name = "ascendc.not"
    CALL: ClassVar = "Not"
    A2_TYPES: ClassVar[_Types] = frozenset({I16, U16})
    A5_TYPES: ClassVar[_Types] = INTEGERS


@irdl_op_definition
class CopyOp(UnaryOp):
    """a, bit for bit."""

    name = "ascendc.copy"
    CALL: ClassVar = "Copy"
    A2_TYPES: ClassVar[_Types] = _MOVABLE
    A5_TYPES: ClassVar[_Types] = NUMBERS
    MAX_REPEAT_STRIDE: ClassVar[int] = 4095

    @classmethod
    def has_count_form(cls, arch: Arch) -> bool:
        return arch is Arch.A5


@irdl_op_definition
class DuplicateOp(VectorOp):
    """k in every lane."""

    name = "ascendc.duplicate"
    CALL: ClassVar = "Duplicate"
    ROLES: ClassVar = (Role.TENSOR, Role.SCALAR)
    A2_TYPES: ClassVar[_Types] = _MOVABLE
    A5_TYPES: ClassVar[_Types] = NUMBERS


_EXACT: Final = ("CAST_NONE",)
_ROUNDED: Final = ("CAST_RINT", "CAST_FLOOR", "CAST_CEIL", "CAST_ROUND", "CAST_TRUNC")
_A2_CASTS: Final[dict[tuple[ElementType, ElementType], tuple[str, ...]]] = {
    (F32, F16): (*_ROUNDED, "CAST_ODD"),
    **{(F32, to): _ROUNDED for to in (F32, BF16, I16, I32, I64)},
    **{(F16, to): _ROUNDED for to in (I8, U8, I16, I32)},
    **dict.fromkeys([(BF16, I32), (I16, F16), (I32, F32), (I64, F32)], _ROUNDED),
    **dict.fromkeys([(F16, F32), (BF16, F32), (I8, F16), (U8, F16), (I16, F32)], _EXACT),
    **dict.fromkeys([(I32, I16), (I32, I64), (I64, I32)], _EXACT),
}
_A5_CASTS: Final[dict[tuple[ElementType, ElementType], tuple[str, ...]]] = {
    **_A2_CASTS,
    **dict.fromkeys([(F16, BF16), (BF16, F16)], _ROUNDED),
    **dict.fromkeys([(I8, I16), (I8, I32), (U8, U16), (U8, U32), (I16, U8), (I16, I32), (I16, U32)], _EXACT),
    **dict.fromkeys([(U16, U8), (U16, U32), (I32, U8), (I32, U16), (U32, U8), (U32, I16), (U32, U16)], _EXACT),
}


@irdl_op_definition
class CastOp(VectorOp):
    """Converts a. Integer results saturate, and a NaN gives 0. The wider type sets the number of lanes."""

    name = "ascendc.cast"
    CALL: ClassVar = "Cast"
    ROLES: ClassVar = (Role.CONVERTED, Role.TENSOR)
    A2_TYPES: ClassVar[_Types] = NUMBERS
    A5_TYPES: ClassVar[_Types] = NUMBERS

    @classmethod
    def has_repeat_form(cls, element: ElementType) -> bool:
        return True

    @staticmethod
    def round_modes(source: ElementType, to: ElementType, arch: Arch) -> tuple[str, ...]:
        return (_A5_CASTS if arch is Arch.A5 else _A2_CASTS).get((source, to), ())

    def modes(self, arch: Arch) -> Collection[str | None]:
        to = element_of(self.operands[0])
        if not (modes := self.round_modes(self.element, to, arch)):
            raise VerifyException(f"{arch} has no Cast from {self.element} to {to}")
        return modes


class MaskOp(VectorOp):
    """Reads or writes one bit for each lane, least significant first. The bits have no stride, so it takes a count."""

    @classmethod
    def has_repeat_form(cls, element: ElementType) -> bool:
        return False


class ComparisonOp(MaskOp):
    """Covers whole repeats only. NE is false for a NaN."""

    A2_TYPES: ClassVar[_Types] = _FLOATS | {I32}
    A5_TYPES: ClassVar[_Types] = NUMBERS

    def modes(self, arch: Arch) -> Collection[str | None]:
        return (
            ("EQ", "NE", "LT", "LE", "GT", "GE") if chip_of(arch).orders_integers or self.element.is_float else ("EQ",)
        )

    def verify_(self) -> None:
        super().verify_()
        count = constant_of(extent.elements) if isinstance(extent := self.extent, Count) else None
        if count is not None and count * self.element.size % REPEAT_BYTES:
            raise VerifyException(f"expected a count that fills repeats of {REPEAT_BYTES} bytes, found {count}")


class SelectionOp(MaskOp):
    A2_TYPES: ClassVar[_Types] = _FLOATS
    A5_TYPES: ClassVar[_Types] = NUMBERS


@irdl_op_definition
class CompareOp(ComparisonOp):
    """Compares a with b."""

    name = "ascendc.compare"
    CALL: ClassVar = "Compare"
    ROLES: ClassVar = (Role.BITS, Role.TENSOR, Role.TENSOR)


@irdl_op_definition
class CompareScalarOp(ComparisonOp):
    """Compares a with k."""

    name = "ascendc.compare_scalar"
    CALL: ClassVar = "CompareScalar"
    ROLES: ClassVar = (Role.BITS, Role.TENSOR, Role.SCALAR)


@irdl_op_definition
class SelectOp(SelectionOp):
    """a where the bit is set, else b."""

    name = "ascendc.select"
    CALL: ClassVar = "Select"
    ROLES: ClassVar = (Role.TENSOR, Role.BITS, Role.TENSOR, Role.TENSOR)


@irdl_op_definition
class SelectScalarOp(SelectionOp):
    """a where the bit is set, else k."""

    name = "ascendc.select_scalar"
    CALL: ClassVar = "Select"
    ROLES: ClassVar = (Role.TENSOR, Role.BITS, Role.TENSOR, Role.SCALAR)


class WholeReduceOp(UnaryOp):
    """Folds each repeat into one element. The repeat stride of the destination counts elements."""

    ALIGNMENT: ClassVar[int] = 1
    """The destination starts at a multiple of this many elements."""
    A5_TYPES: ClassVar[_Types] = _FLOATS | _WORDS
    MAX_REPEAT_STRIDE: ClassVar[int] = MAX_WIDE_STRIDE

    @classmethod
    def has_count_form(cls, arch: Arch) -> bool:
        return False

    @classmethod
    def spacing(cls, width: int, lanes: int) -> int:
        """How far apart the results of a row's repeats lie. They are packed if they would not fit in one repeat."""
        return cls.ALIGNMENT if width // lanes * cls.ALIGNMENT < lanes else 1

    @classmethod
    def partial_results(cls, width: int, lanes: int) -> int:
        """How many elements it takes to hold a result for each repeat of a row."""
        if cls.ALIGNMENT == 1:
            return -(-width // lanes)
        whole = width // lanes * cls.spacing(width, lanes)
        return whole + -whole % cls.ALIGNMENT + 1

    def verify_alignment(self) -> None:
        check_aligned(self.operands[1])


class WholeReduceExtremeOp(WholeReduceOp):
    """The vendor's checker wants room for a value and its index, even in the order that writes only values.

    IR may leave the order out. It then means the same, but is held only to the manual, which asks for no alignment.
    """

    ALIGNMENT: ClassVar[int] = 2

    def modes(self, arch: Arch) -> Collection[str | None]:
        return (None, ONLY_VALUE, ONLY_INDEX) if self.element.size == 4 else (None, ONLY_VALUE)

    def verify_alignment(self) -> None:
        super().verify_alignment()
        if self.mode is not None:
            check_aligned(self.operands[0], self.ALIGNMENT * self.element.size)


@irdl_op_definition
class WholeReduceSumOp(WholeReduceOp):
    """The sum of each repeat, as a pairwise tree."""

    name = "ascendc.whole_reduce_sum"
    CALL: ClassVar = "WholeReduceSum"
    A5_TYPES: ClassVar[_Types] = _FLOATS | {I32, U32}


@irdl_op_definition
class WholeReduceMaxOp(WholeReduceExtremeOp):
    """The maximum of each repeat."""

    name = "ascendc.whole_reduce_max"
    CALL: ClassVar = "WholeReduceMax"


@irdl_op_definition
class WholeReduceMinOp(WholeReduceExtremeOp):
    """The minimum of each repeat."""

    name = "ascendc.whole_reduce_min"
    CALL: ClassVar = "WholeReduceMin"


@irdl_op_definition
class BrcbOp(IRDLOperation):
    """Fills one block of dst with each of the first `8 * times` elements of the source."""

    name = "ascendc.brcb"

    dst = operand_def(LocalTensorType)
    source = operand_def(LocalTensorType)
    times = operand_def(IndexType)
    assembly_format = "$dst `,` $source `repeat` `(` $times `)` attr-dict `:` type($dst) `,` type($source)"

    def __init__(self, dst: SSAValue, source: SSAValue, times: SSAValue) -> None:
        super().__init__(operands=[dst, source, times])

    def verify_(self) -> None:
        arch, element = arch_of(self), element_of(self.dst)
        check_element(self.source, element)
        if arch is not Arch.A5 and element not in _MOVABLE:
            raise VerifyException(f"{arch} has no Brcb for {element}")
        check_aligned(self.dst)
        check_aligned(self.source)
        check_range("a repeat count", self.times, int(not chip_of(arch).ignores_empty_calls), MAX_REPEATS)

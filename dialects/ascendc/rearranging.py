"""The calls that count, gather and transpose."""

from typing import ClassVar

from xdsl.dialects.builtin import IndexType, IntegerType, UnitAttr
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, opt_attr_def
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.ascendc.limits import MAX_WIDE_STRIDE, check_range
from ptoc.dialects.ascendc.tensors import check_aligned, check_element
from ptoc.dialects.ascendc.types import LocalTensorType, element_of
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import BF16, F16, F32, I16, I32, U16, U32
from ptoc.dialects.pto.arch import Arch, arch_of
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.chips.rearranging import TRANSPOSED_ROWS
from ptoc.dialects.pto.hardware import BLOCK_BYTES, MAX_REPEATS

_WORDS = frozenset({I16, U16, I32, U32, F16, F32})


class RearrangingOp(IRDLOperation):
    CALL: ClassVar[str]
    TYPES: ClassVar[frozenset[ElementType]]

    def __init__(self, *operands: SSAValue) -> None:
        super().__init__(operands=operands)

    def verify_(self) -> None:
        if (element := element_of(self.operands[0])) not in self.TYPES:
            raise VerifyException(f"{arch_of(self)} has no {self.CALL} for {element}")
        for operand in self.operands:
            if isinstance(operand.type, LocalTensorType):
                check_aligned(operand)

    def _check_count(self, count: SSAValue) -> None:
        check_range("a count", count, int(not chip_of(arch_of(self)).ignores_empty_calls), (1 << 31) - 1)


@irdl_op_definition
class CreateVecIndexOp(RearrangingOp):
    """dst[i] = first + i. On A2 and A3 the call needs a TPipe, which a kernel in the static-tensor style lacks."""

    name = "ascendc.create_vec_index"
    CALL: ClassVar = "CreateVecIndex"
    TYPES: ClassVar = frozenset({I16, I32})

    dst = operand_def(LocalTensorType)
    first = operand_def(IntegerType)
    count = operand_def(IndexType)
    assembly_format = "$dst `,` $first `count` `(` $count `)` attr-dict `:` type($dst) `,` type($first)"

    def verify_(self) -> None:
        super().verify_()
        if (arch := arch_of(self)) is not Arch.A5:
            raise VerifyException(f"{arch} has no {self.CALL} that works without a TPipe")
        if self.first.type != (expected := element_of(self.dst).signless):
            raise VerifyException(f"expected a scalar of type {expected}, found {self.first.type}")
        self._check_count(self.count)


@irdl_op_definition
class GatherOp(RearrangingOp):
    """dst[i] is the element that is offsets[i] bytes into the source."""

    name = "ascendc.gather"
    CALL: ClassVar = "Gather"
    TYPES: ClassVar = _WORDS | {BF16}

    dst = operand_def(LocalTensorType)
    source = operand_def(LocalTensorType)
    offsets = operand_def(LocalTensorType)
    count = operand_def(IndexType)
    assembly_format = (
        "$dst `,` $source `,` $offsets `count` `(` $count `)` attr-dict"
        " `:` type($dst) `,` type($source) `,` type($offsets)"
    )

    def verify_(self) -> None:
        super().verify_()
        check_element(self.source, element_of(self.dst))
        check_element(self.offsets, U32)
        self._check_count(self.count)


@irdl_op_definition
class GatherMaskOp(RearrangingOp):
    """Packs what one of seven patterns keeps, of `times` rows of `count` that are `stride` blocks apart."""

    name = "ascendc.gather_mask"
    CALL: ClassVar = "GatherMask"
    TYPES: ClassVar = _WORDS | {BF16}

    dst = operand_def(LocalTensorType)
    source = operand_def(LocalTensorType)
    pattern = operand_def(IndexType)
    count = operand_def(IndexType)
    times = operand_def(IndexType)
    stride = operand_def(IndexType)
    assembly_format = (
        "$dst `,` $source `pattern` `(` $pattern `)` `count` `(` $count `)` `repeat` `(` $times `)`"
        " `stride` `(` $stride `)` attr-dict `:` type($dst) `,` type($source)"
    )

    def verify_(self) -> None:
        super().verify_()
        check_element(self.source, element_of(self.dst))
        check_range("a pattern", self.pattern, 1, 7)
        check_range("a count", self.count, 1, (1 << 32) - 1)
        check_range("a repeat count", self.times, 1, MAX_WIDE_STRIDE)
        check_range("a repeat stride", self.stride, 0, MAX_WIDE_STRIDE)


@irdl_op_definition
class TransposeOp(RearrangingOp):
    """Transposes `times` blocks of each of 16 rows, or if it `goes_down` one block of each of `16 * times` rows.

    The pitches count elements.
    """

    name = "ascendc.transpose"
    CALL: ClassVar = "TransDataTo5HD"
    TYPES: ClassVar = _WORDS

    dst = operand_def(LocalTensorType)
    source = operand_def(LocalTensorType)
    dst_pitch = operand_def(IndexType)
    source_pitch = operand_def(IndexType)
    times = operand_def(IndexType)
    goes_down = opt_attr_def(UnitAttr)
    assembly_format = (
        "$dst `,` $source `pitches` `(` $dst_pitch `,` $source_pitch `)` `repeat` `(` $times `)` attr-dict"
        " `:` type($dst) `,` type($source)"
    )

    @staticmethod
    def had_better_go_down(rows: int, row_bytes: int) -> bool:
        """Whether that takes fewer calls for a source of this size."""
        return row_bytes // BLOCK_BYTES < rows // TRANSPOSED_ROWS

    def verify_(self) -> None:
        super().verify_()
        check_element(self.source, element_of(self.dst))
        check_range("a pitch", self.dst_pitch, 16, MAX_WIDE_STRIDE)
        check_range("a repeat count", self.times, 1, MAX_REPEATS)

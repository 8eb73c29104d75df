"""The calls that sort records of 8 bytes: a score, and a 32-bit index."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IndexType
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, SameVariadicOperandSize, irdl_op_definition, operand_def, var_operand_def
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.ascendc.limits import check_range
from ptoc.dialects.ascendc.tensors import check_aligned, check_element
from ptoc.dialects.ascendc.types import LocalTensorType, element_of
from ptoc.dialects.elements.types import F16, F32, U32
from ptoc.dialects.pto.arch import arch_of
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.hardware import MAX_MERGED_RECORDS, MAX_REPEATS
from ptoc.dialects.pto.sorts import MERGE_WAYS, RECORD_BYTES


def _verify_call(op: IRDLOperation, dst: SSAValue, times: SSAValue) -> None:
    if (element := element_of(dst)) not in (F16, F32):
        raise VerifyException(f"expected scores of type f16 or f32, found {element}")
    check_aligned(dst)
    check_range("a repeat count", times, int(not chip_of(arch_of(op)).ignores_empty_calls), MAX_REPEATS)


@irdl_op_definition
class Sort32Op(IRDLOperation):
    """Each repeat makes 32 records of the next scores and indices, in descending order."""

    name = "ascendc.sort32"

    dst = operand_def(LocalTensorType)
    scores = operand_def(LocalTensorType)
    indices = operand_def(LocalTensorType)
    times = operand_def(IndexType)
    assembly_format = (
        "$dst `,` $scores `,` $indices `repeat` `(` $times `)` attr-dict "
        "`:` type($dst) `,` type($scores) `,` type($indices)"
    )

    def __init__(self, dst: SSAValue, scores: SSAValue, indices: SSAValue, times: SSAValue) -> None:
        super().__init__(operands=[dst, scores, indices, times])

    def verify_(self) -> None:
        _verify_call(self, self.dst, self.times)
        for source, element in ((self.scores, element_of(self.dst)), (self.indices, U32)):
            check_element(source, element)
            check_aligned(source)


@irdl_op_definition
class MrgSortOp(IRDLOperation):
    """Merges lists, whose lengths count records. Further repeats need four adjacent lists of one length."""

    name = "ascendc.mrg_sort"

    dst = operand_def(LocalTensorType)
    lists = var_operand_def(LocalTensorType)
    lengths = var_operand_def(IndexType)
    times = operand_def(IndexType)
    irdl_options = (SameVariadicOperandSize(),)
    assembly_format = (
        "$dst `,` $lists `lengths` `(` $lengths `)` `repeat` `(` $times `)` attr-dict `:` type($dst) `,` type($lists)"
    )

    def __init__(self, dst: SSAValue, lists: Sequence[SSAValue], lengths: Sequence[SSAValue], times: SSAValue) -> None:
        super().__init__(operands=[dst, lists, lengths, times])

    def verify_(self) -> None:
        _verify_call(self, self.dst, self.times)
        if not 2 <= len(self.lists) <= MERGE_WAYS:
            raise VerifyException(f"expected 2 to {MERGE_WAYS} lists, found {len(self.lists)}")
        for source, length in zip(self.lists, self.lengths, strict=True):
            check_element(source, element_of(self.dst))
            check_aligned(source, RECORD_BYTES)
            check_range("a length", length, 0, MAX_MERGED_RECORDS)

"""Copies between global memory and the unified buffer."""

from typing import Final

from xdsl.dialects.builtin import IndexType, StringAttr, UnitAttr
from xdsl.ir import SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, opt_prop_def
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.ascendc import limits
from ptoc.dialects.ascendc.tensors import check_aligned, check_element
from ptoc.dialects.ascendc.types import GlobalTensorType, LocalTensorType, element_of
from ptoc.dialects.building import constant_of
from ptoc.dialects.elements.types import FLOATS, I8, I16, I32
from ptoc.dialects.pto.hardware import MAX_COPY_GAP_BYTES, MAX_COPY_ROWS

_ATOMIC_TYPES: Final = FLOATS | {I8, I16, I32}
_SHAPE: Final = "`rows` `(` $rows `)` `bytes` `(` $row_bytes `)` `gaps` `(` $global_gap `,` $local_gap `)`"


class DataCopyPadOp(IRDLOperation):
    """Copies rows of bytes. A gap runs from the end of a row to the next: bytes in global memory, blocks in local."""

    local = operand_def(LocalTensorType)
    memory = operand_def(GlobalTensorType)
    rows = operand_def(IndexType)
    row_bytes = operand_def(IndexType)
    global_gap = operand_def(IndexType)
    local_gap = operand_def(IndexType)

    def __init__(
        self, local: SSAValue, memory: SSAValue, rows: SSAValue, row_bytes: SSAValue, gaps: tuple[SSAValue, SSAValue]
    ) -> None:
        super().__init__(operands=[local, memory, rows, row_bytes, *gaps])

    def verify_(self) -> None:
        element = element_of(self.memory)
        check_element(self.local, element)
        check_aligned(self.local)
        limits.check_range("a row count", self.rows, 0, MAX_COPY_ROWS)
        limits.check_range("a row length", self.row_bytes, 0, limits.MAX_COPY_ROW_BYTES)
        limits.check_range("a global gap", self.global_gap, 0, MAX_COPY_GAP_BYTES)
        limits.check_range("a local gap", self.local_gap, 0, limits.MAX_WIDE_STRIDE)
        if (row_bytes := constant_of(self.row_bytes) or 0) % element.size:
            raise VerifyException(f"expected a whole number of {element} elements, found {row_bytes} bytes")


@irdl_op_definition
class LoadOp(DataCopyPadOp):
    """Copies into the unified buffer, and overwrites the rest of each row's last block."""

    name = "ascendc.load"

    assembly_format = f"$local `,` $memory {_SHAPE} attr-dict `:` type($local) `,` type($memory)"


@irdl_op_definition
class StoreOp(DataCopyPadOp):
    """Copies into global memory or, if `atomic`, adds to it or combines with it as `combination` says."""

    name = "ascendc.store"

    atomic = opt_prop_def(UnitAttr)
    combination = opt_prop_def(StringAttr)
    """`Max` or `Min`."""
    assembly_format = (
        "(`atomic` $atomic^)? (`as` $combination^)? "
        f"$memory `,` $local {_SHAPE} attr-dict `:` type($memory) `,` type($local)"
    )

    def verify_(self) -> None:
        super().verify_()
        if self.atomic is not None and element_of(self.memory) not in _ATOMIC_TYPES:
            raise VerifyException(f"there is no atomic addition of {element_of(self.memory)}")
        if self.combination is not None and (self.atomic is None or self.combination.data not in ("Max", "Min")):
            raise VerifyException(f'expected atomic as "Max" or "Min", found {self.combination}')

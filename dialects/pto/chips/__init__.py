"""What each chip's vector core does natively: one table, and the conditions on its operands."""

from ptoc.dialects.pto.chips.conditions import why_not_native
from ptoc.dialects.pto.chips.table import MAX_COPY_GAP_BYTES, MAX_COPY_ROWS, REPEAT_BYTES, Chip, chip_of

__all__ = ["MAX_COPY_GAP_BYTES", "MAX_COPY_ROWS", "REPEAT_BYTES", "Chip", "chip_of", "why_not_native"]

"""What each chip's vector core does natively: one table, and the conditions on its operands."""

from ptoc.dialects.pto.chips.conditions import why_not_native
from ptoc.dialects.pto.chips.table import Chip, chip_of

__all__ = ["Chip", "chip_of", "why_not_native"]

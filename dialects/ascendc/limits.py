"""The ranges of the fields of Ascend C's calls. Strides count blocks."""

from typing import Final

from xdsl.ir import SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.building import constant_of
from ptoc.dialects.pto.hardware import BLOCK_BYTES

MAX_STRIDE: Final = 255
MAX_WIDE_STRIDE: Final = 65535
MAX_COPY_ROW_BYTES: Final = (1 << 21) - 1
BROADCAST_ROWS: Final = 16
"""Rows are broadcast in multiples of this, so that each batch starts on a block of a 16-bit column."""
MOST_GAP_BYTES: Final = 15 * BROADCAST_ROWS * BLOCK_BYTES
"""Calls have no use for more memory between the tiles: one repeats at most 255 times, once for each row."""


def check_range(what: str, value: SSAValue | int, low: int, high: int) -> None:
    """A computed value passes: keeping it in range is up to the code that computes it."""
    if (known := constant_of(value)) is not None and not low <= known <= high:
        raise VerifyException(f"expected {what} from {low} to {high}, found {known}")

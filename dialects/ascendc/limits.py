"""The sizes of the vector core, and the ranges of the fields of its instructions."""

from typing import Final

from xdsl.ir import SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.building import constant_of
from ptoc.dialects.pto.arch import Arch

BLOCK: Final = 32
"""Bytes. Operands start on a block, and strides count blocks."""
REPEAT: Final = 256
"""The bytes that one repeat of a vector instruction covers."""

MAX_REPEATS: Final = 255
MAX_STRIDE: Final = 255
MAX_WIDE_STRIDE: Final = 65535
MAX_COPY_ROWS: Final = 4095
MAX_COPY_ROW_BYTES: Final = (1 << 21) - 1
MAX_GLOBAL_GAP: Final = (1 << 32) - 1
EVENTS: Final = 6
"""Ids 6 and 7 belong to the vendor's library."""

RESERVED_BYTES: Final = 8 << 10


def reserved_address(arch: Arch) -> int:
    """Where the part of the unified buffer starts that the vendor's library keeps as scratch. It is the last part."""
    return (248 if arch is Arch.A5 else 184) << 10


def check_range(what: str, value: SSAValue | int, low: int, high: int) -> None:
    """A computed value passes: keeping it in range is up to the code that computes it."""
    if (known := constant_of(value)) is not None and not low <= known <= high:
        raise VerifyException(f"expected {what} from {low} to {high}, found {known}")

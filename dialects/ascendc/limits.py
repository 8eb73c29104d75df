"""The ranges of the fields of Ascend C's calls. Strides count blocks."""

from typing import Final

from xdsl.ir import SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.building import constant_of

MAX_STRIDE: Final = 255
MAX_WIDE_STRIDE: Final = 65535
MAX_COPY_ROW_BYTES: Final = (1 << 21) - 1


def check_range(what: str, value: SSAValue | int, low: int, high: int) -> None:
    """A computed value passes: keeping it in range is up to the code that computes it."""
    if (known := constant_of(value)) is not None and not low <= known <= high:
        raise VerifyException(f"expected {what} from {low} to {high}, found {known}")

"""The run-time checks of lowered loops.

A function of loops returns 0, or k if check k failed. The module lists each check's message and position in builtin
attributes, so that the loops stay valid upstream.
"""

from collections.abc import Iterable
from typing import Final, cast

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, ModuleOp, StringAttr, i64
from xdsl.ir import Attribute

from ptoc.errors import Location, Note

CHECKS_ATTRIBUTE: Final = "pto.checks"
ZERO_DIVISOR_ATTRIBUTE: Final = "pto.zero_divisor"
"""On a comparison of a divisor with zero: strict execution stops where it holds. Its value names the dividing op."""
INDEX_ATTRIBUTE: Final = "pto.index_of"
"""On a tile function's op that keeps an index from data in range. A target that can stop does so at one that is not.

Its value names the op that was given the index. It is on a `cmpi ult` with the limit, or a `tmins` with the last index.
"""
UNSIGNED_ATTRIBUTE: Final = "pto.unsigned_index"
"""Beside that, on a tile op whose signed operand holds the bits of unsigned indices."""
ASSERTION_ATTRIBUTE: Final = "pto.assertion"
"""On a tile function's `cmpi ne`. A target that can stop does so where it is false, and its value is the message."""
FAILED_INDEX_ATTRIBUTE: Final = "pto.failed_index"
"""In loops, on a comparison of an index with its limit that runs only when that check, by number, has failed."""
INDEX_FAULT: Final = "is given an index that is out of range"
PRODUCT_ATTRIBUTE: Final = "pto.product"
"""On the loops of a matrix product, whose sums may be taken in any order: its most rows, columns and depth."""
CORE_ATTRIBUTE: Final = "pto.core"
"""In loops, on the function of one core of a group. Its caller passes on any status but 0."""
WAITS: Final = "waits "
"""Starts the message of an entry that is no check, but a place at which a core may wait."""
WAIT_BITS: Final = 10
DEADLOCK: Final = 1 << 3 * WAIT_BITS
"""In a status, beside a field for each core of a group: the number of its wait, or 0 if it has finished."""


def waits_among(checks: Iterable[Note]) -> list[Note]:
    """They are numbered from 1."""
    return [check for check in checks if check.message.startswith(WAITS)]


def index_details(index: int, limit: int) -> str:
    """What follows `INDEX_FAULT` in a message."""
    return f": expected 0 to {limit - 1}, found {index}" if limit > 0 else f": {index}"


def failed_index_symbol(status: int) -> str:
    """The variable in which native code leaves the index and the limit of a failed check, as two i64."""
    return f"failed_index.{status}"


def checks_of(module: ModuleOp) -> tuple[Note, ...]:
    """The message and position for each status, from 1."""
    return tuple(map(_decode, _items(module.attributes.get(CHECKS_ATTRIBUTE))))


def set_checks(module: ModuleOp, checks: Iterable[Note]) -> None:
    if entries := [_encode(check) for check in checks]:
        module.attributes[CHECKS_ATTRIBUTE] = ArrayAttr(entries)


def _encode(check: Note) -> Attribute:
    fields: list[Attribute] = [StringAttr(check.message)]
    if (at := check.location) is not None:
        fields += StringAttr(at.file), IntegerAttr(at.line, i64), IntegerAttr(at.column, i64)
    return ArrayAttr(fields)


def _decode(entry: Attribute) -> Note:
    match _items(entry):
        case (StringAttr(data=message), StringAttr(data=file), IntegerAttr(value=line), IntegerAttr(value=column)):
            return Note(message, Location(file, line.data, column.data))
        case (StringAttr(data=message), *_):
            return Note(message)
        case _:
            return Note("a check failed")


def _items(attribute: Attribute | None) -> tuple[Attribute, ...]:
    return cast(ArrayAttr[Attribute], attribute).data if isinstance(attribute, ArrayAttr) else ()

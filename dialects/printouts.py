"""What a kernel prints: `printf` formats, and the functions that loops call in order to print."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerAttr, IntegerType, ModuleOp, StringAttr, UnitAttr, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.elements import ElementType
from ptoc.dialects.locations import location_of
from ptoc.errors import Location

THRESHOLD: Final = 1000
EDGE_ITEMS: Final = 3
"""Of an array with more than `THRESHOLD` elements, so many are shown at each end of each axis, as in NumPy."""

PROBE: Final = "pto.probe"
"""On a print that a check has added. Its values go to that check, under this number, and not to the user."""
INLINE: Final = "pto.inline"
"""On the print of an array: the line goes on after it."""
BOOLS: Final = "pto.bools"
"""On the print of an array: its bytes are bools."""
SCALAR: Final = "pto.scalar"
"""On the print of an array: its one element is a tensor of rank 0."""
PRINTS: Final = "pto.prints"
"""In loops, on a function with no body that the runtime supplies: a format, or the type of an array's elements.

One with a format takes an i64 or an f64 for each conversion. The other takes a memref, an offset, sizes and strides.
"""

_PIECE: Final = re.compile(r"[^%]+|%%|%([-+ #0]*\d{0,3}(?:\.\d{1,3})?)(?:hh?|ll?|z)?([diuxXfFeEgG])|%.{0,8}", re.DOTALL)


class Conversion(NamedTuple):
    """A `%` of a format that takes a number."""

    flags: str
    """With the width and the precision."""
    letter: str

    @property
    def takes_float(self) -> bool:
        return self.letter in "fFeEgG"

    @property
    def is_unsigned(self) -> bool:
        return self.letter in "uxX"


def pieces_of(format: str) -> Iterator[str | Conversion]:
    """Its conversions, and the text between them as it is printed."""
    for found in _PIECE.finditer(format):
        if found[2] is not None:
            yield Conversion(found[1], found[2])
        elif found[0] == "%%" or not found[0].startswith("%"):
            yield found[0].replace("%%", "%")
        else:
            raise VerifyException(f"expected a conversion of a number, such as %d or %.3f, or %%, found {found[0]!r}")


def conversions_of(format: str) -> list[Conversion]:
    return [piece for piece in pieces_of(format) if isinstance(piece, Conversion)]


def check_format(format: str, types: Sequence[Attribute]) -> None:
    if len(conversions := conversions_of(format)) != len(types):
        raise VerifyException(f"expected a number for each of the {len(conversions)} conversions, found {len(types)}")
    for conversion, type in zip(conversions, types, strict=True):
        if not isinstance(type, AnyFloat if conversion.takes_float else IntegerType | IndexType):
            expected = "a float" if conversion.takes_float else "an integer"
            raise VerifyException(f"expected {expected} for %{conversion.letter}, found {type}")


@dataclass(frozen=True)
class Printout:
    """One place that prints: a format with its numbers, or else an array."""

    what: str | ElementType
    location: Location | None = None
    marks: frozenset[str] = frozenset()
    """Those of `INLINE`, `BOOLS` and `SCALAR` that it has."""
    probe: int | None = None

    @staticmethod
    def of(op: Operation, what: str | ElementType) -> "Printout":
        probe = number.value.data if isinstance(number := op.attributes.get(PROBE), IntegerAttr) else None
        return Printout(what, location_of(op), frozenset(op.attributes.keys() & {INLINE, BOOLS, SCALAR}), probe)

    def attributes(self) -> dict[str, Attribute]:
        """Those of the function that stands for it in loops."""
        found: dict[str, Attribute] = {PRINTS: StringAttr(self.what) if isinstance(self.what, str) else self.what.ir}
        found |= dict.fromkeys(sorted(self.marks), UnitAttr())
        return found if self.probe is None else found | {PROBE: IntegerAttr(self.probe, i64)}


def printing_functions(module: Operation) -> Iterator[FuncOp]:
    for op in module.regions[0].ops:
        if isinstance(op, ModuleOp):
            yield from printing_functions(op)
        elif isinstance(op, FuncOp) and PRINTS in op.attributes:
            yield op


def printouts_of(module: ModuleOp) -> dict[str, tuple[Printout, int]]:
    """For each function that a module of loops calls to print: what that prints, and how many parameters it has."""
    found: dict[str, tuple[Printout, int]] = {}
    for function in printing_functions(module):
        what = function.attributes[PRINTS]
        printout = Printout.of(function, what.data if isinstance(what, StringAttr) else ElementType.of(what))
        found[function.sym_name.data] = printout, len(function.function_type.inputs)
    return found

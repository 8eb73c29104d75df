"""The size rules of an entry in terms of torch's symbolic integers, and the shapes of results that follow from them."""

from collections.abc import Mapping, Sequence
from typing import Final

from ptoc.dialects.pto.program import Argument, Formula, Size
from ptoc.lowering.shipping.entry import Array, Entry, Number

_PATTERNS: Final = {"add": "({} + {})", "mul": "({} * {})", "min": "{}.min({})", "max": "{}.max({})"}


def symbolic(size: Size, known: Mapping[Size, str]) -> str | None:
    """`size` as a `c10::SymInt`, if it needs only the `known` sizes and operators that those have."""
    if isinstance(size, int):
        return f"c10::SymInt({size})"
    if not isinstance(size, Formula):
        return known.get(size)
    lhs, rhs = symbolic(size.lhs, known), symbolic(size.rhs, known)
    if lhs is None or rhs is None:
        return None
    if size.operator == "div" and isinstance(size.rhs, int) and size.rhs > 0:
        return f"FloorQuotient({lhs}, {size.rhs})"
    return _PATTERNS[size.operator].format(lhs, rhs) if size.operator in _PATTERNS else None


def known_sizes(entry: Entry, arrays: Sequence[Array]) -> dict[Size, str]:
    """The sizes of `arrays`, and the scalars that are sizes."""
    known = {size: n.name for size, n in entry.by_size.items() if n in entry.scalars and n.type.is_signed}
    for array in arrays:
        for axis, size in enumerate(array.sizes or ()):
            if isinstance(size, Number):
                known[_argument(size)] = f"{array.name}.sym_size({axis})"
    return known


def result_shapes(entry: Entry) -> dict[Array, list[str]] | None:
    """The shape of each written array, if the operator can make them all from its other arguments."""
    results = [array for array in entry.arrays if array.parameter.written]
    inputs = [array for array in entry.arrays if not array.parameter.written]
    if not results or not inputs or any(array.parameter.read or array.sizes is None for array in results):
        return None
    known = known_sizes(entry, inputs)
    pairs = [pair for c in entry.program.checks for pair in ((c.found, c.expected), (c.expected, c.found))]
    wanted = {_argument(size) for array in results for size in array.sizes or () if isinstance(size, Number)}
    while wanted:
        solved = {size: text for size, other in pairs[::-1] if size in wanted and (text := symbolic(other, known))}
        if not solved:
            return None
        known |= solved
        wanted -= solved.keys()
    return {
        array: [known[_argument(size)] if isinstance(size, Number) else str(size) for size in array.sizes or ()]
        for array in results
    }


def _argument(number: Number) -> Size:
    assert number.position is not None
    return Argument(number.position)

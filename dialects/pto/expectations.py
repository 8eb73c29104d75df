"""The comparisons that rules are made of. Each failure says what was expected and what was found."""

from collections.abc import Sequence

from xdsl.ir import Attribute, SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto.types import Extent, TileType, tile_of


def mismatch(expected: str, found: object) -> VerifyException:
    return VerifyException(f"expected {expected}, found {found}")


def called(value: SSAValue, otherwise: str = "an input") -> str:
    """How a message refers to an operand."""
    return otherwise if value.name_hint is None else f"%{value.name_hint}"


def spell(extents: Sequence[Extent]) -> str:
    return "x".join("?" if extent is None else str(extent) for extent in extents)


def differ(a: Extent, b: Extent) -> bool:
    """A `?` matches anything."""
    return a is not None and b is not None and a != b


def exceeds(a: Extent, b: Extent) -> bool:
    return a is not None and b is not None and a > b


def is_no_op(dst: SSAValue) -> bool:
    """A 0x0 destination is written on purpose to mean "do nothing", and so matches any source."""
    return tile_of(dst).valid == (0, 0)


def expect_element(value: SSAValue, element: ElementType, role: str = "an input") -> None:
    if (found := tile_of(value).element) is not element:
        raise mismatch(f"{called(value, role)} to have elements of type {element}", found)


def expect_scalar(found: Attribute, element: ElementType) -> None:
    """`arith` has only signless integers, so signedness does not count."""
    stated = ElementType.find(found)
    if stated is None or stated.signless != element.signless:
        raise mismatch(f"a scalar of type {element.signless}", found)


def expect_plain_vectors(operands: Sequence[SSAValue]) -> None:
    for value in operands:
        if isinstance(value.type, TileType) and not value.type.data.is_plain_vector:
            raise mismatch(f"{called(value, 'each tile')} to be in vec and to have no boxes", f"<{value.type.data}>")


def expect_row_major(value: SSAValue, role: str = "an input") -> None:
    if not (tile := tile_of(value)).is_row_major:
        raise mismatch(f"{called(value, role)} to be row_major", tile.layout)


def expect_shape(value: SSAValue, shape: tuple[int, int], role: str = "an input") -> None:
    if (found := tile_of(value).shape) != shape:
        raise mismatch(f"{called(value, role)} to have the physical shape {spell(shape)}", spell(found))


def expect_valid(value: SSAValue, valid: tuple[Extent, Extent], role: str = "an input") -> None:
    found = tile_of(value).valid
    if any(map(differ, valid, found)):
        raise mismatch(f"{called(value, role)} to have the valid shape {spell(valid)}", spell(found))

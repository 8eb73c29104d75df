"""The arguments of a kernel whose loads bypass L2, so that they push nothing out of it. No value depends on this."""

from collections.abc import Mapping
from typing import Final, NamedTuple

from xdsl.dialects.builtin import DictionaryAttr, IndexType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute

from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.program import Argument, Formula, Size, decoded, encoded, size_from
from ptoc.dialects.pto.types import PtrType

BYPASSES_L2: Final = "pto.bypasses_l2"


class Bypass(NamedTuple):
    pointers: tuple[int, ...]
    """Positions among the function's parameters."""
    when: Size = 1
    """It holds in the calls in which this is positive."""

    def set_on(self, function: FuncOp) -> None:
        function.attributes[BYPASSES_L2] = DictionaryAttr({key: encoded(x) for key, x in self._asdict().items()})

    @staticmethod
    def of(function: FuncOp) -> "Bypass":
        if (attribute := function.attributes.get(BYPASSES_L2)) is None:
            return Bypass((), 0)
        fields: Mapping[str, Attribute] = attribute.data if isinstance(attribute, DictionaryAttr) else {}
        try:
            found = Bypass(tuple(decoded(fields["pointers"])), size_from(decoded(fields["when"])))
            pointers = [each.index for each in function.args if isinstance(each.type, PtrType)]
            if all(position in pointers for position in found.pointers) and is_computable(found.when, function):
                return found
        except (KeyError, TypeError):
            pass
        example = "{pointers = [0, 1], when = 1}"
        raise error_at(function, f"expected '{BYPASSES_L2}' to give the positions of pointers, as in {example}")


def is_computable(size: Size, function: FuncOp) -> bool:
    """Whether the kernel can work it out from its index parameters, with no risk of dividing by zero."""
    if isinstance(size, Argument):
        return any(each.index == size.position and each.type == IndexType() for each in function.args)
    if not isinstance(size, Formula):
        return True
    is_safe = size.operator == "div" and isinstance(size.rhs, int) and size.rhs > 0
    parts = is_computable(size.lhs, function) and is_computable(size.rhs, function)
    return parts and (is_safe or size.operator in ("add", "mul", "min", "max"))

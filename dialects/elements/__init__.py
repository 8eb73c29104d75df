"""What each elementwise op means, stated once for every level and target."""

from ptoc.dialects.elements import (
    activations,
    arithmetic,
    exponentials,
    fused,
    primitives,
    rounding,
    signs,
    trigonometry,
)
from ptoc.dialects.elements.cast import Cast, RoundMode
from ptoc.dialects.elements.expansion import expand, in_f32
from ptoc.dialects.elements.expr import Apply, Constant, Expr, Function, Operand, applied, ordered
from ptoc.dialects.elements.types import ElementType

__all__ = [
    "FUNCTIONS",
    "Apply",
    "Cast",
    "Constant",
    "ElementType",
    "Expr",
    "Function",
    "Operand",
    "RoundMode",
    "applied",
    "expand",
    "in_f32",
    "ordered",
]

FUNCTIONS: dict[str, Function] = {
    definition.name: definition()
    for module in (primitives, arithmetic, fused, signs, rounding, exponentials, trigonometry, activations)
    for definition in vars(module).values()
    if isinstance(definition, type)
    and issubclass(definition, Function)
    and "name" in vars(definition)
    and not issubclass(definition, primitives.Conversion)
}
"""Every function by name, except the conversions, which take a target type."""

"""How a chip computes the primitives that it has no instruction for, as expressions over those that it has."""

from ptoc.dialects.elements import Apply, Expr
from ptoc.dialects.elements.primitives import Conversion
from ptoc.dialects.elements.types import BOOL
from ptoc.dialects.pto.chips import Chip
from ptoc.lowering.ascend.legalise.sequences.conversions import conversion_sequence
from ptoc.lowering.ascend.legalise.sequences.floats import float_sequence
from ptoc.lowering.ascend.legalise.sequences.integers import integer_sequence


def vector_sequence(node: Apply, chip: Chip) -> Expr | None:
    """An equal expression that is one step nearer to vector instructions, or None to leave it to the formula."""
    if isinstance(node.function, Conversion):
        return conversion_sequence(node, chip)
    if not node.function.is_primitive or node.element is BOOL:
        return None
    return float_sequence(node) if node.element.is_float else integer_sequence(node, chip)

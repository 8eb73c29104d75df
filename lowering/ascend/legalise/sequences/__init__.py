"""How a chip computes the primitives that it has no instruction for, as expressions over those that it has."""

from ptoc.dialects.elements import Apply, Expr
from ptoc.dialects.elements.leeway import Leeway, Quotient
from ptoc.dialects.elements.primitives import Conversion
from ptoc.dialects.elements.types import BOOL
from ptoc.dialects.pto.chips import Chip
from ptoc.lowering.ascend.legalise.sequences.conversions import conversion_sequence
from ptoc.lowering.ascend.legalise.sequences.floats import float_sequence
from ptoc.lowering.ascend.legalise.sequences.halves import for_half_result, half_sequence
from ptoc.lowering.ascend.legalise.sequences.integers import integer_sequence
from ptoc.lowering.ascend.legalise.sequences.plain import intrinsic, quotient_sequence


def relaxed(node: Apply, leeway: Leeway | None, chip: Chip) -> Expr:
    """The cheapest form of `node` that is as accurate as it has to be."""
    if leeway is Leeway.INTRINSIC:
        return intrinsic(node) if chip.flushes_subnormals else node
    return node if leeway is None or (shorter := for_half_result(node, leeway, chip)) is None else shorter


def vector_sequence(node: Apply, chip: Chip) -> Expr | None:
    """An equal expression that is one step nearer to vector instructions, or None to leave it to the formula."""
    if isinstance(node.function, Conversion):
        return conversion_sequence(node, chip)
    if isinstance(node.function, Quotient):
        return quotient_sequence(node.function, node.operands[0], node.operands[1], chip)
    if not node.function.is_primitive or node.element is BOOL:
        return half_sequence(node, chip)
    return float_sequence(node) if node.element.is_float else integer_sequence(node, chip)

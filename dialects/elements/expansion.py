"""Rewrites an expression by its formulas until only what a target has is left."""

from collections.abc import Callable, Hashable

from ptoc.dialects.elements.expr import Apply, Constant, Expr, Operand, ordered
from ptoc.dialects.elements.primitives import Conversion, convert
from ptoc.dialects.elements.types import F16, F32


def expand(
    root: Expr,
    is_native: Callable[[Apply], bool],
    implement: Callable[[Apply], Expr | None] = lambda _: None,
) -> Expr:
    """An equal expression in which every function is native or primitive, and no node occurs twice.

    A node that is not native is offered to `implement` first, for a target's own sequence. Failing that, half types
    are widened to f32 where that gives the same result, and then the formula applies. A primitive that none of
    these removes stays, for the caller to deal with.
    """
    expanded: dict[Expr, Expr] = {}
    distinct: dict[Hashable, Expr] = {}

    def visit(expr: Expr) -> Expr:
        for node in ordered(expr, known=expanded):
            rebuilt = Apply(node.function, [expanded[x] for x in node.operands]) if isinstance(node, Apply) else node
            key = _identity(rebuilt)
            if key not in distinct:
                replacement = replace(rebuilt) if isinstance(rebuilt, Apply) and not is_native(rebuilt) else None
                distinct[key] = rebuilt if replacement is None else visit(replacement)
            result = expanded[node] = distinct[key]
            expanded[result] = result
        return expanded[expr]

    def replace(node: Apply) -> Expr | None:
        if (own := implement(node)) is not None:
            return own
        function = node.function
        widens = function.widens_halves or (function.is_primitive and not isinstance(function, Conversion))
        if node.element.is_half and widens:
            return in_f32(node)
        return None if function.is_primitive else function.formula(*node.operands)

    return visit(root)


def in_f32(node: Apply) -> Expr:
    """`node`, which computes in a half type, computed in f32 and rounded once."""
    compute = node.function.formula_for_f16 if node.element == F16 else node.function
    return convert(compute(*(_widened(x) if x.type.is_half else x for x in node.operands)), node.type)


def _widened(x: Expr) -> Expr:
    return Constant(x.value, F32) if isinstance(x, Constant) else convert(x, F32)


def _identity(node: Expr) -> Hashable:
    match node:
        case Apply():
            return node.function, node.operands
        case Constant():
            return Constant, node.type, node.type.encoded(node.value)  # by its bits, since -0 equals +0
        case Operand():
            return Operand, node.type, node.index
        case _:
            return node

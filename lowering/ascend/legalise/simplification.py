"""Exact rewrites that save an instruction or a scratch tile. None changes a NaN, an infinity or the sign of a zero."""

import math
from collections.abc import Callable

from ptoc.dialects.elements import Apply, Constant, Expr, Function
from ptoc.dialects.elements import primitives as p
from ptoc.dialects.elements.types import F32
from ptoc.dialects.pto import Access
from ptoc.dialects.pto.chips import Chip


def simplified(node: Apply, chip: Chip, is_scalar: Callable[[Expr], bool]) -> Expr | None:
    if all(isinstance(x, Constant) for x in node.operands):
        return _folded(node)
    if is_scalar(node):
        return None
    a, b = node.operands[0], node.operands[-1]
    match node.function:
        case p.Bitcast(to=to) if isinstance(a, Apply) and isinstance(a.function, p.Bitcast):
            return p.bitcast(a.operands[0], to)
        case p.LogicalNot():
            return _operand_of(p.LogicalNot, a)
        case p.Where():
            return _simpler_where(a, node.operands[1], b, is_scalar)
        case p.Add() | p.ShiftLeft() | p.ShiftRight() if a.type.is_integer and isinstance(b, Constant) and b.value == 0:
            return a
        case p.Sub() if is_scalar(b):
            return a + -b
        case p.Sub() if is_scalar(a) and chip.has(p.Mul(), node.element, Access.SCALAR):
            return -b + a
        case p.Div() if a.type is F32 and isinstance(b, Constant) and _is_power_of_two(b.value):
            return a * (1 / b.value)
        case p.ShiftLeft() if is_scalar(b) and not isinstance(b, Constant):
            return a * (1 << b)
        case _:
            return None


def _folded(node: Apply) -> Expr | None:
    from ptoc.dialects.elements.evaluation import evaluate  # loads NumPy, which most kernels do without

    value = evaluate(node, ()).item()
    # A constant does not keep the payload of a NaN, which a bitcast has to.
    return None if isinstance(node.function, p.Bitcast) and math.isnan(value) else Constant(value, node.type)


def _operand_of(function: type[Function], x: Expr) -> Expr | None:
    return x.operands[0] if isinstance(x, Apply) and isinstance(x.function, function) else None


def _simpler_where(condition: Expr, a: Expr, b: Expr, is_scalar: Callable[[Expr], bool]) -> Expr | None:
    if isinstance(condition, Constant):
        return a if condition.value else b
    # Only the last operand can be a scalar, and inverting a mask costs far less than filling a tile.
    if is_scalar(a) != is_scalar(b):
        return p.where(~condition, b, a) if is_scalar(a) else None
    opposite = _operand_of(p.LogicalNot, condition)
    return None if opposite is None else p.where(opposite, b, a)


def _is_power_of_two(value: float) -> bool:
    fraction, exponent = math.frexp(value)
    return abs(fraction) == 0.5 and abs(exponent) < 126

"""The plain forms of division, `exp`, `log` and `sqrt`. Where a chip flushes subnormals, the others are routines."""

from typing import Final

from ptoc.dialects.elements import Apply, Expr, Function
from ptoc.dialects.elements import primitives as p
from ptoc.dialects.elements.arithmetic import Reciprocal, Rsqrt
from ptoc.dialects.elements.leeway import Quotient, Subnormals
from ptoc.dialects.elements.types import F32
from ptoc.dialects.pto.chips import Chip


class PlainDiv(p.Div): ...


class PlainExp(p.Exp): ...


class PlainLog(p.Log): ...


class PlainSqrt(p.Sqrt): ...


plain_div, plain_exp, plain_log, plain_sqrt = PlainDiv(), PlainExp(), PlainLog(), PlainSqrt()

PRECISE: Final[dict[Function, Function]] = {plain_div: p.Div(), plain_exp: p.exp, plain_log: p.log, plain_sqrt: p.sqrt}
_PLAIN: Final = {precise: plain for plain, precise in PRECISE.items()}


def intrinsic(node: Apply) -> Expr:
    """`node` by plain instructions, if it has such a form."""
    x = node.operands[0]
    match node.function:
        case _ if not node.element.is_float:
            return node
        case Reciprocal():
            return plain_div(1, x)
        case Rsqrt() if node.element is F32:
            return plain_div(1, plain_sqrt(x))
        case function:
            return Apply(_PLAIN.get(function, function), node.operands)


def quotient_sequence(function: Quotient, a: Expr, b: Expr, chip: Chip) -> Expr:
    if not chip.flushes_subnormals or function.subnormals is Subnormals.NONE:
        return plain_div(a, b)
    if function.subnormals is Subnormals.ALL:
        scale = p.where(b > 2.0**60, 2.0**-60, p.where(b < 2.0**-60, b.like(2.0**60), 1))
        a, b = a * scale, b * scale
    return a * plain_div(1, b)

"""Evaluates expressions with NumPy."""

from collections.abc import Callable, Sequence
from operator import methodcaller
from typing import Any

import numpy as np

from ptoc.dialects.elements import primitives as p
from ptoc.dialects.elements.expansion import expand
from ptoc.dialects.elements.expr import Apply, Constant, Expr, Function, Operand, ordered

Array = np.ndarray[Any, Any]


def evaluate(expr: Expr, operands: Sequence[Array]) -> Array:
    """The value of `expr` for arrays of its operands' types, which broadcast against each other."""
    return evaluator(expr)(operands)


def evaluator(expr: Expr) -> Callable[[Sequence[Array]], Array]:
    """`evaluate` for one expression, expanded once. The result may be one of the operands, not a copy."""
    nodes = ordered(expand(expr, lambda node: node.function.is_primitive and not _needs_f32(node)))
    slots = {node: slot for slot, node in enumerate(nodes)}
    constants: list[Any] = [node.array if isinstance(node, Constant) else None for node in nodes]
    inputs = [(slots[node], node.index) for node in nodes if isinstance(node, Operand)]
    steps = [
        (slots[node], _implementation(node.function), [slots[x] for x in node.operands])
        for node in nodes
        if isinstance(node, Apply)
    ]

    def run(operands: Sequence[Array]) -> Array:
        values = constants.copy()
        for slot, index in inputs:
            values[slot] = operands[index]
        with np.errstate(all="ignore"):
            for slot, implementation, sources in steps:
                values[slot] = np.asarray(implementation(*[values[source] for source in sources]))
        return np.asarray(values[-1])

    return run


def _needs_f32(node: Apply) -> bool:
    return node.element.is_half and not isinstance(node.function, p.Conversion | p.Where | p.Neg | p.Abs)


def _implementation(function: Function) -> Callable[..., Any]:
    match function:
        case p.Convert(to=to):
            return methodcaller("astype", to.numpy)
        case p.Bitcast(to=to):
            return methodcaller("view", to.numpy)
        case _:
            return _PRIMITIVES[type(function)]


def _through_f64(function: np.ufunc) -> Callable[..., Array]:
    def rounded_once(*operands: Array) -> Array:
        return function(*operands, dtype=np.float64).astype(np.float32)

    return rounded_once


def _on_floats(function: np.ufunc) -> Callable[[Array], Array]:
    return lambda x: function(x) if x.dtype.kind == "f" else x


def _divide(a: Array, b: Array) -> Array:
    # NumPy gives 0 for an integer zero divisor, and wraps the minimum over -1.
    return np.divide(a, b) if a.dtype.kind == "f" else np.floor_divide(a - np.fmod(a, b), b)


def _power(a: Array, b: Array) -> Array:
    if a.dtype.kind == "f":
        return _through_f64(np.power)(a, b)
    return np.where((b < 0) & (np.abs(a) != 1), np.zeros_like(a), np.power(a, np.where(b < 0, b & 1, b)))


_PRIMITIVES: dict[type[Function], Callable[..., Any]] = {
    p.Add: np.add,
    p.Sub: np.subtract,
    p.Mul: np.multiply,
    p.Div: _divide,
    p.Neg: np.negative,
    p.Abs: np.abs,
    p.Maximum: np.maximum,
    p.Minimum: np.minimum,
    p.Sqrt: np.sqrt,
    p.Exp: _through_f64(np.exp),
    p.Log: _through_f64(np.log),
    p.Sin: _through_f64(np.sin),
    p.Cos: _through_f64(np.cos),
    p.Pow: _power,
    p.Fmod: np.fmod,
    p.Gcd: np.gcd,
    p.Floor: _on_floats(np.floor),
    p.Ceil: _on_floats(np.ceil),
    p.Trunc: _on_floats(np.trunc),
    p.Rint: _on_floats(np.rint),
    p.BitAnd: np.bitwise_and,
    p.BitOr: np.bitwise_or,
    p.BitXor: np.bitwise_xor,
    p.BitNot: np.invert,
    p.ShiftLeft: np.left_shift,
    p.ShiftRight: np.right_shift,
    p.Eq: np.equal,
    p.Ne: np.not_equal,
    p.Lt: np.less,
    p.Le: np.less_equal,
    p.Gt: np.greater,
    p.Ge: np.greater_equal,
    p.LogicalAnd: np.logical_and,
    p.LogicalOr: np.logical_or,
    p.LogicalNot: np.logical_not,
    p.Where: np.where,
}

"""The scalar ops that the named ops of `linalg` stand for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final

from xdsl.dialects import arith, math
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IndexType, IntegerType, i1, i64
from xdsl.dialects.linalg.ops import YieldOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.utils.exceptions import VerifyException

Body = Callable[..., SSAValue]
"""From a block and the elements of the operands, the output's last, to the value that the block is to yield."""


def element_type(type: Attribute) -> Attribute:
    return getattr(type, "element_type", type)


def region_of(operands: Sequence[SSAValue], body: Body) -> Region:
    block = Block(arg_types=[element_type(operand.type) for operand in operands])
    block.add_op(YieldOp(body(block, *block.args)))
    return Region(block)


def added(block: Block, op: Operation) -> SSAValue:
    block.add_op(op)
    return op.results[0]


def converted(block: Block, value: Any, to: Any, is_unsigned: bool) -> SSAValue:
    """As a named op converts its inputs to its output's type."""
    if value.type == to:
        return value
    if isinstance(value.type, IndexType):
        return converted(block, added(block, arith.IndexCastOp(value, i64)), to, is_unsigned)
    if isinstance(to, IndexType):
        return added(block, arith.IndexCastOp(converted(block, value, i64, is_unsigned), to))
    match isinstance(value.type, IntegerType), isinstance(to, IntegerType):
        case True, True if to.bitwidth < value.type.bitwidth:
            op = arith.TruncIOp
        case True, True:
            op = arith.ExtUIOp if is_unsigned else arith.ExtSIOp
        case True, False:
            op = arith.UIToFPOp if is_unsigned else arith.SIToFPOp
        case False, True:
            op = arith.FPToUIOp if is_unsigned else arith.FPToSIOp
        case _ if to.bitwidth == value.type.bitwidth:
            raise VerifyException(f"cannot convert {value.type} to {to}")
        case _:
            op = arith.TruncFOp if to.bitwidth < value.type.bitwidth else arith.ExtFOp
    return added(block, op(value, to))


def _just(on_floats: Any, on_integers: Any = None, on_bits: Any = None) -> Body:
    def body(block: Block, *x: SSAValue) -> SSAValue:
        op = None if isinstance(x[0].type, AnyFloat) else (on_bits if x[0].type == i1 else None) or on_integers
        return added(block, (op or on_floats)(*x[:-1]))

    return body


def _reciprocal(block: Block, x: Any, _: SSAValue) -> SSAValue:
    return added(block, arith.DivfOp(added(block, arith.ConstantOp(FloatAttr(1.0, x.type))), x))


def _copy(block: Block, x: SSAValue, _: SSAValue) -> SSAValue:
    return x


def _square(block: Block, x: SSAValue, out: SSAValue) -> SSAValue:
    return FUNCTIONS["mul"](block, x, x, out)


def multiply_add(block: Block, a: SSAValue, b: SSAValue, out: SSAValue) -> SSAValue:
    return FUNCTIONS["add"](block, out, FUNCTIONS["mul"](block, a, b, out), out)


FUNCTIONS: Final[Mapping[str, Body]] = {
    "abs": _just(math.AbsFOp, math.AbsIOp),
    "add": _just(arith.AddfOp, arith.AddiOp, arith.OrIOp),
    "ceil": _just(math.CeilOp),
    "copy": _copy,
    "div": _just(arith.DivfOp, arith.DivSIOp),
    "div_unsigned": _just(arith.DivUIOp),
    "erf": _just(math.ErfOp),
    "exp": _just(math.ExpOp),
    "floor": _just(math.FloorOp),
    "log": _just(math.LogOp),
    "max_signed": _just(arith.MaximumfOp, arith.MaxSIOp),
    "max_unsigned": _just(arith.MaximumfOp, arith.MaxUIOp),
    "min_signed": _just(arith.MinimumfOp, arith.MinSIOp),
    "min_unsigned": _just(arith.MinimumfOp, arith.MinUIOp),
    "mul": _just(arith.MulfOp, arith.MuliOp, arith.AndIOp),
    "negf": _just(arith.NegfOp),
    "powf": _just(math.PowFOp),
    "reciprocal": _reciprocal,
    "round": _just(math.RoundOp),
    "rsqrt": _just(math.RsqrtOp),
    "select": _just(arith.SelectOp),
    "sqrt": _just(math.SqrtOp),
    "square": _square,
    "sub": _just(arith.SubfOp, arith.SubiOp),
    "tanh": _just(math.TanhOp),
}

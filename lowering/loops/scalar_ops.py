"""Gives a kernel's own scalar ops one result where MLIR, or a processor's instruction, allows several."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, cast

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerType, ModuleOp, f64, i64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ptoc.dialects.arith_extras import RemfOp
from ptoc.dialects.building import Builder, constant_of
from ptoc.dialects.elements import ElementType
from ptoc.lowering.calls import functions_in
from ptoc.lowering.signature import is_tile_function


@dataclass(frozen=True)
class DefineScalarOps(ModulePass):
    """Spells out the edge cases of `arith` in tile functions, as the simulator and the emitted C++ have them.

    A shift count outside the width gives 0, or the sign. A float becomes an integer by wrapping, and NaN and the
    infinities give 0. In a maximum or a minimum, -0 is less than +0.
    """

    name = "pto-define-scalar-ops"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in filter(is_tile_function, functions_in(op)):
            for each in [each for each in function.walk() if type(each) in _DEFINITIONS]:
                if not all(_is_scalar(value.type) for value in (*each.operands, *each.results)):
                    continue
                if (result := _DEFINITIONS[type(each)](Builder.before(each), each)) is not None:
                    result.name_hint = each.results[0].name_hint
                    Rewriter.replace_op(each, [], [result])


def _is_scalar(type: Attribute) -> bool:
    return type in (IndexType(), f64) or ElementType.find(type) is not None


def _bits(type: Attribute) -> int:
    return 64 if isinstance(type, IndexType) else cast(Any, type).bitwidth


def _shift(b: Builder, op: Operation) -> SSAValue | None:
    value, count = op.operands
    if constant_of(count) in range(bits := _bits(value.type)):
        return None
    longest = b.constant(bits - 1, value.type)
    shifted = b.insert(
        type(op).create(operands=[value, b.insert(arith.MinUIOp(count, longest)).result], result_types=[value.type])
    )
    if isinstance(op, arith.ShRSIOp):
        return shifted.results[0]
    is_inside = b.insert(arith.CmpiOp(count, longest, "ule"))
    return b.insert(arith.SelectOp(is_inside, shifted, b.constant(0, value.type))).result


def _to_integer(b: Builder, op: Operation) -> SSAValue:
    (real,), to, zero = op.operands, op.results[0].type, b.constant(0.0, f64)
    wide = real if real.type == f64 else b.insert(arith.ExtFOp(real, f64))
    rest = b.insert(RemfOp(wide, b.constant(2.0**64, f64)))  # NaN for an infinity

    def positive_part(x: Operation) -> Operation:
        return b.insert(arith.FPToUIOp(b.insert(arith.MaxnumfOp(x, zero)), i64))

    whole = b.insert(arith.SubiOp(positive_part(rest), positive_part(b.insert(arith.NegfOp(rest))))).result
    return whole if to == i64 else b.insert(arith.TruncIOp(whole, cast(IntegerType, to))).result


def _extremum(b: Builder, op: Operation) -> SSAValue:
    """Equal operands differ at most in the sign bit."""
    type = op.results[0].type
    left, right = (b.insert(arith.BitcastOp(operand, IntegerType(_bits(type)))) for operand in op.operands)
    merge = arith.AndIOp if isinstance(op, arith.MaximumfOp | arith.MaxnumfOp) else arith.OrIOp
    tie = b.insert(arith.BitcastOp(b.insert(merge(left, right)), type))
    is_tie = b.insert(arith.CmpfOp(op.operands[0], op.operands[1], "oeq"))
    return b.insert(arith.SelectOp(is_tie, tie, b.insert(op.clone()))).result


_DEFINITIONS: dict[type[Operation], Callable[[Builder, Operation], SSAValue | None]] = {
    **dict.fromkeys((arith.ShLIOp, arith.ShRSIOp, arith.ShRUIOp), _shift),
    **dict.fromkeys((arith.FPToSIOp, arith.FPToUIOp), _to_integer),
    **dict.fromkeys((arith.MaximumfOp, arith.MinimumfOp, arith.MaxnumfOp, arith.MinnumfOp), _extremum),
}

"""Keeps a kernel's own scalar divisions from raising a signal."""

from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerType, ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint

from ptoc.dialects.building import Builder, constant_of
from ptoc.dialects.pto import GetBlockNumOp
from ptoc.lowering.calls import functions_in
from ptoc.lowering.signature import is_tile_function

_SIGNED = arith.DivSIOp | arith.FloorDivSIOp | arith.CeilDivSIOp | arith.RemSIOp
_UNSIGNED = arith.DivUIOp | arith.CeilDivUIOp | arith.RemUIOp


@dataclass(frozen=True)
class GuardDivisions(ModulePass):
    """Gives `arith`'s integer divisions in tile functions the meaning of ours.

    A zero divisor gives 0, and the minimum over -1 wraps.
    """

    name = "pto-guard-divisions"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in filter(is_tile_function, functions_in(op)):
            guard_divisions(function, function.walk())


def guard_divisions(function: FuncOp, ops: Iterable[Operation]) -> None:
    builder = Builder(InsertPoint.at_start(function.body.block))
    for division in [op for op in ops if _may_trap(op)]:
        with builder.at(division.location):
            _guard(division, builder)


def _may_trap(op: Operation) -> bool:
    if not isinstance(op, _SIGNED | _UNSIGNED) or not isinstance(op.result.type, IntegerType | IndexType):
        return False
    return constant_of(op.rhs) in (None, 0, -1) and not _is_block_count(op.rhs)


def _is_block_count(value: SSAValue) -> bool:
    conversion = value.owner
    return isinstance(conversion, arith.IndexCastOp) and isinstance(conversion.input.owner, GetBlockNumOp)


def _guard(op: Operation, b: Builder) -> None:
    dividend, divisor = op.operands
    result = op.results[0]
    with b.inside(InsertPoint.before(op)):
        one = b.constant(1, divisor.type)
        if isinstance(op, _SIGNED):
            traps = b.insert(arith.CmpiOp(b.insert(arith.AddiOp(divisor, one)), one, "ule"))
        else:
            traps = b.insert(arith.CmpiOp(divisor, one, "ult"))
        op.operands[1] = b.insert(arith.SelectOp(traps, one, divisor)).result
    if isinstance(op, arith.RemSIOp | arith.RemUIOp):
        return
    with b.inside(InsertPoint.after(op)):
        # Over 0 and over -1, the quotient that we want is the product.
        guarded = b.insert(arith.SelectOp(traps, b.insert(arith.MuliOp(dividend, divisor)), result))
    result.replace_uses_with_if(guarded.result, lambda use: use.operation is not guarded)

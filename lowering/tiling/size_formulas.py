"""Writes the integers of a tensor function as formulas over its arguments, which a caller can evaluate."""

from typing import Final, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerAttr, IntegerType
from xdsl.ir import Attribute, BlockArgument, Operation, SSAValue

from ptoc.dialects.arith_extras import PREDICATES
from ptoc.dialects.pto.program import Argument, Formula, Size
from ptoc.lowering.tiling.indices import Atom, Index, Symbol
from ptoc.lowering.tiling.sizes import to_size
from ptoc.lowering.tiling.source import Source

_MOST_STEPS: Final = 128
"""A formula is a tree, so it repeats whatever the function computes once and uses twice."""

_OPERATORS: Final = {
    "arith.addi": "add", "arith.muli": "mul", "arith.minsi": "min", "arith.maxsi": "max", "arith.floordivsi": "div",
    "arith.divsi": "trunc_div", "arith.remsi": "rem", "arith.andi": "and", "arith.ori": "or", "arith.xori": "xor",
    "arith.shli": "shl", "arith.shrsi": "shr",
    "arith.minui": "min", "arith.maxui": "max", "arith.divui": "div", "arith.remui": "rem", "arith.shrui": "shr",
}  # fmt: skip
_CASTS: Final = {"arith.index_cast", "arith.index_castui", "arith.extsi", "arith.extui", "arith.trunci"}


class NoFormulaError(Exception):
    """Says why, as the end of a sentence about the integer."""


class SizeFormulas:
    """Integers of every width are signed here, so a true `i1` is -1."""

    def __init__(self, source: Source) -> None:
        self._source, self._steps = source, 0

    def of_index(self, index: Index) -> Size:
        return to_size(index, self._leaf)

    def of_condition(self, condition: SSAValue, holds: bool) -> Size:
        """1 if `condition` is as `holds` says, else 0."""
        return Formula("lt", self._value(condition), 0) if holds else Formula("add", self._value(condition), 1)

    def _leaf(self, atom: Atom) -> Size:
        if not isinstance(atom, Symbol):
            raise NoFormulaError("depends on the index of a loop")
        if atom in self._source.arguments:
            return Argument(self._source.arguments[atom])
        return self._computed(self._source.opaque[atom])

    def _value(self, value: SSAValue) -> Size:
        return self.of_index(self._source.indices[value]) if value in self._source.indices else self._computed(value)

    def _computed(self, value: SSAValue) -> Size:
        self._steps += 1
        if self._steps > _MOST_STEPS:
            raise NoFormulaError(f"takes more than {_MOST_STEPS} ops to compute")
        size = Argument(value.index) if isinstance(value, BlockArgument) else self._result(cast(Operation, value.owner))
        return size if (bits := _bits(value.type)) >= 64 else Formula("signed", size, bits)

    def _result(self, op: Operation) -> Size:
        if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
            return op.value.value.data
        if isinstance(op, arith.SelectOp):
            taken, other = (self.of_condition(op.cond, holds) for holds in (True, False))
            return Formula(
                "add", Formula("mul", taken, self._value(op.lhs)), Formula("mul", other, self._value(op.rhs))
            )
        if isinstance(op, arith.CmpiOp):
            predicate = PREDICATES[op.name][op.predicate.value.data]
            return _compared(predicate[-2:], *self._operands(op, predicate.startswith("u")))
        if op.name not in {*_OPERATORS, *_CASTS, "arith.subi", "arith.ceildivsi", "arith.ceildivui"}:
            raise NoFormulaError(f"comes from {op.name}")
        a, *others = self._operands(op, op.name.endswith("ui"))
        if op.name in _CASTS:
            return a
        if op.name in _OPERATORS:
            return Formula(_OPERATORS[op.name], a, *others)
        if isinstance(op, arith.SubiOp):
            return Formula("add", a, _negated(*others))
        return _negated(Formula("div", _negated(a), *others))

    def _operands(self, op: Operation, is_unsigned: bool) -> list[Size]:
        pairs = [(self._value(value), _bits(value.type)) for value in op.operands]
        return [Formula("unsigned", size, bits) if is_unsigned else size for size, bits in pairs]


def _bits(type: Attribute) -> int:
    return type.bitwidth if isinstance(type, IntegerType) else 64


def _negated(size: Size) -> Size:
    return Formula("mul", size, -1)


def _compared(predicate: str, a: Size, b: Size) -> Size:
    opposite = {"ne": "eq", "ge": "lt", "le": "gt"}.get(predicate)
    if opposite is not None:
        return Formula("xor", _compared(opposite, a, b), 1)
    return Formula("lt", b, a) if predicate == "gt" else Formula(predicate, a, b)

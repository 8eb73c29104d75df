"""The ops of `arith` and `math`, and affine maps: on scalars, on tensors, or in the body of a linalg op."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, Final, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, IntegerType, TensorType, f64, i1, i64
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import (
    AffineBinaryOpExpr,
    AffineBinaryOpKind,
    AffineConstantExpr,
    AffineDimExpr,
    AffineExpr,
    AffineMap,
    AffineSymExpr,
)
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.building import constant_of
from ptoc.dialects.elements.types import BOOL
from ptoc.lowering.linalg.converter import Converter, Rules, Value
from ptoc.lowering.linalg.doubles import involves_doubles, scalar_double
from ptoc.lowering.linalg.formulas import predicate_of, rounding_of
from ptoc.lowering.linalg.memory import View
from ptoc.lowering.linalg.scalars import INDEX
from ptoc.lowering.linalg.space import Position
from ptoc.lowering.linalg.tensors import element_type, is_tensor, literal_of, scalar_type, stated_shape

RULES: Final = Rules()

_ONLY_ON_TENSORS: Final = {"arith.remf", "arith.maximumf", "arith.minimumf", "arith.maxnumf", "arith.minnumf"}
_FOLDED: Final = {
    "arith.addi": "add", "arith.subi": "sub", "arith.muli": "mul", "arith.divsi": "div", "arith.remsi": "rem",
    "arith.minsi": "minimum", "arith.maxsi": "maximum",
}  # fmt: skip
"""The builder's method for each, on indices."""
_AFFINE: Final = {
    AffineBinaryOpKind.Add: arith.AddiOp,
    AffineBinaryOpKind.Mul: arith.MuliOp,
    AffineBinaryOpKind.FloorDiv: arith.FloorDivSIOp,
    AffineBinaryOpKind.CeilDiv: arith.CeilDivSIOp,
}


@RULES.of("arith", "math", "tensor.bitcast", in_bodies=True)
def _elementwise(c: Converter, op: Operation) -> SSAValue:
    if len(op.results) != 1:
        raise VerifyException("this op has no counterpart in pto_tensor")
    if any(isinstance(c.values[operand], View) for operand in op.operands):
        raise VerifyException("a kernel cannot choose between memrefs with this op; use scf.if")
    t, operands = c.tensors, [*map(c.value, op.operands)]
    if not stated_shape(op.results[0].type):
        return applied(c, op, operands)
    shaped = [each for each in operands if stated_shape(each.type)]  # the condition of a select may be a scalar
    sizes = [reduce(t.agreed, column) for column in zip(*map(t.sizes, shaped), strict=True)]
    return t.stretched(applied(c, op, [t.fitted(x, sizes) if x in shaped else x for x in operands]), sizes)


def applied(c: Converter, op: Operation, operands: Sequence[SSAValue]) -> SSAValue:
    """What an op like `op` gives for these operands."""
    is_scalar = op.dialect_name() == "arith" and op.name not in _ONLY_ON_TENSORS and rounding_of(op) is None
    if op.name == "arith.select" and _is_counter_either_way(c, *operands):
        return operands[2]
    if has_doubles := involves_doubles(op):
        pairs = zip(operands, op.operand_types, strict=True)
        operands = [scalar_double(x) or x if scalar_type(type) == f64 else x for x, type in pairs]
    if is_scalar and not any(map(is_tensor, operands)):
        return _on_scalars(c, op, operands)
    if has_doubles:
        return c.doubles.applied(op, operands)
    result = c.formulas.apply(op, [*map(c.tensors.of, operands)], element_type(op.results[0].type))
    if c.space is not None and op.results[0].type in (INDEX, i64) and (position := _position(c, op, operands)):
        c.space.positions[result] = position
    return result


def _is_counter_either_way(c: Converter, condition: SSAValue, a: SSAValue, b: SSAValue) -> bool:
    """`size == 1 ? 0 : i` is how torch-mlir broadcasts. If `i` counts up to that very size, it is `i`."""
    test, position = condition.owner, None if c.space is None else c.space.positions.get(b)
    if c.space is None or position is None or not isinstance(test, arith.CmpiOp) or predicate_of(test) != "eq":
        return False
    is_counter = any(position == c.space.position(n) and size is test.lhs for n, size in enumerate(c.space.loops))
    return is_counter and constant_of(test.rhs) == 1 and literal_of(a) == 0


def _on_scalars(c: Converter, op: Operation, operands: Sequence[SSAValue]) -> SSAValue:
    b, to, number = c.b, scalar_type(op.results[0].type), literal_of(operands[0])
    # An index that was an element of a tensor is an i64.
    stated = [scalar_type(each.type) for each in op.operands] or [to] * len(operands)
    operands = [b.converted(x, INDEX) if type == INDEX else x for x, type in zip(operands, stated, strict=True)]
    if stated[-1] in (INDEX, i64):  # torch-mlir computes sizes in i64, and tiling follows only indices
        if op.name in _FOLDED:
            return b.converted(b.index(getattr(b, _FOLDED[op.name])(*map(c.tensors.index, operands))), to)
        if op.name == "arith.select" and number is None:
            return b.converted(b.index(b.select(operands[0], *map(c.tensors.index, operands[1:]))), to)
        if op.name == "arith.floordivsi" and to == i64:
            return b.converted(on_indices(c, arith.FloorDivSIOp, *(b.converted(x, INDEX) for x in operands)), to)
        if op.name == "arith.cmpi" and not (predicate := predicate_of(op)).startswith("u"):
            return b.truth(b.compare(cast(Any, predicate), *map(c.tensors.index, operands)))
    if op.name == "arith.index_cast":
        return b.converted(operands[0], to)
    if op.name == "arith.extui" and number is not None and stated[0] == i1:
        return b.constant(bool(number), to)
    if op.name == "arith.select" and number is not None:
        return operands[1 if number else 2]
    if op.name in ("arith.truncf", "arith.extf") and number is not None:
        return b.constant(
            number if to == f64 else element_type(to).nearest(number), to
        )  # front ends write Python's floats as f64
    kind: type[Operation] = getattr(op, "SCALAR", type(op))
    return b.pure(kind.create(operands=operands, result_types=[to], properties=op.properties))


def _position(c: Converter, op: Operation, operands: Sequence[SSAValue]) -> Position | None:
    if c.space is None or op.name not in ("arith.addi", "arith.subi", "arith.muli"):
        return None
    if any(is_tensor(each) and each not in c.space.positions for each in operands):
        return None
    x, y = (cast(Position, c.space.position_of(each)) for each in operands)
    if op.name == "arith.muli":
        return None if x.steps and y.steps else x.scaled(c.b, y.start) if x.steps else y.scaled(c.b, x.start)
    return x.plus(c.b, y.scaled(c.b, 1 if op.name == "arith.addi" else -1))


def on_indices(c: Converter, kind: type[Operation], a: SSAValue, b: SSAValue) -> SSAValue:
    if kind in (arith.FloorDivSIOp, arith.CeilDivSIOp) and (x := constant_of(a)) is not None and (y := constant_of(b)):
        return c.b.index(x // y if kind is arith.FloorDivSIOp else -(-x // y))
    return applied(c, kind.create(result_types=[INDEX]), [a, b])


def _divmod(c: Converter, a: SSAValue, b: SSAValue) -> tuple[SSAValue, SSAValue]:
    quotient = on_indices(c, arith.FloorDivSIOp, a, b)
    return quotient, on_indices(c, arith.SubiOp, a, on_indices(c, arith.MuliOp, quotient, b))


def evaluated(c: Converter, map: AffineMap, operands: Sequence[SSAValue]) -> list[SSAValue]:
    """The results of a map, given its dimensions and then its symbols."""
    if len(operands) != map.num_dims + map.num_symbols:
        raise VerifyException(f"expected {map.num_dims + map.num_symbols} operands for {map}")

    def value(expr: AffineExpr) -> SSAValue:
        match expr:
            case AffineConstantExpr():
                return c.b.index(expr.value)
            case AffineDimExpr() | AffineSymExpr():
                return operands[expr.position + map.num_dims * isinstance(expr, AffineSymExpr)]
            case _:
                kind, x, y = (expr := cast(AffineBinaryOpExpr, expr)).kind, value(expr.lhs), value(expr.rhs)
                return _divmod(c, x, y)[1] if kind is AffineBinaryOpKind.Mod else on_indices(c, _AFFINE[kind], x, y)

    return [value(result) for result in map.results]


@RULES.of("affine.apply", "affine.min", "affine.max", in_bodies=True)
def _affine(c: Converter, op: Any) -> SSAValue:
    kind = arith.MaxSIOp if op.name == "affine.max" else arith.MinSIOp
    if not (results := evaluated(c, op.map.data, [*map(c.value, op.operands)])):
        raise VerifyException("expected a map with a result")
    return reduce(lambda a, b: on_indices(c, kind, a, b), results)


def _inner_basis(c: Converter, op: Any) -> list[SSAValue]:
    basis = c.mixed(op.static_basis, op.dynamic_basis)
    if not op.digits or len(basis) - len(op.digits) not in (0, -1):
        raise VerifyException(f"expected a size for each of the {len(op.digits)} indices, or for all but the first")
    return [*map(c.b.index, basis[len(basis) - len(op.digits) + 1 :])]


@RULES.of("affine.delinearize_index", in_bodies=True)
def _delinearize(c: Converter, op: Any) -> list[SSAValue]:
    digits = [c.value(op.index)]
    for size in reversed(_inner_basis(c, op)):
        digits[:1] = _divmod(c, digits[0], size)
    return digits


@RULES.of("affine.linearize_index", in_bodies=True)
def _linearize(c: Converter, op: Any) -> SSAValue:
    basis, (total, *digits) = _inner_basis(c, op), map(c.value, op.digits)
    for digit, size in zip(digits, basis, strict=True):
        total = on_indices(c, arith.AddiOp, on_indices(c, arith.MuliOp, total, size), digit)
    return total


@RULES.of("builtin.unrealized_conversion_cast", in_bodies=True)
def _signedness(c: Converter, op: Operation) -> Value:
    """StableHLO's unsigned integers become signless so."""
    types = [scalar_type(value.type) for value in (*op.operands, *op.results)]
    is_pair = len(op.operands) == len(op.results) == 1 and not isinstance(c.values[op.operands[0]], View)
    if is_pair and not any(isinstance(type, AnyFloat) for type in types):
        source, to = map(element_type, types)
        is_alike = stated_shape(op.operands[0].type) == stated_shape(op.results[0].type)
        if is_alike and source.bits == to.bits and to is not BOOL and all(isinstance(t, IntegerType) for t in types):
            result = c.formulas.cast(c.tensor(op.operands[0]), to)
            is_whole = isinstance(op.results[0].type, TensorType)
            return c.tensors.stretched(result, c.sizes(op.operands[0])) if is_whole else result
    raise VerifyException("a kernel can only change the signedness of integers with this op")

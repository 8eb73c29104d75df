"""Constants and globals. A table becomes a buffer, and a splat takes no memory."""

from collections.abc import Iterator
from typing import Any, Final, cast

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import DenseIntOrFPElementsAttr, FloatAttr, IntegerAttr, SymbolRefAttr, TensorType, f64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.traits import SymbolTable
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects import pto_tensor
from ptoc.dialects.unread import UnreadOp
from ptoc.lowering.linalg.converter import Converter, Rules, Value
from ptoc.lowering.linalg.scalars import INDEX
from ptoc.lowering.linalg.tensors import Sizes, element_type, scalar_type, stated_shape

RULES: Final = Rules()

_MOST_LISTED: Final = 16
"""The elements of a smaller constant are also kept one by one: it may be a shape."""


def filled(c: Converter, number: float, type: Attribute, sizes: Sizes) -> SSAValue:
    """A tensor of rank 0 becomes a scalar, which may also be an f64."""
    element, scalar = element_type(type), scalar_type(type)
    if not sizes and scalar in (element.signless, INDEX, f64):
        return c.b.constant(number, scalar)
    if scalar == f64:
        return c.tensors.stretched(c.b.constant(number, f64), sizes)
    return c.tensors.full(number, element, sizes)


@RULES.of("arith.constant", in_bodies=True)
def _constant(c: Converter, op: arith.ConstantOp) -> SSAValue:
    if isinstance(op.value, IntegerAttr | FloatAttr):
        return filled(c, op.value.value.data, op.result.type, ())
    return _tensor(c, op.value)


@RULES.of("ub.poison", in_bodies=True)
def _poison(c: Converter, op: Operation) -> SSAValue:
    return filled(c, 0, op.results[0].type, c.result_sizes(op, ()))


def _tensor(c: Converter, value: Attribute | None) -> SSAValue:
    literal = cast(DenseIntOrFPElementsAttr[Any], value)
    if not isinstance(value, DenseIntOrFPElementsAttr) or literal.type.name != TensorType.name:
        raise VerifyException("expected a number, or a dense tensor")
    type, data, numbers = literal.get_element_type(), literal.data.data, cast(Iterator[float], literal.iter_values())
    if data[type.compile_time_size :] == data[: -type.compile_time_size]:  # by their bytes, since -0.0 == 0.0
        return filled(c, next(numbers, 0), type, literal.get_shape())
    result = c.memory.load(c.memory.whole(_table(c, literal)))
    if len(literal) <= _MOST_LISTED:
        c.elements[result] = [filled(c, number, type, ()) for number in numbers]
    return result


def _table(c: Converter, literal: DenseIntOrFPElementsAttr[Any]) -> SSAValue:
    type: Any = TensorType(element_type(literal.type, holding_doubles=False).ir, literal.get_shape())
    return c.b.pure(pto_tensor.ConstantOp(DenseIntOrFPElementsAttr(type, literal.data)))


@RULES.of("ml_program.global_load_const")
def _global_tensor(c: Converter, op: Any) -> SSAValue:
    definition = _definition(op, op.global_attr)
    if "is_mutable" in definition.properties:
        raise VerifyException("a kernel cannot use a mutable global; pass it as an argument")
    return _tensor(c, definition.properties.get("value"))


@RULES.of("memref.get_global", in_bodies=True)
def _global_memref(c: Converter, op: memref.GetGlobalOp) -> Value:
    definition = _definition(op, op.name_)
    value = definition.properties.get("initial_value")
    if not isinstance(value, DenseIntOrFPElementsAttr) or "constant" not in definition.properties:
        raise VerifyException("a kernel can only use a global that is constant; pass this one as an argument")
    literal = cast(DenseIntOrFPElementsAttr[Any], value)
    if literal.get_shape() != tuple(stated_shape(op.memref.type)):
        raise VerifyException(f"expected the type of the global, found {op.memref.type}")
    if len(literal.data.data) <= literal.get_element_type().compile_time_size:
        return c.memory.copy_of(_tensor(c, literal))
    return c.memory.whole(_table(c, literal))


def _definition(op: Operation, name: SymbolRefAttr) -> Operation:
    if (found := SymbolTable.lookup_symbol(op, name)) is None or isinstance(found, UnreadOp):
        raise VerifyException(f"ptoc could not read the global {name}")
    return found

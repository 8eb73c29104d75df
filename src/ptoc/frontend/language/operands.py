"""Turns what a kernel passes to a function into tensor values of the right type."""

from __future__ import annotations

import math
import numbers
from collections.abc import Sequence

import numpy as np
from xdsl.dialects import arith
from xdsl.dialects.builtin import IntegerType, f32, i64

from ptoc.dialects.elements import FUNCTIONS, Cast, Constant, ElementType, Function
from ptoc.dialects.elements.types import BF16, BOOL, F16, F32, I32, I64
from ptoc.dialects.pto_tensor import CarryOp, FullOp
from ptoc.frontend.language.constants import Element, element_type
from ptoc.frontend.language.precision import Formula, in_f32
from ptoc.frontend.language.symbolic import Deferred, Symbolic, SymbolicFloat, SymbolicScalar, as_number, size_at_hand
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.language.unusable import Unusable
from ptoc.frontend.tracing import algebra, elements
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.storage import Storage
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Shape, Value, applied, emitted
from ptoc.runtime.arguments import is_array


def storage_of(operand: object, what: str) -> Storage:
    if not isinstance(operand, Tensor):
        raise _wrong_kind(operand, f"{what} needs a tensor")
    return operand.storage


def value_of(operand: object, what: str) -> Value:
    return storage_of(operand, what).read()


def as_value(operand: object, element: ElementType, what: str) -> Value:
    """A tensor's value, whatever its type, or a number as one of type `element`."""
    if isinstance(operand, Tensor) and (operand.storage.element is element or not is_element(operand)):
        return operand.storage.read()
    return filled(operand, element, what)


def is_element(operand: object) -> bool:
    """Whether it is an integer that a subscript gave, or is computed from such. Like a number, it takes any type."""
    return isinstance(operand, Tensor) and operand.is_scalar and operand.storage.is_element


def is_absent(operand: object) -> bool:
    """PyPTO takes an empty tensor for an optional one that is not given."""
    return operand is None or (isinstance(operand, Tensor) and operand.is_empty())


def as_element(number: object) -> Tensor:
    """An integer as a tensor, which can be kept in memory."""
    result = Tensor.of(filled(number, I64, "this variable"))
    result.storage.is_element = True
    return result


def in_one_type(operands: Sequence[object]) -> list[object]:
    """`operands`, with each element that has another type than the tensors beside it as a number."""
    tensors = [x for x in operands if isinstance(x, Tensor)]
    others = [x for x in tensors if not is_element(x)]
    if len({x.storage.element for x in tensors}) < 2:
        return list(operands)
    if not others:
        return [as_element(x) if isinstance(x, Tensor) and x.storage.element is not I64 else x for x in operands]
    differing = {x for x in tensors if is_element(x) and x.storage.element is not others[0].storage.element}
    return [x.symbolic() if isinstance(x, Tensor) and x in differing else x for x in operands]


def _wrong_kind(operand: object, expectation: str) -> Exception:
    current_trace()
    if isinstance(operand, Unusable):
        operand.refuse()
    if is_array(operand):
        return error(f"{expectation}, but got an array that is not one of the kernel's arguments; pass it as one")
    return error(f"{expectation}, but got {type(operand).__name__}")


def plain_number(operand: object) -> float | None:
    """The Python number that a constant operand stands for."""
    if isinstance(operand, Element):
        element = element_type(operand.dtype)
        return Constant(_fitted(_number(operand.data, "Element"), element, "Element"), element).value
    if isinstance(operand, np.generic | np.ndarray) and np.ndim(operand) == 0:  # type: ignore
        operand = operand.item()  # type: ignore
    if isinstance(operand, numbers.Real):
        return int(operand) if isinstance(operand, numbers.Integral) else float(operand)
    return None


def _number(operand: object, what: str) -> float:
    if (number := plain_number(operand)) is None:
        raise _wrong_kind(operand, f"{what} needs a tensor or a number")
    return number


def _fitted(number: float, element: ElementType, what: str) -> float:
    if element.is_float:
        return number if isinstance(number, float) or abs(number) < 2**1000 else math.inf * (1 if number > 0 else -1)
    if isinstance(number, float) and not number.is_integer():
        raise error(f"{what} got the fraction {number} beside a tensor of {element}: cast the tensor to a float type")
    if not element.lowest <= number <= element.highest:
        raise error(f"{what} got {number}, which does not fit {element}: cast the tensor to a wider type")
    return int(number)


def fits(size: Size, element: ElementType) -> bool:
    """Whether `size` is a value of the integer type `element` each time that this call gets here.

    Where data decide that, the running kernel checks it.
    """
    trace = current_trace()
    message = f"a number that comes from data does not fit {element}: cast the tensor beside it to a wider type"
    excesses = [size - int(element.highest)] if element.bits < 64 else []
    excesses += [int(element.lowest) - size] if element.lowest > -(2**63) else []
    for excess in excesses:
        most = trace.facts.ceiling(excess)  # which spares going through every iteration
        is_bounded = most is not None and trace.holds(algebra.at_least(0, most))
        if not (is_bounded or trace.ensures(algebra.at_least(0, excess), message)):
            return False
    return True


def may_exceed_f16(operand: object) -> bool:
    """Whether `operand` is a finite number that f16 would turn into infinity or zero, or a symbolic one that may be."""
    if isinstance(operand, SymbolicScalar) and not isinstance(operand, Deferred):
        at_least, limit = current_trace().facts.at_least, int(F16.highest)
        return not (at_least(limit, operand.size) and at_least(operand.size, -limit))
    if (number := plain_number(operand)) is None:
        return isinstance(operand, Symbolic)
    return 0 < abs(number) < math.inf and abs(Constant(_fitted(number, F16, "f16"), F16).value) in (0, math.inf)


def beside_f16(operand: object, what: str) -> Tensor:
    """An operand of f16 arithmetic that is done in f32. A number is rounded to f16 if that can hold it."""
    if isinstance(operand, Tensor):
        return widened(operand, what)
    if not may_exceed_f16(operand):
        return Tensor.of(converted(filled(operand, F16, what), F32))
    number = Tensor.of(filled(operand, F32, what))
    if not isinstance(operand, Symbolic):
        return number
    rounded = widened(Tensor.of(converted(number.storage.read(), F16)), what)
    is_held = apply(FUNCTIONS["logical_and"], apply(FUNCTIONS["isfinite"], rounded), rounded != 0)
    return apply(FUNCTIONS["where"], is_held, rounded, number)


def is_float(operand: object) -> bool:
    return isinstance(operand, SymbolicFloat) or isinstance(plain_number(operand), float)


def is_fraction(operand: object) -> bool:
    number = plain_number(operand)
    return isinstance(operand, SymbolicFloat) or (isinstance(number, float) and not number.is_integer())


def filled(operand: object, element: ElementType, what: str, valid: Shape = ()) -> Value:
    """A tensor of `element` with the number `operand` in each place."""
    trace = current_trace()
    operand = as_number(operand)
    if isinstance(operand, SymbolicFloat) and not element.is_float:
        raise error(f"{what} got the fraction {operand} beside a tensor of {element}: cast it to a float type")
    if isinstance(operand, Deferred) and element.is_float:
        operand = in_f32(operand)
    if isinstance(operand, SymbolicScalar) and isinstance(operand.size, int):
        operand = operand.size
    if isinstance(operand, SymbolicScalar | Formula):
        return _symbolic(operand, element, what, valid)
    number = Constant(_fitted(_number(operand, what), element, what), element).value
    literal = trace.scope.builder().constant(number, element.signless)
    return emitted(FullOp(literal, element, trace.indices(valid)), valid, valid)


def _symbolic(operand: SymbolicScalar | Formula, element: ElementType, what: str, valid: Shape) -> Value:
    if isinstance(operand, Formula):
        function = FUNCTIONS[operand.function]
        pairs = zip(operand.operands, function.operand_types(F32), strict=True)
        value = applied(function, [filled(part, type, what) for part, type in pairs])
        value = applied(FUNCTIONS["mul"], [value, filled(1, F32, what, valid)]) if valid else value
        return converted(value, element)
    if element.is_integer and not fits(operand.size, element):
        raise error(f"{what} got {operand}, which does not always fit {element}: cast the tensor to a wider type")
    return _wrapped(operand.size, element, valid)


def _wrapped(size: Size, element: ElementType, valid: Shape = ()) -> Value:
    trace = current_trace()
    if element is BOOL:
        number = trace.condition(algebra.truth(size))
    else:
        index = trace.scope.builder().index(trace.index(size))
        number = trace.emit(arith.IndexCastOp(index, i64 if element.is_float else IntegerType(element.bits))).result
        number = trace.emit(arith.SIToFPOp(number, f32)).result if element.is_float else number
    exact = F32 if element.is_float else element
    return converted(emitted(FullOp(number, exact, trace.indices(valid)), valid, valid), element)


def converted(value: Value, element: ElementType) -> Value:
    return value if value.element is element else applied(Cast(element), [value])


def _carried(value: Value) -> Value:
    return emitted(CarryOp(value.ssa), value.shape, value.valid, value)


def widened(tensor: object, what: str) -> Tensor:
    """`tensor` in f32, for a composite to work in. A bf16 result that has not been rounded yet stays so."""
    value = value_of(tensor, what)
    is_carried = value.element is BF16
    return Tensor.of(_carried(value) if is_carried else converted(value, F32))


def narrowed(result: Tensor, like: Tensor) -> Tensor:
    """The f32 result of a composite in the type of its operand `like`, if that is a float type."""
    value, element = result.storage.read(), like.storage.element
    if element is BF16:
        return Tensor.of(_carried(value))
    return Tensor.of(converted(value, element)) if element.is_float else result


def common_element(operands: Sequence[object], what: str) -> ElementType:
    """The type of the tensors among `operands`, which numbers among them take."""
    types = [operand.storage.element for operand in in_one_type(operands) if isinstance(operand, Tensor)]
    if not types:
        raise _wrong_kind(operands[0], f"{what} needs a tensor")
    for other in types[1:]:
        if other is not types[0]:
            raise error(f"{what} got both {types[0]} and {other}: convert one to the other's type with ptoc.cast")
    return types[0]


def apply(function: Function, *operands: object, **flags: bool) -> Tensor:
    """An elementwise function of tensors and numbers."""
    name = function.name
    operands = (*operands[: function.conditions], *in_one_type(operands[function.conditions :]))
    element = common_element(operands[function.conditions :], name)
    if function.promotes_integers and not element.is_float and not all(isinstance(x, Tensor) for x in operands):
        for operand in filter(is_fraction, operands):
            filled(operand, element, name)  # refuses it
        operands, element = promoted(operands), F32
    conditions, values = operands[: function.conditions], operands[function.conditions :]
    if element is F16 and any(map(may_exceed_f16, values)):
        result = apply(function, *conditions, *(beside_f16(x, name) for x in values), **flags)
        return Tensor.of(converted(result.storage.read(), function.result_type(F16)))
    pairs = zip(operands, function.operand_types(element), strict=True)
    if element.is_float or not all(x.is_scalar for x in operands if isinstance(x, Tensor)):
        return Tensor.of(applied(function, [as_value(x, type, name) for x, type in pairs], **flags))
    result = Tensor.of(applied(function, [_as_scalar(x, type, name) for x, type in pairs], **flags))
    storage = result.storage
    storage.is_element = storage.element.is_integer and all(is_element(x) for x in values if isinstance(x, Tensor))
    if elements.follows(name, element):
        sizes = [elements.size_of(x.storage) if isinstance(x, Tensor) else size_at_hand(x) for x in operands]
        known = [size for size in sizes if size is not None]
        storage.number = elements.result_of(name, known) if len(known) == len(sizes) else None
    return result


def _as_scalar(operand: object, element: ElementType, what: str) -> Value:
    """An operand of arithmetic that may end up in an index, where a size from data need not fit an i32."""
    size = size_at_hand(operand)
    is_free = element is I32 and size is not None and current_trace().facts.depend_on_data(size)
    return _wrapped(size, element) if is_free and size is not None else as_value(operand, element, what)


def promoted(operands: Sequence[object]) -> tuple[object, ...]:
    """`operands`, with each tensor of integers cast to f32."""
    return tuple(
        Tensor.of(converted(x.storage.read(), F32)) if isinstance(x, Tensor) and not x.storage.element.is_float else x
        for x in operands
    )

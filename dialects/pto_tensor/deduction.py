"""The rules that give an op's result type. Each raises a `VerifyException` that says what it found."""

import math
from collections.abc import Sequence
from typing import cast

from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType, TensorType
from xdsl.ir import Attribute, SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.elements import ElementType, Function
from ptoc.dialects.elements.types import BOOL, F32
from ptoc.dialects.limits import MAX_RANK

Shape = tuple[int, ...]
"""Extents, with `DYNAMIC_INDEX` for one that is known only at run time."""

Index = int | SSAValue


def tensor_type(element: ElementType, shape: Sequence[int]) -> TensorType:
    check_shape(shape)
    return TensorType(element.ir, shape)


def static_shape(sizes: Sequence[Index]) -> Shape:
    return tuple(size if isinstance(size, int) else DYNAMIC_INDEX for size in sizes)


def shape_of(value: SSAValue) -> Shape:
    """The shape of a tensor or a buffer."""
    return _shaped(value.type).get_shape()


def element_of(value: SSAValue) -> ElementType:
    """The element type of a tensor or a buffer."""
    spelling = _shaped(value.type).get_element_type()
    if (element := ElementType.find(spelling)) is None:
        raise VerifyException(f"{spelling} is not an element type: expected {describe_types(frozenset(ElementType))}")
    return element


def _shaped(type: Attribute) -> TensorType | MemRefType:
    if not isinstance(type, TensorType | MemRefType):
        raise VerifyException(f"expected a tensor or a buffer, but got {type}")
    return cast(TensorType | MemRefType, type)


def check_kind(op: str, values: Sequence[SSAValue], kind: type[TensorType] | type[MemRefType]) -> None:
    for position, value in enumerate(values, 1):
        if not isinstance(value.type, kind):
            raise VerifyException(f"{op} needs a {kind.name} as operand {position}, but got {value.type}")


def check_shape(shape: Sequence[int]) -> None:
    if len(shape) > MAX_RANK:
        raise VerifyException(f"a tensor has at most {MAX_RANK} axes, but {describe_shape(shape)} has {len(shape)}")
    known = [extent for extent in shape if extent != DYNAMIC_INDEX]
    if any(extent < 0 for extent in known):
        raise VerifyException(f"the shape {describe_shape(shape)} has a negative extent")
    if math.prod(known) >= 2**63:
        raise VerifyException(f"the shape {describe_shape(shape)} has more elements than a 64-bit index can count")


def check_axis(op: str, axis: int, rank: int) -> None:
    if not 0 <= axis < rank:
        raise VerifyException(f"{op} got axis {axis}, but its operand has rank {rank}")


def describe_shape(shape: Sequence[int]) -> str:
    return f"[{', '.join('?' if extent == DYNAMIC_INDEX else str(extent) for extent in shape)}]"


def describe_types(types: frozenset[ElementType]) -> str:
    return ", ".join(str(type) for type in ElementType if type in types)


def may_agree(first: int, second: int) -> bool:
    return first == second or DYNAMIC_INDEX in (first, second)


def broadcast_shapes(op: str, shapes: Sequence[Shape]) -> Shape:
    """NumPy's rule, where only a static 1 stretches. An axis is dynamic if it is in any operand."""
    result: list[int] = []
    for axis in range(-max(map(len, shapes)), 0):
        extents = {shape[axis] for shape in shapes if len(shape) >= -axis} - {1}
        if len(extents - {DYNAMIC_INDEX}) > 1:
            raise VerifyException(f"{op} cannot broadcast the shapes {' and '.join(map(describe_shape, shapes))}")
        result.append(DYNAMIC_INDEX if DYNAMIC_INDEX in extents else max(extents, default=1))
    return tuple(result)


def check_stretches(op: str, source: Shape, target: Shape) -> None:
    pairs = zip(reversed(source), reversed(target), strict=False)
    if len(source) > len(target) or not all(have == 1 or may_agree(have, want) for have, want in pairs):
        raise VerifyException(f"{op} cannot broadcast the shape {describe_shape(source)} to {describe_shape(target)}")


def working_type(function: Function, operands: Sequence[ElementType]) -> ElementType:
    """The type in which `function` computes, given the element types of its operands."""
    if len(operands) != function.arity:
        expected = f"{function.arity} operand{'s' * (function.arity != 1)}"
        raise VerifyException(f"{function.name} takes exactly {expected}, but got {len(operands)}")
    for condition in operands[: function.conditions]:
        if condition is not BOOL:
            raise VerifyException(f"{function.name} needs a bool condition, but got {condition}")
    element, *others = operands[function.conditions :]
    for other in others:
        if other is not element:
            raise VerifyException(f"{function.name} got both {element} and {other}: cast one to the other's type")
    if function.promotes_integers and not element.is_float:
        return F32
    if element not in function.types:
        raise VerifyException(f"{function.name} does not take {element}: it takes {describe_types(function.types)}")
    return element

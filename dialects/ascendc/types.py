"""The types of Ascend C's handles to memory."""

from dataclasses import dataclass
from functools import cache
from typing import Self

from xdsl.ir import Attribute, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.elements import ElementType


@dataclass(frozen=True)
class MemoryType(ParametrizedAttribute, TypeAttribute):
    element_type: Attribute

    @classmethod
    @cache
    def of(cls, element: ElementType) -> Self:
        return cls.new([element.ir])

    @property
    def element(self) -> ElementType:
        return ElementType.of(self.element_type)

    def verify(self) -> None:
        if ElementType.find(self.element_type) in (None, ElementType.BOOL):
            raise VerifyException(f"expected f32, f16, bf16 or an 8- to 64-bit integer, found {self.element_type}")


@irdl_attr_definition
class PointerType(MemoryType):
    """`__gm__ T*`, as a kernel receives it."""

    name = "ascendc.pointer"


@irdl_attr_definition
class GlobalTensorType(MemoryType):
    """`GlobalTensor<T>`: a place in global memory."""

    name = "ascendc.global"


@irdl_attr_definition
class LocalTensorType(MemoryType):
    """`LocalTensor<T>`: a range of one of the core's memories. It has no rows; calls bring their own strides."""

    name = "ascendc.local"


@irdl_attr_definition
class VariableType(ParametrizedAttribute, TypeAttribute):
    """A reference to an index that can be assigned."""

    name = "ascendc.variable"


def element_of(tensor: SSAValue) -> ElementType:
    if not isinstance(type := tensor.type, MemoryType):
        raise VerifyException(f"expected a tensor, found {type}")
    return type.element

"""Ops that make tensors, and the scalar pipe's access to them."""

from xdsl.dialects.builtin import IndexType, IntegerType, StringAttr
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, operand_def, opt_prop_def, result_def, traits_def
from xdsl.traits import MemoryReadEffect, Pure
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.ascendc.limits import check_range
from ptoc.dialects.ascendc.types import GlobalTensorType, LocalTensorType, PointerType, VariableType, element_of
from ptoc.dialects.building import constant_of
from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto.hardware import BLOCK_BYTES, Space, core_of, memory_of


@irdl_op_definition
class LocalTensorOp(IRDLOperation):
    """`size` elements of the unified buffer, or of the memory that `space` names, from the byte `address`."""

    name = "ascendc.local_tensor"

    address = operand_def(IntegerType | IndexType)
    size = operand_def(IndexType)
    result = result_def(LocalTensorType)
    space = opt_prop_def(StringAttr)
    traits = traits_def(Pure())
    assembly_format = "$address `,` $size (`in` $space^)? attr-dict `:` type($address) `->` type($result)"

    def __init__(self, address: SSAValue, size: SSAValue, element: ElementType, space: Space = Space.VEC) -> None:
        properties = {"space": None if space is Space.VEC else StringAttr(space)}
        super().__init__(operands=[address, size], result_types=[LocalTensorType.of(element)], properties=properties)

    @property
    def memory(self) -> Space:
        name = Space.VEC if self.space is None else self.space.data
        if name not in core_of(self).spaces - {Space.GM}:
            raise VerifyException(f"this core has no {name} memory")
        return Space(name)

    def verify_(self) -> None:
        capacity, element = memory_of(self, self.memory).size, self.result.type.element
        address, size = constant_of(self.address) or 0, constant_of(self.size) or 0
        check_range("an address", address, 0, capacity)
        check_range("a size", self.size, 1, (capacity - address) // element.size)
        if address % BLOCK_BYTES or size * element.size % BLOCK_BYTES:
            raise VerifyException(
                f"expected whole blocks of {BLOCK_BYTES} bytes, found {size} x {element} at {address}"
            )


@irdl_op_definition
class GlobalTensorOp(IRDLOperation):
    """The global memory at a pointer."""

    name = "ascendc.global_tensor"

    pointer = operand_def(PointerType)
    result = result_def(GlobalTensorType)
    traits = traits_def(Pure())
    assembly_format = "$pointer attr-dict `:` type($pointer) `->` type($result)"

    def __init__(self, pointer: SSAValue) -> None:
        super().__init__(operands=[pointer], result_types=[GlobalTensorType.of(element_of(pointer))])

    def verify_(self) -> None:
        check_element(self.result, element_of(self.pointer))


@irdl_op_definition
class GlobalCastOp(IRDLOperation):
    """The same global memory as elements of another type."""

    name = "ascendc.global_cast"

    tensor = operand_def(GlobalTensorType)
    result = result_def(GlobalTensorType)
    traits = traits_def(Pure())
    assembly_format = "$tensor attr-dict `:` type($tensor) `->` type($result)"

    def __init__(self, tensor: SSAValue, element: ElementType) -> None:
        super().__init__(operands=[tensor], result_types=[GlobalTensorType.of(element)])


@irdl_op_definition
class OffsetOp(IRDLOperation):
    """`tensor[offset]`: the same tensor, starting some elements further on."""

    name = "ascendc.offset"

    tensor = operand_def(LocalTensorType | GlobalTensorType)
    offset = operand_def(IndexType)
    result = result_def()
    traits = traits_def(Pure())
    assembly_format = "$tensor `[` $offset `]` attr-dict `:` type($tensor) `->` type($result)"

    def __init__(self, tensor: SSAValue, offset: SSAValue) -> None:
        super().__init__(operands=[tensor, offset], result_types=[tensor.type])

    def verify_(self) -> None:
        _check_type(self.result, self.tensor.type)


@irdl_op_definition
class ReinterpretCastOp(IRDLOperation):
    """The same bytes as elements of another type."""

    name = "ascendc.reinterpret_cast"

    tensor = operand_def(LocalTensorType)
    result = result_def(LocalTensorType)
    traits = traits_def(Pure())
    assembly_format = "$tensor attr-dict `:` type($tensor) `->` type($result)"

    def __init__(self, tensor: SSAValue, element: ElementType) -> None:
        super().__init__(operands=[tensor], result_types=[LocalTensorType.of(element)])


@irdl_op_definition
class GetValueOp(IRDLOperation):
    """Reads one element. From global memory it reads through a cache that copies do not update."""

    name = "ascendc.get_value"

    tensor = operand_def(LocalTensorType | GlobalTensorType)
    offset = operand_def(IndexType)
    result = result_def()
    assembly_format = "$tensor `[` $offset `]` attr-dict `:` type($tensor) `->` type($result)"

    def __init__(self, tensor: SSAValue, offset: SSAValue) -> None:
        super().__init__(operands=[tensor, offset], result_types=[element_of(tensor).signless])

    def verify_(self) -> None:
        _check_type(self.result, element_of(self.tensor).signless)


@irdl_op_definition
class SetValueOp(IRDLOperation):
    """Writes one element. In global memory that is only for scratch: cores that share a cache line lose writes."""

    name = "ascendc.set_value"

    tensor = operand_def(LocalTensorType | GlobalTensorType)
    offset = operand_def(IndexType)
    value = operand_def()
    assembly_format = "$tensor `[` $offset `]` `,` $value attr-dict `:` type($tensor) `,` type($value)"

    def __init__(self, tensor: SSAValue, offset: SSAValue, value: SSAValue) -> None:
        super().__init__(operands=[tensor, offset, value])

    def verify_(self) -> None:
        _check_type(self.value, element_of(self.tensor).signless)


@irdl_op_definition
class InvalidateCacheOp(IRDLOperation):
    """Drops the line of the scalar cache that holds the tensor's first element."""

    name = "ascendc.invalidate_cache"

    tensor = operand_def(GlobalTensorType)
    assembly_format = "$tensor attr-dict `:` type($tensor)"

    def __init__(self, tensor: SSAValue) -> None:
        super().__init__(operands=[tensor])


@irdl_op_definition
class BypassL2Op(IRDLOperation):
    """Later copies from this tensor, and from those that are taken from it, leave nothing in L2."""

    name = "ascendc.bypass_l2"

    tensor = operand_def(GlobalTensorType)
    assembly_format = "$tensor attr-dict `:` type($tensor)"

    def __init__(self, tensor: SSAValue) -> None:
        super().__init__(operands=[tensor])


@irdl_op_definition
class VariableOp(IRDLOperation):
    """A new variable, for a valid extent that changes in place."""

    name = "ascendc.variable"

    result = result_def(VariableType)
    traits = traits_def(Pure())
    assembly_format = "attr-dict"

    def __init__(self) -> None:
        super().__init__(result_types=[VariableType()])


@irdl_op_definition
class ReadOp(IRDLOperation):
    """The value that a variable has now."""

    name = "ascendc.read"

    variable = operand_def(VariableType)
    result = result_def(IndexType)
    traits = traits_def(MemoryReadEffect())
    assembly_format = "$variable attr-dict"

    def __init__(self, variable: SSAValue) -> None:
        super().__init__(operands=[variable], result_types=[IndexType()])


@irdl_op_definition
class AssignOp(IRDLOperation):
    """Changes a variable."""

    name = "ascendc.assign"

    variable = operand_def(VariableType)
    value = operand_def(IndexType)
    assembly_format = "$variable `,` $value attr-dict"

    def __init__(self, variable: SSAValue, value: SSAValue) -> None:
        super().__init__(operands=[variable, value])


def check_element(tensor: SSAValue, element: ElementType) -> None:
    if (found := element_of(tensor)) is not element:
        raise VerifyException(f"expected elements of type {element}, found {found}")


def check_aligned(tensor: SSAValue, unit: int = BLOCK_BYTES) -> None:
    """Checks that a local tensor starts on a multiple of `unit` bytes, if constant offsets are all that lead to it."""
    start = 0
    while isinstance(op := tensor.owner, OffsetOp | ReinterpretCastOp):
        if isinstance(op, OffsetOp):
            if (offset := constant_of(op.offset)) is None:
                return
            start += offset * element_of(tensor).size
        tensor = op.tensor
    if start % unit:
        boundary = "a block" if unit == BLOCK_BYTES else f"a group of {unit} bytes"
        raise VerifyException(f"expected an operand that starts on {boundary}, found one {start % unit} bytes into it")


def _check_type(value: SSAValue, expected: Attribute) -> None:
    if value.type != expected:
        raise VerifyException(f"expected a value of type {expected}, found {value.type}")

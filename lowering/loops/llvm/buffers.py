"""Memrefs as an address with sizes and strides, and the ops that make one from another."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeGuard

from xdsl.dialects import memref
from xdsl.dialects.builtin import DYNAMIC_INDEX, MemRefType
from xdsl.ir import Attribute, Operation

from ptoc.dialects.locations import error_at
from ptoc.llvm_text import I1, I8, I64, PTR, Function, Type, Value
from ptoc.lowering.loops.llvm.arithmetic import scalar_type


@dataclass(frozen=True)
class MemRefDescriptor:
    """Element `i` of a memref is `offset + sum(i * strides)` elements past `base`."""

    base: Value
    element: Type
    offset: Value
    sizes: Sequence[Value]
    strides: Sequence[Value]
    streams: Value | None = None
    """Whether stores should bypass the cache, if that may be so."""

    def address(self, indices: Sequence[Value]) -> Value:
        return self.base.offset(self.position(indices), self.element)

    def position(self, indices: Sequence[Value]) -> Value:
        return sum((index * stride for index, stride in zip(indices, self.strides, strict=True)), self.offset)


def is_memref(type: Attribute) -> TypeGuard[MemRefType]:
    return isinstance(type, MemRefType)


def stored_type(type: MemRefType, user: Operation) -> Type:
    """An i1 takes a byte."""
    element = scalar_type(type.element_type, user)
    return I8 if element == I1 else element


def dense(base: Value, element: Type, sizes: Sequence[Value]) -> MemRefDescriptor:
    """A row-major buffer."""
    strides: list[Value] = []
    stride = base.code.index(1)
    for size in reversed(sizes):
        strides.insert(0, stride)
        stride = stride * size
    return MemRefDescriptor(base, element, base.code.index(0), sizes, strides)


def _layout(type: MemRefType, user: Operation) -> list[int | None]:
    """The offset, sizes and strides that a type fixes."""
    strides = type.get_strides()
    if strides is None:
        raise error_at(user, f"the cpu target needs a strided layout, but found {type}")
    return [type.get_offset(), *(None if size == DYNAMIC_INDEX else size for size in type.get_shape()), *strides]


def part_types(type: MemRefType, user: Operation) -> list[Type]:
    """The scalars that a memref is passed as: its base, and whatever its type leaves open."""
    return [PTR, *[I64] * _layout(type, user).count(None)]


def parts(buffer: MemRefDescriptor, type: MemRefType, user: Operation) -> list[Value]:
    values = zip([buffer.offset, *buffer.sizes, *buffer.strides], _layout(type, user), strict=True)
    return [buffer.base, *(value for value, fixed in values if fixed is None)]


def from_parts(values: Iterator[Value], type: MemRefType, user: Operation) -> MemRefDescriptor:
    base = next(values)
    offset, *rest = (next(values) if fixed is None else base.code.index(fixed) for fixed in _layout(type, user))
    rank = type.get_num_dims()
    return MemRefDescriptor(base, stored_type(type, user), offset, rest[:rank], rest[rank:])


def _mixed(code: Function, static: Sequence[int], dynamic: Iterator[Value]) -> list[Value]:
    return [next(dynamic) if number == DYNAMIC_INDEX else code.index(number) for number in static]


VIEW_OPS = (memref.CastOp, memref.ViewOp, memref.ReinterpretCastOp, memref.SubviewOp)


def view(op: Operation, source: MemRefDescriptor, operands: Sequence[Value]) -> MemRefDescriptor:
    """The result of one of `VIEW_OPS`, given its other operands."""
    code, dynamic, type = source.base.code, iter(operands), op.results[0].type
    assert is_memref(type)
    if isinstance(op, memref.ViewOp):
        base = source.address([next(dynamic)])
        return dense(base, stored_type(type, op), _mixed(code, type.get_shape(), dynamic))
    if not isinstance(op, memref.ReinterpretCastOp | memref.SubviewOp):
        return source
    offsets, sizes, strides = (
        _mixed(code, static.get_values(), dynamic) for static in (op.static_offsets, op.static_sizes, op.static_strides)
    )
    if isinstance(op, memref.ReinterpretCastOp):
        return replace(source, offset=offsets[0], sizes=sizes, strides=strides)
    kept = _kept_axes(op.static_sizes.get_values(), type.get_shape())
    return replace(
        source,
        offset=source.position(offsets),
        sizes=[sizes[axis] for axis in kept],
        strides=[source.strides[axis] * strides[axis] for axis in kept],
    )


def _kept_axes(sizes: Sequence[int], shape: Sequence[int]) -> list[int]:
    """A subview may drop axes of size 1."""
    kept: list[int] = []
    for axis, size in enumerate(sizes):
        if len(kept) < len(shape) and size == shape[len(kept)]:
            kept.append(axis)
    return kept

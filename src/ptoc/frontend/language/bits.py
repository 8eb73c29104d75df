"""Reads the bytes of a tensor as another type, in little-endian order."""

from functools import reduce

from ptoc.dialects.elements import FUNCTIONS, ElementType
from ptoc.dialects.elements.types import BOOL, U8
from ptoc.dialects.pto_tensor import BitcastOp
from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.constants import DataType, element_type
from ptoc.frontend.language.interleaving import interleaved, strided
from ptoc.frontend.language.operands import converted, filled, value_of
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import product
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Value, applied, emitted

__all__ = ["pack", "unpack"]


@builtin(self="input")
def pack(input: Tensor) -> Tensor:
    """All the bytes of the valid elements, as u8 along one axis."""
    return Tensor.of(reinterpreted(_flat(value_of(input, "pack")), U8, "pack"))


@builtin(self="input", dstDataType="dtype")
def unpack(input: Tensor, dtype: DataType) -> Tensor:
    """The elements of `dtype` that the bytes of `input` make up, along one axis."""
    return Tensor.of(reinterpreted(_flat(value_of(input, "unpack")), element_type(dtype), "unpack"))


def _flat(value: Value) -> Value:
    return value.reshaped([product(value.shape)], [product(value.valid)])


def reinterpreted(value: Value, to: ElementType, what: str) -> Value:
    """The last axis grows or shrinks by the ratio of the two widths."""
    source = value.element
    if source.size == to.size:
        return _bitcast(value, to)
    if not value.shape:
        raise error(f"{what} cannot read {source} as {to} in a tensor of rank 0; give it an axis with x[None]")
    bits, word = _bitcast(value, _unsigned(source)), _unsigned(to)
    return _bitcast(_split(bits, word) if to.size < source.size else _joined(bits, word, what, f"{source} as {to}"), to)


def _split(bits: Value, narrow: ElementType) -> Value:
    shifts = range(0, bits.element.bits, narrow.bits)
    return interleaved([converted(_shifted("bitwise_right_shift", bits, shift), narrow) for shift in shifts])


def _joined(bits: Value, wide: ElementType, what: str, types: str) -> Value:
    """In a tile, an element is valid only if all its bytes are."""
    trace, count = current_trace(), wide.size // bits.element.size
    if not trace.agree(algebra.remainder(bits.sizes[-1], count), 0):
        shape = trace.describe(bits.sizes)
        raise error(f"{what} cannot read {types} in the shape {shape}: the last size must be a multiple of {count}")
    size, extent = (algebra.quotient(sizes[-1], count) for sizes in (bits.shape, bits.valid))
    parts = [converted(strided(bits, n, count, size, extent), wide) for n in range(count)]
    placed = [_shifted("bitwise_left_shift", part, n * bits.element.bits) for n, part in enumerate(parts)]
    return reduce(lambda a, b: applied(FUNCTIONS["bitwise_or"], [a, b]), placed)


def _shifted(function: str, bits: Value, count: int) -> Value:
    return applied(FUNCTIONS[function], [bits, filled(count, bits.element, function)]) if count else bits


def _unsigned(element: ElementType) -> ElementType:
    return ElementType.integer(8 * element.size, signed=False)


def _bitcast(value: Value, to: ElementType) -> Value:
    if value.element is to or BOOL in (value.element, to):  # a bool is the byte 0 or 1, and any other byte is true
        return converted(value, to)
    return emitted(BitcastOp(to, value.ssa), value.shape, value.valid, value)

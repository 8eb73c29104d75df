"""Finds the epilogues that the cube does by itself, in its store from `acc`, with the very same values."""

import struct
from typing import Final, NamedTuple

from ptoc.dialects.elements import Cast, ElementType, RoundMode
from ptoc.dialects.elements.arithmetic import Relu
from ptoc.dialects.elements.primitives import Add, Convert, Mul
from ptoc.dialects.elements.requantisation import SCALE_MASK, needs_word, quantisation_word
from ptoc.dialects.elements.types import F16, F32, I8, I32
from ptoc.lowering.tiling.axes import ascends
from ptoc.lowering.tiling.cube.frames import Frame, Matrix
from ptoc.lowering.tiling.fusion import Write
from ptoc.lowering.tiling.graph import Map, Product, Read, Scalar, TileNode

_LARGEST_TERM: Final = I8.lowest**2


class DirectStore(NamedTuple):
    product: Product
    to: Matrix
    has_relu: bool
    bias: Matrix | None
    word: int | None
    """Of its quantisation."""


def direct_store(write: Write, frame: Frame) -> DirectStore | None:
    """Relu and one rounding give the same in either order. Only integer sums stay the same if a bias starts them."""
    to, stored, has_relu, bias = Matrix(write.access, frame.rows, frame.columns), write.value.type, False, None
    node, scale = _unscaled(write.value)
    while isinstance(node, Map) and (isinstance(node.function, Relu) or _rounds_at_most_to(node, stored)):
        node, has_relu = node.operands[0], has_relu or isinstance(node.function, Relu)
    if isinstance(node, Map) and isinstance(node.function, Add) and node.type.is_integer:
        node, row = sorted(node.operands, key=lambda operand: not isinstance(operand, Product))
        if not isinstance(row, Read) or frame.rows in row.axes:
            return None
        if not (bias := Matrix(row.access, None, frame.columns)).has_whole_rows:
            return None
    if not isinstance(node, Product) or not to.has_whole_rows or not all(x is None or ascends(x) for x in to.strides):
        return None
    if scale is None:
        return None if needs_word(node.type, stored) else DirectStore(node, to, has_relu, bias, None)
    # The store saturates f16, where a cast overflows.
    if stored is F16 and (bias is not None or abs(scale) * _LARGEST_TERM * node.axis.extent.high > F16.highest):
        return None
    return DirectStore(node, to, has_relu, bias, quantisation_word(scale, signed=stored is I8))


def _unscaled(node: TileNode) -> tuple[TileNode, float | None]:
    """What a quantisation is applied to, and its scale. Or else `node` itself."""
    is_quantised = isinstance(node, Map) and (
        node.function == Cast(I8, RoundMode.RINT, saturate=True) or (node.type is F16 and _rounds_at_most_to(node, F16))
    )
    if not is_quantised or not isinstance(scaled := node.operands[0], Map) or not isinstance(scaled.function, Mul):
        return node, None
    sums, scale = sorted(scaled.operands, key=lambda operand: isinstance(operand, Scalar))
    if not isinstance(scale, Scalar) or scale.type is not F32 or not isinstance(scale.value, float):
        return node, None
    if isinstance(sums, Map) and sums.function == Cast(F32) and sums.operands[0].type is I32:
        sums = sums.operands[0]
    is_exact = not struct.unpack("i", struct.pack("f", scale.value))[0] & ~SCALE_MASK
    return (sums, scale.value) if is_exact and (node.type is I8 or sums.type is I32) else (node, None)


def _rounds_at_most_to(node: Map, stored: ElementType) -> bool:
    """Whether it converts between floats as the store would, or keeps the value."""
    function, source = node.function, node.operands[0].type
    is_plain = function in (Convert(node.type), Cast(node.type), Cast(node.type, RoundMode.RINT))
    return (
        is_plain and source.is_float and source is not node.type and node.type.is_float and node.type in (stored, F32)
    )

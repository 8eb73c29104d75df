"""What sorts and arg reductions share: an order on all values of a type."""

import math
from abc import abstractmethod
from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import SSAValue
from xdsl.irdl import opt_attr_def

from ptoc.dialects.building import Index
from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.irregular import IrregularOp
from ptoc.dialects.pto.types import tile_of


class OrderingOp(IrregularOp):
    """Orders scores. No manual says how a chip's instructions for that treat a NaN, or a tie of -0 and +0."""

    guarded = opt_attr_def(UnitAttr, attr_name="pto.guarded")
    """Scheduling has seen to it that no score is a NaN or -0, and that the sizes suit the chip's instruction."""

    @property
    @abstractmethod
    def scores(self) -> Sequence[SSAValue]:
        """The tiles that hold what is compared."""


def as_bits(b: TileBuilder, tile: SSAValue) -> SSAValue:
    """All of `tile`, as signed integers of the same size."""
    return b.bitcast(tile, ElementType.integer(tile_of(tile).element.bits))


def order_key(b: TileBuilder, bits: SSAValue, element: ElementType, *, nan_is_least: bool = False) -> Index:
    """A signed number of the same width that orders as the value does. All NaNs are equal, as are both zeros."""
    if element.is_signed:
        return b.as_index(bits)
    sign = 1 << (element.bits - 1)
    if element.is_integer:
        return b.as_index(b.insert(arith.XOrIOp(bits, b.constant(-sign, bits.type))).result)
    number, beyond = b.as_index(bits), element.encoded(math.inf) + 1
    magnitude = b.insert(arith.AndIOp(b.index(number), b.index(sign - 1))).result
    key = b.select(b.compare("slt", number, 0), b.sub(0, magnitude), magnitude)
    return b.select(b.compare("slt", magnitude, beyond), key, -beyond if nan_is_least else beyond)

"""Ops that find where each row, or each column, has its largest or its smallest element."""

from collections.abc import Sequence
from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition

from ptoc.dialects.building import Index, Predicate
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.expectations import exceeds, mismatch, spell
from ptoc.dialects.pto.ordering import OrderingOp, as_bits, order_key
from ptoc.dialects.pto.types import tile_of


class ArgReductionOp(OrderingOp):
    """Gives the first position of what `trowmax` or its kin gives, and so that of the first NaN if there is one.

    -0 equals +0. A line with no valid elements gives 0.
    """

    FORM: ClassVar = (Access.ELEMENT, Access.SCRATCH)
    OUT_FORM: ClassVar = (Access.ELEMENT,)
    AXIS: ClassVar[int]
    """The axis that disappears."""
    FINDS_LARGEST: ClassVar[bool]

    @property
    def source(self) -> SSAValue:
        return self.ins[0]

    @property
    def scores(self) -> Sequence[SSAValue]:
        return (self.source,)

    def verify_(self) -> None:
        super().verify_()
        source, dst, kept = tile_of(self.source), tile_of(self.dst), 1 - self.AXIS
        if not dst.element.is_integer or dst.element.bits < 32:
            raise mismatch("a dst of 32-bit or 64-bit integers", dst.element)
        if exceeds(source.valid[kept], dst.shape[kept]):
            raise mismatch(f"a dst with room for {source.valid[kept]} positions", spell(dst.shape))

    def lines(self, b: TileBuilder) -> Index:
        """How many positions the op writes."""
        source, dst = b.valid_shape(self.source), b.valid_shape(self.dst)
        count = b.minimum(source[1 - self.AXIS], dst[1 - self.AXIS])
        return b.select(b.compare("sgt", dst[self.AXIS], 0), count, 0)

    def expand(self, b: TileBuilder) -> None:
        element, bits = tile_of(self.source).element, as_bits(b, self.source)
        length, (beats, worst) = b.valid_shape(self.source)[self.AXIS], _CONTESTS[self.FINDS_LARGEST]
        with b.loop(0, self.lines(b)) as line:

            def place(along: Index) -> tuple[Index, Index]:
                return (line, along) if self.AXIS == 1 else (along, line)

            def step(at: SSAValue, best: Index, position: Index) -> list[Index]:
                key = order_key(b, b.get(bits, *place(at)), element, nan_is_least=not self.FINDS_LARGEST)
                wins = b.compare(beats, key, best)
                return [b.select(wins, key, best), b.select(wins, at, position)]

            _, found = b.fold(0, length, [worst, 0], step)
            b.set_index(self.dst, *place(0), found)


_CONTESTS: dict[bool, tuple[Predicate, int]] = {True: ("sgt", -(1 << 63)), False: ("slt", (1 << 63) - 1)}


@irdl_op_definition
class TRowArgMaxOp(ArgReductionOp):
    """dst[i, 0] is the column of the maximum of row i."""

    name = "pto.trowargmax"
    AXIS: ClassVar = 1
    FINDS_LARGEST: ClassVar = True


@irdl_op_definition
class TRowArgMinOp(ArgReductionOp):
    """dst[i, 0] is the column of the minimum of row i."""

    name = "pto.trowargmin"
    AXIS: ClassVar = 1
    FINDS_LARGEST: ClassVar = False


@irdl_op_definition
class TColArgMaxOp(ArgReductionOp):
    """dst[0, j] is the row of the maximum of column j."""

    name = "pto.tcolargmax"
    AXIS: ClassVar = 0
    FINDS_LARGEST: ClassVar = True


@irdl_op_definition
class TColArgMinOp(ArgReductionOp):
    """dst[0, j] is the row of the minimum of column j."""

    name = "pto.tcolargmin"
    AXIS: ClassVar = 0
    FINDS_LARGEST: ClassVar = False

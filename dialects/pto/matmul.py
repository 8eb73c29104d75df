"""The cube core's matrix products."""

from typing import ClassVar, Final

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, opt_attr_def

from ptoc.dialects.elements.types import SUM_TYPES
from ptoc.dialects.pto.attributes import AccPhaseAttr, Phase, Pipe
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.cube_copies import CubeOp
from ptoc.dialects.pto.expectations import called, expect_element, mismatch
from ptoc.dialects.pto.handles import N
from ptoc.dialects.pto.hardware import BOX_ROWS, Space
from ptoc.dialects.pto.types import tile_of

NOT_IN_PLACE: Final = "can only add to what is in its destination, but its first operand has another address"
_LEAST_ORDERED_BOXES: Final = 10


def is_ordered_by_hardware(m: int, n: int) -> bool:
    """Whether products of this size into one accumulator follow each other without a barrier."""
    return (m // BOX_ROWS) * (n // BOX_ROWS) >= _LEAST_ORDERED_BOXES


class MatmulOp(CubeOp):
    """dst[i, j] = start + the sum of left[i, p] * right[p, j], in any order. The rest of dst's last boxes is undefined.

    m and k are left's valid shape, and n is right's valid columns. The valid shape of dst plays no part.
    """

    FORM: ClassVar = (Access.ELEMENT, Access.ANY)
    ACCUMULATES: ClassVar[bool] = False
    """The first operand is the start, and has to have dst's address: a chip can only add to what is in dst."""
    IS_GEMV: ClassVar[bool] = False
    """m is 1, left is a plain row, and k is right's valid rows."""

    acc_phase = opt_attr_def(AccPhaseAttr, attr_name="accPhase")

    @property
    def pipe(self) -> Pipe:
        return Pipe.M

    @property
    def left(self) -> SSAValue:
        return self.ins[self.ACCUMULATES]

    @property
    def right(self) -> SSAValue:
        return self.ins[self.ACCUMULATES + 1]

    @property
    def bias(self) -> SSAValue | None:
        """A row that is the start of every row."""
        return self.ins[-1] if self.FORM[-1] is Access.PER_COLUMN else None

    @property
    def phase(self) -> Phase:
        return Phase.NONE if self.acc_phase is None else self.acc_phase.data

    @property
    def rewrites_dst(self) -> bool:
        sizes = self.sizes(tile_of(self.left).valid, tile_of(self.right).valid)
        return all(size is not None and size > 0 for size in sizes)

    def sizes(self, left: tuple[N, N], right: tuple[N, N]) -> tuple[N | int, N, N]:
        """m, k and n, given the valid shapes of the two factors."""
        return (1, *right) if self.IS_GEMV else (*left, right[1])

    def verify_(self) -> None:
        super().verify_()
        sums = [self.dst, *self.ins[: self.ACCUMULATES]]
        places = [(self.left, Space.LEFT), (self.right, Space.RIGHT), *((tile, Space.ACC) for tile in sums)]
        if self.bias is not None:
            sums.append(self.bias)
            places.append((self.bias, Space.BIAS))
        for tile, space in places:
            if (found := tile_of(tile).space) is not space:
                raise mismatch(f"{called(tile, 'an operand')} to be in {space}", found)
        if (element := tile_of(self.left).element) not in SUM_TYPES:
            raise mismatch(f"factors of type {', '.join(map(str, SUM_TYPES))}", element)
        expect_element(self.right, element)
        for tile in sums:
            expect_element(tile, SUM_TYPES[element], "an operand")


@irdl_op_definition
class TMatmulOp(MatmulOp):
    """left @ right."""

    name = "pto.tmatmul"


@irdl_op_definition
class TMatmulAccOp(MatmulOp):
    """c + left @ right."""

    name = "pto.tmatmul.acc"
    FORM: ClassVar = (Access.ANY, Access.ELEMENT, Access.ANY)
    ACCUMULATES: ClassVar = True


@irdl_op_definition
class TMatmulBiasOp(MatmulOp):
    """left @ right + bias."""

    name = "pto.tmatmul.bias"
    FORM: ClassVar = (Access.ELEMENT, Access.ANY, Access.PER_COLUMN)


@irdl_op_definition
class TGemvOp(MatmulOp):
    """left @ right, for one row."""

    name = "pto.tgemv"
    IS_GEMV: ClassVar = True


@irdl_op_definition
class TGemvAccOp(MatmulOp):
    """c + left @ right, for one row."""

    name = "pto.tgemv.acc"
    FORM: ClassVar = TMatmulAccOp.FORM
    ACCUMULATES: ClassVar = True
    IS_GEMV: ClassVar = True


@irdl_op_definition
class TGemvBiasOp(MatmulOp):
    """left @ right + bias, for one row."""

    name = "pto.tgemv.bias"
    FORM: ClassVar = TMatmulBiasOp.FORM
    IS_GEMV: ClassVar = True

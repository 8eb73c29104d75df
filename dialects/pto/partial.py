"""Elementwise ops that respect the valid region of each source."""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from ptoc.dialects.building import constant_of, folded
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.elementwise_op import ElementwiseOp
from ptoc.dialects.pto.expectations import expect_element
from ptoc.dialects.pto.irregular import IrregularOp
from ptoc.dialects.pto.tile_tile import TAddOp, TMaxOp, TMinOp, TMovOp, TMulOp
from ptoc.dialects.pto.types import tile_of


class PartialOp(IrregularOp):
    """Within the valid region of dst, combines a and b where both are valid, and copies one where only it is."""

    FORM: ClassVar = (Access.ELEMENT, Access.ELEMENT)
    OUT_FORM: ClassVar = (Access.ELEMENT,)
    COMBINE: ClassVar[type[ElementwiseOp]]

    def verify_(self) -> None:
        super().verify_()
        for source in self.ins:
            expect_element(source, tile_of(self.dst).element)

    def expand(self, b: TileBuilder) -> None:
        valid = [tuple(map(folded, b.valid_shape(tile))) for tile in self.operands]
        rows, cols = (b.minimum(b.minimum(first, second), third) for first, second, third in zip(*valid, strict=True))
        for source, own in zip(self.ins, valid, strict=False):
            if own != (rows, cols):
                b.compute(TMovOp, [source], self.dst)
        if 0 not in map(constant_of, (rows, cols)):
            height, width = map(min, *(tile_of(tile).shape for tile in self.operands))
            *sources, dst = (b.subview(tile, (0, 0), (height, width), (rows, cols)) for tile in self.operands)
            b.compute(self.COMBINE, sources, dst)


@irdl_op_definition
class TPartAddOp(PartialOp):
    name = "pto.tpartadd"
    COMBINE: ClassVar = TAddOp


@irdl_op_definition
class TPartMulOp(PartialOp):
    name = "pto.tpartmul"
    COMBINE: ClassVar = TMulOp


@irdl_op_definition
class TPartMaxOp(PartialOp):
    name = "pto.tpartmax"
    COMBINE: ClassVar = TMaxOp


@irdl_op_definition
class TPartMinOp(PartialOp):
    name = "pto.tpartmin"
    COMBINE: ClassVar = TMinOp

"""Running sums and products. They are not PTOAS's: `--schedule` expands them into ops that PTOAS has."""

from collections.abc import Callable
from typing import ClassVar

from xdsl.dialects import arith
from xdsl.dialects.builtin import UnitAttr, i32
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import irdl_op_definition, opt_attr_def

from ptoc.dialects.building import Index
from ptoc.dialects.elements import Function
from ptoc.dialects.elements.arithmetic import Identity
from ptoc.dialects.elements.primitives import Add, Maximum, Mul
from ptoc.dialects.elements.types import F32, I32
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.elementwise_op import Input
from ptoc.dialects.pto.expectations import exceeds, expect_element, expect_valid, mismatch, spell
from ptoc.dialects.pto.gathers import TGatherOp
from ptoc.dialects.pto.generators import TCiOp
from ptoc.dialects.pto.hardware import BLOCK_BYTES
from ptoc.dialects.pto.irregular import IrregularOp
from ptoc.dialects.pto.selection import elementwise
from ptoc.dialects.pto.tile_scalar import TAddSOp, TExpandSOp
from ptoc.dialects.pto.tile_tile import TMovOp
from ptoc.dialects.pto.tiles import TReshapeOp
from ptoc.dialects.pto.types import Tile, in_blocks, tile_of


class ScanOp(IrregularOp):
    """Each valid element of dst combines the elements of its line of a, up to and with it, grouped in any way.

    A second input, with one element for each line, comes before them all. Integers wrap.
    """

    FORM: ClassVar = (Access.ELEMENT,)
    OUT_FORM: ClassVar = (Access.ELEMENT,)
    FUNCTION: ClassVar[Function]
    NEUTRAL: ClassVar[float]
    """What changes no element that it is combined with, not even -0."""
    AXIS: ClassVar[int]

    scalar_pipe = opt_attr_def(UnitAttr)
    """Asks a chip to go element by element, which is quicker for a type that it has no vector arithmetic for."""

    @property
    def carried(self) -> SSAValue | None:
        return self.ins[1] if len(self.ins) > 1 else None

    @property
    def form(self) -> tuple[Access, ...]:
        return self.FORM if self.carried is None else (*self.FORM, self._per_line)

    @property
    def _per_line(self) -> Access:
        return Access.PER_ROW if self.AXIS else Access.PER_COLUMN

    def verify_(self) -> None:
        super().verify_()
        dst = tile_of(self.dst)
        if dst.element.is_half:
            raise mismatch("elements of f32 or of an integer type", dst.element)
        for source in self.ins:
            expect_element(source, dst.element)
        expect_valid(self.ins[0], dst.valid, "the source")
        if self.carried is not None:
            valid, lines = tile_of(self.carried).valid, dst.valid[1 - self.AXIS]
            if valid[self.AXIS] != 1 or exceeds(lines, valid[1 - self.AXIS]):
                raise mismatch("a second input with one valid element for each line", spell(valid))

    def expand(self, b: TileBuilder) -> None:
        if self.scalar_pipe is None:
            self._by_doubling(b)
        else:
            self._in_order(b)

    def _in_order(self, b: TileBuilder) -> None:
        element, valid = tile_of(self.dst).element, b.valid_shape(self.dst)
        combine = _SCALAR_OPS[self.FUNCTION][element is F32]
        with b.loop(0, valid[1 - self.AXIS]) as line:

            def place(along: Index) -> tuple[Index, Index]:
                return (line, along) if self.AXIS else (along, line)

            def step(at: SSAValue, total: Index) -> list[Index]:
                total = b.insert(combine(b.index(total), b.get(self.ins[0], *place(at)))).results[0]
                b.set(self.dst, *place(at), total)
                return [total]

            carried = self.carried
            first = b.constant(self.NEUTRAL, element.signless) if carried is None else b.get(carried, *place(0))
            b.fold(0, valid[self.AXIS], [first], step)

    def _by_doubling(self, b: TileBuilder) -> None:
        """Each step combines every element with the one 1, 2, 4 … before it, or with a margin that is neutral."""
        dst, valid = tile_of(self.dst), b.valid_shape(self.dst)
        size = min(dst.element.size, I32.size)
        shape, margin = (
            (dst.rows, in_blocks(dst.cols * size) // size),
            (0, BLOCK_BYTES // size) if self.AXIS else (1, 0),
        )
        height, pitch = shape[0] + margin[0], shape[1] + margin[1]
        memory = b.compute(TExpandSOp, [self.NEUTRAL], b.tile(dst.element, (height, pitch)))
        counted = b.compute(TCiOp, [0], b.tile(I32, (1, height * pitch)))
        offsets = b.insert(TReshapeOp(counted, Tile(I32, height, pitch, height, pitch).type)).result
        totals, own = (b.subview(tile, margin, shape, valid) for tile in (memory, offsets))
        starts = b.subview(offsets, (0, 0), shape, (valid[0], 1) if self.AXIS else (1, valid[1]))
        margins = b.insert(elementwise(Identity(), [Input(starts, self._per_line)], b.tile(I32, shape, valid))).dst
        b.compute(TMovOp, [self.ins[0]], totals)

        def step(_: SSAValue, distance: Index) -> list[Index]:
            with b.when(b.compare("slt", distance, valid[self.AXIS])):
                back = b.insert(arith.IndexCastOp(b.index(b.mul(distance, -1 if self.AXIS else -pitch)), i32)).result
                sources = b.compute(TAddSOp, [own, back], b.tile(I32, shape, valid))
                self._combine(b, Maximum(), sources, Input(margins, Access.ELEMENT), sources)
                earlier = b.compute(TGatherOp, [memory, sources], b.tile(dst.element, shape, valid))
                self._combine(b, self.FUNCTION, totals, Input(earlier, Access.ELEMENT), totals)
            return [b.mul(distance, 2)]

        b.fold(0, (dst.shape[self.AXIS] - 1).bit_length(), [1], step)
        if self.carried is None:
            b.compute(TMovOp, [totals], self.dst)
        else:
            self._combine(b, self.FUNCTION, totals, Input(self.carried, self._per_line), self.dst)

    @staticmethod
    def _combine(b: TileBuilder, function: Function, tile: SSAValue, other: Input, dst: SSAValue) -> None:
        b.insert(elementwise(function, [Input(tile, Access.ELEMENT), other], dst))


_SCALAR_OPS: dict[Function, tuple[Callable[[SSAValue, SSAValue], Operation], ...]] = {
    Add(): (arith.AddiOp, arith.AddfOp),
    Mul(): (arith.MuliOp, arith.MulfOp),
}


@irdl_op_definition
class TRowCumSumOp(ScanOp):
    """dst[i, j] is the sum of a[i, 0] to a[i, j]."""

    name = "pto.trowcumsum"
    FUNCTION: ClassVar = Add()
    NEUTRAL: ClassVar = -0.0
    AXIS: ClassVar = 1


@irdl_op_definition
class TRowCumProdOp(ScanOp):
    """dst[i, j] is the product of a[i, 0] to a[i, j]."""

    name = "pto.trowcumprod"
    FUNCTION: ClassVar = Mul()
    NEUTRAL: ClassVar = 1
    AXIS: ClassVar = 1


@irdl_op_definition
class TColCumSumOp(ScanOp):
    """dst[i, j] is the sum of a[0, j] to a[i, j]."""

    name = "pto.tcolcumsum"
    FUNCTION: ClassVar = Add()
    NEUTRAL: ClassVar = -0.0
    AXIS: ClassVar = 0


@irdl_op_definition
class TColCumProdOp(ScanOp):
    """dst[i, j] is the product of a[0, j] to a[i, j]."""

    name = "pto.tcolcumprod"
    FUNCTION: ClassVar = Mul()
    NEUTRAL: ClassVar = 1
    AXIS: ClassVar = 0


def scan_op(function: Function, axis: int) -> type[ScanOp]:
    """The op that runs Add or Mul along `axis`."""
    ops = TRowCumSumOp, TRowCumProdOp, TColCumSumOp, TColCumProdOp
    return next(op for op in ops if (function, axis) == (op.FUNCTION, op.AXIS))

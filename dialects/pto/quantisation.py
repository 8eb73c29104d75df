"""Ops that convert between floats and small integers, with a scale and an offset for each row."""

from dataclasses import dataclass
from enum import StrEnum
from typing import ClassVar

from xdsl.ir import SpacedOpaqueSyntaxAttribute
from xdsl.irdl import attr_def, irdl_attr_definition, irdl_op_definition
from xdsl.parser import AttrParser

from ptoc.dialects.elements import Cast, ElementType, Expr, Function, RoundMode
from ptoc.dialects.elements.primitives import Mul, Sub, bitcast, convert
from ptoc.dialects.elements.types import F32, FLOATS, I8, U8
from ptoc.dialects.pto.attributes import EnumAttr
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.conversion import TCvtOp
from ptoc.dialects.pto.elementwise_op import ElementwiseOp, Input
from ptoc.dialects.pto.expectations import exceeds, expect_element, mismatch, spell
from ptoc.dialects.pto.irregular import IrregularOp
from ptoc.dialects.pto.selection import elementwise
from ptoc.dialects.pto.types import tile_of


class QuantType(StrEnum):
    SYMMETRIC = "INT8_SYM"
    ASYMMETRIC = "INT8_ASYM"


@irdl_attr_definition
class QuantTypeAttr(EnumAttr[QuantType], SpacedOpaqueSyntaxAttribute):
    name = "pto.quant_type"
    VALUES = QuantType

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> QuantType:
        start = parser.pos
        if (word := parser.parse_identifier()) not in list(QuantType):
            parser.raise_error(f"unsupported quant_type '{word}': expected {' or '.join(QuantType)}", start)
        return QuantType(word)


@dataclass(frozen=True)
class _Quantise(Function):
    to: ElementType

    name = "quantise"
    arity = 2
    types = FLOATS

    def result_type(self, element: ElementType) -> ElementType:
        return self.to

    def formula(self, a: Expr, scale: Expr) -> Expr:
        return self._stored(convert(a, F32) * convert(scale, F32), I8)

    def _stored(self, scaled: Expr, range_of: ElementType) -> Expr:
        byte = Cast(range_of, RoundMode.RINT, saturate=True)(scaled)
        return byte if self.to is range_of else bitcast(byte, self.to)


class _QuantiseWithOffset(_Quantise):
    arity = 3

    def formula(self, a: Expr, scale: Expr, offset: Expr) -> Expr:  # pyright: ignore[reportIncompatibleMethodOverride]
        return self._stored(convert(a, F32) * convert(scale, F32) + convert(offset, F32), U8)


@irdl_op_definition
class TQuantOp(ElementwiseOp):
    """a * scale clamped to -128..127, or a * scale + offset clamped to 0..255, in f32 and rounded to even.

    A NaN gives 0. dst receives the bits, whatever its own signedness.
    """

    name = "pto.tquant"
    FORM: ClassVar = (Access.ELEMENT, Access.PER_ROW, Access.PER_ROW)
    OUT_FORM: ClassVar = (Access.ELEMENT, Access.SCRATCH)
    IN_PLACE: ClassVar = False

    quant_type = attr_def(QuantTypeAttr)

    @property
    def function(self) -> Function:
        kind = _Quantise if self.quant_type.data is QuantType.SYMMETRIC else _QuantiseWithOffset
        return kind(tile_of(self.dst).element)

    @property
    def form(self) -> tuple[Access, ...]:
        return self.FORM[: self.function.arity]

    def verify_(self) -> None:
        if len(self.ins) != len(self.form):
            wanted = "a tile and a scale" if len(self.form) == 2 else "a tile, a scale and an offset"
            raise mismatch(f"{wanted} for {self.quant_type.data}", f"{len(self.ins)} inputs")
        if tile_of(self.dst).element not in (I8, U8):
            raise mismatch("a dst of i8 or ui8", tile_of(self.dst).element)
        super().verify_()


@irdl_op_definition
class TDequantOp(IrregularOp):
    """(q - offset) * scale, over the valid region of dst. Each step rounds to dst's type."""

    name = "pto.tdequant"
    FORM: ClassVar = (Access.ELEMENT, Access.ANY, Access.ANY)
    OUT_FORM: ClassVar = (Access.ELEMENT,)

    def verify_(self) -> None:
        super().verify_()
        source, dst = tile_of(self.ins[0]), tile_of(self.dst)
        if not source.element.is_integer or not dst.element.is_float:
            raise mismatch("integers that become floats", f"{source.element} and {dst.element}")
        if any(map(exceeds, dst.valid, source.shape)):
            raise mismatch(f"a source with dst's valid {spell(dst.valid)}", spell(source.shape))
        for column in self.ins[1:]:
            expect_element(column, dst.element)
            if exceeds(dst.valid_rows, tile_of(column).rows):
                raise mismatch(f"a scale and an offset for each of {dst.valid_rows} rows", tile_of(column).rows)

    def expand(self, b: TileBuilder) -> None:
        source, scale, offset = self.ins
        b.compute(TCvtOp, [source], self.dst)
        for function, values in ((Sub(), offset), (Mul(), scale)):
            column = b.subview(values, (0, 0), (tile_of(values).rows, 1), (b.valid_shape(self.dst)[0], 1))
            b.insert(elementwise(function, [Input(self.dst, Access.ELEMENT), Input(column, Access.PER_ROW)], self.dst))

"""Elementwise ops between tiles and a scalar k."""

from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition

from ptoc.dialects.elements import Expr, Operand, arithmetic, primitives
from ptoc.dialects.elements.types import F16, F32
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.cube_copies import HasCubeForm, MatExpandOp
from ptoc.dialects.pto.elementwise_op import ElementwiseOp, Input
from ptoc.dialects.pto.expectations import (
    expect_element,
)
from ptoc.dialects.pto.types import TileType, tile_of


class TileScalarOp(ElementwiseOp):
    FORM: ClassVar = (Access.ELEMENT, Access.SCALAR)


@irdl_op_definition
class TExpandSOp(HasCubeForm, ElementwiseOp):
    """k in every element."""

    name = "pto.texpands"
    CUBE_FORM: ClassVar = MatExpandOp
    FUNCTION: ClassVar = arithmetic.Identity()
    FORM: ClassVar = (Access.SCALAR,)


@irdl_op_definition
class TAddSOp(TileScalarOp):
    """a + k."""

    name = "pto.tadds"
    FUNCTION: ClassVar = primitives.Add()


@irdl_op_definition
class TSubSOp(TileScalarOp):
    """a - k."""

    name = "pto.tsubs"
    FUNCTION: ClassVar = primitives.Sub()


@irdl_op_definition
class TMulSOp(TileScalarOp):
    """a * k."""

    name = "pto.tmuls"
    FUNCTION: ClassVar = primitives.Mul()


@irdl_op_definition
class TMaxSOp(TileScalarOp):
    """maximum(a, k)."""

    name = "pto.tmaxs"
    FUNCTION: ClassVar = primitives.Maximum()


@irdl_op_definition
class TMinSOp(TileScalarOp):
    """minimum(a, k)."""

    name = "pto.tmins"
    FUNCTION: ClassVar = primitives.Minimum()


@irdl_op_definition
class TShlSOp(TileScalarOp):
    """a << k."""

    name = "pto.tshls"
    FUNCTION: ClassVar = primitives.ShiftLeft()


@irdl_op_definition
class TShrSOp(TileScalarOp):
    """a >> k."""

    name = "pto.tshrs"
    FUNCTION: ClassVar = primitives.ShiftRight()


@irdl_op_definition
class TLReluOp(TileScalarOp):
    """a where it is positive, else a * k."""

    name = "pto.tlrelu"
    FUNCTION: ClassVar = arithmetic.LeakyRelu()


@irdl_op_definition
class TDivSOp(TileScalarOp):
    """a / k or, with the scalar written first, k / a."""

    name = "pto.tdivs"
    FUNCTION: ClassVar = primitives.Div()
    IN_PLACE: ClassVar = False

    @property
    def form(self) -> tuple[Access, ...]:
        is_reversed = len(self.ins) == 2 and not isinstance(self.ins[0].type, TileType)
        return self.FORM[::-1] if is_reversed else self.FORM


@irdl_op_definition
class TFmodSOp(TileScalarOp):
    """The remainder of a / k, with the sign of a."""

    name = "pto.tfmods"
    FUNCTION: ClassVar = primitives.Fmod()
    IN_PLACE: ClassVar = False


@irdl_op_definition
class TAndSOp(TileScalarOp):
    """a & k."""

    name = "pto.tands"
    FUNCTION: ClassVar = primitives.BitAnd()
    IN_PLACE: ClassVar = False


@irdl_op_definition
class TOrSOp(TileScalarOp):
    """a | k."""

    name = "pto.tors"
    FUNCTION: ClassVar = primitives.BitOr()
    IN_PLACE: ClassVar = False


@irdl_op_definition
class TRemSOp(TileScalarOp):
    """The remainder of a / k, with the sign of k."""

    name = "pto.trems"
    FUNCTION: ClassVar = arithmetic.Remainder()
    FORM: ClassVar = (Access.ELEMENT, Access.SCALAR, Access.SCRATCH)
    IN_PLACE: ClassVar = False


@irdl_op_definition
class TXorSOp(TileScalarOp):
    """a ^ k."""

    name = "pto.txors"
    FUNCTION: ClassVar = primitives.BitXor()
    FORM: ClassVar = (Access.ELEMENT, Access.SCALAR, Access.SCRATCH)
    IN_PLACE: ClassVar = False


@irdl_op_definition
class TPowSOp(TileScalarOp):
    """a to the power k."""

    name = "pto.tpows"
    FUNCTION: ClassVar = primitives.Pow()
    FORM: ClassVar = (Access.ELEMENT, Access.SCALAR, Access.SCRATCH)
    IN_PLACE: ClassVar = False


@irdl_op_definition
class TAddSCOp(ElementwiseOp):
    """(a + k) + b."""

    name = "pto.taddsc"
    FUNCTION: ClassVar = arithmetic.AddAdd()
    FORM: ClassVar = (Access.ELEMENT, Access.SCALAR, Access.ELEMENT)
    IN_PLACE: ClassVar = False


@irdl_op_definition
class TSubSCOp(ElementwiseOp):
    """(a - k) + b."""

    name = "pto.tsubsc"
    FUNCTION: ClassVar = arithmetic.SubAdd()
    FORM: ClassVar = (Access.ELEMENT, Access.SCALAR, Access.ELEMENT)
    IN_PLACE: ClassVar = False


@irdl_op_definition
class TAxpyOp(TileScalarOp):
    """dst + a * k, in the type of dst, which may be wider than that of a."""

    name = "pto.taxpy"
    FUNCTION: ClassVar = arithmetic.Axpy()
    IN_PLACE: ClassVar = False

    def inputs(self) -> tuple[Input, ...]:
        return (*super().inputs(), Input(self.dst, Access.ELEMENT))

    def reads(self) -> tuple[SSAValue, ...]:
        return (*super().reads(), self.dst)

    def verify_elements(self) -> None:
        if (self.element, tile_of(self.dst).element) != (F16, F32):
            expect_element(self.dst, self.element, "dst")

    def expression(self) -> Expr:
        wide = tile_of(self.dst).element
        a, k = (primitives.convert(Operand(index, self.element), wide) for index in range(2))
        return self.function(a, k, Operand(2, wide))

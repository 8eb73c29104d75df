"""Elementwise ops on whole tiles: unary, binary and ternary."""

from typing import ClassVar

from xdsl.irdl import irdl_op_definition

from ptoc.dialects.elements import arithmetic, primitives
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.cube_copies import CubeMovOp, HasCubeForm
from ptoc.dialects.pto.elementwise_op import ElementwiseOp


class UnaryOp(ElementwiseOp):
    FORM: ClassVar = (Access.ELEMENT,)


class BinaryOp(ElementwiseOp):
    FORM: ClassVar = (Access.ELEMENT, Access.ELEMENT)


@irdl_op_definition
class TMovOp(HasCubeForm, UnaryOp):
    """Copies a, where the valid regions of a and dst overlap."""

    name = "pto.tmov"
    CUBE_FORM: ClassVar = CubeMovOp
    FUNCTION: ClassVar = arithmetic.Identity()


@irdl_op_definition
class TAbsOp(UnaryOp):
    """|a|."""

    name = "pto.tabs"
    FUNCTION: ClassVar = primitives.Abs()


@irdl_op_definition
class TNegOp(UnaryOp):
    """-a."""

    name = "pto.tneg"
    FUNCTION: ClassVar = primitives.Neg()


@irdl_op_definition
class TNotOp(UnaryOp):
    """~a."""

    name = "pto.tnot"
    FUNCTION: ClassVar = primitives.BitNot()


@irdl_op_definition
class TReluOp(UnaryOp):
    """maximum(a, 0)."""

    name = "pto.trelu"
    FUNCTION: ClassVar = arithmetic.Relu()


@irdl_op_definition
class TExpOp(UnaryOp):
    """exp(a)."""

    name = "pto.texp"
    FUNCTION: ClassVar = primitives.Exp()


@irdl_op_definition
class TLogOp(UnaryOp):
    """ln(a)."""

    name = "pto.tlog"
    FUNCTION: ClassVar = primitives.Log()


@irdl_op_definition
class TSqrtOp(UnaryOp):
    """sqrt(a)."""

    name = "pto.tsqrt"
    FUNCTION: ClassVar = primitives.Sqrt()


@irdl_op_definition
class TRecipOp(UnaryOp):
    """1 / a."""

    name = "pto.trecip"
    FUNCTION: ClassVar = arithmetic.Reciprocal()
    IN_PLACE: ClassVar = False


@irdl_op_definition
class TRsqrtOp(UnaryOp):
    """1 / sqrt(a)."""

    name = "pto.trsqrt"
    FUNCTION: ClassVar = arithmetic.Rsqrt()
    FORM: ClassVar = (Access.ELEMENT, Access.SCRATCH)


@irdl_op_definition
class TAddOp(BinaryOp):
    """a + b."""

    name = "pto.tadd"
    FUNCTION: ClassVar = primitives.Add()


@irdl_op_definition
class TSubOp(BinaryOp):
    """a - b."""

    name = "pto.tsub"
    FUNCTION: ClassVar = primitives.Sub()


@irdl_op_definition
class TMulOp(BinaryOp):
    """a * b."""

    name = "pto.tmul"
    FUNCTION: ClassVar = primitives.Mul()


@irdl_op_definition
class TDivOp(BinaryOp):
    """a / b; integers truncate."""

    name = "pto.tdiv"
    FUNCTION: ClassVar = primitives.Div()


@irdl_op_definition
class TMaxOp(BinaryOp):
    """maximum(a, b)."""

    name = "pto.tmax"
    FUNCTION: ClassVar = primitives.Maximum()


@irdl_op_definition
class TMinOp(BinaryOp):
    """minimum(a, b)."""

    name = "pto.tmin"
    FUNCTION: ClassVar = primitives.Minimum()


@irdl_op_definition
class TAndOp(BinaryOp):
    """a & b."""

    name = "pto.tand"
    FUNCTION: ClassVar = primitives.BitAnd()


@irdl_op_definition
class TOrOp(BinaryOp):
    """a | b."""

    name = "pto.tor"
    FUNCTION: ClassVar = primitives.BitOr()


@irdl_op_definition
class TShlOp(BinaryOp):
    """a << b."""

    name = "pto.tshl"
    FUNCTION: ClassVar = primitives.ShiftLeft()


@irdl_op_definition
class TShrOp(BinaryOp):
    """a >> b."""

    name = "pto.tshr"
    FUNCTION: ClassVar = primitives.ShiftRight()


@irdl_op_definition
class TAddReluOp(BinaryOp):
    """maximum(a + b, 0)."""

    name = "pto.taddrelu"
    FUNCTION: ClassVar = arithmetic.AddRelu()


@irdl_op_definition
class TFmodOp(BinaryOp):
    """The remainder of a / b, with the sign of a."""

    name = "pto.tfmod"
    FUNCTION: ClassVar = primitives.Fmod()
    IN_PLACE: ClassVar = False


@irdl_op_definition
class TRemOp(BinaryOp):
    """The remainder of a / b, with the sign of b."""

    name = "pto.trem"
    FUNCTION: ClassVar = arithmetic.Remainder()
    FORM: ClassVar = (Access.ELEMENT, Access.ELEMENT, Access.SCRATCH)
    IN_PLACE: ClassVar = False


@irdl_op_definition
class TXorOp(BinaryOp):
    """a ^ b."""

    name = "pto.txor"
    FUNCTION: ClassVar = primitives.BitXor()
    FORM: ClassVar = (Access.ELEMENT, Access.ELEMENT, Access.SCRATCH)
    IN_PLACE: ClassVar = False


@irdl_op_definition
class TPReluOp(BinaryOp):
    """a where it is positive, else a * b."""

    name = "pto.tprelu"
    FUNCTION: ClassVar = arithmetic.LeakyRelu()
    FORM: ClassVar = (Access.ELEMENT, Access.ELEMENT, Access.SCRATCH)
    IN_PLACE: ClassVar = False


@irdl_op_definition
class TPowOp(BinaryOp):
    """a to the power b."""

    name = "pto.tpow"
    FUNCTION: ClassVar = primitives.Pow()
    FORM: ClassVar = (Access.ELEMENT, Access.ELEMENT, Access.SCRATCH)
    IN_PLACE: ClassVar = False


@irdl_op_definition
class TAddCOp(ElementwiseOp):
    """(a + b) + c."""

    name = "pto.taddc"
    FUNCTION: ClassVar = arithmetic.AddAdd()
    FORM: ClassVar = (Access.ELEMENT, Access.ELEMENT, Access.ELEMENT)
    IN_PLACE: ClassVar = False


@irdl_op_definition
class TSubCOp(ElementwiseOp):
    """(a - b) + c."""

    name = "pto.tsubc"
    FUNCTION: ClassVar = arithmetic.SubAdd()
    FORM: ClassVar = (Access.ELEMENT, Access.ELEMENT, Access.ELEMENT)
    IN_PLACE: ClassVar = False

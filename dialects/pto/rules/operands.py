"""What PTOAS asks of the operands of an op that computes: layouts, shapes, scalars and overlap."""

from xdsl.dialects.builtin import IntegerType, Signedness
from xdsl.ir import SSAValue
from xdsl.utils.hints import isa

from ptoc.dialects.building import constant_of
from ptoc.dialects.elements.types import F32
from ptoc.dialects.pto import broadcasts as b
from ptoc.dialects.pto import masks
from ptoc.dialects.pto import tile_scalar as s
from ptoc.dialects.pto import tile_tile as v
from ptoc.dialects.pto.arch import Arch
from ptoc.dialects.pto.attributes import PRECISION_ATTRS
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.conversion import TCvtOp
from ptoc.dialects.pto.elementwise_op import ElementwiseOp
from ptoc.dialects.pto.expectations import (
    called,
    expect_row_major,
    expect_scalar,
    expect_shape,
    expect_valid,
    is_no_op,
    mismatch,
    spell,
)
from ptoc.dialects.pto.reductions import ReductionOp
from ptoc.dialects.pto.types import BLOCK_BYTES, tile_of

_ANY_LAYOUT = (v.TMovOp, TCvtOp)
_ONE_PHYSICAL_SHAPE = (v.TPReluOp, v.TAddCOp, s.TAxpyOp, s.TAddSCOp, TCvtOp)
_EXACT_SCALAR = (s.TExpandSOp, s.TRemSOp, s.TFmodSOp, s.TPowSOp, s.TAxpyOp)
_BITWISE_SCALAR = (s.TAndSOp, s.TOrSOp, s.TXorSOp)
_SHIFT_SCALAR = (s.TShlSOp, s.TShrSOp)
_UNCHECKED_VECTOR = (b.TRowExpandSubOp, b.TRowExpandMulOp, b.TRowExpandDivOp)
_PRECISION_FAMILIES = (
    ("div", (v.TDivOp, s.TDivSOp, b.TRowExpandDivOp, b.TColExpandDivOp)),
    ("exp", (v.TExpOp,)),
    ("log", (v.TLogOp,)),
    ("sqrt", (v.TSqrtOp,)),
    ("rsqrt", (v.TRsqrtOp,)),
    ("recip", (v.TRecipOp,)),
    ("rem", (v.TRemOp, s.TRemSOp)),
    ("fmod", (v.TFmodOp, s.TFmodSOp)),
    ("pow", (v.TPowOp, s.TPowSOp)),
)


def check_elementwise(op: ElementwiseOp, arch: Arch) -> None:
    _check_physical_shapes(op, arch)
    _check_overlap(op, arch)
    _check_precision(op)
    if not isinstance(op, _ANY_LAYOUT):
        expect_row_major(op.dst, "dst")
    for value, access in op.inputs():
        if access is Access.SCALAR:
            _check_scalar(op, value)
        elif access is Access.ELEMENT and not isinstance(op, _ANY_LAYOUT):
            expect_row_major(value)
    if not is_no_op(op.region) and not isinstance(op, v.TMovOp):
        _check_valid_shapes(op)


def check_reduction(op: ReductionOp) -> None:
    expect_row_major(op.source)
    if is_no_op(op.dst):
        return
    rows, cols = tile_of(op.source).valid
    if op.axis == 1 and 0 in (rows, cols):
        raise mismatch("a source that is not empty, or else a 0x0 dst", spell((rows, cols)))
    expect_valid(op.dst, (rows, 1) if op.axis == 1 else (None, cols), "dst")


def _check_physical_shapes(op: ElementwiseOp, arch: Arch) -> None:
    is_a5 = arch is Arch.A5
    if isinstance(op, (*_ONE_PHYSICAL_SHAPE, masks.TCmpOp if is_a5 else v.TMovOp)):
        first, *others = (value for value, access in op.inputs() if access is Access.ELEMENT)
        for value in others:
            expect_shape(value, tile_of(first).shape)
        expect_shape(op.dst, tile_of(first).shape, "dst")


def _check_overlap(op: ElementwiseOp, arch: Arch) -> None:
    is_refused_on_a3 = isinstance(op, v.TRecipOp) or (isinstance(op, v.TPReluOp) and op.scratch is not None)
    is_refused = isinstance(op, _BITWISE_SCALAR) or (is_refused_on_a3 and arch is not Arch.A5)
    if is_refused and op.dst in op.ins:
        raise mismatch(f"a dst that is none of the inputs on {arch}", f"{called(op.dst, 'one tile')} as both")


def _check_precision(op: ElementwiseOp) -> None:
    if op.precision is None:
        return
    for family, ops in _PRECISION_FAMILIES:
        if isinstance(op, ops) and not isinstance(op.precision, PRECISION_ATTRS[family]):
            raise mismatch(f"a precisionType of the kind {family}_precision", op.precision)


def _check_scalar(op: ElementwiseOp, scalar: SSAValue) -> None:
    type = scalar.type
    if isinstance(op, _EXACT_SCALAR):
        expect_scalar(type, op.element)
    elif isinstance(op, s.TLReluOp):
        expect_scalar(type, F32)
    elif isinstance(op, _BITWISE_SCALAR + _SHIFT_SCALAR):
        if not isa(type, IntegerType) or type.signedness.data is not Signedness.SIGNLESS:
            raise mismatch("a signless integer as the scalar", scalar.type)
        if isinstance(op, _SHIFT_SCALAR) and (count := constant_of(scalar)) is not None and count < 0:
            raise mismatch("a shift count of at least 0", count)


def _check_valid_shapes(op: ElementwiseOp) -> None:
    rows, cols = valid = tile_of(op.region).valid
    inputs = op.inputs()
    if isinstance(op, b.TRowExpandAddOp) and inputs[0].access is not Access.ELEMENT:
        raise mismatch("the full tile as the first input", f"the valid shape {spell(tile_of(inputs[0].value).valid)}")
    for value, access in inputs:
        if access is Access.ELEMENT:
            expect_valid(value, valid)
        elif access is Access.PER_COLUMN:
            expect_valid(value, (None, cols))
        elif isinstance(op, b.TRowExpandOp):
            expect_valid(value, (rows, None))
            if 0 in (*valid, *tile_of(value).valid):
                found = f"{spell(tile_of(value).valid)} to {spell(valid)}"
                raise mismatch("no valid extent of 0, or else a 0x0 dst", found)
        elif access in (Access.PER_ROW, Access.ROW_BLOCK) and not isinstance(op, _UNCHECKED_VECTOR):
            vector = tile_of(value)
            expect_valid(value, (rows, BLOCK_BYTES // vector.element.size if vector.is_row_major else 1))

"""The element types that PTOAS accepts for each op, on A2/A3 and on A5."""

from collections.abc import Mapping
from types import MappingProxyType

from xdsl.ir import Operation

from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements import types as t
from ptoc.dialects.pto import arg_reductions as a
from ptoc.dialects.pto import broadcasts as b
from ptoc.dialects.pto import masks, quantisation, sorts, tables
from ptoc.dialects.pto import reductions as r
from ptoc.dialects.pto import tile_scalar as s
from ptoc.dialects.pto import tile_tile as v
from ptoc.dialects.pto.arch import Arch
from ptoc.dialects.pto.base import TileOp
from ptoc.dialects.pto.conversion import TCvtOp
from ptoc.dialects.pto.elementwise_op import ElementwiseOp
from ptoc.dialects.pto.expectations import mismatch
from ptoc.dialects.pto.types import tile_of

Types = frozenset[ElementType]

_F32, _F, _BF = frozenset({t.F32}), frozenset({t.F32, t.F16}), frozenset({t.BF16})
_8, _16, _32 = (frozenset(type for type in t.INTEGERS if type.bits == bits) for bits in (8, 16, 32))
_USUAL = _F | _16 | _32
_BITS = _8 | _16 | _32
_MOST = _F | _BF | _BITS

_ROWS: tuple[tuple[tuple[type[Operation], ...], Types, Types], ...] = (
    # ops, A2/A3, A5
    ((v.TAddOp, v.TMinOp, v.TNegOp), _USUAL, _MOST),
    ((v.TSubOp, v.TMaxOp), _USUAL, _USUAL | _8),
    ((v.TMulOp, v.TFmodOp, s.TFmodSOp), _USUAL, _USUAL),
    ((v.TDivOp,), _F, _USUAL),
    ((v.TRemOp, s.TRemSOp), _F32 | _32, _USUAL),
    ((v.TAndOp, v.TOrOp, v.TXorOp, v.TShlOp, v.TShrOp), _BITS, _BITS),
    ((v.TExpOp, v.TLogOp, v.TSqrtOp, v.TRsqrtOp, v.TRecipOp, v.TAbsOp, v.TPReluOp, s.TLReluOp), _F, _F),
    ((v.TNotOp,), _16, _BITS),
    ((v.TReluOp,), _F | _32, _F | _32),
    ((v.TPowOp, s.TPowSOp), _F32 | _BITS, _F | _BITS),
    ((v.TAddReluOp,), _F | _16, frozenset()),
    ((s.TAxpyOp,), _F, _F | _BF),
    ((s.TExpandSOp, masks.TSelOp), _USUAL | _BF, _MOST),
    ((s.TAddSOp, s.TSubSOp, s.TMulSOp, s.TMaxSOp, s.TMinSOp), _USUAL, _MOST),
    ((s.TDivSOp, masks.TCmpSOp, masks.TSelSOp), _USUAL, _USUAL | _8),
    ((s.TAndSOp, s.TOrSOp, s.TXorSOp), _8 | _16, _BITS),
    ((s.TShlSOp,), t.INTEGERS, t.INTEGERS),
    ((s.TShrSOp,), _16 | _32, _BITS),
    ((masks.TCmpOp,), _F | _32, _MOST),
    ((b.TRowExpandOp, b.TColExpandOp), _MOST, _MOST),
    (
        (b.TRowExpandAddOp, b.TRowExpandSubOp, b.TRowExpandMulOp, b.TRowExpandMaxOp, b.TRowExpandMinOp),
        _USUAL,
        _USUAL | _8,
    ),
    (
        (b.TColExpandAddOp, b.TColExpandSubOp, b.TColExpandMulOp, b.TColExpandMaxOp, b.TColExpandMinOp),
        _USUAL,
        _USUAL | _8,
    ),
    ((b.TRowExpandDivOp, b.TColExpandDivOp), _F, _USUAL | _8),
    ((b.TRowExpandExpDifOp, b.TColExpandExpDifOp), _F, _F),
    ((r.TRowSumOp, r.TRowMaxOp, r.TRowMinOp, r.TRowProdOp), _USUAL, _USUAL),
    ((r.TColSumOp, r.TColMaxOp, r.TColMinOp), _USUAL, _MOST),
    ((r.TColProdOp,), _USUAL, _USUAL | _BF),
    ((a.TRowArgMaxOp, a.TRowArgMinOp), _USUAL, _USUAL),
    ((a.TColArgMaxOp, a.TColArgMinOp, tables.MGatherOp, tables.MScatterOp), _MOST, _MOST),
    ((sorts.TSort32Op, sorts.TMrgSortOp), _F, _F),
    ((quantisation.TQuantOp,), _F32, _F32),
    ((quantisation.TDequantOp,), _8 | _16, _8 | _16),
    ((v.TMovOp, TCvtOp, v.TAddCOp, v.TSubCOp, s.TAddSCOp, s.TSubSCOp), t.NUMBERS, t.NUMBERS),
)
_BY_OP: Mapping[type[Operation], tuple[Types, Types]] = MappingProxyType(
    {op: (a3, a5) for ops, a3, a5 in _ROWS for op in ops}
)


def accepted_types(op: type[Operation], arch: Arch) -> Types | None:
    """What PTOAS's verifier lets `op` compute in, or None if it lacks the op. A chip's instructions may differ."""
    return _BY_OP[op][arch is Arch.A5] if op in _BY_OP else None


def check_element_type(op: TileOp, arch: Arch, element: ElementType | None = None) -> None:
    """`element` is the type that the op works on, if that is not the type of its function or of dst."""
    accepted = accepted_types(type(op), arch)
    if accepted is None:
        return
    if not accepted:
        raise mismatch("the arch a2 or a3, which alone have this op", arch)
    element = element or (op.element if isinstance(op, ElementwiseOp) else tile_of(op.dst).element)
    if isinstance(op, v.TPowOp | s.TPowSOp) and op.is_high_precision:
        if arch is not Arch.A5:
            raise mismatch("the arch a5 for high_precision", arch)
        accepted = t.FLOATS
    if element not in accepted:
        names = ", ".join(str(type) for type in ElementType if type in accepted)
        hint = " (a5 accepts it)" if arch is not Arch.A5 and element in _BY_OP[type(op)][1] else ""
        raise mismatch(f"elements of type {names} on {arch}", f"{element}{hint}")

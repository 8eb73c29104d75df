"""Which vector call stands for a tile op. The lowering emits it, and the simulator charges for it."""

from collections.abc import Mapping
from typing import Final

from ptoc.dialects import pto
from ptoc.dialects.ascendc import vector
from ptoc.dialects.ascendc.vector_op import VectorOp
from ptoc.dialects.elements import Cast, Function, arithmetic, primitives
from ptoc.dialects.elements.leeway import Leeway
from ptoc.dialects.pto import Access, Arch
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.chips.rates import ONE_ULP

_Calls = Mapping[Function, type[VectorOp]]

ON_TENSORS: Final[_Calls] = {
    primitives.Add(): vector.AddOp,
    primitives.Sub(): vector.SubOp,
    primitives.Mul(): vector.MulOp,
    primitives.Div(): vector.DivOp,
    primitives.Maximum(): vector.MaxOp,
    primitives.Minimum(): vector.MinOp,
    primitives.BitAnd(): vector.AndOp,
    primitives.BitOr(): vector.OrOp,
    primitives.BitNot(): vector.NotOp,
    primitives.Exp(): vector.ExpOp,
    primitives.Log(): vector.LnOp,
    primitives.Sqrt(): vector.SqrtOp,
    primitives.Abs(): vector.AbsOp,
    primitives.Where(): vector.SelectOp,
    arithmetic.Relu(): vector.ReluOp,
    arithmetic.Identity(): vector.CopyOp,
    **dict.fromkeys(pto.COMPARISONS.values(), vector.CompareOp),
}
_WITH_SCALAR: Final[_Calls] = {
    primitives.Add(): vector.AddsOp,
    primitives.Mul(): vector.MulsOp,
    primitives.Maximum(): vector.MaxsOp,
    primitives.Minimum(): vector.MinsOp,
    primitives.ShiftLeft(): vector.ShiftLeftOp,
    primitives.ShiftRight(): vector.ShiftRightOp,
    primitives.Where(): vector.SelectScalarOp,
    arithmetic.Identity(): vector.DuplicateOp,
    **dict.fromkeys(pto.COMPARISONS.values(), vector.CompareScalarOp),
}
WHOLE_REDUCE: Final[Mapping[Function, type[vector.WholeReduceOp]]] = {
    primitives.Add(): vector.WholeReduceSumOp,
    primitives.Maximum(): vector.WholeReduceMaxOp,
    primitives.Minimum(): vector.WholeReduceMinOp,
}


def call_for(op: pto.ElementwiseOp, arch: Arch) -> tuple[type[VectorOp], str | None]:
    """The call and its mode."""
    if isinstance(function := op.function, Cast):
        return vector.CastOp, f"CAST_{function.mode}"
    chosen = (_WITH_SCALAR if op.inputs()[-1].access is Access.SCALAR else ON_TENSORS)[function]
    if isinstance(op, pto.CompareOp):
        return chosen, op.mode.upper()
    if chip_of(arch).flushes_subnormals and issubclass(chosen, vector.FlushingOp) and op.leeway is not Leeway.INTRINSIC:
        is_bounded = chosen is not vector.SqrtOp or op.is_high_precision
        return chosen, chosen.precisions(op.element)[-1] if is_bounded else ONE_ULP
    return chosen, None

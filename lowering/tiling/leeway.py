"""Finds how accurate the result of an elementwise op has to be, from what becomes of it."""

from collections.abc import Container
from typing import Final

from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto_tensor
from ptoc.dialects.elements import RoundMode
from ptoc.dialects.elements.approximation import Transcendental
from ptoc.dialects.elements.arithmetic import Reciprocal
from ptoc.dialects.elements.leeway import PRECISION_FAMILIES, Leeway
from ptoc.dialects.elements.primitives import Add, Div, Exp, Mul
from ptoc.dialects.elements.types import BF16, F16, ElementType
from ptoc.dialects.pto_tensor import CastOp, element_of
from ptoc.dialects.pto_tensor.functions import FunctionOp

_MOST_PRODUCTS: Final = 2
"""Each may double the relative error."""
_MOST_PRODUCTS_OF_EXP: Final = 5
"""Its shorter form is nearly as accurate as the other."""
_MOST_USES: Final = 64
_VIEWS: Final = (pto_tensor.SliceOp, pto_tensor.ReshapeOp, pto_tensor.TransposeOp, pto_tensor.BroadcastOp)


def leeway_of(op: FunctionOp) -> Leeway | None:
    if op.intrinsic is not None and op.function.name in PRECISION_FAMILIES:
        return Leeway.F16 if op.element is F16 else Leeway.INTRINSIC  # in f32, no f16 is flushed
    if not isinstance(op.function, Transcendental | Exp) or op.element is F16:  # whose tiles say so themselves
        return None
    if all(_rounding(use.operation) is F16 for use in op.result.uses):
        return Leeway.F16
    if _only_scales(op, 1, {BF16}):
        return Leeway.BF16
    products = _MOST_PRODUCTS_OF_EXP if isinstance(op.function, Exp) else _MOST_PRODUCTS
    return Leeway.HALF if _only_scales(op, products, {F16, BF16}) else None


def _only_scales(op: FunctionOp, most_products: int, types: Container[ElementType | None]) -> bool:
    """Whether its result is at most multiplied before it is rounded to one of `types`.

    A sum may cancel, which would magnify the error. One of exponentials cannot.
    """
    is_exp = isinstance(op.function, Exp)
    pending: list[tuple[SSAValue, int]] = [(op.result, most_products)]
    for _ in range(_MOST_USES):
        if not pending:
            return True
        value, products = pending.pop()
        for user in (use.operation for use in value.uses if _rounding(use.operation) not in types):
            is_sum = isinstance(user, pto_tensor.ReduceOp) and user.function == Add()
            if isinstance(user, _VIEWS) or (is_sum and is_exp and value is op.result):
                pending.append((user.results[0], products))
            elif products and isinstance(user, FunctionOp) and isinstance(user.function, Mul | Div | Reciprocal):
                pending.append((user.result, products - 1))
            else:
                return False
    return False


def _rounding(user: Operation) -> ElementType | None:
    """The half type to whose nearest number `user` rounds its operand. A bf16 has not been rounded before."""
    if isinstance(user, pto_tensor.StoreOp) and element_of(user.value) is BF16:
        return BF16
    if not isinstance(user, CastOp):
        return None
    if element_of(user.inputs[0]) is BF16:
        return BF16
    cast = user.function
    return cast.to if cast.to.is_half and cast.mode in (RoundMode.NONE, RoundMode.RINT) else None

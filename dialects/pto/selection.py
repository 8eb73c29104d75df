"""Picks the op that computes a function in a given form."""

from collections.abc import Sequence
from functools import cache

from xdsl.ir import SSAValue

from ptoc.dialects.elements import Cast, Function, RoundMode
from ptoc.dialects.elements.primitives import Convert
from ptoc.dialects.pto import broadcasts, masks, reductions, tile_scalar, tile_tile
from ptoc.dialects.pto.apply import TApplyOp
from ptoc.dialects.pto.attributes import CmpModeAttr
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.conversion import TCvtOp
from ptoc.dialects.pto.elementwise_op import ElementwiseOp, Input
from ptoc.dialects.pto.registry import ops_in
from ptoc.dialects.pto.types import tile_of


def elementwise(function: Function, inputs: Sequence[Input], dst: SSAValue) -> ElementwiseOp:
    """The PTOAS op for `function` on `inputs` if there is one, and otherwise a `tapply`.

    A conversion takes one full tile. An input that a `tapply` broadcasts needs a static valid extent of 1.
    """
    values = [value for value, _ in inputs]
    if isinstance(function, Convert):
        function = Cast(function.to)
    if isinstance(function, Cast):
        is_copy = tile_of(values[0]).element is function.to and function.mode is RoundMode.NONE
        return tile_tile.TMovOp(values, dst) if is_copy else TCvtOp.of(function, values[0], dst)
    form = tuple(Access.PER_ROW if access is Access.ROW_BLOCK else access for _, access in inputs)
    if (found := ptoas_op(function, form)) is not None:
        mode = next((mode for mode, compare in masks.COMPARISONS.items() if compare == function), None)
        op = found(values, dst, None if mode is None else {"cmpMode": CmpModeAttr(mode)})
        # An op reads its form from its operands' types, which may say something else than was asked for.
        if op.inputs() == tuple(inputs):
            return op
        op.drop_all_references()
    return TApplyOp(function, values, dst)


def ptoas_op(function: Function, form: tuple[Access, ...]) -> type[ElementwiseOp] | None:
    """The class of the PTOAS op that computes `function` on operands of this form, scratch aside."""
    return _by_form().get((function, form))


def reduction(function: Function, axis: int, source: SSAValue, dst: SSAValue) -> reductions.ReductionOp:
    """The op that reduces `source` along `axis` with Add, Mul, Maximum or Minimum."""
    classes = ops_in(reductions, kind=reductions.ReductionOp)
    return next(op for op in classes if (function, axis) == (op.FUNCTION, op.AXIS))([source], dst)


@cache
def _by_form() -> dict[tuple[Function, tuple[Access, ...]], type[ElementwiseOp]]:
    table: dict[tuple[Function, tuple[Access, ...]], type[ElementwiseOp]] = {}
    for op in ops_in(tile_tile, tile_scalar, masks, broadcasts, kind=ElementwiseOp):
        form = tuple(access for access in op.FORM if access is not Access.SCRATCH)
        for function in masks.COMPARISONS.values() if issubclass(op, masks.CompareOp) else [op.FUNCTION]:
            table[function, form] = op
            if issubclass(op, tile_scalar.TDivSOp | broadcasts.RowBroadcastOp | broadcasts.ColumnBroadcastOp):
                table[function, form[::-1]] = op
    return table

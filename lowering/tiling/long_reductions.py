"""Splits a long reduction with few results in two, so that all blocks can work on its first part."""

import math
from collections.abc import Sequence
from typing import Final

from xdsl.dialects import func
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from ptoc.dialects import pto_tensor
from ptoc.dialects.building import Builder
from ptoc.dialects.elements import Cast
from ptoc.dialects.elements.types import F16, F32
from ptoc.dialects.pto_tensor import ReduceOp, Window, element_of, shape_of
from ptoc.lowering.tiling.machines import Machine

LONG_ROW: Final = 1 << 17
"""No machine holds a longer row close at hand, so nothing is lost by reading it in parts."""
FEW_ROWS: Final = 8

_LONG_COLUMN: Final = 1 << 12
_ALIGNMENT: Final = 64


def split_long_reductions(function: func.FuncOp, machine: Machine) -> None:
    """Those inside loops stay whole: the loop is what the blocks share."""
    for op in list(function.body.ops) if len(function.body.blocks) == 1 else ():
        if isinstance(op, ReduceOp) and (parts := _parts(shape_of(op.source), op.axis, machine)) > 1:
            _split(op, parts)


def _parts(shape: Sequence[int], axis: int, machine: Machine) -> int:
    if DYNAMIC_INDEX in shape or len(shape) == pto_tensor.MAX_RANK or 0 in shape:
        return 1
    rows, columns = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    if columns == 1:
        is_worth_it = shape[axis] > LONG_ROW and rows < FEW_ROWS
    else:
        is_worth_it = shape[axis] > _LONG_COLUMN and rows * columns < machine.blocks * machine.narrowest
    return min(machine.blocks, math.prod(shape) // (4 * machine.grain)) if is_worth_it else 1


def _split(op: ReduceOp, parts: int) -> None:
    """Reduces `parts` equal runs, then their results, and then whatever the runs left over."""
    builder, axis, shape, keepdim = Builder.before(op), op.axis, shape_of(op.source), op.keepdim is not None

    def emit(new: pto_tensor.TensorOp) -> SSAValue:
        return builder.insert(new).results[0]

    def along(sizes: Sequence[int], *replacement: int) -> tuple[int, ...]:
        return (*sizes[:axis], *replacement, *sizes[axis + 1 :])

    def run(start: int, length: int) -> SSAValue:
        window = Window(along([0] * len(shape), start), along(shape, length), (1,) * len(shape))
        return emit(pto_tensor.SliceOp(source, window))

    is_f16 = element_of(op.source) is F16  # which must not be rounded on the way; a bf16 is not anyway
    source = emit(pto_tensor.CastOp(Cast(F32), op.source)) if is_f16 else op.source
    length = shape[axis] // parts
    length -= length % _ALIGNMENT if length > _ALIGNMENT * parts else 0
    runs = emit(pto_tensor.ReshapeOp(run(0, parts * length), along(shape, parts, length)))
    total = emit(ReduceOp(op.function, emit(ReduceOp(op.function, runs, axis + 1, False)), axis, keepdim))
    if rest := shape[axis] - parts * length:
        tail = emit(ReduceOp(op.function, run(parts * length, rest), axis, keepdim))
        total = emit(pto_tensor.elementwise(op.function, [total, tail]))
    Rewriter.replace_op(op, [], [emit(pto_tensor.CastOp(Cast(F16), total)) if is_f16 else total])

"""Decides whether a chain is put in loops, and how far each loop steps."""

from math import inf, prod
from typing import Final

from ptoc.dialects import pto_tensor
from ptoc.dialects.elements.primitives import Exp
from ptoc.lowering.tiling.bounds import upper_bound
from ptoc.lowering.tiling.machines import Machine
from ptoc.lowering.tiling.product_layout import ROW_UNIT
from ptoc.lowering.tiling.strips.chains import Chain

_FEW_ROWS: Final = 32
"""With fewer, as in decoding, the product is small, and the blocks have to share its columns."""
_LARGE: Final = 8
"""A product whose sides are so many times its depth dwarfs its factors."""
_HEAD_DEPTH: Final = 128
"""A softmax between two products is taken for attention even if its keys are deeper, or of unknown depth."""
_CUBE_ROWS, _CUBE_COLUMNS, _CUBE_UNIT = 128, 512, 16
_LONGEST_WHOLE_ROW, _MANY_STRIPS = 2 * _CUBE_COLUMNS, 64
"""So many are about two for each group."""
_CPU_ROWS: Final = 16 * ROW_UNIT
"""The right factors are packed again for each strip, and a taller one would not stay in the second cache."""


def steps_for(chain: Chain | None, machine: Machine) -> dict[int, int]:
    """By the axis of the product. It is empty if the chain is better off as it is."""
    if chain is None or not _is_worth_loops(chain):
        return {}
    bounds = [upper_bound(extent) for extent in chain.shape]
    steps = {axis: 1 for axis in sorted(chain.axes) if axis < chain.rows}
    most, unit = (_CUBE_ROWS, _CUBE_UNIT) if machine.is_chip else (_CPU_ROWS, ROW_UNIT)
    if bounds[chain.rows] > most:
        steps[chain.rows] = _even_step(bounds[chain.rows], most, unit)
    if steps and machine.is_chip and chain.columns in chain.axes:
        # Whole rows need one sweep. But a chip's many groups may hold nearly all rows between them.
        strips = prod(max(chain.shape[axis].ceil_div(step).low, 0) for axis, step in steps.items())
        if bounds[chain.columns] > (_LONGEST_WHOLE_ROW if strips >= _MANY_STRIPS else _CUBE_COLUMNS):
            steps[chain.columns] = _CUBE_COLUMNS
    return steps if prod(bounds) > 0 else {}


def _is_worth_loops(chain: Chain) -> bool:
    """A layer of weights with many rows is not: it needs no more memory than its input, and may be given one row."""
    if not chain.exits and not any(isinstance(op, pto_tensor.StoreOp) for op in chain.members):
        return False
    reducers = [op for op, member in chain.members.items() if chain.takes_wide(op) and not member.is_wide]
    products = sum(isinstance(op, pto_tensor.MatmulOp) for op in reducers)
    rows, columns, depth = map(upper_bound, (*chain.shape[-2:], chain.source.shapes[chain.product.lhs][-1]))
    functions = (
        op.function for op in chain.members if isinstance(op, pto_tensor.ElementwiseOp) and chain.takes_wide(op)
    )
    is_attention = 0 < products < len(reducers)
    if is_attention and Exp() in functions:
        depth = min(depth, _HEAD_DEPTH)
    if not reducers or rows < _FEW_ROWS or depth == inf:
        return False
    if is_attention:
        return min(rows, columns) >= depth * (_LARGE if rows == inf > columns else 2)
    return rows == columns == inf or _LARGE * depth <= min(rows, columns) <= max(rows, columns) < inf


def _even_step(extent: float, most: int, unit: int) -> int:
    if extent == inf:
        return most
    strips = -(-int(extent) // most)
    return -(-int(extent) // (strips * unit)) * unit

"""Sums of products that are matrix products."""

from collections.abc import Sequence
from typing import cast

from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto_tensor
from ptoc.dialects.elements import RoundMode
from ptoc.dialects.elements.primitives import Mul
from ptoc.dialects.elements.types import BF16, SUM_TYPES
from ptoc.dialects.pto_tensor import element_of
from ptoc.lowering.linalg.converter import Converter
from ptoc.lowering.linalg.space import Space


def contracted(c: Converter, space: Space, loops: Sequence[int], factors: Sequence[SSAValue]) -> SSAValue | None:
    """The sum along `loops` of the product of `factors`, in f32 or i32. None if that is no matrix product."""
    t, element = c.tensors, element_of(factors[0])
    factors = _narrowed(factors if len(factors) == 2 else _factors_of(factors[0]))
    if not factors or (sums := SUM_TYPES.get(element_of(factors[0]))) is None:
        return None
    if not sums.is_float and sums is not element:
        return None
    left, right = (set(space.varying(factor)) for factor in factors)
    depth = [loop for loop in loops if space.loops[loop] != 1]
    rows, columns, batch = (sorted(each - {*depth}) for each in (left - right, right - left, left & right))
    if not depth or not (left & right).issuperset(depth) or not (rows or columns):
        return None
    if rows and columns and rows[-1] > columns[-1]:  # so that the result lies as the loops do
        factors, rows, columns = factors[::-1], columns, rows

    def matrices(factor: SSAValue, *groups: Sequence[int]) -> SSAValue:
        order = [*batch, *groups[0], *groups[1]]
        factor = t.transposed(space.spread(factor), [*(n for n in range(len(space.loops)) if n not in order), *order])
        sizes = [t.product(space.loops[loop] for loop in group) for group in groups]
        return t.reshaped(factor, [*(space.loops[loop] for loop in batch), *sizes])

    a, b = matrices(factors[0], rows, depth), matrices(factors[1], depth, columns)
    result = t.sized(pto_tensor.MatmulOp(a, b), [*t.sizes(a)[:-1], t.sizes(b)[-1]])
    order = [*batch, *rows, *columns]
    result = t.reshaped(result, [space.loops[loop] for loop in order])
    return space.aligned(t.transposed(result, [*map(order.index, sorted(order))]), sorted(order))


def _factors_of(value: SSAValue) -> Sequence[SSAValue]:
    if element_of(value) is BF16 and (source := _cast_from(value)) is not None and element_of(source) is BF16:
        value = source  # the rounding that follows each op on bf16
    op = value.owner
    return op.inputs if isinstance(op, pto_tensor.ElementwiseOp) and isinstance(op.function, Mul) else ()


def _narrowed(factors: Sequence[SSAValue]) -> Sequence[SSAValue]:
    """The factors as they were before both were widened to the type of their sums."""
    sources = [source for factor in factors if (source := _cast_from(factor)) is not None]
    types = {element_of(source) for source in sources}
    is_widened = len(sources) == 2 and len(types) == 1 and SUM_TYPES.get(types.pop()) is element_of(factors[0])
    return sources if is_widened else factors


def _cast_from(value: SSAValue) -> SSAValue | None:
    is_plain = isinstance(value.owner, pto_tensor.CastOp) and value.owner.function.mode is RoundMode.NONE
    return cast(Operation, value.owner).operands[0] if is_plain else None

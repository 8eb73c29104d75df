"""Along which axes an op can be cut, so that a part of its result needs only the matching part of each operand."""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto_tensor
from ptoc.dialects.pto_tensor import shape_of
from ptoc.dialects.pto_tensor.lines import LineOp
from ptoc.lowering.tiling.indices import ZERO
from ptoc.lowering.tiling.reshapes import axis_groups
from ptoc.lowering.tiling.source import Shape, Source


class Link(NamedTuple):
    """Axes that have one index."""

    result: int | None
    """None if the op reduces along it. The result of a store is its window."""
    operands: tuple[int | None, ...]
    """For each tensor that the op takes. None where that is stretched."""


def tensors_of(op: Operation) -> list[SSAValue]:
    return [operand for operand in op.operands if isinstance(operand.type, TensorType)]


def result_shape(op: Operation, source: Source) -> Shape:
    return source.windows[op].sizes if isinstance(op, pto_tensor.StoreOp) else source.shapes[op.results[0]]


def links_of(op: Operation, source: Source) -> Iterator[Link]:
    tensors = tensors_of(op)

    def stretched(axis: int) -> tuple[int | None, ...]:
        shapes = map(shape_of, tensors)
        return tuple(len(shape) + axis if -axis <= len(shape) and shape[axis] != 1 else None for shape in shapes)

    match op:
        case pto_tensor.ElementwiseOp() | pto_tensor.CarryOp() | pto_tensor.BroadcastOp() | pto_tensor.StoreOp():
            rank = len(result_shape(op, source))
            yield from (Link(axis, stretched(axis - rank)) for axis in range(rank))
        case pto_tensor.MatmulOp():
            rank, left, right = (len(shape_of(value)) for value in (op.result, *tensors))
            yield from (Link(axis, stretched(axis - rank)) for axis in range(rank - 2))
            yield from (Link(rank - 2, (left - 2, None)), Link(rank - 1, (None, right - 1)))
            yield Link(None, (left - 1, right - 2))
        case pto_tensor.ReduceOp() | pto_tensor.ConcatOp() | LineOp():
            rank = len(shape_of(tensors[0]))
            lost = rank - len(shape_of(op.results[0]))
            for axis in range(rank):
                if axis != op.axis:
                    yield Link(axis - lost * (axis > op.axis), (axis,) * len(tensors))
                elif isinstance(op, pto_tensor.ReduceOp):
                    yield Link(None, (axis,))
        case pto_tensor.TransposeOp():
            yield from (Link(axis, (old,)) for axis, old in enumerate(op.permutation))
        case pto_tensor.SliceOp():
            window = source.windows[op]
            starts = enumerate(zip(window.offsets, window.steps, strict=True))
            yield from (Link(axis, (axis,)) for axis, start in starts if start == (ZERO, 1))
        case pto_tensor.ReshapeOp():
            groups = axis_groups(source.shapes[op.result], source.shapes[op.source])
            yield from (Link(new[0], (old[0],)) for new, old in groups if len(new) == len(old) == 1)
        case _:
            return

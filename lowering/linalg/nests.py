"""Any elementwise op of `linalg`, seen as loops around a body."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import ShapedType
from xdsl.dialects.linalg import ops as linalg
from xdsl.dialects.linalg.abstract_ops import LinalgStructuredOperation
from xdsl.dialects.linalg.attrs import IteratorType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr, AffineMap
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.extras.linalg import MapOp

Axes = tuple[int | None, ...]
"""For each axis of an operand, the loop that runs along it, or None if only its first element is used."""


class LinalgNest(NamedTuple):
    loops: int
    axes: Sequence[Axes]
    """Of each operand. The outputs come last."""
    outputs: int
    body: Block


def nest_of(op: Operation) -> LinalgNest:
    if isinstance(op, MapOp | linalg.BroadcastOp):
        every = tuple(range(_rank(op.operands[-1])))
        added = op.dimensions.get_values() if isinstance(op, linalg.BroadcastOp) else ()
        axes = [*[tuple(axis for axis in every if axis not in added)] * (len(op.operands) - 1), every]
        nest = LinalgNest(len(every), axes, 1, op.regions[0].block)
    elif isinstance(op, LinalgStructuredOperation) and _is_parallel(op):
        nest = LinalgNest(
            op.get_num_loops(), [_axes(each.data) for each in op.get_indexing_maps()], len(op.outputs), op.body.block
        )
    else:
        raise VerifyException("only elementwise linalg ops, whose loops are all parallel, can become a kernel")
    for operand, axes in zip(op.operands, nest.axes, strict=True):
        if _rank(operand) != len(axes):
            raise VerifyException(f"expected an operand of rank {len(axes)}, found {operand.type}")
    if any(len(set(axes) - {None}) != nest.loops for axes in nest.axes[len(nest.axes) - nest.outputs :]):
        raise VerifyException("expected every loop to run along an axis of every output")
    return nest


def _is_parallel(op: LinalgStructuredOperation) -> bool:
    return bool(op.outputs) and all(kind.data is IteratorType.PARALLEL for kind in op.get_iterator_types())


def _axes(map: AffineMap) -> Axes:
    axes = tuple(result.position if isinstance(result, AffineDimExpr) else None for result in map.results)
    loops = [axis for axis in axes if axis is not None]
    if len(set(loops)) + map.results.count(AffineConstantExpr(0)) != len(axes):
        raise VerifyException(f"expected a map that only permutes and broadcasts, found {map}")
    return axes


def _rank(value: SSAValue) -> int:
    return value.type.get_num_dims() if isinstance(value.type, ShapedType) else 0

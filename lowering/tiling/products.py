"""The entry of the matrix product, and what may share a kernel with one.

A kernel computes each element of a product once, and otherwise works element by element: on the sums in its
*epilogue*, and on the factors in their *prologues*. Whatever else leads to or from a product goes through a workspace.
"""

from typing import Final

from xdsl.dialects.builtin import TensorType
from xdsl.ir import SSAValue

from ptoc.dialects import pto_tensor
from ptoc.dialects.elements import Cast
from ptoc.dialects.elements import primitives as p
from ptoc.dialects.elements.approximation import Transcendental
from ptoc.dialects.pto_tensor import MatmulOp, element_of, shape_of
from ptoc.dialects.pto_tensor.lines import LineOp
from ptoc.lowering.tiling.graph import CONTRACTED, INNER, TileNode, is_elementwise, ordered
from ptoc.lowering.tiling.indices import ONE, ZERO, Axis, Index
from ptoc.lowering.tiling.interface import Element, OpTiling, Steps, Tracer
from ptoc.lowering.tiling.source import Shape

_NOT_ELEMENTWISE: Final = (MatmulOp, pto_tensor.ReduceOp, LineOp, pto_tensor.IndexingOp)
_VIEWS: Final = (pto_tensor.TransposeOp, pto_tensor.BroadcastOp, pto_tensor.ReshapeOp)
_COSTLY: Final = (Transcendental, p.Exp, p.Log, p.Sin, p.Cos, p.Pow, p.Fmod, p.Gcd)
_MOST_USES_IN_A_TILE: Final = 256
"""A factor whose elements are used more often may be computed again for several tiles of the result."""


class MatmulTiling(OpTiling[MatmulOp]):
    IS_REDUCTION = True

    def shape(self) -> Shape:
        op, shapes = self.op, self.source.shapes
        self._depth()
        batch = [
            [shapes[x][axis] for x in op.operands if -axis <= len(shapes[x]) and shape_of(x)[axis] != 1]
            for axis in range(-len(shape_of(op.result)), -2)
        ]
        return (*(self.source.meet(op, n) if n else ONE for n in batch), shapes[op.lhs][-2], shapes[op.rhs][-1])

    def _depth(self) -> Index:
        return self.source.meet(self.op, [self.source.shapes[self.op.lhs][-1], self.source.shapes[self.op.rhs][-2]])

    def element(self, element: Element, tracer: Tracer) -> Steps:
        op, graph, depth = self.op, tracer.graph, self._depth()
        rows, columns = self.source.shapes[op.result][-2:]
        if depth.high <= 0:
            return graph.scalar(0, element_of(op.result), op)
        if depth.high == 1 or max(rows.high, columns.high) <= 1:
            return (yield from self._sum_of_terms(element, tracer))
        if not tracer.can_multiply(op.result, element.axes):
            return tracer.cut(element)
        axis = Axis(CONTRACTED, depth)
        factors: list[TileNode] = []
        for factor, uses in zip(self._factors(element, Index.of(axis)), (columns, rows), strict=True):
            if _needs_own_kernel(factor.value, tracer, uses.high > _MOST_USES_IN_A_TILE):
                tracer.keep(_under_views(factor.value, tracer))
            node = yield from tracer.reduced(factor)
            node = node if all(map(is_elementwise, ordered([node]))) else tracer.cut(factor)
            factors.append(graph.stored(node, element_of(factor.value), node.axes | {axis}))
        return graph.product(factors[0], factors[1], axis, op)

    def _sum_of_terms(self, element: Element, tracer: Tracer) -> Steps:
        op, graph, axis = self.op, tracer.graph, Axis(INNER, self._depth())
        if axis.extent != ONE and not tracer.can_reduce(op.result, element.axes):
            return tracer.cut(element)
        factors: list[TileNode] = []
        for factor in self._factors(element, ZERO if axis.extent == ONE else Index.of(axis)):
            node = yield from tracer.reduced(factor)
            factors.append(graph.cast(Cast(element_of(op.result)), node, element_of(factor.value), op))
        return graph.reduce(p.Add(), graph.apply(p.Mul(), factors, op), axis, op)

    def _factors(self, element: Element, along: Index) -> list[Element]:
        *batch, row, column = element.index
        indices = (*batch, row, along), (*batch, along, column)
        return [Element(value, index).of(value) for value, index in zip(self.op.operands, indices, strict=True)]


def _needs_own_kernel(factor: SSAValue, tracer: Tracer, is_recomputed: bool) -> bool:
    pending, seen = [factor], {factor}
    while pending:
        op = (value := pending.pop()).owner
        if tracer.is_cut(value) or not isinstance(op, pto_tensor.TensorOp):
            continue
        is_costly = isinstance(op, pto_tensor.ElementwiseOp) and isinstance(op.function, _COSTLY)
        if isinstance(op, _NOT_ELEMENTWISE) or (is_costly and is_recomputed):
            return True
        tensors = [operand for operand in op.operands if isinstance(operand.type, TensorType) and operand not in seen]
        pending += tensors
        seen.update(tensors)
    return False


def _under_views(value: SSAValue, tracer: Tracer) -> SSAValue:
    while isinstance(value.owner, _VIEWS) and not tracer.is_cut(value):
        value = value.owner.source
    return value

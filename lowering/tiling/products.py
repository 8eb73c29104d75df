"""The entry of the matrix product."""

from ptoc.dialects.elements import Cast
from ptoc.dialects.elements.primitives import Add, Mul
from ptoc.dialects.pto_tensor import MatmulOp, element_of, shape_of
from ptoc.lowering.tiling.graph import INNER, Axes, TileNode
from ptoc.lowering.tiling.indices import ONE, ZERO, Axis, Index
from ptoc.lowering.tiling.interface import Element, OpTiling, Steps, Tracer
from ptoc.lowering.tiling.source import Shape


class MatmulTiling(OpTiling[MatmulOp]):
    IS_REDUCTION = True

    def shape(self) -> Shape:
        op, shapes = self.op, self.source.shapes
        self.source.meet(op, [shapes[op.lhs][-1], shapes[op.rhs][-2]])
        batch = [
            [shapes[x][axis] for x in op.operands if -axis <= len(shapes[x]) and shape_of(x)[axis] != 1]
            for axis in range(-len(shape_of(op.result)), -2)
        ]
        return (*(self.source.meet(op, n) if n else ONE for n in batch), shapes[op.lhs][-2], shapes[op.rhs][-1])

    def element(self, element: Element, tracer: Tracer) -> Steps:
        op, graph, shapes, sums = self.op, tracer.graph, self.source.shapes, element_of(self.op.result)
        *batch, row, column = element.index
        axis = Axis(INNER, self.source.meet(op, [shapes[op.lhs][-1], shapes[op.rhs][-2]]))
        if axis.extent.constant == 0:
            return graph.scalar(0, sums, op)
        if axis.extent != ONE and not tracer.can_reduce(op.result, Axes().union(*(i.axes for i in element.index))):
            return tracer.cut(element)
        along = ZERO if axis.extent == ONE else Index.of(axis)
        factors: list[TileNode] = []
        for value, index in (op.lhs, (*batch, row, along)), (op.rhs, (*batch, along, column)):
            factor = yield from tracer.reduced(Element(value, index).of(value))
            factors.append(graph.cast(Cast(sums), factor, element_of(value), op))
        return graph.reduce(Add(), graph.apply(Mul(), factors, op), axis, op)

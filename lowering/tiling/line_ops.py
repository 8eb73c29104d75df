"""How scans, sorts and the positions of extremes are tiled. Each needs one block to go along the whole of its axis."""

from ptoc.dialects.elements.primitives import Eq, Minimum, Where
from ptoc.dialects.elements.types import I32
from ptoc.dialects.pto_tensor import ArgReduceOp, ScanOp, SortOp
from ptoc.lowering.tiling.graph import INNER, Axes, Graph, TileNode
from ptoc.lowering.tiling.indices import ONE, ZERO, Axis, Index, clamp
from ptoc.lowering.tiling.interface import Element, OpTiling, Steps, Tracer
from ptoc.lowering.tiling.lookups import jumps_along_inner
from ptoc.lowering.tiling.source import Shape, Window


class ScanTiling(OpTiling[ScanOp]):
    IS_REDUCTION = True

    def shape(self) -> Shape:
        return self.source.shapes[self.op.source]

    def element(self, element: Element, tracer: Tracer) -> Steps:
        op, term = self.op, Element(self.op.source, element.index)
        if (position := element.index[op.axis]) == ZERO:
            return (yield term)
        if (axis := tracer.followed(op.result, position, _other_axes(element.index, op.axis))) is None:
            return tracer.cut(element)
        return tracer.graph.scan(op.function, (yield from tracer.reduced(term)), axis, op)


class ArgReduceTiling(OpTiling[ArgReduceOp]):
    IS_REDUCTION = True

    def shape(self) -> Shape:
        return _with(self.source.shapes[self.op.source], self.op.axis)

    def element(self, element: Element, tracer: Tracer) -> Steps:
        op, index = self.op, element.index
        axis = Axis(INNER, self.source.shapes[op.source][op.axis])
        if axis.extent.high <= 1:
            return tracer.graph.scalar(0, I32, op)
        if not tracer.can_reduce(op.result, Axes().union(*(i.axes for i in index))):
            return tracer.cut(element)
        term = yield from tracer.reduced(Element(op.source, (*index[: op.axis], Index.of(axis), *index[op.axis :])))
        if all(extent == ONE for extent in self.source.shapes[op.source][op.axis + 1 :]):
            return tracer.graph.position_of(op.function, term, axis, op)
        return self._least_match(term, axis, tracer.graph)

    def _least_match(self, x: TileNode, axis: Axis, graph: Graph) -> TileNode:
        """Down columns, two reductions of whole tiles are quicker than a search, which goes row by row."""
        op, nowhere = self.op, graph.scalar(I32.highest, I32, self.op)
        x, ramp = graph.spread(x, x.axes | {axis}), graph.ramp(Index.of(axis), I32, op)

        def if_equal(a: TileNode, b: TileNode, then: TileNode, otherwise: TileNode) -> TileNode:
            return graph.apply(Where(), [graph.apply(Eq(), [a, b], op), then, otherwise], op)

        found = if_equal(x, graph.reduce(op.function, x, axis, op), ramp, nowhere)
        first = graph.reduce(Minimum(), if_equal(x, x, found, ramp) if x.type.is_float else found, axis, op)
        return first if axis.extent.low > 0 else if_equal(first, nowhere, graph.scalar(0, I32, op), first)


class SortTiling(OpTiling[SortOp]):
    IS_REDUCTION = True

    def shape(self) -> Shape:
        """The caller checks that the count fits. Where it cannot, the count is clipped."""
        op, source = self.op, self.source
        whole, (count,) = source.shapes[op.source], source.symbolic([op.count])
        source.windows[op], source.windowed[op] = Window.whole(_with(whole, op.axis, count)), whole
        return _with(whole, op.axis, clamp(count, whole[op.axis]))

    def element(self, element: Element, tracer: Tracer) -> Steps:
        op, index, graph = self.op, element.index, tracer.graph
        axis, wants_positions = Axis(INNER, self.source.shapes[op.source][op.axis]), element.value is op.positions
        if axis.extent.high <= 1:
            return graph.scalar(0, I32, op) if wants_positions else (yield Element(op.source, index))
        others, ranks = _other_axes(index, op.axis), Axis(INNER, ONE)
        if index[op.axis] != ZERO:
            ranks = tracer.followed(element.value, index[op.axis], others)
        elif not tracer.can_reduce(element.value, others):
            ranks = None
        if ranks is None:
            return tracer.cut(element)
        line = Element(op.source, _with(index, op.axis, Index.of(axis)))
        if jumps_along_inner([term := (yield from tracer.reduced(line))]):
            term = tracer.cut(line)
        return graph.sort(term, axis, ranks, op.descending is not None, op)[wants_positions]


def _with(values: Shape, position: int, *replacement: Index) -> Shape:
    return (*values[:position], *replacement, *values[position + 1 :])


def _other_axes(index: Shape, position: int) -> Axes:
    return Axes().union(*(i.axes for i in _with(index, position)))

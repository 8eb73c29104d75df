"""One entry for each op that computes a tensor. An op without an entry cannot be tiled."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, Final, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto_tensor
from ptoc.dialects.elements import Cast
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto_tensor import element_of, shape_of
from ptoc.lowering.tiling import indexing
from ptoc.lowering.tiling.bounds import may_hold
from ptoc.lowering.tiling.dependence import GlobalAccess
from ptoc.lowering.tiling.graph import INNER, Axes, TileNode, carried_type
from ptoc.lowering.tiling.indices import ONE, ZERO, Axis, Index, clamp, product
from ptoc.lowering.tiling.interface import Element, OpTiling, Steps, Tracer
from ptoc.lowering.tiling.line_ops import ArgReduceTiling, ScanTiling, SortTiling
from ptoc.lowering.tiling.products import MatmulTiling
from ptoc.lowering.tiling.reshapes import Factor, Found, source_index
from ptoc.lowering.tiling.source import Shape, Source, Window


class _Load(OpTiling[pto_tensor.LoadOp]):
    TAKES_DATA_INDICES = True

    def shape(self) -> Shape:
        return self.source.read_window(self.op, self.source.buffers[self.op.source].shape).sizes

    def element(self, element: Element, tracer: Tracer) -> TileNode:
        op, source = self.op, self.source
        access = GlobalAccess(source.buffers[op.source], source.windows[op].locate(element.index), element.overflows)
        return indexing.read(tracer.graph, access, source.places[op.result], op.result, op)

    def dense_operands(self, axes: Sequence[int], extents: Shape) -> Sequence[SSAValue] | None:
        window, strides = self.source.windows[self.op], self.source.buffers[self.op.source].strides
        pitches = [strides[window.axes[axis]] * window.steps[axis] for axis in axes]
        return () if all(a == b * n for (a, b), n in zip(pairwise(pitches), extents[1:], strict=True)) else None


class _Full(OpTiling[pto_tensor.FullOp]):
    TAKES_DATA_INDICES = True

    def shape(self) -> Shape:
        return self.source.symbolic(self.op.sizes)

    def element(self, element: Element, tracer: Tracer) -> TileNode:
        return tracer.graph.scalar(_literal(self.op.value), element_of(self.op.result), self.op)


class _Arange(OpTiling[pto_tensor.ArangeOp]):
    def shape(self) -> Shape:
        return self.source.symbolic(self.op.sizes)

    def element(self, element: Element, tracer: Tracer) -> TileNode:
        return tracer.graph.ramp(element.index[0], element_of(self.op.result), self.op)


class _Elementwise(OpTiling[pto_tensor.ElementwiseOp]):
    TAKES_DATA_INDICES = True

    def shape(self) -> Shape:
        return self.source.broadcast(self.op, self.op.inputs, [None] * len(shape_of(self.op.result)))

    def element(self, element: Element, tracer: Tracer) -> Steps:
        op, graph, function = self.op, tracer.graph, self.op.function
        operands: list[TileNode] = []
        for value in op.inputs:
            operands.append((yield element.of(value)))
        if isinstance(function, Cast):
            return graph.cast(function, operands[0], element_of(op.inputs[0]), op)
        working = operands[function.conditions :]
        if not all(x.type.is_float for x in working):
            type = carried_type(op.element)
            working = [x if x.type is type else graph.cast(Cast(type), x, x.type, op) for x in working]
        return graph.apply(function, operands[: function.conditions] + working, op, op.scalar_pipe is not None)

    def dense_operands(self, axes: Sequence[int], extents: Shape) -> Sequence[SSAValue]:
        return self.op.inputs


class _Bitcast(_Elementwise):
    def element(self, element: Element, tracer: Tracer) -> Steps:
        op, graph, (operand,) = self.op, tracer.graph, self.op.inputs
        x = yield element.of(operand)
        return graph.carried(graph.apply(op.function, [graph.stored(x, element_of(operand), x.axes)], op))


class _Carry(OpTiling[pto_tensor.CarryOp]):
    TAKES_DATA_INDICES = True

    def shape(self) -> Shape:
        return self.source.shapes[self.op.inputs[0]]

    def element(self, element: Element, tracer: Tracer) -> Steps:
        return (yield element.of(self.op.inputs[0]))

    def dense_operands(self, axes: Sequence[int], extents: Shape) -> Sequence[SSAValue]:
        return self.op.inputs


class _Broadcast(OpTiling[pto_tensor.BroadcastOp]):
    TAKES_DATA_INDICES = True

    def shape(self) -> Shape:
        return self.source.broadcast(self.op, [self.op.source], self.source.symbolic(self.op.sizes))

    def element(self, element: Element, tracer: Tracer) -> Steps:
        return (yield element.of(self.op.source))


class _Slice(OpTiling[pto_tensor.SliceOp]):
    TAKES_DATA_INDICES = True

    def shape(self) -> Shape:
        return self.source.read_window(self.op, self.source.shapes[self.op.source]).sizes

    def element(self, element: Element, tracer: Tracer) -> Steps:
        return (yield Element(self.op.source, self.source.windows[self.op].locate(element.index)))


class _Transpose(OpTiling[pto_tensor.TransposeOp]):
    TAKES_DATA_INDICES = True

    def shape(self) -> Shape:
        return tuple(self.source.shapes[self.op.source][axis] for axis in self.op.permutation)

    def element(self, element: Element, tracer: Tracer) -> Steps:
        index = dict(zip(self.op.permutation, element.index, strict=True))
        return (yield Element(self.op.source, tuple(index[axis] for axis in sorted(index))))


class _Reshape(OpTiling[pto_tensor.ReshapeOp]):
    TAKES_DATA_INDICES = True

    def shape(self) -> Shape:
        shape = self.source.symbolic(self.op.sizes)
        self.source.meet(self.op, [product(shape), product(self.source.shapes[self.op.source])])
        return shape

    def element(self, element: Element, tracer: Tracer) -> Steps:
        shape, value = self.source.shapes[self.op.result], self.op.source
        while isinstance(value.owner, pto_tensor.ReshapeOp) and not tracer.is_cut(value):
            value = value.owner.source
        found = source_index(element.index, shape, self.source.shapes[value], lambda axes: tracer.is_dense(value, axes))
        if isinstance(found, Found):
            return (yield Element(value, found.index, found.overflows))
        if isinstance(found, Factor):
            tracer.factor(found.axis, found.extent)
        found = cast(Found, source_index(element.index, shape, self.source.shapes[value], lambda _: True))
        return tracer.cut(Element(value, found.index, found.overflows))


class _Concat(OpTiling[pto_tensor.ConcatOp]):
    def shape(self) -> Shape:
        op, source = self.op, self.source
        columns = enumerate(zip(*(source.shapes[value] for value in op.inputs), strict=True))
        return tuple(sum(sizes, ZERO) if axis == op.axis else source.meet(op, sizes) for axis, sizes in columns)

    def element(self, element: Element, tracer: Tracer) -> Steps:
        op, at, seams = self.op, element.index[self.op.axis], self._seams()
        parts = [n for n, (start, stop) in enumerate(pairwise(seams)) if may_hold([at - start, stop - at - 1])]
        if len(parts) <= 1:
            n = parts[0] if parts else 0
            return (yield Element(op.inputs[n], _with(element.index, op.axis, at - seams[n])))
        axis = next(iter(at.axes)) if len(at.axes) == 1 else None
        if axis is not None and (step := at.coefficient(axis).constant) is not None:
            first = at - Index.of(axis) * step
            distances = [seams[n] - first if step > 0 else first - seams[n] + 1 for n in parts[1:]]
            ends = [clamp(distance, axis.extent * abs(step)).ceil_div(abs(step)) for distance in distances]
            tracer.split(axis, ends if step > 0 else ends[::-1])
        return tracer.cut(element)

    def stores(self, result: SSAValue) -> Sequence[tuple[SSAValue, Window]]:
        axis, whole = self.op.axis, Window.whole(self.source.shapes[result])
        return [
            (part, Window(_with(whole.offsets, axis, start), _with(whole.sizes, axis, stop - start), whole.steps))
            for part, (start, stop) in zip(self.op.inputs, pairwise(self._seams()), strict=True)
        ]

    def _seams(self) -> list[Index]:
        return list(accumulate((self.source.shapes[part][self.op.axis] for part in self.op.inputs), initial=ZERO))


class _Reduce(OpTiling[pto_tensor.ReduceOp]):
    IS_REDUCTION = True

    def shape(self) -> Shape:
        op, shape = self.op, self.source.shapes[self.op.source]
        return (*shape[: op.axis], *[ONE] * (op.keepdim is not None), *shape[op.axis + 1 :])

    def element(self, element: Element, tracer: Tracer) -> Steps:
        op, graph, index = self.op, tracer.graph, element.index
        axis = Axis(INNER, self.source.shapes[op.source][op.axis])
        if axis.extent.constant == 0:
            return graph.reduce(op.function, graph.scalar(0, element_of(op.result), op), axis, op)
        if axis.extent != ONE and not tracer.can_reduce(op.result, Axes().union(*(i.axes for i in index))):
            return tracer.cut(element)
        along = ZERO if axis.extent == ONE else Index.of(axis)
        index = (*index[: op.axis], along, *index[op.axis + (op.keepdim is not None) :])
        return graph.reduce(op.function, (yield from tracer.reduced(Element(op.source, index))), axis, op)


TILINGS: Final[dict[type[Operation], type[OpTiling[Any]]]] = {
    pto_tensor.LoadOp: _Load,
    pto_tensor.FullOp: _Full,
    pto_tensor.ArangeOp: _Arange,
    pto_tensor.ElementwiseOp: _Elementwise,
    pto_tensor.BitcastOp: _Bitcast,
    pto_tensor.CarryOp: _Carry,
    pto_tensor.BroadcastOp: _Broadcast,
    pto_tensor.SliceOp: _Slice,
    pto_tensor.TransposeOp: _Transpose,
    pto_tensor.ReshapeOp: _Reshape,
    pto_tensor.ConcatOp: _Concat,
    pto_tensor.ReduceOp: _Reduce,
    pto_tensor.ScanOp: ScanTiling,
    pto_tensor.ArgReduceOp: ArgReduceTiling,
    pto_tensor.SortOp: SortTiling,
    pto_tensor.MatmulOp: MatmulTiling,
    pto_tensor.GatherOp: indexing.Gather,
    pto_tensor.CheckIndicesOp: indexing.CheckIndices,
}
"""By the class of an op, or of its family."""


def tiling_of(op: Operation, source: Source) -> OpTiling[Any]:
    for family in type(op).__mro__:
        if family in TILINGS:
            return TILINGS[family](op, source)
    raise error_at(op, f"cannot tile {op.name}: ptoc has no rule for this op, so write it with other tensor ops")


def _with(values: Sequence[Index], position: int, value: Index) -> Shape:
    return (*values[:position], value, *values[position + 1 :])


def _literal(value: SSAValue) -> float | SSAValue:
    op = value.owner
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr | FloatAttr):
        return op.value.value.data
    return value

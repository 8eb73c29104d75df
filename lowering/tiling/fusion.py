"""Fuses into each store everything that leads to it.

A store is traced back from an index over its own axes. Views change the index, functions become nodes, and a load
becomes a read at a linear address. Where that fails, the store is first split (at the seam of a concat, or along the
digits of a reshape), and as a last resort the value in the way is *cut*: stored in a workspace, and read from there.
"""

from __future__ import annotations

from collections import Counter as Tally
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Final, TypeAlias, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto_tensor
from ptoc.dialects.elements import Cast
from ptoc.dialects.pto_tensor import element_of, shape_of
from ptoc.lowering.tiling.bounds import may_hold
from ptoc.lowering.tiling.dependence import Access
from ptoc.lowering.tiling.graph import INNER, Axes, Graph, Node, carried_type
from ptoc.lowering.tiling.indices import ONE, ZERO, Axis, Index, clamp, product
from ptoc.lowering.tiling.long_folds import FEW_ROWS, LONG_ROW
from ptoc.lowering.tiling.reshapes import Factor, Found, source_index
from ptoc.lowering.tiling.source import Buffer, Place, Shape, Source, Store, Window

_MOST_SPLITS: Final = 8
_MOST_PIECES: Final = 256
_MOST_RECOMPUTATIONS: Final = 16
_CHEAP_DEPTH: Final = 8
_MOST_CHAINED_FOLDS: Final = 32
"""Where a row does not fit in a tile, each fold of a kernel computes again all that leads to it."""
_NEW_AXIS: Final = 1000


@dataclass(frozen=True, eq=False)
class Write:
    """A store, or a piece of one, as a node for each point of `axes`."""

    store: Store
    axes: tuple[Axis, ...]
    access: Access
    value: Node

    @property
    def outer(self) -> tuple[Axis, ...]:
        return tuple(axis for axis in self.axes if axis.serial != INNER)


def fuse(source: Source, graph: Graph, cuts: Iterable[SSAValue]) -> list[Write]:
    """The writes of `source` in program order, with those of the workspaces that `cuts`, and any further cuts, need."""
    fusion = _Fusion(source, graph)
    fusion.commit({value: fusion.workspace(value) for value in cuts})
    writes: list[Write] = []
    while fusion.pending:
        writes += fusion.trace(fusion.pending.pop())
    return sorted(writes, key=lambda write: write.store.place.position)


def numbered(axes: Sequence[Axis], inner: Axis | None) -> dict[Axis, Axis]:
    """The names that let kernels of one shape share their axes."""
    outer = {axis: Axis(serial, axis.extent) for serial, axis in enumerate(a for a in axes if a != inner)}
    return {axis: outer.get(axis) or Axis(INNER, axis.extent) for axis in axes}


@dataclass(frozen=True)
class _Piece:
    """Part of a store: `index` into its window, at each point of `axes`."""

    axes: tuple[Axis, ...]
    index: Shape
    splits: int = 0

    @staticmethod
    def whole(sizes: Shape) -> _Piece:
        axes = tuple(Axis(serial, size) for serial, size in enumerate(sizes))
        return _Piece(axes, tuple(map(Index.of, axes))).with_inner(None)

    @property
    def inner(self) -> Axis | None:
        return next((axis for axis in self.axes if axis.serial == INNER), None)

    def with_inner(self, inner: Axis | None) -> _Piece:
        names = numbered([axis for axis in self.axes if axis.extent != ONE], inner)
        values = {axis: Index.of(names.get(axis, 0)) for axis in self.axes}
        return _Piece(tuple(names.values()), tuple(i.replace(values) for i in self.index), self.splits)

    def restricted(self, axis: Axis, start: Index, stop: Index) -> _Piece:
        part = Axis(_NEW_AXIS, stop - start)
        return self._replaced(axis, [part], start + part, part if axis == self.inner else self.inner)

    def factored(self, axis: Axis, extent: Index) -> _Piece:
        major, minor = Axis(_NEW_AXIS, axis.extent.split(extent)[0]), Axis(_NEW_AXIS + 1, extent)
        return self._replaced(axis, [major, minor], extent * major + minor, None)

    def _replaced(self, axis: Axis, parts: list[Axis], value: Index, inner: Axis | None) -> _Piece:
        axes = tuple(new for old in self.axes for new in (parts if old == axis else [old]))
        return _Piece(axes, tuple(i.replace({axis: value}) for i in self.index), self.splits + 1).with_inner(inner)


class _Retry(Exception):
    """The piece being traced gives way to others."""

    def __init__(self, *pieces: _Piece) -> None:
        self.pieces = pieces


@dataclass(frozen=True)
class _Element:
    value: SSAValue
    index: Shape
    overflows: bool = False

    def of(self, value: SSAValue) -> _Element:
        """The element of `value` that is broadcast to this one."""
        shape = shape_of(value)
        index = self.index[len(self.index) - len(shape) :]
        return _Element(value, tuple(ZERO if n == 1 else i for n, i in zip(shape, index, strict=True)), self.overflows)


_Steps: TypeAlias = Generator[_Element, Node, Node]
"""Yields each element that it needs and is sent its node, so that long chains need no deep recursion."""


class _Fusion:
    def __init__(self, source: Source, graph: Graph) -> None:
        self.source, self.graph = source, graph
        self.pending = list(source.stores)
        self.cuts: dict[SSAValue, Buffer] = {}
        self.visits: Tally[SSAValue] = Tally()

    def trace(self, store: Store) -> list[Write]:
        writes: list[Write] = []
        pieces = [_Piece.whole(store.window.sizes)]
        while pieces:
            piece = pieces.pop()
            if any(axis.extent.high <= 0 for axis in piece.axes):
                continue
            tracer = _Tracer(self, store, piece, may_split=len(writes) + len(pieces) < _MOST_PIECES)
            try:
                writes.append(tracer.run())
            except _Retry as retry:
                pieces += reversed(retry.pieces)
            else:
                self.visits.update(tracer.visits)
                self.commit(tracer.cuts)
        return writes

    def workspace(self, value: SSAValue) -> Buffer:
        return Buffer.dense(carried_type(element_of(value)), self.source.shapes[value], self.source.places[value].scope)

    def commit(self, cuts: dict[SSAValue, Buffer]) -> None:
        self.cuts.update(cuts)
        for value, buffer in cuts.items():
            op, place = cast(Operation, value.owner), self.source.places[value]
            place = replace(place, position=place.position + 1)
            if not isinstance(op, pto_tensor.ConcatOp):
                self.pending.append(
                    Store(op, value, buffer, Window.at([ZERO] * len(buffer.shape), buffer.shape), place)
                )
                continue
            for part, (start, stop) in zip(op.inputs, pairwise(self.seams(op)), strict=True):
                offsets = _with([ZERO] * len(buffer.shape), op.axis, start)
                window = Window.at(offsets, _with(buffer.shape, op.axis, stop - start))
                self.pending.append(Store(op, part, buffer, window, place))

    def seams(self, op: pto_tensor.ConcatOp) -> list[Index]:
        return list(accumulate((self.source.shapes[part][op.axis] for part in op.inputs), initial=ZERO))


class _Tracer:
    """One attempt at one piece of a store."""

    def __init__(self, fusion: _Fusion, store: Store, piece: _Piece, may_split: bool) -> None:
        self._fusion, self._source, self._graph = fusion, fusion.source, fusion.graph
        self._store, self._piece = store, piece
        self._outer = Axes(piece.axes) - {piece.inner}
        self._may_split = may_split and piece.splits < _MOST_SPLITS
        self._open_folds = 0
        self.cuts: dict[SSAValue, Buffer] = {}
        self.visits: Tally[SSAValue] = Tally()

    def run(self) -> Write:
        store, piece = self._store, self._piece
        root = _Element(store.value, piece.index).of(store.value)
        fills_own_workspace = self._fusion.cuts.get(store.value) is store.buffer
        node = self._drive(root, self._compute(root) if fills_own_workspace else self._visit(root))
        value = self._graph.stored(node, store.buffer.element, Axes(piece.axes))
        return Write(store, piece.axes, Access(store.buffer, store.window.locate(piece.index)), value)

    def _drive(self, root: _Element, steps: _Steps) -> Node:
        nodes: dict[_Element, Node] = {}
        stack = [(root, steps)]
        answer: Node | None = None
        while stack:
            element, steps = stack[-1]
            try:
                wanted = next(steps) if answer is None else steps.send(answer)
            except StopIteration as finished:
                answer = nodes[element] = finished.value
                stack.pop()
            else:
                if (answer := nodes.get(wanted)) is None:
                    stack.append((wanted, self._visit(wanted)))
        return nodes[root]

    def _visit(self, element: _Element) -> _Steps:
        value = element.value
        self.visits[value] += 1
        is_overused = self.visits[value] + self._fusion.visits[value] > _MOST_RECOMPUTATIONS
        if self._is_cut(value) or (is_overused and self._source.depths[value] > _CHEAP_DEPTH) or self._is_far(value):
            return self._cut(element)
        return (yield from self._compute(element))

    def _is_far(self, value: SSAValue) -> bool:
        """Whether `value` comes from folds, in an earlier stretch of a long chain of them than the store's value."""
        own, last = (self._source.fold_depths[each] for each in (value, self._store.value))
        return own > 0 and (own - 1) // _MOST_CHAINED_FOLDS < (last - 1) // _MOST_CHAINED_FOLDS

    def _compute(self, element: _Element) -> _Steps:
        source, graph, op = self._source, self._graph, cast(Operation, element.value.owner)
        match op:
            case pto_tensor.ElementwiseOp():
                operands: list[Node] = []
                for value in op.inputs:
                    operands.append((yield element.of(value)))
                return self._apply(op, operands)
            case pto_tensor.LoadOp():
                access = Access(source.buffers[op.source], source.windows[op].locate(element.index), element.overflows)
                return graph.read(access, source.places[op.result], op.result, op)
            case pto_tensor.FullOp():
                return graph.scalar(_literal(op.value), element_of(op.result), op)
            case pto_tensor.ArangeOp():
                return graph.ramp(element.index[0], element_of(op.result), op)
            case pto_tensor.SliceOp():
                return (yield _Element(op.source, source.windows[op].locate(element.index)))
            case pto_tensor.TransposeOp():
                index = dict(zip(op.permutation, element.index, strict=True))
                return (yield _Element(op.source, tuple(index[axis] for axis in sorted(index))))
            case pto_tensor.ReshapeOp():
                return (yield from self._reshape(op, element))
            case pto_tensor.ConcatOp():
                return (yield from self._concat(op, element))
            case pto_tensor.ReduceOp():
                return (yield from self._reduce(op, element))
            case _:  # a broadcast or a carry, which changes no element
                return (yield element.of(op.operands[0]))

    def _apply(self, op: pto_tensor.ElementwiseOp, operands: list[Node]) -> Node:
        graph, function = self._graph, op.function
        if isinstance(function, Cast):
            return graph.cast(function, operands[0], element_of(op.inputs[0]), op)
        working = operands[function.conditions :]
        if not all(x.type.is_float for x in working):
            element = carried_type(op.element)
            working = [x if x.type is element else graph.cast(Cast(element), x, x.type, op) for x in working]
        return graph.apply(function, operands[: function.conditions] + working, op, op.scalar_pipe is not None)

    def _reshape(self, op: pto_tensor.ReshapeOp, element: _Element) -> _Steps:
        shapes, value = self._source.shapes, op.source
        while isinstance(value.owner, pto_tensor.ReshapeOp) and not self._is_cut(value):
            value = value.owner.source
        found = source_index(element.index, shapes[op.result], shapes[value], lambda axes: self._is_dense(value, axes))
        if isinstance(found, Found):
            return (yield _Element(value, found.index, found.overflows))
        if isinstance(found, Factor) and self._can_split(found.axis):
            raise _Retry(self._piece.factored(found.axis, found.extent))
        found = cast(Found, source_index(element.index, shapes[op.result], shapes[value], lambda _: True))
        return self._cut(_Element(value, found.index, found.overflows))

    def _is_dense(self, root: SSAValue, axes: list[int]) -> bool:
        """Whether `root` is computed element by element from memory in which `axes` follow on from each other."""
        shapes = self._source.shapes
        axes = [axis - len(shapes[root]) for axis in axes]
        extents = [shapes[root][axis] for axis in axes]
        pending, seen = [root], {root}
        while pending:
            value = pending.pop()
            op, declared = value.owner, shape_of(value)
            stretched = [axis < -len(declared) or declared[axis] == 1 for axis in axes]
            if all(stretched) or isinstance(op, pto_tensor.FullOp):
                continue
            # A cut may come at any value, and its workspace has exactly that value's shape.
            if any(stretched) or any(
                shapes[value][axis] != ONE for axis in range(axes[0], axes[-1]) if axis not in axes
            ):
                return False
            if [shapes[value][axis] for axis in axes[1:]] != extents[1:]:
                return False
            if self._is_cut(value):
                continue
            if isinstance(op, pto_tensor.LoadOp):
                steps, strides = self._source.windows[op].steps, self._source.buffers[op.source].strides
                pitches = [strides[axis] * steps[axis] for axis in axes]
                if any(a != b * extent for (a, b), extent in zip(pairwise(pitches), extents[1:], strict=True)):
                    return False
            elif isinstance(op, pto_tensor.ElementwiseOp | pto_tensor.CarryOp):
                pending += (operand for operand in op.operands if operand not in seen)
                seen.update(op.operands)
            else:
                return False
        return True

    def _concat(self, op: pto_tensor.ConcatOp, element: _Element) -> _Steps:
        at, seams = element.index[op.axis], self._fusion.seams(op)
        parts = [n for n, (start, stop) in enumerate(pairwise(seams)) if may_hold([at - start, stop - at - 1])]
        if len(parts) <= 1:
            n = parts[0] if parts else 0
            return (yield _Element(op.inputs[n], _with(element.index, op.axis, at - seams[n])))
        axis = next(iter(at.axes)) if len(at.axes) == 1 else None
        if axis is None or not self._can_split(axis) or (step := at.coefficient(axis).constant) is None:
            return self._cut(element)
        first = at - Index.of(axis) * step
        distances = [seams[n] - first if step > 0 else first - seams[n] + 1 for n in parts[1:]]
        ends = [clamp(d, axis.extent * abs(step)).ceil_div(abs(step)) for d in distances[:: 1 if step > 0 else -1]]
        raise _Retry(*(self._piece.restricted(axis, *span) for span in pairwise([ZERO, *ends, axis.extent])))

    def _reduce(self, op: pto_tensor.ReduceOp, element: _Element) -> _Steps:
        axis = Axis(INNER, self._source.shapes[op.source][op.axis])
        index = element.index
        if axis.extent.constant == 0:
            return self._graph.fold(op.function, self._graph.scalar(0, element_of(op.result), op), axis, op)
        if axis.extent != ONE and not self._folds_here(op, Axes().union(*(i.axes for i in index))):
            return self._cut(element)
        along = ZERO if axis.extent == ONE else Index.of(axis)
        self._open_folds += 1
        operand = yield _Element(op.source, (*index[: op.axis], along, *index[op.axis + (op.keepdim is not None) :]))
        self._open_folds -= 1
        return self._graph.fold(op.function, operand, axis, op)

    def _folds_here(self, op: pto_tensor.ReduceOp, axes: Axes) -> bool:
        """Whether this kernel would work out each element of the reduction just once."""
        if self._source.places[op.result].scope.loops != self._store.place.scope.loops:
            return False
        missing = [axis for axis in self._outer - axes if axis.extent.high > 1]
        if len(missing) == 1 and axes < self._outer and self._piece.inner is None and not self._open_folds:
            (inner,) = missing
            leaves_blocks_idle = product(a.extent for a in axes).high < FEW_ROWS and inner.extent.low > LONG_ROW
            if not leaves_blocks_idle:
                raise _Retry(self._piece.with_inner(inner))
        return axes <= self._outer and not missing

    def _can_split(self, axis: Axis) -> bool:
        return self._may_split and axis in self._piece.axes and not (axis.serial == INNER and self._open_folds)

    def _is_cut(self, value: SSAValue) -> bool:
        return value in self._fusion.cuts or value in self.cuts

    def _cut(self, element: _Element) -> Node:
        value = element.value
        if not self._is_cut(value):
            self.cuts[value] = self._fusion.workspace(value)
        buffer, place = self.cuts.get(value) or self._fusion.cuts[value], self._source.places[value]
        access = Access(buffer, element.index, element.overflows)
        return self._graph.read(access, Place(place.position + 2, place.scope), value, cast(Operation, value.owner))


def _with(values: Sequence[Index], position: int, value: Index) -> Shape:
    return (*values[:position], value, *values[position + 1 :])


def _literal(value: SSAValue) -> float | SSAValue:
    op = value.owner
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr | FloatAttr):
        return op.value.value.data
    return value

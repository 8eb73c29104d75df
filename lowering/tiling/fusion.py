"""Fuses into each store everything that leads to it.

A store is traced back from an index over its own axes. The entry of each op in `ops.py` says what its element there
is. Where that fails, the store is first split (at the seam of a concat, or along the digits of a reshape), and as a
last resort the value in the way is *cut*: stored in a workspace, and read from there.
"""

from __future__ import annotations

from collections import Counter as Tally
from collections.abc import Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Final, TypeVar, cast

from xdsl.ir import Operation, SSAValue

from ptoc.dialects.pto_tensor import CastOp, FullOp, element_of, shape_of
from ptoc.lowering.tiling import indexing
from ptoc.lowering.tiling.dependence import GlobalAccess
from ptoc.lowering.tiling.graph import INNER, Axes, Graph, Ranked, TileNode, carried_type, ordered
from ptoc.lowering.tiling.indices import ONE, ZERO, Axis, Index, product
from ptoc.lowering.tiling.interface import Element, Steps
from ptoc.lowering.tiling.long_reductions import FEW_ROWS, LONG_ROW
from ptoc.lowering.tiling.lookups import jumps_along_inner, locating_nodes
from ptoc.lowering.tiling.ops import tiling_of
from ptoc.lowering.tiling.source import GlobalBuffer, ProgramPoint, Shape, Source, TensorScatter, TensorStore

_MOST_SPLITS: Final = 8
_MOST_UNKNOWN_SEAMS: Final = 2
_MOST_PIECES: Final = 256
_MOST_RECOMPUTATIONS: Final = 16
_CHEAP_DEPTH: Final = 8
_MOST_CHAINED_REDUCTIONS: Final = 32
"""Where a row does not fit in a tile, each reduction of a kernel computes again all that leads to it."""
_NEW_AXIS: Final = 1000

_T = TypeVar("_T")


@dataclass(frozen=True, eq=False)
class Write:
    """A store, or a piece of one, as a node for each point of `axes`."""

    store: TensorStore
    axes: tuple[Axis, ...]
    access: GlobalAccess
    value: TileNode
    located_by: tuple[TileNode, ...] = ()
    """The nodes that say where a scatter writes. Its inner axis is the one that it has to go along in order."""
    adds: bool = False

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
class _StorePiece:
    """Part of a store: `index` into its window, at each point of `axes`."""

    axes: tuple[Axis, ...]
    index: Shape
    splits: int = 0
    unknown_seams: int = 0

    @staticmethod
    def whole(store: TensorStore) -> _StorePiece:
        sizes, inner = (
            (store.shape, store.op.ordered_axis) if isinstance(store, TensorScatter) else (store.window.sizes, None)
        )
        axes = tuple(Axis(serial, size) for serial, size in enumerate(sizes))
        return _StorePiece(axes, tuple(map(Index.of, axes))).with_inner(None if inner is None else axes[inner])

    @property
    def inner(self) -> Axis | None:
        return next((axis for axis in self.axes if axis.serial == INNER), None)

    def with_inner(self, inner: Axis | None) -> _StorePiece:
        names = numbered([axis for axis in self.axes if axis.extent != ONE], inner)
        values = {axis: Index.of(names.get(axis, 0)) for axis in self.axes}
        return replace(self, axes=tuple(names.values()), index=tuple(i.replace(values) for i in self.index))

    def restricted(self, axis: Axis, start: Index, stop: Index) -> _StorePiece:
        part = Axis(_NEW_AXIS, stop - start)
        return self._replaced(axis, [part], start + part, part if axis == self.inner else self.inner)

    def factored(self, axis: Axis, extent: Index) -> _StorePiece:
        major, minor = Axis(_NEW_AXIS, axis.extent.split(extent)[0]), Axis(_NEW_AXIS + 1, extent)
        return self._replaced(axis, [major, minor], extent * major + minor, None)

    def _replaced(self, axis: Axis, parts: list[Axis], value: Index, inner: Axis | None) -> _StorePiece:
        axes = tuple(new for old in self.axes for new in (parts if old == axis else [old]))
        index = tuple(i.replace({axis: value}) for i in self.index)
        return replace(self, axes=axes, index=index, splits=self.splits + 1).with_inner(inner)


class _Retry(Exception):
    """The piece being traced gives way to others."""

    def __init__(self, *pieces: _StorePiece) -> None:
        self.pieces = pieces


class _Fusion:
    def __init__(self, source: Source, graph: Graph) -> None:
        self.source, self.graph = source, graph
        self.pending = list(source.stores)
        self.cuts: dict[SSAValue, GlobalBuffer] = {}
        self.visits: Tally[SSAValue] = Tally()

    def trace(self, store: TensorStore) -> list[Write]:
        writes: list[Write] = []
        pieces = [_StorePiece.whole(store)]
        while pieces:
            piece = pieces.pop()
            if any(axis.extent.high <= 0 for axis in piece.axes):
                continue
            tracer = _PieceTracer(self, store, piece, may_split=len(writes) + len(pieces) < _MOST_PIECES)
            try:
                writes.append(tracer.run())
            except _Retry as retry:
                pieces += reversed(retry.pieces)
            else:
                self.visits.update(tracer.visits)
                self.commit(tracer.cuts)
        return writes

    def workspace(self, value: SSAValue) -> GlobalBuffer:
        """A bf16 stays in the f32 that carries it, unless a cast has just rounded it."""
        element = element_of(value) if isinstance(value.owner, CastOp) else carried_type(element_of(value))
        return GlobalBuffer.dense(element, self.source.shapes[value], self.source.places[value].scope)

    def commit(self, cuts: dict[SSAValue, GlobalBuffer]) -> None:
        self.cuts.update(cuts)
        for value, buffer in cuts.items():
            op, place = cast(Operation, value.owner), self.source.places[value]
            place = replace(place, position=place.position + 1)
            for part, window in tiling_of(op, self.source).stores(value):
                self.pending.append(TensorStore(op, part, buffer, window, place))


class _PieceTracer:
    """One attempt at one piece of a store."""

    def __init__(self, fusion: _Fusion, store: TensorStore, piece: _StorePiece, may_split: bool) -> None:
        self._fusion, self._source, self.graph = fusion, fusion.source, fusion.graph
        self._store, self._piece = store, piece
        self._outer = Axes(piece.axes) - {piece.inner}
        self._may_split = may_split and piece.splits < _MOST_SPLITS and not isinstance(store, TensorScatter)
        self._open_reductions = 0
        self.cuts: dict[SSAValue, GlobalBuffer] = {}
        self.visits: Tally[SSAValue] = Tally()

    def run(self) -> Write:
        store, piece = self._store, self._piece
        root = Element(store.value, piece.index).of(store.value)
        fills_own_workspace = self._fusion.cuts.get(store.value) is store.buffer
        node = self._drive(self._compute(root) if fills_own_workspace else self._visit(root))
        value = self.graph.stored(node, store.buffer.element, Axes(piece.axes))
        if isinstance(store, TensorScatter):
            write = self._scatter(store, value)
        else:
            write = Write(store, piece.axes, GlobalAccess(store.buffer, store.window.locate(piece.index)), value)
        self._part_sorts_from_jumps(write)
        return write

    def _part_sorts_from_jumps(self, write: Write) -> None:
        """As in `x[argsort(keys)]`, where the sort has to finish first."""
        roots = [write.value, *write.located_by]
        results = [node.op.results[node.is_position] for node in ordered(roots) if isinstance(node, Ranked)]
        if results and jumps_along_inner(roots, write.access):
            self._fusion.commit({result: self._fusion.workspace(result) for result in results})
            raise _Retry(self._piece if isinstance(write.store, TensorScatter) else self._piece.with_inner(None))

    def _scatter(self, store: TensorScatter, value: TileNode) -> Write:
        op, piece, graph = store.op, self._piece, self.graph
        along = Axes() if op.ordered_axis is None else piece.index[op.ordered_axis].axes
        index = self._drive(indexing.position(op, Element(op.value, piece.index), store.window.sizes, graph, along))
        access = GlobalAccess(store.buffer, store.window.locate(index))
        access, value, adds = indexing.combined(graph, store, access, value)
        return Write(store, piece.axes, access, value, locating_nodes(graph, access, op, is_write=True), adds)

    def _drive(self, root: Generator[Element, TileNode, _T]) -> _T:
        nodes: dict[Element, TileNode] = {}
        stack: list[tuple[Element | None, Generator[Element, TileNode, object]]] = [(None, root)]
        answer: TileNode | None = None
        while True:
            element, steps = stack[-1]
            try:
                wanted = next(steps) if answer is None else steps.send(answer)
            except StopIteration as finished:
                if element is None:
                    return finished.value
                answer = nodes[element] = finished.value
                stack.pop()
            else:
                if (answer := nodes.get(wanted)) is None:
                    stack.append((wanted, self._visit(wanted)))

    def _visit(self, element: Element) -> Steps:
        value = element.value
        self.visits[value] += 1
        is_overused = self.visits[value] + self._fusion.visits[value] > _MOST_RECOMPUTATIONS
        if self.is_cut(value) or (is_overused and self._source.depths[value] > _CHEAP_DEPTH) or self._is_far(value):
            return self.cut(element)
        return (yield from self._compute(element))

    def _is_far(self, value: SSAValue) -> bool:
        """Whether `value` lies in an earlier stretch of a long chain of reductions than the store's value."""
        own, last = (self._source.reduction_depths[each] for each in (value, self._store.value))
        return own > 0 and (own - 1) // _MOST_CHAINED_REDUCTIONS < (last - 1) // _MOST_CHAINED_REDUCTIONS

    def _compute(self, element: Element) -> Steps:
        tiling = tiling_of(cast(Operation, element.value.owner), self._source)
        if not tiling.TAKES_DATA_INDICES and element.data_indices:
            return self.cut(element)
        steps = tiling.element(element, self)
        return steps if isinstance(steps, TileNode) else (yield from steps)

    # What an op may ask for, as `Tracer` describes it.

    def cut(self, element: Element) -> TileNode:
        value = element.value
        self.keep(value)
        buffer, place = self.cuts.get(value) or self._fusion.cuts[value], self._source.places[value]
        access = GlobalAccess(buffer, element.index, element.overflows)
        return indexing.read(
            self.graph, access, ProgramPoint(place.position + 2, place.scope), value, cast(Operation, value.owner)
        )

    def keep(self, value: SSAValue) -> None:
        if not self.is_cut(value):
            self.cuts[value] = self._fusion.workspace(value)

    def is_cut(self, value: SSAValue) -> bool:
        return value in self._fusion.cuts or value in self.cuts

    def is_dense(self, value: SSAValue, axes: Sequence[int]) -> bool:
        shapes = self._source.shapes
        axes = [axis - len(shapes[value]) for axis in axes]
        between = [axis for axis in range(axes[0], axes[-1]) if axis not in axes]
        extents = tuple(shapes[value][axis] for axis in axes)
        pending, seen = [value], {value}
        while pending:
            value = pending.pop()
            declared, shape = shape_of(value), shapes[value]
            stretched = [axis < -len(declared) or declared[axis] == 1 for axis in axes]
            if all(stretched) or isinstance(value.owner, FullOp):
                continue
            # A cut may come at any value, and its workspace has exactly that value's shape.
            if any(stretched) or any(shape[axis] != ONE for axis in between):
                return False
            if tuple(shape[axis] for axis in axes[1:]) != extents[1:]:
                return False
            if self.is_cut(value):
                continue
            operands = tiling_of(cast(Operation, value.owner), self._source).dense_operands(axes, extents)
            if operands is None:
                return False
            pending += (operand for operand in operands if operand not in seen)
            seen.update(operands)
        return True

    def split(self, axis: Axis, seams: Sequence[Index]) -> None:
        """A seam that is known only at run time makes every later bound harder, so a piece takes few of those."""
        unknown = self._piece.unknown_seams + sum(seam.constant is None for seam in seams)
        if self._can_split(axis) and unknown <= _MOST_UNKNOWN_SEAMS:
            piece = replace(self._piece, unknown_seams=unknown)
            raise _Retry(*(piece.restricted(axis, *span) for span in pairwise([ZERO, *seams, axis.extent])))

    def factor(self, axis: Axis, extent: Index) -> None:
        if self._can_split(axis):
            raise _Retry(self._piece.factored(axis, extent))

    def _can_split(self, axis: Axis) -> bool:
        return self._may_split and axis in self._piece.axes and not (axis.serial == INNER and self._open_reductions)

    def can_reduce(self, result: SSAValue, axes: Axes) -> bool:
        if self._source.places[result].scope.loops != self._store.place.scope.loops:
            return False
        missing = [axis for axis in self._outer - axes if axis.extent.high > 1]
        if len(missing) == 1 and axes < self._outer and self._piece.inner is None and not self._open_reductions:
            (inner,) = missing
            leaves_blocks_idle = product(a.extent for a in axes).high < FEW_ROWS and inner.extent.low > LONG_ROW
            if not leaves_blocks_idle:
                raise _Retry(self._piece.with_inner(inner))
        return axes <= self._outer and not missing

    def can_multiply(self, result: SSAValue, axes: Axes) -> bool:
        if self._source.places[result].scope.loops != self._store.place.scope.loops or self._open_reductions:
            return False
        return self._piece.inner is None and all(axis.extent.high <= 1 for axis in self._outer - axes)

    def followed(self, result: SSAValue, position: Index, others: Axes) -> Axis | None:
        axis = next((axis for axis in position.axes if position == Index.of(axis)), None)
        if axis is None or axis in others or self._source.places[result].scope.loops != self._store.place.scope.loops:
            return None
        if not others <= self._outer or any(other.extent.high > 1 for other in self._outer - others - {axis}):
            return None
        if axis.serial != INNER and self._piece.inner is None and not self._open_reductions:
            raise _Retry(self._piece.with_inner(axis))
        return axis if axis.serial == INNER else None

    def reduced(self, element: Element) -> Steps:
        self._open_reductions += 1
        node = yield element
        self._open_reductions -= 1
        return node

"""How the ops with indices from data are tiled."""

from collections.abc import Generator, Sequence
from dataclasses import replace

from xdsl.ir import Operation, SSAValue

from ptoc.dialects.elements.primitives import Add
from ptoc.dialects.pto.chips.table import ATOMIC_TYPES
from ptoc.dialects.pto_tensor import CheckIndicesOp, GatherOp, SubscriptedOp, shape_of
from ptoc.lowering.tiling.dependence import GlobalAccess
from ptoc.lowering.tiling.graph import Axes, Graph, Read, TileNode, ordered
from ptoc.lowering.tiling.indices import Index
from ptoc.lowering.tiling.interface import Element, OpTiling, Steps, Tracer
from ptoc.lowering.tiling.lookups import locating_nodes, looked_up, unless_out_of_range
from ptoc.lowering.tiling.source import ProgramPoint, Shape, Source, TensorScatter


class Gather(OpTiling[GatherOp]):
    TAKES_DATA_INDICES = True

    def shape(self) -> Shape:
        op = self.op
        return subscripted_shape(self.source, op, self.source.shapes[op.source], [None] * len(shape_of(op.result)))

    def element(self, element: Element, tracer: Tracer) -> Steps:
        table = self.op.source
        picked = Element(table, (yield from position(self.op, element, self.source.shapes[table], tracer.graph)))
        node = yield picked
        # A table that is the same all along an axis needs no index there, but a wrong one is still an error.
        followed = {atom for x in ordered([node]) if isinstance(x, Read) for atom in x.access.data_indices}
        return node if followed.issuperset(picked.data_indices) else tracer.cut(picked)


class CheckIndices(OpTiling[CheckIndicesOp]):
    TAKES_DATA_INDICES = True

    def shape(self) -> Shape:
        return self.source.shapes[self.op.source]

    def element(self, element: Element, tracer: Tracer) -> Steps:
        op, graph = self.op, tracer.graph
        indices = yield element.of(op.source)
        indices = graph.spread(indices, indices.axes)
        return unless_out_of_range(graph, indices, indices, self.source.indices[op.limit], op)

    def dense_operands(self, axes: Sequence[int], extents: Shape) -> Sequence[SSAValue]:
        return [self.op.source]


def subscripted_shape(source: Source, op: SubscriptedOp, table: Shape, stated: Sequence[Index | None]) -> Shape:
    """The shape of the indices of `op`, once they are broadcast to the table and to the `stated` extents."""
    extents = list(stated)
    for axis, extent in zip(op.subscripts, table, strict=True):
        if isinstance(axis, int):
            extents[axis] = extent if (other := extents[axis]) is None else source.meet(op, [extent, other])
    return source.broadcast(op, op.index_tensors, extents)


def position(
    op: SubscriptedOp, element: Element, table: Shape, graph: Graph, along: Axes | None = None
) -> Generator[Element, TileNode, Shape]:
    """The element of the table that the subscripts of `op` name at `element`."""
    index: list[Index] = []
    for subscript, extent in zip(op.subscripts, table, strict=True):
        if isinstance(subscript, int):
            index.append(element.index[subscript])
        else:
            index.append(looked_up(graph, (yield element.of(subscript)), extent, op, along))
    return tuple(index)


def combined(
    graph: Graph, store: TensorScatter, access: GlobalAccess, value: TileNode
) -> tuple[GlobalAccess, TileNode, bool]:
    """Where a scatter writes, what, and whether the store itself adds that to what is there.

    Otherwise it reads, combines and writes one position of its ordered axis at a time, so that duplicates count.
    """
    op, element = store.op, store.buffer.element
    if op.function is None or (op.function == Add() and element in ATOMIC_TYPES):
        return access, value, op.function is not None
    access = replace(access, is_serial=True)
    old = read(graph, access, store.place, None, op)
    return access, graph.stored(graph.apply(op.function, [old, graph.carried(value)], op), element, value.axes), False


def read(graph: Graph, access: GlobalAccess, place: ProgramPoint, load: SSAValue | None, op: Operation) -> TileNode:
    """`graph.read`, for an access that may have indices from data."""
    return graph.read(access, place, load, op, locating_nodes(graph, access, op, is_write=False))

"""Indices that come from data, and the nodes that say where an access with such indices lies.

An access moves *runs* if neighbouring elements share their indices, as in a row of an embedding table. Each run is
then a plain copy from a place that the scalar pipe works out. Any other access gets a tile of offsets.
"""

from collections.abc import Iterable
from functools import reduce

from xdsl.ir import Operation

from ptoc.dialects.elements import Cast
from ptoc.dialects.elements.primitives import Add, Eq, Mul, Where
from ptoc.dialects.elements.types import I32, I64
from ptoc.dialects.pto_tensor import IndexingOp
from ptoc.lowering.tiling.dependence import GlobalAccess
from ptoc.lowering.tiling.graph import INNER, Axes, Graph, Lookup, Read, Scalar, TileNode, ordered
from ptoc.lowering.tiling.indices import ONE, ZERO, Index


def looked_up(graph: Graph, indices: TileNode, limit: Index, op: IndexingOp, along: Axes | None = None) -> Index:
    """The position on an axis of `limit` elements that `indices` gives. It counts as varying `along` these axes too."""
    if not along and isinstance(indices, Scalar) and isinstance(indices.value, int) and 0 <= indices.value < limit.low:
        return Index.of(indices.value)
    return Index.of(graph.lookup(graph.spread(indices, indices.axes | (along or Axes())), limit, op))


def lookups_of(access: GlobalAccess) -> list[Lookup]:
    return [atom for atom in access.data_indices if isinstance(atom, Lookup)]


def jumps_along_inner(roots: Iterable[TileNode], *written: GlobalAccess) -> bool:
    """Whether one of their accesses starts a new run at each step of an inner axis, which a sort needs as columns."""
    accesses = [*written, *(node.access for node in ordered(roots) if isinstance(node, Read))]
    return any(axis.serial == INNER for access in accesses if not access.moves_elements for axis in access.data_axes)


def locating_nodes(graph: Graph, access: GlobalAccess, op: Operation, *, is_write: bool) -> tuple[TileNode, ...]:
    """The indices of an access that moves runs, or else its offsets past the lowest element of the buffer."""
    lookups = lookups_of(access)
    if not access.moves_elements:
        return tuple(lookup.indices for lookup in lookups)
    type = I32 if access.buffer.span.high <= I32.highest else I64
    rest = access.buffer.origin + access.address.map_atoms(lambda atom: ZERO if atom in lookups else atom)
    terms = [graph.ramp(rest, type, op)] * (rest != ZERO)
    for lookup in lookups:
        check = graph.checked(lookup.indices, lookup.extent, lookup.op, lookup.indices.type if is_write else type)
        term, stride = graph.cast(Cast(type), check, check.type, op), access.address.coefficient(lookup)
        terms.append(term if stride == ONE else graph.apply(Mul(), [term, graph.ramp(stride, type, op)], op))
    offsets = reduce(lambda a, b: graph.apply(Add(), [b, a], op), terms)
    for lookup in lookups if is_write else ():
        offsets = unless_out_of_range(graph, offsets, lookup.indices, lookup.extent, lookup.op)
    return (offsets,)


def unless_out_of_range(graph: Graph, value: TileNode, indices: TileNode, limit: Index, op: IndexingOp) -> TileNode:
    """`value`, or -1 where a chip has gone on after a wrong index."""
    is_kept = graph.apply(Eq(), [graph.checked(indices, limit, op, indices.type), indices], op)
    return graph.apply(Where(), [is_kept, value, graph.scalar(-1, value.type, op)], op)

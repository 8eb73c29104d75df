"""What a kernel computes at each point of its axes: a graph of elements with every view resolved."""

from __future__ import annotations

from collections.abc import Container, Hashable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Final, TypeVar, cast

from xdsl.ir import Operation, SSAValue

from ptoc.dialects.elements import Cast, Constant, ElementType, Function, RoundMode
from ptoc.dialects.elements.arithmetic import Identity, Rsqrt
from ptoc.dialects.elements.leeway import Leeway
from ptoc.dialects.elements.primitives import Add, Conversion, Convert, Ne, Where
from ptoc.dialects.elements.reductions import identity_of
from ptoc.dialects.elements.types import BF16, BOOL, F32, I32, SUM_TYPES, U8
from ptoc.dialects.pto_tensor import IndexingOp
from ptoc.dialects.pto_tensor.functions import FunctionOp
from ptoc.lowering.tiling.dependence import GlobalAccess
from ptoc.lowering.tiling.indices import Axis, DataIndex, Index
from ptoc.lowering.tiling.leeway import leeway_of
from ptoc.lowering.tiling.source import ProgramPoint

INNER: Final = -1
"""The serial number of an inner axis: one that a single block goes along, because a reduction needs all of it."""
CONTRACTED: Final = -2
"""The serial number of the axis that a matrix product sums over."""

Axes = frozenset[Axis]


@dataclass(eq=False)
class TileNode:
    """An element that varies along `axes`. A bool is a mask here, and a byte in memory."""

    type: ElementType
    axes: Axes
    op: Operation
    operands: tuple[TileNode, ...] = field(default=(), kw_only=True)
    height: int = field(init=False)
    phase: int = field(init=False)
    """How many reductions must finish, one after the other, before this is known."""

    def __post_init__(self) -> None:
        self.height = 1 + max((operand.height for operand in self.operands), default=0)
        self.phase = isinstance(self, Reduce | Sort) + max((operand.phase for operand in self.operands), default=0)


@dataclass(eq=False)
class Scalar(TileNode):
    """A number, or a scalar of the function."""

    value: int | float | SSAValue


@dataclass(eq=False)
class Ramp(TileNode):
    index: Index


@dataclass(eq=False)
class Read(TileNode):
    """An element of memory as it was at `place`. It has operands if they say where that is."""

    access: GlobalAccess
    place: ProgramPoint
    loads: dict[SSAValue, None] = field(default_factory=dict[SSAValue, None])


@dataclass(eq=False)
class Map(TileNode):
    function: Function
    scalar_pipe: bool = False
    leeway: Leeway | None = None


@dataclass(eq=False)
class Reduce(TileNode):
    function: Function
    axis: Axis


@dataclass(eq=False)
class ArgReduce(Reduce):
    """The first position at which its operand is what it reduces to."""


@dataclass(eq=False)
class Product(TileNode):
    """The sum along `axis` of the products of its two operands, which have the type that they are rounded to."""

    axis: Axis


@dataclass(eq=False)
class Scan(TileNode):
    """The reduction of its operand along `axis`, up to and with each element."""

    function: Function
    axis: Axis


@dataclass(eq=False)
class Sort(TileNode):
    """Puts its operand in order along `axis`, as far as `ranks` is long. Only `Ranked` nodes read it."""

    axis: Axis
    ranks: Axis
    descending: bool


@dataclass(eq=False)
class Ranked(TileNode):
    """The value, or the position, that its operand, a `Sort`, has at each rank."""

    is_position: bool


@dataclass(eq=False)
class CheckedIndex(TileNode):
    """Its operand, which has to be from 0 to below `limit`. A chip gives 0 for one that is not."""

    limit: Index
    reported_name: str


class Lookup(DataIndex):
    """The value of a node, as the index that `op` uses on an axis of `extent` elements."""

    __slots__ = ("indices", "op")

    def __init__(self, serial: int, extent: Index, indices: TileNode, op: IndexingOp) -> None:
        super().__init__(serial, extent, indices.axes)
        self.indices, self.op = indices, op


_N = TypeVar("_N", bound=TileNode)


class Graph:
    """Makes each distinct node once, and keeps bf16 in f32 and bools in masks on the way."""

    def __init__(self) -> None:
        self._nodes: dict[Hashable, TileNode] = {}
        self._lookups: dict[Hashable, Lookup] = {}

    def scalar(self, value: float | SSAValue, type: ElementType, op: Operation) -> TileNode:
        if isinstance(value, SSAValue):
            node = self._unique((value, type), Scalar(type, Axes(), op, value))
            return self.carried(node)
        constant = Constant(Constant(value, type).value, carried_type(type))
        key = constant.type, constant.array.tobytes()
        return self._unique(key, Scalar(constant.type, Axes(), op, constant.value))

    def ramp(self, index: Index, type: ElementType, op: Operation) -> TileNode:
        if index.constant is not None:
            return self.scalar(index.constant, type, op)
        return self._unique((index, type), Ramp(type, index.axes, op, index))

    def lookup(self, indices: TileNode, limit: Index, op: IndexingOp) -> Lookup:
        return self._lookups.setdefault((indices, limit, op), Lookup(len(self._lookups), limit, indices, op))

    def checked(self, indices: TileNode, limit: Index, op: IndexingOp, type: ElementType) -> TileNode:
        node = CheckedIndex(type, indices.axes, op, limit, op.reported_name, operands=(indices,))
        return self._unique((CheckedIndex, indices, limit, op, type), node)

    def read(
        self,
        access: GlobalAccess,
        place: ProgramPoint,
        load: SSAValue | None,
        op: Operation,
        located_by: tuple[TileNode, ...] = (),
    ) -> TileNode:
        node = self._read(access, place, op, located_by)
        node.loads.update(() if load is None else {load: None})
        return self._mask(node) if access.buffer.element is BOOL else self.carried(node)

    def apply(
        self, function: Function, operands: Iterable[TileNode], op: Operation, scalar_pipe: bool = False
    ) -> TileNode:
        """`function` of operands that have the types it takes."""
        operands = tuple(operands)
        axes = Axes().union(*(operand.axes for operand in operands))
        # A mask cannot be broadcast, so its bytes are.
        operands = tuple(
            self._mask(self.spread(self._bytes(x), axes)) if x.type is BOOL and _lacks(x, axes) else x for x in operands
        )
        # Comparisons and conversions take their shape from a source.
        if (function.is_predicate or isinstance(function, Conversion)) and all(_lacks(x, axes) for x in operands):
            operands = (self.spread(operands[0], axes), *operands[1:])
        return self._map(function, operands, axes, op, scalar_pipe)

    def cast(self, function: Cast, x: TileNode, source: ElementType, op: Operation) -> TileNode:
        """Casts `x`, which carries a value of the type `source`."""
        if source is BOOL and function.to is not BOOL:  # a mask holds bits, which no conversion reads
            to = carried_type(function.to)
            return self.apply(Where(), [x, self.scalar(1, to, op), self.scalar(0, to, op)], op)
        x = self._rounded(x) if source is BF16 else x
        if function.to is BOOL:
            return x if source is BOOL else self.apply(Ne(), [x := self.carried(x), self.scalar(0, x.type, op)], op)
        if function.to is not source or function.mode is not RoundMode.NONE:
            x = self.apply(function, [x], op)
        return self.carried(x)

    def reduce(self, function: Function, x: TileNode, axis: Axis, op: Operation) -> TileNode:
        if axis.extent.constant == 0:
            return self.scalar(identity_of(function, x.type), x.type, op)
        if axis.extent.constant == 1:
            return x
        node = self._reduction(function, self._along(x, axis, op), axis, op)
        return self.apply(Convert(x.type), [node], op) if x.type.is_half else node

    def product(self, left: TileNode, right: TileNode, axis: Axis, op: Operation) -> TileNode:
        node = Product(SUM_TYPES[left.type], (left.axes | right.axes) - {axis}, op, axis, operands=(left, right))
        return self._unique((Product, left, right, axis), node)

    def scan(self, function: Function, x: TileNode, axis: Axis, op: Operation) -> TileNode:
        wide = self._along(x, axis, op)
        node = self._unique(
            (Scan, function, wide, axis), Scan(wide.type, wide.axes, op, function, axis, operands=(wide,))
        )
        return self.apply(Convert(x.type), [node], op) if x.type.is_half else node

    def position_of(self, function: Function, x: TileNode, axis: Axis, op: Operation) -> TileNode:
        x = self._along(x, axis, op)
        node = ArgReduce(I32, x.axes - {axis}, op, function, axis, operands=(x,))
        return self._unique((ArgReduce, function, x, axis), node)

    def sort(self, x: TileNode, axis: Axis, ranks: Axis, descending: bool, op: Operation) -> tuple[TileNode, TileNode]:
        """The values and the positions along `ranks`, which is no axis of theirs if it has one element."""
        x = self.spread(x, x.axes | {axis})
        node = Sort(x.type, x.axes - {axis}, op, axis, ranks, descending, operands=(x,))
        node = self._unique((Sort, x, axis, ranks, descending), node)
        axes = node.axes if ranks.extent.constant == 1 else node.axes | {ranks}
        values, positions = (
            self._unique((node, is_position), Ranked(type, axes, op, is_position, operands=(node,)))
            for type, is_position in ((x.type, False), (I32, True))
        )
        return values, positions

    def stored(self, x: TileNode, element: ElementType, axes: Axes) -> TileNode:
        """`x` as it goes to a buffer of `element`, at every point of `axes`."""
        return self.spread(self._bytes(x) if element is BOOL else self._rounded(x) if element is BF16 else x, axes)

    def carried(self, x: TileNode) -> TileNode:
        return self.apply(Convert(F32), [x], x.op) if x.type is BF16 else x

    def spread(self, x: TileNode, axes: Axes) -> TileNode:
        return self._map(Identity(), (x,), axes, x.op) if _lacks(x, axes) else x

    def relabelled(self, root: TileNode, names: Mapping[Axis, Axis]) -> TileNode:
        """`root`, which has no reduction and no index from data, over other axes."""
        values = {old: Index.of(new) for old, new in names.items()}
        new: dict[TileNode, TileNode] = {}
        for node in ordered([root]):
            match node:
                case Read():
                    new[node] = read = self._read(moved(node.access, values), node.place, node.op)
                    read.loads.update(node.loads)
                case Ramp():
                    new[node] = self.ramp(node.index.replace(values), node.type, node.op)
                case Map():
                    operands, axes = tuple(new[x] for x in node.operands), Axes(names[a] for a in node.axes)
                    new[node] = self._map(node.function, operands, axes, node.op, node.scalar_pipe)
                case _:
                    new[node] = node
        return new[root]

    def _along(self, x: TileNode, axis: Axis, op: Operation) -> TileNode:
        """`x` as the terms of a reduction."""
        return self.spread(self.apply(Convert(F32), [x], op) if x.type.is_half else x, x.axes | {axis})

    def _rounded(self, x: TileNode) -> TileNode:
        if isinstance(x, Map) and x.function == Convert(F32) and x.operands[0].type is BF16:
            return x.operands[0]
        return self.apply(Convert(BF16), [x], x.op)

    def _mask(self, x: TileNode) -> TileNode:
        return self._map(Ne(), (x, self.scalar(0, U8, x.op)), x.axes, x.op)

    def _bytes(self, x: TileNode) -> TileNode:
        if isinstance(x, Scalar):
            return self._unique((x, U8), replace(x, type=U8))
        if isinstance(x, Map) and isinstance(x.function, Ne) and x is self._mask_of_bools(x.operands[0]):
            return x.operands[0]
        return self._map(Where(), (x, self.scalar(1, U8, x.op), self.scalar(0, U8, x.op)), x.axes, x.op)

    def _mask_of_bools(self, x: TileNode) -> TileNode | None:
        return self._mask(x) if isinstance(x, Read) and x.access.buffer.element is BOOL else None

    def _read(
        self, access: GlobalAccess, place: ProgramPoint, op: Operation, located_by: tuple[TileNode, ...] = ()
    ) -> Read:
        element = access.buffer.element
        node = Read(
            U8 if element is BOOL else element,
            access.address.axes | access.data_axes,
            op,
            access,
            place,
            operands=located_by,
        )
        return self._unique((access, place), node)

    def _map(
        self, function: Function, operands: tuple[TileNode, ...], axes: Axes, op: Operation, scalar_pipe: bool = False
    ) -> TileNode:
        leeway = leeway_of(op) if isinstance(op, FunctionOp) and op.function == function else None
        if isinstance(function, Rsqrt) and _is_never_subnormal(operands[0]):
            leeway = Leeway.INTRINSIC
        node = Map(function.result_type(operands[-1].type), axes, op, function, scalar_pipe, leeway, operands=operands)
        return self._unique((function, operands, axes, scalar_pipe, leeway), node)

    def _reduction(self, function: Function, x: TileNode, axis: Axis, op: Operation) -> TileNode:
        return self._unique((function, x, axis), Reduce(x.type, x.axes - {axis}, op, function, axis, operands=(x,)))

    def _unique(self, key: Hashable, node: _N) -> _N:
        return cast(_N, self._nodes.setdefault(key, node))


def _lacks(x: TileNode, axes: Axes) -> bool:
    """Whether `x` is anything but a tile over `axes`."""
    return x.axes != axes or isinstance(x, Scalar)


def is_elementwise(node: TileNode) -> bool:
    """Whether a tile of `node` can lie along any two axes."""
    return isinstance(node, Map | Scalar | Ramp) or (isinstance(node, Read) and not node.operands)


def _is_never_subnormal(x: TileNode) -> bool:
    """A sum is a multiple of the spacing at its smaller term, so adding an epsilon sees to that."""
    terms = x.operands if isinstance(x, Map) and isinstance(x.function, Add) and x.type is F32 else ()
    return any(isinstance(t, Scalar) and not isinstance(t.value, SSAValue) and abs(t.value) > 2**-100 for t in terms)


def carried_type(type: ElementType) -> ElementType:
    return F32 if type is BF16 else type


def moved(access: GlobalAccess, values: Mapping[Axis, Index]) -> GlobalAccess:
    return replace(access, index=tuple(index.replace(values) for index in access.index))


def ordered(roots: Iterable[TileNode], known: Container[TileNode] = ()) -> list[TileNode]:
    """Each node under `roots` once, operands first. The tallest operand leads, which keeps few values alive."""
    order: list[TileNode] = []
    seen: set[TileNode] = set()
    pending = [(root, False) for root in roots][::-1]
    while pending:
        node, operands_done = pending.pop()
        if operands_done:
            order.append(node)
        elif node not in seen and node not in known:
            seen.add(node)
            pending.append((node, True))
            pending += ((x, False) for x in sorted(node.operands, key=lambda x: -x.height)[::-1])
    return order

"""What tiling needs to know about a tensor op: the shape of its results, and their element at an index."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, Protocol, TypeAlias, TypeVar

from xdsl.ir import Operation, SSAValue

from ptoc.dialects.pto_tensor import shape_of
from ptoc.lowering.tiling.graph import Axes, Graph, TileNode
from ptoc.lowering.tiling.indices import ZERO, Axis, DataIndex, Index, data_indices
from ptoc.lowering.tiling.source import Shape, Source, Window

_Op = TypeVar("_Op", bound=Operation)


@dataclass(frozen=True)
class Element:
    """The element of `value` at `index`. If it `overflows`, the index may run from one axis into the next."""

    value: SSAValue
    index: Shape
    overflows: bool = False

    @property
    def data_indices(self) -> tuple[DataIndex, ...]:
        return data_indices(self.index)

    @property
    def axes(self) -> Axes:
        return Axes().union(*(i.axes for i in self.index))

    def of(self, value: SSAValue) -> Element:
        """The element of `value` that is broadcast to this one."""
        shape = shape_of(value)
        index = self.index[len(self.index) - len(shape) :]
        return Element(value, tuple(ZERO if n == 1 else i for n, i in zip(shape, index, strict=True)), self.overflows)


Steps: TypeAlias = Generator[Element, TileNode, TileNode]
"""Yields each element that it needs and is sent its node, so that long chains need no deep recursion."""


class Tracer(Protocol):
    """The store that an op is being fused into. A method that reshapes the store raises, and the trace starts again."""

    graph: Graph

    def cut(self, element: Element) -> TileNode:
        """Reads `element` from a workspace, which an earlier kernel fills. This is how an op declines to be fused."""
        ...

    def keep(self, value: SSAValue) -> None:
        """Cuts `value` wherever it is met from now on."""

    def is_cut(self, value: SSAValue) -> bool: ...

    def is_dense(self, value: SSAValue, axes: Sequence[int]) -> bool:
        """Whether `value` is computed element by element from memory in which `axes` follow on from each other."""
        ...

    def split(self, axis: Axis, seams: Sequence[Index]) -> None:
        """Splits the store at these positions along one of its axes. Returns only if it cannot."""

    def factor(self, axis: Axis, extent: Index) -> None:
        """Makes two axes of one, the inner one of this extent. Returns only if it cannot."""

    def can_reduce(self, result: SSAValue, axes: Axes) -> bool:
        """Whether this kernel would compute each element of a reduction, which varies along `axes`, just once."""
        ...

    def can_multiply(self, result: SSAValue, axes: Axes) -> bool:
        """The same for a matrix product, which cannot share a kernel with an inner axis."""
        ...

    def followed(self, result: SSAValue, position: Index, others: Axes) -> Axis | None:
        """The inner axis that `position` is, if this kernel would go along each line of `result` once, from its start.

        `others` are the axes along which there are several lines.
        """
        ...

    def reduced(self, element: Element) -> Steps:
        """The node of an element that a reduction runs over. The inner axis is not split while it is traced."""
        ...


class OpTiling(ABC, Generic[_Op]):
    """How one kind of op is tiled. `ops.py` has a subclass for each."""

    IS_REDUCTION: ClassVar[bool] = False
    TAKES_DATA_INDICES: ClassVar[bool] = False
    """Whether `element` copes with an index that is read from a tensor. If not, a gather cuts the result."""

    def __init__(self, op: _Op, source: Source) -> None:
        self.op, self.source = op, source

    @abstractmethod
    def shape(self) -> Shape:
        """The shape of each result. It is asked for once, when those of the operands are known."""

    @abstractmethod
    def element(self, element: Element, tracer: Tracer) -> Steps | TileNode:
        """Computes an element of a result."""

    def dense_operands(self, axes: Sequence[int], extents: Shape) -> Sequence[SSAValue] | None:
        """The operands that must be dense along `axes`, counted from the end, for the result to be. None if it is not.

        An op that says so takes elements that overflow.
        """
        return None

    def stores(self, result: SSAValue) -> Sequence[tuple[SSAValue, Window]]:
        """What fills the workspace of a result that is cut: values, each with the window that it is stored to."""
        return [(result, Window.whole(self.source.shapes[result]))]

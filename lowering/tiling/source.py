"""A tensor function as tiling sees it: its buffers, loops, branches and stores, and the shape of every value."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from typing import Final

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto_tensor
from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto.program import Parameter
from ptoc.dialects.pto_tensor import shape_of
from ptoc.lowering.tiling.indices import ONE, ZERO, Counter, Index, Symbol, greatest, least, product

LONGEST_ROW_STRIDE: Final = 1 << 28
"""A chip's copy holds the gap between rows, in bytes, in 32 bits."""


Shape = tuple[Index, ...]


@dataclass(eq=False)
class Scope:
    """The body of the function, of a loop (which has a `counter`) or of one arm of a branch (a `condition`)."""

    op: Operation
    start: int
    parent: Scope | None = None
    counter: Counter | None = None
    condition: SSAValue | None = None
    taken_if: bool = True
    end: int = 0
    items: list[Item] = field(default_factory=lambda: list[Item]())
    checks: list[Check] = field(default_factory=lambda: list[Check]())
    prints: list[Print] = field(default_factory=lambda: list[Print]())

    def outwards(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent

    @property
    def loops(self) -> list[Scope]:
        """The loops around this scope's ops, outermost first."""
        return [scope for scope in self.outwards() if scope.counter is not None][::-1]

    @property
    def branches(self) -> list[Scope]:
        """The arms of branches around this scope's ops, up to the nearest loop, outermost first."""
        return list(takewhile(lambda scope: scope.condition is not None, self.outwards()))[::-1]

    def excludes(self, other: Scope) -> bool:
        """Whether the two lie in opposite arms of one branch."""
        arms = {scope.op: scope for scope in self.outwards()}
        return any(arms.get(scope.op, scope) is not scope for scope in other.outwards())


@dataclass(frozen=True)
class ProgramPoint:
    """Where an op stands. Positions grow through the function, with room between those of two ops."""

    position: int
    scope: Scope


@dataclass(eq=False)
class GlobalBuffer:
    """Global memory: the array of a parameter, or a workspace that lives as long as `scope`."""

    element: ElementType
    shape: Shape
    strides: Shape
    scope: Scope
    parameter: int | None = None
    is_scratch: bool = False
    """Each block has a copy, which one kernel uses again for each tile."""
    is_overflowed: bool = False
    """Some window may run past the end of one of its axes into the next."""
    contents: bytes | None = None
    """Of a constant."""

    @staticmethod
    def dense(element: ElementType, shape: Shape, scope: Scope, parameter: int | None = None) -> GlobalBuffer:
        return GlobalBuffer(element, shape, dense_strides(shape), scope, parameter)

    @property
    def origin(self) -> Index:
        """How far the first element lies above the lowest."""
        return sum((greatest(-stride, 0) * (n - 1) for n, stride in zip(self.shape, self.strides, strict=True)), ZERO)

    @property
    def span(self) -> Index:
        """How many elements lie from the lowest to the highest, if it has any."""
        reaches = (greatest(stride, -stride) * (n - 1) for n, stride in zip(self.shape, self.strides, strict=True))
        return greatest(sum(reaches, ONE), 0)


@dataclass(frozen=True)
class Window:
    offsets: Shape
    sizes: Shape
    steps: Shape
    along: tuple[int, ...] | None = None

    @staticmethod
    def whole(sizes: Shape) -> Window:
        return Window((ZERO,) * len(sizes), sizes, (ONE,) * len(sizes))

    @property
    def axes(self) -> Sequence[int]:
        """The axis of the source that each of its own runs along."""
        return range(len(self.sizes)) if self.along is None else self.along

    def locate(self, index: Shape) -> Shape:
        """Where the window's element `index` lies in its source."""
        found = list(self.offsets)
        for axis, i, step in zip(self.axes, index, self.steps, strict=True):
            found[axis] += i * step
        return tuple(found)


@dataclass(eq=False)
class TensorStore:
    op: Operation
    value: SSAValue
    buffer: GlobalBuffer
    window: Window
    place: ProgramPoint


@dataclass(eq=False)
class TensorScatter(TensorStore):
    """Its subscripts say where in the window each element of the value goes."""

    op: pto_tensor.ScatterOp  # pyright: ignore[reportIncompatibleVariableOverride]
    shape: Shape


@dataclass(frozen=True, eq=False)
class Item:
    """An integer from data. An element of `buffer` holds it from `place` to the end of that scope."""

    op: Operation
    place: ProgramPoint
    buffer: GlobalBuffer
    index: Shape


@dataclass(frozen=True, eq=False)
class Check:
    """It guards all that follows it in its scope."""

    op: pto_tensor.CheckOp
    place: ProgramPoint


@dataclass(frozen=True, eq=False)
class Print:
    op: pto_tensor.TensorPrintOp
    place: ProgramPoint
    buffers: dict[SSAValue, GlobalBuffer]

    @property
    def scope(self) -> Scope:
        return self.place.scope

    @property
    def position(self) -> int:
        return self.place.position


@dataclass
class Source:
    """What tiling needs to know about one tensor function."""

    function: func.FuncOp
    body: Scope
    parameters: list[Parameter] = field(default_factory=list[Parameter])
    arguments: dict[Symbol, int] = field(default_factory=dict[Symbol, int])
    """The position of each integer among the flat arguments."""
    opaque: dict[Symbol, SSAValue] = field(default_factory=dict[Symbol, SSAValue])
    """The integers whose definitions have no symbolic form."""
    items: dict[Symbol, Item] = field(default_factory=dict[Symbol, Item])
    """Those of them that come from data."""
    stores: list[TensorStore] = field(default_factory=list[TensorStore])
    prints: list[Print] = field(default_factory=list[Print])
    buffers: dict[SSAValue, GlobalBuffer] = field(default_factory=dict[SSAValue, GlobalBuffer])
    indices: dict[SSAValue, Index] = field(default_factory=dict[SSAValue, Index])
    shapes: dict[SSAValue, Shape] = field(default_factory=dict[SSAValue, Shape])
    windows: dict[Operation, Window] = field(default_factory=dict[Operation, Window])
    places: dict[SSAValue, ProgramPoint] = field(default_factory=dict[SSAValue, ProgramPoint])
    """Where each tensor is defined. Loads that see the same contents of a buffer share the place of the first."""
    depths: dict[SSAValue, int] = field(default_factory=dict[SSAValue, int])
    """The longest chain of ops that leads to each value."""
    reduction_depths: dict[SSAValue, int] = field(default_factory=dict[SSAValue, int])
    """The same for a tensor, counting only reductions."""
    meetings: list[tuple[Operation, Shape]] = field(default_factory=list[tuple[Operation, Shape]])
    """The extents that an op takes for one and the same, where they are not spelled alike."""
    windowed: dict[Operation, Shape] = field(default_factory=dict[Operation, Shape])
    """The shape that each window has to lie in."""

    def symbolic(self, values: Iterable[int | SSAValue]) -> Shape:
        return tuple(Index.of(value) if isinstance(value, int) else self.indices[value] for value in values)

    def read_window(self, op: pto_tensor.WindowOp, shape: Shape) -> Window:
        """Records the window of `op`, which lies in something of `shape`."""
        window = op.window
        offsets, sizes, steps = map(self.symbolic, (window.offsets, window.sizes, window.steps))
        self.windows[op] = Window(offsets, sizes, steps, window.along)
        for buffer in (self.buffers[each] for each in op.operands if window.along is not None and each in self.buffers):
            buffer.is_overflowed = len(shape) > 1
        self.windowed[op] = shape
        return self.windows[op]

    def meet(self, op: Operation, extents: Iterable[Index]) -> Index:
        """The extent that `op` works on. Those that meet are equal, except that a clipped one may be less."""
        if len(distinct := tuple(dict.fromkeys(extents))) > 1:
            self.meetings.append((op, distinct))
        return least(*distinct)

    def broadcast(self, op: Operation, values: Sequence[SSAValue], shape: Sequence[Index | None]) -> Shape:
        """The shape that `values` stretch to in `op`, which states the extents in `shape`."""
        columns = [[] if extent is None else [extent] for extent in shape]
        for value in values:
            for axis, declared in enumerate(shape_of(value), -len(self.shapes[value])):
                columns[axis] += [self.shapes[value][axis]] * (declared != 1)
        return tuple(self.meet(op, extents) if extents else ONE for extents in columns)


def tensor_functions(module: ModuleOp) -> list[func.FuncOp]:
    found: list[func.FuncOp] = []
    for op in module.ops:
        if isinstance(op, ModuleOp):
            found += tensor_functions(op)
        elif isinstance(op, func.FuncOp) and any(isinstance(inner, pto_tensor.TensorOp) for inner in op.walk()):
            found.append(op)
    return found


def dense_strides(shape: Sequence[Index]) -> Shape:
    return tuple(product(shape[axis + 1 :]) for axis in range(len(shape)))

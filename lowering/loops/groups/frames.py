"""The memory of a core's function, which has to outlast a call."""

from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, i8
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects.building import Index
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import BOOL
from ptoc.dialects.pto.types import round_up
from ptoc.lowering.loops.memory import Buffer
from ptoc.lowering.loops.numbering import NumberingBuilder
from ptoc.lowering.loops.storage import ALIGNMENT, Storage

CELL_BYTES = 8
"""Enough for any scalar."""


class FrameStorage(Storage):
    """Buffers are views of `memory`. Unless they are placed elsewhere, they follow one another from `frame` on."""

    memory: SSAValue
    frame: SSAValue

    def __init__(self, builder: NumberingBuilder, prologue: Operation, function: Operation) -> None:
        super().__init__(builder, prologue, function)
        self._starts: dict[Buffer, tuple[Index, int]] = {}
        self._views: dict[tuple[Buffer, Attribute], SSAValue] = {}

    @property
    def size(self) -> int:
        """Of the frame, so far."""
        return self._bytes

    def place(self, buffer: Buffer, frame: Index, offset: int) -> None:
        self._starts[buffer] = frame, offset

    def reserve(self, size: int) -> int:
        """Where the next `size` bytes of the frame start."""
        start = self._bytes
        self.count_bytes(round_up(size, ALIGNMENT))
        return start

    def typed(self, buffer: Buffer, element: ElementType) -> SSAValue:
        if not isinstance(buffer.source, int):
            return buffer.source
        if buffer not in self._starts:
            self.place(buffer, self.frame, self.reserve(buffer.source))
        type = i8 if element is BOOL else element.signless
        if (buffer, type) not in self._views:
            self._views[buffer, type] = self.view(*self._starts[buffer], type, buffer.source // element.size)
            self._views[buffer, type].name_hint = buffer.name
        return self._views[buffer, type]

    def scalars(self, type: Attribute, count: int, name: str | None = None) -> SSAValue:
        cells = self.view(self.frame, self.reserve(count * CELL_BYTES), type, count)
        cells.name_hint = name
        return cells

    def view(self, frame: Index, offset: int, type: Attribute, count: int) -> SSAValue:
        with self._b.inside(self._point):
            start = self._b.index(self._b.add(frame, offset))
            return self._b.insert(memref.ViewOp(self.memory, start, [], MemRefType(type, [count]))).result

    @property
    def prologue(self) -> InsertPoint:
        return self._point

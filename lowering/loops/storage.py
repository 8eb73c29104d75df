"""Gives memrefs to the private buffers that the loops turn out to use."""

from xdsl.dialects import memref
from xdsl.dialects.builtin import i8
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import BOOL
from ptoc.dialects.locations import error_at
from ptoc.lowering.loops.memory import MAX_TILE_BYTES, Buffer
from ptoc.lowering.loops.numbering import NumberingBuilder

ALIGNMENT = 64


class Storage:
    """Allocates at the top of a function, before the op `prologue`."""

    def __init__(self, builder: NumberingBuilder, prologue: Operation, function: Operation) -> None:
        self._b, self._point, self._function = builder, InsertPoint.before(prologue), function
        self._memrefs: dict[Buffer, dict[Attribute, memref.AllocaOp]] = {}
        self._bytes = 0

    def typed(self, buffer: Buffer, element: ElementType) -> SSAValue:
        """`buffer` as a flat memref. A caller's array keeps its own element type, which has the size of `element`."""
        if not isinstance(buffer.source, int):
            return buffer.source
        if buffer not in self._memrefs:
            self.count_bytes(buffer.source)
        typed = self._memrefs.setdefault(buffer, {})
        type = i8 if element is BOOL else element.signless
        if type not in typed:
            typed[type] = self._allocate(type, buffer.source // element.size, buffer.name)
        return typed[type].memref

    def count_bytes(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_TILE_BYTES:
            raise error_at(self._function, f"the tiles take more than the limit of {MAX_TILE_BYTES >> 20} MiB")

    def scalars(self, type: Attribute, count: int, name: str | None = None) -> SSAValue:
        return self._allocate(type, count, name).memref

    def finish(self) -> None:
        """Turns each buffer that was used with several types into bytes, with a view for each."""
        for buffer, typed in self._memrefs.items():
            if len(typed) > 1 and isinstance(buffer.source, int):
                memory = self._allocate(i8, buffer.source, buffer.name)
                for allocation in typed.values():
                    with self._b.inside(self._point):
                        view = self._b.insert(memref.ViewOp(memory, self._b.index(0), [], allocation.memref.type))
                    allocation.memref.replace_all_uses_with(view.result)
                    Rewriter.erase_op(allocation)

    def _allocate(self, type: Attribute, count: int, name: str | None) -> memref.AllocaOp:
        with self._b.inside(self._point):
            allocation = self._b.insert(memref.AllocaOp.get(type, ALIGNMENT, [count]))
        allocation.memref.name_hint = name
        return allocation

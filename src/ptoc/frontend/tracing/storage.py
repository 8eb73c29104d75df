"""What stands behind a kernel's tensor: a parameter's memory, a plain value, or a local buffer."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from ptoc.dialects.elements import Cast, ElementType
from ptoc.dialects.elements.types import BF16
from ptoc.dialects.pto_tensor import AllocOp, BroadcastOp, LoadOp, SliceOp, StoreOp
from ptoc.errors import Location, Note, PtoError
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.positions import error, user_location
from ptoc.frontend.tracing.scopes import Scope
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Box, Shape, Value, applied, emitted, stretched_to


@dataclass(frozen=True)
class _LoopRead:
    """A read of a value in a loop, which must become a load if the same loop goes on to write the tensor."""

    op: SliceOp
    outermost: Scope
    is_whole: bool


class Storage:
    """The mutable contents of a tensor.

    They stay an SSA value, which fuses with its neighbours, for as long as they are only replaced whole in the scope
    that made them. Any other write moves them to a local buffer.
    """

    def __init__(self, element: ElementType, shape: Shape, valid: Shape) -> None:
        self._trace = current_trace()
        self.element, self.shape, self.valid = element, shape, valid
        self.scope = self._trace.scope
        self.parameter: str | None = None
        self.part_of: str | None = None
        """The parameter that it is a copy of a part of. A write to it does not reach that parameter."""
        self.refusal: str | None = None
        """Why it may not be written."""
        self.first_write: Location | None = None
        self.last_read_in: Scope | None = None
        self._value: SSAValue | None = None
        self._buffer: SSAValue | None = None
        self._loaded: tuple[Scope, SSAValue] | None = None
        self._loop_reads: list[_LoopRead] = []
        self._reads_of_memory: list[tuple[SliceOp, SSAValue]] = []
        self.is_defined = False
        self._unread_write: Location | None = None
        self._early_read: Location | None = None
        self._trace.finishers.append(self._finish)

    @staticmethod
    def holding(value: Value) -> Storage:
        storage = Storage(value.element, value.shape, value.valid)
        storage._value, storage.is_defined = value.ssa, True
        return storage

    @staticmethod
    def of_parameter(name: str, buffer: SSAValue, element: ElementType, shape: Shape) -> Storage:
        storage = Storage(element, shape, shape)
        storage.parameter = storage.part_of = name
        storage._buffer, storage.is_defined = buffer, True
        return storage

    def suggest_name(self, name: str) -> None:
        if (
            self._value is not None
            and self._value.name_hint is None
            and name[0] != "_"
            and SSAValue.is_valid_name(name)
        ):
            self._value.name_hint = name

    def check_visible(self) -> None:
        trace = current_trace()
        if trace is not self._trace:
            raise error("this tensor was made while another call was being compiled, and means nothing in this one")
        if not trace.scope.is_within(self.scope):
            raise error(
                "this tensor was made inside a loop or a branch that has ended; "
                "declare it outside with ptoc.tensor(shape, dtype), and write it with `t[:] = ...`",
                Note("it was made inside this", self.scope.location),
            )

    def read(self) -> Value:
        return Value(self._read(Box.whole(self.valid), is_whole=True), self.shape, self.valid)

    def read_box(self, box: Box, shape: Shape) -> Value:
        return Value(self._read(box, is_whole=box == Box.whole(self.valid)), shape, box.sizes)

    def _read(self, box: Box, *, is_whole: bool) -> SSAValue:
        self.check_visible()
        trace = self._trace
        self.last_read_in, self._unread_write = trace.scope, None
        if self._value is None:
            return self._load(box, is_whole=is_whole)
        is_in_loop = trace.scope.loops > self.scope.loops
        if is_whole and not is_in_loop:
            return self._value
        op = trace.emit(SliceOp(self._value, box.window()))
        if is_in_loop:
            self._loop_reads.append(_LoopRead(op, self._open_child(), is_whole))
        return op.result

    def _load(self, box: Box, *, is_whole: bool) -> SSAValue:
        trace = self._trace
        if is_whole and self._loaded is not None and self._loaded[0] is trace.scope:
            return self._loaded[1]
        if not self.is_defined:
            self._early_read = self._early_read or user_location()
        result = trace.emit(LoadOp(self._memory(), box.window())).result
        if is_whole:
            self._loaded = trace.scope, result
        return result

    def _open_child(self) -> Scope:
        scope = self._trace.scope
        while scope.parent is not None and scope.parent is not self.scope:
            scope = scope.parent
        return scope

    def copy(self) -> Storage:
        """A tensor of the current scope that starts with these contents."""
        self.check_visible()
        copy = Storage.holding(self.read()) if self.is_defined else Storage(self.element, self.shape, self.valid)
        copy.part_of = self.part_of
        return copy

    def assign(self, value: Value) -> None:
        """Writes the whole tensor, or as much of it as the valid shape of `value` covers."""
        self.check_visible()
        trace = self._trace
        if (fit := stretched_to(value, self.shape)) is None:
            raise error(
                f"cannot write a value of shape {trace.describe(value.shape)} to {self._name()} of shape "
                f"{trace.describe(self.shape)}: it must broadcast to it; to write a part, give a slice or use assemble"
            )
        value, filled = fit
        if self.parameter is None and trace.scope is self.scope:
            self._replace(value, filled)
            return
        is_blank = not self.is_defined and self._early_read is None
        self.write(value, Box.whole(filled))
        if self.parameter is None:
            sizes = filled if is_blank else map(trace.facts.maximum, self.valid, filled)
            self.valid = tuple(s if self.scope.sees(s) else whole for s, whole in zip(sizes, self.shape, strict=True))

    def _replace(self, value: Value, filled: Shape) -> None:
        self._note_write(value)
        if value.valid != filled:
            value = emitted(BroadcastOp(value.ssa, self._trace.indices(filled)), self.shape, filled)
        if self.element is BF16:  # rounds, as a store would
            value = applied(Cast(BF16), [value])
        self._value, self._buffer, self.valid = value.ssa, None, filled

    def write(self, value: Value, box: Box) -> None:
        self.check_visible()
        self._note_write(value)
        self._trace.emit(StoreOp(value.ssa, self._memory(), box.window()))

    def _note_write(self, value: Value) -> None:
        if self.refusal is not None:
            raise error(self.refusal)
        if value.element is not self.element:
            raise error(
                f"cannot write {value.element} to {self._name()} of {self.element}: convert the value with ptoc.cast"
            )
        location = user_location()
        self.first_write = self.first_write or location
        self.is_defined, self._loaded = True, None
        # In a loop, a read that came earlier in the body sees this write in the next iteration.
        is_read_again = self._trace.scope.loops > self.scope.loops and self.last_read_in is not None
        self._unread_write = None if is_read_again else location

    def _name(self) -> str:
        return "a tensor" if self.parameter is None else f"'{self.parameter}'"

    def _memory(self) -> SSAValue:
        if self._buffer is not None:
            return self._buffer
        trace, child = self._trace, self._open_child()
        with trace.inside(self.scope):
            self._buffer = trace.emit(AllocOp(self.element, trace.indices(self._capacity()))).result
            if self._value is not None:
                trace.emit(StoreOp(self._value, self._buffer, trace.whole(self.valid)))
        # Values and other tensors still refer to these reads, so they are replaced only when the trace ends.
        self._reads_of_memory += [(read.op, self._buffer) for read in self._loop_reads if read.outermost is child]
        self._loop_reads = [read for read in self._loop_reads if read.outermost is not child]
        self._value = None
        return self._buffer

    def _capacity(self) -> list[Size]:
        sizes = [self.scope.facts.ceiling(size) for size in self.shape]
        if None in sizes:
            shape = self._trace.describe(self.shape)
            raise error(f"a local tensor of shape {shape} needs memory, but its size has no bound; cap it with min()")
        return [self._trace.root.facts.maximum(size, 0) for size in sizes if size is not None]

    def _finish(self) -> None:
        if self._early_read is not None and not self.is_defined:
            raise PtoError("this tensor is read but never written; make it with zeros() or full()", self._early_read)
        if self._unread_write is not None and self.parameter is None and self.part_of is not None:
            name = self.part_of
            raise PtoError(
                f"this writes to a copy of '{name}' that nothing reads: a slice, a view or a reshape is a value, "
                f"so write to '{name}' itself, as in `{name}[a:b] = ...`",
                self._unread_write,
            )
        for op, buffer in self._reads_of_memory:
            load = LoadOp(buffer, op.window)
            load.location = op.location
            Rewriter.replace_op(op, load)
        for read in self._loop_reads:
            if read.is_whole:
                Rewriter.replace_op(read.op, [], [read.op.source])

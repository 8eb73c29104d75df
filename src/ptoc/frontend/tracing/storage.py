"""What stands behind a kernel's tensor: a parameter's memory, a plain value, or a local buffer."""

from __future__ import annotations

from dataclasses import dataclass

from xdsl.ir import SSAValue
from xdsl.rewriter import Rewriter

from ptoc.dialects.elements import Cast, ElementType
from ptoc.dialects.elements.types import BF16
from ptoc.dialects.pto_tensor import LoadOp, ScatterOp, SliceOp, StoreOp
from ptoc.errors import Location, Note, PtoError
from ptoc.frontend.tracing import aliases
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.buffers import LocalBuffer
from ptoc.frontend.tracing.conventions import is_pypto_code
from ptoc.frontend.tracing.positions import error, user_location
from ptoc.frontend.tracing.scopes import Scope
from ptoc.frontend.tracing.subscripts import Scatter, in_ir
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Box, Shape, Value, applied, stretchable, stretched_to


@dataclass(frozen=True)
class _LoopRead:
    """A read of a value in a loop, which must become a load if the same loop goes on to write the tensor."""

    op: SliceOp
    outermost: Scope
    is_whole: bool


@dataclass(frozen=True)
class Origin:
    """The box that a part was read from, and the axis of `base` that each of its own is."""

    base: Storage
    box: Box
    axes: tuple[int, ...]

    def locate(self, part: Box) -> Box:
        """Where a box of the part lies in `base`."""
        offsets, sizes, steps = list(self.box.offsets), list(self.box.sizes), list(self.box.steps)
        for own, axis in enumerate(self.axes):
            offsets[axis] += part.offsets[own] * steps[axis]
            sizes[axis], steps[axis] = part.sizes[own], steps[axis] * part.steps[own]
        return Box(tuple(offsets), tuple(sizes), tuple(steps))


class Storage:
    """The mutable contents of a tensor.

    They stay an SSA value, which fuses with its neighbours, for as long as they are only replaced whole in the scope
    that made them. Any other write moves them to a local buffer.
    """

    def __init__(self, element: ElementType, shape: Shape, valid: Shape) -> None:
        self._trace = current_trace()
        self.element, self.shape, self.valid = element, shape, valid
        self.is_padded = False
        """As in `Value`."""
        self.scope = self._trace.scope
        self.parameter: str | None = None
        self.origin: Origin | None = None
        """A scatter into a part of a tensor goes to that tensor too."""
        self.unreadable: PtoError | None = None
        """Why it may not be read."""
        self.first_write: Location | None = None
        self.last_read_in: Scope | None = None
        self.is_defined = False
        self.takes_valid_shape = True
        """Whether a first write of the whole tensor decides how much of it is valid."""
        self.is_element = False
        """Whether it is an integer that stands for a number, and so takes the type of a tensor beside it."""
        self.number: Size | None = None
        """Its one element, if index arithmetic has followed it."""
        self.has_second_name = False
        self._is_narrowed = False
        self._value: SSAValue | None = None
        self._memref: SSAValue | None = None
        self._local: LocalBuffer | None = None
        self._loaded: tuple[Scope, int, SSAValue] | None = None
        self._loop_reads: list[_LoopRead] = []
        self._early_read: Location | None = None
        self._trace.finishers.append(self._finish)
        self._trace.record(aliases.Made(self))

    @staticmethod
    def holding(value: Value) -> Storage:
        storage = Storage(value.element, value.shape, value.valid)
        storage._value, storage.is_padded = value.ssa, value.is_padded
        storage.is_defined, storage.takes_valid_shape = True, False
        return storage

    @staticmethod
    def of_parameter(name: str, memref: SSAValue, element: ElementType, shape: Shape) -> Storage:
        storage = Storage(element, shape, shape)
        storage.parameter, storage._memref = name, memref
        storage.is_defined, storage.takes_valid_shape = True, False
        storage._trace.record(aliases.Made(storage, parameter=name))
        return storage

    @property
    def owner(self) -> Storage:
        """The tensor that its elements belong to: itself, unless it is a second name."""
        return self

    @property
    def sizes(self) -> Shape:
        """The shape that the kernel's code sees."""
        return self.shape if self.is_padded else self.valid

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
        return self.read_box(Box.whole(self.valid), self.shape)

    def read_box(self, box: Box, shape: Shape) -> Value:
        self.check_visible()
        if (fault := self.unreadable) is not None:
            raise PtoError(fault.message, fault.location, [Note("it is used here", user_location())])
        self.last_read_in = self._trace.scope
        self._trace.record(aliases.Read(self.owner, user_location()))
        result = self._read(box, is_whole=box == Box.whole(self.valid))
        self._trace.extents[result] = box.sizes
        return Value(result, shape, box.sizes, self.is_padded)

    def _read(self, box: Box, *, is_whole: bool) -> SSAValue:
        trace = self._trace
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
        # Two parameters may be one array, so a write to any of them ends what was loaded from another.
        moment = trace.scope, 0 if self.parameter is None else trace.parameter_writes
        if is_whole and self._loaded is not None and self._loaded[:2] == moment:
            return self._loaded[2]
        if not self.is_defined:
            self._early_read, self.takes_valid_shape = self._early_read or user_location(), False
        result = trace.emit(LoadOp(self.memory(), box.window())).result
        if self._local is not None:
            self._local.note_read(result, box, self.valid)
        if is_whole:
            self._loaded = *moment, result
        return result

    def _open_child(self) -> Scope:
        scope = self._trace.scope
        while scope.parent is not None and scope.parent is not self.scope:
            scope = scope.parent
        return scope

    def copy(self) -> Storage:
        """A tensor of the current scope that starts with these contents."""
        self.check_visible()
        return Storage.holding(self.read()) if self.is_defined else Storage(self.element, self.shape, self.valid)

    def fit(self, value: Value) -> tuple[Value, Shape] | None:
        """`stretched_to` its shape. As in NumPy, `value` may have further axes of size 1 in front."""
        surplus = max(len(value.shape) - len(self.shape), 0)
        if not all(self._trace.agree(size, 1) for size in value.shape[:surplus]):
            return None
        if surplus:
            value = value.cropped([*(stretchable(value, axis) for axis in range(surplus)), *value.valid[surplus:]])
            value = value.reshaped(value.shape[surplus:], value.valid[surplus:])
        return stretched_to(value, self.shape) or stretched_to(value, self.sizes, insists=True)

    def assign(self, value: Value) -> None:
        """Writes the whole tensor, or as much of it as the valid shape of `value` covers."""
        self.check_visible()
        trace = self._trace
        if (fit := self.fit(value)) is None:
            raise error(
                f"cannot write a value of shape {trace.describe(value.shape)} to {self._name()} of shape "
                f"{trace.describe(self.shape)}: it must broadcast to it; to write a part, give a slice or use assemble"
            )
        value, filled = fit
        for axis in range(-len(value.shape), 0):
            value.check_not_stretched(axis, self.valid[axis])
        if self.takes_valid_shape:
            valid = filled
        else:
            valid = tuple(map(trace.facts.maximum, self.valid, filled)) if self.is_padded else self.valid
            if self.valid != self.shape:
                filled = tuple(map(trace.facts.minimum, filled, valid))
                value = value.spread(fit[1]).cropped(filled) if filled != fit[1] else value
        is_own = self.owner is self
        self._note_write(value, is_whole=is_own and filled == valid, is_replacement=is_own and is_pypto_code())
        self._is_narrowed |= self.takes_valid_shape
        if self.parameter is None and is_own and trace.scope is self.scope and filled == valid:
            self._replace(value.spread(filled))
        else:
            self.store(value, Box.whole(filled))
        self.valid = tuple(s if self.scope.sees(s) else whole for s, whole in zip(valid, self.shape, strict=True))
        self.is_padded |= self._is_narrowed and self.valid != self.shape

    def _replace(self, value: Value) -> None:
        if self.element is BF16:  # rounds, as a store would
            value = applied(Cast(BF16), [value])
        self._value, self._memref, self._local = value.ssa, None, None
        self.is_defined, self.takes_valid_shape, self.number = True, False, None
        self._trace.writes += 1

    def may_become(self, value: Value) -> bool:
        """Whether it can take another type and shape, those of `value`, on every path through the kernel."""
        if self.parameter is not None or self.owner is not self or self.has_second_name or self.origin is not None:
            return False
        is_untouched = not self.is_defined and self._memref is None
        return self._trace.scope is self.scope or (is_untouched and all(map(self.scope.sees, value.shape)))

    def become(self, value: Value) -> None:
        """Replaces it, type and shape included."""
        self.element, self.shape, self.valid = value.element, value.shape, value.shape
        self.takes_valid_shape, self.is_padded, self.is_element = True, False, False
        self._value = self._memref = self._local = self._loaded = None
        self.assign(value)
        if self._trace.scope is self.scope:
            self.is_padded, self._is_narrowed = value.is_padded, False

    def widen(self) -> None:
        """Makes all of a declared tensor valid again, so that a write to a part of it is not clipped."""
        if self._is_narrowed and self.valid != self.shape:
            self.memory()
            self.valid, self._loaded = self.shape, None

    def write(self, value: Value, box: Box) -> None:
        self.check_visible()
        self._note_write(value)
        self.store(value, box)

    def _note_write(self, value: Value, *, is_whole: bool = False, is_replacement: bool = False) -> None:
        if value.element is not self.element:
            problem = f"cannot write {value.element} to {self._name()} of {self.element}"
            raise error(f"{problem}: convert the value with ptoc.cast")
        self.first_write = self.first_write or user_location()
        change = aliases.Changed(self.owner, user_location(), is_whole=is_whole, is_replacement=is_replacement)
        self._trace.record(change)

    def store(self, value: Value, box: Box) -> None:
        """Puts `value` in memory. Unlike `write`, it is no statement of the kernel's, so nothing refuses it."""
        self._trace.emit(StoreOp(value.ssa, self.memory(), box.window()))
        self._note_stored(box, fills_box=True)

    def scatter(self, scatter: Scatter, box: Box) -> None:
        if self.origin is None:
            self._note_write(scatter.value)
        subscripts = in_ir(scatter.subscripts, scatter.value.valid)
        op = ScatterOp(scatter.value.ssa, self.memory(), box.window(), subscripts, scatter.function)
        self._trace.emit(op.reported(scatter.name))
        self._note_stored(box, fills_box=False)

    def _note_stored(self, box: Box, *, fills_box: bool) -> None:
        if self._local is not None:
            self._local.note_write(box, is_certain=fills_box)
        self._trace.parameter_writes += self.parameter is not None
        self._trace.writes, self.number = self._trace.writes + 1, None
        self.first_write = self.first_write or user_location()
        self.is_defined, self.takes_valid_shape, self._loaded = True, False, None

    def note_written(self) -> None:
        """Says that the stores so far have filled its valid part on every path."""
        if self._local is not None:
            self._local.note_write(Box.whole(self.valid))

    def _name(self) -> str:
        return "a tensor" if self.parameter is None else f"'{self.parameter}'"

    def memory(self) -> SSAValue:
        """The memref that holds it from here on."""
        if self._memref is not None:
            return self._memref
        trace, child = self._trace, self._open_child()
        with trace.inside(self.scope):
            self._local = LocalBuffer(self.element, self.shape)
            self._memref = self._local.memref
            if self._value is not None:
                trace.emit(StoreOp(self._value, self._memref, trace.whole(self.valid)))
                self.note_written()
        trace.late_loads[self._memref] = [read.op for read in self._loop_reads if read.outermost is child]
        self._loop_reads = [read for read in self._loop_reads if read.outermost is not child]
        self._value = self._loaded = None
        return self._memref

    def _finish(self) -> None:
        if self._early_read is not None and not self.is_defined:
            raise PtoError("this tensor is read but never written; make it with zeros() or full()", self._early_read)
        for read in self._loop_reads:
            if read.is_whole:
                Rewriter.replace_op(read.op, [], [read.op.source])

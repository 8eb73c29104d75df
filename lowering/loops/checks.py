"""Builds the run-time checks of one function. A failed one sets a status, and nothing after it touches memory."""

from xdsl.dialects import arith, memref
from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Operation, SSAValue

from ptoc.dialects.building import folded
from ptoc.dialects.checks import FAILED_INDEX_ATTRIBUTE, INDEX_FAULT, WAITS, waits_among
from ptoc.dialects.elements.types import BOOL
from ptoc.dialects.locations import location_of
from ptoc.errors import Note
from ptoc.lowering.loops.memory import MAX_TILE_BYTES, Index, Shape, StridedAccess
from ptoc.lowering.loops.numbering import NumberingBuilder

_MAX_REACH = 1 << 58
"""No array is this long, and the sum of a reach for each dimension still fits in an index."""
_LONGEST_ARRAY = 1 << 47


class Checker:
    """With `enabled` off it builds nothing, and the status stays 0."""

    def __init__(self, builder: NumberingBuilder, messages: list[Note], enabled: bool) -> None:
        self._b, self._messages, self.enabled = builder, messages, enabled
        self._status: Index = 0
        self._pending: dict[bool | SSAValue, int] = {}

    @property
    def status(self) -> Index:
        """0, or the number of the first check so far that failed."""
        b, first = self._b, 0
        for holds, number in reversed(self._pending.items()):
            first = b.select(holds, first, number)
        if self._pending:
            self._status = b.select(b.compare("eq", self._status, 0), first, self._status)
            self._pending = {}
        return self._status

    @status.setter
    def status(self, value: Index) -> None:
        self._status, self._pending = value, {}

    @property
    def is_sound(self) -> bool | SSAValue:
        return self._b.compare("eq", self.status, 0)

    def require(self, holds: bool | SSAValue, op: Operation, fault: str) -> None:
        self.require_that(holds, op, f"'{op.name}' {fault}")

    def require_that(self, holds: bool | SSAValue, op: Operation, message: str) -> None:
        if self.enabled and holds is not True and holds not in self._pending:
            self._messages.append(Note(message, location_of(op)))
            self._pending[holds] = len(self._messages)

    def add_wait(self, op: Operation, reason: str) -> int:
        """Records where a core may wait, for the report of a deadlock, and gives that wait's number."""
        self._messages.append(Note(f"{WAITS}{reason}", location_of(op)))
        return len(waits_among(self._messages))

    def require_index(self, index: Index, limit: Index, op: Operation, name: str) -> bool | SSAValue:
        """Checks that 0 <= index < limit, and returns whether it is. The error is in the op `name`, and shows both."""
        b = self._b
        holds = b.below(index, limit)
        if self.enabled and holds is not True:
            self._messages.append(Note(f"'{name}' {INDEX_FAULT}", location_of(op)))
            number, was_sound = len(self._messages), self.is_sound
            with b.when(b.both(was_sound, b.insert(arith.CmpiOp(b.index(index), b.index(limit), "uge")).result)):
                report = arith.CmpiOp(b.index(index), b.index(limit), "ult")
                report.attributes[FAILED_INDEX_ATTRIBUTE] = IntegerAttr(number, i64)
                b.insert(report)
            self._pending[holds] = number
        return holds

    def require_shape(self, shape: Shape, op: Operation) -> None:
        for extent, what in zip(shape, ("rows", "columns"), strict=True):
            if self.enabled:
                fits = self._b.below(extent.value, extent.bound + 1)
                self.require(fits, op, f"needs from 0 to {extent.bound} valid {what}, the size of its tile")

    def require_inside(self, access: StridedAccess, shape: Shape, op: Operation) -> bool | SSAValue:
        """Checks that `access` stays in its buffer, given that `shape` is in bounds, and returns whether it does."""
        if not self.enabled:
            return True
        buffer, size = access.buffer, access.element.size
        if isinstance(buffer.source, int):
            span = access.span(shape)
            is_static = all(isinstance(index, int) for index in (access.offset, *access.strides))
            if is_static and span.start >= 0 and span.end <= buffer.source:
                return True
            inside = self._is_inside(access, shape, buffer.source // size)
            self.require(inside, op, "reaches outside its tile's memory")
            return inside
        length = self._b.insert(memref.DimOp(buffer.source, self._b.index(0))).result
        inside = self._is_inside(access, shape, length)
        self.require(inside, op, f"reaches outside the array passed for {buffer.name}")
        return inside

    def _is_inside(self, access: StridedAccess, shape: Shape, length: Index) -> bool | SSAValue:
        b = self._b
        last_row, last_column = (b.sub(extent.value, 1) for extent in shape)
        if access.period is not None:
            last_column = b.minimum(last_column, access.period - 1)
        if access.element is BOOL:
            last_column = b.div(last_column, 8)
        steps = [(last_column, access.strides[1])]
        stride = access.strides[0]
        for count, next_stride in access.planes:
            steps.append((b.minimum(last_row, b.sub(count, 1)), stride))
            last_row, stride = b.div(last_row, count), next_stride
        steps.append((last_row, stride))

        lowest = highest = access.offset
        inside = b.below(access.offset, length)
        for last, stride in steps:
            if folded(last) == 0:
                continue
            reach, is_exact = self._reach(last, stride, max(extent.bound for extent in shape))
            inside = b.both(inside, is_exact)
            if isinstance(stride, int):
                lowest, highest = (lowest, b.add(highest, reach)) if stride >= 0 else (b.add(lowest, reach), highest)
            else:
                lowest, highest = b.add(lowest, b.minimum(reach, 0)), b.add(highest, b.maximum(reach, 0))
        for end in {lowest: None, highest: None}:
            if end is not access.offset:
                inside = b.both(inside, b.below(end, length))
        for extent in shape:
            inside = b.either(inside, b.compare("eq", extent.value, 0))
        return inside

    def _reach(self, last: Index, stride: Index, most: int) -> tuple[Index, bool | SSAValue]:
        """`last * stride`, and whether that is small enough for a few such terms to add up without overflow.

        `last` is below `most`.
        """
        b = self._b
        if isinstance(stride, int) and abs(stride) <= _MAX_REACH // MAX_TILE_BYTES:
            return b.mul(last, stride), True
        is_small = most <= _MAX_REACH // _LONGEST_ARRAY  # then no division is needed
        limit = _LONGEST_ARRAY if is_small else b.div(_MAX_REACH, b.maximum(last, 1))
        is_short = b.below(b.add(stride, limit), b.mul(limit, 2))
        return b.mul(last, stride), b.either(is_short, b.compare("eq", last, 0))

"""The memory of a local tensor. What nothing wrote reads as zeros, and is an error where that can be proved."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import BlockArgument, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects.building import Builder
from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto_tensor import FUNCTION_OPS, AllocOp, FullOp, GatherOp, SliceOp, StoreOp, Window, shape_of
from ptoc.errors import Location, PtoError
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.positions import error, user_location
from ptoc.frontend.tracing.scopes import Scope
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Box, Shape


class _DoubtfulRead(NamedTuple):
    """A read that may reach unwritten elements."""

    result: SSAValue
    box: Box
    writes_before: int | None
    """None in a loop, where a write further down may come first."""
    location: Location | None


class LocalBuffer:
    """It is allocated in the current scope, and cleared there unless each read is known to follow a write."""

    def __init__(self, element: ElementType, shape: Shape) -> None:
        trace = self._trace = current_trace()
        self._element, self._scope = element, trace.scope
        self._alloc = trace.emit(AllocOp(element, trace.indices(self._capacity(shape))))
        self.memref: SSAValue = self._alloc.result
        self._writes: list[Box] = []
        self._certain: defaultdict[Scope, list[Box]] = defaultdict(list)
        """What each scope has written so far, with neighbours joined."""
        self._doubtful: list[_DoubtfulRead] = []
        trace.finishers.append(self._finish)

    def _capacity(self, shape: Shape) -> list[Size]:
        sizes = [self._scope.facts.ceiling(size) for size in shape]
        if None in sizes:
            found = self._trace.describe(shape)
            raise error(f"a local tensor of shape {found} needs memory, but its size has no bound; cap it with min()")
        return [self._trace.root.facts.maximum(size, 0) for size in sizes if size is not None]

    def note_write(self, box: Box, *, is_certain: bool = True) -> None:
        self._writes.append(box)
        if is_certain and all(step == 1 for step in box.steps):
            boxes = self._certain[self._trace.scope]
            while boxes and (joined := _joined(boxes[-1], box) or _joined(box, boxes[-1])):
                box = joined
                boxes.pop()
            boxes.append(box)

    def note_read(self, result: SSAValue, box: Box, valid: Shape) -> None:
        scope = self._trace.scope
        written = (each for where, boxes in self._certain.items() if scope.is_within(where) for each in boxes)
        if not any(self._contains(each, box, valid) for each in written):
            writes_before = None if scope.loops > self._scope.loops else len(self._writes)
            self._doubtful.append(_DoubtfulRead(result, box, writes_before, user_location()))

    def _contains(self, written: Box, read: Box, valid: Shape) -> bool:
        at_least = self._trace.facts.at_least
        for axis, (start, size) in enumerate(zip(written.offsets, written.sizes, strict=True)):
            low, high = _ends(read, axis)
            if not ((start == 0 or at_least(low, start)) and (size == valid[axis] or at_least(start + size, high))):
                return False
        return True

    def _finish(self) -> None:
        for read in self._doubtful:
            gap = _unwritten(read.box, self._writes[: read.writes_before])
            if gap is not None and _reaches_a_parameter(read.result):
                raise PtoError(
                    f"this reads a local tensor at index {gap[1]} of axis {gap[0]}, which nothing has written; "
                    "make it with zeros() or full(), or read only the part that is written",
                    read.location,
                )
        if self._doubtful:
            builder = Builder(InsertPoint.after(self._alloc))
            builder.location = self._alloc.location
            zero = builder.insert(FullOp(builder.constant(0, self._element.signless), self._element)).result
            builder.insert(StoreOp(zero, self.memref, Window.whole(self._alloc.sizes)))


def _ends(box: Box, axis: int) -> tuple[Size, Size]:
    """The lowest index of `box` along `axis`, and one past its highest."""
    first, step = box.offsets[axis], box.steps[axis]
    last = first + (box.sizes[axis] - 1) * step
    return (first, last + 1) if step > 0 else (last, first + 1)


def _joined(first: Box, second: Box) -> Box | None:
    """The box that the two make up, if `second` continues `first` along one axis."""
    differing = [axis for axis in range(len(first.sizes)) if _ends(first, axis) != _ends(second, axis)]
    if len(differing) != 1 or _ends(first, axis := differing[0])[1] != second.offsets[axis]:
        return None
    sizes = (*first.sizes[:axis], first.sizes[axis] + second.sizes[axis], *first.sizes[axis + 1 :])
    return Box(first.offsets, sizes, first.steps)


def _unwritten(read: Box, writes: Sequence[Box]) -> tuple[int, int] | None:
    """An axis and an index along it that `read` is sure to reach, and none of `writes` can."""
    if not all(isinstance(size, int) and size > 0 for size in read.sizes):
        return None
    for axis, step in enumerate(read.steps):
        (index, end), spans = _ends(read, axis), [_ends(write, axis) for write in writes]
        known = [(low, high) for low, high in spans if isinstance(low, int) and isinstance(high, int)]
        if isinstance(index, int) and isinstance(end, int) and len(known) == len(spans):
            for low, high in sorted(known):
                index += len(range(index, high, abs(step))) * abs(step) if low <= index else 0
            if index < end:
                return axis, index
    return None


def _reaches_a_parameter(value: SSAValue) -> bool:
    """Whether each element of `value` is sure to count towards something that is stored in a parameter."""
    pending, seen = [value], {value}
    while pending:
        for op in (use.operation for use in pending.pop().uses):
            if isinstance(op, StoreOp):
                if isinstance(op.buffer, BlockArgument) and DYNAMIC_INDEX not in op.window.shape:
                    return True
            elif not isinstance(op, SliceOp | GatherOp | FUNCTION_OPS["where"] | FUNCTION_OPS["mul_no_nan"]):
                results = {result for result in op.results if DYNAMIC_INDEX not in shape_of(result)} - seen
                pending += results
                seen |= results
    return False

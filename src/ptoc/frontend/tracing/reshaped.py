"""A second name for a tensor's elements, in another shape."""

from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import cast

from xdsl.dialects.builtin import MemRefType, StridedLayoutAttr
from xdsl.ir import SSAValue

from ptoc.dialects.pto_tensor import SliceOp
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size, product
from ptoc.frontend.tracing.storage import Storage
from ptoc.frontend.tracing.values import Box, Shape, Value, emitted


class ReshapedStorage(Storage):
    """Each read and write goes to `base`, all of which is valid. It does so in row-major order, whatever the strides.

    The axes at either end that the two shapes share keep their part of a box. Those between are the `middle`.
    """

    def __init__(self, base: Storage, shape: Shape, valid: Shape) -> None:
        super().__init__(base.element, shape, valid)
        self.base, self.parameter, self.is_padded = base, base.parameter, valid != shape
        self.is_defined = base.has_second_name = True
        self.takes_valid_shape = base.takes_valid_shape = False
        if all(map(base.scope.sees, (*shape, *valid))):  # PyPTO's kernels make it in a loop, and use it afterwards
            self.scope = base.scope
        tail = _shared(shape[::-1], base.shape[::-1])
        head = _shared(shape[: len(shape) - tail], base.shape[: len(base.shape) - tail])
        self.middle, self.base_middle = slice(head, len(shape) - tail), base.shape[head : len(base.shape) - tail]

    @property
    def owner(self) -> Storage:
        return self.base.owner

    def _read(self, box: Box, *, is_whole: bool) -> SSAValue:
        if (run := self._in_base(box)) is not None:
            return self.base.read_box(run, run.sizes).reshaped(box.sizes, box.sizes).ssa
        part = self._part(self.base.read().reshaped(self.shape, self.shape), box).ssa
        if self._trace.scope.loops == self.scope.loops or 0 in box.sizes:
            return part
        # `part` fuses with its users, but may need a copy of the whole tensor in each iteration.
        gathered = Storage(self.element, box.sizes, box.sizes)
        for run, in_base in self._runs(box):
            gathered.store(self.base.read_box(in_base, in_base.sizes).reshaped(run.sizes, run.sizes), run)
        gathered.note_written()
        result = gathered.read().ssa
        self._trace.finishers.append(lambda: result.replace_all_uses_with(part) if self._needs_no_copy() else None)
        return result

    def _needs_no_copy(self) -> bool:
        owner = self.owner
        is_strided = owner.parameter is not None and isinstance(
            cast(MemRefType, owner.memory().type).layout, StridedLayoutAttr
        )
        return owner.first_write is None and not is_strided

    def store(self, value: Value, box: Box) -> None:
        if 0 in box.sizes:
            self.base.first_write = self.base.first_write or self.first_write
            return
        value = value.spread(box.sizes)
        if (run := self._in_base(box)) is not None:
            self.base.store(value.reshaped(run.sizes, run.sizes), run)
            return
        for run, in_base in self._runs(box):
            self.base.store(self._part(value, run).reshaped(in_base.sizes, in_base.sizes), in_base)

    def _in_base(self, box: Box) -> Box | None:
        """The box of `base` that has the same elements, if they are whole slices of its first middle axis."""
        middle, inner = self.middle, self.base_middle[1:]
        offsets, sizes, shape = box.offsets[middle], box.sizes[middle], self.shape[middle]
        if not self.base_middle:
            return self.with_middle(box, (), ()) if sizes == shape else None
        first = next((axis for axis, size in enumerate(sizes) if size != 1), len(sizes))
        if sizes[first + 1 :] != shape[first + 1 :] or any(step != 1 for step in box.steps[middle]):
            return None
        if sizes == shape:
            return self.with_middle(box, [0] * len(self.base_middle), self.base_middle)
        start, count = (algebra.exact_quotient(n, product(inner)) for n in (_flat(offsets, shape), product(sizes)))
        if start is None or count is None:
            return None
        return self.with_middle(box, [start, *[0] * len(inner)], [count, *inner])

    def with_middle(self, box: Box, offsets: Sequence[Size], sizes: Sequence[Size]) -> Box:
        head, tail = slice(self.middle.start), slice(self.middle.stop, None)
        return Box(
            (*box.offsets[head], *offsets, *box.offsets[tail]),
            (*box.sizes[head], *sizes, *box.sizes[tail]),
            (*box.steps[head], *[1] * len(sizes), *box.steps[tail]),
        )

    def _runs(self, box: Box) -> Iterator[tuple[Box, Box]]:
        """Opens loops over the runs of elements in `box` that are neighbours in both shapes.

        Inside them, it yields where the run lies in `box` and where in `base`.
        """
        facts, axes = self._trace.facts, range(len(self.shape))[self.middle]
        looped = axes[:-1] if axes and self.base_middle and box.steps[axes[-1]] == 1 else axes
        with ExitStack() as loops:
            at = [loops.enter_context(self._loop(0, box.sizes[axis])) if axis in looped else 0 for axis in axes]
            indices = [box.offsets[axis] + i * box.steps[axis] for axis, i in zip(axes, at, strict=True)]
            first, length = _flat(indices, self.shape[self.middle]), 1 if looped == axes else box.sizes[axes[-1]]
            *outer, width = self.base_middle or (1,)
            row = algebra.quotient(first, width)
            if length == 1:
                column, count = algebra.remainder(first, width), 1
            else:
                row = loops.enter_context(self._loop(row, algebra.ceil_quotient(first + length, width)))
                column = facts.maximum(first - row * width, 0)
                count = facts.maximum(facts.minimum(first + length - row * width, width) - column, 0)
                at[-1] = facts.maximum(row * width - first, 0)
            source = self.with_middle(Box.whole(box.sizes), at, [*[1] * (len(axes) - 1), count][: len(axes)])
            rank = len(self.base_middle)
            target = self.with_middle(box, [*_digits(row, outer), column][:rank], [*[1] * len(outer), count][:rank])
            yield source, target

    def _part(self, value: Value, box: Box) -> Value:
        return emitted(SliceOp(value.ssa, box.window()), box.sizes, box.sizes)

    @contextmanager
    def _loop(self, start: Size, stop: Size) -> Generator[Size]:
        if stop - start == 1:
            yield start
            return
        index = self._trace.open_loop("row", start, stop, 1)
        yield index
        self._trace.close_loop(self._trace.scope)


def _shared(a: Shape, b: Shape) -> int:
    """How many sizes the two begin with."""
    return next((at for at, (m, n) in enumerate(zip(a, b, strict=False)) if m != n), min(len(a), len(b)))


def _flat(index: Sequence[Size], shape: Shape) -> Size:
    return sum(i * product(shape[axis + 1 :]) for axis, i in enumerate(index))


def _digits(flat: Size, shape: Sequence[Size]) -> list[Size]:
    """The index in `shape` that `_flat` takes to `flat`."""
    quotients = [algebra.quotient(flat, product(shape[axis + 1 :])) for axis in range(len(shape))]
    return [*quotients[:1], *map(algebra.remainder, quotients[1:], shape[1:])]

"""The windows of MLIR's slices and subviews. Each axis of one says along which axis of its source it runs."""

from collections.abc import Callable, Sequence
from functools import reduce

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Attribute, SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects import pto_tensor
from ptoc.dialects.building import Index
from ptoc.dialects.pto_tensor import Window
from ptoc.lowering.linalg.scalars import Scalars
from ptoc.lowering.linalg.tensors import Sizes, Tensors, stated_shape


def axes_of(window: Window) -> Sequence[int]:
    return range(len(window.sizes)) if window.along is None else window.along


def keeping(window: Window, axes: Sequence[int]) -> Window:
    """With only these of its own axes, in this order."""
    sizes, steps = (tuple(each[axis] for axis in axes) for each in (window.sizes, window.steps))
    return Window(window.offsets, sizes, steps, tuple(axes_of(window)[axis] for axis in axes))


def element_at(subscripts: Sizes) -> Window:
    return Window(tuple(subscripts), (), (), ())


def rank_reduced(window: Window, stated: Sequence[int], type: Attribute) -> Window:
    """Without the axes that `type` leaves out, whose size an op has `stated` to be 1."""
    shape, kept = stated_shape(type), list[int]()
    for axis, size in enumerate(stated):
        is_spare = len(window.sizes) - axis > len(shape) - len(kept)
        if size != 1 or not is_spare or (len(kept) < len(shape) and shape[len(kept)] == 1):
            kept.append(axis)
    found = keeping(window, kept)
    if len(kept) != len(shape) or any(
        DYNAMIC_INDEX not in pair and pair[0] != pair[1] for pair in zip(found.shape, shape, strict=True)
    ):
        raise VerifyException(f"the sizes do not match {type}")
    return found


def within(b: Scalars, outer: Window, inner: Window) -> Window:
    """A window of a window."""
    offsets, along = list(outer.offsets), axes_of(outer)
    for axis, offset, step in zip(along, inner.offsets, outer.steps, strict=True):
        if offset != 0 and offsets:  # a buffer of rank 0 has no axis, but a view of it may have
            offsets[axis] = b.add(offsets[axis], b.mul(offset, step))
    steps = [b.mul(outer.steps[axis], step) for axis, step in zip(axes_of(inner), inner.steps, strict=True)]
    return Window(tuple(offsets), inner.sizes, tuple(steps), tuple(along[axis] for axis in axes_of(inner)))


def flattened(b: Scalars, window: Window, extents: Sizes) -> Window:
    """The same elements of a dense buffer, if that had one axis."""
    strides = [reduce(b.mul, extents[axis + 1 :], 1) for axis in range(max(len(extents), 1))]
    offset = reduce(b.add, map(b.mul, window.offsets, strides), 0)
    steps = tuple(b.mul(step, strides[axis]) for axis, step in zip(axes_of(window), window.steps, strict=True))
    return Window((offset,), window.sizes, steps, (0,) * len(steps))


class Access:
    """A window in the plainest form that has its elements, since tiling sees furthest through a box."""

    def __init__(self, tensors: Tensors, window: Window, *, overflows: bool = False) -> None:
        """If it `overflows`, it may run past the end of an axis into the next."""
        self._tensors, self._given, self._overflows = tensors, window, overflows
        along = axes_of(window)
        moving = [axis for axis, pair in enumerate(zip(window.sizes, window.steps, strict=True)) if _moves(*pair)]
        self._order = sorted(moving, key=along.__getitem__)
        self.window = keeping(window, self._order)
        if not overflows and len({along[axis] for axis in moving}) == len(moving):
            runs = {along[axis]: (window.sizes[axis], window.steps[axis]) for axis in moving}
            box = [runs.get(axis, (1, 1)) for axis in range(len(window.offsets))]
            self.window = Window(window.offsets, tuple(n for n, _ in box), tuple(step for _, step in box))

    def read(self, reader: Callable[[Window], SSAValue]) -> SSAValue:
        t, sizes = self._tensors, self._given.sizes
        value = reader(self.window)
        if self._order != sorted(self._order):
            value = t.reshaped(value, [sizes[axis] for axis in self._order])
            value = t.transposed(value, [*map(self._order.index, sorted(self._order))])
        value = t.reshaped(value, [size if axis in self._order else 1 for axis, size in enumerate(sizes)])
        return t.stretched(value, sizes) if sizes else value

    def arranged(self, value: SSAValue) -> SSAValue:
        """A value for the window that was given, as one for the plain window."""
        t, sizes = self._tensors, self._given.sizes
        if any(size != 1 for axis, size in enumerate(sizes) if axis not in self._order):
            raise VerifyException("cannot write to a view whose elements share an address")
        value = t.fitted(value, sizes)
        if self._order != sorted(self._order):
            value = t.reshaped(value, [sizes[axis] for axis in sorted(self._order)])
            value = t.transposed(value, [*map(sorted(self._order).index, self._order)])
        return t.of(t.reshaped(value, self.window.sizes))

    def check(self, b: Scalars, extents: Sizes, op: str) -> None:
        """Where data decides its place, the kernel checks that it lies within `extents`."""
        window = self.window
        if self._overflows:
            window, extents = flattened(b, window, extents), [self._tensors.product(extents)]
        for axis, (offset, extent) in enumerate(_pairs(window.offsets, extents)):
            runs = keeping(window, [n for n, along in enumerate(axes_of(window)) if along == axis])
            if b.from_data.isdisjoint((offset, *runs.sizes, *runs.steps)):
                continue
            if all(size == 1 for size in runs.sizes) and all(isinstance(n, int) and n > 0 for n in window.sizes):
                b.insert(pto_tensor.CheckIndexOp(b.index(offset), b.index(extent), op))
                continue
            reaches = [b.mul(b.sub(size, 1), step) for size, step in _pairs(runs.sizes, runs.steps)]
            low, high = (reduce(b.add, (side(n, 0) for n in reaches), offset) for side in (b.minimum, b.maximum))
            is_inside = b.both(b.compare("sge", low, 0), b.compare("slt", high, extent))
            holds = reduce(b.either, (b.compare("sle", size, 0) for size in window.sizes), is_inside)
            b.insert(pto_tensor.AssertOp(b.truth(holds), f"{op} reaches outside axis {axis}"))


def _moves(size: Index, step: Index) -> bool:
    return size != 1 and step != 0


def _pairs(first: Sizes, second: Sizes) -> list[tuple[Index, Index]]:
    return list(zip(first, second, strict=True))

"""Tensor values with their symbolic shapes, and how they broadcast."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import permutations

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Operation, SSAValue

from ptoc.dialects.elements import ElementType, Function
from ptoc.dialects.pto_tensor import BroadcastOp, ReshapeOp, SliceOp, Window, element_of, elementwise, shape_of
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.trace import current_trace

Shape = tuple[Size, ...]


@dataclass(frozen=True)
class Value:
    """A tensor in the IR. Its extents there are `valid`, static exactly where that is an `int`.

    `shape` is what the kernel asked for, and decides what broadcasts. The two differ in a tile at a tensor's edge.
    """

    ssa: SSAValue
    shape: Shape
    valid: Shape
    is_padded: bool = False
    """Whether it comes from a `view` or a `valid_shape`. Otherwise the kernel's code sees `valid`, as in NumPy."""

    @property
    def element(self) -> ElementType:
        return element_of(self.ssa)

    @property
    def sizes(self) -> Shape:
        """The shape that the kernel's code sees."""
        return self.shape if self.is_padded else self.valid

    def cropped(self, valid: Sequence[Size]) -> Value:
        """Its first `valid` elements along each axis."""
        if tuple(valid) == self.valid:
            return self
        return emitted(SliceOp(self.ssa, current_trace().whole(valid)), self.shape, valid, self)

    def padded(self) -> Value:
        return replace(self, is_padded=self.is_padded or self.valid != self.shape)

    def reshaped(self, shape: Sequence[Size], valid: Sequence[Size]) -> Value:
        if tuple(valid) == self.valid:
            return replace(self, shape=tuple(shape))
        return emitted(ReshapeOp(self.ssa, current_trace().indices(valid)), shape, valid, self)

    def spread(self, extents: Shape) -> Value:
        """It broadcast to `extents`, which are also the result's shape."""
        if extents == self.valid:
            return replace(self, shape=extents)
        return emitted(BroadcastOp(self.ssa, current_trace().indices(extents)), extents, extents, self)

    def check_not_stretched(self, axis: int, extent: Size) -> None:
        """Refuses a slice that is clipped to one element where it meets `extent` of them, which NumPy would fill."""
        own = self.valid[axis]
        if self.is_padded or own in (extent, self.shape[axis]) or extent == 1:
            return
        is_alike = algebra.either(algebra.truth(own - 1), algebra.at_least(1, extent))
        message = (
            f"a slice that is clipped to one element meets a longer tensor along axis {axis % len(self.shape)}, "
            "which NumPy would broadcast and PyPTO would not; slice the longer one alike, or take the tile "
            "with ptoc.view(x, shape, offsets)"
        )
        if not current_trace().ensures(is_alike, message, is_relied_on=False):
            raise error(message)


@dataclass(frozen=True)
class Box:
    """A `Window` of sizes."""

    offsets: Shape
    sizes: Shape
    steps: tuple[int, ...]

    @staticmethod
    def whole(sizes: Shape) -> Box:
        return Box((0,) * len(sizes), sizes, (1,) * len(sizes))

    def window(self) -> Window:
        trace = current_trace()
        return Window(trace.indices(self.offsets), trace.indices(self.sizes), self.steps)


def emitted(op: Operation, shape: Sequence[Size], valid: Sequence[Size], *sources: Value) -> Value:
    """Adds `op`, which computes from `sources`. An extent that only the trace knows to be constant is made static."""
    trace = current_trace()
    result = trace.emit(op).results[0]
    if any(isinstance(size, int) and have == DYNAMIC_INDEX for size, have in zip(valid, shape_of(result), strict=True)):
        result = trace.emit(SliceOp(result, trace.whole(valid))).result
    trace.extents[result] = tuple(valid)
    return Value(result, tuple(shape), tuple(valid), any(source.is_padded for source in sources))


def applied(function: Function, operands: Sequence[Value], **flags: bool) -> Value:
    shape, valid, fitted = broadcast(function.name, operands)
    op = elementwise(function, [value.ssa for value in fitted], **flags)
    return emitted(op, shape, valid, *operands)


def broadcast(what: str, operands: Sequence[Value], *, inner: int = 0) -> tuple[Shape, Shape, list[Value]]:
    """The shape and the valid shape of an elementwise result, and operands that the IR's own rule takes there.

    The last `inner` axes take no part, and the two shapes lack them.
    """
    trace = current_trace()
    rank = max(len(value.shape) for value in operands)
    extents = [list(value.valid) for value in operands]
    shape: list[Size] = []
    valid: list[Size] = []
    for axis in range(-rank, -inner):
        present = [index for index, value in enumerate(operands) if len(value.shape) >= -axis]
        size = _common_size([operands[index] for index in present], axis)
        if size is None:
            shapes = " and ".join(trace.describe(value.shape) for value in operands if value.shape)
            axes = "each batch axis" if inner else "each axis"
            raise error(f"{what} cannot broadcast the shapes {shapes}: along {axes} they must agree, or one be 1")
        spanning = [index for index in present if _spans(operands[index], axis, size)]
        extent = _common_extent([operands[index] for index in spanning], axis, size)
        for index, other in permutations(spanning, 2):
            operands[index].check_not_stretched(axis, operands[other].valid[axis])
        for index in present:
            extents[index][axis] = extents[index][axis] if index in spanning else stretchable(operands[index], axis)
        # The IR takes the smaller of two extents by itself only if the result is dynamic, and stretches any static 1.
        if isinstance(extent, int) or any(extents[index][axis] == 1 for index in spanning):
            for index in spanning:
                extents[index][axis] = extent
        shape.append(size)
        valid.append(extent)
    return tuple(shape), tuple(valid), [value.cropped(sizes) for value, sizes in zip(operands, extents, strict=True)]


def _common_size(operands: Sequence[Value], axis: int) -> Size | None:
    trace = current_trace()
    first, *others = [value for value in operands if value.shape[axis] != 1] or operands
    for other in others:
        if matches(first, other, axis) or trace.agree(other.shape[axis], 1):
            continue
        if trace.agree(first.shape[axis], 1):
            first = other
        elif not agree_when_run(first.shape[axis], other.shape[axis]):
            return None
    return first.shape[axis]


def agree_when_run(a: Size, b: Size) -> bool:
    """Whether two sizes are equal, or depend on data and are now checked to be. Such a size never broadcasts."""
    message = "two sizes that must be equal differ for these data; slice both tensors alike, or use ptoc.view"
    return current_trace().ensures(algebra.equal(a, b), message)


def matches(first: Value, second: Value, axis: int) -> bool:
    """Whether two tensors have one size along `axis`, counting a tile at an edge as of either of its sizes."""
    trace = current_trace()
    return trace.agree(first.shape[axis], second.shape[axis]) or (
        1 not in (first.valid[axis], second.valid[axis]) and first.valid[axis] == second.valid[axis]
    )


def _spans(value: Value, axis: int, size: Size) -> bool:
    trace = current_trace()
    if value.shape[axis] == 1:
        return size == 1
    return trace.agree(value.shape[axis], size) or not trace.agree(value.shape[axis], 1)


def _common_extent(operands: Sequence[Value], axis: int, size: Size) -> Size:
    extents = [value.valid[axis] for value in operands]
    if all(value.valid[axis] == value.shape[axis] for value in operands):
        return next((extent for extent in extents if not isinstance(extent, int)), size)
    return reduce(current_trace().facts.minimum, extents)


def stretchable(value: Value, axis: int) -> int:
    """The static 1 that an axis needs in order to broadcast."""
    message = f"cannot broadcast along axis {axis % len(value.shape)} of a view that lies outside its tensor"
    trace = current_trace()
    if not (trace.agree(value.valid[axis], 1) or trace.ensures(algebra.equal(value.valid[axis], 1), message)):
        raise error(message)
    return 1


def stretched_to(value: Value, shape: Shape, *, insists: bool = False) -> tuple[Value, Shape] | None:
    """`value`, fit to broadcast to `shape`, and the extents that it then fills. None if it does not broadcast.

    If it `insists`, the running kernel checks the sizes that depend on data.
    """
    trace = current_trace()
    if len(value.shape) > len(shape):
        return None
    sizes, extents, filled = list(value.shape), list(value.valid), list(shape)
    for axis in range(-len(value.shape), 0):
        size, extent = value.shape[axis], value.valid[axis]
        if (size != 1 or shape[axis] == 1) and trace.agree(size, shape[axis]):
            filled[axis] = shape[axis] if extent == size else extent
        elif trace.agree(size, 1):
            sizes[axis] = extents[axis] = stretchable(value, axis)
        elif not (trace.agree(extent, shape[axis]) or (insists and agree_when_run(extent, shape[axis]))):
            return None
    return replace(value.cropped(extents), shape=tuple(sizes)), tuple(filled)

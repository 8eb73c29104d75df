"""Values that are picked from a table, or put into one, by tensors of indices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from ptoc.dialects.elements import Function
from ptoc.dialects.pto_tensor import BroadcastOp, GatherOp, TransposeOp
from ptoc.dialects.pto_tensor.indexing import Subscript as IrSubscript
from ptoc.frontend.tracing.algebra import Size, product
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Shape, Value, broadcast, emitted

Subscript: TypeAlias = int | Value
"""For one axis of a table: indices, or the axis of those whose position it takes. All have the same rank."""


def gathered(table: Value, subscripts: Sequence[Subscript], shape: Shape, valid: Shape, name: str) -> Value:
    """The result has this `shape`, and only the `valid` part of the indices is followed."""
    table = table.cropped(extents_of(table.valid, subscripts, valid))
    op = GatherOp(table.ssa, in_ir(subscripts, valid)).reported(name)
    return emitted(op, shape, valid, table, *(each for each in subscripts if isinstance(each, Value)))


def extents_of(table: Shape, subscripts: Sequence[Subscript], valid: Shape) -> Shape:
    """How much of a table is within reach of indices with this valid shape."""
    return tuple(valid[axis] if isinstance(axis, int) else size for axis, size in zip(subscripts, table, strict=True))


def in_ir(subscripts: Sequence[Subscript], valid: Shape) -> list[IrSubscript]:
    return [each if isinstance(each, int) else _within(each, valid).ssa for each in subscripts]


def _within(indices: Value, valid: Shape) -> Value:
    return indices.cropped([1 if own == 1 else extent for own, extent in zip(indices.valid, valid, strict=True)])


def in_common(indices: Sequence[Value], name: str) -> tuple[Shape, Shape, list[Value]]:
    """The shape and the valid shape that several tensors of indices broadcast to, and each with that rank."""
    shape, valid, fitted = broadcast(name, indices)
    return shape, valid, [unsqueezed(each, len(shape) - len(each.shape), 0) for each in fitted]


def unsqueezed(value: Value, before: int, after: int) -> Value:
    """`value`, with this many new axes on either side."""
    return value.reshaped(*((*[1] * before, *sizes, *[1] * after) for sizes in (value.shape, value.valid)))


@dataclass(frozen=True)
class Scatter:
    """A write of all that is valid of `value`. Of duplicates the last in row-major order wins, or all are combined."""

    value: Value
    subscripts: Sequence[Subscript]
    function: Function | None
    name: str

    def fitted(self, indices: Value) -> Value:
        """The part of one of its subscripts that is followed, as a whole tensor."""
        part = _within(indices, self.value.valid)
        return Value(part.ssa, part.valid, part.valid)

    def with_one_ordered_axis(self) -> "Scatter":
        """The same write, with the axes that no subscript names joined into one."""
        valid = self.value.valid
        named = [axis for axis in range(len(valid)) if axis in self.subscripts]
        ordered = [axis for axis in range(len(valid)) if axis not in named]
        if len(ordered) <= 1:
            return self
        trace, before = current_trace(), sum(axis < ordered[0] for axis in named)
        order = [*named[:before], *ordered, *named[before:]]

        def joined(value: Value) -> Value:
            sizes: list[Size] = [valid[axis] if axis in ordered else n for axis, n in enumerate(value.valid)]
            if tuple(sizes) != value.valid:
                value = emitted(BroadcastOp(value.ssa, trace.indices(sizes)), sizes, sizes)
            sizes = [sizes[axis] for axis in order]
            if order != sorted(order):
                value = emitted(TransposeOp(value.ssa, order), sizes, sizes)
            sizes[before : before + len(ordered)] = [product([valid[axis] for axis in ordered])]
            return value.reshaped(sizes, sizes)

        def renumbered(axis: int) -> int:
            return named.index(axis) + (axis > ordered[0])

        subscripts = [renumbered(s) if isinstance(s, int) else joined(self.fitted(s)) for s in self.subscripts]
        return replace(self, value=joined(self.value), subscripts=subscripts)

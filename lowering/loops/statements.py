"""Tile ops in one form, and which of their results ever have to be in memory."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import SSAValue

from ptoc.dialects.elements import Expr, Function, Operand
from ptoc.dialects.elements.types import BOOL
from ptoc.lowering.loops.memory import ONE, Axes, ByteSpan, ByteSpanMap, Extent, Shape, StridedAccess


class Reduction(NamedTuple):
    function: Function
    axis: int


class Column:
    """As an input, the column of each element, as an i32."""


Source: TypeAlias = StridedAccess | Column | SSAValue


@dataclass(eq=False)
class Statement:
    """Computes `expression` of its inputs over `shape`, perhaps reduces that, and only then writes the target."""

    name: str
    location: LocationAttr
    shape: Shape
    expression: Expr
    inputs: Sequence[Source]
    target: StridedAccess
    reduction: Reduction | None = None
    mask_bytes: Extent = ONE
    """The bytes of each row, if the target is a mask."""

    @property
    def written(self) -> Shape:
        return self.shape if self.reduction is None else self.shape.without(self.reduction.axis)


@dataclass(eq=False)
class Run:
    """Statements with no control flow between them."""

    loop: object | None
    """Stands for the outermost loop around it."""
    statements: list[Statement] = field(default_factory=list[Statement])
    read_after: list[ByteSpan] = field(default_factory=list[ByteSpan])
    """What scalar code reads once they are done."""

    def loaded_from(self, tile: StridedAccess, shape: Shape) -> StridedAccess | None:
        """The elements of a caller's array that these of a tile are a copy of, once the statements are done."""
        for statement in reversed(self.statements):
            if not statement.target.buffer.is_private:
                return None
            if statement.target.buffer.space is tile.buffer.space:
                is_copy = isinstance(statement.expression, Operand) and statement.reduction is None
                source = (
                    statement.inputs[0] if is_copy and (statement.target, statement.shape) == (tile, shape) else None
                )
                return (
                    source
                    if isinstance(source, StridedAccess) and source.is_affine and not source.buffer.is_private
                    else None
                )
        return None


@dataclass
class Dataflow:
    """What the statements of a function pass to each other through tile memory."""

    definitions: dict[tuple[Statement, int], tuple[Statement, Axes]]
    """For an input, the earlier statement of its run that wrote all of it."""
    unobserved: set[Statement]
    """The statements whose targets are read only through `definitions`, and so need not be written."""


def find_dataflow(runs: Sequence[Run]) -> Dataflow:
    """Follows bytes, not tile names, since tiles at one address are the same memory."""
    events = list(_events(runs))
    spans = [span for event in events for span in (*event.reads.values(), event.write) if span is not None]
    definitions: dict[tuple[Statement, int], tuple[Statement, Axes]] = {}
    last_write, last_exposed_read = ByteSpanMap(spans, -1), ByteSpanMap(spans, -1)
    exposed: list[list[ByteSpan]] = [[] for _ in events]
    for time, (run, statement, reads, write) in enumerate(events):
        for position, span in reads.items():
            writer = events[latest] if (latest := max(last_write[span])) >= 0 else None
            if statement and writer and writer.run is run and writer.statement:
                axes = _axes_into(writer.statement, statement.inputs[position], statement.shape)
                if axes is not None:
                    definitions[statement, position] = writer.statement, axes
                    continue
            exposed[time].append(span)
            last_exposed_read[span] = time
        if write is not None:
            last_write[write] = time

    loop_starts = {event.run.loop: time for time, event in reversed(list(enumerate(events)))}
    next_exposed_read = ByteSpanMap(spans, len(events))
    overwritten_at: dict[tuple[Run, StridedAccess, Shape], int] = {}
    unobserved: set[Statement] = set()
    for time, (run, statement, _, write) in reversed(list(enumerate(events))):
        if statement is not None and write is not None:
            elements = run, statement.target, statement.written
            if elements in overwritten_at:
                is_read = min(next_exposed_read[write]) <= overwritten_at[elements]
            else:
                is_read = max(last_exposed_read[write]) >= (time + 1 if run.loop is None else loop_starts[run.loop])
            if not is_read:
                unobserved.add(statement)
            overwritten_at[elements] = time
        for span in exposed[time]:
            next_exposed_read[span] = time
    return Dataflow(definitions, unobserved)


class _Event(NamedTuple):
    """The private memory that a statement, or scalar code, reads and then writes."""

    run: Run
    statement: Statement | None
    reads: dict[int, ByteSpan]
    write: ByteSpan | None


def _events(runs: Sequence[Run]) -> Iterator[_Event]:
    for run in runs:
        for statement in run.statements:
            reads = {
                position: source.span(statement.shape)
                for position, source in enumerate(statement.inputs)
                if isinstance(source, StridedAccess) and source.buffer.is_private
            }
            target = statement.target
            yield _Event(run, statement, reads, target.span(statement.written) if target.buffer.is_private else None)
        yield _Event(run, None, dict(enumerate(run.read_after)), None)


def _axes_into(writer: Statement, read: Source, shape: Shape) -> Axes | None:
    """How `read` over `shape` indexes what `writer` wrote, if it reads nothing else."""
    target = writer.target
    if not isinstance(read, StridedAccess) or not read.is_affine:
        return None
    if (read.buffer, read.element, read.offset) != (target.buffer, target.element, target.offset):
        return None
    axes: list[int | None] = [None, None]
    for axis, stride in enumerate(read.strides):
        if stride == 0:
            continue
        # The two strides of a mask are in different units.
        candidates = (axis,) if read.element is BOOL else (axis, 1 - axis)
        match = next((other for other in candidates if target.strides[other] == stride and axes[other] is None), None)
        if match is None:
            return None
        axes[match] = axis
    covers = all(
        (ONE if axis is None else shape[axis]).fits(extent) for axis, extent in zip(axes, writer.written, strict=True)
    )
    return (axes[0], axes[1]) if covers else None

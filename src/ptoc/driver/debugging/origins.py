"""Traces an element of an intermediate result back to an element of one of the caller's arrays."""

from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from functools import singledispatch
from typing import Any, Final, TypeAlias

import numpy as np
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import BlockArgument, SSAValue

from ptoc.dialects import pto_tensor as pt
from ptoc.dialects.pto import Access, ViewType
from ptoc.dialects.pto.program import Parameter
from ptoc.dialects.pto_tensor import shape_of
from ptoc.driver.debugging.watching import Array, Event
from ptoc.lowering.probes.sites import Kind, Operand
from ptoc.runtime.arguments import HostArray

Position: TypeAlias = tuple[int | range, ...]
"""An element, or some lines."""
Known: TypeAlias = Mapping[SSAValue, Any]

_MOST_NAMED: Final = 3


def spelled(position: Sequence[int | range]) -> str:
    def part(at: int | range) -> str:
        if isinstance(at, int):
            return str(at)
        return f"{at.start}:{at.stop if at.stop >= 0 else ''}{f':{at.step}' * (at.step != 1)}"

    return f"[{', '.join(map(part, position))}]"


def position_in(array: Array, operand: Operand, index: Sequence[int]) -> Position:
    """What the result's element `index` needs of an operand of an event."""
    whole = {axis % array.ndim for axis in operand.whole_axes if array.ndim}
    padded = (*[0] * array.ndim, *index)[len(index) :]
    return tuple(range(n) if axis in whole else min(padded[axis], n - 1) for axis, n in enumerate(array.shape))


class Origins:
    """`arguments` are those of the run that it hears every event of."""

    def __init__(self, parameters: Sequence[Parameter], arguments: Sequence[Any], has_tensors: bool) -> None:
        self._names, self._has_tensors = [p.name for p in parameters], has_tensors
        self._arrays = [
            (name, x.data) for name, x in zip(self._names, arguments, strict=True) if isinstance(x, HostArray)
        ]
        self._addresses: dict[tuple[object, ...], tuple[int, int, int]] = {}
        """For the tiles of each core, the address and the strides of the window that their elements come from."""

    def follow(self, event: Event) -> None:
        """Call it once the event has been checked, since the result may take the place of an operand."""
        site, core = event.site, event.counters[:2]
        if self._has_tensors or event.result is None:
            return
        found = None
        if site.operands and isinstance(site.operands[0].value.type, ViewType):
            window, (rows, columns) = event.operands[0], event.result.shape
            has_room = all(np.greater_equal(window.shape[-2:], (rows, columns)))
            if window.ndim > 1 and window.size == np.prod(window.shape[-2:]) and has_room:
                found = (window.ctypes.data, window.strides[-2], window.strides[-1])
        elif site.kind is Kind.MAP:
            sources = (self._addresses.get((*core, x.value)) for x in site.operands if x.access is Access.ELEMENT)
            found = next(filter(None, sources), None)
        self._addresses.pop((*core, site.result), None)
        if found is not None:
            self._addresses[*core, site.result] = found

    def notes(self, event: Event, index: Sequence[int]) -> list[str]:
        """For each operand that it can follow, where the elements that make the result's `index` come from."""
        notes: list[str] = []
        pairs = list(zip(event.site.operands, event.operands, strict=True))
        for number, (operand, array) in enumerate(pairs if event.site.kind is not Kind.MOVE else (), 1):
            position = position_in(array, operand, index)
            if self._has_tensors:
                found = self._of_tensor(operand.value, position, event.known)
            else:
                found = self._of_tile(self._addresses.get((*event.counters[:2], operand.value)), position)
            if found is not None:
                notes.append(f"{f'operand {number}' if len(pairs) > 1 else 'the operand'} comes from {found}")
        return notes

    def _of_tensor(self, start: SSAValue, position: Position, known: Known) -> str | None:
        """The nearest few."""
        pending, seen, found = deque([(start, position)]), {start}, dict[str, None]()
        while pending and len(found) < _MOST_NAMED:
            value, position = pending.popleft()
            if len(position) != len(shape_of(value)):
                continue
            if isinstance(value, BlockArgument):
                found[self._names[value.index] + spelled(position) * bool(position)] = None
            for source, at in _sources(value.owner, position, known):
                if source not in seen or isinstance(source, BlockArgument):
                    seen.add(source)
                    pending.append((source, at))
        return ", ".join(found) or None

    def _of_tile(self, window: tuple[int, int, int] | None, position: Position) -> str | None:
        if window is None:
            return None
        address, *strides = window
        ends: list[tuple[str, tuple[int, ...]]] = []
        for end in (0, -1):
            corner = (at if isinstance(at, int) else at[end] for at in position)
            byte = address + sum(at * stride for at, stride in zip(corner, strides, strict=True))
            for name, array in self._arrays:
                if 0 <= (offset := byte - array.ctypes.data) < array.nbytes:
                    ends.append((name, tuple(map(int, np.unravel_index(offset // array.itemsize, array.shape)))))
                    break
        return " to ".join(dict.fromkeys(f"{name}{spelled(index)}" for name, index in ends)) or None


@singledispatch
def _sources(op: object, position: Position, known: Known) -> Iterator[tuple[SSAValue, Position]]:
    return iter(())


@_sources.register
def _broadcast(
    op: pt.ElementwiseOp | pt.CarryOp | pt.BroadcastOp, position: Position, known: Known
) -> Iterator[tuple[SSAValue, Position]]:
    for source in op.operands[:1] if isinstance(op, pt.BroadcastOp) else op.operands:
        yield source, _stretched(position, source)


@_sources.register
def _window(op: pt.LoadOp | pt.SliceOp, position: Position, known: Known) -> Iterator[tuple[SSAValue, Position]]:
    window, located = op.window, list[int | range]()
    for at, *numbers in zip(position, window.offsets, window.steps, strict=True) if window.along is None else ():
        start, step = (each if isinstance(each, int) else int(known[each]) for each in numbers)
        if isinstance(at, int):
            located.append(start + at * step)
        else:
            located.append(range(start + at.start * step, start + at.stop * step, at.step * step or 1))
    if window.along is None:
        yield op.source, tuple(located)


@_sources.register
def _transpose(op: pt.TransposeOp, position: Position, known: Known) -> Iterator[tuple[SSAValue, Position]]:
    yield op.source, tuple(position[op.permutation.index(axis)] for axis in range(len(position)))


@_sources.register
def _reshape(op: pt.ReshapeOp, position: Position, known: Known) -> Iterator[tuple[SSAValue, Position]]:
    old, new = _shape(op.source, known), _shape(op.result, known)
    if [n for n in shape_of(op.source) if n != 1] == [n for n in shape_of(op.result) if n != 1] and (
        DYNAMIC_INDEX not in old or shape_of(op.source).count(DYNAMIC_INDEX) == 1
    ):
        kept = (at for at, n in zip(position, shape_of(op.result), strict=True) if n != 1)
        yield op.source, tuple(0 if n == 1 else next(kept) for n in shape_of(op.source))
    elif all(isinstance(at, int) for at in position) and DYNAMIC_INDEX not in (*old[1:], *new[1:]):
        flat = sum(int(at) * int(np.prod(new[axis + 1 :])) for axis, at in enumerate(position) if isinstance(at, int))
        yield op.source, tuple(map(int, np.unravel_index(flat, (flat + 1, *old[1:])[: len(old)])))


@_sources.register
def _reduce(op: pt.ReduceOp, position: Position, known: Known) -> Iterator[tuple[SSAValue, Position]]:
    rest = position[op.axis + (op.keepdim is not None) :]
    yield op.source, (*position[: op.axis], range(_shape(op.source, known)[op.axis]), *rest)


@_sources.register
def _product(op: pt.MatmulOp, position: Position, known: Known) -> Iterator[tuple[SSAValue, Position]]:
    yield op.lhs, (*_stretched(position, op.lhs)[:-1], range(_shape(op.lhs, known)[-1]))


def _stretched(position: Position, source: SSAValue) -> Position:
    shape = shape_of(source)
    return tuple(0 if n == 1 else at for n, at in zip(shape, position[len(position) - len(shape) :], strict=True))


def _shape(value: SSAValue, known: Known) -> tuple[int, ...]:
    return known[value].shape if value in known else tuple(shape_of(value))

"""Runs a kernel with probes, and hands each op's operands and result to a check."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from xdsl.dialects.builtin import ModuleOp, TensorType
from xdsl.ir import Operation, SSAValue

from ptoc.dialects.locations import error_at, location_of
from ptoc.dialects.pto import Access, ViewType
from ptoc.dialects.pto.hardware import BLOCK_BYTES
from ptoc.driver.build import build
from ptoc.driver.targets import Target
from ptoc.errors import Note
from ptoc.lowering.pipelines import Stage, lower, stage_of
from ptoc.lowering.probes import tensors, tiles
from ptoc.lowering.probes.sites import Kind, Operand, Site, loops_around
from ptoc.runtime.printing import Probe

Array = NDArray[Any]


@dataclass(frozen=True)
class Event:
    """One execution of a site. A reduction's result keeps its axis."""

    site: Site
    counters: tuple[int, ...]
    operands: Sequence[Array]
    """Those of tiles are cut to what the op reads, so that all broadcast to the result, but for their whole axes."""
    result: Array | None
    """The kernel's own memory."""
    known: dict[SSAValue, Any]
    """What the probes last showed of each value."""

    def index_in_result(self, index: Sequence[int]) -> list[int]:
        """Without the axis that a reduction does not really keep."""
        type = None if self.site.result is None else self.site.result.type
        is_dropped = isinstance(type, TensorType) and len(index) > type.get_num_dims()
        return [at for axis, at in enumerate(index) if not (is_dropped and axis in self.site.operands[0].whole_axes)]

    def position_notes(self) -> list[Note]:
        loops = loops_around(self.site.op)
        core, trips = self.counters[: len(self.counters) - len(loops)], self.counters[len(self.counters) - len(loops) :]
        notes = [Note(f"in block {core[0]}{f', on vector core {core[1]}' * core[1]}")] if any(core) else []
        return notes + [
            Note(f"in iteration {trip} of this loop, counting from 0", location_of(loop))
            for loop, trip in zip(loops, trips, strict=True)
        ]


class Sites:
    """Those of a module that holds only what its entry needs. The module is taken over."""

    def __init__(self, module: ModuleOp, entry: str) -> None:
        stage = stage_of(module)
        if stage in (None, Stage.ASCENDC):
            raise error_at(module, f"this IR is {stage or 'loops'}, and has lost the kernel's own ops; use its source")
        self.has_tensors = stage in (Stage.LINALG, Stage.TENSOR)
        self.module, self.entry = lower(module, Stage.TENSOR) if self.has_tensors else module, entry
        self.level = tensors if self.has_tensors else tiles
        self.all = self.level.find_sites(module)

    def copy(self) -> tuple[ModuleOp, dict[Operation, Operation], dict[SSAValue, SSAValue]]:
        """The module again, with what each op and each value has become."""
        values: dict[SSAValue, SSAValue] = {}
        module = self.module.clone(values)
        return module, dict(zip(self.module.walk(), module.walk(), strict=True)), values


class Watch:
    """Tensors are watched on `target`, and tiles on `interp`, where a probe changes nothing about the pipes."""

    def __init__(self, sites: Sites, target: Target) -> None:
        self.sites, (module, ops, values) = sites, sites.copy()
        sites.level.add_probes(sites.all, ops, values)
        self.kernel = build(module, Target(target.name if sites.has_tensors else "interp", target.arch), sites.entry)

    def probe(self, check: Callable[[Event], object]) -> Probe:
        """What listens to one run of `kernel`."""
        known: dict[SSAValue, Any] = {}
        heard: dict[int, list[Sequence[Any]]] = {}

        def listen(number: int, values: Sequence[Any]) -> None:
            site, parts = self.sites.all[number], heard.setdefault(number, [])
            is_operand = 0 < len(parts) <= len(site.before)
            # A window may reach past its array, where the op does not read it.
            is_copied = is_operand and not isinstance(site.before[len(parts) - 1].type, ViewType)
            parts.append([values[0].copy()] if is_copied else values)
            if len(parts) < 1 + len(site.before) + (site.result is not None):
                return
            numbers, *arrays = heard.pop(number)
            split = len(numbers) - len(site.numbers)
            shown = [*numbers[split:], *(array for (array,) in arrays)]
            known.update(zip((*site.numbers, *site.before), shown, strict=False))
            result = None if site.result is None else np.asarray(shown[-1])
            with np.errstate(all="ignore"):
                check(self._event(site, tuple(map(int, numbers[:split])), result, known))
            if site.result is not None and result is not None and self.sites.has_tensors:
                known[site.result] = result.copy()

        return listen

    def _event(self, site: Site, counters: tuple[int, ...], result: Array | None, known: dict[SSAValue, Any]) -> Event:
        operands = [np.asarray(known[x] if x in known else tensors.constant_in(x)) for x, *_ in site.operands]
        if result is None or not operands:
            return Event(site, counters, operands, result, known)
        if self.sites.has_tensors:
            if site.kind is Kind.REDUCTION and result.ndim < operands[0].ndim:
                result = np.expand_dims(result, site.operands[0].whole_axes)
            if site.kind is Kind.MAP:
                operands = [_clipped(x, each, result.shape) for x, each in zip(operands, site.operands, strict=True)]
        elif result.ndim and not isinstance(site.operands[0].value.type, ViewType):
            result = _written_part(site, operands, result)
            pairs = zip(operands, site.operands, strict=True)
            operands = operands if result is None else [_read_part(x, each, result.shape) for x, each in pairs]
        return Event(site, counters, operands, result, known)


def _clipped(array: Array, operand: Operand, shape: tuple[int, ...]) -> Array:
    """Where the extents of tensors differ, the smallest counts."""
    if operand.whole_axes:
        return array.reshape(-1)[(None,) * (len(shape) - 1)] if shape else array
    return array[(..., *map(slice, shape[len(shape) - array.ndim :]))]


def _written_part(site: Site, operands: Sequence[Array], result: Array) -> Array | None:
    """None for a window that does not plainly have the rows and columns of its tile."""
    if site.result is not None and isinstance(site.result.type, ViewType):
        rows, columns = operands[0].shape
        if result.size != np.prod(result.shape[-2:]) or result.ndim < 2:
            return None
        window = result[(0,) * (result.ndim - 2)][:rows, :columns]
        return window if window.shape == (rows, columns) else None
    if site.kind is Kind.PRODUCT:
        return result[: operands[0].shape[0], : operands[1].shape[1]]
    if site.kind is Kind.REDUCTION:
        rows, columns = (1 if axis in site.operands[0].whole_axes else n for axis, n in enumerate(operands[0].shape))
        return result[: rows * bool(operands[0].size), :columns]
    return result


def _read_part(array: Array, operand: Operand, shape: tuple[int, ...]) -> Array:
    """An element that is read from outside a tile's valid region counts as a NaN."""
    if not array.ndim:
        return array
    by_row = operand.access not in (Access.PER_COLUMN, Access.SINGLE)
    by_column = operand.access not in (Access.PER_ROW, Access.SINGLE)
    if operand.access is Access.ROW_BLOCK and array.shape[1] >= (lanes := BLOCK_BYTES // array.itemsize):
        array = array[:, np.arange(shape[1]) % lanes]
    rows, columns = (
        array.shape[axis] if axis in operand.whole_axes else shape[axis] if varies else 1
        for axis, varies in enumerate((by_row, by_column))
    )
    part = array[:rows, :columns]
    missing = (0, rows - part.shape[0]), (0, columns - part.shape[1])
    return part if part.shape == (rows, columns) else np.pad(part.astype(float), missing, constant_values=np.nan)

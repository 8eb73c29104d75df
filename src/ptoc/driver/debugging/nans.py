"""`debug_nans`: a first run on copies that stops at the first op which makes a NaN or an infinity."""

from collections.abc import Sequence
from functools import reduce

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ptoc.dialects.locations import location_of
from ptoc.dialects.pto.program import Parameter
from ptoc.driver.binding import Binding, copy_for
from ptoc.driver.debugging.origins import Origins, position_in, spelled
from ptoc.driver.debugging.watching import Array, Event, Sites, Watch
from ptoc.driver.targets import Target
from ptoc.errors import Note, PtoError
from ptoc.lowering.probes.sites import Kind, Operand
from ptoc.runtime.arguments import HostArray
from ptoc.runtime.printing import held_back


class NanCheck:
    def __init__(self, module: ModuleOp, entry: str, target: Target) -> None:
        self._watch = Watch(Sites(module, entry), target)

    def __call__(self, binding: Binding, blocks: int) -> None:
        kernel, has_tensors = self._watch.kernel, self._watch.sites.has_tensors
        pairs = zip(kernel.parameters, binding.values, strict=True)
        copies = [copy_for(parameter, value) if parameter.written else value for parameter, value in pairs]
        origins = Origins(kernel.parameters, copies, has_tensors)
        finder = _Finder(origins, has_tensors, _has_infinities(kernel.parameters, copies))
        with held_back(self._watch.probe(finder)):
            kernel.run(copies, None if has_tensors else blocks)


class _Finder:
    """If the caller gave no infinity, those that are met are the kernel's own constants, and a NaN from them counts."""

    def __init__(self, origins: Origins, has_tensors: bool, was_given_infinities: bool) -> None:
        self._origins, self._has_tensors, self._was_given_infinities = origins, has_tensors, was_given_infinities
        self._suspicion: PtoError | None = None
        """A fault inside one call, such as `softmax`. It counts only if the call's result is not finite."""

    def __call__(self, event: Event) -> None:
        site, result = event.site, event.result
        if self._suspicion is not None and self._suspicion.location != location_of(site.op):
            self._suspicion = None
        is_read = site.kind is not Kind.MOVE or self._suspicion is not None
        if is_read and result is not None and not np.isfinite(result).all():
            if self._suspicion is None and (index := self._first_fault(event, result)) is not None:
                self._suspicion = self._error(event, result, index)
            if self._suspicion is not None and not site.is_inside_call:
                raise self._suspicion
        self._origins.follow(event)

    def _first_fault(self, event: Event, result: Array) -> tuple[int, ...] | None:
        def everywhere(test: np.ufunc, wanted: bool) -> Array:
            pairs = zip(event.site.operands, event.operands, strict=True)
            return reduce(
                np.logical_and, (_along_whole_axes(test(x) == wanted, each) for each, x in pairs), np.ones((), bool)
            )

        is_new = ~np.isfinite(result) & everywhere(np.isfinite, True)
        if not self._was_given_infinities:
            is_new |= np.isnan(result) & everywhere(np.isnan, False)
        return tuple(map(int, np.unravel_index(is_new.argmax(), is_new.shape))) if is_new.any() else None

    def _error(self, event: Event, result: Array, index: tuple[int, ...]) -> PtoError:
        site, value = event.site, float(result[index])
        what = "a NaN" if np.isnan(value) else "an infinity" if value > 0 else "a negative infinity"
        shown = event.index_in_result(index)
        where = f" at element {spelled(shown)} of its {'result' if self._has_tensors else 'tile'}" * bool(shown)
        operands = " and ".join(
            _described(x, each, index) for each, x in zip(site.operands, event.operands, strict=True)
        )
        notes = [*map(Note, self._origins.notes(event, index)), *event.position_notes()]
        return PtoError(f"'{site.name}' makes {what}{where}, from {operands}", location_of(site.op), notes)


def _along_whole_axes(holds: Array, operand: Operand) -> Array:
    axes = tuple({axis % holds.ndim for axis in operand.whole_axes if holds.ndim})
    return np.asarray(holds.all(axes, keepdims=True))


def _described(array: Array, operand: Operand, index: tuple[int, ...]) -> str:
    position = position_in(array, operand, index)
    part = np.asarray(array[tuple(at if isinstance(at, int) else slice(None) for at in position)])
    return str(part.flat[0]) if part.size == 1 else f"{part.size} values between {part.min()!s} and {part.max()!s}"


def _has_infinities(parameters: Sequence[Parameter], values: Sequence[object]) -> bool:
    given = (
        x.data if isinstance(x, HostArray) else x
        for p, x in zip(parameters, values, strict=True)
        if not p.is_array or p.read
    )
    return any(np.isinf(np.asarray(each)).any() for each in given)

"""A run of kernels with nothing of torch's between them, as one function from tensors to new tensors."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from itertools import accumulate
from typing import TYPE_CHECKING, Any, Final, NamedTuple

import torch
from torch.fx import Node

from ptoc.driver import Target
from ptoc.errors import PtoError
from ptoc.runtime.memory import aligned
from ptoc.torch_backend.descriptions import Call
from ptoc.torch_backend.kernels import Kernel
from ptoc.torch_backend.memory import plan_memory
from ptoc.torch_backend.nodes import example
from ptoc.torch_backend.sites import Place, Site
from ptoc.torch_backend.sizes import Layout, Values, evaluate

if TYPE_CHECKING:
    from ptoc.runtime.cpu.sequence import LaunchSequence

_RECENT_SIZES: Final = 8

_Layout = tuple[tuple[int, ...], tuple[int, ...]]


class Launch(NamedTuple):
    site: Site
    buffers: Sequence[int]
    symbols: Sequence[str]

    def numbers(self, values: Values) -> list[int]:
        return [values[name] for name in self.symbols]


class _Sizes(NamedTuple):
    """What follows from the values of the symbols."""

    values: Values
    inputs: list[_Layout]
    outputs: list[_Layout]
    slots: list[int]
    """Where each starts, and then where the last ends."""
    sequence: LaunchSequence | None


class Segment:
    """Its buffers are numbered: the inputs, the outputs, and then the slots of its temporaries."""

    def __init__(
        self,
        calls: Sequence[Call],
        inputs: Sequence[Node],
        outputs: Sequence[Node],
        names: Sequence[str],
        target: Target,
    ) -> None:
        self._names, self._target, self._count = names, target, len(inputs)
        numbers = {node: number for number, node in enumerate([*inputs, *outputs])}
        layouts = [Layout.of(example(node)) for node in numbers]
        slots = plan_memory(calls, {buffer for call in calls for buffer in call.buffers} - numbers.keys())
        numbers |= {tenant: number for number, slot in enumerate(slots, len(numbers)) for tenant in slot.tenants}
        sites: dict[object, Site] = {}
        self.launches = [
            Launch(
                sites.setdefault(((site := Site(call, target)).kernel, call.windows), site),
                [numbers[buffer] for buffer in call.buffers],
                list(map(str, call.symbols)),
            )
            for call in calls
        ]
        self.observer: Callable[[Kernel, Sequence[Any]], None] | None = None
        """Is shown the arguments of each kernel before it runs."""
        dtypes, self._device = [layout.dtype for layout in layouts], example(outputs[0]).device
        self._input_types, self._output_types = dtypes[: self._count], dtypes[self._count :]
        self._formulas = repr(([layout.formulas for layout in layouts], [slot.bytes for slot in slots]))
        self._sized = lru_cache(_RECENT_SIZES)(self._sizes)

    def run(self, *arguments: Any) -> list[torch.Tensor]:
        """Takes the inputs, and then the values of the symbols."""
        inputs, sizes = arguments[: self._count], self._sized(*arguments[self._count :])
        layouts, dtypes = [(each.shape, each.stride()) for each in inputs], [each.dtype for each in inputs]
        if layouts != sizes.inputs or dtypes != self._input_types:
            inputs = list(map(_conforming, inputs, sizes.inputs, self._input_types))
        outputs = [
            torch.empty_strided(*layout, dtype=dtype, device=self._device)
            for layout, dtype in zip(sizes.outputs, self._output_types, strict=True)
        ]
        tensors, sequence, (*starts, end) = [*inputs, *outputs], sizes.sequence, sizes.slots
        arena = torch.empty(end + (sequence.workspace_bytes if sequence else 0), dtype=torch.uint8, device=self._device)
        if sequence and self.observer is None:
            first = arena.data_ptr()
            sequence.run([*map(torch.Tensor.data_ptr, tensors), *[first + start for start in starts]], first + end)
        else:
            places = [
                Place(each.untyped_storage(), int(each.storage_offset()) * each.element_size()) for each in tensors
            ]
            self._run_each(sizes.values, [*places, *(Place(arena.untyped_storage(), start) for start in starts)])
        return outputs

    def _run_each(self, values: Values, places: Sequence[Place]) -> None:
        for launch in self.launches:
            site, numbers = launch.site, launch.numbers(values)
            arguments = site.arguments(numbers, [places[number] for number in launch.buffers])
            if self.observer is not None:
                self.observer(site.kernel, arguments)
            site.kernel.built(site.own(numbers), self._target).run(arguments)

    def _sizes(self, *numbers: int) -> _Sizes:
        values = dict(zip(self._names, numbers, strict=True))
        layouts, slots = evaluate(self._formulas, values)
        starts = list(accumulate(map(aligned, slots), initial=0))
        sequence = self._sequence_of(values) if self._target.name == self._device.type == "cpu" else None
        return _Sizes(values, layouts[: self._count], layouts[self._count :], starts, sequence)

    def _sequence_of(self, values: Values) -> LaunchSequence:
        return self._sequencer([launch.site.relocatable(*launch.numbers(values)) for launch in self.launches])

    @cached_property
    def _sequencer(self) -> Callable[[Any], LaunchSequence]:
        from ptoc.runtime.cpu.sequence import LaunchSequence, buffer_table  # loads LLVM

        return partial(LaunchSequence, buffers=buffer_table([launch.buffers for launch in self.launches]))


def _conforming(tensor: torch.Tensor, layout: _Layout, dtype: torch.dtype) -> torch.Tensor:
    """An op that runs in torch, or a hook on a saved tensor, may not give the strides or the type that were traced."""
    (sizes, strides), tensor = layout, tensor.to(dtype)
    if tensor.shape != sizes:
        raise PtoError(f"an op gave the shape {list(tensor.shape)}, but its fake implementation gives {list(sizes)}")
    axes = zip(sizes, strides, tensor.stride(), strict=True)
    if 0 in sizes or all(size == 1 or wanted == found for size, wanted, found in axes):
        return tensor
    distinct = tuple(slice(None if stride else 1) for stride in strides)
    copy = tensor.new_empty_strided(sizes, strides)
    copy[distinct] = tensor[distinct]
    return copy

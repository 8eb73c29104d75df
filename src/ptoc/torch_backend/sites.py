"""A kernel, and the layouts of its arrays. Layers that are alike share their sites, and differ only in buffers."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, Final, NamedTuple, cast

import torch

from ptoc.driver import Target
from ptoc.driver.binding import Binding
from ptoc.torch_backend.descriptions import Call
from ptoc.torch_backend.kernels import Kernel
from ptoc.torch_backend.sizes import evaluate, numbered

if TYPE_CHECKING:
    from ptoc.runtime.cpu.sequence import Region, RelocatableLaunch

_RECENT_SIZES: Final = 1024
"""For how many sets of sizes a launch's few words are kept. Each text that a model writes meets the same ones."""


class Place(NamedTuple):
    """Where a buffer starts."""

    storage: torch.UntypedStorage
    offset: int


class Site:
    """Its methods take the values of the call's symbols."""

    def __init__(self, call: Call, target: Target) -> None:
        description = call.description
        self.kernel, self._target, self._windows = Kernel.of(description), target, call.windows
        self._dtypes = [parameter.dtype for parameter in (*description.inputs, *description.outputs)]
        self.relocatable = lru_cache(_RECENT_SIZES)(self._relocatable)

    def own(self, numbers: Sequence[int]) -> Sequence[int]:
        """Those that the kernel itself takes."""
        return numbers[: self.kernel.description.symbols]

    def arguments(self, numbers: Sequence[int], places: Sequence[Place]) -> list[Any]:
        arrays = zip(self._evaluated(numbers), self._dtypes, places, strict=True)
        tensors = [
            torch.empty(0, dtype=dtype, device=storage.device).set_(
                storage, (start + offset) // dtype.itemsize if all(sizes) else 0, sizes, strides
            )
            for (sizes, strides, offset), dtype, (storage, start) in arrays
        ]
        return [*tensors, *self.own(numbers)]

    def _evaluated(self, numbers: Sequence[int]) -> list[tuple[Sequence[int], Sequence[int], int]]:
        return evaluate(self._windows, numbered(numbers))

    def _relocatable(self, *numbers: int) -> RelocatableLaunch:
        from ptoc.runtime.cpu import NativeExecutor  # loads LLVM, which other targets do without
        from ptoc.runtime.cpu.sequence import Region, RelocatableLaunch

        kernel, arrays = self.kernel.built(self.own(numbers), self._target), list[_Array]()
        for (sizes, strides, offset), dtype in zip(self._evaluated(numbers), self._dtypes, strict=True):
            count = 1 + sum((n - 1) * stride for n, stride in zip(sizes, strides, strict=True)) if all(sizes) else 0
            arrays.append(_Array(sizes, strides, Region(offset, count, count * dtype.itemsize)))
        flat = Binding([*arrays, *self.own(numbers)]).flat_arguments(kernel.interface)
        executor, program = cast(NativeExecutor, kernel.executor), kernel.interface.program
        return RelocatableLaunch(
            executor, program.stages, flat, executor.suitable_blocks(flat, program.useful_blocks(flat))
        )


class _Array(NamedTuple):
    """As much of an `Array` as a kernel's flat arguments are made from."""

    shape: Sequence[int]
    strides: Sequence[int]
    region: Region

    def span(self) -> Region:
        return self.region

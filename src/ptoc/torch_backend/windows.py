"""The memory that a tensor covers, as the array that a kernel is given for it."""

from dataclasses import dataclass, field

import torch
from torch.fx import Node

from ptoc.driver import Target
from ptoc.frontend.language.constants import element_type
from ptoc.runtime.arguments import DeviceArray
from ptoc.torch_backend.aten import DATA_TYPES
from ptoc.torch_backend.nodes import base_of, example
from ptoc.torch_backend.sizes import Layout, Size, hint_of, size_of


@dataclass(frozen=True)
class Window:
    """Its axes are in the order of memory, and none is repeated. So a transposed weight is read where it lies."""

    layout: Layout
    offset: Size
    """In bytes, from the first element of its base."""
    order: tuple[int, ...]
    """For each axis of the tensor, that of the array."""
    shape: tuple[Size, ...]
    """Of the tensor."""
    hints: tuple[tuple[int, ...], ...] = field(compare=False)
    """The array's sizes and strides in the traced call."""

    @staticmethod
    def of(node: Node) -> "Window":
        tensor, base = example(node), example(base_of(node))
        own = zip(tensor.shape, tensor.stride(), strict=True)
        axes = [
            (1, 1) if size_of(size) == 1 or (size_of(n) == 0 and size_of(size) != 0) else (size, n) for size, n in own
        ]
        long = [at for at, (size, _) in enumerate(axes) if size_of(size) != 1]
        moves = dict(zip(sorted(long, key=lambda at: -hint_of(axes[at][1])), long, strict=True))
        order = tuple(moves.get(at, at) for at in range(len(axes)))
        sizes, strides = ([axes[order.index(at)][part] for at in range(len(axes))] for part in range(2))
        first, start = (each.storage_offset() * each.element_size() for each in (tensor, base))
        return Window(
            Layout(tensor.dtype, tuple(map(size_of, sizes)), tuple(map(size_of, strides))),
            size_of(first - start),
            order,
            tuple(map(size_of, tensor.shape)),
            (tuple(map(hint_of, sizes)), tuple(map(hint_of, strides))),
        )

    @property
    def suits_chip(self) -> bool:
        """Whether a chip's copies can express its strides."""
        dtype, (sizes, strides) = self.layout.dtype, self.hints
        stand_in = torch.empty_strided(sizes, strides, dtype=dtype, device="meta")
        return Target("sim").can_address(DeviceArray(stand_in, element_type(DATA_TYPES[dtype])))

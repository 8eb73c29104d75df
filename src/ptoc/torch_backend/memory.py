"""Gives the tensors that only kernels see a place in one allocation, and reuses it once they are dead."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field
from typing import Any

from torch.fx import Node

from ptoc.torch_backend.descriptions import Call
from ptoc.torch_backend.nodes import example
from ptoc.torch_backend.sizes import Formula, Size, hint_of, size_of


@dataclass(eq=False)
class Slot:
    hint: int = 0
    """Its bytes in the traced call."""
    tenants: list[Node] = field(default_factory=list[Node])

    @property
    def bytes(self) -> Formula:
        needs = {repr(Formula.of(_bytes(tenant, size_of))) for tenant in self.tenants}
        return Formula(f"max(0, {', '.join(sorted(needs))})")


def plan_memory(calls: Sequence[Call], temporaries: Set[Node]) -> list[Slot]:
    last_use = {buffer: at for at, call in enumerate(calls) for buffer in call.buffers}
    slot_of: dict[Node, Slot] = {}
    free: list[Slot] = []
    for at, call in enumerate(calls):
        used = [buffer for buffer in dict.fromkeys(call.buffers) if buffer in temporaries]
        for buffer in used:
            if buffer not in slot_of:
                need = _bytes(buffer, hint_of)
                slot = min(free, key=lambda slot, need=need: (slot.hint < need, abs(slot.hint - need)), default=Slot())
                free, slot_of[buffer] = [other for other in free if other is not slot], slot
                slot.hint = max(slot.hint, need)
                slot.tenants.append(buffer)
        free += [slot_of[buffer] for buffer in used if last_use[buffer] == at]
    return list(dict.fromkeys(slot_of.values()))


def _bytes(buffer: Node, number: Callable[[Any], Size]) -> Size:
    tensor = example(buffer)
    axes = zip(map(number, tensor.shape), map(number, tensor.stride()), strict=True)
    return (1 + sum((size - 1) * stride for size, stride in axes)) * tensor.element_size()

"""The ops that a kernel can hold."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, Final, TypeVar

import torch

aten: Any = torch.ops.aten
prims: Any = torch.ops.prims

_SHORT_NAMES: Final = {
    "scaled_dot_product_flash_attention_for_cpu": "attention",
    "scaled_dot_product_flash_attention_for_cpu_backward": "attention_backward",
}

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Kind(Enum):
    """What fusion needs to know of an op."""

    PLAIN = auto()
    COPY = auto()
    """It computes nothing, so a product can read through it."""
    PRODUCT = auto()
    """It reads each element of its operands many times."""
    SOFTMAX = auto()
    """Between two products it makes attention, whose scores tiling can keep out of memory."""
    CHECKED = auto()
    """It takes indices from data, and so can fail at its line."""


@dataclass(frozen=True)
class Lowering:
    name: str
    trace: Callable[..., Any]
    """Takes the op's first `Result`, and then its arguments. What it returns is converted and broadcast to fit."""
    kind: Kind
    accepts: Callable[..., bool] | None
    """Takes the same, but with fake tensors."""


LOWERINGS: Final[dict[Any, Lowering]] = {}


def lowers(
    *ops: Any, kind: Kind = Kind.PLAIN, when: Callable[..., bool] | None = None
) -> Callable[[_Function], _Function]:
    """Declares what `ops` compute. An op with no overload named stands for all that write to no argument."""

    def declare(function: _Function) -> _Function:
        for op in ops:
            overloads = [getattr(op, name) for name in op.overloads()] if hasattr(op, "overloads") else [op]
            pure = (overload for overload in overloads if not overload._schema.is_mutable)
            for overload in pure:
                name: str = overload.overloadpacket.__name__.strip("_")
                LOWERINGS[overload] = Lowering(_SHORT_NAMES.get(name, name), function, kind, when)
        return function

    return declare

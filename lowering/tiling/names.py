"""Names for the values that tiling makes. Emitted source uses them."""

from collections.abc import Callable
from typing import Final

from ptoc.dialects import building
from ptoc.dialects.elements.primitives import Conversion
from ptoc.dialects.elements.types import BOOL
from ptoc.lowering.tiling.graph import Map, Ramp, Reduce, TileNode
from ptoc.lowering.tiling.kernels import Kernel
from ptoc.lowering.tiling.source import GlobalBuffer

_RESULTS: Final = {"add": "sum", "sub": "difference", "mul": "product", "div": "quotient", "identity": "spread"}


def named(value: building.Index, name: str) -> building.Index:
    if not isinstance(value, int) and value.name_hint is None:
        value.name_hint = name
    return value


def tile_names(kernel: Kernel, name_of: Callable[[GlobalBuffer], str | None]) -> dict[TileNode, str]:
    """After the user's variable if there is one, else after the memory that a tile is a copy of, or its function."""
    names = {node: _after_function(node) for node in kernel.nodes}
    names |= {write.value: f"{name_of(write.access.buffer)}_tile" for write in kernel.writes}
    names |= {read: f"{name_of(read.access.buffer)}_tile" for read in kernel.reads}
    # An op may become several nodes, of which the last is its result.
    for op, node in {node.op: node for node in kernel.nodes}.items():
        if op.results and (hint := op.results[0].name_hint) is not None:
            names[node] = hint
    return names


def _after_function(node: TileNode) -> str:
    if not isinstance(node, Map | Reduce):
        return "positions" if isinstance(node, Ramp) else "tile"
    if isinstance(node.function, Conversion):
        return f"as_{node.type}"
    name = node.function.name
    return "mask" if node.type is BOOL else _RESULTS.get(name, f"{name}_tile")

"""The memories and pipes of each chip's cores, and the sizes that all chips share. `chips` adds the instructions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import permutations
from typing import Final

from xdsl.ir import Operation

from ptoc.dialects.pto.arch import Arch, arch_of
from ptoc.dialects.pto.attributes import KernelKind, Pipe

BLOCK_BYTES: Final = 32
"""The unit in which a chip aligns and moves tile memory."""
REPEAT_BYTES: Final = 8 * BLOCK_BYTES
"""What a vector instruction works on at once."""
MAX_REPEATS: Final = 255
"""In one vector instruction."""
MAX_MERGED_RECORDS: Final = 4095
"""In each list of one merge."""
MAX_COPY_ROWS: Final = 4095
"""Of the tile of one load or store."""
MAX_COPY_GAP_BYTES: Final = (1 << 32) - 1
"""From the end of one row to the start of the next, in global memory. The gap cannot be negative."""
MAX_BLOCKS: Final = 65535
"""In one launch."""


class Space(StrEnum):
    """An address space: global memory, or one of the memories inside a core."""

    GM = "gm"
    VEC = "vec"
    MAT = "mat"
    LEFT = "left"
    RIGHT = "right"
    ACC = "acc"
    BIAS = "bias"
    SCALING = "scaling"


@dataclass(frozen=True)
class Memory:
    """A memory that holds tiles. Its addresses start at 0, and count bytes."""

    name: str
    """What messages call it."""
    size: int
    budget: int
    """Where all that ptoc places has to end. The rest belongs to the vendor's library and compiler."""
    alignment: int = BLOCK_BYTES


@dataclass(frozen=True, eq=False)
class Core:
    """One kind of core."""

    count: int
    """How many the largest part has; a device is asked for its own count."""
    memories: Mapping[Space, Memory]
    pipes: tuple[Pipe, ...]
    routes: Mapping[tuple[Space, Space], Pipe]
    """The pipe that runs a tile op, by the spaces of its first source and of its destination."""
    in_order: frozenset[Pipe]
    """The pipes that finish an op before they start the next, and so need no barrier."""
    events: frozenset[tuple[Pipe, Pipe]]
    """The pairs of pipes, source and target, that flags connect."""
    event_ids: int = 6
    """How many ids of each pair a kernel may use. The higher ones belong to the vendor's library."""

    @property
    def copy_pipes(self) -> set[Pipe]:
        """The pipes that move data from one space to another."""
        return {pipe for (source, target), pipe in self.routes.items() if source != target}


_VECTOR_PIPES = (Pipe.MTE2, Pipe.V, Pipe.MTE3, Pipe.S)
_A3_VECTOR = Core(
    count=48,
    memories={Space.VEC: Memory("tile memory", size=192 << 10, budget=184 << 10)},
    pipes=_VECTOR_PIPES,
    routes={(Space.GM, Space.VEC): Pipe.MTE2, (Space.VEC, Space.VEC): Pipe.V, (Space.VEC, Space.GM): Pipe.MTE3},
    in_order=frozenset([Pipe.S]),
    events=frozenset(permutations(_VECTOR_PIPES, 2)),
)
_A5_VECTOR = replace(
    _A3_VECTOR,
    count=72,
    memories={Space.VEC: Memory("tile memory", size=256 << 10, budget=248 << 10)},
    in_order=frozenset([Pipe.S, Pipe.V]),
)

_A3_CORES = {KernelKind.VECTOR: _A3_VECTOR}
CORES: Final[Mapping[Arch, Mapping[KernelKind, Core]]] = {
    Arch.A2: _A3_CORES,
    Arch.A3: _A3_CORES,
    Arch.A5: {KernelKind.VECTOR: _A5_VECTOR},
}


def core_of(op: Operation) -> Core:
    """The core that runs `op`, or the function that `op` is."""
    return CORES[arch_of(op)][KernelKind.VECTOR]


def tile_spaces() -> dict[Space, int]:
    """The spaces in which some chip holds tiles, and the most bytes that any chip has in each."""
    sizes: dict[Space, int] = {}
    for core in _all_cores():
        for space, memory in core.memories.items():
            sizes[space] = max(sizes.get(space, 0), memory.size)
    return sizes


def pipe_between(source: Space, target: Space) -> Pipe | None:
    """A route has the same pipe on every core that has it. None if no core has."""
    return next((core.routes[source, target] for core in _all_cores() if (source, target) in core.routes), None)


def _all_cores() -> Iterator[Core]:
    return (core for cores in CORES.values() for core in cores.values())

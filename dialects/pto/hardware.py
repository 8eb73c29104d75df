"""The memories and pipes of each chip's cores, and the sizes that all chips share. `chips` adds the instructions."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from itertools import permutations
from typing import Final

from xdsl.ir import Operation

from ptoc.dialects.pto.arch import Arch, arch_of
from ptoc.dialects.pto.attributes import KernelKind, KernelKindAttr, Pipe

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
BOX_ROWS: Final = 16
"""The lines of one block each that make up a box of a cube tile."""
MAX_MATMUL_EXTENT: Final = 4095
"""Each of m, k and n."""
MAX_BOXING_STRIDE: Final = 65535
"""In elements, between the lines of a window that one copy puts into boxes."""
MAX_BLOCKS: Final = 65535
"""In one launch."""
VECTOR_CORES: Final = 2
"""Beside the cube core, in each group."""
SIGNAL_IDS: Final = 16
"""The flags between cores."""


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
    """The pipe that runs a copy or a vector op, by the spaces of its first source and of its destination."""
    in_order: frozenset[Pipe]
    """The pipes that finish an op before they start the next, and so need no barrier."""
    events: frozenset[tuple[Pipe, Pipe]]
    """The pairs of pipes, source and target, that flags connect."""
    event_ids: int = 6
    """How many ids of each pair a kernel may use. The higher ones belong to the vendor's library."""
    waits_by_pipe: bool = False
    """Whether a wait for another core holds up only the pipe that it names."""

    def stalled_by_wait(self, pipe: Pipe) -> Pipe:
        """The pipe that a wait for another core holds up. The scalar pipe holds up all that is issued later."""
        return pipe if self.waits_by_pipe else Pipe.S

    @property
    def spaces(self) -> set[Space]:
        """Those that it has, and those of other cores that it can write."""
        return {Space.GM, *self.memories, *(target for _, target in self.routes)}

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
    routes={**_A3_VECTOR.routes, (Space.VEC, Space.MAT): Pipe.MTE3},
    in_order=frozenset([Pipe.S, Pipe.V]),
    waits_by_pipe=True,
)


def _cube_memories(acc: int, bias: int, scaling: int) -> dict[Space, Memory]:
    """Given sizes in KiB."""
    table = {
        Space.MAT: (512, 32),
        Space.LEFT: (64, 512),
        Space.RIGHT: (64, 512),
        Space.ACC: (acc, 1024),
        Space.BIAS: (bias, 64),
        Space.SCALING: (scaling, 128),
    }
    return {space: Memory(f"{space} memory", size << 10, size << 10, step) for space, (size, step) in table.items()}


_CUBE_ROUTES = {
    (Space.GM, Space.MAT): Pipe.MTE2,
    (Space.MAT, Space.LEFT): Pipe.MTE1,
    (Space.MAT, Space.RIGHT): Pipe.MTE1,
    (Space.MAT, Space.BIAS): Pipe.MTE1,
    (Space.MAT, Space.SCALING): Pipe.FIX,
    (Space.ACC, Space.MAT): Pipe.FIX,
    (Space.ACC, Space.GM): Pipe.FIX,
}
_CUBE_EVENTS = (
    *((Pipe.MTE2, pipe) for pipe in (Pipe.MTE1, Pipe.M, Pipe.FIX, Pipe.MTE3)),
    *((Pipe.MTE1, pipe) for pipe in (Pipe.M, Pipe.FIX, Pipe.MTE3)),
    (Pipe.M, Pipe.FIX),
)
_A3_CUBE = Core(
    count=24,
    memories=_cube_memories(acc=128, bias=1, scaling=2),
    pipes=(Pipe.MTE2, Pipe.MTE1, Pipe.M, Pipe.FIX, Pipe.MTE3, Pipe.S),
    routes={**_CUBE_ROUTES, (Space.MAT, Space.GM): Pipe.MTE3},
    in_order=frozenset([Pipe.S]),
    events=frozenset(event for pair in _CUBE_EVENTS for event in permutations(pair, 2)),
)
_A5_CUBE = replace(
    _A3_CUBE,
    count=36,
    memories=_cube_memories(acc=256, bias=4, scaling=4),
    routes={**_CUBE_ROUTES, (Space.ACC, Space.VEC): Pipe.FIX},
    waits_by_pipe=True,
)

_A3_CORES = {KernelKind.VECTOR: _A3_VECTOR, KernelKind.CUBE: _A3_CUBE}
CORES: Final[Mapping[Arch, Mapping[KernelKind, Core]]] = {
    Arch.A2: _A3_CORES,
    Arch.A3: _A3_CORES,
    Arch.A5: {KernelKind.VECTOR: _A5_VECTOR, KernelKind.CUBE: _A5_CUBE},
}


def stated_kind(op: Operation) -> KernelKind | None:
    """The `pto.kernel_kind` of `op`, or of the nearest op around it that has one."""
    kind, parent = op.attributes.get(KernelKindAttr.name), op.parent_op()
    return kind.data if isinstance(kind, KernelKindAttr) else parent and stated_kind(parent)


def core_of(op: Operation) -> Core:
    """The core that runs `op`, or the function that `op` is."""
    return CORES[arch_of(op)][stated_kind(op) or KernelKind.VECTOR]


def memory_of(op: Operation, space: Space) -> Memory:
    """On the chip that runs `op`, whichever of its cores has it."""
    return next(core.memories[space] for core in CORES[arch_of(op)].values() if space in core.memories)


def has_direct_rings(arch: Arch) -> bool:
    """Whether the cores of a group can write each other's memory. If not, their queues go through global memory."""
    return (Space.ACC, Space.VEC) in CORES[arch][KernelKind.CUBE].routes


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

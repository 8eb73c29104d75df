"""How large a kernel's tiles may be."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import accumulate
from typing import Final, TypeVar

from ptoc.dialects.elements import Apply, ElementType, Function, applied, expand, ordered
from ptoc.dialects.elements.primitives import Convert
from ptoc.dialects.pto import BLOCK_BYTES
from ptoc.dialects.pto.chips import Chip
from ptoc.dialects.pto.hardware import REPEAT_BYTES, Space
from ptoc.lowering.tiling.axes import Orientation
from ptoc.lowering.tiling.graph import Map, Ramp, Read, Reduce, Scalar, Scan, TileNode
from ptoc.lowering.tiling.kernels import Kernel
from ptoc.lowering.tiling.machines import Machine

LANES: Final = REPEAT_BYTES // 4
"""Columns are cut in multiples of this, a chip's vector of f32."""

_MOST_ROWS: Final = 2048
_RESERVE: Final = 2048
_STRIP_SCRATCH: Final = 12 << 10
"""Enough for any op to work in strips."""
_SEQUENCE_SCRATCH: Final = 12
"""Bytes for each element, of a primitive that takes a chip several instructions."""
_MOST_SCRATCH: Final = 28
_SORT_SCRATCH: Final = 48
"""Bytes for each element of the one row that is being sorted, at its longest."""
_STREAMED_ELEMENTS: Final = 1 << 16
_CACHED_ELEMENTS: Final = 1 << 13

_T = TypeVar("_T", bound=Hashable)
_Form = tuple[bool, bool]
"""Whether a tile has several rows, and whether several columns."""


@dataclass(frozen=True)
class Capacity:
    """A tile of r rows and c columns fits if `per_element * r * c + per_column * c + per_row * r <= room`."""

    room: float
    per_element: float = 1
    per_column: float = 0
    per_row: float = 0
    column_unit: int = 1
    most_rows: int = 1 << 30

    def widest(self, rows: int) -> int:
        columns = (self.room - self.per_row * rows) / max(self.per_element * rows + self.per_column, 1)
        unit = LANES if columns >= LANES else 8
        return max(int(columns // unit), 1) * unit

    def tallest(self, columns: int) -> int:
        columns = -(-columns // self.column_unit) * self.column_unit
        rows = (self.room - self.per_column * columns) / max(self.per_element * columns + self.per_row, 1)
        return min(max(int(rows), 1), self.most_rows)


def capacity_of(kernel: Kernel, orientation: Orientation, machine: Machine, *, tight: bool = False) -> Capacity:
    """On a chip, copies have two buffers and ops all their scratch. A `tight` tile does without both."""
    if machine.chip is None:
        # Elementwise tiles become one loop and take no memory. Those that a reduction reads twice should stay in cache.
        return Capacity(_CACHED_ELEMENTS if kernel.inner else _STREAMED_ELEMENTS)
    memory = _MemoryNeeds(kernel, orientation, machine.chip)
    needs = memory.tight() if tight else memory.generous()
    per_row = needs[True, False]
    budget = machine.chip.vector_core.memories[Space.VEC].budget
    room = budget - _RESERVE - _STRIP_SCRATCH * tight - needs[False, False] - 8 * per_row
    room -= _SORT_SCRATCH * machine.sorted * bool(kernel.sorts)
    return Capacity(room, needs[True, True], needs[False, True], per_row, kernel.column_unit, _MOST_ROWS)


class _MemoryNeeds:
    """The bytes that a kernel needs for each element of a tile of each form."""

    def __init__(self, kernel: Kernel, orientation: Orientation, chip: Chip) -> None:
        self._orientation, self._chip = orientation, chip
        self._nodes = nodes = [node for node in kernel.nodes if not isinstance(node, Scalar)]
        self._written = {node for write in kernel.writes for node in (write.value, *write.located_by)}
        self._kept = {x for node in nodes for x in node.operands if x.axes < node.axes and not isinstance(x, Scalar)}
        """What is broadcast may stay for a whole loop."""
        self._reloads_kept = len(orientation.outer) > 1

    def generous(self) -> dict[_Form, float]:
        needs = defaultdict[_Form, float](float)
        copied = {node for node in self._nodes if isinstance(node, Read)} | self._written
        for node in self._nodes:
            is_doubled = node in copied and (self._reloads_kept or self._form(node)[0] or node not in self._kept)
            buffers = 2 if is_doubled else node in copied or node in self._kept
            needs[self._form(node)] += self._size(node) * (buffers + 2 * isinstance(node, Ramp))
        lasting = copied | self._kept
        for form in list(needs):
            live = _live_bytes(self._nodes, self._sizer(lambda x, f=form: self._form(x) == f and x not in lasting))
            needs[form] += max(size + self._scratch(node, form) for size, node in zip(live, self._nodes, strict=True))
        return needs

    def tight(self) -> dict[_Form, float]:
        """Tiles of different sizes are counted apart, since they may leave gaps that suit neither."""
        needs = defaultdict[_Form, float](float)
        loads_first = sorted(self._nodes, key=lambda node: not isinstance(node, Read) or bool(node.operands))
        for node in self._nodes:
            needs[self._form(node)] += self._size(node) * ((node in self._kept) + 2 * isinstance(node, Ramp))
        for kind in {(self._form(node), self._size(node)) for node in self._nodes}:
            size = self._sizer(lambda x, k=kind: (self._form(x), self._size(x)) == k and x not in self._kept)
            needs[kind[0]] += max(_live_bytes(loads_first, size, outliving=self._written))
        return needs

    def _form(self, node: TileNode) -> _Form:
        return not node.axes.isdisjoint(self._orientation.rows), not node.axes.isdisjoint(self._orientation.columns)

    def _size(self, node: TileNode) -> float:
        # A value of a column takes a whole block once it is broadcast.
        return node.type.size if self._form(node)[1] else BLOCK_BYTES

    def _sizer(self, counts: Callable[[TileNode], bool]) -> Callable[[TileNode], float]:
        return lambda node: self._size(node) if counts(node) else 0

    def _scratch(self, node: TileNode, form: _Form) -> float:
        """What the op of `node` needs in tiles of `form` while it runs."""
        if isinstance(node, Reduce) and self._form(node.operands[0]) == form:
            size = node.type.size / 2
        elif isinstance(node, Scan) and self._form(node) == form:
            size = 5 * max(node.type.size, 4)
        elif isinstance(node, Map) and self._form(node) == form:
            size = _expansion_bytes(node.function, node.operands[-1].type, self._chip)
        else:
            return 0
        return size if form[1] else size * BLOCK_BYTES / 4


@cache
def _expansion_bytes(function: Function, element: ElementType, chip: Chip) -> float:
    """An estimate from the function's formula. An op that turns out to need more works in strips."""

    def is_native(node: Apply) -> bool:
        if isinstance(node.function, Convert):
            return bool(chip.casts(node.element, node.type))
        return chip.has(node.function, node.element)

    root = expand(applied(function, element), is_native)
    steps = [node for node in ordered(root) if isinstance(node, Apply)]
    live = _live_bytes(steps, lambda node: 0 if node is root else node.type.bits / 8)
    needs = (size + _SEQUENCE_SCRATCH * (not is_native(node)) for size, node in zip(live, steps, strict=True))
    return min(max(needs, default=0), _MOST_SCRATCH)


def _live_bytes(order: Sequence[_T], size: Callable[[_T], float], outliving: Iterable[_T] = ()) -> list[float]:
    """At each node of `order`, the size of it and of the earlier ones that are still needed."""
    last_use = {x: time for time, node in enumerate(order) for x in (node, *getattr(node, "operands", ()))}
    last_use |= dict.fromkeys(outliving, len(order) - 1)
    changes = [0.0] * (len(order) + 1)
    for time, node in enumerate(order):
        changes[time] += size(node)
        changes[last_use[node] + 1] -= size(node)
    return list(accumulate(changes[:-1]))

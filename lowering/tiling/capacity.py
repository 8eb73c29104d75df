"""How large a kernel's tiles may be."""

from collections import Counter as Tally
from dataclasses import dataclass
from typing import Final

from ptoc.dialects.pto import BLOCK_BYTES, Arch
from ptoc.lowering.tiling.axes import Orientation
from ptoc.lowering.tiling.graph import Fold, Map, Node, Ramp, Read, Scalar
from ptoc.lowering.tiling.kernels import Kernel
from ptoc.lowering.tiling.machines import Machine

LANES: Final = 64
"""Columns are cut in multiples of this, a chip's vector of f32."""

_MOST_ROWS: Final = 2048
_RESERVE: Final = 2048
_STREAMED_ELEMENTS: Final = 1 << 16
_CACHED_ELEMENTS: Final = 1 << 13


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


def capacity_of(kernel: Kernel, orientation: Orientation, machine: Machine) -> Capacity:
    if machine.arch is None:
        # Elementwise tiles become one loop and take no memory. Those that a fold goes over twice should stay in cache.
        return Capacity(max(_CACHED_ELEMENTS, machine.folded) if kernel.inner else _STREAMED_ELEMENTS)
    return _on_chip(kernel, orientation, machine.arch)


def _on_chip(kernel: Kernel, orientation: Orientation, arch: Arch) -> Capacity:
    """Two buffers for each tile that is copied, and the peak of the others, with the scratch of the op at the peak."""

    def form(node: Node) -> tuple[bool, bool]:
        return not node.axes.isdisjoint(orientation.rows), not node.axes.isdisjoint(orientation.columns)

    def size(node: Node) -> float:
        # A value of a column takes a whole block once it is broadcast.
        return node.type.size if form(node)[1] else BLOCK_BYTES

    nodes = [node for node in kernel.nodes if not isinstance(node, Scalar)]
    copied = {*kernel.reads, *(write.value for write in kernel.writes)}
    # What is broadcast may be kept for a whole loop.
    pinned = {x for node in nodes for x in node.operands if x.axes < node.axes and not isinstance(x, Scalar)} - copied
    fixed: dict[tuple[bool, bool], float] = Tally()
    for node in nodes:
        fixed[form(node)] += size(node) * (2 * (node in copied) + (node in pinned) + 2 * isinstance(node, Ramp))

    uses = Tally(x for node in nodes for x in set(node.operands))
    temporary = set(nodes) - copied - pinned
    live: dict[tuple[bool, bool], float] = Tally()
    peak: dict[tuple[bool, bool], float] = Tally()
    for node in nodes:
        live[form(node)] += size(node) * (node in temporary)
        widest = node.operands[0] if isinstance(node, Fold) else node
        scratch = _scratch(node, arch) * (1 if form(widest)[1] else BLOCK_BYTES / 4)
        peak[form(node)] = max(peak[form(node)], live[form(node)])
        peak[form(widest)] = max(peak[form(widest)], live[form(widest)] + scratch)
        for x in set(node.operands):
            uses[x] -= 1
            live[form(x)] -= size(x) * (x in temporary and not uses[x])

    full, row, column, single = (
        fixed[f] + peak[f] for f in ((True, True), (False, True), (True, False), (False, False))
    )
    room = _budget(arch) - _RESERVE - single - 8 * column
    return Capacity(room, full, row, column, BLOCK_BYTES, _MOST_ROWS)


def _budget(arch: Arch) -> int:
    return (248 if arch is Arch.A5 else 184) * 1024


def _scratch(node: Node, arch: Arch) -> float:
    if isinstance(node, Fold):
        return node.type.size
    return 0 if isinstance(node, Read) or not isinstance(node, Map) else 8 if node.function.is_primitive else 24

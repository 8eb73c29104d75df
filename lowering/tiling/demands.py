"""What a kernel asks of a chip's vector core: memory for its tiles, and time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Final

from ptoc.dialects.elements.arithmetic import Identity
from ptoc.dialects.elements.primitives import Conversion
from ptoc.dialects.elements.types import BOOL, F32
from ptoc.dialects.pto import BLOCK_BYTES, Access
from ptoc.dialects.pto.chips import Chip
from ptoc.dialects.pto.hardware import REPEAT_BYTES, Space
from ptoc.lowering.tiling.axes import Orientation
from ptoc.lowering.tiling.capacity import Capacity
from ptoc.lowering.tiling.expansions import Expansion, expansion_of
from ptoc.lowering.tiling.graph import Map, Ramp, Read, Reduce, Scalar, Scan, TileNode
from ptoc.lowering.tiling.kernels import Kernel
from ptoc.lowering.tiling.pacing import Pace
from ptoc.lowering.tiling.rearranged import Copied, Interleaved, Rearrangement, Transposed, column_unit
from ptoc.lowering.tiling.shuffles import has_pattern, side_of_square

_MOST_ROWS: Final = 2048
_RESERVE: Final = 2048
_STRIP_SCRATCH: Final = 12 << 10
"""Enough for any op to work in strips."""
_MOST_SCRATCH: Final = 28
"""Bytes for each element. An op that needs more works in strips."""
_FOLDING_SCRATCH: Final = 3 / 8
"""Of the size of a reduction's source: a quarter and an eighth."""
_FOLDING_CALLS: Final = 7
_SORT_SCRATCH: Final = 48
"""Bytes for each element of the one row that is being sorted, at its longest."""

_Form = tuple[bool, bool]
"""Whether a tile has several rows, and whether several columns."""


class Demands:
    def __init__(
        self, kernel: Kernel, orientation: Orientation, rearranged: Mapping[Copied, Rearrangement], chip: Chip
    ) -> None:
        self._kernel, self._orientation, self.rearranged, self._chip = kernel, orientation, rearranged, chip
        self._nodes = nodes = [node for node in kernel.nodes if not isinstance(node, Scalar)]
        self._written = {node for write in kernel.writes for node in (write.value, *write.located_by)}
        self._kept = {x for node in nodes for x in node.operands if x.axes < node.axes and not isinstance(x, Scalar)}
        """What is broadcast may stay for a whole loop."""
        self._expansions = {node: self._expansion(node) for node in nodes if isinstance(node, Map)}

    @property
    def transposes(self) -> bool:
        return any(isinstance(how, Transposed) for how in self.rearranged.values())

    def capacity(self, longest_sorted: int, *, resident: bool = False, tight: bool = False) -> Capacity:
        """Copies have two buffers, and ops all their scratch. A `tight` tile does without both.

        If the inner axes are `resident`, what varies only along them is loaded once.
        """
        reloads_kept = len(self._orientation.outer) > 1 or (bool(self._kernel.inner) and not resident)
        needs = self._tight() if tight else self._generous(reloads_kept)
        self._add_rearranging(needs, buffers=1 if tight else 2)
        per_row = needs[True, False]
        budget = self._chip.vector_core.memories[Space.VEC].budget
        room = budget - _RESERVE - _STRIP_SCRATCH * tight - needs[False, False] - 8 * per_row
        room -= _SORT_SCRATCH * longest_sorted * bool(self._kernel.sorts)
        unit = column_unit(self._kernel, self.rearranged)
        return Capacity(room, needs[True, True], needs[False, True], per_row, unit, _MOST_ROWS)

    def pace(self) -> Pace:
        rates, full = self._chip.rates, (bool(self._orientation.rows), bool(self._orientation.columns))
        add, reduce = (rates.of_call(name, F32) for name in ("Add", "WholeReduceSum"))
        per_tile, per_row, per_element = 2 * add.per_call * len(self.rearranged), 0.0, 0.0
        for node in self._nodes:
            if isinstance(node, Map) and self._form(node)[0] == full[0]:
                per_tile += self._expansions[node].cycles_per_tile
                per_element += self._expansions[node].cycles_per_element * (self._form(node) == full)
            elif isinstance(node, Reduce):
                per_tile += _FOLDING_CALLS * add.per_call
                per_row += reduce.per_repeat
                per_element += add.per_repeat * node.type.size / REPEAT_BYTES
        copied = (*self._kernel.reads, *(write.value for write in self._kernel.writes))
        moved = sum(node.type.size for node in copied if self._form(node) == full)
        copying = moved * self._chip.vector_core.count * rates.clock_hz / rates.hbm_rate
        return Pace(per_tile, per_row, per_element, copying, rates.hbm_latency)

    def _generous(self, reloads_kept: bool) -> dict[_Form, float]:
        needs = defaultdict[_Form, float](float)
        copied = {read for read in self._kernel.reads if read not in self.rearranged}
        copied |= {x for w in self._kernel.writes if w not in self.rearranged for x in (w.value, *w.located_by)}
        if self._orientation.rows and not reloads_kept and not self._kernel.scope.loops:
            # A row that is loaded before the loop, and only converted, makes room again.
            in_loop = {x for node in self._nodes if node.phase or self._form(node)[0] for x in node.operands}
            in_loop |= self._kept | self._written
            copied = {node for node in copied if node in in_loop or self._form(node)[0]}
        for node in self._nodes:
            is_doubled = node in copied and (reloads_kept or self._form(node)[0] or node not in self._kept)
            buffers = 2 if is_doubled else node in copied or node in self._kept
            needs[self._form(node)] += self._size(node) * (buffers + 2 * isinstance(node, Ramp))
        lasting = copied | self._kept
        for form in list(needs):
            size = self._sizer(lambda x, f=form: self._form(x) == f and x not in lasting)
            live = _live_bytes(self._nodes, size, self._written, self._works_in_place)
            needs[form] += max(size + self._scratch(node, form) for size, node in zip(live, self._nodes, strict=True))
        return needs

    def _tight(self) -> dict[_Form, float]:
        """Tiles of different sizes are counted apart, since they may leave gaps that suit neither."""
        needs = defaultdict[_Form, float](float)
        loads_first = sorted(self._nodes, key=lambda node: not isinstance(node, Read) or bool(node.operands))
        for node in self._nodes:
            needs[self._form(node)] += self._size(node) * ((node in self._kept) + 2 * isinstance(node, Ramp))
        for kind in {(self._form(node), self._size(node)) for node in self._nodes}:
            size = self._sizer(lambda x, k=kind: (self._form(x), self._size(x)) == k and x not in self._kept)
            needs[kind[0]] += max(_live_bytes(loads_first, size, self._written))
        return needs

    def _add_rearranging(self, needs: dict[_Form, float], buffers: int) -> None:
        """The tiles that are copied as they lie in memory, and what it takes to rearrange the largest."""
        passing, padding = defaultdict[_Form, float](float), 0
        for how, part in {how: part for part, how in self.rearranged.items()}.items():
            has_rows, _ = form = self._form(part if isinstance(part, Read) else part.value)
            turning = max(how.size, 2) * (self._chip.transposes_in_scratch + 2 * (how.size == 1))
            if isinstance(how, Interleaved):
                needs[form] += buffers * how.size * how.step
                is_picked = isinstance(part, Read) and has_pattern(how.step)
                scratch = 3 * (how.size == 1) if is_picked else how.size + turning
                passing[form] = max(passing[form], scratch * how.step)
                continue
            # Its rows are padded to a whole square.
            side, whole = side_of_square(how.size), (buffers + 1) * how.size
            spare = side - 1 if has_rows else side
            needs[form] += buffers * how.size * has_rows
            needs[False, True] += spare * whole
            passing[form], padding = max(passing[form], turning * has_rows), max(padding, spare * turning)
        for form, size in passing.items():
            needs[form] += size
        needs[False, True] += padding

    def _form(self, node: TileNode) -> _Form:
        return not node.axes.isdisjoint(self._orientation.rows), not node.axes.isdisjoint(self._orientation.columns)

    def _size(self, node: TileNode) -> float:
        # A value of a column takes a whole block once it is broadcast.
        return node.type.size if self._form(node)[1] else BLOCK_BYTES

    def _sizer(self, counts: Callable[[TileNode], bool]) -> Callable[[TileNode], float]:
        return lambda node: self._size(node) if counts(node) else 0

    def _expansion(self, node: Map) -> Expansion:
        def access(operand: TileNode) -> Access:
            if isinstance(operand, Scalar):
                return Access.SCALAR
            lacks = (own and not its for own, its in zip(self._form(node), self._form(operand), strict=True))
            return Access.MASK if operand.type is BOOL else Access.broadcasting(*lacks)

        return expansion_of(node, [*map(access, node.operands)], self._chip)

    def _works_in_place(self, node: TileNode) -> bool:
        if not isinstance(node, Map) or isinstance(node.function, Conversion | Identity) or node.type is BOOL:
            return False
        return self._expansions[node].is_one_instruction

    def _scratch(self, node: TileNode, form: _Form) -> float:
        """What the op of `node` needs in tiles of `form` while it runs."""
        if isinstance(node, Reduce) and self._form(node.operands[0]) == form:
            size = node.type.size * _FOLDING_SCRATCH
        elif isinstance(node, Scan) and self._form(node) == form:
            size = 5 * max(node.type.size, 4)
        elif isinstance(node, Map) and self._form(node) == form:
            size = min(self._expansions[node].scratch_bytes, _MOST_SCRATCH)
        else:
            return 0
        return size if form[1] else size * BLOCK_BYTES / 4


def _live_bytes(
    order: Sequence[TileNode],
    size: Callable[[TileNode], float],
    outliving: Iterable[TileNode],
    works_in_place: Callable[[TileNode], bool] = lambda _: False,
) -> list[float]:
    """At each node of `order`, the size of it and of the earlier ones that are still needed."""
    ends = {x: time + 1 for time, node in enumerate(order) for x in (node, *node.operands)}
    ends |= dict.fromkeys(outliving, len(order) + 1)
    changes = [0.0] * (len(order) + 2)
    for time, node in enumerate(order):
        replaces = works_in_place(node) and any(ends[x] == time + 1 and size(x) == size(node) for x in node.operands)
        changes[time + replaces] += size(node)
        changes[ends[node]] -= size(node)
    return list(accumulate(changes[: len(order)]))

"""Pushes, pops and moves between cores, as loops. A core waits exactly where it would on the chip."""

from collections.abc import Mapping, Sequence
from functools import reduce

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import Index
from ptoc.dialects.elements import ElementType, Expr, Operand
from ptoc.dialects.elements.requantisation import from_accumulator
from ptoc.dialects.pto import Direction, KernelKind, Ring, Space, Tile, tile_of
from ptoc.dialects.pto.handles import Numbers, ViewAxis
from ptoc.lowering.loops.cube import CubeLoops
from ptoc.lowering.loops.grids import Grid, GridLoops, Pair
from ptoc.lowering.loops.groups.counters import CUBE_CORE, Counter
from ptoc.lowering.loops.groups.entries import EntryChecks, Packing
from ptoc.lowering.loops.groups.signals import SignalLoops
from ptoc.lowering.loops.memory import Buffer, Extent, Shape, StridedAccess
from ptoc.lowering.loops.values import Values
from ptoc.lowering.scalars import emit_expression


class RingLoops:
    """Builds for one core. `memories` are those that rings write, for each core of the group.

    `staging` stands in for the slots that a chip has in global memory, by the ring's first flag.
    """

    def __init__(
        self,
        signals: SignalLoops,
        entries: EntryChecks,
        loops: GridLoops,
        cube: CubeLoops,
        values: Values,
        memories: Sequence[Buffer],
        staging: Mapping[int, Buffer],
    ) -> None:
        self._signals, self._loops, self._cube, self._values = signals, loops, cube, values
        self._entries, self._memories, self._staging = entries, memories, staging
        self._b, self._checker, self._own = loops.builder, loops.checker, signals.own
        self._numbers = Numbers[SSAValue](self._b.add, self._b.mul, values.index)
        self._rings = pto.rings_of(signals.group.functions[signals.kind])

    def write(self, op: pto.QueueOp) -> None:
        ring = self._rings[op.ring_key]
        if ring.vector_cores == 1:
            fault = "runs on vector core 1, but only core 0 takes part in a queue with split = 0 on this chip"
            self._checker.require(self._b.compare("eq", self._signals.subblock, 0), op, fault)
        match op:
            case pto.AllocSlotOp():
                self._bind_slot(op, ring, self._free_slot(op, ring, Counter.ALLOCATED))
                self._entries.lend(op, ring, self._own.get(Counter.ALLOCATED, ring.ready_flag))
                self._own.increment(Counter.ALLOCATED, ring.ready_flag)
            case pto.PushOp():
                if op.is_slot:
                    self._hand_back(op, ring, Counter.ENTRIES, Counter.ALLOCATED)
                else:
                    self._push_tile(op, ring, self._free_slot(op, ring, Counter.ENTRIES))
                    self._own.increment(Counter.ENTRIES, ring.ready_flag)
            case pto.PopOp():
                self._pop(op, ring)
            case _ if not ring.is_released_by_pop:
                self._hand_back(op, ring, Counter.RELEASED, Counter.ENTRIES)
            case _:
                pass

    def take_back_slots(self) -> None:
        """A producer ends only when every whole batch is back."""
        for ring in self._rings.values():
            if ring.direction.producer is self._signals.kind:
                pushed = self._own.get(Counter.ENTRIES, ring.ready_flag)
                reason = f"at its end for the slots of queue {ring.declaration.queue} to be released"
                self._wait_for_release(ring.declaration, ring, self._b.div(pushed, ring.batch), reason)

    def _hand_back(self, op: pto.QueueOp, ring: Ring, given: Counter, taken: Counter) -> None:
        holds_one = self._b.compare("slt", *(self._own.get(counter, ring.ready_flag) for counter in (given, taken)))
        self._checker.require(
            holds_one, op, f"has no entry left from an earlier {'talloc' if op.IS_PRODUCER else 'pop'}"
        )
        self._own.increment(given, ring.ready_flag)

    def _peers(self, ring: Ring) -> Sequence[int]:
        return range(1, 1 + ring.vector_cores) if self._signals.kind is KernelKind.CUBE else [CUBE_CORE]

    def _wait_for_release(self, op: Operation, ring: Ring, batches: Index, reason: str) -> None:
        def is_over() -> bool | SSAValue:
            released = self._signals.least(self._peers(ring), Counter.RELEASED, ring.ready_flag)
            return self._b.compare("sge", released, self._b.mul(batches, ring.batch))

        self._signals.wait(op, reason, is_over)

    def _free_slot(self, op: pto.QueueOp, ring: Ring, counter: Counter) -> Index:
        b, entry = self._b, self._own.get(counter, ring.ready_flag)
        batches = b.sub(b.div(entry, ring.batch), ring.slots // ring.batch - 1)
        self._wait_for_release(op, ring, batches, f"for a free slot in queue {op.queue}")
        return b.rem(entry, ring.slots)

    def _bind_slot(self, op: pto.QueueOp, ring: Ring, slot: Index) -> None:
        assert ring.gm is not None
        b, slots, size = self._b, self._values.view(ring.gm), pto.view_of(op.results[0]).element.size
        first, view = (ring.slot_view(self._numbers, op, slots, at, self._signals.subblock) for at in (0, slot))
        start = b.sub(b.sub(first.offset, slots.offset), ring.gm_offset // size)
        last = reduce(b.add, (b.mul(b.sub(count, 1), stride) for count, stride in view.axes), start)
        self._checker.require(b.compare("slt", last, ring.slot_size // size), op, _too_large(ring))
        self._values.define_view(op.results[0], view)

    def _pop(self, op: pto.PopOp, ring: Ring) -> None:
        b, flag = self._b, ring.ready_flag
        entry = self._own.get(Counter.ENTRIES, flag)
        self._signals.wait(
            op,
            f"for an entry of queue {op.queue}",
            lambda: b.compare("sgt", self._signals.least(self._peers(ring), Counter.ENTRIES, flag), entry),
        )
        self._own.increment(Counter.ENTRIES, flag)
        self._entries.lend(op, ring, entry)
        if op.is_slot:
            return self._bind_slot(op, ring, b.rem(entry, ring.slots))
        tile, slot = tile_of(op.result), b.rem(entry, ring.slots)
        self._values.bind_popped(op, self._slot_start(ring, b.rem(entry, ring.local_slots), tile.element))
        shape = self._cube.valid(op.result, op)
        if not ring.is_released_by_pop:
            return self._entries.require_packing(op, ring, slot, Packing.of(b, tile, shape), shape)
        own = self._cube.window_in(op.result, (0, 0), shape, op)
        staged, packing = self._staged(op, ring, slot, tile.element, shape)
        self._entries.require_packing(op, ring, slot, packing, shape)
        if tile.is_boxed:
            self._cube.clear_last_blocks(tile, own, shape)
        self._copy(staged, (0, 0), own, (0, 0), shape, Operand(0, tile.element))
        self._own.increment(Counter.RELEASED, flag)

    def _push_tile(self, op: pto.PushOp, ring: Ring, slot: Index) -> None:
        b, tile, shape = self._b, tile_of(op.pushed), self._cube.valid(op.pushed, op)
        source, value = self._cube.window_in(op.pushed, (0, 0), shape, op), Operand(0, tile.element)
        element = tile.element
        if (epilogue := ring.declaration.acc_push_epilogue) is not None:
            element = epilogue.element or element
            value = from_accumulator(value, element, None, relu=ring.has_relu)
        if ring.through_gm:
            staged, packing = self._staged(op, ring, slot, element, shape)
            self._entries.note_packing(ring, slot, self._signals.subblock, packing, shape)
            return self._copy(source, (0, 0), staged, (0, 0), shape, value)
        start, layout = self._slot_start(ring, slot, element), _layout_in_slot(tile, op, element)
        if op.direction is Direction.V2C:
            parts = [(CUBE_CORE, (0, 0), op.split.origin(self._numbers, shape, self._subblock(op)), shape)]
        else:
            parts = [(1 + v, at, (0, 0), size) for v, (at, size) in enumerate(self._cube.halves(op.split, shape))]
        ends = [(b.add(target[0], size[0]), b.add(target[1], size[1])) for *_, target, size in parts]
        self._entries.note_packing(ring, slot, self._signals.subblock, Packing.of(b, layout, ends[0]), shape)
        for (core, origin, target, size), end in zip(parts, ends, strict=True):
            dst = Grid.of(b, self._memories[core], layout, start, layout.pitch)
            self._require_in_slot(op, ring, dst, start, end)
            self._copy(source, origin, dst, target, size, value)

    def _subblock(self, op: pto.PushOp | pto.PopOp) -> Index:
        if op.subblock is None:
            return self._signals.subblock
        given = self._b.insert(arith.IndexCastOp(self._values.scalar(op.subblock), IndexType())).result
        is_valid = self._b.below(given, pto.VECTOR_CORES)
        self._checker.require(is_valid, op, "needs an aiv_subblockid of 0 or 1")
        return self._b.select(is_valid, given, 0)

    def _slot_start(self, ring: Ring, slot: Index, element: ElementType) -> Index:
        """In the consumer's memory, in elements."""
        return self._b.add((ring.base or 0) // element.size, self._b.mul(slot, ring.slot_size // element.size))

    def _staged(
        self, op: pto.PushOp | pto.PopOp, ring: Ring, slot: Index, element: ElementType, shape: Pair
    ) -> tuple[Grid, Packing]:
        """This core's part of a slot in global memory."""
        b, first = self._b, self._b.mul(slot, ring.slot_size // element.size)
        start, pitch = op.own_split.in_slot(self._numbers, shape, self._subblock(op))
        axes = [ViewAxis[SSAValue](0, b.maximum(pitch, 0))], [ViewAxis[SSAValue](0, 1)]
        grid = Grid(self._staging[ring.ready_flag], element, b.add(first, start), axes)
        self._require_in_slot(op, ring, grid, first, shape)
        self._require_global_slot(op, ring, grid, shape)
        has_lines = b.either(b.compare("sgt", shape[0], 1), op.own_split.axis == 0)
        return grid, Packing(element.size, b.select(has_lines, pitch, 0))

    def _require_global_slot(self, op: Operation, ring: Ring, staged: Grid, shape: Pair) -> None:
        """The array that a chip would pass the entry through has to be long enough."""
        assert ring.gm is not None
        b, slots, element = self._b, self._values.view(ring.gm), pto.pointer_of(ring.gm).element
        last = staged.position(b, [b.sub(count, 1) for count in shape])
        byte = b.add(b.mul(last, staged.element.size), ring.gm_offset + staged.element.size - 1)
        end = StridedAccess(slots.base, element, b.add(slots.offset, b.div(byte, element.size)), (0, 0))
        self._checker.require_inside(end, Shape(*(Extent.of(b.minimum(count, 1), 1) for count in shape)), op)

    def _require_in_slot(self, op: Operation, ring: Ring, grid: Grid, slot_start: Index, shape: Pair) -> None:
        b = self._b
        last = b.sub(grid.position(b, [b.sub(count, 1) for count in shape]), slot_start)
        is_empty = b.either(*(b.compare("eq", count, 0) for count in shape))
        fits = b.either(is_empty, b.compare("slt", last, ring.slot_size // grid.element.size))
        self._checker.require(fits, op, _too_large(ring))
        self._loops.require_inside(grid, shape, op)

    def _copy(self, source: Grid, origin: Pair, dst: Grid, target: Pair, shape: Pair, value: Expr) -> None:
        b, memory = self._b, self._loops.memory

        def element(point: Sequence[SSAValue]) -> None:
            here, there = ([*map(b.add, start, point)] for start in (origin, target))
            result = emit_expression(b, value, [memory.load(source.near(b, here), (0, 0))])
            memory.store(result, dst.near(b, there), (0, 0))

        with b.when(self._checker.is_sound):
            if origin[1] == 0 and target[1] == 0:
                self._loops.assign(dst.moved(b, target), shape, value, [source.moved(b, origin)])
            else:  # a half of the columns may start inside a box
                self._loops.parallel(shape, element)


def _too_large(ring: Ring) -> str:
    return f"has an entry that is larger than its slot of {ring.slot_size} bytes"


def _layout_in_slot(pushed: Tile, op: pto.PushOp, element: ElementType) -> Tile:
    """How a direct push lays out the consumer's tile: by the physical shape of its own."""
    rows, columns = (
        extent if axis != op.split.axis else 2 * extent if op.direction is Direction.V2C else -(-extent // 2)
        for axis, extent in enumerate(pushed.shape)
    )
    if op.direction is Direction.C2V:
        return Tile(element, rows, columns, None, None)
    return pushed.replace(rows=rows, cols=columns, compact=0, space=Space.MAT)

"""Replaces the steps of a queue by copies and signals, which follow the rules of `Ring`."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import singledispatchmethod
from typing import Final

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp, UnrealizedConversionCastOp, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects import pto
from ptoc.dialects.building import Index, constant_of
from ptoc.dialects.elements import ElementType
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import BoxLayout, KernelKind, Layout, PtrType, Ring, SignalMode, Split, Tile, tile_of, view_of
from ptoc.dialects.pto.analysis.windows import view_ref
from ptoc.dialects.pto.attributes import AccToVecMode, AccToVecModeAttr, ReluMode, ReluModeAttr
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.chips import why_not_native
from ptoc.dialects.pto.handles import Numbers, ViewAxis, ViewRef
from ptoc.dialects.pto.hardware import BOX_ROWS, SIGNAL_IDS, VECTOR_CORES, memory_of
from ptoc.dialects.pto.rings import RingKey
from ptoc.dialects.pto.types import round_up
from ptoc.lowering.ascend.cross_core.counting import count_runs
from ptoc.lowering.ascend.cross_core.split_copies import extract_halves
from ptoc.lowering.ascend.functions import cannot_emit, tile_functions

_RECEIVERS: Final = {None: AccToVecMode.CORE_0, 0: AccToVecMode.SPLIT_ROWS, 1: AccToVecMode.SPLIT_COLUMNS}
"""By the axis along which an entry is split."""


@dataclass(frozen=True)
class ExpandQueues(ModulePass):
    """Spells out each ring: its counters, its slots, its copies, and its ready and free signals.

    A step stays on its own pipe, so the flags around it order its copy too.
    """

    name = "pto-expand-queues"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        kinds = pto.QueueOp | pto.DeclaresQueueOp
        found = {
            function: [each for each in function.walk() if isinstance(each, kinds)] for function in tile_functions(op)
        }
        # A ring's flags depend on both halves of its kernel, so nothing is erased until all have been expanded.
        for function, ops in found.items():
            if steps := [each for each in ops if isinstance(each, pto.QueueOp)]:
                _expand(function, steps)
        for ops in found.values():
            for each in reversed(ops):
                Rewriter.erase_op(each)


def _expand(function: FuncOp, ops: Sequence[pto.QueueOp]) -> None:
    rings, end = pto.rings_of(function), function.body.block.last_op
    assert end is not None
    keys: dict[Operation, tuple[RingKey, str]] = {
        op: (op.ring_key, op.name) for op in ops if _counts(op, rings[op.ring_key])
    }
    entries, totals = count_runs(function, keys)
    for op in ops:
        step = _Step(op, rings[op.ring_key], entries.get(op, 0))
        if (result := step.expand(op)) is not None:
            result.name_hint = op.results[0].name_hint or result.name_hint
            op.results[0].replace_all_uses_with(result)
        if op.IS_PRODUCER and op in keys and (total := totals.pop(keys[op], None)) is not None:
            step.take_unused_credits(InsertPoint.before(end), total)


def _counts(op: pto.QueueOp, ring: Ring) -> bool:
    """Whether it matters which entry the op is for."""
    if isinstance(op, pto.FreeOp):
        return not ring.is_released_by_pop
    return not (isinstance(op, pto.PushOp) and op.is_slot)


class _Step:
    """Builds what replaces one op of a queue. `entry` counts the earlier steps of its kind in its ring."""

    def __init__(self, op: pto.QueueOp, ring: Ring, entry: Index) -> None:
        self._op, self._ring, self._entry = op, ring, entry
        self._b = TileBuilder(InsertPoint.before(op), op.location)
        self._numbers = Numbers.built_by(self._b)

    @singledispatchmethod
    def expand(self, op: pto.QueueOp) -> SSAValue | None:
        """Gives what replaces the op's result."""
        raise NotImplementedError

    @expand.register
    def _alloc(self, op: pto.AllocSlotOp) -> SSAValue:
        self._take_credit()
        return self._slot_view()

    @expand.register
    def _push(self, op: pto.PushOp) -> None:
        if not op.is_slot:
            self._take_credit()
            if self._ring.through_gm:
                self._copy(pto.TStoreOp, [op.pushed], self._slot_window(op.pushed, self._pushed_element(op)))
            elif op.kind is KernelKind.CUBE:
                self._write_vector_cores(op)
            else:
                self._write_cube_core(op)
        self._signal(pto.SyncSetOp, self._ring.ready_flag)

    @expand.register
    def _pop(self, op: pto.PopOp) -> SSAValue:
        self._signal(pto.SyncWaitOp, self._ring.ready_flag)
        if op.is_slot:
            return self._slot_view()
        tile = self._local_slot(tile_of(op.result), op.valid_shape)
        if self._ring.is_released_by_pop:
            self._copy(pto.TLoadOp, [self._slot_window(tile, tile_of(tile).element)], tile)
            self._give_credit()
        return tile

    @expand.register
    def _free(self, op: pto.FreeOp) -> None:
        if not self._ring.is_released_by_pop:
            self._give_credit()

    # Signals

    def _signal(self, kind: type[pto.SignalOp], flag: int) -> None:
        ring = self._ring
        is_by_core = ring.signal_mode is SignalMode.ONE_VECTOR and self._op.kind is KernelKind.CUBE
        for core in range(ring.vector_cores if is_by_core else 1):
            self._b.insert(kind(self._op.pipe, flag + core * SIGNAL_IDS, ring.signal_mode))

    def _take_credit(self) -> None:
        b, ring = self._b, self._ring
        starts_batch = b.compare("eq", self._position(ring.batch), 0)
        self._signal_if(b.both(b.compare("sge", self._entry, ring.slots), starts_batch), pto.SyncWaitOp)

    def _give_credit(self) -> None:
        batch = self._ring.batch
        self._signal_if(self._b.compare("eq", self._position(batch), batch - 1), pto.SyncSetOp)

    def _signal_if(self, condition: bool | SSAValue, kind: type[pto.SignalOp]) -> None:
        if condition is not False:
            with self._b.when(condition):
                self._signal(kind, self._ring.free_flag)

    def take_unused_credits(self, point: InsertPoint, entries: Index) -> None:
        """For the producer's end, after that many entries."""
        b, ring = self._b, self._ring
        b.point = point
        taken, given = b.ceil_div(b.maximum(b.sub(entries, ring.slots), 0), ring.batch), b.div(entries, ring.batch)
        if not (isinstance(given, int) and given == taken):
            with b.loop(taken, given) as credit:
                credit.name_hint = "credit"
                self._signal(pto.SyncWaitOp, ring.free_flag)

    # Slots

    def _position(self, period: int) -> Index:
        b = self._b
        if period == 1 or constant_of(self._entry) is not None:
            return b.rem(self._entry, period)
        if period & (period - 1) == 0:
            return b.insert(arith.AndIOp(b.index(self._entry), b.index(period - 1))).result
        return b.insert(arith.RemUIOp(b.index(self._entry), b.index(period))).result

    def _core(self) -> Index:
        """Whose half of the entry this is."""
        if self._op.own_split is Split.NONE:
            return 0
        stated = self._op.subblock if isinstance(self._op, pto.CopyingQueueOp) else None
        return self._b.as_index(stated or self._b.insert(pto.GetSubblockIdxOp()).result)

    def _local_slot(self, tile: Tile, valid: Sequence[Index]) -> SSAValue:
        """The entry's tile in the consumer's memory."""
        b, ring = self._b, self._ring
        alignment = memory_of(self._op, tile.space).alignment
        if ring.base is None or ring.base % alignment or (ring.local_slots > 1 and ring.slot_size % alignment):
            raise cannot_emit(self._op, f"its slots need constant addresses that are multiples of {alignment}")
        start = b.add(b.mul(self._position(ring.local_slots), ring.slot_size), ring.base)
        address = b.constant(start, i64) if isinstance(start, int) else b.insert(arith.IndexCastOp(start, i64)).result
        extents = (b.index(extent) if known is None else None for known, extent in zip(tile.valid, valid, strict=True))
        result = b.insert(pto.AllocTileOp(tile.type, *extents, addr=address)).result
        result.name_hint = "slot"
        return result

    def _slot_window(self, tile: SSAValue, element: ElementType) -> SSAValue:
        """Where this core's part of the entry lies in global memory."""
        b, ring, valid = self._b, self._ring, self._b.valid_shape(tile)
        if ring.gm is None:
            raise error_at(ring.declaration, "on this chip a queue goes through global memory: give a gm_slot_buffer")
        if ring.slot_size % element.size:
            raise cannot_emit(self._op, f"its slots of {ring.slot_size} bytes do not hold whole elements of {element}")
        start, pitch = self._op.own_split.in_slot(self._numbers, valid, self._core())
        slot = b.add(b.mul(self._position(ring.slots), ring.slot_size // element.size), ring.gm_offset // element.size)
        view = b.view(b.moved(self._pointer(ring.gm, element), b.add(slot, start)), valid, (pitch, 1))
        window = b.insert(pto.PartitionViewOp(view, [b.index(0)] * 2, [*map(b.index, valid)])).result
        window.name_hint = "gm_slot"
        return window

    def _slot_view(self) -> SSAValue:
        b, ring, result = self._b, self._ring, self._op.results[0]
        assert ring.gm is not None
        slots = view_ref(ring.gm, self._numbers)
        if not isinstance(slots.base.type, PtrType):  # a parameter, or a view that control flow chose
            queries = pto.GetTensorViewDimOp, pto.GetTensorViewStrideOp
            dimensions = map(b.index, range(len(view_of(ring.gm).shape)))
            axes = (
                ViewAxis[SSAValue](*(b.insert(query(ring.gm, at)).result for query in queries)) for at in dimensions
            )
            slots = ViewRef[SSAValue, SSAValue](ring.gm, 0, tuple(axes))
        base, offset, axes = ring.slot_view(self._numbers, self._op, slots, self._position(ring.slots), self._core())
        sizes, strides = ([*map(b.index, numbers)] for numbers in zip(*axes, strict=True))
        pointer = b.moved(self._pointer(base, view_of(result).element), offset)
        assert isinstance(result.type, pto.TensorViewType)
        return b.insert(pto.MakeTensorViewOp(pointer, sizes, strides, result.type)).result

    def _pointer(self, memory: SSAValue, element: ElementType) -> SSAValue:
        """To the start of a pointer or a view of any type."""
        if memory.type == (type := PtrType(element)):
            return memory
        return self._b.insert(UnrealizedConversionCastOp.get([memory], [type])).results[0]

    # Copies

    def _pushed_element(self, op: pto.PushOp) -> ElementType:
        epilogue = self._ring.declaration.acc_push_epilogue
        return (None if epilogue is None else epilogue.element) or tile_of(op.pushed).element

    def _write_vector_cores(self, op: pto.PushOp) -> None:
        b, axis, shape = self._b, op.split.axis, [*tile_of(op.pushed).shape]
        if axis is not None:
            shape[axis] //= VECTOR_CORES

        def slot(valid: Sequence[Index]) -> SSAValue:
            rows, columns = map(constant_of, valid)
            return self._local_slot(Tile(self._pushed_element(op), shape[0], shape[1], rows, columns), valid)

        if op.split.is_odd:
            return extract_halves(b, op, op.split, [op.pushed, 0, 0], slot, self._epilogue)
        valid = [b.div(n, VECTOR_CORES) if at == axis else n for at, n in enumerate(b.valid_shape(op.pushed))]
        self._copy(pto.TMovOp, [op.pushed], slot(valid), accToVecMode=AccToVecModeAttr(_RECEIVERS[axis]))

    @property
    def _epilogue(self) -> dict[str, Attribute]:
        return {"reluPreMode": ReluModeAttr(ReluMode.NORMAL)} if self._ring.has_relu and self._op.IS_PRODUCER else {}

    def _write_cube_core(self, op: pto.PushOp) -> None:
        """The halves go side by side into a tile of their own layout, which is plain only for single rows."""
        b, source = self._b, tile_of(op.pushed)
        rows, cols = (
            extent * (VECTOR_CORES if axis == op.split.axis else 1) for axis, extent in enumerate(source.shape)
        )
        if source.is_boxed and rows > 1:
            rows = round_up(rows, BOX_ROWS)
        layouts = (source.layout, source.box) if source.is_boxed else (Layout.ROW_MAJOR, BoxLayout.NONE_BOX)
        whole = Tile(source.element, rows, cols, rows, cols, *layouts, space=op.direction.space)
        slot = self._local_slot(whole, whole.shape)
        if op.split is Split.NONE:
            return self._copy(pto.TMovOp, [op.pushed], slot)
        origin = op.split.origin(self._numbers, b.valid_shape(op.pushed), self._core())
        self._copy(pto.TInsertOp, [op.pushed, *map(b.index, origin)], slot)

    def _copy(self, kind: type[pto.TileOp], ins: Sequence[SSAValue], dst: SSAValue, **attributes: Attribute) -> None:
        copy = self._b.insert(kind.form_for([*ins, dst])(ins, dst, attributes | self._epilogue))
        if (reason := why_not_native(copy, pto.arch_of(copy))) is not None:
            raise cannot_emit(self._op, reason)

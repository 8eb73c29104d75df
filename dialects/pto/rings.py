"""What a function's queues come to on its chip: their slots, their flags, and the rule for credits.

Each core counts its own pushes and pops from 0, and entry t uses slot t % slots. A push adds one to the consumer's
*ready* counter, and a pop takes one. Slots come back in batches, through the producer's *free* counter.
"""

from dataclasses import dataclass
from typing import TypeAlias

from xdsl.dialects.func import FuncOp
from xdsl.ir import SSAValue

from ptoc.dialects.building import constant_of
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.arch import arch_of
from ptoc.dialects.pto.attributes import ReluMode
from ptoc.dialects.pto.handles import B, N, Numbers, ViewAxis, ViewRef, with_rank
from ptoc.dialects.pto.hardware import SIGNAL_IDS, VECTOR_CORES, has_direct_rings
from ptoc.dialects.pto.mixed import mixed_kernel_of
from ptoc.dialects.pto.queue_entries import QueueOp
from ptoc.dialects.pto.queues import Direction, InitializePipeOp, Split
from ptoc.dialects.pto.signals import SignalMode
from ptoc.dialects.pto.views import view_of

RingKey: TypeAlias = tuple[int, Direction]
"""The id of a queue, and one of its directions."""


@dataclass(frozen=True)
class Ring:
    """One direction of a queue, as one function sees it."""

    declaration: InitializePipeOp
    direction: Direction
    ready_flag: int
    is_split: bool
    has_direct_route: bool
    """Whether the chip lets the producer write the consumer's memory."""

    @property
    def free_flag(self) -> int:
        return self.ready_flag + 1

    @property
    def has_slot_entries(self) -> bool:
        """Whether its entries are views of the slots, and not tiles."""
        return self.declaration.gm_slot_tensor is not None

    @property
    def through_gm(self) -> bool:
        return self.has_slot_entries or not self.has_direct_route

    @property
    def is_released_by_pop(self) -> bool:
        """A pop that loads its tile leaves the slot free, and `tfree` then does nothing."""
        return self.through_gm and not self.has_slot_entries

    @property
    def slot_size(self) -> int:
        """The bytes of a whole entry, at most."""
        return self.declaration.slot_size

    @property
    def slots(self) -> int:
        return self.declaration.slots

    @property
    def local_slots(self) -> int:
        """Popped tile t is at `base + t % local_slots * slot_size`."""
        return self.declaration.local_slots if self.through_gm else self.slots

    @property
    def base(self) -> int | None:
        """Where the slots start in the consumer's memory. None if the entries are views."""
        address = self.declaration.consumer_buffer(self.direction)
        return None if address is None or self.has_slot_entries else constant_of(address)

    @property
    def gm(self) -> SSAValue | None:
        """The pointer or the view that holds the slots, if they are in global memory."""
        if self.has_slot_entries:
            return self.declaration.gm_slot_tensor
        return self.declaration.gm_slot_buffer if self.through_gm else None

    @property
    def gm_offset(self) -> int:
        """The bytes from the start of `gm` to the first slot."""
        return list(self.declaration.directions).index(self.direction) * self.slots * self.slot_size

    @property
    def vector_cores(self) -> int:
        """How many take part, from core 0."""
        return 1 if self.has_direct_route and not self.is_split else VECTOR_CORES

    @property
    def signal_mode(self) -> SignalMode:
        return SignalMode.ONE_VECTOR if self.has_direct_route else SignalMode.GROUP

    @property
    def has_relu(self) -> bool:
        epilogue = self.declaration.acc_push_epilogue
        return epilogue is not None and epilogue.data.relu is ReluMode.NORMAL

    @property
    def batch(self) -> int:
        """How many slots one credit stands for. It divides their number, or a push could overtake a pop."""
        if self.slots <= 2:
            return self.slots
        return 1 if self.slots % 2 else self.slots // 2

    def slot_view(
        self, n: Numbers[N], op: QueueOp, slots: ViewRef[B, N], slot: N | int, core: N | int
    ) -> ViewRef[B, N]:
        """What a `talloc` or a pop of a view gives, where `slots` stands for `gm`. It has the strides of that."""
        type = view_of(op.results[0])
        axes = tuple(
            ViewAxis(size if stated is None else stated, stride)
            for stated, (size, stride) in zip(type.shape, slots.axes, strict=True)
        )
        start = n.add(self.gm_offset // type.element.size, n.mul(slot, self.slot_size // type.element.size))
        rows, columns = with_rank(axes, 2)[-2:]
        for at, axis in zip(op.own_split.origin(n, (rows.size, columns.size), core), (rows, columns), strict=True):
            start = n.add(start, n.mul(at, axis.stride))
        return ViewRef(slots.base, n.add(slots.offset, start), axes)

    def takes_credit(self, entry: int) -> bool:
        """Whether the producer takes one from *free* before it fills the slot."""
        return entry >= self.slots and entry % self.batch == 0

    def gives_credit(self, entry: int) -> bool:
        """Whether the consumer adds one to *free* when it releases the slot."""
        return (entry + 1) % self.batch == 0

    def unused_credits(self, pushes: int) -> int:
        """How many the producer takes at its end, so that *free* finishes at 0."""
        return pushes // self.batch - len(range(self.slots, pushes, self.batch))


def rings_of(function: FuncOp) -> dict[RingKey, Ring]:
    """The rings that `function` declares. Flags and splitting are settled over both halves of its kernel."""
    kernel = mixed_kernel_of(function)
    declared = {half: _Queues(half) for half in ((function,) if kernel is None else kernel.functions)}
    directions = {key: op.directions for each in declared.values() for key, op in each.declarations.items()}
    split = {key for each in declared.values() for key in each.split}
    rings: dict[RingKey, Ring] = {}
    is_direct, flag = has_direct_rings(arch_of(function)), 0
    for queue in sorted(directions):
        op = declared[function].declarations.get(queue)
        if op is not None and (stated := op.number("flag_base")) is not None:
            flag = stated
        for direction in directions[queue]:
            if op is not None and direction in op.directions:
                if not 0 <= flag <= SIGNAL_IDS - 2:
                    raise error_at(op, f"each ring takes 2 of the {SIGNAL_IDS} flags between cores, and none are left")
                rings[queue, direction] = Ring(op, direction, flag, queue in split, is_direct)
            flag += 2
    return rings


class _Queues:
    def __init__(self, function: FuncOp) -> None:
        self.declarations: dict[int, InitializePipeOp] = {}
        self.split: set[int] = set()
        for op in function.walk():
            if isinstance(op, QueueOp) and op.split is not Split.NONE:
                self.split.add(op.queue)
            elif isinstance(op, InitializePipeOp):
                self.declarations[op.queue] = op

"""Raises PTOAS's lowered queues to the ops that people write."""

from math import prod
from typing import Final, cast

from xdsl.dialects.builtin import i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ptoc.dialects import pto
from ptoc.dialects.building import Builder
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import Direction, KernelKind, LoweredInitializeOp, LoweredQueueOp
from ptoc.dialects.pto.analysis.kinds import tile_owners
from ptoc.dialects.verification import verify

_DECLARATIONS: Final = {op.KIND: op for op in (pto.AicInitializePipeOp, pto.AivInitializePipeOp)}
_STEPS: Final = [op for op in pto.PTO.operations if issubclass(op, pto.QueueOp)]


def raise_queues(function: FuncOp) -> None:
    """Queues are numbered by their first flags if they state them, and otherwise in order."""
    lowered = [op for op in function.walk() if isinstance(op, pto.LoweredOp)]
    queues = [op for op in lowered if isinstance(op, LoweredInitializeOp)]
    ids = {op: position if (flag := op.number("flag_base")) is None else flag for position, op in enumerate(queues)}
    kinds = {op: _kinds_using(op) for op in queues}
    for op in reversed(lowered):  # so that a later pop takes the later uses of its handle
        if isinstance(op, LoweredQueueOp):
            if not isinstance(queue := op.queue.owner, LoweredInitializeOp):
                raise error_at(op, f"{op.name} needs a queue that comes straight from the op that declares it")
            _raise_step(op, ids[queue], queue.directions, _kind_at(op) or kinds[queue][0])
    for op in lowered:
        if isinstance(op, LoweredInitializeOp):
            for kind in kinds[op]:
                _raise_declaration(op, ids[op], kind)
        if op.parent is not None:
            for user in (use.operation for result in op.results for use in result.uses):
                raise error_at(user, f"{user.name} cannot use the result of {op.name} here, where it has no memory")
            Rewriter.erase_op(op)


def _kind_at(op: Operation) -> KernelKind | None:
    """By the tile that it passes, or else the section or the function around it."""
    around: Operation | None = op
    while around is not None and not isinstance(around, pto.SectionOp):
        around = around.parent_op()
    return next(iter(tile_owners(op.operands)), pto.stated_kind(op) if around is None else around.KIND)


def _kinds_using(queue: LoweredInitializeOp) -> list[KernelKind]:
    users = [queue, *(use.operation for use in queue.result.uses)]
    return list(dict.fromkeys(kind for op in users if (kind := _kind_at(op)) is not None)) or [KernelKind.VECTOR]


def _raise_declaration(op: LoweredInitializeOp, queue: int, kind: KernelKind) -> None:
    buffers = [value for value in op.addresses if value.type == i32]
    operands = {f"{str(each.name).lower()}_consumer_buf": at for each, at in zip(op.directions, buffers, strict=False)}
    if op.THROUGH_GM:
        slots = op.addresses[0] if buffers else _as_view(op, queue, kind)
        operands["gm_slot_buffer" if isinstance(slots.type, pto.PtrType) else "gm_slot_tensor"] = slots
    new = _DECLARATIONS[kind](op.directions, op.slot_size, queue=queue, **operands)  # pyright: ignore[reportArgumentType]
    verify(Builder.before(op).insert(new.with_keys(op.properties)))


def _as_view(op: LoweredInitializeOp, queue: int, kind: KernelKind) -> SSAValue:
    """The slots of a queue of views. If it is given a pointer, each holds a whole entry with no gaps."""
    slots, b = op.addresses[0], Builder.before(op)
    ops = (inner for each in _ops_after(op) for inner in each.walk())
    steps = (each for each in ops if isinstance(each, pto.QueueOp) and each.kind is kind and each.is_slot)
    step = next((each for each in steps if each.queue == queue), None)
    if step is None or step.entry is None or not isinstance(slots.type, pto.PtrType):
        return slots
    shape = [size for size in pto.view_of(step.entry).shape if size is not None]
    if len(shape) != len(pto.view_of(step.entry).shape):
        raise error_at(op, f"{op.name} needs a view of its slots, since the shape of its entries is dynamic")
    whole = [*shape[:-1], shape[-1] * (2 if step.own_split.axis == 1 else 1)]
    strides = [prod(whole[axis + 1 :]) for axis in range(len(shape))]
    return b.insert(pto.MakeTensorViewOp(slots, [*map(b.index, shape)], [*map(b.index, strides)])).result


def _raise_step(op: LoweredQueueOp, queue: int, directions: Direction, kind: KernelKind) -> None:
    role, entry = op.STANDS_FOR, op.entry
    direction = next(each for each in Direction if (each.producer if role.IS_PRODUCER else each.consumer) is kind)
    if direction not in directions:
        raise error_at(op, f"{op.name}: with dir_mask = {int(directions)}, the {kind} core is the queue's other end")
    definition = next(each for each in _STEPS if issubclass(each, role) and each.DIRECTION is direction)
    new: pto.QueueOp
    if issubclass(definition, pto.FreeOp):
        new = definition(op.split, queue, entry)
    elif issubclass(definition, pto.PushOp):
        new = definition(cast(SSAValue, entry), op.split, queue, op.subblock)
    else:
        if entry is None or not isinstance(entry.owner, pto.DeclareEntryOp | pto.TileHandleOp):
            raise error_at(op, f"{op.name} needs a handle from pto.declare_tile or pto.declare_global")
        if issubclass(definition, pto.PopOp):
            new = definition(entry.type, op.split, queue, _valid_shape_before(op, entry), op.subblock)
        else:
            new = cast(type[pto.AllocSlotOp], definition)(cast(pto.TensorViewType, entry.type), op.split, queue)
        later = {inner for each in _ops_after(op) for inner in each.walk()}
        entry.replace_uses_with_if(new.results[0], lambda use: use.operation in later)
        _check_unused_afterwards(op, entry)
    verify(Builder.before(op).insert(new))
    Rewriter.erase_op(op)


def _ops_after(op: Operation) -> list[Operation]:
    ops = list(op.parent.ops) if op.parent is not None else [op]
    return ops[ops.index(op) + 1 :]


def _check_unused_afterwards(op: Operation, handle: SSAValue) -> None:
    """A handle that is bound inside a loop or a branch would have to be carried out of it."""
    around = op.parent_op()
    while around is not None and not around.is_ancestor(handle.owner):
        for user in (inner for each in _ops_after(around) for inner in each.walk() if handle in inner.operands):
            raise error_at(user, f"{user.name} has to be in the block of the {op.name} that binds its operand")
        around = around.parent_op()


def _valid_shape_before(pop: Operation, tile: SSAValue) -> list[SSAValue]:
    """Takes over the valid shape that the handle is given before it is bound."""
    for user in [use.operation for use in tile.uses]:
        if isinstance(user, pto.SetValidShapeOp) and user.parent is pop.parent and user.is_before_in_block(pop):
            valid = [user.valid_row, user.valid_col]
            Rewriter.erase_op(user)
            return valid
    owner = tile.owner
    given = (owner.valid_row, owner.valid_col) if isinstance(owner, pto.AllocTileOp) else ()
    return [extent for extent in given if extent is not None]

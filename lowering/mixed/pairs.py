"""Makes a cube function and a vector function the halves of one kernel, and does what PyPTO's launcher would."""

from typing import Final

from xdsl.dialects import arith
from xdsl.dialects.builtin import FunctionType, IndexType, IntegerAttr, StringAttr, i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects import pto
from ptoc.dialects.building import Builder, constant_of
from ptoc.dialects.locations import error_at, location_of
from ptoc.dialects.pto import SIGNAL_IDS, MixedKernel, Ring, SignalMode
from ptoc.dialects.pto.hardware import memory_of
from ptoc.dialects.pto.rules.queues import check_queues
from ptoc.errors import Note
from ptoc.lowering.mixed.buffers import place_open_rings, take_slots_by_pointer

_SUBBLOCK_PARAMETER: Final = "__pypto_spmd_subblock_idx"


def join(kernel: MixedKernel) -> None:
    """Gives the halves their marks, one module, and the same parameters."""
    cube, vector = kernel.functions
    if vector.parent is not cube.parent:
        vector.detach()
        Rewriter.insert_op(vector, InsertPoint.after(cube))
    _fill_in_subblock(vector, len(cube.args))
    _share_parameters(cube, vector)
    marks = {
        key: value for half in kernel.functions for key, value in half.attributes.items() if key in pto.ENTRY_MARKS
    }
    for half in kernel.functions:
        half.attributes |= {**marks, pto.MIXED_KERNEL: StringAttr(kernel.name)}
        half.function_type = FunctionType.from_lists(half.body.block.arg_types, [])
        half.sym_visibility = half.arg_attrs = None


def complete(kernel: MixedKernel) -> None:
    """Checks that the halves agree on their rings, and gives each block slots of its own in global memory."""
    check_queues(kernel.functions)
    _settle_signal_modes(kernel)
    take_slots_by_pointer(kernel)
    place_open_rings(kernel)
    of_cube, of_vector = map(pto.rings_of, kernel.functions)
    for ring in (*of_cube.values(), *of_vector.values()):
        _check_slots(ring)
    for key in of_cube.keys() & of_vector.keys():
        _check_agreement(of_cube[key], of_vector[key])
    for rings in of_cube, of_vector:
        _offset_by_block([ring for ring in rings.values() if ring.is_released_by_pop])


def _fill_in_subblock(vector: FuncOp, shared: int) -> None:
    last = vector.args[-1] if vector.args else None
    if last is None or last.type != i32 or (last.name_hint != _SUBBLOCK_PARAMETER and len(vector.args) != shared + 1):
        return
    if last.first_use is not None:
        b = Builder(InsertPoint.at_start(vector.body.block), vector.location)
        last.replace_all_uses_with(b.insert(arith.TruncIOp(b.insert(pto.GetSubblockIdxOp()), i32)).result)
    vector.body.block.erase_arg(last)


def _share_parameters(cube: FuncOp, vector: FuncOp) -> None:
    """They match by position or, if their types do not allow that, by name. The vector function's others come last."""
    own = list(vector.args)
    matches: dict[BlockArgument, BlockArgument] = dict(zip(own, cube.args, strict=False))
    if any(a.type != b.type for a, b in matches.items()):
        named = {(argument.name_hint, argument.type): argument for argument in cube.args if argument.name_hint}
        matches = {each: named.pop(key) for each in own if (key := (each.name_hint or "", each.type)) in named}

    def append(function: FuncOp, like: BlockArgument) -> BlockArgument:
        argument = function.body.block.insert_arg(like.type, len(function.args))
        argument.name_hint = like.name_hint
        return argument

    matches |= {argument: append(cube, argument) for argument in own if argument not in matches}
    shared = {argument: append(vector, argument) for argument in cube.args}
    for argument in own:
        argument.replace_all_uses_with(shared[matches[argument]])
        vector.body.block.erase_arg(argument)


def _settle_signal_modes(kernel: MixedKernel) -> None:
    """Where the cube names vector core 1 by adding 16 to a flag, the plain flag is that of core 0 alone."""
    signals = [op for half in kernel.functions for op in half.walk() if isinstance(op, pto.SignalOp)]
    single = {op.flag % SIGNAL_IDS for op in signals if isinstance(op.flag, int) and op.mode is SignalMode.ONE_VECTOR}
    for op in signals:
        if op.ffts_mode is None and op.flag in single:
            op.ffts_mode = IntegerAttr(int(SignalMode.ONE_VECTOR), i32)


def _check_slots(ring: Ring) -> None:
    op = ring.declaration
    if ring.through_gm and ring.gm is None:
        raise error_at(op, f"{op.name}: a queue on {pto.arch_of(op)} goes through global memory; add a gm_slot_buffer")
    if ring.has_slot_entries:
        return
    memory = memory_of(op, ring.direction.space)
    if ring.base is None:
        wanted = "has to be a constant or come from pto.reserve_buffer"
        raise error_at(op, f"{op.name}: beside tiles with addresses, a consumer's buffer {wanted}")
    if ring.base < 0 or ring.base % memory.alignment or ring.slot_size % memory.alignment:
        raise error_at(op, f"{op.name}: a buffer's address and slot_size have to be multiples of {memory.alignment}")


def _check_agreement(cube: Ring, vector: Ring) -> None:
    def facts(ring: Ring) -> dict[str, object]:
        return {
            "dir_mask": int(ring.declaration.directions),
            "slot_size": ring.slot_size,
            "slot_num": ring.slots,
            "the kind of entry": "a view" if ring.has_slot_entries else "a tile",
            "the first flag": ring.ready_flag,
            "the consumer's buffer": None if ring.through_gm else ring.base,
        }

    for (what, here), there in zip(facts(vector).items(), facts(cube).values(), strict=True):
        if here != there:
            note = Note(f"on the cube core, it is {there}", location_of(cube.declaration))
            raise error_at(vector.declaration, f"the two ends of a queue disagree: {what} is {here} here", note)


def _offset_by_block(rings: list[Ring]) -> None:
    """A kernel that computes where its slots are has seen to that itself."""
    places = {ring.declaration: place for ring in rings if ring.gm is not None and (place := _fixed_place(ring.gm))}
    strides: dict[SSAValue, int] = {}
    for op, (array, start) in places.items():
        elements = -(-len(op.directions) * op.slots * op.slot_size // pto.pointer_of(array).element.size)
        strides[array] = max(strides.get(array, 0), start + elements)
    for op, (array, _) in places.items():
        b = Builder.before(op)
        block = b.insert(arith.IndexCastOp(b.insert(pto.GetBlockIdxOp()), IndexType())).result
        op.operands[0] = b.insert(pto.AddPtrOp(op.operands[0], b.index(b.mul(block, strides[array])))).result


def _fixed_place(pointer: SSAValue) -> tuple[SSAValue, int] | None:
    """The parameter into which `pointer` points, and how far, if that is a constant."""
    if isinstance(op := pointer.owner, pto.ViewOp):
        place, step = _fixed_place(op.source), constant_of(op.operands[1])
        return None if place is None or step is None else (place[0], place[1] + step)
    is_parameter = isinstance(pointer, BlockArgument) and isinstance(pointer.block.parent_op(), FuncOp)
    return (pointer, 0) if is_parameter else None

"""The one signature through which the runtime starts any kernel.

    i32 @launch.NAME(ptr frame, i64 block_idx, i64 block_num)

The frame has 8 bytes for each argument, an i64 or a double, and 16 for a buffer: its address and its length.
"""

from collections.abc import Iterator
from itertools import count

from xdsl.dialects import func
from xdsl.dialects.builtin import Float64Type, IndexType, i32
from xdsl.ir import Attribute

from ptoc.llvm_text import F32, F64, I32, I64, PTR, VOID, Function, Module, Value
from ptoc.lowering.loops.llvm import arithmetic, buffers, halves
from ptoc.lowering.loops.llvm.access import CACHE_LINE
from ptoc.lowering.loops.llvm.features import Features
from ptoc.lowering.loops.llvm.functions import Callee

_STACK_BYTES = 16 << 10
"""A thread's stack may be as small as 32 KiB, so more memory than this comes from the heap."""
_OUT_OF_MEMORY = -1


def is_entry(op: func.FuncOp) -> bool:
    """Entries end in the block's index and count, return a status, and need only a buffer's address and length."""
    inputs = op.function_type.inputs.data
    return (
        "pto.signature" in op.attributes
        and op.function_type.outputs.data == (i32,)
        and inputs[-2:] == (IndexType(), IndexType())
        and all(len(buffers.part_types(type, op)) <= 2 for type in inputs if buffers.is_memref(type))
    )


def emit_launcher(op: func.FuncOp, callee: Callee, module: Module, features: Features) -> None:
    code = Function(module, f"launch.{op.sym_name.data}", I32, [PTR, I64, I64], "noinline")
    frame, *block = code.parameters
    slots = (frame.offset(position, I64) for position in count())
    arguments = [part for type in op.function_type.inputs.data[:-2] for part in _unpack(slots, type, op, features)]
    assert callee.scratch_bytes is not None
    if callee.scratch_bytes <= _STACK_BYTES:
        code.ret(code.call(I32, callee.symbol, code.stack(callee.scratch_bytes, CACHE_LINE), *arguments, *block))
        return
    memory = code.call(PTR, "malloc", code.index(min(callee.scratch_bytes + CACHE_LINE, 1 << 62)))
    after = code.block("launched", [I32])
    code.leave_if(memory.eq(0), after, code.constant(_OUT_OF_MEMORY, I32), rare=True)
    scratch = memory.offset(-memory.convert("ptrtoint", I64) & CACHE_LINE - 1)
    status = code.call(I32, callee.symbol, scratch, *arguments, *block)
    code.call(VOID, "free", memory)
    code.jump(after, status)
    code.ret(*code.enter(after))


def _unpack(slots: Iterator[Value], type: Attribute, op: func.FuncOp, features: Features) -> list[Value]:
    if buffers.is_memref(type):
        return [next(slots).load(PTR), next(slots).load(I64)][: len(buffers.part_types(type, op))]
    scalar = arithmetic.scalar_type(type, op)
    if halves.is_half(type) or isinstance(type, Float64Type):
        return [halves.narrow(next(slots).load(F64), type, features)]
    return [next(slots).load(F64).convert("fptrunc", F32) if scalar == F32 else next(slots).load(I64).resize(scalar)]

"""What the scalar pipe does in PTO-ISA: queries, single elements, flags, and signals between cores."""

from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import I64
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import Pipe, tile_of
from ptoc.dialects.pto.attributes import KernelKind
from ptoc.dialects.pto.hardware import core_of
from ptoc.lowering.ascend.cpp import Code, call, cast, integer, member
from ptoc.lowering.ascend.cpp.code import scalar_type, type_name
from ptoc.lowering.ascend.functions import cores_in_block
from ptoc.lowering.ascend.pto_isa import helpers
from ptoc.lowering.ascend.pto_isa.handles import HandlePrinter
from ptoc.lowering.ascend.pto_isa.views import spelt


def print_block_query(op: pto.GetBlockIdxOp | pto.GetBlockNumOp, p: HandlePrinter) -> None:
    p.define(op.result, cast(call(op.name.removeprefix("pto.")), "int64_t"))


def print_subblock_index(op: pto.GetSubblockIdxOp, p: HandlePrinter) -> None:
    p.define(op.result, integer(0) if cores_in_block(op) == 1 else cast(call("get_subblockid"), "int64_t"))


def print_subblock_count(op: pto.GetSubblockNumOp, p: HandlePrinter) -> None:
    p.bind(op.result, integer(cores_in_block(op)))


def print_set_value(op: pto.TSetValOp, p: HandlePrinter) -> None:
    value = p.scalars.converted(op.value, tile_of(op.memory).element)
    p.text.add(f"{call(member(p.tile(op.memory), '.SetValue'), p.code(op.offset), value)};")


def print_get_value(op: pto.TGetValOp, p: HandlePrinter) -> None:
    read = call(member(p.tile(op.memory), ".GetValue"), p.code(op.offset))
    _declare_element(p, op.result, read, tile_of(op.memory).element)


def print_load_scalar(op: pto.LoadScalarOp, p: HandlePrinter) -> None:
    read = Code(member(p.code(op.memory), f"[{p.code(op.offset)}]"))
    if p.has_stores:
        p.helpers.add(helpers.LOAD_FRESH)
        read = call("LoadFresh", f"&{read}")
    _declare_element(p, op.result, read, pto.pointer_of(op.memory).element)


def _declare_element(p: HandlePrinter, result: SSAValue, read: Code, element: ElementType) -> None:
    p.declare(result, cast(Code(read.text, type_name(element)), type_name(scalar_type(result.type) or I64)))


def print_invalidate_cache(op: pto.CacheInvalidOp, p: HandlePrinter) -> None:
    p.helpers.add(helpers.INVALIDATE)
    arguments = ("nullptr", "true") if op.start is None else (spelt(p.view(op.start).offset), "false")
    p.text.add(f"{call('InvalidateCache', *arguments)};")


def print_fence(op: pto.FenceOp, p: HandlePrinter) -> None:
    p.helpers.add(helpers.FENCE)
    p.text.add("Fence();")


def print_sync(op: pto.FlagOp | pto.DrainOp, p: HandlePrinter) -> None:
    pipes = (op.source, op.target) if isinstance(op, pto.FlagOp) else (op.pipe,)
    for pipe in pipes:
        if pipe not in (*core_of(op).pipes, Pipe.ALL):
            raise error_at(op, f"a {pto.stated_kind(op) or KernelKind.VECTOR} core has no {pipe}")
    if isinstance(op, pto.FlagOp) and pipes in core_of(op).events:
        event = f"EVENT_ID{op.event}" if isinstance(op.event, int) else call("event_t", p.code(op.event))
        p.text.add(f"{call('set_flag' if op.IS_SET else 'wait_flag', *pipes, event)};")
    elif not (isinstance(op, pto.FlagOp) and op.IS_SET):
        pipe = pipes[0] if len({*pipes}) == 1 else Pipe.ALL
        if pipe not in core_of(op).in_order:
            p.text.add(f"pipe_barrier({pipe});")


def print_signal(op: pto.SignalOp, p: HandlePrinter) -> None:
    flag = spelt(p.numbers.of(op.flag))
    if op.mode is pto.SignalMode.ONE_VECTOR:
        statement = call("set_intra_block" if op.IS_SET else "wait_intra_block", op.pipe, flag)
    elif op.IS_SET:
        statement = call("ffts_cross_core_sync", op.pipe, call("getFFTSMsg", int(op.mode), flag))
    else:
        statement = call("wait_flag_dev", *[op.pipe] * core_of(op).waits_by_pipe, flag)
    p.text.add(f"{statement};")

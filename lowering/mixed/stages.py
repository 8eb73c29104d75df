"""Splits a stage that tiling wrote for both kinds of core. It reads as one program that runs in order."""

from typing import Final

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation

from ptoc.dialects import pto
from ptoc.dialects.building import Builder
from ptoc.dialects.pto import KernelKind, Pipe
from ptoc.dialects.pto.hardware import VECTOR_CORES
from ptoc.dialects.pto.mixed import GROUP_STAGE
from ptoc.lowering.ascend.pipelining import trip_count
from ptoc.lowering.calls import dissolve
from ptoc.lowering.mixed.handovers import Handover, cores_of, handovers
from ptoc.lowering.mixed.sections import put_in_section, split_function

_STORING_PIPES: Final = {KernelKind.CUBE: Pipe.FIX, KernelKind.VECTOR: Pipe.MTE3}


def split_stage(function: FuncOp) -> None:
    """Both halves keep the control flow, and signals keep their uses of global memory in order."""
    del function.attributes[GROUP_STAGE]
    signals = handovers(function.body.block)
    work = _work_in(function.body.block)
    for statement, ways in signals.items():
        for way in ways:
            _signal(statement, way)
    for statement, kind in work:
        put_in_section([statement], kind)
        if kind is KernelKind.VECTOR and isinstance(statement, scf.ForOp):
            _take_own_iteration(statement)
    split_function(function)


def _work_in(block: Block) -> list[tuple[Operation, KernelKind]]:
    """The statements that only one kind of core runs."""
    found: list[tuple[Operation, KernelKind]] = []
    for statement in block.ops:
        if (cores := cores_of(statement)) is None:
            found += (each for region in statement.regions for inner in region.blocks for each in _work_in(inner))
        elif len(cores) == 1:
            found.append((statement, cores[0]))
    return found


def _signal(statement: Operation, way: Handover) -> None:
    b, mode = Builder.before(statement), pto.SignalMode.VECTOR_PAIR if way.setter is way.waiter else None
    # A store from acc waits on its own pipe, so that the products for it need not.
    is_store = way.waiter is KernelKind.CUBE and isinstance(statement, pto.CubeStoreOp)
    # On A5 two pipes that waited for one flag would race for its signals.
    pipe, flag = (Pipe.FIX, len(Handover) + way) if is_store else (Pipe.MTE2, int(way))
    put_in_section([b.insert(pto.SyncSetOp(_STORING_PIPES[way.setter], flag, mode))], way.setter)
    put_in_section([b.insert(pto.SyncWaitOp(pipe, flag, mode))], way.waiter)


def _take_own_iteration(loop: scf.ForOp) -> None:
    b = Builder.before(loop)
    core = b.insert(arith.IndexCastOp(b.insert(pto.GetSubblockIdxOp()), IndexType())).result
    core.name_hint = "core"
    with b.when(trip_count(loop) == VECTOR_CORES or b.compare("slt", core, loop.ub)):
        if b.point.insert_before is not loop:
            loop.detach()
            b.insert(loop)
    dissolve(loop, loop.body.block, [core])

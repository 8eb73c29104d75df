"""Walks scheduled IR for one block at a time, and issues its ops to a core."""

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp, UnrealizedConversionCastOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ptoc.dialects import pto
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import VECTOR_CORE_PIPES, Event, Pipe, arch_of
from ptoc.dialects.pto.chips import Places, chip_of, why_not_native
from ptoc.runtime.control_flow import Evaluator, Step
from ptoc.runtime.scalars import dtype_of
from ptoc.runtime.simulator import handles, movement
from ptoc.runtime.simulator.core import Core, Flag, Work
from ptoc.runtime.simulator.global_memory import GlobalMemory
from ptoc.runtime.simulator.tile_memory import Region, TileHandle, TileMemory
from ptoc.runtime.simulator.vector import Elementwise, Reduction

_BINDINGS_KEPT = 64


class Machine(Evaluator):
    """Runs the blocks of one launch, one after another."""

    def __init__(self, module: ModuleOp, entry: FuncOp, buffers: GlobalMemory, strict: bool) -> None:
        super().__init__(module)
        self._entry, self._buffers, self._strict = entry, buffers, strict
        self._arch = arch_of(entry)
        self.chip = chip_of(self._arch)
        self._places = Places()
        self._tiles = TileMemory(self.chip.memory_bytes)
        self._begin(0, 1)
        self.translate(entry)

    def run_block(self, arguments: Sequence[Any], block: int, blocks: int) -> Core:
        self._begin(block, blocks)
        self.call(self._entry, arguments)
        self._core.finish()
        return self._core

    def _begin(self, block: int, blocks: int) -> None:
        self._block, self._blocks = block, blocks
        self._core = Core(orders_vector_ops=not self.chip.needs_vector_barriers, name_global=self._buffers.name)
        self._tiles.reset()

    def step(self, op: Operation) -> Step:
        if isinstance(op, pto.SectionVectorOp):
            return self.assigning(op, self.body(op.body))
        return super().step(op)

    def function_of(self, op: Operation) -> Callable[..., Any]:
        match op:
            case pto.PipeOp():
                return self._issuer(op)
            case pto.FlagOp():
                return self._flag(op)
            case pto.DrainOp(pipe=Pipe.ALL):
                return lambda: self._core.drain_all()
            case pto.DrainOp():
                pipe = _pipe_number(op, op.pipe)
                return lambda: self._core.drain(pipe)
            case UnrealizedConversionCastOp(outputs=[result]):
                return partial(movement.scalar_of, type=result.type)
            case pto.GetBlockIdxOp():
                return lambda: self._block
            case pto.GetBlockNumOp():
                return lambda: self._blocks
            case pto.GetSubblockIdxOp():
                return lambda: 0
            case pto.GetSubblockNumOp():
                return lambda: 1
            case _:
                return handles.function_of(op) or super().function_of(op)

    def _issuer(self, op: pto.PipeOp) -> Callable[..., Any]:
        if (reason := why_not_native(op, self._arch, self._places)) is not None:
            raise error_at(op, f"{op.name} cannot run on the chip: {reason}")
        pipe, bind = _pipe_number(op, op.pipe), self._binder(op)

        def issue(*operands: Any) -> Any:
            return self._core.run(pipe, bind(*[x.region if isinstance(x, TileHandle) else x for x in operands]))

        return issue

    def _binder(self, op: pto.PipeOp) -> Callable[..., Work]:
        match op:
            case pto.ElementwiseOp():
                return _remembering(op, Elementwise(op, self._tiles, self._strict).bind)
            case pto.ReductionOp():
                return _remembering(op, Reduction(op, self._tiles, self._strict).bind)
            case pto.TLoadOp():
                return partial(movement.load, op, self._tiles, self._buffers)
            case pto.TStoreOp():
                return partial(movement.store, op, self._tiles, self._buffers, strict=self._strict)
            case pto.LoadScalarOp():
                return partial(movement.load_scalar, op, self._buffers)
            case pto.TGetValOp():
                return partial(movement.get_value, op, self._tiles)
            case pto.TSetValOp():
                return partial(movement.set_value, op, self._tiles)
            case _:
                raise error_at(op, f"the simulator has no model of {op.name}")

    def _flag(self, op: pto.FlagOp) -> Callable[..., None]:
        source, target = _pipe_number(op, op.source), _pipe_number(op, op.target)
        act, stated = Core.set_flag if op.IS_SET else Core.wait_flag, op.event

        def flag(event: int) -> None:
            if not 0 <= event < len(Event):
                raise error_at(op, f"{op.name}: expected an event id from 0 to {len(Event) - 1}, found {event}")
            act(self._core, op, Flag(source, target, event))

        return partial(flag, stated) if isinstance(stated, int) else flag


def _pipe_number(op: Operation, pipe: Pipe) -> int:
    if pipe not in VECTOR_CORE_PIPES:
        raise error_at(op, f"{op.name} cannot use {pipe}: a vector core has {', '.join(VECTOR_CORE_PIPES)}")
    return VECTOR_CORE_PIPES.index(pipe)


def _remembering(op: pto.TileOp, bind: Callable[[Sequence[Any]], Work]) -> Callable[..., Work]:
    """A loop gives a vector op the same few operands again and again, so binding them once pays."""
    remembered = lru_cache(_BINDINGS_KEPT)(bind)
    if not any(role is pto.Access.SCALAR for role in op.form):
        return lambda *operands: remembered(operands)
    dtype = dtype_of(next(value.type for value in op.ins if not isinstance(value.type, pto.TileType)))

    def key(operand: Any) -> Hashable:
        return operand if isinstance(operand, Region) else np.asarray(operand, dtype).tobytes()  # -0 is not 0

    return lambda *operands: remembered(tuple(map(key, operands)))

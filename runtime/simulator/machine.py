"""Walks scheduled IR for one block at a time, and issues its ops to a core."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnrealizedConversionCastOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ptoc.dialects import pto
from ptoc.dialects.checks import ASSERTION_ATTRIBUTE, INDEX_ATTRIBUTE
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import Event, Pipe, arch_of
from ptoc.dialects.pto.analysis.places import Places
from ptoc.dialects.pto.chips import why_not_native
from ptoc.dialects.pto.sorts import MERGE_COUNTS
from ptoc.runtime.control_flow import Evaluator, Step
from ptoc.runtime.simulator import handles, movement
from ptoc.runtime.simulator.core import BlockTrace, CoreState, Flag
from ptoc.runtime.simulator.instructions import model_of
from ptoc.runtime.simulator.rearranging import index_error
from ptoc.runtime.simulator.tile_memory import TileHandle

_CORE_QUERIES: dict[type[pto.CoreQueryOp], Callable[[CoreState], int]] = {
    pto.GetBlockIdxOp: lambda state: state.block,
    pto.GetBlockNumOp: lambda state: state.blocks,
}


class Machine(Evaluator):
    """Runs the blocks of one launch, one after another."""

    def __init__(self, module: ModuleOp, entry: FuncOp, state: CoreState, strict: bool) -> None:
        super().__init__(module)
        self._entry, self._state, self._strict = entry, state, strict
        self._arch, self._places = arch_of(entry), Places()
        self.translate(entry)

    def run_block(self, arguments: Sequence[Any], block: int, blocks: int) -> BlockTrace:
        self._state.begin(block, blocks)
        self.call(self._entry, arguments)
        return self._state.finish()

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
                return self._state.drain_all
            case pto.DrainOp():
                return partial(self._state.drain, self._checked(op, op.pipe))
            case pto.SyncOp():  # the model has no cache
                return lambda *_: None
            case UnrealizedConversionCastOp(outputs=[result]):
                return partial(movement.scalar_of, type=result.type)
            case arith.ConstantOp() if op.result.type == MERGE_COUNTS:
                return lambda: None  # nothing reads the counts
            case pto.SubblockQueryOp():
                return lambda: op.VALUE
            case pto.CoreQueryOp():
                return partial(_CORE_QUERIES[type(op)], self._state)
            case _ if isinstance(name := op.attributes.get(INDEX_ATTRIBUTE), StringAttr):
                return partial(_check_index, op, name.data)
            case _ if isinstance(message := op.attributes.get(ASSERTION_ATTRIBUTE), StringAttr):
                return partial(_check_assertion, op, message.data)
            case _:
                return handles.function_of(op) or super().function_of(op)

    def _issuer(self, op: pto.PipeOp) -> Callable[..., Any]:
        if (reason := why_not_native(op, self._arch, self._places)) is not None:
            raise error_at(op, f"{op.name} cannot run on the chip: {reason}")
        pipe, bind = self._checked(op, op.pipe), model_of(op, self._state, self._strict)

        def issue(*operands: Any) -> Any:
            return self._state.run(pipe, bind(*[x.region if isinstance(x, TileHandle) else x for x in operands]))

        return issue

    def _flag(self, op: pto.FlagOp) -> Callable[..., None]:
        source, target = self._checked(op, op.source), self._checked(op, op.target)
        if source is not target and (source, target) not in self._state.core.events:
            raise error_at(op, f"{op.name} cannot run on the chip: no flag goes from {source} to {target}")
        act, stated = self._state.set_flag if op.IS_SET else self._state.wait_flag, op.event

        def flag(event: int) -> None:
            if not 0 <= event < len(Event):
                raise error_at(op, f"{op.name}: expected an event id from 0 to {len(Event) - 1}, found {event}")
            act(op, Flag(source, target, event))

        return partial(flag, stated) if isinstance(stated, int) else flag

    def _checked(self, op: Operation, pipe: Pipe) -> Pipe:
        if pipe not in (pipes := self._state.core.pipes):
            raise error_at(op, f"{op.name} cannot use {pipe}: this core has {', '.join(pipes)}")
        return pipe


def _check_assertion(op: Operation, message: str, a: int, b: int) -> int:
    if a == b:
        raise error_at(op, message)
    return True


def _check_index(op: Operation, name: str, index: int, limit: int) -> int:
    if not 0 <= index < limit:
        raise index_error(op, name, index, limit)
    return True

"""Walks scheduled IR for one block at a time, and issues its ops to a core."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp, StringAttr, UnrealizedConversionCastOp
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.checks import ASSERTION_ATTRIBUTE, INDEX_ATTRIBUTE
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import Event, Pipe, arch_of
from ptoc.dialects.pto.analysis.places import Places
from ptoc.dialects.pto.chips import why_not_native
from ptoc.dialects.pto.sorts import MERGE_COUNTS
from ptoc.runtime.control_flow import Step
from ptoc.runtime.coroutines import Coroutine, PausingEvaluator
from ptoc.runtime.simulator import handles, movement, output
from ptoc.runtime.simulator.core import CoreState, Flag
from ptoc.runtime.simulator.instructions import model_of
from ptoc.runtime.simulator.queues import RingEnd, check_loans
from ptoc.runtime.simulator.rearranging import index_error
from ptoc.runtime.simulator.signals import Network
from ptoc.runtime.simulator.tile_memory import TileHandle

_CORE_QUERIES: dict[type[pto.CoreQueryOp], Callable[[CoreState], int]] = {
    pto.GetBlockIdxOp: lambda state: state.block,
    pto.GetBlockNumOp: lambda state: state.blocks,
    pto.GetSubblockIdxOp: lambda state: state.subblocks.index(state),
    pto.GetSubblockNumOp: lambda state: len(state.subblocks),
}


class Machine(PausingEvaluator):
    """Runs the function of one core."""

    def __init__(self, module: ModuleOp, state: CoreState, strict: bool) -> None:
        super().__init__(module)
        self.state, self._strict = state, strict
        self._arch, self._places = arch_of(state.function), Places()
        rings = pto.rings_of(state.function) if len(state.group) > 1 else {}
        self.ends = {key: RingEnd(ring, state) for key, ring in rings.items()}
        self._entry = self.coroutine(state.function)

    def begin(self, network: Network) -> None:
        self._network = network
        for end in self.ends.values():
            end.begin(network)

    def run(self, arguments: Sequence[Any]) -> Coroutine:
        yield from self._entry(arguments)
        for end in self.ends.values():
            yield from end.finish()
        return (yield from self.state.finish())

    def step(self, op: Operation) -> Step:
        if isinstance(op, pto.SectionVectorOp):
            return self.assigning(op, self.body(op.body))
        return super().step(op)

    def can_pause(self, op: Operation) -> bool:
        match op:
            case pto.FlagOp():
                return not op.IS_SET and op.target is Pipe.S
            case pto.DrainOp():
                return op.pipe is Pipe.ALL
            case _:
                return isinstance(op, pto.QueueOp | pto.SignalOp | pto.SyncAllOp) or output.prints(op)

    def coroutine_of(self, op: Operation) -> Callable[..., Coroutine]:
        match op:
            case pto.FlagOp():
                return partial(self._then_wait, self._flag(op))
            case pto.SignalOp():
                self._checked(op, op.pipe)
                stated = [] if op.static_id is None else [op.static_id.value.data]
                return partial(self._signal, op, *stated)
            case pto.SyncAllOp():
                return lambda *operands: self._network.sync_all(op, self.state, *operands[1:])
            case _ if output.prints(op):
                return partial(output.run, op, self.state)
            case pto.QueueOp():
                self._check_native(op)
                if op.ring_key not in self.ends:
                    raise error_at(op, f"{op.name}: no mixed kernel declares a queue with id = {op.queue} for it")
                return self.ends[op.ring_key].coroutine_of(op)
            case _:
                return self.state.drain_all

    def function_of(self, op: Operation) -> Callable[..., Any]:
        match op:
            case pto.PipeOp():
                return self._issuer(op)
            case pto.FlagOp():
                return self._flag(op)
            case pto.InitializePipeOp():
                return partial(self._initialize, op)
            case pto.DrainOp():
                return partial(self.state.drain, self._checked(op, op.pipe))
            case pto.SyncOp() | pto.CrossCoreOp() | pto.BufferOp():  # caches, and addresses that are settled
                return lambda *_: None
            case UnrealizedConversionCastOp(outputs=[result]):
                return partial(movement.scalar_of, type=result.type)
            case arith.ConstantOp() if op.result.type == MERGE_COUNTS:
                return lambda: None  # nothing reads the counts
            case pto.CoreQueryOp():
                return partial(_CORE_QUERIES[type(op)], self.state)
            case _ if isinstance(name := op.attributes.get(INDEX_ATTRIBUTE), StringAttr):
                return partial(_check_index, op, name.data)
            case _ if isinstance(message := op.attributes.get(ASSERTION_ATTRIBUTE), StringAttr):
                return partial(_check_assertion, op, message.data)
            case _:
                return handles.function_of(op) or super().function_of(op)

    def _check_native(self, op: pto.PipeOp) -> None:
        if (reason := why_not_native(op, self._arch, self._places)) is not None:
            raise error_at(op, f"{op.name} cannot run on the chip: {reason}")

    def _issuer(self, op: pto.PipeOp) -> Callable[..., Any]:
        self._check_native(op)
        pipe, bind = self._checked(op, op.pipe), model_of(op, self.state, self._strict)

        def issue(*operands: Any) -> Any:
            return self.state.run(pipe, bind(*[x.region if isinstance(x, TileHandle) else x for x in operands]))

        def issue_checked(*operands: Any) -> Any:
            check_loans(op, operands)
            return issue(*operands)

        return issue_checked if self.ends else issue

    def _then_wait(self, action: Callable[..., None], *operands: Any) -> Coroutine:
        action(*operands)
        return self.state.until_issuing()

    def _signal(self, op: pto.SignalOp, flag: int) -> Coroutine:
        if not op.IS_SET:
            return self._network.wait(op, self.state, flag)
        return self._then_wait(self._network.set, op, self.state, op.pipe, op.mode, flag)

    def _initialize(self, op: pto.InitializePipeOp, *operands: Any) -> None:
        values: dict[SSAValue | None, Any] = dict(zip(op.operands, operands, strict=True))
        for end in self.ends.values():
            if end.ring.declaration is op:
                end.gm = values.get(end.ring.gm)

    def _flag(self, op: pto.FlagOp) -> Callable[..., None]:
        source, target = self._checked(op, op.source), self._checked(op, op.target)
        if source is not target and (source, target) not in self.state.core.events:
            raise error_at(op, f"{op.name} cannot run on the chip: no flag goes from {source} to {target}")
        act, stated = self.state.set_flag if op.IS_SET else self.state.wait_flag, op.event

        def flag(event: int) -> None:
            if not 0 <= event < len(Event):
                raise error_at(op, f"{op.name}: expected an event id from 0 to {len(Event) - 1}, found {event}")
            act(op, Flag(source, target, event))

        return partial(flag, stated) if isinstance(stated, int) else flag

    def _checked(self, op: Operation, pipe: Pipe) -> Pipe:
        if pipe not in (pipes := self.state.core.pipes):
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

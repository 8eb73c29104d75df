"""Who hears a signal, in each of its modes, and `syncall`."""

from collections.abc import Hashable, Sequence

from xdsl.ir import Operation

from ptoc.dialects import pto
from ptoc.dialects.locations import error_at, location_of
from ptoc.dialects.pto import KernelKind, Pipe, SignalMode
from ptoc.dialects.pto.hardware import SIGNAL_IDS, VECTOR_CORES
from ptoc.errors import HazardError, Note
from ptoc.runtime.coroutines import Coroutine
from ptoc.runtime.simulator.core import CoreState
from ptoc.runtime.simulator.counters import Meeting, Wait

Cores = Sequence[CoreState]


def joins_blocks(op: Operation) -> bool:
    """Whether `op` needs all blocks to run at the same time."""
    return isinstance(op, pto.SyncAllOp) or (isinstance(op, pto.SignalOp) and op.mode is SignalMode.ALL_OF_KIND)


class Network:
    """The signals between some cores that run at the same time."""

    def __init__(self, cores: Cores) -> None:
        self._cores = cores
        self._meetings: dict[Hashable, Meeting] = {}

    def set(self, op: Operation, state: CoreState, pipe: Pipe, mode: SignalMode, flag: int) -> None:
        senders, receivers, counter = self._route(op, state, mode, flag)
        if (key := (counter, *senders, None, *receivers)) not in self._meetings:
            counters, name = [each.counters[counter] for each in receivers], f"flag {flag % SIGNAL_IDS}"
            self._meetings[key] = Meeting(name, senders, counters, _other_side(receivers[0], flag, is_set=False))
        state.signal(op, pipe, self._meetings[key])

    def wait(self, op: pto.SignalOp, state: CoreState, flag: int) -> Coroutine:
        def explain() -> tuple[str, list[Note]]:
            others = {each.function: each for each in (state, *state.group) if each.core is not state.core}
            others = others if op.mode in (SignalMode.GROUP, SignalMode.ONE_VECTOR) else {}
            notes = [_other_side(each, flag, is_set=True) for each in others.values() or [state]]
            return f"flag {flag}, which is not set by every core that has to", notes

        _check_flag(op, op.mode, flag)
        return state.wait_for(op.pipe, Wait(op, state.counters[flag], explain))

    def sync_all(self, op: pto.SyncAllOp, state: CoreState, stated_cores: int = 0) -> Coroutine:
        if _kind(state) not in op.kinds:
            return ()
        if (meeting := self._meetings.get(op.kinds)) is None:
            cores = [each for each in self._cores if _kind(each) in op.kinds]
            counters, waiter = (
                [each.counters[op.kinds] for each in cores],
                Note("it is waited for here", location_of(op)),
            )
            meeting = self._meetings[op.kinds] = Meeting(op.name, cores, counters, waiter)
        if stated_cores and stated_cores != (count := sum(_kind(each) in op.kinds for each in self._cores)):
            raise HazardError(f"{op.name} counts on {stated_cores} cores, but this launch has {count}", location_of(op))

        def explain() -> tuple[str, list[Note]]:
            absent = [each for each in self._cores if _kind(each) in op.kinds and not each.stalls()]
            notes = [Note(f"{each.name} has finished without it", location_of(each.function)) for each in absent[:1]]
            return "the other cores to reach it", notes

        yield from state.drain_all()
        state.signal(op, Pipe.S, meeting)
        return (yield from state.wait_for(Pipe.S, Wait(op, state.counters[op.kinds], explain)))

    def check_balance(self) -> None:
        for meeting in self._meetings.values():
            meeting.check_balance()

    def _route(self, op: Operation, state: CoreState, mode: SignalMode, flag: int) -> tuple[Cores, Cores, int]:
        """The cores that all have to set the flag, those that then hear it, and the id under which they do."""
        _check_flag(op, mode, flag)
        if mode is SignalMode.ALL_OF_KIND:
            return (alike := [each for each in self._cores if each.core is state.core]), alike, flag
        cube, *vectors = state.group
        if not vectors or (mode is SignalMode.VECTOR_PAIR and state is cube):
            raise error_at(op, f"{op.name} cannot use mode {mode:d} here: it has no core to signal")
        if mode is SignalMode.VECTOR_PAIR:
            return vectors, vectors, flag
        if mode is SignalMode.GROUP:
            return ([cube], vectors, flag) if state is cube else (vectors, [cube], flag)
        if not state.core.waits_by_pipe:
            raise error_at(op, f"{op.name} cannot run on the chip: it has no signal for one vector core alone")
        if state is cube:
            return [cube], [vectors[flag // SIGNAL_IDS]], flag % SIGNAL_IDS
        return [state], [cube], flag % SIGNAL_IDS + SIGNAL_IDS * vectors.index(state)


def _kind(state: CoreState) -> KernelKind:
    return pto.stated_kind(state.function) or KernelKind.VECTOR


def _check_flag(op: Operation, mode: SignalMode, flag: int) -> None:
    if not 0 <= flag < (limit := SIGNAL_IDS * (VECTOR_CORES if mode is SignalMode.ONE_VECTOR else 1)):
        raise error_at(op, f"{op.name}: expected a flag id from 0 to {limit - 1}, found {flag}")


def _other_side(state: CoreState, flag: int, *, is_set: bool) -> Note:
    """Points at an op with which `state` may set `flag`, or wait for it."""
    rings, verb = pto.rings_of(state.function), "sets" if is_set else "waits for"

    def uses_flag(op: Operation) -> bool:
        if isinstance(op, pto.QueueOp):
            ring = rings[op.ring_key]
            return flag % SIGNAL_IDS == (ring.ready_flag if is_set == op.IS_PRODUCER else ring.free_flag)
        if not isinstance(op, pto.SignalOp) or is_set != op.IS_SET:
            return False
        return not isinstance(op.flag, int) or (op.flag - flag) % SIGNAL_IDS == 0

    if (op := next(filter(uses_flag, state.function.walk()), None)) is None:
        return Note(f"{state.name} runs this function, which never {verb} it", location_of(state.function))
    return Note(f"{state.name} {verb} it here", location_of(op))

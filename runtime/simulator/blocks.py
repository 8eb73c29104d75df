"""Runs the blocks of a launch. The cores of a block take turns, and so do all blocks if they signal each other."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ptoc.dialects.locations import location_of
from ptoc.dialects.pto import core_of
from ptoc.errors import HazardError, Note
from ptoc.runtime.coroutines import Coroutine
from ptoc.runtime.simulator.core import CoreState, FlagWait
from ptoc.runtime.simulator.counters import Wait
from ptoc.runtime.simulator.global_memory import GlobalMemory
from ptoc.runtime.simulator.machine import Machine
from ptoc.runtime.simulator.races import History, Lane, PipeHistory, SharedHistory, check_between_blocks
from ptoc.runtime.simulator.signals import Network, joins_blocks
from ptoc.runtime.simulator.timing import Log

_GROUP_NAMES = ("the cube core", "vector core 0", "vector core 1")
_MOST_WAITS_LISTED = 8


class Blocks:
    """Those of one kernel. `functions` has what each core of a block runs: one function, or those of a group."""

    def __init__(self, module: ModuleOp, functions: Sequence[FuncOp], memory: GlobalMemory, strict: bool) -> None:
        self._module, self._functions, self._memory, self._strict = module, functions, memory, strict
        self.most_resident = core_of(functions[0]).count
        self._joining = next((op for each in dict.fromkeys(functions) for op in each.walk() if joins_blocks(op)), None)
        self._machines = [self._new_machines()]

    def run(self, arguments: Sequence[Any], count: int) -> list[list[Log]]:
        """Gives the log of each core of each block."""
        if self._joining is None:
            runs = [self._run_together(arguments, range(block, block + 1), count) for block in range(count)]
            check_between_blocks([history for _, history in runs], self._memory.describe)
            return [logs for (logs,), _ in runs]
        if count > self.most_resident:
            kind = "groups" if len(self._functions) > 1 else "cores"
            raise HazardError(
                f"deadlock: {self._joining.name} needs all blocks to run at the same time, "
                f"but the {count} blocks outnumber the chip's {self.most_resident} {kind}",
                location_of(self._joining),
            )
        self._machines += [self._new_machines() for _ in range(count - len(self._machines))]
        return self._run_together(arguments, range(count), count)[0]

    def _new_machines(self) -> list[Machine]:
        states = [CoreState(function, self._memory) for function in self._functions]
        for state in states:
            state.group = states
        machines = [Machine(self._module, state, self._strict) for state in states]
        for machine in machines:
            others = [other for other in machines if other.state.core is not machine.state.core]
            for key, end in machine.ends.items():
                end.peers = [other.ends[key] for other in others[: end.ring.vector_cores] if key in other.ends]
        return machines

    def _run_together(self, arguments: Sequence[Any], blocks: range, count: int) -> tuple[list[list[Log]], History]:
        groups = self._machines[: len(blocks)]
        machines, lanes, firsts = [machine for group in groups for machine in group], list[Lane](), list[int]()
        for block, group in zip(blocks, groups, strict=True):
            for machine, name in zip(group, _GROUP_NAMES if len(group) > 1 else [""], strict=True):
                names = [name, f"block {block}" if self._joining is not None else ""]
                firsts.append(len(lanes))
                lanes += [Lane(" of ".join(filter(None, names)), pipe) for pipe in machine.state.core.pipes]
        history = (SharedHistory if len(machines) > 1 else PipeHistory)(lanes, self._memory.describe)
        network = Network([machine.state for machine in machines])
        for index, (machine, first) in enumerate(zip(machines, firsts, strict=True)):
            machine.state.begin(blocks[index // len(self._functions)], count, lanes, first, history)
            machine.begin(network)
        with np.errstate(all="ignore"):
            _take_turns({machine.state: machine.run(arguments) for machine in machines})
        for end in (end for machine in machines for end in machine.ends.values()):
            end.check_balance()
        network.check_balance()
        return [[machine.state.log for machine in group] for group in groups], history


def _take_turns(cores: dict[CoreState, Coroutine]) -> None:
    """A core runs until it has to wait, and only another core's signal can end that."""
    ready = list(cores)
    while ready:
        for state in ready:
            if next(cores[state], True):
                del cores[state]
        ready = [state for state in cores if state.poll()]
    if cores:
        raise _deadlock(list(cores))


def _deadlock(cores: Sequence[CoreState]) -> HazardError:
    def blame(pair: tuple[CoreState, FlagWait | Wait]) -> int:
        """A flag may be late only because its core waits for another."""
        state, stall = pair
        if isinstance(stall, Wait):
            return 1 + stall.is_final
        return 3 * any(isinstance(each, Wait) for each in state.stalls())

    def explain(stall: FlagWait | Wait) -> tuple[str, Sequence[Note]]:
        return stall.explain() if isinstance(stall, Wait) else (str(stall.flag), ())

    (core, first), *others = sorted(((state, stall) for state in cores for stall in state.stalls()), key=blame)
    meanwhile = [
        Note(f"meanwhile {state.name or 'the core'} waits here for {explain(stall)[0]}", location_of(stall.op))
        for state, stall in [pair for pair in others if blame(pair) < 3][:_MOST_WAITS_LISTED]
    ]
    (what, notes), where = explain(first), f" on {core.name}" * bool(core.name)
    message = f"deadlock: {first.op.name}{where} waits for {what}{', which is never set' * isinstance(first, FlagWait)}"
    return HazardError(message, location_of(first.op), [*meanwhile, *notes])

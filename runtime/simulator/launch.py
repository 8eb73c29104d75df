"""The executor of the `sim` target."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument

from ptoc.dialects.pto import PtrType, core_of
from ptoc.dialects.pto.handles import ViewRef
from ptoc.runtime.simulator.core import BlockTrace, CoreState
from ptoc.runtime.simulator.global_memory import GlobalArray, GlobalMemory, GlobalView
from ptoc.runtime.simulator.machine import Machine
from ptoc.runtime.simulator.movement import scalar_of
from ptoc.runtime.simulator.profile import Profile
from ptoc.runtime.simulator.races import check_between_blocks


class Simulator:
    """Runs the functions of a scheduled module. A run that fails leaves its arguments as they were."""

    def __init__(self, module: ModuleOp, strict: bool = False) -> None:
        self._module, self._strict = module, strict
        self._functions = {op.sym_name.data: op for op in module.walk() if isinstance(op, FuncOp)}
        self._machines: dict[str, Machine] = {}
        self._memory, self._lock = GlobalMemory(), threading.Lock()

    def run(self, functions: Sequence[str], arguments: Sequence[Any], blocks: int | None) -> None:
        self._run(functions, arguments, blocks)

    def suitable_blocks(self, arguments: Sequence[Any], at_most: int) -> int:
        return min(at_most, core_of(self._module).count)

    def profile(self, functions: Sequence[str], arguments: Sequence[Any], blocks: int | None) -> Profile:
        """`run`, returning what the model measured."""
        return self._run(functions, arguments, blocks)()

    def _run(self, functions: Sequence[str], arguments: Sequence[Any], blocks: int | None) -> Callable[[], Profile]:
        """Returns what times the run."""
        entry = self._functions[functions[0]]
        values = [_bound(*pair) for pair in zip(entry.body.block.args, arguments, strict=True)]
        memory, arrays = self._memory, [cast(GlobalView, value).base for value in values if isinstance(value, ViewRef)]
        with self._lock, memory.holding(arrays):
            launches = [self._launch(name, values, blocks) for name in functions]
            buffers = [range(array.address, array.address + array.data.nbytes) for array in arrays]
            return partial(Profile.of, entry, launches, buffers, memory.bytes_loaded, memory.bytes_stored)

    def _launch(self, name: str, values: Sequence[Any], blocks: int | None) -> list[BlockTrace]:
        entry = self._functions[name]
        core = core_of(entry)
        if name not in self._machines:
            self._machines[name] = Machine(self._module, entry, CoreState(core, self._memory), self._strict)
        count = blocks or core.count
        traces = [self._machines[name].run_block(values, block, count) for block in range(count)]
        check_between_blocks([trace.global_accesses for trace in traces], self._memory.describe)
        return traces


def _bound(parameter: BlockArgument, argument: Any) -> Any:
    if not isinstance(parameter.type, PtrType):
        return scalar_of(argument, parameter.type)
    name = f"argument {parameter.index}" + ("" if parameter.name_hint is None else f" (%{parameter.name_hint})")
    return ViewRef(GlobalArray.of(name, argument))

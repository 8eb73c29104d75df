"""The executor of the `sim` target."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import BlockArgument

from ptoc.dialects.pto import PtrType, core_of, mixed_kernels
from ptoc.dialects.pto.handles import ViewRef
from ptoc.dialects.pto.hardware import VECTOR_CORES
from ptoc.dialects.pto.mixed import cube_stages
from ptoc.dialects.pto.program import evaluate
from ptoc.dialects.pto.streaming import Bypass
from ptoc.runtime.simulator.blocks import Blocks
from ptoc.runtime.simulator.costs import rates_of
from ptoc.runtime.simulator.global_memory import GlobalArray, GlobalMemory, GlobalView
from ptoc.runtime.simulator.movement import scalar_of
from ptoc.runtime.simulator.profile import Profile
from ptoc.runtime.simulator.shared_memory import SharedMemory
from ptoc.runtime.simulator.timing import Log


class Simulator:
    """Runs the functions of a scheduled module. A run that fails leaves its arguments as they were."""

    def __init__(self, module: ModuleOp, strict: bool = False) -> None:
        self._module, self._strict = module, strict
        self._kernels = {op.sym_name.data: [op] for op in module.walk() if isinstance(op, FuncOp)}
        """What each core of a block runs."""
        for name, kernel in mixed_kernels(module).items():
            self._kernels[name] = [kernel.cube, *[kernel.vector] * VECTOR_CORES]
        self._cube_stages = cube_stages(module)
        self._blocks: dict[str, Blocks] = {}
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
        entry = self._kernels[functions[0]][0]
        values = [_bound(*pair) for pair in zip(entry.body.block.args, arguments, strict=True)]
        memory, arrays = self._memory, [cast(GlobalView, value).base for value in values if isinstance(value, ViewRef)]
        with self._lock, memory.holding(arrays):
            launches = [self._launch(name, values, blocks) for name in functions]
            bypass = Bypass.of(entry)
            streamed = [values[position].base for position in bypass.pointers if evaluate(bypass.when, values) > 0]
            shared = partial(SharedMemory, rates_of(entry), [*map(_addresses, arrays)], [*map(_addresses, streamed)])
            loaded, stored = memory.bytes_loaded, memory.bytes_stored
            return lambda: Profile.of(entry, launches, shared(), loaded, stored)

    def _launch(self, name: str, values: Sequence[Any], count: int | None) -> list[list[Log]]:
        if name not in self._blocks:
            self._blocks[name] = Blocks(self._module, self._kernels[name], self._memory, self._strict)
        most = self._blocks[name].most_resident
        return self._blocks[name].run(values, min(count or most, most) if name in self._cube_stages else count or most)


def _addresses(array: GlobalArray) -> range:
    return range(array.address, array.address + array.data.nbytes)


def _bound(parameter: BlockArgument, argument: Any) -> Any:
    if not isinstance(parameter.type, PtrType):
        return scalar_of(argument, parameter.type)
    name = f"argument {parameter.index}" + ("" if parameter.name_hint is None else f" (%{parameter.name_hint})")
    return ViewRef(GlobalArray.of(name, argument))

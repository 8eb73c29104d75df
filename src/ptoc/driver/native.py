"""Builds kernels for the cpu target, through the disk cache."""

import pickle
from collections.abc import Callable, Sequence
from functools import partial

from xdsl.dialects import scf
from xdsl.dialects.builtin import ModuleOp

from ptoc.dialects.checks import checks_of
from ptoc.dialects.locations import location_of
from ptoc.dialects.printing import to_text
from ptoc.dialects.printouts import printouts_of
from ptoc.dialects.pto import PtoOp
from ptoc.driver.cache import chosen_cache, remembered
from ptoc.driver.entries import interface_of
from ptoc.driver.kernel import Kernel
from ptoc.driver.targets import Target
from ptoc.lowering.pipelines import Stage, lower
from ptoc.runtime.cpu import Machine, NativeExecutor
from ptoc.runtime.cpu.entry import SharedCode
from ptoc.runtime.cpu.interrupts import POLL
from ptoc.runtime.cpu.pool import Pool, thread_count


def build_native(module: ModuleOp, target: Target, entry: str, machine: Machine | None = None) -> Kernel:
    machine = machine or Machine.host()
    # Positions are part of the key because the messages of run-time checks hold them.
    key = ["cpu", machine.key, entry, to_text(module), repr([location_of(op) for op in module.walk()])]
    make = partial(_compile, module, entry, machine)
    compiled = make() if _has_foreign_ops(module) else remembered(key, make)
    interface, checks, printouts, is_bounded, code = pickle.loads(compiled)
    if printouts:
        from ptoc.runtime.cpu.printing import PrintingExecutor

        return Kernel(interface, target, PrintingExecutor(code, checks, _compile_runtime, printouts))
    interface = interface.for_blocks_at_once(thread_count())
    return Kernel(
        interface, target, NativeExecutor(code, checks, _compile_runtime, is_bounded, interface.takes_tensors)
    )


def _has_foreign_ops(module: ModuleOp) -> bool:
    """What a caller's own tile op means is in its class, which may change while the module's text stays the same."""
    return any(isinstance(op, PtoOp) and not type(op).__module__.startswith("ptoc.") for op in module.walk())


def _compile(module: ModuleOp, entry: str, machine: Machine) -> bytes:
    from ptoc.lowering.loops.llvm import emit

    lower(module, Stage.LOOPS)
    interface = interface_of(module, entry)
    is_bounded = not any(isinstance(op, scf.ForOp | scf.WhileOp) for op in module.walk())
    code = machine.compile(emit(module, machine.triple, machine.features, POLL))
    return pickle.dumps((interface, checks_of(module), printouts_of(module), is_bounded, code))


def load_runtime() -> None:
    """Links the thread pool and the call entry, which all kernels share."""
    compile = partial(_compile_runtime, remembered=chosen_cache().remembered)
    Pool.shared(compile)
    SharedCode.get(compile)


def _compile_runtime(
    text: str, remembered: Callable[[Sequence[str], Callable[[], bytes]], bytes] = remembered
) -> bytes:
    host = Machine.host()
    return remembered(["runtime", host.key, text], lambda: host.compile(text))

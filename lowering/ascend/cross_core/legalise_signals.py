"""Gives each signal between cores a pipe and a mode that the chip takes, and makes `syncall` of signals."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, singledispatchmethod
from typing import Final

from xdsl.context import Context
from xdsl.dialects import cf
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects import pto
from ptoc.dialects.building import Index
from ptoc.dialects.pto import KernelKind, Pipe, SignalMode, arch_of, mixed_kernel_of, stated_kind
from ptoc.dialects.pto.analysis.ranges import range_of
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.hardware import SIGNAL_IDS, VECTOR_CORES, has_direct_rings
from ptoc.lowering.ascend.functions import cannot_emit, cores_in_block, tile_functions

_PIPES: Final = {
    KernelKind.CUBE: (Pipe.FIX, Pipe.M, Pipe.MTE1, Pipe.MTE2),
    KernelKind.VECTOR: (Pipe.MTE3, Pipe.V, Pipe.MTE2),
}
"""Those that can signal in every mode, on every chip. The first stands in for any other."""
_SYNCALL_IDS: Final = range(11, 15)
"""The flags that the vendor's library takes for it, and that kernels therefore seldom use."""
_WITHIN_KIND: Final = (SignalMode.ALL_OF_KIND, SignalMode.VECTOR_PAIR)


@dataclass(frozen=True)
class LegaliseSignals(ModulePass):
    """Leaves only `sync.set` and `sync.wait`, each with its mode. A wait takes that of the sets that it can meet."""

    name = "pto-legalise-signals"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        found = {
            function: [each for each in function.walk() if isinstance(each, pto.CrossCoreOp)]
            for function in tile_functions(op)
        }
        for function, ops in found.items():
            if ops:
                kernel = mixed_kernel_of(function)
                peers = (
                    [each for half in kernel.functions if half is not function for each in found[half]]
                    if kernel
                    else []
                )
                signals = _Signals(function, ops, peers)
                for each in ops:
                    signals.replace(each)
        for ops in found.values():
            for each in ops:
                Rewriter.erase_op(each)


class _Signals:
    """Those of one function, given its ops and those of the other half of its kernel."""

    def __init__(self, function: FuncOp, own: Sequence[pto.CrossCoreOp], peers: Sequence[pto.CrossCoreOp]) -> None:
        self._function, self._kind = function, stated_kind(function) or KernelKind.VECTOR
        self._is_direct = has_direct_rings(arch_of(function))
        self._b = TileBuilder(InsertPoint.at_start(function.body.blocks[0]))
        self._ops = [*own, *peers]
        self._arriving = {
            (op.flag % SIGNAL_IDS if isinstance(op.flag, int) else None, op.mode)
            for ops in (own, peers)
            for op in ops
            if isinstance(op, pto.SignalOp) and op.IS_SET and (op.mode in _WITHIN_KIND) == (ops is own)
        }
        """The id, if it is constant, and the mode of each set that adds to this core's counters."""

    def replace(self, op: pto.CrossCoreOp) -> None:
        self._b.point, self._b.location = InsertPoint.before(op), op.location
        self.build(op)

    @singledispatchmethod
    def build(self, op: pto.CrossCoreOp) -> None:
        raise NotImplementedError

    @build.register
    def _counter_address(self, op: pto.SetFftsOp) -> None:
        """A launcher has to see to that whether or not its kernel does."""

    @build.register
    def _signal(self, op: pto.SignalOp) -> None:
        mode = op.mode if op.IS_SET or op.ffts_mode is not None else self._mode_of_sets(op)
        if mode is SignalMode.ONE_VECTOR and not self._is_direct:
            raise cannot_emit(op, "this chip has no signals between the cube and one vector core")
        if mode is SignalMode.VECTOR_PAIR and self._kind is KernelKind.CUBE:
            raise cannot_emit(op, "ffts_mode = 1 joins the two vector cores, and this runs on the cube core")
        (self._set if op.IS_SET else self._wait)(op.pipe, op.flag, mode)

    def _mode_of_sets(self, wait: pto.SignalOp) -> SignalMode:
        if isinstance(wait.flag, int) and wait.flag >= SIGNAL_IDS:
            return wait.mode
        modes = {mode for flag, mode in self._arriving if flag in (None, wait.flag) or not isinstance(wait.flag, int)}
        if len(modes) > 1 and self._is_direct:
            found = " and ".join(str(int(mode)) for mode in sorted(modes))
            raise cannot_emit(wait, f"its flag is set in the modes {found}; say which it waits for with ffts_mode")
        return max(modes, default=wait.mode)

    def _set(self, pipe: Pipe, flag: Index, mode: SignalMode) -> None:
        if pipe not in (*_PIPES[self._kind], Pipe.S):  # what the scalar pipe did is over before the set is issued
            self._b.insert(pto.BarrierOp(Pipe.ALL))
        self._b.insert(pto.SyncSetOp(self._pipe_for(pipe), flag, mode))

    def _wait(self, pipe: Pipe, flag: Index, mode: SignalMode) -> None:
        self._b.insert(pto.SyncWaitOp(self._pipe_for(pipe), flag, mode))
        if pipe not in _PIPES[self._kind] and pto.core_of(self._function).waits_by_pipe:
            self._b.insert(pto.BarrierOp(Pipe.ALL))

    def _pipe_for(self, pipe: Pipe) -> Pipe:
        return pipe if pipe in _PIPES[self._kind] else _PIPES[self._kind][0]

    @build.register
    def _join_all(self, op: pto.SyncAllOp) -> None:
        """The soft form too: it promises no more, and needs all blocks to be resident just the same."""
        if self._kind not in op.kinds:
            return
        if op.used_cores is not None:
            self._expect_every_core(op, self._b.as_index(op.used_cores))
        if len(self._spare_ids) < len(_SYNCALL_IDS):
            raise cannot_emit(op, f"it needs {len(_SYNCALL_IDS)} flags that no queue or signal of the kernel uses")
        all_cubes, to_cube, from_cube, all_vectors, *_ = self._spare_ids
        self._b.insert(pto.BarrierOp(Pipe.ALL))
        is_cube = self._kind is KernelKind.CUBE
        if len(op.kinds) > 1 and not is_cube:
            self._set(Pipe.S, to_cube, SignalMode.GROUP)
            self._wait(Pipe.S, from_cube, SignalMode.GROUP)
            return
        if len(op.kinds) > 1:
            self._wait(Pipe.S, to_cube, SignalMode.GROUP)
        for step in self._set, self._wait:
            step(Pipe.S, all_cubes if is_cube else all_vectors, SignalMode.ALL_OF_KIND)
        if len(op.kinds) > 1:
            self._set(Pipe.S, from_cube, SignalMode.GROUP)

    @cached_property
    def _spare_ids(self) -> list[int]:
        """The same for both halves. An id that could be anything is taken to keep off the vendor's, as it has to."""
        kernel = mixed_kernel_of(self._function)
        rings = (
            ring for half in (kernel.functions if kernel else [self._function]) for ring in pto.rings_of(half).values()
        )
        used = {flag for ring in rings for flag in (ring.ready_flag, ring.free_flag)}
        for span in (range_of(op.flag) for op in self._ops if isinstance(op, pto.SignalOp)):
            is_known = span.low >= 0 and span.high < SIGNAL_IDS * VECTOR_CORES
            flags = range(span.low, span.high + 1) if is_known else set(range(SIGNAL_IDS)) - set(_SYNCALL_IDS)
            used.update(flag % SIGNAL_IDS for flag in flags)
        return [flag for flag in dict.fromkeys([*_SYNCALL_IDS, *range(SIGNAL_IDS)]) if flag not in used]

    def _expect_every_core(self, op: pto.SyncAllOp, stated: Index) -> None:
        b = self._b
        in_block = 1 + VECTOR_CORES if len(op.kinds) > 1 else cores_in_block(self._function)
        is_all = b.either(b.compare("eq", stated, 0), b.compare("eq", stated, b.mul(b.block_count(), in_block)))
        if is_all is not True:
            b.insert(cf.AssertOp(b.truth(is_all), "syncall has to name every core of the launch"))

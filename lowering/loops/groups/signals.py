"""Waits, raw signals and `syncall`, as loops over counters."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, reduce

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import Index
from ptoc.dialects.pto import SIGNAL_IDS, VECTOR_CORES, KernelKind, SignalMode
from ptoc.dialects.pto.hardware import core_of
from ptoc.lowering.loops.checks import Checker
from ptoc.lowering.loops.groups.counters import CUBE_CORE, FLAG_IDS, Counter, Counters
from ptoc.lowering.loops.groups.resuming import spin
from ptoc.lowering.loops.values import Values

_BARRIER_SORTS = [{KernelKind.CUBE}, {KernelKind.VECTOR}, set(KernelKind)]


@dataclass(frozen=True)
class Group:
    """What runs for one block: the halves of a mixed kernel, or one function that waits for other blocks."""

    name: str
    functions: dict[KernelKind, FuncOp]

    @staticmethod
    def of(function: FuncOp) -> "Group":
        if (kernel := pto.mixed_kernel_of(function)) is None:
            return Group(function.sym_name.data, {pto.stated_kind(function) or KernelKind.VECTOR: function})
        return Group(kernel.name, {KernelKind.CUBE: kernel.cube, KernelKind.VECTOR: kernel.vector})

    @property
    def is_mixed(self) -> bool:
        return len(self.functions) > 1

    def cores(self, kind: KernelKind) -> range:
        if kind not in self.functions:
            return range(0)
        return range(CUBE_CORE, 1) if kind is KernelKind.CUBE else range(1, 1 + (VECTOR_CORES if self.is_mixed else 1))

    @cached_property
    def ops(self) -> list[Operation]:
        return [op for function in self.functions.values() for op in function.walk()]

    @cached_property
    def modes(self) -> set[SignalMode]:
        """Of the signals that it sets."""
        return {op.mode for op in self.ops if isinstance(op, pto.SignalOp) and op.IS_SET}

    @cached_property
    def resident_blocks(self) -> int:
        """How many blocks may have to run at once: if they wait for one another, as many as the chip has room for."""
        if SignalMode.ALL_OF_KIND in self.modes or any(isinstance(op, pto.SyncAllOp) for op in self.ops):
            return min(core_of(function).count for function in self.functions.values())
        return 1


class SignalLoops:
    """Builds for one core. `blocks` is how many groups run together, and `own` are its counters."""

    def __init__(
        self, group: Group, kind: KernelKind, own: Counters, blocks: Index, checker: Checker, values: Values
    ) -> None:
        self.group, self.kind, self.own = group, kind, own
        self._b, self._blocks, self._checker, self._values = own.b, blocks, checker, values
        self.waits: dict[Operation, int] = {}

    @property
    def subblock(self) -> Index:
        return 0 if self.kind is KernelKind.CUBE else self._b.sub(self.own.core, 1)

    def wait(self, op: Operation, reason: str, is_over: Callable[[], bool | SSAValue]) -> None:
        """A core whose check has failed does not wait, so that it gets to report that."""
        b, is_sound = self._b, self._checker.is_sound

        def must_wait() -> SSAValue:
            return b.insert(
                arith.AndIOp(b.truth(is_sound), b.insert(arith.XOrIOp(b.truth(is_over()), b.truth(True))))
            ).result

        with spin(b, must_wait):
            loop = b.point.block.parent_op()
        assert isinstance(loop, scf.WhileOp)
        self.waits[loop] = self._checker.add_wait(op, reason)
        self.own.of(CUBE_CORE, 0).increment(Counter.PROGRESS)

    def least(self, cores: Iterable[int], counter: Counter, offset: Index, group: Index | None = None) -> Index:
        """The lowest count among these cores of a group."""
        return reduce(self._b.minimum, (self.own.of(core, group).get(counter, offset) for core in cores))

    def signal(self, op: pto.SignalOp) -> None:
        b, flag = self._b, op.flag if isinstance(op.flag, int) else self._values.index(op.flag)
        limit = FLAG_IDS if op.mode is SignalMode.ONE_VECTOR and self.kind is KernelKind.CUBE else SIGNAL_IDS
        is_valid = b.both(b.compare("sge", flag, 0), b.compare("slt", flag, limit))
        self._checker.require(is_valid, op, f"needs a flag id from 0 to {limit - 1}")
        flag = b.select(is_valid, flag, 0)
        if op.IS_SET:
            self.own.increment(Counter.SENT, b.add(op.mode * FLAG_IDS, flag))
            return
        taken = self.own.get(Counter.TAKEN, flag)
        reason = f"for flag {op.flag}" if isinstance(op.flag, int) else "for a flag"
        self.wait(op, reason, lambda: b.compare("sgt", self._arrived(flag), taken))
        self.own.increment(Counter.TAKEN, flag)

    def barrier(self, op: pto.SyncAllOp) -> None:
        if self.kind not in op.kinds:
            return
        b, sort = self._b, _BARRIER_SORTS.index(set(op.kinds))
        cores = [core for kind in KernelKind if kind in op.kinds for core in self.group.cores(kind)]
        self.own.increment(Counter.BARRIERS, sort)
        reached, wanted = self.own.get(Counter.BARRIERS, sort), b.mul(self._blocks, len(cores))
        if op.used_cores is not None:
            used = b.insert(arith.IndexCastOp(self._values.scalar(op.used_cores), IndexType())).result
            wanted = b.select(b.compare("sgt", used, 0), used, wanted)

        def add_arrived(group: SSAValue, count: Index) -> list[Index]:
            for core in cores:
                has_arrived = b.compare("sge", self.own.of(core, group).get(Counter.BARRIERS, sort), reached)
                count = b.add(count, b.select(has_arrived, 1, 0))
            return [count]

        reason = "for the other cores of all blocks"
        self.wait(op, reason, lambda: b.compare("sge", b.fold(0, self._blocks, [0], add_arrived)[0], wanted))

    def _arrived(self, flag: Index) -> Index:
        """How many signals have reached this core's counter, in whatever mode."""
        return reduce(self._b.add, (self._arrived_in(mode, flag) for mode in sorted(self.group.modes)), 0)

    def _arrived_in(self, mode: SignalMode, flag: Index) -> Index:
        b, first, is_cube = self._b, mode * FLAG_IDS, self.kind is KernelKind.CUBE
        own_kind, sent = self.group.cores(self.kind), b.add(first, flag)
        match mode:
            case SignalMode.ALL_OF_KIND:

                def lowest(group: SSAValue, so_far: Index) -> list[Index]:
                    return [b.minimum(so_far, self.least(own_kind, Counter.SENT, sent, group))]

                return b.fold(0, self._blocks, [self.own.get(Counter.SENT, sent)], lowest)[0]
            case SignalMode.VECTOR_PAIR:
                return 0 if is_cube else self.least(own_kind, Counter.SENT, sent)
            case SignalMode.GROUP:
                return self.least(self.group.cores(KernelKind.VECTOR) if is_cube else [CUBE_CORE], Counter.SENT, sent)
            case SignalMode.ONE_VECTOR if is_cube:
                sender = self.own.of(b.add(1, b.div(flag, SIGNAL_IDS)))
                return sender.get(Counter.SENT, b.add(first, b.rem(flag, SIGNAL_IDS)))
            case SignalMode.ONE_VECTOR:
                return self.own.of(CUBE_CORE).get(Counter.SENT, b.add(sent, b.mul(self.subblock, SIGNAL_IDS)))

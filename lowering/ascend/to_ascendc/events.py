"""Flags and barriers. Those of a user's own may name pipes and ids that Ascend C does not offer."""

from collections import defaultdict
from collections.abc import Iterable

from ptoc.dialects import pto
from ptoc.dialects.ascendc.control import PipeBarrierOp, SetFlagOp, WaitFlagOp
from ptoc.dialects.building import Index, constant_of
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import Core, Pipe
from ptoc.lowering.ascend.to_ascendc.builder import CoreBuilder


class Events:
    """Lowers the synchronisation of one function. Ids that belong to the vendor's library move to unused ones."""

    def __init__(self, builder: CoreBuilder, core: Core, flags: Iterable[pto.FlagOp]) -> None:
        self._b, self._core = builder, core
        self._moved: dict[tuple[Pipe, Pipe, int], int] = {}
        self._free = defaultdict[tuple[Pipe, Pipe], set[int]](lambda: set(range(core.event_ids)))
        for op in flags:
            low, high, _ = builder.ranges.of(op.event)
            self._free[op.source, op.target].difference_update(range(max(low, 0), min(high + 1, core.event_ids)))

    def lower(self, op: pto.SyncOp) -> None:
        if isinstance(op, pto.DrainOp):
            self._drain(op, op.pipe)
            return
        assert isinstance(op, pto.FlagOp)
        for pipe in (op.source, op.target):
            _check_pipe(op, pipe)
        if (op.source, op.target) in self._core.events:
            self._b.insert((SetFlagOp if op.IS_SET else WaitFlagOp)(op.source, op.target, self._b.index(self._id(op))))
        elif not op.IS_SET:
            self._drain(op, op.source if op.source is op.target else Pipe.ALL)

    def _drain(self, op: pto.SyncOp, pipe: Pipe) -> None:
        _check_pipe(op, pipe)
        if pipe is not Pipe.S:  # The scalar pipe runs in order anyway.
            self._b.insert(PipeBarrierOp(pipe))

    def _id(self, op: pto.FlagOp) -> Index:
        if (event := constant_of(op.event)) is None or event < self._core.event_ids:
            return op.event
        key, free = (op.source, op.target, event), self._free[op.source, op.target]
        if key not in self._moved:
            if not free:
                raise error_at(
                    op,
                    f"all {self._core.event_ids} event ids of Ascend C from {op.source} to {op.target} are in use",
                )
            self._moved[key] = max(free)
            free.remove(max(free))
        return self._moved[key]


def _check_pipe(op: pto.SyncOp, pipe: Pipe) -> None:
    if pipe not in (*pto.core_of(op).pipes, Pipe.ALL):
        raise error_at(op, f"a {pto.stated_kind(op) or pto.KernelKind.VECTOR} core has no {pipe}")

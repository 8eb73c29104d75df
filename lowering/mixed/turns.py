"""Orders a function that is one sequence of cube and vector ops: the two kinds of core take turns."""

from typing import Final

from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation

from ptoc.dialects import pto
from ptoc.dialects.building import Builder
from ptoc.dialects.pto import KernelKind, Pipe
from ptoc.dialects.pto.analysis.flow import HandleFlow
from ptoc.dialects.pto.analysis.kinds import needed_kind
from ptoc.lowering.mixed.sections import put_in_section

_HANDOVERS: Final = {KernelKind.CUBE: (Pipe.FIX, 0), KernelKind.VECTOR: (Pipe.MTE3, 1)}
"""The pipe and the flag with which each kind of core ends its turn."""


def take_turns(function: FuncOp) -> None:
    """Adds a signal, in sections, wherever the work passes from one kind of core to the other."""
    _Turns(function).order(function.body.block, None)


class _Turns:
    def __init__(self, function: FuncOp) -> None:
        self._memory = HandleFlow(function).memory
        ops = (op for op in function.walk() if isinstance(op, pto.PipeOp))
        self._written = {self._memory[value] for op in ops for value in op.writes()}

    def order(self, block: Block, first: KernelKind | None) -> None:
        """The block starts and ends in the turn of `first`, if that is given."""
        current = first
        for op in list(block.ops):
            kinds = [kind for inner in op.walk() for kind in self._turns_of(inner)]
            if not kinds:
                continue
            _hand_over(current, kinds[0], op)
            current = kinds[0]
            if self._is_shared_read(op) and op.next_op is not None:
                _hand_over(KernelKind.CUBE, KernelKind.VECTOR, op)
                _hand_over(KernelKind.VECTOR, KernelKind.CUBE, op.next_op)
            elif len(set(kinds)) > 1:
                for inner in (inner for region in op.regions for inner in region.blocks):
                    self.order(inner, current)
        if first is not None and block.last_op is not None:
            _hand_over(current, first, block.last_op)

    def _turns_of(self, op: Operation) -> list[KernelKind]:
        if self._is_shared_read(op):
            return [KernelKind.CUBE, KernelKind.VECTOR]
        return [kind] if isinstance(op, pto.PipeOp) and (kind := needed_kind(op)) is not None else []

    def _is_shared_read(self, op: Operation) -> bool:
        """Every core loads a scalar for itself. If the kernel writes that array, none may do so meanwhile."""
        is_shared = isinstance(op, pto.PipeOp) and needed_kind(op) is None
        return is_shared and any(self._memory[value] in self._written for value in op.operands)


def _hand_over(giver: KernelKind | None, taker: KernelKind, before: Operation) -> None:
    if giver is not None and giver is not taker:
        b, (pipe, flag) = Builder.before(before), _HANDOVERS[giver]
        put_in_section([b.insert(pto.BarrierOp(Pipe.ALL)), b.insert(pto.SyncSetOp(pipe, flag))], giver)
        put_in_section([b.insert(pto.SyncWaitOp(Pipe.MTE2, flag)), b.insert(pto.BarrierOp(Pipe.ALL))], taker)

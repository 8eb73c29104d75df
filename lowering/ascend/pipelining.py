"""Which loops can be pipelined: an iteration starts on one pipe while earlier ones still run on others."""

from itertools import dropwhile
from typing import Final

from xdsl.dialects import func, scf
from xdsl.ir import Operation

from ptoc.dialects import pto
from ptoc.dialects.building import constant_of
from ptoc.dialects.pto import Pipe
from ptoc.dialects.pto.handles import is_handle

DOUBLE_BUFFERED: Final = "pto.double_buffered"
"""On a tile that has one buffer for the even iterations of the loop around it, and another for the odd ones."""


def enclosing_loop(op: Operation) -> Operation | None:
    parent = op.parent_op()
    while parent is not None and not isinstance(parent, scf.ForOp | scf.WhileOp):
        parent = parent.parent_op()
    return parent


def trip_count(loop: scf.ForOp) -> int | None:
    start, stop, step = map(constant_of, (loop.lb, loop.ub, loop.step))
    return None if start is None or stop is None or not step else len(range(start, stop, step))


class Pipelining:
    """An analysis of one function. It caches its answers, and so does not notice changes to the IR."""

    def __init__(self) -> None:
        self._pipes: dict[Operation, frozenset[Pipe]] = {}
        self._barriers: dict[Operation, bool] = {}

    def pipes(self, op: Operation) -> frozenset[Pipe]:
        """The pipes that `op` gives work to."""
        if isinstance(op, pto.PipeOp | pto.SignalOp):
            return frozenset([op.pipe])
        if op not in self._pipes:
            self._pipes[op] = frozenset(pipe for inner in _children(op) for pipe in self.pipes(inner))
        return self._pipes[op]

    def can_pipeline(self, loop: Operation) -> bool:
        if not isinstance(loop, scf.ForOp) or trip_count(loop) in (0, 1):
            return False
        return not any(map(self._has_full_barrier, _children(loop)))

    def runs_on(self, loop: Operation) -> bool:
        """Whether its pipeline stays full from one iteration of any loop around it to the next.

        The loops of a product do: they are short, and there is other work at each level of their nest.
        """
        return Pipe.M in self.pipes(loop) and self.can_pipeline(loop)

    def nest(self, loop: Operation) -> list[Operation]:
        """The loops and branches across which `loop` may be pipelined, from the outermost loop to `loop`.

        Unless it runs on, those are the ones in which it is perfectly nested.
        """
        nest = [loop]
        while isinstance(parent := nest[0].parent_op(), scf.ForOp | scf.IfOp) and (
            self.runs_on(loop) or self._only_work(parent) is nest[0]
        ):
            nest.insert(0, parent)
        return list(dropwhile(lambda op: isinstance(op, scf.IfOp), nest))

    def innermost(self, op: Operation) -> Operation:
        """The innermost loop that is perfectly nested in `op`, or else `op`."""
        found = inner = op
        while isinstance(inner, scf.ForOp | scf.IfOp):
            found, inner = inner if isinstance(inner, scf.ForOp) else found, self._only_work(inner)
        return found

    def _only_work(self, op: Operation) -> Operation | None:
        working = [inner for inner in _children(op) if self.pipes(inner) or self._has_full_barrier(inner)]
        return working[0] if len(working) == 1 else None

    def _has_full_barrier(self, op: Operation) -> bool:
        """Whether all pipes wait for each other at `op`. They do around an inner loop, to set up its flags again."""
        if op not in self._barriers:
            is_loop = isinstance(op, scf.ForOp | scf.WhileOp)
            self._barriers[op] = (
                (is_loop and len(self.pipes(op)) > 1 and not self.runs_on(op))
                or isinstance(op, pto.SectionVectorOp | pto.FlagOp | pto.SyncAllOp)
                or (isinstance(op, pto.DrainOp) and op.pipe is Pipe.ALL)
                or is_opaque_call(op)
                or any(map(self._has_full_barrier, _children(op)))
            )
        return self._barriers[op]


def is_opaque_call(op: Operation) -> bool:
    """Whether `op` hands memory to a function whose body is not known. Other such calls have been inlined."""
    return isinstance(op, func.CallOp) and any(map(is_handle, (*op.operands, *op.results)))


def _children(op: Operation) -> list[Operation]:
    return [inner for region in op.regions for block in region.blocks for inner in block.ops]

"""Who synchronises what. A function with flags of its own keeps exactly those; in any other the compiler adds them.

Where a function mixes the two, a region with one of the marks below holds the part that differs. The pass that inserts
synchronisation then inlines these regions.
"""

from typing import Final

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation

from ptoc.dialects.pto import FlagOp, Pipe, PipeAttr, SectionVectorOp

INLINED: Final = "pto.inlined"
"""The body of a callee that has flags while its caller has none, or the reverse. Barriers fence it off."""
STANDS_FOR: Final = "pto.stands_for"
"""The expansion of one op among a user's flags. To them it has to look like a single op on the pipe that this names."""


def has_own_flags(scope: Operation) -> bool:
    """Whether a function or an inlined region has flags outside the inlined regions in it."""
    return any(
        isinstance(op, FlagOp) or (bool(op.regions) and INLINED not in op.attributes and has_own_flags(op))
        for region in scope.regions
        for block in region.blocks
        for op in block.ops
    )


def scope_of(op: Operation) -> Operation:
    """The nearest function or inlined region around `op`."""
    scope = op
    while not (isinstance(scope, FuncOp) or INLINED in scope.attributes) and (parent := scope.parent_op()) is not None:
        scope = parent
    return scope


def home_pipe(op: Operation) -> Pipe | None:
    """The pipe of the op that `op` is the expansion of, if it is such a section."""
    mark = op.attributes.get(STANDS_FOR) if isinstance(op, SectionVectorOp) else None
    return mark.data if isinstance(mark, PipeAttr) else None


def enclosing_home_pipe(op: Operation) -> Pipe | None:
    """The same for the section that `op` is in, if any."""
    around = op.parent_op()
    return None if around is None else home_pipe(around) or enclosing_home_pipe(around)

"""Has the arrays that are read once bypass L2, if together they are too large for it."""

from collections import Counter as Tally
from collections.abc import Sequence

from xdsl.dialects.func import FuncOp

from ptoc.dialects.pto.streaming import Bypass, is_computable
from ptoc.lowering.tiling.dependence import may_meet_later
from ptoc.lowering.tiling.graph import Read
from ptoc.lowering.tiling.indices import ZERO, Index, product
from ptoc.lowering.tiling.kernels import Kernel
from ptoc.lowering.tiling.layout import layouts_of
from ptoc.lowering.tiling.machines import Machine
from ptoc.lowering.tiling.size_formulas import SizeFormulas
from ptoc.lowering.tiling.sizes import ceiling


def bypass_l2(functions: Sequence[FuncOp], kernels: Sequence[Kernel], machine: Machine, formulas: SizeFormulas) -> None:
    """Less data than that may still be in L2 from the kernel that made it."""
    if machine.chip is None:
        return
    l2_bytes, uses = machine.chip.rates.l2_bytes, Tally(x.buffer for kernel in kernels for x in kernel.accesses)
    sizes: dict[int, Index] = {}
    for kernel in kernels:
        for read in kernel.reads:
            buffer = read.access.buffer
            if buffer.parameter is not None and uses[buffer] == 1 and (count := _distinct(read, kernel, machine)):
                sizes[buffer.parameter] = count * buffer.element.size
    if (excess := sum(sizes.values(), ZERO) - l2_bytes).high <= 0:
        return
    when = 1 if excess.low > 0 else formulas.of_index(excess)
    for function in functions:
        if is_computable(when, function):
            Bypass(tuple(sorted(sizes)), when).set_on(function)


def _distinct(read: Read, kernel: Kernel, machine: Machine) -> Index | None:
    """At most how many elements it reads. None if it may read one twice."""
    counters = [scope.counter for scope in kernel.scope.loops if scope.counter is not None]
    axes, access = [*kernel.outer, *kernel.inner], read.access
    if read.operands or not all(axis in access.address.atoms or axis.extent.high <= 1 for axis in axes):
        return None
    if any(may_meet_later(access, access, counter) for counter in counters):
        return None
    count = ceiling(product([each.extent for each in (*axes, *counters)]))
    if count is None or (kernel.sweeps > 1 and not _holds_rows(kernel, machine)):
        return None
    return count


def _holds_rows(kernel: Kernel, machine: Machine) -> bool:
    """Whether the inner axes fit in a tile, so that a row is loaded once however many reductions need it."""
    return all(layout.looped.isdisjoint(kernel.inner) for _, layout in layouts_of(kernel, machine))

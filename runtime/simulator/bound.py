"""The time that no version of a kernel could beat."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from xdsl.ir import Operation

from ptoc.dialects import pto
from ptoc.dialects.locations import location_of
from ptoc.dialects.pto import Core
from ptoc.dialects.pto.chips.rates import Rates
from ptoc.runtime.simulator.timing import Log


class Bound(NamedTuple):
    """The microseconds that the least bytes, and the least arithmetic, would take at the whole chip's peak."""

    memory: float
    arithmetic: float

    @property
    def microseconds(self) -> float:
        return max(self)

    @property
    def kind(self) -> str:
        return "memory" if self.memory >= self.arithmetic else "arithmetic"


def bound_of(rates: Rates, least_bytes: int, logs: Iterable[Log]) -> Bound:
    """Each product counts. Of the vector ops that one op of the source became, only the largest does."""
    by_op: defaultdict[tuple[Core, Operation], float] = defaultdict(float)
    for log in logs:
        for op, cycles in log.arithmetic.items():
            by_op[log.core, op] += cycles
    by_source: defaultdict[Core, dict[object, float]] = defaultdict(dict)
    for (core, op), cycles in by_op.items():
        source = op if isinstance(op, pto.MatmulOp) else location_of(op)
        by_source[core][source] = max(by_source[core].get(source, 0), cycles)
    cycles = max((sum(sources.values()) / core.count for core, sources in by_source.items()), default=0)
    return Bound(1e6 * least_bytes / rates.hbm_peak, 1e6 * cycles / rates.clock_hz)

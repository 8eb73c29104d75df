"""`if cond(...)` in code that is not rewritten, where Python takes only one arm.

As in PyPTO, the body of the loop around it runs once for each way through its conditions. The kernel tests them at the
start of an iteration, and then runs one of those traces.
"""

from collections.abc import Iterator
from typing import Final, NamedTuple

from xdsl.ir import Operation

from ptoc.dialects.pto_tensor import WriteOp, element_of
from ptoc.errors import Location, PtoError
from ptoc.frontend.language.indexing import getitem
from ptoc.frontend.language.sizes import as_size
from ptoc.frontend.language.symbolic import scalar
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.positions import error, user_location
from ptoc.frontend.tracing.scopes import Scope
from ptoc.frontend.tracing.trace import current_trace

_MOST_FORKS: Final = 255

Route = tuple[bool, ...]
"""The outcomes of the conditions so far."""


class _Fork(NamedTuple):
    condition: Size
    """In terms of what is known at the start of the iteration."""
    location: Location | None


class Paths:
    """The ways through a loop's body, which begins in the current scope.

    Unless forks `are_expected`, the body is traced in that scope, and the trace is of no use if it `has_forks`.
    """

    def __init__(self, *, are_expected: bool) -> None:
        self._trace, self._are_expected = current_trace(), are_expected
        self._head = self._trace.scope
        self._arms: dict[Route, Scope] = {(): self._head}
        self._forks: dict[Route, _Fork] = {}
        self._pending: list[Route] = [()]
        self._planned: Route = ()
        self._taken: Route = ()
        self.has_forks = False

    def __iter__(self) -> Iterator[None]:
        """Yields for each run of the body."""
        trace = self._trace
        while self._pending:
            self._planned, self._taken = self._pending.pop(), ()
            path = trace.scope = trace.branch(1) if self._are_expected else self._head
            trace.forks[path] = self._outcome
            yield
            del trace.forks[path]
            if self._taken in self._forks:
                raise self._changed_course()
            if self._are_expected:
                trace.scope = self._arms[self._taken]
                trace.absorb(path)
            trace.scope = self._head
        for route in sorted(self._forks, key=len, reverse=True):
            with trace.inside(self._arms[route]):
                trace.join(self._forks[route].condition, self._arms[*route, True], self._arms[*route, False])

    def stop(self) -> None:
        """Makes this run the last."""
        self._pending.clear()

    def _outcome(self, condition: Size) -> bool:
        route, path, self.has_forks = self._taken, self._trace.scope, True
        if len(route) + len(self._forks) > 2 * _MOST_FORKS or len(self._forks) > _MOST_FORKS:
            raise error(f"this loop's body has more than {_MOST_FORKS + 1} paths; write the kernel with @ptoc.jit")
        if route in self._forks:
            known = self._forks[route]
            if known.location != user_location() or not (algebra.data_of(condition) or known.condition == condition):
                raise self._changed_course()
        elif self._are_expected:
            self._add_fork(route, condition)
        outcome = self._planned[len(route)] if len(route) < len(self._planned) else True
        fact = condition if outcome else algebra.negation(condition)
        path.facts, path.nest, self._taken = path.facts.given(fact), (*path.nest, fact), (*route, outcome)
        return outcome

    def _add_fork(self, route: Route, condition: Size) -> None:
        trace, path = self._trace, self._trace.scope
        with trace.inside(self._arms[route]):
            condition = self._at_start(condition, path)
            self._arms[*route, True] = trace.branch(condition)
            self._arms[*route, False] = trace.branch(algebra.negation(condition))
        self._forks[route] = _Fork(condition, user_location())
        self._pending.append((*route, False))

    def _at_start(self, size: Size, path: Scope) -> Size:
        """`size`, with each element that `path` has read for it read in the current scope instead."""
        trace, values = self._trace, dict[str, Size]()
        for name in sorted(name for name in algebra.variables_of(size) if not trace.sees(name)):
            read = trace.reads.get(name)
            if read is None or not trace.scope.is_within(read.table.scope) or _may_be_written_before(read.op, path):
                raise error(
                    "ptoc tests a cond when the loop's iteration begins, but this one needs an element that the "
                    "iteration may compute or write; do that in an earlier loop, or write the kernel with @ptoc.jit"
                )
            position = tuple(scalar(self._at_start(index, path)) for index in read.position)
            values[name] = as_size(getitem(Tensor.of(read.table), position), "a condition")
        return algebra.substitute(size, values)

    def _changed_course(self) -> PtoError:
        return PtoError(
            "this cond is not the same each time Python runs the loop's body; compute it from the loop's index",
            self._forks[self._taken].location,
        )


def _may_be_written_before(read: Operation, path: Scope) -> bool:
    """Any tensor of the same type counts, since two arguments may be one array."""
    for op in path.block.walk():
        if op is read:
            break
        if isinstance(op, WriteOp) and element_of(op.target) is element_of(read.operands[0]):
            return True
    return False

"""Variables that a loop's body assigns: what one iteration leaves in them, the next one and the code after it see."""

from collections.abc import Sequence
from typing import Any

from ptoc.errors import PtoError
from ptoc.frontend.containers import items_of, members_of, rebuilt
from ptoc.frontend.control.branches import locals_of_caller
from ptoc.frontend.language.counters import Variable, bare, counter, variables_in
from ptoc.frontend.language.symbolic import Symbolic
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.language.unusable import Unusable
from ptoc.frontend.tracing.trace import active_trace, current_trace


class Carried:
    """One run of a `for` statement whose body assigns `names`, and reads those in `read_first` before it does.

    It acts only if the iterator opens a loop in the kernel. After each step, the function takes the `updates`.
    """

    def __init__(self, names: Sequence[str], read_first: Sequence[str]) -> None:
        self._names, self._read_first = names, read_first
        self._outer = None if (trace := active_trace()) is None else trace.scope
        self.updates: dict[str, Any] = {}

    def begin(self) -> bool:
        if not self._is_symbolic():
            return False
        self._before = locals_of_caller(self._names)
        self._carriers = {name: self._carrier(name, value) for name, value in self._before.items()}
        # The body may change a list in place, and the carriers must be remembered as they were.
        self.updates = {name: x if x is self._before[name] else _copied(x) for name, x in self._carriers.items()}
        return True

    def end(self) -> bool:
        if not self._is_symbolic():
            return False
        found = locals_of_caller(self._names)
        writes: list[tuple[Tensor, Tensor]] = []
        self.updates = {
            name: self._left(name, self._before[name], carrier, found.get(name), writes)
            for name, carrier in self._carriers.items()
        }
        # All are read before any is written, since one may be another's old value.
        for carrier, value in [(carrier.storage, tensor.storage.read()) for carrier, tensor in writes]:
            carrier.part_of = None
            carrier.assign(value)
        return True

    def _is_symbolic(self) -> bool:
        return self._outer is not None and current_trace().scope.loops > self._outer.loops

    def _carrier(self, name: str, value: Any) -> Any:
        """What stands for `value` in the body."""
        trace, outer = current_trace(), self._outer
        assert outer is not None
        if isinstance(value, Tensor) and not value.is_blank:
            with trace.inside(outer):
                return Tensor.of(value.storage.copy()) if value.is_visible else value
        if (items := items_of(value)) is not None and _holds(Tensor | int | float, items):
            return rebuilt(value, [self._carrier(name, item) for item in items])
        return counter(value, frozenset([Variable(name, trace.scope.location)]))

    def _left(self, name: str, before: Any, carrier: Any, value: Any, writes: list[tuple[Tensor, Tensor]]) -> Any:
        """What the variable holds after the loop, given its `value` at the end of the body."""
        trace = current_trace()
        old, carriers, new = map(items_of, (before, carrier, value))
        if (
            carrier is not before
            and old is not None
            and carriers is not None
            and new is not None
            and len(new) == len(old)
        ):
            return rebuilt(value, [self._left(name, *each, writes) for each in zip(old, carriers, new, strict=True)])
        if value is carrier:
            is_written = (
                isinstance(carrier, Tensor) and carrier is not before and carrier.storage.first_write is not None
            )
            return carrier if is_written else before
        if own := variables_in(carrier) - variables_in(before):
            if isinstance(value, int | float) and bare(value) == bare(before):
                return before
            for variable in own:
                variable.has_changed = True
                variable.check()
            return value
        if isinstance(carrier, Tensor) and carrier is not before:
            if isinstance(value, Tensor) and _fits(carrier, value):
                writes.append((carrier, value))
                return carrier
            is_read = carrier.storage.last_read_in is not None
        else:
            is_read = name in self._read_first and _holds(Tensor | Symbolic, [before, value])
        if is_read:
            raise PtoError(
                f"'{name}' is {before!r} when this loop begins and {value!r} after an iteration, which the next one "
                "would read; only a tensor can change from one iteration to the next, and it keeps its shape and type",
                trace.scope.location,
            )
        if _holds(Symbolic, value):
            return Unusable(f"'{name}' was computed in a loop that has ended", trace.scope.location)
        return value


def _copied(value: Any) -> Any:
    return value if (items := items_of(value)) is None else rebuilt(value, map(_copied, items))


def _fits(carrier: Tensor, value: Tensor) -> bool:
    if value.is_blank or not value.is_visible:
        return False
    old, new = carrier.storage, value.storage
    return old.element is new.element and current_trace().shapes_agree(old.shape, new.shape)


def _holds(kind: Any, value: object) -> bool:
    return any(isinstance(member, kind) for _, member in members_of("", value))

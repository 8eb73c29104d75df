"""The traces and the compiled kernels of one function, and when each may be used again."""

import gc
import os
import threading
import time
from collections.abc import Callable, Generator, Hashable
from contextlib import contextmanager
from functools import cached_property
from typing import ClassVar, Final, TypeVar

from xdsl.dialects.builtin import ModuleOp

from ptoc.dialects.limits import reporting_stack_overflow
from ptoc.dialects.locations import location_of
from ptoc.driver import Kernel, Target, build
from ptoc.frontend.calling.parameters import Call
from ptoc.frontend.calling.traces import Traced, trace_call
from ptoc.frontend.control.runs import Run
from ptoc.frontend.control.watching import hide
from ptoc.frontend.language.options import NPUARCH, SETTINGS
from ptoc.frontend.language.unusable import Unusable
from ptoc.frontend.state.places import Place
from ptoc.frontend.state.records import Changes
from ptoc.frontend.state.snapshots import Snapshot, snapshot
from ptoc.runtime.repeating import ABSENT, Guard, Read

_MOST_KEPT: Final = 256
_MOST_VALUES: Final = 4096
"""With more than this to watch, tracing again is quicker."""
_OBJECTS_PER_COLLECTION: Final = 50_000

_Value = TypeVar("_Value")

_compiling = threading.RLock()
"""One for all kernels: a trace runs the user's code, and has the options to itself."""


def _renew_lock() -> None:
    global _compiling
    _compiling = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)


@contextmanager
def _timed() -> Generator[None]:
    start = time.perf_counter()
    yield
    Specialisations.seconds += time.perf_counter() - start


class Specialisations:
    seconds: ClassVar[float] = 0.0
    """How long all have taken to trace and to compile."""

    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        self._captured: Hashable = None
        self._ignored = Changes()
        """What the code changes as it runs, such as a count of its own traces, and no kept trace depends on."""
        self._lost: list[tuple[Place, object, Unusable]] = []
        """Places that a loop changed in an earlier call, each with what that left and what must stand for it."""
        self._traces: dict[Hashable, list[Traced]] = {}
        self._kernels: dict[Hashable, Kernel] = {}

    def trace(self, call: Call, target: Target) -> tuple[Traced, list[Guard] | None]:
        """The trace for `call`, and the guards under which it stays so for the same arguments, if there are any."""
        types = tuple(tensor.type_on(target) for tensor in call.tensors)
        others = call.arguments([None] * len(types)).arguments.values()
        with _compiling:
            captures, values = self._captures(), snapshot(*others, limit=_MOST_VALUES)
            if captures.fingerprint != self._captured:
                self._traces.clear()
            key = types, tuple(tensor.name for tensor in call.tensors), values.fingerprint
            is_known = captures.unknown is None and values.unknown is None
            traced = next(
                (each for each in self._traces.get(key, ()) if is_known and each.suits(call.sizes, target)), None
            )
            if traced is None:
                before = snapshot(self._function) if is_known and self._ignored else captures
                traced = self._run(call, target, Run())
                changes = before.changes() if is_known else Changes()
                if not is_known or values.changes() or (changes and not self._ignores(changes, call, target)):
                    return traced, None
                if changes.identities() != self._ignored.identities():
                    self._traces.clear()
                self._ignored = changes
                captures = self._captures() if changes or before is not captures else captures
                self._captured = captures.fingerprint
                _recent(self._traces, key, list[Traced]).append(traced)
        npuarch = Guard(Read.ITEM, SETTINGS, NPUARCH, SETTINGS.get(NPUARCH, ABSENT))
        return traced, [*captures.guards, *values.guards, *[npuarch] * (traced.npuarch is not None)]

    def _captures(self) -> Snapshot:
        return snapshot(self._function, limit=_MOST_VALUES, ignored=self._ignored.identities())

    @_timed()
    def _run(self, call: Call, target: Target, run: Run) -> Traced:
        for place, value, stand_in in self._lost:
            if place.read() is value:
                run.assign(place, stand_in)
        try:
            return trace_call(self._function, call, target, run)
        finally:
            others = call.arguments([None] * len(call.tensors)).arguments.values()
            lost = run.settle(snapshot(self._function, *others, limit=_MOST_VALUES), call.sizes)
            self._lost = [(place, place.read(), stand_in) for place, stand_in in lost]

    def _ignores(self, changes: Changes, call: Call, target: Target) -> bool:
        """Whether the kernel can be traced with no use of what tracing it has changed."""
        run, state = Run(is_repeat=True), snapshot(self._function)
        try:
            for place, _ in changes.places:
                run.assign(place, Unusable(place.path, None, place.read()))
            hide(run, state, changes.objects, dict.fromkeys(changes.objects, ""), None)
            trace_call(self._function, call, target, run)
        except Exception:
            return False
        finally:
            again = state.changes()
            for place, value in again.places:
                place.write(value)
        return not again.objects and again.identities() <= {*changes.identities(), *run.assigned}

    def kernel(self, traced: Traced, target: Target) -> Kernel:
        """Traces that came out alike share one kernel."""
        with _compiling, reporting_stack_overflow(), _collecting_seldom():
            if target not in traced.kernels:
                module = traced.module
                key = target, _ModuleKey(module)
                traced.kernels[target] = _recent(self._kernels, key, lambda: _timed()(build)(module, target))
            return traced.kernels[target]


@contextmanager
def _collecting_seldom() -> Generator[None]:
    """IR is many objects that outlive a young collection. They would soon set off a full one, which can take 70 ms."""
    young, *older = gc.get_threshold()
    gc.set_threshold(young and max(young, _OBJECTS_PER_COLLECTION), *older)
    try:
        yield
    finally:
        gc.set_threshold(young, *older)


class _ModuleKey:
    """Equal for modules with the same text and positions. Printing is slow, so it waits for a key to compare with."""

    def __init__(self, module: ModuleOp) -> None:
        self._module, self._positions = module, tuple(map(location_of, module.walk()))

    @cached_property
    def _text(self) -> str:
        return str(self._module)

    def __hash__(self) -> int:
        return hash(self._positions)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _ModuleKey) and self._positions == other._positions and self._text == other._text


def _recent(cache: dict[Hashable, _Value], key: Hashable, make: Callable[[], _Value]) -> _Value:
    """The entry for `key`. The one that has gone unused for longest makes room for it."""
    value = cache[key] = cache.pop(key) if key in cache else make()
    if len(cache) > _MOST_KEPT:
        del cache[next(iter(cache))]
    return value

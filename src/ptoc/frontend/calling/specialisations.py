"""The traces and the compiled kernels of one function, and when each may be used again."""

import os
import threading
from collections.abc import Callable, Hashable
from typing import Final, TypeVar

from ptoc.dialects.limits import reporting_stack_overflow
from ptoc.dialects.locations import location_of
from ptoc.driver import Kernel, Target, build
from ptoc.frontend.calling.captures import Captures
from ptoc.frontend.calling.parameters import Call
from ptoc.frontend.calling.traces import Traced, trace_call
from ptoc.runtime.repeating import Guard

_MOST_KEPT: Final = 256

_Value = TypeVar("_Value")

_compiling = threading.RLock()
"""One for all kernels: a trace runs the user's code, and has the options to itself."""


def _renew_lock() -> None:
    global _compiling
    _compiling = threading.RLock()


os.register_at_fork(after_in_child=_renew_lock)


class Specialisations:
    def __init__(self, function: Callable[..., object]) -> None:
        self._function = function
        self._captured: Hashable = None
        self._traces: dict[Hashable, list[Traced]] = {}
        self._kernels: dict[Hashable, Kernel] = {}

    def trace(self, call: Call, target: Target) -> tuple[Traced, list[Guard] | None]:
        """The trace for `call`, and the guards under which it stays so for the same arguments, if there are any."""
        types = tuple(tensor.type_on(target) for tensor in call.tensors)
        with _compiling:
            captures = Captures(self._function)
            if captures.fingerprint != self._captured or not captures.is_complete:
                self._traces.clear()
            values = Captures(*call.arguments([None] * len(types)).arguments.values())
            key = types, tuple(tensor.name for tensor in call.tensors), values.fingerprint
            traces = _recent(self._traces, key, list[Traced]) if values.is_complete else []
            traced = next((each for each in traces if each.suits(call.sizes)), None)
            if traced is None:
                traces.append(traced := trace_call(self._function, call, types))
                # What the code changes as it runs, such as a count of its own traces, makes none of them stale.
                captures = Captures(self._function)
            self._captured = captures.fingerprint
        return traced, [*captures.guards, *values.guards] if captures.is_complete and values.is_complete else None

    def kernel(self, traced: Traced, target: Target) -> Kernel:
        """Traces that came out alike share one kernel."""
        with _compiling, reporting_stack_overflow():
            if target not in traced.kernels:
                module = traced.module
                key = target, str(module), tuple(map(location_of, module.walk()))
                traced.kernels[target] = _recent(self._kernels, key, lambda: build(module.clone(), target))
            return traced.kernels[target]


def _recent(cache: dict[Hashable, _Value], key: Hashable, make: Callable[[], _Value]) -> _Value:
    """The entry for `key`. The one that has gone unused for longest makes room for it."""
    value = cache[key] = cache.pop(key) if key in cache else make()
    if len(cache) > _MOST_KEPT:
        del cache[next(iter(cache))]
    return value

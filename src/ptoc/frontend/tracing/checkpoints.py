"""Takes back the trace of a loop."""

from collections.abc import Iterable
from copy import copy
from typing import Any, cast

from ptoc.frontend.tracing.buffers import LocalBuffer
from ptoc.frontend.tracing.scopes import Scope
from ptoc.frontend.tracing.storage import Storage
from ptoc.frontend.tracing.trace import Trace


class Checkpoint:
    """The state of a trace before a loop. What the loop hoists is left for the clean-up of unused values."""

    def __init__(self, trace: Trace) -> None:
        self._trace, self._state = trace, trace.saved()
        self._attributes: dict[object, dict[str, Any]] = {}

    def add(self, values: Iterable[object]) -> None:
        """Includes the tensors among `values`, which the loop has not used yet."""
        for value in values:
            is_tensor = isinstance(value, Storage | LocalBuffer) or hasattr(type(value), "storage")
            if is_tensor and type(value).__module__.startswith("ptoc.") and value not in self._attributes:
                self._attributes[value] = _copied(vars(value))
                self.add(vars(value).values())

    def drop(self, body: Scope) -> None:
        """Goes back to before the loop whose `body` is being traced."""
        body.block.drop_all_references()
        self._trace.restore(_copied(self._state))
        for value, attributes in self._attributes.items():
            vars(value).update(_copied(attributes))


def _copied(attributes: dict[str, Any]) -> dict[str, Any]:
    return {name: copy(x) if isinstance(cast(object, x), list | dict) else x for name, x in attributes.items()}

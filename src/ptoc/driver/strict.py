"""Strict execution: a first run on copies that stops at the first zero divisor, and names its element."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ptoc.driver.binding import Binding, Interface, copy_for
from ptoc.errors import Note
from ptoc.runtime.arguments import Array
from ptoc.runtime.interpreter import Interpreter, ZeroDivisorError
from ptoc.runtime.printing import held_back


@dataclass(frozen=True)
class ZeroDivisorCheck:
    """Divisors are judged on the user's own ops. Once they are expanded for a chip, harmless zeros occur too."""

    interface: Interface
    interpreter: Interpreter

    def __call__(self, binding: Binding, blocks: int) -> None:
        program = self.interface.program
        pairs = zip(program.parameters, binding.values, strict=True)
        copies = Binding([copy_for(parameter, value) if parameter.written else value for parameter, value in pairs])
        try:
            with held_back():
                self.interpreter.run(program.stages, copies.flat_arguments(self.interface), blocks)
        except ZeroDivisorError as error:
            error.notes += tuple(self._origin(error, copies.values))
            raise

    def _origin(self, error: ZeroDivisorError, values: Sequence[Any]) -> list[Note]:
        if error.origin is None or error.origin[0] >= len(values):
            return []
        position, offset = error.origin
        index = _index_at(values[position], offset)
        return [Note(f"the divisor comes from element {index} of '{self.interface.program.parameters[position].name}'")]


def _index_at(array: Array, offset: int) -> list[int]:
    """The index of the element that lies `offset` elements past the array's lowest."""
    steps = [np.arange(size) * stride for size, stride in zip(array.shape, array.strides, strict=True)]
    offsets = sum(np.ix_(*(step - step.min() for step in steps)), start=np.zeros((), np.int64))
    return [int(n) for n in np.unravel_index(int(np.argmax(offsets == offset)), array.shape)]

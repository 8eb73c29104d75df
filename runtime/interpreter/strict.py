"""Reports a zero divisor, with the element at which it was met."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from xdsl.dialects import func, memref
from xdsl.ir import BlockArgument, Operation, OpResult

from ptoc.dialects.locations import location_of
from ptoc.errors import PtoError
from ptoc.runtime.interpreter.lanes import spread


class ZeroDivisorError(PtoError):
    """A zero divisor under strict execution."""

    origin: tuple[int, int] | None = None
    """The flat argument that the divisor was computed from, and the offset of the element in it."""


def origin_of(test: Operation) -> tuple[int, memref.LoadOp] | None:
    """The nearest load from an argument among what `test` is computed from, and that argument's position."""
    pending, seen = [test], {test}
    for op in pending:
        if isinstance(op, memref.LoadOp):
            source = op.memref
            if isinstance(source, BlockArgument) and isinstance(source.block.parent_op(), func.FuncOp):
                return source.index, op
            continue
        producers = [value.op for value in op.operands if isinstance(value, OpResult) and value.op not in seen]
        seen.update(producers)
        pending += producers
    return None


def zero_divisor(
    test: Operation, name: str, is_zero: Any, indices: Sequence[Any], origin: tuple[int, Any] | None
) -> ZeroDivisorError:
    """The error for the first lane of `is_zero` that holds, given the induction variables and the origin's index."""
    lanes = np.broadcast_arrays(is_zero, *map(spread, indices), spread(origin[1]) if origin else 0)
    first = int(lanes[0].argmax())
    *element, offset = (int(values.flat[first]) for values in lanes[1:])
    message = f"'{name}' has a zero divisor at element {element or [0]} of its tile"
    error = ZeroDivisorError(message, location_of(test))
    if origin is not None:
        error.origin = origin[0], offset
    return error

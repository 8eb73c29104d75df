"""The elements of tensors that a kernel uses as numbers: in indices, bounds and conditions.

Arithmetic on them gives tensors of rank 0, and each of those also gets a size where index arithmetic can follow.
That is how `x[p : p + 4]` is known to have four rows, and why no tile is needed to work out where they start.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Final

from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import BOOL, I32, I64
from ptoc.dialects.pto_tensor import ItemOp
from ptoc.errors import PtoError
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.storage import Storage
from ptoc.frontend.tracing.trace import ElementRead, current_trace
from ptoc.frontend.tracing.values import Shape

_LONGEST_TEXT: Final = 400
"""A longer formula is left to the tensor ops, since a chain of steps could double it each time."""


def is_scalar(storage: Storage) -> bool:
    return not storage.shape and not storage.element.is_float


def size_of(storage: Storage) -> Size:
    """What a tensor that `is_scalar` holds now."""
    storage.check_visible()
    if storage.number is None:
        return element_at(storage, (), storage)
    trace = current_trace()
    if trace.scope.loops > storage.scope.loops:
        trace.finishers.append(lambda: _check_unchanged(storage))
    return storage.number


def element_at(table: Storage, position: Shape, element: Storage) -> Size:
    """The variable for `element`, which has just been read from `table`. Reads of one unchanged place share it."""
    trace, key = current_trace(), (table, position)
    value = element.read()
    known, writes, loops = trace.elements.get(key, (0, None, None))
    if (writes, loops) != (trace.writes, trace.scope.loops) or not trace.scope.sees(known):
        name = f"{table.parameter or 'element'}{'[...]' * bool(position)}"
        item = trace.emit(ItemOp(value.ssa))
        known = trace.add_data(name, item.result, value.element)
        trace.reads |= dict.fromkeys(algebra.variables_of(known), ElementRead(table, position, item))
        trace.elements[key] = known, trace.writes, trace.scope.loops
    return known


def _check_unchanged(storage: Storage) -> None:
    """A loop's body is traced once, so a write further down would not reach a size that was taken above it."""
    if storage.number is None and current_trace().has_data_indices:
        raise PtoError(
            "a loop uses this element as a number, and NumPy cannot write to a number; assign it, as in `n = n + 1`",
            storage.first_write,
        )


def _dividing(divide: Callable[[Size, Size], Size]) -> Callable[[Size, Size], Size | None]:
    def apply(a: Size, b: Size) -> Size | None:
        return divide(a, b) if current_trace().holds(algebra.at_least(b, 1)) else None

    return apply


_EXACT: Final[Mapping[str, algebra.Function]] = {
    "eq": algebra.equal,
    "ne": lambda a, b: algebra.truth(a - b),
    "ge": algebra.at_least,
    "gt": lambda a, b: algebra.at_least(a, b + 1),
    "le": lambda a, b: algebra.at_least(b, a),
    "lt": lambda a, b: algebra.at_least(b, a + 1),
    "minimum": lambda a, b: current_trace().facts.minimum(a, b),
    "maximum": lambda a, b: current_trace().facts.maximum(a, b),
    "logical_and": lambda a, b: algebra.both(algebra.truth(a), algebra.truth(b)),
    "logical_or": lambda a, b: algebra.either(algebra.truth(a), algebra.truth(b)),
    "logical_not": lambda a: algebra.negation(algebra.truth(a)),
    "where": lambda condition, a, b: algebra.select(algebra.truth(condition), a, b),
}
_WIDENED: Final[Mapping[str, Callable[[Size, Size], Size | None] | Callable[[Size], Size]]] = {
    "add": lambda a, b: a + b,
    "sub": lambda a, b: a - b,
    "mul": lambda a, b: a * b,
    "neg": lambda a: -a,
    "floor_div": _dividing(algebra.quotient),
    "remainder": _dividing(algebra.remainder),
    "ceil_div": _dividing(algebra.ceil_quotient),
}
"""Those that can overflow. As an index, an i32 is computed in 64 bits, as in PyPTO. Other types wrap as tensors."""


def follows(function: str, element: ElementType) -> bool:
    """Whether index arithmetic has the elementwise `function` for operands of this type."""
    is_index = element is BOOL or element.is_signed or element.bits < 64
    return (function in _EXACT and is_index) or (function in _WIDENED and element in (I32, I64))


def result_of(function: str, operands: Sequence[Size]) -> Size | None:
    """The size of what such a function gives, unless it is too large."""
    if any(isinstance(size, int) and abs(size) >= 2**62 for size in operands):
        return None
    size = (_EXACT.get(function) or _WIDENED[function])(*operands)
    return size if size is not None and len(str(size)) <= _LONGEST_TEXT and algebra.is_modest(size) else None

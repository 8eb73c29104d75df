"""`ptoc.print`."""

from collections.abc import Iterator
from typing import cast

from xdsl.ir import SSAValue

from ptoc.dialects.elements.types import F32
from ptoc.dialects.pto_tensor import AllocOp, StoreOp, TensorPrintOp
from ptoc.frontend.language.operands import filled, value_of
from ptoc.frontend.language.sizes import as_size
from ptoc.frontend.language.symbolic import Symbolic, SymbolicFloat
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.language.unusable import Unusable
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Value


def print(*values: object, sep: str | None = " ", end: str | None = "\n", **others: object) -> None:
    """Prints each time the running kernel gets here: text, symbolic numbers, and the valid part of tensors.

    Python's own `print` runs once, while the kernel is compiled.
    """
    trace, texts, operands = current_trace(), [""], list[SSAValue]()
    if unknown := others.keys() - {"flush"}:
        raise error(f"print has no keyword '{min(unknown)}'; it takes sep and end")
    if not all(isinstance(text, str | None) for text in cast(list[object], [sep, end])):
        raise error(f"print needs text for sep and end, but got {sep!r} and {end!r}")
    for position, value in enumerate(values):
        texts[-1] += (" " if sep is None else sep) * (position > 0)
        for piece in _pieces(value, is_item=False):
            if isinstance(piece, str):
                texts[-1] += piece
            else:
                operands.append(piece)
                texts.append("")
    texts[-1] += "\n" if end is None else end
    trace.emit(TensorPrintOp([text.encode(errors="backslashreplace").decode() for text in texts], operands))


def _pieces(value: object, is_item: bool) -> Iterator[str | SSAValue]:
    """A list, such as a shape, may hold numbers that are known only when the kernel runs."""
    trace = current_trace()
    if isinstance(value, Tensor):
        yield _copied(value_of(value, "print"))
    elif isinstance(value, SymbolicFloat):
        yield _copied(filled(value, F32, "print"))
    elif isinstance(value, Symbolic | Unusable):
        yield trace.scope.builder().index(trace.index(as_size(value, "a number to print")))
    elif isinstance(value, dict) and _is_symbolic(entries := cast(dict[object, object], value)):
        for position, (key, item) in enumerate(entries.items()):
            yield f"{', ' if position else '{'}{key!r}: "
            yield from _pieces(item, is_item=True)
        yield "}"
    elif isinstance(value, list | tuple) and _is_symbolic(items := cast(list[object], value)):
        for position, item in enumerate(items):
            yield ", " if position else "(" if isinstance(items, tuple) else "["
            yield from _pieces(item, is_item=True)
        yield "," * (len(items) == 1) + ")" if isinstance(items, tuple) else "]"
    else:
        yield (repr if is_item else str)(cast(object, value))


def _is_symbolic(value: object) -> bool:
    if isinstance(value, dict):
        value = [*cast(dict[object, object], value).values()]
    if isinstance(value, list | tuple):
        return any(map(_is_symbolic, cast(list[object], value)))
    return isinstance(value, Tensor | Symbolic | Unusable)


def _copied(value: Value) -> SSAValue:
    trace = current_trace()
    buffer = trace.emit(AllocOp(value.element, trace.indices(value.valid))).result
    trace.emit(StoreOp(value.ssa, buffer, trace.whole(value.valid)))
    return buffer

"""Looks inside the lists, tuples, dicts and objects that a kernel keeps its values in."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

from ptoc.frontend.bytecode import is_library


def items_of(value: object) -> Sequence[Any] | None:
    return cast(Sequence[Any], value) if isinstance(value, list | tuple) else None


def rebuilt(like: Any, items: Iterable[Any]) -> Any:
    """A list, a tuple or a named tuple of the same type."""
    return getattr(like, "_make", like.__class__)(items)


def members_of(path: str, value: object, depth: int = 3) -> Iterator[tuple[str, object]]:
    """`value` and what it holds, down to `depth` levels, each with the expression that reaches it."""
    yield path, value
    parts: list[tuple[str, object]] = []
    if (items := items_of(value)) is not None:
        parts = [(f"[{position}]", item) for position, item in enumerate(items)]
    elif isinstance(value, dict):
        parts = [(f"[{key!r}]", item) for key, item in cast(dict[object, object], value).items()]
    elif not is_library(type(value).__module__) or type(value).__name__.endswith("Namespace"):
        parts = [(f".{name}", item) for name, item in getattr(value, "__dict__", {}).items()]
    for step, part in parts if depth else ():
        yield from members_of(path + step, part, depth - 1)

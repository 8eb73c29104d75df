"""Looks inside the lists, tuples and dicts that a kernel keeps its values in."""

from collections.abc import Iterable, Sequence
from typing import Any, cast


def items_of(value: object) -> Sequence[Any] | None:
    return cast(Sequence[Any], value) if isinstance(value, list | tuple) else None


def rebuilt(like: Any, items: Iterable[Any]) -> Any:
    """A list, a tuple or a named tuple of the same type, or a dict with the same keys."""
    if type(like) is dict:
        return dict(zip(cast(Iterable[object], like), items, strict=True))
    return getattr(like, "_make", like.__class__)(items)


def paired(a: object, b: object) -> list[tuple[str, Any, Any]] | None:
    """For two containers of one form, each subscript with the item of either."""
    if {type(a), type(b)} == {dict}:
        first, second = cast(dict[Any, Any], a), cast(dict[Any, Any], b)
        return [(f"[{key!r}]", first[key], second[key]) for key in first] if list(first) == list(second) else None
    left, right = items_of(a), items_of(b)
    if left is None or right is None or len(left) != len(right) or getattr(a, "_fields", 0) != getattr(b, "_fields", 0):
        return None
    return [(f"[{at}]", *pair) for at, pair in enumerate(zip(left, right, strict=True))]

"""What a snapshot keeps of the values that it reaches, so that it can guard them and tell how they change."""

from __future__ import annotations

import operator
import os
from collections import deque
from collections.abc import Callable, Container, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Final

from ptoc.frontend.state.places import Attribute, Place
from ptoc.frontend.state.reflection import (
    are_same,
    attempt,
    is_authored_name,
    is_same,
    names_in,
)
from ptoc.runtime.launches import ABSENT, Guard, Read


@dataclass
class Changes:
    places: list[tuple[Place, Any]] = field(default_factory=list[tuple[Place, Any]])
    """Those that hold another value, each with the one that it held."""
    objects: dict[int, tuple[object, str]] = field(default_factory=dict[int, tuple[object, str]])
    """Those that changed in another way, such as a list that grew, with their paths and by their addresses."""

    def __bool__(self) -> bool:
        return bool(self.places or self.objects)

    def identities(self) -> set[Hashable]:
        return {*self.objects, *(place.identity for place, _ in self.places)}


_READERS: Final[Mapping[Read, Callable[[Any, Any], Any]]] = {Read.ITEM: operator.getitem, Read.ATTRIBUTE: getattr}


class Record:
    """Each value that a method comes across is left `_pending`, for a subclass to go on from."""

    def __init__(self, ignored: Container[Hashable]) -> None:
        self.guards: list[Guard] = []
        self.places: dict[Hashable, tuple[Place, Any]] = {}
        self.parts: dict[int, list[object]] = {}
        """What each object holds other than in places, by its address."""
        self._ignored = ignored
        self._tokens: list[Hashable] = []
        self._seen: dict[int, tuple[int, object]] = {}
        self._contents: list[tuple[object, str, Callable[[Any], object], object]] = []
        self._namespaces: list[tuple[Any, str, set[str]]] = []
        self._pending: deque[tuple[object, str]] = deque()

    def values(self) -> list[object]:
        return [value for _, value in self._seen.values()]

    def changes(self) -> Changes:
        """How the state differs now."""
        objects = {id(x): (x, path) for x, path, read, old in self._contents if not are_same(read(x), old)}
        found = dict(self.places)
        for holder, path, names in self._namespaces:
            for name in names_in(holder) - names:
                place = (Attribute if isinstance(holder, type) else Place)(holder, name, f"{path}.{name}")
                found.setdefault(place.identity, (place, ABSENT))
        places = [(x, old) for x, old in found.values() if id(x.holder) not in objects and not is_same(x.read(), old)]
        return Changes(places, objects)

    def _namespace(self, members: dict[str, Any], path: str) -> None:
        self._namespaces.append((members, path, names_in(members)))
        self._guard(Read.CALL, members, len)
        for name in filter(is_authored_name, list(members)):
            self._tokens.append(name)
            self._hold(Place(members, name, f"{path}.{name}"), Read.ITEM)

    def _hold(self, place: Place, read: Read | None = None) -> Any:
        """Records a place, and goes on to its value."""
        if place.identity in self._ignored:
            return place.read()
        value = self._record_place(place, read)
        self._pending.append((value, place.path))
        return value

    def _record_place(self, place: Place, read: Read | None) -> Any:
        if (known := self.places.get(place.identity)) is not None:
            return known[1]
        value = place.read()
        self.places[place.identity] = place, value
        if read is not None:
            self.guards.append(Guard(read, place.holder, place.key, value))
        return value

    def _is_ignored(self, holder: object, key: object) -> bool:
        return (id(holder), key) in self._ignored

    def _whole(self, value: object, path: str, read: Callable[[Any], Any]) -> None:
        """Records an object whose parts cannot be assigned one by one."""
        contents = self._compare(value, path, read)
        self.guards.append(Guard(Read.CALL, value, read, contents))
        if value is os.environ:
            self._tokens.append(tuple(contents))
        else:
            self._parts(value, path, [contents] if isinstance(contents, str) else contents)

    def _compare(self, value: object, path: str, read: Callable[[Any], Any]) -> Any:
        contents = read(value)
        self._contents.append((value, path, read, contents))
        return contents

    def _parts(self, value: object, path: str, parts: Sequence[object]) -> None:
        self.parts.setdefault(id(value), []).extend(parts)
        self._tokens.append(len(parts))
        self._pending += ((part, path) for part in parts)

    def _guard(self, read: Read, holder: Any, key: Any) -> Any:
        value = key(holder) if read is Read.CALL else attempt(_READERS[read], holder, key)
        self.guards.append(Guard(read, holder, key, value))
        return value

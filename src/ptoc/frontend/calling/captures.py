"""Everything besides its arrays that a kernel's Python code can read, so that a compiled kernel is never stale."""

import argparse
import inspect
import math
import sys
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from enum import Enum
from functools import partial
from types import (
    BuiltinMethodType,
    FunctionType,
    GetSetDescriptorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any, Final, cast

import numpy as np

from ptoc.frontend.bytecode import Reference, is_library, references
from ptoc.frontend.language import options
from ptoc.frontend.language.constants import Element
from ptoc.frontend.tracing.positions import Identity
from ptoc.runtime.arguments import is_array
from ptoc.runtime.repeating import ABSENT, Guard, Read

_MOST_VALUES: Final = 4096
_WRITE_ONLY: Final = frozenset({"append", "extend", "add", "insert", "update", "clear", "appendleft"})
"""Methods of the built-in containers that tell the caller nothing about the contents."""
_REFLECTIVE: Final = (globals, eval, exec)
_PLAIN: Final = (bool, int, float, complex, str, bytes, range, slice, type(None))
_RECORDS: Final = (SimpleNamespace, argparse.Namespace, Element)


class Captures:
    """The state that is reachable from some values, in two forms.

    Two states with equal `fingerprint`s trace alike. The `guards` hold for as long as this very state lasts. If it is
    not `is_complete`, there was too much to watch, and only tracing again can tell whether it has changed.
    """

    def __init__(self, *roots: object) -> None:
        self.guards: list[Guard] = []
        self.is_complete = True
        self._tokens: list[Hashable] = []
        self._seen: dict[int, tuple[int, object]] = {}
        self._pending: deque[object] = deque(roots)
        while self._pending and self.is_complete:
            self._visit(self._pending.popleft())
            self.is_complete &= len(self._tokens) + len(self._pending) < _MOST_VALUES
        self.fingerprint = tuple(self._tokens)

    def _visit(self, value: object) -> None:
        kind = type(value)
        if kind in _PLAIN or issubclass(kind, np.generic):
            self._tokens += [kind.__name__, value if kind is int else repr(value)]  # 0.0 equals -0.0, and NaN nothing
        elif id(value) in self._seen:
            self._tokens.append(self._seen[id(value)][0])
        else:
            self._seen[id(value)] = len(self._seen), value
            self._tokens.append(kind)
            self._open(value)

    def _open(self, value: Any) -> None:
        whole = cast(object, value)
        has_attributes = _has_state(value) and not isinstance(value, type) and not is_array(value)
        if isinstance(value, list | tuple):
            items = list(cast(Sequence[object], value))
            if isinstance(value, list):
                self.guards.append(Guard(Read.CALL, value, list, items))
            self._tokens.append(len(items))
            self._pending += items
        elif isinstance(value, dict):
            self._items(cast(dict[Any, Any], value), cast(Iterable[object], value))
        elif isinstance(value, Mapping | set | frozenset | deque | bytearray):
            self._follow(Read.CALL, value, _listed)
        elif is_array(value):
            self._follow(Read.CALL, value, self._contents)
        elif isinstance(value, FunctionType):
            self._function(value)
        elif isinstance(value, MethodType | BuiltinMethodType) and not isinstance(value.__self__, ModuleType | None):
            self._pending += [getattr(value, "__func__", value.__name__), value.__self__]
        elif isinstance(value, partial):
            self._pending += [getattr(whole, part) for part in ("func", "args", "keywords")]
        elif isinstance(value, property | staticmethod | classmethod):
            self._pending.append(getattr(whole, "fget", None) or getattr(whole, "__func__", None))
        elif isinstance(value, ModuleType | type):
            self._namespace(value)
        elif isinstance(value, Enum) or not _has_state(value):
            self._opaque(value)
            return
        if has_attributes:
            self._instance(whole)

    def _opaque(self, value: object) -> None:
        self._tokens.append(Identity(value))
        self.is_complete &= not any(value is function for function in _REFLECTIVE)
        self._pending.append(inspect.getattr_static(value, "__wrapped__", None))

    def _contents(self, array: Any) -> str | None:
        if math.prod(array.shape) > _MOST_VALUES:
            self.is_complete = False
            return None
        return repr((array.dtype, array.shape, array.tolist()))

    def _instance(self, value: object) -> None:
        self._follow(Read.ATTRIBUTE, value, "__class__")
        if hasattr(value, "__dict__"):
            self._follow(Read.ATTRIBUTE, value, "__dict__")
        for base in type(value).__mro__:
            for name, member in vars(base).items():
                if isinstance(member, MemberDescriptorType):
                    self._follow(Read.ATTRIBUTE, value, name)

    def _namespace(self, owner: ModuleType | type) -> None:
        self._tokens.append(Identity(owner))
        if not is_library(owner.__name__ if isinstance(owner, ModuleType) else owner.__module__):
            members = vars(owner)
            self._items(members, [name for name in members if _is_authored(name, members[name])])
            self._pending += getattr(owner, "__bases__", ())

    def _items(self, mapping: Mapping[Any, Any], keys: Iterable[object]) -> None:
        self._follow(Read.CALL, mapping, len)
        for key in list(keys):
            self._pending.append(key)
            self._follow(Read.ITEM, mapping, key)

    def _function(self, function: FunctionType) -> None:
        if is_library(function.__globals__.get("__name__")):
            self._opaque(function)
            self._pending += [options.SETTINGS] * (function in options.GETTERS)
            return
        self._follow(Read.ATTRIBUTE, function, "__code__")
        for defaults in ("__defaults__", "__kwdefaults__"):
            if getattr(function, defaults):
                self._follow(Read.ATTRIBUTE, function, defaults)
        roots: dict[tuple[str, str], object] = {}
        for reference in references(function.__code__):
            if (root := reference[:2]) not in roots:
                roots[root] = self._root(function, reference)
            self._chain(roots[root], reference.attributes)

    def _root(self, function: FunctionType, reference: Reference) -> object:
        if reference.kind == "import":
            return self._read(Read.ITEM, sys.modules, reference.name)
        if reference.kind == "free":
            cell = (function.__closure__ or ())[function.__code__.co_freevars.index(reference.name)]
            return self._read(Read.ATTRIBUTE, cell, "cell_contents")
        value = self._read(Read.ITEM, function.__globals__, reference.name)
        return function.__builtins__.get(reference.name) if value is ABSENT else value

    def _chain(self, value: Any, attributes: Sequence[str]) -> None:
        """Watches only the attribute that is read, unless code stands behind it, which may read any other."""
        for name in attributes:
            if isinstance(value, ModuleType) and is_library(value.__name__):
                value = _attempt(getattr, value, name)
            elif name in _WRITE_ONLY and type(value) in (list, set, dict, deque):
                return
            elif _is_stored(value, name):
                value = self._read(Read.ATTRIBUTE, value, name)
            else:
                break
        self._pending.append(value)

    def _read(self, read: Read, holder: Any, key: Any) -> Any:
        value = _attempt(_READERS[read], holder, key)
        self.guards.append(Guard(read, holder, key, value))
        return value

    def _follow(self, read: Read, holder: Any, key: Any) -> None:
        self._pending.append(self._read(read, holder, key))


_READERS: Final[Mapping[Read, Callable[[Any, Any], Any]]] = {
    Read.ITEM: lambda holder, key: holder[key],
    Read.ATTRIBUTE: getattr,
    Read.CALL: lambda holder, key: key(holder),
}


def _attempt(read: Callable[[Any, Any], Any], holder: Any, key: Any) -> Any:
    try:
        return read(holder, key)
    except (LookupError, AttributeError, ValueError):
        return ABSENT


def _has_state(value: object) -> bool:
    """Whether its attributes are the user's to set. Those of a logger or a file, say, are not."""
    module = type(value).__module__
    return isinstance(value, _RECORDS) or module.startswith("torch.nn.") or not is_library(module)


def _is_stored(holder: object, name: str) -> bool:
    """Whether reading the attribute runs no Python code, and gives the same object each time."""
    found: object = inspect.getattr_static(holder, name, ABSENT)
    if found is ABSENT or isinstance(found, GetSetDescriptorType):
        return found is not ABSENT and name in ("shape", "dtype", "ndim", "size")
    is_own = isinstance(holder, ModuleType) or getattr(holder, "__dict__", {}).get(name) is found
    is_descriptor = hasattr(found, "__get__") and not isinstance(found, MemberDescriptorType)
    return not is_descriptor or (is_own and not isinstance(holder, type))


def _is_authored(name: str, member: object) -> bool:
    """Whether a member of a class or a module is more than Python's own book-keeping."""
    if isinstance(member, FunctionType):
        return not member.__code__.co_filename.startswith("<string>") or not name.startswith("__")
    return not name.startswith(("__", "_abc_"))


def _listed(container: Any) -> list[object]:
    return list(cast(Iterable[object], container.items() if isinstance(container, Mapping) else container))

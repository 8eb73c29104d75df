"""Records all the Python state that some values lead to.

Between calls, a snapshot says whether a trace still holds. Around a loop's body or an arm of a branch, it says what
the code has changed.
"""

from __future__ import annotations

import array
import builtins
import inspect
import logging
import math
import os
import sys
import weakref
from collections import deque
from collections.abc import Container, Hashable, Iterable, Mapping
from contextvars import ContextVar
from enum import Enum
from functools import cached_property, lru_cache, partial
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any, Final, NamedTuple, cast

import numpy as np

from ptoc.frontend.bytecode import Reference, attribute_names, references
from ptoc.frontend.language import options
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.state import kinds
from ptoc.frontend.state.places import Attribute, Cell, Place, Setting
from ptoc.frontend.state.records import Record
from ptoc.frontend.state.reflection import (
    attempt,
    closure_of,
    digest_of,
    elements_of,
    entries_of,
    has_attributes_of_its_own,
    is_authored_name,
    is_generated,
    is_in_memory,
    is_plain,
    names_in,
    slots_of,
    stored_in,
    version_of,
)
from ptoc.frontend.tracing.positions import Identity
from ptoc.runtime.arguments import is_array
from ptoc.runtime.launches import ABSENT, Guard, Read

_LARGEST_GUARDED_ARRAY: Final = 4096
_LARGEST_COMPARED_ARRAY: Final = 1 << 22
_LONGEST_ITEMISED: Final = 256
"""A longer container of plain values is compared as a whole."""

CACHED: Final = type(lru_cache(abs))
_OF_EVERY_TENSOR: Final = frozenset({*vars(Tensor()), *vars(Tensor)})
_WRAPPERS: Final[Mapping[type, tuple[str, ...]]] = {
    MethodType: ("__func__", "__self__"),
    partial: ("func", "args", "keywords"),
    property: ("fget", "fset"),
    cached_property: ("func",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    slice: ("start", "stop", "step"),
}
"""Immutable objects that only hold others, and the attributes in which they do."""
CONSTRUCTORS: Final = frozenset({"__init__", "__new__", "__post_init__"})
_REFLECTIVE: Final = frozenset({"getattr", "vars", "attrgetter", "methodcaller", "__getattribute__", "__dict__"})


class Code(NamedTuple):
    """As a root: the global variables that running code can reach."""

    code: CodeType
    names: dict[str, Any]
    offsets: frozenset[int] | None = None
    """Those of the instructions that count, if not all do."""


def snapshot(*roots: object, limit: float = math.inf, ignored: Container[Hashable] = ()) -> Snapshot:
    """The state that `roots` lead to, up to `limit` values and without the `Changes.identities` in `ignored`."""
    return Snapshot(roots, limit, ignored)


class Snapshot(Record):
    """Two states with equal `fingerprint`s trace alike, and the `guards` hold for as long as this very state lasts.

    Neither can be relied on if something is `unknown`.
    """

    def __init__(self, roots: Iterable[object], limit: float, ignored: Container[Hashable]) -> None:
        super().__init__(ignored)
        self.unknown: str | None = None
        """The first value whose changes no guard would notice."""
        self.opaque: dict[int, tuple[object, str]] = {}
        """The objects that may change with no sign of it, such as iterators, in the form of `Changes.objects`."""
        self.impure: str | None = None
        """The first library function that may give another result at each call."""
        self.implicit: list[object] = []
        """The user's properties and special methods, which run with no call in the source."""
        self._names: set[str] = set()
        self._methods: list[tuple[type, str]] = []
        for root in roots:
            if type(root) is Code:
                self._code(root, {})
            elif issubclass(type(root), Place):
                self._hold(cast(Place, root))
            else:
                self._pending.append((root, "an argument"))
        self._walk(limit)
        self.fingerprint = tuple(self._tokens)

    @property
    def lists_attributes(self) -> bool:
        """Whether some code may ask an object which attributes it has."""
        return not self._names.isdisjoint(("vars", "dir", "__dict__"))

    def _walk(self, limit: float) -> None:
        while self._pending or self._follow_methods():
            if len(self._tokens) + len(self._pending) > limit:
                self.unknown = f"more than {limit} values"
                return
            self._visit(*self._pending.popleft())

    def _visit(self, value: object, path: str) -> None:
        kind = type(value)
        if is_plain(value):
            self._tokens += [kind.__name__, value if kind is int else repr(value)]  # 0.0 equals -0.0, and NaN nothing
            return
        if id(value) in self._seen:
            self._tokens.append(self._seen[id(value)][0])
            return
        self._seen[id(value)] = len(self._seen), value
        self._tokens.append(kind)
        if id(value) in self._ignored:
            self._tokens.append(Identity(value))
        else:
            self._open(value, path)

    def _open(self, value: Any, path: str) -> None:
        kind = kinds.kind_of(value)
        if kind is FunctionType and kinds.is_authored(value):
            self._function(value, path)
        elif kind in _WRAPPERS and (kind is not MethodType or kinds.is_authored(value.__func__)):
            self._parts(value, path, [getattr(value, name) for name in _WRAPPERS[kind]])
        elif issubclass(kind, type) and kinds.is_authored(value):
            self._names |= CONSTRUCTORS
            self._class(value)
        elif issubclass(kind, ModuleType):
            self._module(value, path)
        elif kinds.is_constant(value):
            self._constant(value, path)
        elif is_array(value):
            self._array(value, path)
        elif kinds.is_record(kinds.kind_of(value)):
            self._record(value, path)
        elif kind in (bytearray, array.array, MappingProxyType) or value is os.environ:
            self._whole(value, path, entries_of if isinstance(value, Mapping) else list)
        elif kind is ContextVar:
            self.guards.append(Guard(Read.CALL, value, ContextVar[Any].get, self._hold(Setting(value, None, path))))
        elif kind is weakref.ref:
            self.unknown = self.unknown or path  # a guard would keep its object alive
            self._parts(value, path, [value()])
        elif callable(value):
            self._library_function(value, path)
        else:
            self._opaque(value, path)

    def _opaque(self, value: object, path: str) -> None:
        self.unknown = self.unknown or path
        self.opaque[id(value)] = value, path

    def _impure(self, path: str) -> None:
        self.unknown, self.impure = self.unknown or path, self.impure or path

    def _constant(self, value: object, path: str) -> None:
        self._tokens.append(Identity(value))
        if issubclass(type(value), Enum):
            self._parts(value, path, [cast(Enum, value).value])
            self._class(type(value))
        elif isinstance(value, Tensor):
            self._namespaces.append((vars(value), path, {*vars(value), *_OF_EVERY_TENSOR}))
            for name in sorted(vars(value).keys() - _OF_EVERY_TENSOR):
                self._hold(Place(vars(value), name, f"{path}.{name}"))
        elif isinstance(value, logging.Logger):
            self._parts(value, path, [self._guard(Read.ATTRIBUTE, value, name) for name in ("level", "parent")])
        elif callable(value):  # a kernel
            self._parts(value, path, [inspect.getattr_static(value, "__wrapped__", None)])

    def _library_function(self, function: Any, path: str) -> None:
        is_method = isinstance(function, MethodType | BuiltinMethodType | MethodWrapperType)
        if is_method and not isinstance(cast(Any, function).__self__, ModuleType | None):
            self._parts(function, path, [cast(Any, function).__name__, cast(Any, function).__self__])
        else:
            self._tokens.append(Identity(function))
            wrapped = [inspect.getattr_static(function, "__wrapped__", None)] if not is_method else []
            self._parts(function, path, [os.environ] if function is os.getenv else wrapped)
        if not kinds.is_pure(function):
            self._impure(path)
        elif isinstance(function, CACHED) or has_attributes_of_its_own(function):
            self.unknown = self.unknown or path
        elif options.is_getter(function):
            self.guards.append(Guard(Read.CALL, options.SETTINGS, entries_of, entries_of(options.SETTINGS)))
            self._tokens.append(repr(options.SETTINGS))

    def _array(self, value: Any, path: str) -> None:
        size, is_numpy = math.prod(value.shape), isinstance(value, np.ndarray)
        is_readable = not value.dtype.hasobject if is_numpy else is_in_memory(value)
        if is_readable and size <= _LARGEST_GUARDED_ARRAY:
            self._whole(value, path, elements_of)
        elif is_readable and (size <= _LARGEST_COMPARED_ARRAY or not is_numpy):
            self.unknown = self.unknown or path
            self._compare(value, path, digest_of if is_numpy else version_of)
        else:
            self._opaque(value, path)
        if not is_numpy and hasattr(value, "is_leaf"):
            names = ["requires_grad", "grad"] if value.is_leaf or value.retains_grad else []
            self._parts(value, path, [self._guard(Read.ATTRIBUTE, value, name) for name in names])
        self._attributes(value, path)

    def _record(self, value: Any, path: str) -> None:
        kind = kinds.kind_of(value)
        if issubclass(kind, tuple):
            self._tokens.append(len(value))
            self.parts[id(value)] = list(value)
            self._pending += ((item, f"{path}[{at}]") for at, item in enumerate(value))
        elif issubclass(kind, set | frozenset):
            self._whole(value, path, list)
        elif issubclass(kind, list | deque | dict):
            self._container(value, path)
        elif issubclass(kind, int | float | str):
            self._tokens.append(value)
        if kind.__module__ != "builtins":
            self._guard(Read.ATTRIBUTE, value, "__class__")
            self._compare(value, path, type)
            self._class(kinds.kind_of(value))
            self._attributes(value, path)

    def _container(self, value: Any, path: str) -> None:
        is_mapping = isinstance(cast(object, value), dict)
        if len(value) > _LONGEST_ITEMISED and all(map(is_plain, value.values() if is_mapping else value)):
            self._whole(value, path, entries_of if is_mapping else list)
            return
        keys = self._compare(value, path, list) if is_mapping else range(self._compare(value, path, len))
        self._guard(Read.CALL, value, len if any(self._is_ignored(value, key) for key in keys) else list)
        self._tokens.append(len(keys))
        if is_mapping:
            self._parts(value, path, keys)
        needs_guards = is_mapping or any(self._is_ignored(value, key) for key in keys)
        for key in keys:
            step = repr(key) if is_plain(key) else "..."
            self._hold(Place(value, key, f"{path}[{step}]"), Read.ITEM if needs_guards else None)

    def _attributes(self, value: object, path: str) -> None:
        if hasattr(value, "__dict__"):
            self._namespace(self._guard(Read.ATTRIBUTE, value, "__dict__"), path)
        for name in slots_of(type(value)):
            self._hold(Attribute(value, name, f"{path}.{name}"), Read.ATTRIBUTE)

    def _module(self, module: ModuleType, path: str) -> None:
        self._tokens.append(Identity(module))
        if not kinds.is_library(module.__name__):
            self._namespace(vars(module), path)
        elif not kinds.is_ptoc(module.__name__):
            if not kinds.is_pure_module(module.__name__) or module.__name__ in ("numpy", "builtins"):
                self._impure(path)
            for name in sorted(self._names):
                if is_authored_name(name) and not inspect.ismodule(vars(module).get(name)):
                    self._pending.append((self._library_attribute(module, name), f"{path}.{name}"))

    def _library_attribute(self, module: ModuleType, name: str) -> Any:
        """A library's module may hold state, as `os` does, and a program may patch it."""
        place = Place(vars(module), name, f"{module.__name__}.{name}")
        if (value := place.read()) is ABSENT or is_plain(value) or kinds.is_ptoc(type(value).__module__):
            return self._record_place(place, Read.ITEM)
        return self._guard(Read.ITEM, vars(module), name)  # no place, so that no stand-in hides it from other code

    def _class(self, kind: type) -> None:
        for base in filter(kinds.is_authored, (*kind.__mro__, *type.mro(type(kind)))):
            if any(holder is base for holder, _, _ in self._namespaces):
                continue
            self._tokens.append(Identity(base))
            self._namespaces.append((base, base.__name__, names_in(base)))
            self._guard(Read.CALL, vars(base), len)
            for name, member in vars(base).items():
                if name.startswith("__annotate"):
                    continue
                if isinstance(member, FunctionType | property | cached_property | staticmethod | classmethod):
                    self._methods.append((base, name))
                elif is_authored_name(name) and Enum not in base.__mro__:
                    self._member(base, name)
            if issubclass(base, Enum):
                self._parts(base, base.__name__, list(base))

    def _follow_methods(self) -> bool:
        """Goes on to the methods that some code names, or that Python or a library calls. Whether there were any."""
        waiting: list[tuple[type, str]] = []
        for owner, name in self._methods:
            is_special = name.startswith("__") and name not in CONSTRUCTORS
            if is_special or name == "forward" or name in self._names or not _REFLECTIVE.isdisjoint(self._names):
                self._member(owner, name)
            else:
                waiting.append((owner, name))
        self._methods = waiting
        return bool(self._pending)

    def _member(self, owner: type, name: str) -> None:
        member = vars(owner)[name]
        if isinstance(member, FunctionType) and is_generated(member):
            self._parts(owner, owner.__name__, closure_of(member) if name in CONSTRUCTORS else [])
            return
        if isinstance(member, property) or (name.startswith("__") and name not in (*CONSTRUCTORS, "__call__")):
            self.implicit.append(member)
        self._tokens.append(name)
        if not self._is_ignored(owner, name):
            self._guard(Read.ITEM, vars(owner), name)
        self._hold(Attribute(owner, name, f"{owner.__name__}.{name}"))

    def _function(self, function: FunctionType, path: str) -> None:
        self._tokens.append(Identity(self._guard(Read.ATTRIBUTE, function, "__code__")))
        for name in ("__defaults__", "__kwdefaults__", *sorted(self._names & {"__doc__", "__name__"})):
            if getattr(function, name):
                self._hold(Attribute(function, name, f"{path}.{name}"), Read.ATTRIBUTE)
        if vars(function):
            self._namespace(vars(function), path)
        else:
            self._namespaces.append((vars(function), path, set()))
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        self._code(Code(function.__code__, function.__globals__), cells)

    def _code(self, running: Code, cells: Mapping[str, object]) -> None:
        code, names, offsets = running
        self._names |= attribute_names(code)
        for reference in references(code, offsets):
            if reference.kind == "import":
                self._pending.append((self._guard(Read.ITEM, sys.modules, reference.name), reference.name))
            elif reference.kind == "global":
                self._chain(Place(names, reference.name, reference.name), Read.ITEM, reference)
            elif reference.name in cells:
                self._chain(Cell(cells[reference.name], "cell_contents", reference.name), Read.ATTRIBUTE, reference)

    def _chain(self, place: Place, read: Read, reference: Reference) -> None:
        """Follows only the attribute that is read, unless code stands behind it, which may read any other."""
        if place.identity in self._ignored:
            return
        value, path = self._record_place(place, read), place.path
        if value is ABSENT and reference.kind == "global":
            value = self._library_attribute(builtins, reference.name)
        for name in reference.attributes:
            if issubclass(type(value), ModuleType) and kinds.is_library(value.__name__):
                holder, value = value, attempt(getattr, value, name)
                if not kinds.is_ptoc(holder.__name__):
                    self._library_attribute(holder, name)
            elif name in ("shape", "dtype", "ndim") and is_array(value):
                value = self._guard(Read.ATTRIBUTE, value, name)
            elif (members := stored_in(value, name)) is not None:
                if self._is_ignored(members, name):
                    return
                self._guard(Read.ATTRIBUTE, value, name)
                value = self._record_place(Place(members, name, f"{path}.{name}"), None)
            else:
                break
            path = f"{path}.{name}"
        self._pending.append((value, path))

"""Looks into Python's objects, and compares them, without running the user's code."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from functools import lru_cache
from types import (
    FunctionType,
    MemberDescriptorType,
    ModuleType,
)
from typing import Any

import numpy as np

from ptoc.frontend.state import kinds
from ptoc.frontend.state.places import Cell
from ptoc.runtime.launches import ABSENT


def is_same(a: Any, b: Any) -> bool:
    """Whether no code could tell them apart, other than by their addresses."""
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) is tuple:
        return are_same(a, b)
    return is_plain(a) and (a == b if type(a) is int else repr(a) == repr(b))


def are_same(a: Any, b: Any) -> bool:
    """`is_same` for two records of an object's contents."""
    return len(a) == len(b) and all(map(is_same, a, b)) if type(a) in (list, tuple) else is_same(a, b)


def is_plain(value: object) -> bool:
    return type(value) in kinds.PLAIN or issubclass(type(value), np.number | np.bool_)


def attempt(read: Callable[[Any, Any], Any], holder: Any, key: Any) -> Any:
    try:
        return read(holder, key)
    except (LookupError, AttributeError):
        return ABSENT


def stored_in(holder: object, name: str) -> dict[str, Any] | None:
    """The dictionary that holds the attribute, if reading it runs no code."""
    kind = type(holder)
    if not issubclass(kind, ModuleType):
        is_plain = kinds.is_record(kind) and not isinstance(kind.__getattribute__, FunctionType)
        if not is_plain or kinds.is_constant(holder) or inspect.isdatadescriptor(getattr(kind, name, None)):
            return None
    members: dict[str, Any] = getattr(holder, "__dict__", {})
    return members if name in members else None


def names_in(holder: Any) -> set[str]:
    return set(filter(is_authored_name, vars(holder) if isinstance(holder, type) else holder))


def is_authored_name(name: object) -> bool:
    """Whether it is more than Python's own book-keeping."""
    return not str(name).startswith(("__", "_abc_")) or name == "__wrapped__"


@lru_cache(maxsize=256)
def slots_of(kind: type) -> list[str]:
    members = (member for base in kind.__mro__ for member in vars(base).items())
    return [name for name, member in members if isinstance(member, MemberDescriptorType) and name != "__dict__"]


def is_generated(function: FunctionType) -> bool:
    """Whether a library wrote this method, as `dataclass` and `namedtuple` do."""
    inner = inspect.unwrap(function)
    if not isinstance(inner, FunctionType) or not kinds.is_authored(inner):
        return True
    return "__create_fn__" in inner.__code__.co_qualname or "_tuple_new" in inner.__code__.co_names


def closure_of(function: FunctionType) -> list[object]:
    """The factories of a dataclass's fields."""
    values = (Cell(cell, None, "").read() for cell in function.__closure__ or ())
    return [value for value in values if callable(value)]


def has_attributes_of_its_own(function: object) -> bool:
    """Whether it has settings, as an `np.poly1d` or a `singledispatch` function does."""
    if isinstance(function, FunctionType) and hasattr(function, "__wrapped__"):
        return any(map(is_authored_name, vars(function).keys() - {"__wrapped__"}))
    is_function = inspect.isroutine(function) or isinstance(function, type | np.ufunc)
    return not is_function and not hasattr(function, "__wrapped__")


def entries_of(mapping: Mapping[Any, Any]) -> list[object]:
    return list(mapping.items())


def is_in_memory(tensor: Any) -> bool:
    return getattr(tensor, "is_cpu", False) and str(tensor.layout) == "torch.strided" and not tensor.is_quantized


def elements_of(value: Any) -> str:
    return repr((value.dtype, value.shape, value.tolist()))


def digest_of(value: Any) -> int:
    return hash((value.shape, value.tobytes()))


def version_of(tensor: Any) -> int:
    return 0 if tensor.is_inference() else tensor._version

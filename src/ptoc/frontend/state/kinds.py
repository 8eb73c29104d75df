"""The kinds of library values whose behaviour ptoc can vouch for. Whatever is not listed here is unknown."""

import argparse
import dis
import sys
import threading
from collections import OrderedDict, defaultdict, deque
from enum import Enum
from functools import lru_cache
from types import BuiltinFunctionType, EllipsisType, FunctionType, ModuleType, NoneType, SimpleNamespace
from typing import Final

import numpy as np

from ptoc.frontend.language.symbolic import KnownInteger

PLAIN: Final = frozenset({bool, int, KnownInteger, float, complex, str, bytes, range, NoneType, EllipsisType})
"""Types whose values are the same if they print the same."""

_LIBRARIES: Final = frozenset({"ptoc", "numpy", "torch", "torch_npu", "ml_dtypes", "xdsl", "llvmlite"})

_PURE_PACKAGES: Final = frozenset(
    {
        *("abc", "array", "bisect", "builtins", "cmath", "collections", "contextlib", "copy", "dataclasses", "enum"),
        *("fractions", "functools", "heapq", "itertools", "json", "math", "ml_dtypes", "numbers", "numpy", "operator"),
        *("ptoc", "re", "statistics", "string", "struct", "textwrap", "types", "typing"),
    }
)
"""Their functions depend on their arguments alone, with the exceptions below."""
_IMPURE_NAMES: Final = frozenset(
    {
        *("__import__", "breakpoint", "eval", "exec", "globals", "id", "input", "open"),
        *("datetime64", "fromfile", "fromregex", "genfromtxt", "load", "loadtxt", "memmap", "samples"),
        *("array2string", "array_repr", "array_str", "get_printoptions", "getbufsize", "geterr"),
        *("bernoulli", "bernoulli_", "exponential_", "multinomial", "normal_", "random_", "uniform_"),
    }
)
_PURE_IN_TORCH: Final = frozenset({"Size", "Tensor", "arange", "dtype", "finfo", "iinfo", "is_tensor", "tensor"})
_READERS: Final = frozenset({"os.getenv", "os._Environ", "weakref.ReferenceType", "contextvars.ContextVar"})
"""They read only what a snapshot records."""
_OUTPUTS: Final = frozenset({"print", "pprint", "warn", "debug", "info", "warning", "error", "critical", "log"})

_CONSTANTS: Final = frozenset(
    {
        *("builtins.object", "builtins.NotImplementedType", "decimal.Decimal", "fractions.Fraction", "re.Pattern"),
        *("logging.Logger", "logging.RootLogger", "numpy.finfo", "numpy.iinfo", "ml_dtypes.finfo", "struct.Struct"),
        *("torch.device", "torch.dtype", "torch.finfo", "torch.iinfo", "types.GenericAlias", "types.UnionType"),
        *("operator.attrgetter", "operator.itemgetter", "collections._tuplegetter", "builtins.member_descriptor"),
        *("builtins.getset_descriptor", "thread.lock", "thread.RLock"),
    }
)
_RECORD_BASES: Final = frozenset(
    {
        *(object, SimpleNamespace, argparse.Namespace, *argparse.Namespace.__bases__, threading.local),
        *(list, tuple, dict, set, frozenset, deque, OrderedDict, defaultdict, int, float, str),
    }
)
_RECORD_MODULES: Final = ("abc", "collections", "typing", "torch.nn.", "torch.optim.", "ptoc.")


def kind_of(value: object) -> type[object]:
    """Its real class. Unlike `isinstance`, this runs none of a proxy's code."""
    return type(value)


def is_library(module: object) -> bool:
    """Whether the module of this name is one that a kernel's author does not edit."""
    package = str(module).partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in _LIBRARIES
    # A user's own `code.py` or `queue.py` hides the standard one.
    file = getattr(sys.modules.get(package), "__file__", None)
    return file is None or file.startswith((sys.base_prefix, sys.base_exec_prefix, dis.__file__.removesuffix("dis.py")))


def is_ptoc(module: str) -> bool:
    return module.partition(".")[0] == "ptoc"


def is_authored(value: object) -> bool:
    """Whether it is a function or a class whose Python code is the user's."""
    if isinstance(value, FunctionType):
        return not is_library(value.__globals__.get("__name__"))
    return isinstance(value, type) and not is_library(value.__module__) and not _is_native(value)


def _is_native(kind: type) -> bool:
    is_mutable_heap_type = kind.__flags__ & 0x300 == 0x200
    return not is_mutable_heap_type or isinstance(vars(kind).get("__new__"), BuiltinFunctionType)


def is_constant(value: object) -> bool:
    """Whether it is an object of a library that never changes in a way that a kernel could notice."""
    kind = type(value)
    return (
        _full_name(kind) in _CONSTANTS
        or issubclass(kind, Enum | np.dtype)
        or (kind.__module__.startswith(("ptoc.", "typing")) and not issubclass(kind, list))
        or value is sys.stdout
        or value is sys.stderr
    )


@lru_cache(maxsize=256)
def is_record(kind: type) -> bool:
    """Whether all the state of its instances is in their attributes and items."""
    return all(
        base in _RECORD_BASES or is_authored(base) or base.__module__.startswith(_RECORD_MODULES) or base is _size()
        for base in kind.__mro__
    )


def _size() -> type | None:
    return getattr(sys.modules.get("torch"), "Size", None)


def origin_of(function: object) -> tuple[str, str]:
    """The module and the name of a library's function or class. A method or a callable object has its class's."""
    owner = getattr(function, "__self__", None)
    if owner is None or isinstance(owner, ModuleType):
        owner = getattr(function, "__objclass__", function)
    if not isinstance(owner, type | FunctionType | BuiltinFunctionType):
        owner = kind_of(owner)
    if isinstance(owner, type):
        owner = next(base for base in owner.__mro__ if not is_authored(base))
    module = owner.__globals__.get("__name__") if isinstance(owner, FunctionType) else owner.__module__
    return (module or "unknown").lstrip("_"), owner.__name__


def is_pure(function: object) -> bool:
    """Whether what a library's callable gives depends only on its arguments, and on state that a snapshot records."""
    module, owner = origin_of(function)
    if getattr(function, "__name__", None) in _IMPURE_NAMES:
        return False
    if module.partition(".")[0] == "torch":
        return owner in _PURE_IN_TORCH or owner in ("Parameter", "TensorBase") or module.startswith("torch.nn.modules")
    return is_pure_module(module) or f"{module}.{owner}" in _READERS or is_output(function)


def is_pure_module(name: str) -> bool:
    return name.partition(".")[0] in _PURE_PACKAGES and not name.startswith("numpy.random")


def is_output(function: object) -> bool:
    """Whether it only shows its arguments to a person."""
    if (stream := getattr(function, "__self__", None)) is not None and (stream is sys.stdout or stream is sys.stderr):
        return True
    name = getattr(function, "__name__", None)
    return name in _OUTPUTS and origin_of(function)[0] in ("builtins", "logging", "pprint", "warnings", "py_warnings")


def _full_name(kind: type) -> str:
    return f"{kind.__module__.lstrip('_')}.{kind.__name__}"

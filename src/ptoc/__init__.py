"""ptoc compiles PTO tile kernels for the CPU and for Ascend NPUs.

The kernel language and `compile` load on first use, so that a host which only wants the dialects pays for neither.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ptoc.errors import HazardError as HazardError
from ptoc.errors import PtoError as PtoError

if TYPE_CHECKING:
    from ptoc import experimental as experimental
    from ptoc import frontend as frontend
    from ptoc.driver import compile as compile
    from ptoc.frontend import *  # noqa: F403
    from ptoc.frontend import print as print

_PACKAGES = ("dialects", "lowering", "runtime", "driver", "frontend", "tools", "files", "experimental", "pypto_impl")
PYPTO_MODULES = ("config", "converter", "enum", "op", "operation", "operator", "pass_config")
"""PyPTO's modules whose names are also those of its package. Each stands for this one."""


def _resolve(name: str) -> Any:
    if name in _PACKAGES:
        return import_module(f"ptoc.{name}")
    if name in PYPTO_MODULES:
        return import_module("ptoc")
    if name == "__version__":
        return import_module("importlib.metadata").version("ptoc")
    if name == "__all__":
        return ["HazardError", "PtoError", "compile", *import_module("ptoc.frontend").__all__]
    if name.startswith("_"):
        raise AttributeError(f"module 'ptoc' has no attribute {name!r}")
    return getattr(import_module("ptoc.driver" if name == "compile" else "ptoc.frontend"), name)


if not TYPE_CHECKING:  # hidden, so that a type checker still reports misspelt names

    def __getattr__(name: str) -> Any:
        value = globals()[name] = _resolve(name)
        return value


def __dir__() -> list[str]:
    return sorted({*_PACKAGES, *_resolve("__all__")})

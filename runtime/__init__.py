"""Argument checks, and one executor for each target."""

from importlib import import_module
from typing import Any


def __getattr__(name: str) -> Any:
    """PyPTO has a module of this name too, and `import ptoc as pypto` has to find its functions here."""
    if name.startswith(("_device_", "RunMode", "set_verify_")):
        return getattr(import_module("ptoc.pypto_runtime"), name)
    raise AttributeError(f"module 'ptoc.runtime' has no attribute {name!r}")

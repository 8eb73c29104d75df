"""Loads the cpu target when a kernel is defined. Left to the first call, that would take longer than compiling does."""

import os
from contextlib import suppress
from functools import cache
from importlib import import_module

_PASSES = ("ptoc.lowering.tiling", "ptoc.lowering.loops.llvm", "xdsl.dialects.math")


def load_likely_target(declared: str | None) -> None:
    """Only a guess, so it fixes no setting: the environment may still change before the first call."""
    if (os.environ.get("PTOC_TARGET", "").strip().lower() or declared or "cpu") == "cpu":
        _load_cpu()


@cache
def _load_cpu() -> None:
    # The other targets work where LLVM does not, and a call on this one will report the fault.
    with suppress(ImportError, OSError, RuntimeError):
        from ptoc.driver.native import load_runtime

        load_runtime()
        for name in _PASSES:
            import_module(name)

"""Runs a PyPTO script unchanged: while it runs, `import pypto` gives ptoc."""

import os
import runpy
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType, TracebackType

import ptoc
from ptoc.errors import PtoError
from ptoc.tools.reporting import FAULT, SUCCESS


def run_script(path: str, arguments: Sequence[str]) -> int:
    """Runs the script as `python` would, and returns its exit status. A `PtoError` is left to the caller to report."""
    with open(path, "rb"):  # a missing file is the tool's error, not the script's
        pass
    argv, search_path = sys.argv, list(sys.path)
    sys.argv = [path, *arguments]
    sys.path.insert(0, os.path.dirname(os.path.realpath(path)))
    modules = _pypto_modules()
    sys.modules.update(modules)
    try:
        runpy.run_path(path, run_name="__main__")
    except SystemExit as request:
        if request.code is None or isinstance(request.code, int):
            return request.code or SUCCESS
        print(request.code, file=sys.stderr)
        return FAULT
    except (PtoError, BrokenPipeError):
        raise
    except Exception as fault:
        traceback.print_exception(type(fault), fault, _from_script(fault.__traceback__, path))
        return FAULT
    finally:
        sys.argv, sys.path[:] = argv, search_path
        for name in modules:
            del sys.modules[name]
    return SUCCESS


def _pypto_modules() -> dict[str, ModuleType]:
    own = {name: import_module(f"ptoc.{name}") for name in ("frontend", "experimental", "runtime", "pypto_impl")}
    own |= dict.fromkeys(("experimental.gather", "experimental.operation"), own["experimental"])
    own |= dict.fromkeys((*ptoc.PYPTO_MODULES, "platform", "symbolic_scalar", "tensor", "_controller", "_utils"), ptoc)
    return {"pypto": ptoc} | {f"pypto.{name}": module for name, module in own.items()}


def _from_script(frames: TracebackType | None, path: str) -> TracebackType | None:
    while frames is not None and frames.tb_frame.f_code.co_filename != path:
        frames = frames.tb_next
    return frames

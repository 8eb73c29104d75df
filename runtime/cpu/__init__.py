"""The cpu target: object code in this process, on a native thread pool, behind a native call entry."""

from ptoc.runtime.cpu.executor import NativeExecutor
from ptoc.runtime.cpu.machine import Machine

__all__ = ["Machine", "NativeExecutor"]

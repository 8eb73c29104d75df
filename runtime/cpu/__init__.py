"""The cpu target: object code in this process, on a native thread pool, behind a native call entry."""

from ptoc.runtime.cpu.cases import ABSENT, Guard, Launch, Source
from ptoc.runtime.cpu.entry import Entry
from ptoc.runtime.cpu.entry_tables import Read
from ptoc.runtime.cpu.executor import NativeExecutor
from ptoc.runtime.cpu.machine import Machine

__all__ = ["ABSENT", "Entry", "Guard", "Launch", "Machine", "NativeExecutor", "Read", "Source"]

"""The `npu` target: finds CANN, builds Ascend C with bisheng, and launches it through ACL."""

from ptoc.runtime.npu.device import Device, Session, session, shut_down
from ptoc.runtime.npu.executor import Launch, NpuExecutor
from ptoc.runtime.npu.toolkit import Toolkit

__all__ = ["Device", "Launch", "NpuExecutor", "Session", "Toolkit", "session", "shut_down"]

"""The functions of PyPTO's module `runtime`. They are reached through `ptoc.runtime`."""

import sys

from ptoc.frontend import RunMode, set_verify_golden_data
from ptoc.frontend.recording import run_last as _device_run_once_data_from_host

__all__ = [
    "RunMode", "_device_fini", "_device_init", "_device_run_once_data_from_host", "_device_synchronize",
    "set_verify_golden_data",
]  # fmt: skip


def _device_init() -> None:
    """Does nothing: a device is opened when a kernel first needs it."""


def _device_fini() -> None:
    """Does nothing: a device is closed when the process ends."""


def _device_synchronize() -> None:
    """Waits for the calls on torch_npu's tensors. Any other call is complete when it returns."""
    if "torch_npu" in sys.modules:
        sys.modules["torch"].npu.synchronize()

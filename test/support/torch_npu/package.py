"""The stand-in's `torch_npu/__init__.py`. Importing it gives torch the device `npu`, for the rest of the process."""

import ctypes
from pathlib import Path
from types import ModuleType

import torch

library = ctypes.CDLL(str(Path(__file__).parent / "lib/libtorch_npu.so"))

_device = ModuleType("torch.npu")
vars(_device).update(is_available=lambda: True, current_device=lambda: 0, device_count=lambda: 1)
torch.utils.rename_privateuse1_backend("npu")
torch._register_device_module("npu", _device)
torch.utils.generate_methods_for_privateuse1_backend()

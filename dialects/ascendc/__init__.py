"""The ascendc dialect: one op for each call of Ascend C that a kernel in the static-tensor style needs."""

from xdsl.ir import Dialect, Operation

from ptoc.dialects.ascendc import control, copies, cube, output, rearranging, sorting, tensors, vector
from ptoc.dialects.ascendc.launcher import KERNEL, Launcher, is_launchable, launcher_of
from ptoc.dialects.ascendc.types import GlobalTensorType, LocalTensorType, PointerType, VariableType
from ptoc.dialects.pto.registry import ops_in

__all__ = ["KERNEL", "AscendC", "Launcher", "is_launchable", "launcher_of"]

AscendC = Dialect(
    "ascendc",
    ops_in(control, copies, cube, output, rearranging, sorting, tensors, vector, kind=Operation),
    [GlobalTensorType, LocalTensorType, PointerType, VariableType],
)

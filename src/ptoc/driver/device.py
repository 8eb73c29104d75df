"""Builds kernels for the npu target, through the disk cache."""

from xdsl.dialects.builtin import ModuleOp

from ptoc.dialects.ascendc.launcher import joins_blocks, launcher_of
from ptoc.dialects.pto import KernelKind, set_arch, stated_kind
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.mixed import cube_stages
from ptoc.driver.cache import remembered
from ptoc.driver.entries import functions_for, interface_of
from ptoc.driver.kernel import Kernel
from ptoc.driver.targets import Target
from ptoc.errors import Note, PtoError
from ptoc.lowering.pipelines import Stage, emit, lower
from ptoc.runtime.npu import Device, Launch, NpuExecutor, session


def device_for(target: Target) -> Device:
    device = session().device()
    if target.arch is not None and chip_of(target.arch) is not chip_of(device.arch):
        hint = Note("leave the arch out, and the device decides")
        raise PtoError(f"a kernel for {target.arch} cannot run on {device}", notes=[hint])
    return device


def build_for_device(module: ModuleOp, target: Target, entry: str) -> Kernel:
    toolkit, device = session().toolkit, device_for(target)
    set_arch(module, device.arch)
    lower(module, Stage.SCHEDULED)  # which forms mixed kernels, and infers the kinds of others
    interface, on_cube = interface_of(module, entry), cube_stages(module)
    halves = {stage: functions_for(module, stage) for stage in interface.program.stages}
    source = emit(module, "ascendc")
    launches = {
        stage: Launch(
            launcher_of(first),
            stated_kind(first) or KernelKind.VECTOR,
            joins_blocks([first, *others]),
            stage in on_cube,
        )
        for stage, (first, *others) in halves.items()
    }
    code = remembered(["npu", toolkit.key, source], lambda: toolkit.compile(source, device.arch))
    return Kernel(interface, target, NpuExecutor(code, launches, interface.program))

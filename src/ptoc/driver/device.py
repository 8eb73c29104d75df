"""Builds kernels for the npu target, through the disk cache."""

from xdsl.dialects.builtin import ModuleOp

from ptoc.dialects.ascendc.launcher import launcher_of
from ptoc.dialects.pto import KernelKind, set_arch, stated_kind
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.mixed import cube_stages
from ptoc.driver.cache import remembered
from ptoc.driver.entries import functions_of, interface_of
from ptoc.driver.kernel import Kernel
from ptoc.driver.targets import Target
from ptoc.errors import Note, PtoError
from ptoc.lowering.pipelines import Stage, emit, lower
from ptoc.runtime.npu import Device, NpuExecutor, session


def device_for(target: Target) -> Device:
    device = session().device()
    if target.arch is not None and chip_of(target.arch) is not chip_of(device.arch):
        hint = Note("leave the arch out, and the device decides")
        raise PtoError(f"a kernel for {target.arch} cannot run on {device}", notes=[hint])
    return device


def build_for_device(module: ModuleOp, target: Target, entry: str) -> Kernel:
    toolkit, device = session().toolkit, device_for(target)
    set_arch(module, device.arch)
    lower(module, Stage.TILES, machine="ascend")
    interface, functions = interface_of(module, entry), functions_of(module)
    launchers = {stage: launcher_of(functions[stage]) for stage in interface.program.stages}
    on_cube = cube_stages(module)
    source = emit(module, "ascendc")
    stated = None if on_cube else stated_kind(functions[interface.program.stages[0]])  # which scheduling may infer
    kind = stated or KernelKind.VECTOR
    code = remembered(["npu", toolkit.key, source], lambda: toolkit.compile(source, device.arch))
    return Kernel(interface, target, NpuExecutor(code, launchers, interface.program, kind, on_cube))

"""The executor of the `npu` target."""

import sys
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ptoc.dialects.ascendc.launcher import Launcher
from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto.attributes import KernelKind
from ptoc.dialects.pto.program import Program
from ptoc.errors import PtoError
from ptoc.runtime.npu import acl
from ptoc.runtime.npu.acl import AclError
from ptoc.runtime.npu.device import Device, session
from ptoc.runtime.npu.staging import Staging


class Launch(NamedTuple):
    """How one stage of a program is started."""

    launcher: Launcher
    kind: KernelKind
    """The kind of core of which each block takes one. A mixed kernel's blocks take a cube core."""
    joins_blocks: bool
    """Whether its blocks wait for each other, and so all have to run at once."""
    takes_any_count: bool
    """Whether it gives the same values with fewer blocks than were asked for."""


class NpuExecutor:
    """Runs a library that bisheng built. A call waits for the kernel, and so reports its own faults."""

    def __init__(self, code: bytes, launches: Mapping[str, Launch], program: Program) -> None:
        self._program, self._launches = program, launches
        library = session().load(code)
        self._functions: dict[str, Any] = {}
        for name, (launcher, *_) in launches.items():
            if not hasattr(library, launcher.symbol):
                raise PtoError(f"the library that bisheng built has no {launcher.symbol}")
            function = self._functions[name] = library[launcher.symbol]
            function.restype, function.argtypes = None, launcher.argtypes

    def suitable_blocks(self, arguments: Sequence[Any], at_most: int) -> int:
        return min(at_most, self._default_blocks(_device_of(arguments)))

    def _default_blocks(self, device: Device) -> int:
        """One for each core. Stages that take any count are cut down to their own kind's."""
        launches = self._launches.values()
        return min(device.core_count(KernelKind.VECTOR if each.takes_any_count else each.kind) for each in launches)

    def _blocks_of(self, function: str, device: Device, blocks: int) -> int:
        launch = self._launches[function]
        if not (launch.joins_blocks or launch.takes_any_count) or blocks <= (cores := device.core_count(launch.kind)):
            return blocks
        if launch.takes_any_count:
            return cores
        raise PtoError(
            f"the blocks of @{function} wait for each other, so they all have to run at once, "
            f"but {blocks} blocks outnumber the {cores} {launch.kind} cores of NPU {device.index}"
        )

    def run(self, functions: Sequence[str], arguments: Sequence[Any], blocks: int | None) -> None:
        device, parameters = _device_of(arguments), self._program.parameters
        stream = _torch_stream(device) if any(map(_is_on_device, arguments)) else device.stream
        on_host: dict[int, NDArray[Any]] = {at: v for at, v in enumerate(arguments) if isinstance(v, np.ndarray)}
        blocks = blocks or self._default_blocks(device)
        counts = [(function, self._blocks_of(function, device, blocks)) for function in functions]
        with device.in_use():
            try:
                with ExitStack() as cleanup:
                    staging = Staging(device.api, on_host, cleanup)
                    # Outputs too, which the kernel may write only in part; of the workspaces, only constants.
                    staging.upload(at for at, v in on_host.items() if at < len(parameters) or not v.flags.writeable)
                    values = [
                        staging.address(at) if at in on_host else self._value(at, v) for at, v in enumerate(arguments)
                    ]
                    self._launch(device, stream, counts, values)
                    staging.download(at for at, parameter in enumerate(parameters) if parameter.written)
            except AclError as error:
                raise _first_cause(error) from None

    def _launch(
        self, device: Device, stream: int | None, counts: Sequence[tuple[str, int]], values: Sequence[Any]
    ) -> None:
        api, name = device.api, self._program.name
        try:
            for function, blocks in counts:
                # A launcher returns nothing: the runtime keeps its status for the thread.
                api.forget_last_error()
                self._functions[function](blocks, stream, *values)
                api.call("aclrtGetLastError", acl.ACL_RT_THREAD_LEVEL, doing=f"cannot launch @{name} on {device}")
        finally:  # whatever did start must end before its memory is freed
            api.call("aclrtSynchronizeStream", stream, doing=f"@{name} failed on {device}")

    def _value(self, position: int, argument: Any) -> Any:
        if _is_on_device(argument):
            return argument.data_ptr()
        if isinstance(argument, float):
            # A launcher takes a half as a float, which would round it twice.
            with np.errstate(over="ignore"):
                return float(np.array(argument).astype(ElementType.of(self._program.parameters[position].type).numpy))
        return argument


def _first_cause(error: AclError) -> AclError:
    """A device that has failed once refuses the calls that clean up, too."""
    while isinstance(error.__context__, AclError):
        error = error.__context__
    return error


def _is_on_device(argument: object) -> bool:
    return hasattr(argument, "data_ptr")


def _device_of(arguments: Sequence[Any]) -> Device:
    indices = sorted({argument.device.index for argument in arguments if _is_on_device(argument)})
    if len(indices) > 1:
        raise PtoError(f"the tensors of one call must be on one NPU, found {', '.join(f'npu:{i}' for i in indices)}")
    return session().device(*indices)


def _torch_stream(device: Device) -> int:
    stream = sys.modules["torch"].npu.current_stream(device.index)
    stream.synchronize()  # torch_npu queues work on the host, which a direct launch would overtake
    return stream.npu_stream

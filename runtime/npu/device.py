"""This process's use of CANN, and the devices that it has opened."""

import atexit
import ctypes
import hashlib
import os
import sys
import tempfile
import threading
from collections.abc import Generator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Final

from ptoc.dialects.pto import Arch
from ptoc.dialects.pto.attributes import KernelKind
from ptoc.errors import Note, PtoError
from ptoc.runtime.npu import acl
from ptoc.runtime.npu.acl import Acl, AclError
from ptoc.runtime.npu.toolkit import WITHOUT_A_DEVICE, Toolkit, load_library


class Device:
    """One NPU. What it opens is released by `cleanup`."""

    def __init__(self, api: Acl, index: int, cleanup: ExitStack) -> None:
        self.api, self.index = api, index
        self._lock = threading.Lock()
        with self._restoring_context(), ExitStack() as opened:
            api.call("aclrtSetDevice", index, doing=f"cannot open NPU {index}")
            opened.callback(api.call, "aclrtResetDevice", index)
            self._context = api.get("aclrtGetCurrentContext")
            self.name = api.text("aclrtGetSocName")
            self.arch = _arch_of(self.name)
            self.vector_cores = api.get("aclrtGetDeviceInfo", index, acl.ACL_DEV_ATTR_VECTOR_CORE_NUM) or 1
            self.stream = api.get("aclrtCreateStream")
            opened.callback(self._destroy_stream)
            cleanup.enter_context(opened.pop_all())

    def core_count(self, kind: KernelKind) -> int:
        if kind is KernelKind.VECTOR:
            return self.vector_cores
        with self.in_use():
            return self.api.get("aclrtGetDeviceInfo", self.index, acl.ACL_DEV_ATTR_CUBE_CORE_NUM) or 1

    def __str__(self) -> str:
        return f"NPU {self.index} ({self.name}, {self.arch}, {self.vector_cores} vector cores)"

    @contextmanager
    def in_use(self) -> Generator[None]:
        """Directs this thread's ACL calls to the device, and keeps ptoc's other threads off it."""
        with self._lock, self._restoring_context():
            self.api.call("aclrtSetCurrentContext", self._context)
            yield

    @contextmanager
    def _restoring_context(self) -> Generator[None]:
        """The thread's current device is its caller's choice, and torch relies on it."""
        before = self.api.get("aclrtGetCurrentContext", allowed=acl.ACL_ERROR_RT_CONTEXT_NULL)
        try:
            yield
        finally:
            if before is not None:
                self.api.call("aclrtSetCurrentContext", before)

    def _destroy_stream(self) -> None:
        with self.in_use():
            self.api.call("aclrtDestroyStream", self.stream)


class Session:
    """CANN, initialised."""

    def __init__(self) -> None:
        self._chosen = _chosen_index()
        self.toolkit = Toolkit.find()
        self._api = Acl(self.toolkit.runtime)
        self._process = os.getpid()
        self._devices: dict[int, Device] = {}
        self._libraries: dict[bytes, ctypes.CDLL] = {}
        self._lock = threading.Lock()
        self._cleanup = ExitStack()
        try:
            if self._api.call("aclInit", None, allowed=acl.ACL_ERROR_REPEAT_INITIALIZE, doing="cannot start CANN"):
                self._cleanup.callback(self._api.call, "aclFinalize")
        except AclError as error:
            error.notes += (WITHOUT_A_DEVICE,)
            raise

    def device(self, index: int | None = None) -> Device:
        """By default the one that TILE_FWK_DEVICE_ID names, else this thread's current one, else the first."""
        if os.getpid() != self._process:
            raise PtoError("the NPU cannot be used after a fork; start worker processes with the 'spawn' method")
        index = self._chosen if index is None else index
        if index is None:
            index = self._api.get("aclrtGetDevice", allowed=acl.ACL_ERROR_RT_CONTEXT_NULL) or 0
        with self._lock:
            if index not in self._devices:
                self._check_exists(index)
                self._devices[index] = Device(self._api, index, self._cleanup)
            return self._devices[index]

    def load(self, code: bytes) -> ctypes.CDLL:
        """A library that bisheng built. It registers its kernels with the runtime, so it is loaded only once."""
        digest = hashlib.sha256(code).digest()
        with self._lock:
            if digest not in self._libraries:
                with tempfile.TemporaryDirectory(prefix="ptoc-load-") as folder:
                    path = Path(folder, "kernel.so")
                    path.write_bytes(code)
                    self._libraries[digest] = load_library(path)
            return self._libraries[digest]

    def close(self) -> None:
        # torch_npu resets the devices and finalises CANN itself, and may still have work under way.
        if os.getpid() == self._process and "torch_npu" not in sys.modules:
            self._cleanup.close()

    def _check_exists(self, index: int) -> None:
        count = self._api.get("aclrtGetDeviceCount", doing="cannot find an NPU")
        if not count:
            raise PtoError("CANN is installed, but finds no NPU", notes=[WITHOUT_A_DEVICE])
        if index >= count:
            hint = Note(f"TILE_FWK_DEVICE_ID can be from 0 to {count - 1}")
            raise PtoError(f"there is no NPU {index}: CANN finds {count}", notes=[hint])


_sessions: list[Session] = []
_starting: Final = threading.Lock()


def session() -> Session:
    """The process's session, which starts on first use."""
    with _starting:
        if not _sessions:
            _sessions.append(Session())
        return _sessions[0]


def shut_down() -> None:
    """Releases the devices. The next use of one starts a new session."""
    with _starting:
        if _sessions:
            _sessions.pop().close()


@atexit.register
def _at_exit() -> None:  # pyright: ignore[reportUnusedFunction]
    with suppress(AclError):  # after a kernel's fault, which has been reported, a device may refuse every call
        shut_down()


def _chosen_index() -> int | None:
    chosen = os.environ.get("TILE_FWK_DEVICE_ID", "").strip()
    if chosen and not chosen.isdecimal():
        raise PtoError(f"TILE_FWK_DEVICE_ID must be the number of a device, but is '{chosen}'")
    return int(chosen) if chosen else None


def _arch_of(chip: str) -> Arch:
    if (arch := Arch.of_chip(chip)) is not None:
        return arch
    raise PtoError(
        f"this NPU is an {chip or 'unnamed chip'}; ptoc supports A2 (910B1 to B4), A3 (910_93) and A5 (950, 350)",
        notes=[WITHOUT_A_DEVICE],
    )

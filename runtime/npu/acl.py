"""The calls of CANN's runtime library that ptoc makes, each with its status checked."""

import ctypes
from collections.abc import Mapping
from ctypes import POINTER, c_char_p, c_int, c_int32, c_int64, c_size_t, c_uint32, c_void_p
from pathlib import Path
from typing import Any, Final

from ptoc.errors import Note, PtoError
from ptoc.runtime.npu.toolkit import load_library

# The vendor's own names, so that a test can hold each value against the vendor's headers.
ACL_ERROR_REPEAT_INITIALIZE: Final = 100002
ACL_ERROR_RT_CONTEXT_NULL: Final = 107002
ACL_DEV_ATTR_CUBE_CORE_NUM: Final = 102
ACL_DEV_ATTR_VECTOR_CORE_NUM: Final = 201
ACL_MEM_MALLOC_HUGE_FIRST: Final = 0
ACL_MEMCPY_HOST_TO_DEVICE: Final = 1
ACL_MEMCPY_DEVICE_TO_HOST: Final = 2
ACL_RT_THREAD_LEVEL: Final = 0

SIGNATURES: Final[Mapping[str, tuple[Any, ...]]] = {
    "aclInit": (c_int, c_char_p),
    "aclFinalize": (c_int,),
    "aclGetRecentErrMsg": (c_char_p,),
    "aclrtGetLastError": (c_int, c_int),
    "aclrtGetSocName": (c_char_p,),
    "aclrtGetDeviceCount": (c_int, POINTER(c_uint32)),
    "aclrtGetDevice": (c_int, POINTER(c_int32)),
    "aclrtSetDevice": (c_int, c_int32),
    "aclrtResetDevice": (c_int, c_int32),
    "aclrtGetDeviceInfo": (c_int, c_uint32, c_int, POINTER(c_int64)),
    "aclrtGetCurrentContext": (c_int, POINTER(c_void_p)),
    "aclrtSetCurrentContext": (c_int, c_void_p),
    "aclrtCreateStream": (c_int, POINTER(c_void_p)),
    "aclrtSynchronizeStream": (c_int, c_void_p),
    "aclrtDestroyStream": (c_int, c_void_p),
    "aclrtMalloc": (c_int, POINTER(c_void_p), c_size_t, c_int),
    "aclrtFree": (c_int, c_void_p),
    "aclrtMemcpy": (c_int, c_void_p, c_size_t, c_void_p, c_size_t, c_int),
}
"""The result of each function, and then its parameters."""


class AclError(PtoError):
    """A status other than success."""


class Acl:
    def __init__(self, path: Path) -> None:
        # Global, because the launcher in a kernel's library calls the runtime too.
        library = load_library(path, ctypes.RTLD_GLOBAL)
        self._functions: dict[str, Any] = {}
        for name, (result, *parameters) in SIGNATURES.items():
            if not hasattr(library, name):
                raise PtoError(f"'{path}' has no {name}; the npu target needs a newer CANN")
            function = self._functions[name] = library[name]
            function.restype, function.argtypes = result, parameters

    def call(self, name: str, *arguments: object, allowed: int = 0, doing: str = "") -> bool:
        """Whether it succeeded: False only for the `allowed` status, since any other raises."""
        status = self._functions[name](*arguments)
        if status == 0:
            return True
        # Reading the message also clears it, so that it is not blamed for a later failure.
        message = self.text("aclGetRecentErrMsg").strip()
        if status == allowed:
            return False
        failure = f"{name} failed with status {status}"
        raise AclError(
            f"{doing}: {failure}" if doing else failure, notes=[Note(f"the driver says: {message}")] if message else []
        )

    def get(self, name: str, *arguments: object, allowed: int = 0, doing: str = "") -> int | None:
        """What the function writes through its one typed pointer, which is not among the `arguments`."""
        parameters: list[Any] = [*SIGNATURES[name][1:]]
        position = next(at for at, parameter in enumerate(parameters) if hasattr(parameter, "contents"))
        pointer: Any = parameters[position]
        result = pointer._type_()
        given = (*arguments[:position], ctypes.byref(result), *arguments[position:])
        return result.value if self.call(name, *given, allowed=allowed, doing=doing) else None

    def text(self, name: str) -> str:
        return (self._functions[name]() or b"").decode(errors="replace")

    def forget_last_error(self) -> None:
        self._functions["aclrtGetLastError"](ACL_RT_THREAD_LEVEL)

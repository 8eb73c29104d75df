"""The native entry as a Python function."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from ctypes import PYFUNCTYPE, Structure, addressof, c_char_p, c_int, c_int64, c_uint8, c_void_p, py_object, pythonapi
from typing import Any

from ptoc.runtime.cpu.cases import NotRepeatable, RememberedCall
from ptoc.runtime.cpu.entry_code import entry_code
from ptoc.runtime.cpu.machine import Library
from ptoc.runtime.launches import Guard, Launch

_MAX_CASES = 32
_FASTCALL_WITH_KEYWORDS = 0x80 | 0x02
_new_function = PYFUNCTYPE(py_object, c_void_p, py_object, c_void_p)(("PyCFunction_NewEx", pythonapi))


class Entry:
    """`function` runs a remembered call natively, and passes any other on to `slow_path`."""

    def __init__(self, slow_path: Callable[..., object], compile: Callable[[str], bytes]):
        self._code = SharedCode.get(compile)
        self._state: list[Any] = [slow_path, (b"",)]
        self.function: Callable[..., Any] = _new_function(addressof(self._code.method), self._state, None)
        self.forward = self._code.forward
        """The address of a `vectorcallfunc` for any `Forwarder`."""

    def remember(
        self,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        launch: Launch,
        positions: Sequence[int],
        guards: Iterable[Guard],
    ) -> None:
        try:
            newest = RememberedCall(arguments, keywords, launch, positions, guards, self._code.describe)
        except NotRepeatable:
            return
        calls: list[RememberedCall] = [newest, *self._state[1][1:_MAX_CASES]]
        self._state[1] = (bytes((c_int64 * len(calls))(*(addressof(call.case) for call in calls))), *calls)


class _MethodDefinition(Structure):
    _fields_ = [("name", c_char_p), ("function", c_void_p), ("flags", c_int), ("doc", c_char_p)]


class SharedCode:
    """The generated functions, of which a process has one copy."""

    _instance: "SharedCode | None" = None

    def __init__(self, compile: Callable[[str], bytes]):
        self._library = Library(compile(entry_code()))
        self.method = _MethodDefinition(b"kernel", self._library.address("entry"), _FASTCALL_WITH_KEYWORDS, None)
        self.describe = PYFUNCTYPE(c_uint8, py_object, c_void_p, c_void_p)(self._library.address("describe"))
        self.forward = self._library.address("forward")
        pythonapi.Py_IncRef(py_object(self))  # a kernel may be called, or freed, while the interpreter exits

    @classmethod
    def get(cls, compile: Callable[[str], bytes]) -> "SharedCode":
        if cls._instance is None:
            cls._instance = SharedCode(compile)
        return cls._instance

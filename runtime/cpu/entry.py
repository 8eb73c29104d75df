"""Calls that repeat an earlier one skip Python.

The checks of a call depend only on the types, shapes, strides and overlaps of its arrays, on its other arguments, and
on what the kernel captured. So the slow path checks a call once, in Python, and the native entry only has to see that
all of these are as they were. Anything else goes to the slow path again, which also words every error.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from ctypes import PYFUNCTYPE, Structure, addressof, c_char_p, c_int, c_int64, c_uint8, c_void_p, py_object, pythonapi
from typing import Any

from ptoc.runtime.cpu.cases import Guard, Launch, NotRepeatable, RememberedCall
from ptoc.runtime.cpu.entry_code import entry_code
from ptoc.runtime.cpu.machine import Library

_MAX_CASES = 32
_FASTCALL_WITH_KEYWORDS = 0x80 | 0x02
_new_function = PYFUNCTYPE(py_object, c_void_p, py_object, c_void_p)(("PyCFunction_NewEx", pythonapi))


class Entry:
    """`function` runs a remembered call natively, and passes any other on to `slow_path`."""

    def __init__(self, slow_path: Callable[..., object]):
        self._state: list[Any] = [slow_path, (b"",)]
        self.function = slow_path
        """Changes when the first call is remembered."""

    def remember(
        self, arguments: Sequence[Any], keywords: Mapping[str, Any], launch: Launch, guards: Iterable[Guard] = ()
    ) -> None:
        """Record a call that has passed every check, unless it ran on copies of its arrays.

        Arguments that are no source are compared as the values of guards are.
        """
        code = _SharedCode.get(launch.executor.compile)
        try:
            newest = RememberedCall(arguments, keywords, launch, guards, code.describe)
        except NotRepeatable:
            return
        calls: list[RememberedCall] = [newest, *self._state[1][1:_MAX_CASES]]
        self._state[1] = (bytes((c_int64 * len(calls))(*(addressof(call.case) for call in calls))), *calls)
        if self.function is self._state[0]:
            self.function = _new_function(addressof(code.method), self._state, None)


class _MethodDefinition(Structure):
    _fields_ = [("name", c_char_p), ("function", c_void_p), ("flags", c_int), ("doc", c_char_p)]


class _SharedCode:
    _instance: "_SharedCode | None" = None

    def __init__(self, compile: Callable[[str], bytes]):
        self._library = Library(compile(entry_code()))
        self.method = _MethodDefinition(b"kernel", self._library.address("entry"), _FASTCALL_WITH_KEYWORDS, None)
        self.describe = PYFUNCTYPE(c_uint8, py_object, c_void_p, c_void_p)(self._library.address("describe"))
        pythonapi.Py_IncRef(py_object(self))  # a kernel may be called, or freed, while the interpreter exits

    @classmethod
    def get(cls, compile: Callable[[str], bytes]) -> "_SharedCode":
        if cls._instance is None:
            cls._instance = _SharedCode(compile)
        return cls._instance

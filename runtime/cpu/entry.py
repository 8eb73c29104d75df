"""The native entry as a Python function."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from ctypes import PYFUNCTYPE, Structure, addressof, c_char_p, c_int, c_int64, c_uint8, c_void_p, py_object, pythonapi
from typing import Any

import numpy as np

from ptoc.runtime.cpu.cases import NotRepeatable, RememberedCall, exporter_of
from ptoc.runtime.cpu.entry_code import ARRAY_TYPES, CASES, entry_code
from ptoc.runtime.cpu.entry_tables import ArrayTypes
from ptoc.runtime.cpu.machine import Library
from ptoc.runtime.launches import Guard, Launch

_MAX_SIGNATURES, _MAX_CASES = 2048, 32
"""Of a kernel, and of a signature."""
_FASTCALL_WITH_KEYWORDS = 0x80 | 0x02
_new_function = PYFUNCTYPE(py_object, c_void_p, py_object, c_void_p)(("PyCFunction_NewEx", pythonapi))


class Entry:
    """`function` runs a remembered call natively, and passes any other on to `slow_path`."""

    def __init__(self, slow_path: Callable[..., object], compile: Callable[[str], bytes]):
        self._code, self._types = SharedCode.get(compile), ArrayTypes(id(np.ndarray))
        self._by_signature: dict[int, tuple[Any, ...]] = {}
        self._state: list[Any] = [slow_path, _cases([]), self._by_signature, bytes(self._types)]
        self.function: Callable[..., Any] = _new_function(addressof(self._code.method), self._state, None)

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
        signature = self._signature([*arguments, *keywords.values()])
        alike = self._by_signature.pop(signature, ())[1:_MAX_CASES]
        self._state[CASES] = self._by_signature[signature] = _cases([newest, *alike])
        if len(self._by_signature) > _MAX_SIGNATURES:
            for oldest in list(self._by_signature)[: _MAX_SIGNATURES // 8]:
                self._by_signature.pop(oldest, None)

    def _signature(self, values: Sequence[object]) -> int:
        tensor = getattr(sys.modules.get("torch"), "Tensor", None)
        if tensor is not None and not self._types.torch and tensor in map(type, values):
            with suppress(NotRepeatable):
                self._types.exporter, self._types.torch = exporter_of(tensor), id(tensor)
                self._state[ARRAY_TYPES] = bytes(self._types)
        return self._code.signature((py_object * len(values))(*values), len(values), addressof(self._types))


def _cases(calls: Sequence[RememberedCall]) -> tuple[Any, ...]:
    return bytes((c_int64 * len(calls))(*(addressof(call.case) for call in calls))), *calls


class _MethodDefinition(Structure):
    _fields_ = [("name", c_char_p), ("function", c_void_p), ("flags", c_int), ("doc", c_char_p)]


class SharedCode:
    """The generated functions, of which a process has one copy."""

    _instance: "SharedCode | None" = None

    def __init__(self, compile: Callable[[str], bytes]):
        self._library = Library(compile(entry_code()))
        self.method = _MethodDefinition(b"kernel", self._library.address("entry"), _FASTCALL_WITH_KEYWORDS, None)
        self.describe = PYFUNCTYPE(c_uint8, py_object, c_void_p, c_void_p)(self._library.address("describe"))
        self.signature = PYFUNCTYPE(c_int64, c_void_p, c_int64, c_void_p)(self._library.address("signature"))
        pythonapi.Py_IncRef(py_object(self))  # a kernel may be called, or freed, while the interpreter exits

    @classmethod
    def get(cls, compile: Callable[[str], bytes]) -> "SharedCode":
        if cls._instance is None:
            cls._instance = SharedCode(compile)
        return cls._instance

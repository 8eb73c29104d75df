"""Objects that pass their calls on to a function, with no Python frame and no tuple of arguments in between.

The tuple is a third of a small call's cost. CPython spares it only to types from C, so the base is made by its C API.
"""

from collections.abc import Callable
from ctypes import (
    PYFUNCTYPE,
    Structure,
    addressof,
    c_char_p,
    c_int,
    c_ssize_t,
    c_uint,
    c_ulong,
    c_void_p,
    py_object,
    pythonapi,
    sizeof,
)
from typing import TYPE_CHECKING, Any, Final

_WORD: Final = sizeof(c_void_p)
_FUNCTION_OFFSET: Final = object.__basicsize__
_FLAGS_OFFSET: Final = object.__basicsize__ + 19 * _WORD
"""Of `tp_flags` in `PyTypeObject`."""
_BASETYPE, _HAVE_VECTORCALL = 1 << 10, 1 << 11
_PY_TP_MEMBERS, _T_PYSSIZET, _READONLY = 72, 19, 1


class _Member(Structure):
    _fields_ = [("name", c_char_p), ("type", c_int), ("offset", c_ssize_t), ("flags", c_int), ("doc", c_char_p)]


class _Slot(Structure):
    _fields_ = [("slot", c_int), ("value", c_void_p)]


class _Spec(Structure):
    _fields_ = [("name", c_char_p), ("size", c_int), ("item_size", c_int), ("flags", c_uint), ("slots", c_void_p)]


_MEMBERS = (_Member * 2)(_Member(b"__vectorcalloffset__", _T_PYSSIZET, _FUNCTION_OFFSET, _READONLY))
_SLOTS = (_Slot * 2)(_Slot(_PY_TP_MEMBERS, addressof(_MEMBERS)))
_SPEC = _Spec(f"{__name__}._Base".encode(), _FUNCTION_OFFSET + _WORD, 0, _BASETYPE, addressof(_SLOTS))

if TYPE_CHECKING:
    _Base = object
else:
    _Base = PYFUNCTYPE(py_object, c_void_p)(("PyType_FromSpec", pythonapi))(addressof(_SPEC))

CALLEE_OFFSET: Final = _Base.__basicsize__
"""Where a `Forwarder` keeps its `__call__`."""


class Forwarder(_Base):
    """As a slot, `__call__` is looked up on the instance."""

    __slots__ = ("__call__",)
    __call__: Callable[..., Any]

    def __getnewargs__(self) -> tuple[()]:
        """Without this, `copy` refuses an object that has a field from C."""
        return ()


def set_vectorcall(instance: Forwarder, function: int) -> None:
    """`function` is a `vectorcallfunc` that calls the callee. Where types are laid out otherwise, nothing changes."""
    kind = type(instance)
    flags = c_ulong.from_address(id(kind) + _FLAGS_OFFSET)
    if flags.value == kind.__flags__ and kind.__call__ is Forwarder.__call__:
        c_void_p.from_address(id(instance) + _FUNCTION_OFFSET).value = function
        flags.value |= _HAVE_VECTORCALL

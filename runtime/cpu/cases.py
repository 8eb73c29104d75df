"""Turns a call that has passed every check into the tables of the native entry."""

import sys
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from ctypes import PYFUNCTYPE, Structure, addressof, byref, c_char_p, c_int64, c_void_p, py_object, pythonapi
from functools import partial
from itertools import accumulate, combinations
from operator import call
from types import FunctionType, ModuleType
from typing import Any, cast

import numpy as np

from ptoc.runtime.arguments import is_array
from ptoc.runtime.cpu import entry_tables as tables
from ptoc.runtime.cpu.entry_tables import MAX_FRAME_WORDS, MAX_RANK
from ptoc.runtime.cpu.executor import pack_frame
from ptoc.runtime.cpu.pool import thread_count
from ptoc.runtime.launches import ABSENT, Guard, Launch, Read

_MAX_WORKSPACE_BYTES = 4 << 20
"""Beyond this the slow path costs nothing that counts, and NumPy allocates faster, in huge pages."""
_ALIGNMENT = 64
_capsule_pointer = PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", pythonapi))


class NotRepeatable(Exception):
    """The call has to take the slow path every time."""


class _ExchangeApi(Structure):
    """`DLPackExchangeAPI`, as far as we use it."""

    _fields_ = [("version", c_int64), ("previous", c_void_p), ("managed", c_void_p * 3), ("export", c_void_p)]


class RememberedCall:
    """A `Case`, and the objects that it points to. The arrays of the call are not among them."""

    def __init__(
        self,
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        launch: Launch,
        positions: Sequence[int],
        guards: Iterable[Guard],
        describe: Callable[[object, int | None, object], int],
    ):
        self._kept: list[object] = []
        self._values, self._launch, self._describe = [*arguments, *keywords.values()], launch, describe
        self._positions = {index: positions[index] for index in launch.is_written}
        self._words = list(
            accumulate((1 if isinstance(each, int | float) else 2 for each in launch.arguments), initial=0)
        )
        if self._words[-1] > MAX_FRAME_WORDS:
            raise NotRepeatable
        self.case = tables.Case(
            argument_count=len(arguments),
            keywords=self._keep(tuple(keywords)) if keywords else None,
            is_brief=launch.executor.is_brief(launch.arguments, launch.blocks),
            blocks=launch.blocks,
            threads=thread_count(),
            pool_launch=launch.executor.launcher(launch.blocks),
            pool_state=launch.executor.pool.state,
            fail=self._keep(partial(launch.executor.fail, sources=launch.sources)),
        )
        self._set("arrays", tables.ArrayRow, [self._array(*each) for each in self._positions.items()])
        self._set("pairs", tables.PairRow, self._pairs())
        scalars = list(self._scalars(positions))
        self._set("scalars", tables.ScalarRow, scalars)
        own_guards = self._argument_guards({row.position for row in scalars})
        self._set("guards", tables.GuardRow, [*own_guards, *(self._guard(*guard) for guard in guards)])
        self._set("written_tensors", tables.WrittenTensorRow, self._written_tensors())
        self._set("workspaces", tables.WorkspaceRow, self._workspaces())
        self._set("frame", c_int64, memoryview(pack_frame(launch.arguments)).cast("q"))
        self._set("stages", c_int64, [launch.executor.address(function) for function in launch.functions])
        del self._values, self._launch

    def _keep(self, value: object) -> int:
        self._kept.append(value)
        return id(value)

    def _set(self, table: str, layout: Any, rows: Iterable[object]) -> None:
        rows = list(rows)
        memory = (layout * len(rows))(*rows)
        self._kept.append(memory)
        setattr(self.case, table, addressof(memory))
        setattr(self.case, f"{table}_count", len(rows))

    def _array(self, index: int, position: int) -> tables.ArrayRow:
        value, span, view = self._values[position], self._launch.arguments[index], tables.View()
        exporter = exporter_of(value.__class__)
        if not self._describe(value, exporter, byref(view)) & 1 or view.rank > MAX_RANK:
            raise NotRepeatable
        shape, strides = ((c_int64 * view.rank).from_address(words or 0)[:] for words in (view.shape, view.strides))
        offset = sum(min(0, stride * (size - 1)) for size, stride in zip(shape, strides, strict=True))
        if span.size and span.ctypes.data != view.data + offset:
            raise NotRepeatable  # the kernel ran on a copy
        self._keep(value.dtype)  # NumPy's tag is its address
        return tables.ArrayRow(
            position,
            self._keep(value.__class__),
            exporter,
            view.tag,
            view.rank,
            tuple(shape),
            tuple(strides),
            span.itemsize,
            offset,
            self._words[index],
        )

    def _scalars(self, positions: Sequence[int]) -> Iterable[tables.ScalarRow]:
        """Those that needed no conversion. Any other is left to a guard."""
        for index, integers in self._launch.scalars.items():
            value, place = self._values[positions[index]], (positions[index], self._words[index])
            if integers is None and type(value) is float:
                yield tables.ScalarRow(*place, True)
            elif integers is not None and type(value) is int and value in integers:
                yield tables.ScalarRow(*place, False, integers[0], integers[-1])

    def _pairs(self) -> Iterable[tables.PairRow]:
        for first, second in combinations(self._positions, 2):
            a, b = self._launch.arguments[first], self._launch.arguments[second]
            if (self._launch.is_written[first] or self._launch.is_written[second]) and a.size and b.size:
                distance = b.ctypes.data - a.ctypes.data
                # The code for one array that is passed twice suits no other call, however far apart its arrays lie.
                reach = (a.nbytes, b.nbytes) if distance else (sys.maxsize, sys.maxsize)
                yield tables.PairRow(self._words[first], reach[0], self._words[second], reach[1], distance)

    def _argument_guards(self, scalars: Container[int]) -> Iterable[tables.GuardRow]:
        """What the tables of arrays leave out: other arguments, and the flags of torch that DLPack does not carry."""
        arrays, torch = set(self._positions.values()), cast(Any, sys.modules.get("torch"))
        if not all(isinstance(self._values[position], np.ndarray) for position in arrays):
            if torch.autograd.forward_ad._current_level >= 0:
                raise NotRepeatable  # the next tensor may have a tangent
            yield self._guard(Read.ATTRIBUTE, torch.autograd.forward_ad, "_current_level", -1)
            for tracer in torch._C._is_tracing, torch._C._len_torch_dispatch_stack:
                if is_active := tracer():
                    raise NotRepeatable
                yield self._guard(Read.CALL, tracer, call, is_active)
        for position, value in enumerate(self._values):
            if position in scalars:
                continue
            if position not in arrays:
                yield self._guard(Read.SELF, None, None, _snapshot(value), position)
            elif not isinstance(value, np.ndarray):
                yield self._guard(Read.CALL, None, torch.Tensor.is_neg, False, position)
                if not value.requires_grad:
                    yield self._guard(Read.ATTRIBUTE, None, "requires_grad", False, position)
                elif torch.is_grad_enabled():
                    raise NotRepeatable  # each call has to mark its outputs
                else:
                    yield self._guard(Read.CALL, torch.is_grad_enabled, call, False)

    def _guard(self, read: Read, holder: object, key: object, expected: object, position: int = -1) -> tables.GuardRow:
        held = self._keep(holder) if position < 0 else None
        wanted = None if expected is ABSENT else self._keep(expected)
        row = tables.GuardRow(read, position, held, self._keep(key), wanted)
        if (peek := _peek(read, holder, key, expected)) is not None:
            row.peek, row.peeked = c_void_p.from_buffer(getattr(pythonapi, peek[0])).value, self._keep(peek[1])
        return row

    def _written_tensors(self) -> Iterable[tables.WrittenTensorRow]:
        for index, position in self._positions.items():
            if self._launch.is_written[index] and not isinstance(self._values[position], np.ndarray):
                # The public function is a wrapper in Python, which `torch.compile` would try to capture.
                self.case.increment_version = self._keep(sys.modules["torch"]._C._increment_version)
                yield tables.WrittenTensorRow(position)

    def _workspaces(self) -> Iterable[tables.WorkspaceRow]:
        for index, argument in enumerate(self._launch.arguments):
            if index in self._positions or isinstance(argument, int | float):
                continue
            if not argument.flags.writeable:  # a constant, which stays where the frame says
                self._keep(argument)
            else:
                yield tables.WorkspaceRow(self._words[index], self.case.workspace_bytes)
                self.case.workspace_bytes += (argument.nbytes // _ALIGNMENT + 1) * _ALIGNMENT
        if self.case.workspace_bytes > _MAX_WORKSPACE_BYTES:
            raise NotRepeatable


def _peek(read: Read, holder: object, key: object, expected: object) -> tuple[str, object] | None:
    """A function of Python's that gives a guard's value without a reference or an error, and its first argument."""
    if type(key) is not str:
        return None
    if read is Read.ITEM and type(holder) is dict:
        return "PyDict_GetItemWithError", cast(object, holder)
    if read is Read.ATTRIBUTE and type(holder) is ModuleType and expected is not ABSENT:
        return "PyDict_GetItemWithError", vars(holder)
    if read is Read.ATTRIBUTE and type(holder) is FunctionType and key == "__code__":
        return "PyFunction_GetCode", holder
    return None


def exporter_of(kind: type[Any]) -> int | None:
    """The function that describes an array of this type to native code. NumPy's need none."""
    if issubclass(kind, np.ndarray):
        return None
    capsule = getattr(kind, "__dlpack_c_exchange_api__", None)
    if type(capsule).__name__ != "PyCapsule":
        raise NotRepeatable
    api = _ExchangeApi.from_address(_capsule_pointer(capsule, b"dlpack_exchange_api"))
    if api.version & 0xFFFFFFFF != 1 or not api.export:
        raise NotRepeatable
    return api.export


def _snapshot(value: object, depth: int = 0) -> object:
    """A copy that later changes to the lists in `value` do not reach."""
    if is_array(value) or depth > tables.MAX_NESTING:
        raise NotRepeatable
    if type(value) is list or type(value) is tuple:
        items = [_snapshot(item, depth + 1) for item in cast(Sequence[object], value)]
        return items if isinstance(value, list) else tuple(items)
    return value

"""Gives a call's host arrays a place in device memory."""

from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from typing import Any, Final, NamedTuple

from numpy.typing import NDArray

from ptoc.runtime.npu import acl
from ptoc.runtime.npu.acl import Acl

_WIDEST_ELEMENT: Final = 8


class _Span(NamedTuple):
    """Host addresses."""

    start: int
    end: int

    @staticmethod
    def of(array: NDArray[Any]) -> "_Span":
        return _Span(array.ctypes.data, array.ctypes.data + array.nbytes)


class Staging:
    """Device memory for flat arrays, by their position among the arguments. `cleanup` frees it.

    Arrays that overlap on the host share one allocation, and overlap in the same way there.
    """

    def __init__(self, api: Acl, arrays: Mapping[int, NDArray[Any]], cleanup: ExitStack) -> None:
        self._api = api
        self._spans = {position: _Span.of(array) for position, array in arrays.items() if array.nbytes}
        self._shifts: list[tuple[_Span, int]] = []
        for span in _merged(self._spans.values()):
            base = span.start - span.start % _WIDEST_ELEMENT  # so that every element stays aligned
            size = span.end - base
            doing = f"cannot allocate {size} bytes on the NPU"
            memory = api.get("aclrtMalloc", size, acl.ACL_MEM_MALLOC_HUGE_FIRST, doing=doing) or 0
            cleanup.callback(api.call, "aclrtFree", memory)
            self._shifts.append((span, memory - base))

    def address(self, position: int) -> int:
        """On the device; null for an empty array."""
        return self._on_device(self._spans[position].start) if position in self._spans else 0

    def upload(self, positions: Iterable[int]) -> None:
        for start, end in self._covering(positions):
            size = end - start
            self._api.call("aclrtMemcpy", self._on_device(start), size, start, size, acl.ACL_MEMCPY_HOST_TO_DEVICE)

    def download(self, positions: Iterable[int]) -> None:
        for start, end in self._covering(positions):
            size = end - start
            self._api.call("aclrtMemcpy", start, size, self._on_device(start), size, acl.ACL_MEMCPY_DEVICE_TO_HOST)

    def _covering(self, positions: Iterable[int]) -> list[_Span]:
        return _merged(self._spans[position] for position in positions if position in self._spans)

    def _on_device(self, address: int) -> int:
        return address + next(shift for span, shift in self._shifts if span.start <= address < span.end)


def _merged(spans: Iterable[_Span]) -> list[_Span]:
    merged: list[_Span] = []
    for span in sorted(spans):
        if merged and span.start < merged[-1].end:
            merged[-1] = _Span(merged[-1].start, max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return merged

"""The arrays and numbers that a caller passes, seen the same way whether they come from NumPy or from torch."""

from __future__ import annotations

import math
import mmap
import numbers
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, ClassVar, cast

import numpy as np
from numpy.typing import NDArray
from xdsl.ir import Attribute

from ptoc.dialects.elements.types import BF16, ElementType
from ptoc.errors import PtoError
from ptoc.runtime.memory import allocating

_PLAIN_NPU_FORMATS = (0, 1, 2, 30)
"""ACL's NCHW, NHWC, ND and NCDHW, which only name the axes. The others store a tensor in padded blocks."""
_OVERLAP_EFFORT = 100_000
"""How hard NumPy tries to prove that two interleaved arrays are apart, before we take them to overlap."""
_COPY = "the copy of an argument that the kernel cannot use where it lies"


class Array(ABC):
    """A caller's array, not copied."""

    device: ClassVar[str]
    tensor: Any = None
    """The torch tensor that it is, if any."""

    def __init__(
        self, element: ElementType, shape: Sequence[int], strides: Sequence[int] | None, writable: bool
    ) -> None:
        self.element = element
        self.shape = tuple(shape)
        self.writable = writable
        self.is_addressable = strides is not None
        """False if its elements are misaligned or byte-swapped, so that a kernel can only use a packed copy."""
        dense = dense_strides(self.shape)
        if strides is not None and 0 not in self.shape:
            dense = tuple(stride if size > 1 else d for size, stride, d in zip(shape, strides, dense, strict=True))
        self.strides = dense
        """In elements. Where a stride has no effect, it is that of a dense row-major array."""

    @property
    def is_dense(self) -> bool:
        return self.is_addressable and self.strides == dense_strides(self.shape)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.element.size

    @property
    def is_scattered(self) -> bool:
        """Whether most of the memory from its lowest element to its highest is not its own, as for a column."""
        reach = sum(abs(stride) * (size - 1) for stride, size in zip(self.strides, self.shape, strict=True))
        return 0 < 2 * math.prod(self.shape) < reach

    @abstractmethod
    def geometry(self) -> NDArray[Any]:
        """A NumPy array at the same addresses. Its elements must not be touched: they may be on a device."""

    @abstractmethod
    def span(self) -> Any:
        """The flat memory from its lowest element to its highest, as an executor takes it."""

    @abstractmethod
    def packed(self) -> Array:
        """A dense row-major copy."""

    @abstractmethod
    def compacted(self) -> Array:
        """A copy with no gaps between its elements, and its axes in the same order in memory."""

    @abstractmethod
    def duplicate(self) -> Array:
        """A copy with the same strides."""

    @abstractmethod
    def assign(self, packed: Any) -> None:
        """Takes the values of a copy that `packed` made."""

    def overlaps(self, other: Array) -> bool:
        if self.device != other.device:
            return False
        try:
            return np.shares_memory(self.geometry(), other.geometry(), max_work=_OVERLAP_EFFORT)  # pyright: ignore[reportArgumentType]
        except np.exceptions.TooHardError:
            return True

    def is_same_view(self, other: Array) -> bool:
        return self._view() == other._view()

    def overlaps_itself(self) -> bool:
        """Whether two of its elements have one address, as after a broadcast."""
        view = self.geometry()
        if view.size == 0:
            return False
        axes = sorted((abs(stride), size) for stride, size in zip(view.strides, view.shape, strict=True) if size > 1)
        reach = view.itemsize
        for stride, size in axes:
            if stride < reach:
                return stride == 0 or _has_repeats(axes, view.itemsize)
            reach += stride * (size - 1)
        return False

    def _view(self) -> tuple[object, ...]:
        return self.geometry().ctypes.data, self.element.size, self.shape, self.strides


class HostArray(Array):
    device = "cpu"

    def __init__(self, data: NDArray[Any], element: ElementType, tensor: Any = None) -> None:
        whole = all(
            stride % data.itemsize == 0 or size < 2 for stride, size in zip(data.strides, data.shape, strict=True)
        )
        addressable = data.dtype.isnative and whole and data.flags.aligned
        strides = [stride // data.itemsize for stride in data.strides] if addressable else None
        super().__init__(element, data.shape, strides, data.flags.writeable)
        self.data, self.tensor = data, tensor

    def geometry(self) -> NDArray[Any]:
        return self.data

    def span(self) -> NDArray[Any]:
        return span_of(self.data)

    def packed(self) -> HostArray:
        with allocating(self.nbytes, _COPY):
            return HostArray(np.array(self.data, self.element.numpy, order="C"), self.element)

    def compacted(self) -> HostArray:
        distinct = _without_broadcast(self.data, self.strides)
        with allocating(distinct.nbytes, _COPY):
            copy = distinct.copy(order="K")
        return HostArray(copy if copy.shape == self.shape else np.broadcast_to(copy, self.shape), self.element)

    def duplicate(self) -> HostArray:
        data, span = self.data, self.span()
        start = -sum(min(0, stride * (size - 1)) for stride, size in zip(data.strides, data.shape, strict=True))
        with allocating(min(span.nbytes, self.nbytes), _COPY):
            # Of a fresh mapping, only the pages that hold an element take memory.
            memory = mmap.mmap(-1, span.nbytes) if self.is_scattered else span.copy().view(np.uint8)
        copy = np.ndarray(data.shape, data.dtype, memory, start, data.strides)
        if self.is_scattered:
            copy[...] = data
        return HostArray(copy, self.element)

    def assign(self, packed: HostArray) -> None:
        self.data[...] = packed.data


class DeviceArray(Array):
    """A torch_npu tensor."""

    device = "npu"

    def __init__(self, tensor: Any, element: ElementType) -> None:
        super().__init__(element, tensor.shape, tensor.stride(), writable=True)
        self.tensor, self._data = tensor, tensor.detach()

    def geometry(self) -> NDArray[Any]:
        size = self.element.size
        interface = {
            "version": 3,
            "typestr": np.dtype(f"u{size}").str,
            "data": (self._data.data_ptr() or size, True),
            "shape": self.shape,
            "strides": tuple(stride * size for stride in self.strides),
        }
        return np.asarray(SimpleNamespace(__array_interface__=interface))

    def span(self) -> Any:
        return self._data.as_strided((len(span_of(self.geometry())),), (1,))

    def packed(self) -> DeviceArray:
        return DeviceArray(self._data.new_empty(self.shape).copy_(self._data), self.element)

    def compacted(self) -> DeviceArray:
        return DeviceArray(_without_broadcast(self._data, self.strides).clone().expand(self.shape), self.element)

    def duplicate(self) -> DeviceArray:
        return DeviceArray(self.span().clone().as_strided(self.shape, self.strides), self.element)

    def assign(self, packed: DeviceArray) -> None:
        self._data.copy_(packed.tensor)


def span_of(array: NDArray[Any]) -> NDArray[Any]:
    """The memory from the lowest element of `array` to its highest, as a flat view."""
    if array.dtype == np.bool_:
        array = array.view(np.uint8)
    if array.flags.c_contiguous:
        return array.reshape(-1)
    ascending = array[tuple(slice(None, None, -1 if stride < 0 else 1) for stride in array.strides)]
    last = sum((size - 1) * stride for size, stride in zip(ascending.shape, ascending.strides, strict=True))
    # The array interface, which `as_strided` goes through, cannot name bf16.
    words = ascending.view(f"u{array.itemsize}")
    return np.lib.stride_tricks.as_strided(words, (last // array.itemsize + 1,), (array.itemsize,)).view(array.dtype)


def _without_broadcast(array: Any, strides: Sequence[int]) -> Any:
    return array[(*(slice(None if stride else 1) for stride in strides), ...)]


def dense_strides(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def is_array(value: object) -> bool:
    return isinstance(value, np.ndarray | Array) or _is_torch_tensor(value)


def as_array(value: Any, name: str) -> Array:
    """`value`, which is the argument `name`, as an `Array`."""
    if isinstance(value, Array):
        return value
    if _is_torch_tensor(value):
        return _from_torch(value, name)
    if not is_array(value):
        raise PtoError(f"argument '{name}' must be a NumPy array or a torch tensor, found {type(value).__name__}")
    if hasattr(value, "mask"):
        raise PtoError(f"argument '{name}' is a masked array, and a kernel would ignore its mask; pass .filled()")
    data = np.asarray(value)
    element = ElementType.find(data.dtype if data.dtype.isnative else data.dtype.newbyteorder())
    if element is None:
        raise _unsupported_type(name, data.dtype)
    return HostArray(data, element)


def as_scalar(value: Any, type: Attribute, name: str) -> int | float:
    """`value`, which is the argument `name`, as an executor takes a scalar of `type`."""
    if (is_array(value) and getattr(value, "ndim", None) == 0) or isinstance(value, np.generic):
        value = cast(Any, value).item()
    if (integers := scalar_range(type)) is None:
        if not isinstance(value, numbers.Real):
            raise PtoError(f"argument '{name}' must be a number, found {_describe(value)}")
        try:
            return float(value)
        except OverflowError:
            return -math.inf if value < 0 else math.inf
    if not isinstance(value, numbers.Integral):
        raise PtoError(f"argument '{name}' must be an integer, found {_describe(value)}")
    integer, count = int(value), integers.stop - integers.start
    # A signless integer may be written in either reading of its bits.
    if not integers.start <= integer < count:
        raise PtoError(f"argument '{name}' is {integer}, which does not fit in {type}")
    return integer if integer in integers else integer - count


def scalar_range(type: Attribute) -> range | None:
    """The integers that an executor takes for a scalar of `type`, or None if it takes a float."""
    element = ElementType.find(type)
    if str(type) == "f64" or (element is not None and element.is_float):
        return None
    bits = 64 if element is None else element.bits
    return range(2) if bits == 1 else range(-(1 << bits - 1), 1 << bits - 1)


def _describe(value: object) -> str:
    return repr(value) if isinstance(value, float) else "an array" if is_array(value) else type(value).__name__


def _is_torch_tensor(value: object) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(value, torch.Tensor)


def _from_torch(tensor: Any, name: str) -> Array:
    torch = sys.modules["torch"]
    if tensor.__class__.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ or torch.nn.parameter.is_lazy(tensor):
        raise PtoError(
            f"argument '{name}' is a {type(tensor).__name__}, whose values a kernel cannot read; pass a plain tensor"
        )
    if torch._C._functorch.is_functorch_wrapped_tensor(tensor) or torch._is_functional_tensor(tensor):
        raise PtoError(f"argument '{name}' belongs to a transform such as torch.vmap; call the kernel outside it")
    if torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None:
        raise PtoError(f"argument '{name}' has a tangent, and a kernel records no gradient; pass it with .detach()")
    if torch.jit.is_tracing() or torch._C._get_dispatch_mode(torch._C._TorchDispatchModeKey.PROXY) is not None:
        raise PtoError(
            f"argument '{name}' is being traced, as by torch.jit.trace or make_fx, and the graph would lack this call; "
            "wrap the kernel in a torch.library.custom_op, or use torch.compile"
        )
    if tensor.layout != torch.strided or tensor.is_nested:
        raise PtoError(f"argument '{name}' is a sparse or nested tensor; a kernel needs a dense one")
    element = next((t for t in ElementType if f"torch.{t.numpy_name}" == str(tensor.dtype)), None)
    if element is None:
        raise _unsupported_type(name, tensor.dtype)
    if tensor.is_neg():
        raise PtoError(f"argument '{name}' is a lazily negated tensor; pass it with .resolve_neg()")
    if tensor._is_zerotensor():
        raise PtoError(f"argument '{name}' is a tensor of zeros that has no memory; pass its .clone()")
    if tensor.device.type == DeviceArray.device:
        if int(sys.modules["torch_npu"].get_npu_format(tensor)) not in _PLAIN_NPU_FORMATS:
            raise PtoError(
                f"argument '{name}' is in a private format of the NPU, such as NZ, which its strides do not describe; "
                f"pass torch_npu.npu_format_cast({name}, 2), which is in the plain format ND"
            )
        return DeviceArray(tensor, element)
    if tensor.device.type != HostArray.device:
        raise PtoError(f"argument '{name}' is on the device '{tensor.device}'; a kernel takes cpu and npu tensors")
    with torch._C.DisableTorchFunctionSubclass():  # a subclass might answer with a copy
        plain = torch.Tensor.detach(tensor)
        data = plain.view(torch.int16).numpy().view(BF16.numpy) if element is BF16 else plain.numpy()
    return HostArray(data, element, tensor)


def _unsupported_type(name: str, found: object) -> PtoError:
    supported = ", ".join(t.numpy_name for t in ElementType)
    return PtoError(f"argument '{name}' has elements of {found}; convert it to one of {supported}")


def _has_repeats(axes: Sequence[tuple[int, int]], element_size: int) -> bool:
    """Settles by listing every address what the order of the strides could not."""
    addresses = np.zeros(1, np.int64)
    if math.prod(size for _, size in axes) * element_size > sum(s * (size - 1) for s, size in axes) + element_size:
        return True
    for stride, size in axes:
        addresses = np.add.outer(addresses, stride * np.arange(size)).ravel()
    return bool((np.diff(np.sort(addresses)) < element_size).any())

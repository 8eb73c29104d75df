"""`from_torch`, which gives an array the attributes of a kernel's tensor."""

import sys
from collections.abc import Sequence
from itertools import count
from typing import Any

import numpy as np

from ptoc.dialects.elements import ElementType
from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.constants import DataType, TileOpFormat, data_type
from ptoc.frontend.language.sizes import as_axis, as_sizes
from ptoc.frontend.language.symbolic import SymbolicScalar
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.tracing.positions import error
from ptoc.runtime.arguments import is_array

_NUMBERS = count(1)


@builtin()
def from_torch(
    tensor: Any,
    name: str = "",
    *,
    dynamic_axis: Sequence[int] | None = None,
    tensor_format: TileOpFormat | None = None,
    dtype: DataType | None = None,
) -> Tensor:
    """A declaration of `tensor`'s shape and type, which stands for `tensor` itself in a call. Nothing is copied.

    With `dtype`, its bytes are read as that type. As in PyPTO, rank 0 becomes the shape [1].
    """
    if not is_array(tensor):
        raise error(f"from_torch needs a torch tensor or a NumPy array, but got a {type(tensor).__name__}")
    source, name = tensor if tensor.shape else tensor[None], name or f"TENSOR_{next(_NUMBERS)}"
    dynamic = {as_axis(axis, source.ndim) for axis in as_sizes(dynamic_axis or (), "dynamic_axis")}
    shape = [SymbolicScalar(f"{name}.shape[{at}]") if at in dynamic else size for at, size in enumerate(source.shape)]
    result = Tensor(shape, dtype or data_type(source.dtype), name, tensor_format)
    result.source = source
    return result


def as_bytes(array: Any, name: str, element: ElementType, shape: Sequence[int]) -> Any:
    """The memory of the argument `name` as `element` and in `shape`, which must cover it exactly."""
    is_numpy = isinstance(array, np.ndarray)
    dtype = element.numpy if is_numpy else getattr(sys.modules["torch"], element.numpy_name)
    if array.dtype == dtype and list(array.shape) == list(shape):
        return array
    if array.nbytes != element.size * np.prod(shape):
        raise error(f"argument '{name}' has elements of {array.dtype}, and cannot be read as {element}")
    if not (array.flags.c_contiguous if is_numpy else array.is_contiguous()):
        raise error(f"argument '{name}' has gaps, so its bytes cannot stand for {element}{list(shape)}; pass a copy")
    if array.dtype == dtype:
        return array.reshape(shape)
    if not is_numpy and (array.requires_grad or array.storage_offset() * array.itemsize % element.size):
        raise error(f"argument '{name}' cannot be read as {element} where it lies; pass its .detach().clone()")
    return array.reshape(-1).view(dtype).reshape(shape)

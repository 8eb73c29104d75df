"""torch's rules for the types in which an op computes."""

from typing import Any, Final, NamedTuple

import torch

import ptoc
from ptoc.dialects.elements import ElementType
from ptoc.errors import PtoError
from ptoc.frontend import DataType, Tensor

DATA_TYPES: Final[dict[torch.dtype, DataType]] = {
    getattr(torch, each.numpy_name): DataType(each) for each in ElementType
}
_TORCH_TYPES: Final = {ours: theirs for theirs, ours in DATA_TYPES.items()}


class Result(NamedTuple):
    """What torch has deduced of an op's result."""

    shape: list[Any]
    dtype: torch.dtype


def type_of(tensor: Tensor) -> torch.dtype:
    return _TORCH_TYPES[tensor.dtype]


def converted(operand: Any, dtype: torch.dtype) -> Tensor:
    """A tensor or a number as a tensor of `dtype`. An integer that does not fit wraps."""
    wanted = DATA_TYPES[dtype]
    if isinstance(operand, Tensor):
        if operand.dtype is wanted:
            return operand
        return ptoc.ne(operand, 0) if dtype is torch.bool else ptoc.cast(operand, wanted)
    if dtype.is_floating_point:
        return converted(ptoc.full([], operand), dtype)
    if isinstance(operand, ptoc.SymbolicScalar):
        return converted(ptoc.full([], operand, ptoc.DT_INT64), dtype)
    if dtype is torch.bool:
        return ptoc.full([], bool(operand), wanted)
    limits = torch.iinfo(dtype)
    return ptoc.full([], (int(operand) - limits.min) % (1 << limits.bits) + limits.min, wanted)


def working_type(dtype: torch.dtype) -> torch.dtype:
    """The type of the arithmetic inside an op whose result is of `dtype`."""
    return torch.float32 if dtype.is_floating_point else torch.uint8 if dtype is torch.bool else dtype


def working(operand: Any, dtype: torch.dtype) -> Tensor:
    """An operand of such arithmetic. A single number is not rounded to a half type on its way there."""
    is_single = not isinstance(operand, Tensor) or operand.dim == 0
    rounded = operand if is_single and dtype.is_floating_point else converted(operand, dtype)
    return converted(rounded, working_type(dtype))


def common_type(first: Any, second: Any) -> torch.dtype:
    def stand_in(operand: Any) -> Any:
        if isinstance(operand, Tensor):
            return torch.empty([1] * min(operand.dim, 1), dtype=type_of(operand), device="meta")
        return 0 if isinstance(operand, ptoc.SymbolicScalar) else operand

    if (dtype := torch.result_type(stand_in(first), stand_in(second))) not in DATA_TYPES:
        raise PtoError(f"a kernel cannot compute in {dtype}")
    return dtype


def is_one(number: Any) -> bool:
    return not isinstance(number, Tensor | ptoc.SymbolicScalar) and number == 1


def along(axis: int, subscript: Any, rank: int) -> tuple[Any, ...]:
    """The key that has `subscript` on one axis."""
    return *[slice(None)] * (axis % rank), subscript, ...

"""Ops that rearrange elements. A view comes here only if its base is computed in the same kernel."""

from collections.abc import Sequence
from typing import Any

import ptoc
from ptoc.frontend import Tensor
from ptoc.torch_backend.aten.operands import Result, along, converted
from ptoc.torch_backend.aten.table import Kind, aten, lowers


@lowers(aten.view.default, aten._unsafe_view, aten.squeeze, aten.unsqueeze)
def reshape(result: Result, x: Tensor, *_: Any) -> Tensor:
    return ptoc.reshape(x, result.shape)


@lowers(aten.alias, aten.expand)
def expand(_: Result, x: Tensor, *sizes: Any, implicit: bool = False) -> Tensor:
    return x


@lowers(aten.permute)
def permute(_: Result, x: Tensor, dims: Sequence[int]) -> Tensor:
    return ptoc.permute(x, dims)


@lowers(aten.select.int)
def select(_: Result, x: Tensor, dim: int, index: Any) -> Tensor:
    return x[along(dim, index, x.dim)]


def _key(x: Tensor, dim: int, start: Any, count: Any, step: int) -> tuple[Any, ...]:
    """torch has already clipped the slice to `count` elements, and guards on the sign of `start`."""
    start = 0 if start is None else ptoc.max(start + x.shape[dim], 0) if start < 0 else start
    return along(dim, slice(start, start + count * step, step), x.dim)


@lowers(aten.slice.Tensor)
def sliced(result: Result, x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Tensor:
    return x[_key(x, dim, start, result.shape[dim], step)]


@lowers(aten.slice_scatter)
def slice_scatter(
    result: Result, x: Tensor, source: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: int = 1
) -> Tensor:
    copy = ptoc.clone(x)
    copy[_key(x, dim, start, source.shape[dim], step)] = converted(source, result.dtype)
    return copy


@lowers(aten.cat.default)
def cat(result: Result, tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    # An empty vector may stand among tensors of any rank.
    return ptoc.concat([converted(each, result.dtype) for each in tensors if each.dim == len(result.shape)], dim)


@lowers(aten.flip)
def flip(_: Result, x: Tensor, dims: Sequence[int]) -> Tensor:
    flipped = {axis % max(x.dim, 1) for axis in dims}
    return x[(*(slice(None, None, -1 if axis in flipped else 1) for axis in range(x.dim)), ...)]


@lowers(aten.repeat, kind=Kind.COPY)
def repeat(result: Result, x: Tensor, repeats: Sequence[Any]) -> Tensor:
    x = ptoc.reshape(x, [*[1] * (len(repeats) - x.dim), *x.shape])
    for axis, count in enumerate(repeats):
        if isinstance(count, ptoc.SymbolicScalar) or count != 1:
            before, after = x.shape[:axis], x.shape[axis + 1 :]
            copies = ptoc.expand_clone(ptoc.unsqueeze(x, axis), [*before, count, x.shape[axis], *after])
            x = ptoc.reshape(copies, [*before, result.shape[axis], *after])
    return x


@lowers(aten.constant_pad_nd)
def pad(result: Result, x: Tensor, counts: Sequence[Any], value: Any = 0) -> Tensor:
    """A negative count cuts."""
    x = ptoc.pad(x, [ptoc.max(count, 0) for count in counts], value=value)
    for axis, before in zip(range(x.dim - 1, -1, -1), counts[::2], strict=False):
        x = x[_key(x, axis, ptoc.max(-before, 0), result.shape[axis], 1)]
    return x


@lowers(aten.tril)
def tril(_: Result, x: Tensor, diagonal: Any = 0) -> Tensor:
    return ptoc.tril(x, diagonal)


@lowers(aten.triu)
def triu(_: Result, x: Tensor, diagonal: Any = 0) -> Tensor:
    return ptoc.triu(x, diagonal)

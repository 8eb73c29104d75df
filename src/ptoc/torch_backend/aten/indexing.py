"""Reads and writes at indices that come from data."""

from collections.abc import Sequence
from typing import Any

import torch

import ptoc
from ptoc.frontend import Tensor
from ptoc.frontend.language.lookups import indices_of, selected
from ptoc.frontend.language.subscripting import getitem_at_indices, setitem_at_indices
from ptoc.torch_backend.aten.operands import Result, converted, working
from ptoc.torch_backend.aten.table import Kind, aten, lowers


def _vector(x: Tensor) -> Tensor:
    """torch lets a tensor of rank 0 stand for one of a single element."""
    return x if x.dim else ptoc.unsqueeze(x, 0)


@lowers(aten.embedding, kind=Kind.CHECKED)
def embedding(_: Result, table: Tensor, indices: Tensor, *for_gradients: Any) -> Tensor:
    return selected(table.storage.read(), 0, indices_of(indices, "embedding"), "embedding")


@lowers(aten.index_select.default, kind=Kind.CHECKED)
def index_select(result: Result, x: Tensor, dim: int, index: Tensor) -> Tensor:
    return ptoc.reshape(ptoc.index_select(_vector(x), dim, _vector(index)), result.shape)


@lowers(aten.gather.default, kind=Kind.CHECKED)
def gather(result: Result, x: Tensor, dim: int, index: Tensor, sparse_grad: bool = False) -> Tensor:
    return ptoc.reshape(ptoc.gather(_vector(x), dim, _vector(index)), result.shape)


def _has_no_mask(_: Any, x: Any, indices: Sequence[Any], *others: Any, **keywords: Any) -> bool:
    return all(index is None or index.dtype not in (torch.bool, torch.uint8) for index in indices)


def _key(indices: Sequence[Tensor | None]) -> list[object]:
    return [slice(None) if index is None else index for index in indices]


@lowers(aten.index.Tensor, kind=Kind.CHECKED, when=_has_no_mask)
def index(_: Result, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    return getitem_at_indices(x, _key(indices))


@lowers(aten.index_put.default, kind=Kind.CHECKED, when=_has_no_mask)
def index_put(
    result: Result, x: Tensor, indices: Sequence[Tensor | None], values: Tensor, accumulate: bool = False
) -> Tensor:
    x, values = (_addable(each, result) if accumulate else converted(each, result.dtype) for each in (x, values))
    setitem_at_indices(copy := ptoc.clone(x), _key(indices), values, adds=accumulate)
    return copy


def _addable(operand: Any, result: Result) -> Tensor:
    """Bools are counted in a type that their number does not overflow."""
    operand = converted(operand, result.dtype)
    return converted(operand, torch.int32) if result.dtype is torch.bool else working(operand, result.dtype)


@lowers(aten.scatter.src, aten.scatter.value, aten.scatter.reduce, aten.scatter.value_reduce, kind=Kind.CHECKED)
def scatter(result: Result, x: Tensor, dim: int, index: Tensor, source: Any, reduce: str | None = None) -> Tensor:
    if 0 in index.storage.shape:
        return x
    x, source = (converted(each, result.dtype) if reduce is None else _addable(each, result) for each in (x, source))
    source = source if source.dim else ptoc.expand_clone(source, _vector(index).shape)
    return ptoc.reshape(ptoc.scatter(_vector(x), dim, _vector(index), source, reduce=reduce), result.shape)


@lowers(aten.scatter_add.default, kind=Kind.CHECKED)
def scatter_add(result: Result, x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return scatter(result, x, dim, index, source, "add")

"""Reductions, scans and sorts."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

import ptoc
from ptoc.frontend import Tensor
from ptoc.torch_backend.aten.operands import Result, converted, working
from ptoc.torch_backend.aten.table import Kind, aten, lowers

_Dimensions = int | Sequence[int] | None


def _axes(dim: _Dimensions) -> _Dimensions:
    """To most of torch's reductions, no axis means all."""
    return dim if isinstance(dim, int) else dim or None


def _reduction(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def trace(result: Result, x: Tensor, dim: _Dimensions = None, keepdim: bool = False, dtype: Any = None) -> Tensor:
        return function(working(converted(x, result.dtype), result.dtype), _axes(dim), keepdim)

    return trace


def _scan(function: Callable[[Tensor, int], Tensor]) -> Callable[..., Tensor]:
    def trace(result: Result, x: Tensor, dim: int, dtype: Any = None) -> Tensor:
        return function(working(converted(x, result.dtype), result.dtype), dim)

    return trace


def _position(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def trace(_: Result, x: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
        return function(ptoc.reshape(x, [-1]), 0) if dim is None else function(x, dim, keepdim)

    return trace


def _extreme(value: Callable[..., Tensor], position: Callable[..., Tensor]) -> Callable[..., tuple[Tensor, Tensor]]:
    def trace(_: Result, x: Tensor, dim: int, keepdim: bool = False) -> tuple[Tensor, Tensor]:
        return value(x, dim, keepdim), position(x, dim, keepdim)

    return trace


lowers(aten.sum.dim_IntList)(_reduction(ptoc.sum))
lowers(aten.prod.default, aten.prod.dim_int)(_reduction(ptoc.prod))
lowers(aten.mean.default, aten.mean.dim)(_reduction(ptoc.mean))
lowers(aten.amax, aten.max.default)(_reduction(ptoc.amax))
lowers(aten.amin, aten.min.default)(_reduction(ptoc.amin))
lowers(aten.cumsum.default)(_scan(ptoc.cumsum))
lowers(aten.cumprod.default)(_scan(ptoc.cumprod))
lowers(aten.argmax)(_position(ptoc.argmax))
lowers(aten.argmin)(_position(ptoc.argmin))
lowers(aten.max.dim)(_extreme(ptoc.amax, ptoc.argmax))
lowers(aten.min.dim)(_extreme(ptoc.amin, ptoc.argmin))


@lowers(aten.any.default, aten.any.dim, aten.any.dims)
def any_true(_: Result, x: Tensor, dim: _Dimensions = None, keepdim: bool = False) -> Tensor:
    return ptoc.amax(converted(x, torch.bool), dim, keepdim)


@lowers(aten.var.correction)
def var(result: Result, x: Tensor, dim: _Dimensions = None, correction: Any = None, keepdim: bool = False) -> Tensor:
    return ptoc.var(working(x, result.dtype), _axes(dim), 1 if correction is None else correction, keepdim)


@lowers(aten.var_mean.correction)
def var_mean(
    result: Result, x: Tensor, dim: _Dimensions = None, correction: Any = None, keepdim: bool = False
) -> tuple[Tensor, Tensor]:
    return var(result, x, dim, correction, keepdim), ptoc.mean(working(x, result.dtype), _axes(dim), keepdim)


@lowers(aten._softmax, kind=Kind.SOFTMAX)
def softmax(result: Result, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return ptoc.softmax(working(x, result.dtype), dim)


@lowers(aten._safe_softmax, kind=Kind.SOFTMAX)
def safe_softmax(result: Result, x: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """It is 0 in a row that is masked out whole."""
    x = working(converted(x, result.dtype), result.dtype)
    return ptoc.where(ptoc.amax(x, dim, True) == -math.inf, 0, ptoc.softmax(x, dim))


@lowers(aten.sort.default, aten.sort.stable)
def sort(_: Result, x: Tensor, dim: int = -1, descending: bool = False, *, stable: Any = None) -> Sequence[Tensor]:
    return ptoc.sort(x, dim, descending)


@lowers(aten.topk)
def topk(_: Result, x: Tensor, k: Any, dim: int = -1, largest: bool = True, sorted: bool = True) -> Sequence[Tensor]:
    return ptoc.topk(x, k, dim, largest)

"""Matrix products and attention."""

import math
from typing import Any, Final

import torch

import ptoc
from ptoc.frontend import Tensor
from ptoc.torch_backend.aten.operands import Result, converted, is_one, type_of, working
from ptoc.torch_backend.aten.table import Kind, aten, lowers

_LOWEST: Final = torch.finfo(torch.float32).min


def _is_float(result: Any, *operands: Any, **keywords: Any) -> bool:
    return result.dtype.is_floating_point


def _are_int8(result: Any, a: Any, b: Any) -> bool:
    return a.dtype is b.dtype is torch.int8


def _times(x: Tensor, factor: Any) -> Tensor:
    return x if is_one(factor) else x * converted(factor, torch.float32)


@lowers(aten.mm.default, aten.bmm.default, kind=Kind.PRODUCT, when=_is_float)
@lowers(aten._int_mm, kind=Kind.PRODUCT, when=_are_int8)
def mm(_: Result, a: Tensor, b: Tensor) -> Tensor:
    return a @ b


@lowers(aten.addmm.default, aten.baddbmm.default, kind=Kind.PRODUCT, when=_is_float)
def addmm(result: Result, bias: Tensor, a: Tensor, b: Tensor, *, beta: Any = 1, alpha: Any = 1) -> Tensor:
    """With a `beta` of 0, a NaN in the bias has no effect."""
    product = _times(ptoc.matmul(a, b, ptoc.DT_FP32), alpha)
    is_ignored = not isinstance(beta, Tensor) and beta == 0
    return product if is_ignored else product + _times(working(bias, result.dtype), beta)


def _grouped(x: Tensor, groups: Any) -> Tensor:
    """[batch, heads, ...] as [batch, groups, heads of a group, ...]. The heads of a group share keys and values."""
    batch, heads, *rest = x.shape
    if heads == 1 or heads == groups:
        return ptoc.unsqueeze(x, 2)
    return ptoc.reshape(x, [batch, groups, heads // groups, *rest])


def _scores(query: Tensor, key: Tensor, is_causal: bool, mask: Tensor | None, scale: Any) -> Tensor:
    """Of grouped operands."""
    scores = _times(ptoc.matmul(query, key, ptoc.DT_FP32, b_trans=True), scale)
    if mask is not None:
        mask = ptoc.reshape(mask, [*[1] * (4 - mask.dim), *mask.shape])
        scores = scores + converted(_grouped(mask, key.shape[1]), torch.float32)
    if is_causal:
        rows, columns = (ptoc.arange(count) for count in scores.shape[-2:])
        scores = ptoc.where(columns <= rows[:, None], scores, -math.inf)
    return scores


def _scale(scale: Any, query: Tensor) -> Any:
    depth = query.shape[-1]
    if scale is not None:
        return scale
    return ptoc.rsqrt(ptoc.full([], depth)) if isinstance(depth, ptoc.SymbolicScalar) else 1 / math.sqrt(max(depth, 1))


@lowers(aten._scaled_dot_product_flash_attention_for_cpu, kind=Kind.PRODUCT)
def attention(
    result: Result,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: Any = None,
) -> tuple[Tensor, Tensor]:
    """The output, and the logarithm of each row's sum. Both are 0 for a row that is masked out whole."""
    query, key, value = (_grouped(each, key.shape[1]) for each in (query, key, value))
    scores = _scores(query, key, is_causal, attn_mask, _scale(scale, query))
    top = ptoc.maximum(ptoc.amax(scores, -1, keepdim=True), _LOWEST)
    weights = ptoc.exp(scores - top)
    total = ptoc.sum(weights, -1, keepdim=True)
    output = ptoc.matmul(converted(weights, result.dtype), value, ptoc.DT_FP32) * (1 / ptoc.maximum(total, 1))
    logarithm = ptoc.where(total == 0, 0, top + ptoc.log(total))
    return ptoc.reshape(output, result.shape), ptoc.reshape(logarithm, result.shape[:-1])


@lowers(aten._scaled_dot_product_flash_attention_for_cpu_backward, kind=Kind.PRODUCT)
def attention_backward(
    result: Result,
    gradient: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    output: Tensor,
    logarithm: Tensor,
    dropout_p: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: Any = None,
) -> tuple[Tensor, Tensor, Tensor]:
    operands = gradient, query, key, value, output, logarithm[..., None]
    gradient, query, key, value, output, logarithm = (_grouped(each, key.shape[1]) for each in operands)
    scale = _scale(scale, query)
    weights = ptoc.exp(_scores(query, key, is_causal, attn_mask, scale) - logarithm)
    expected = ptoc.sum(working(gradient, result.dtype) * working(output, result.dtype), -1, keepdim=True)
    of_weights = ptoc.matmul(gradient, value, ptoc.DT_FP32, b_trans=True)
    of_scores = converted(weights * (of_weights - expected), type_of(query))
    return (
        ptoc.reshape(_times(ptoc.matmul(of_scores, key, ptoc.DT_FP32), scale), result.shape),
        _times(ptoc.sum(ptoc.matmul(of_scores, query, ptoc.DT_FP32, a_trans=True), 2), scale),
        ptoc.sum(ptoc.matmul(converted(weights, result.dtype), gradient, ptoc.DT_FP32, a_trans=True), 2),
    )

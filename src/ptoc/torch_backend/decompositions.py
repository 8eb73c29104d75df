"""Rewrites the ops that have no lowering as those that have. Nearly all of the rules are torch's own."""

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any, Final

import torch
from torch._decomp import core_aten_decompositions, get_decompositions  # pyright: ignore[reportUnknownVariableType]
from torch._prims_common import suggest_memory_format
from torch.utils._pytree import tree_map_only

from ptoc.torch_backend.aten import LOWERINGS, aten

_BEYOND_THE_CORE: Final = (
    "_adaptive_avg_pool2d", "_addmm_activation", "_batch_norm_no_update", "_batch_norm_with_update_functional",
    "_log_softmax", "_native_batch_norm_legit", "_native_batch_norm_legit_functional",
    "_native_batch_norm_legit_no_training", "addmv", "batch_norm_backward", "dist", "elu", "hardtanh", "leaky_relu",
    "linalg_vector_norm", "max_pool2d_with_indices", "narrow_copy", "native_batch_norm", "native_group_norm",
    "native_layer_norm", "permute_copy", "unbind_copy", "view_copy",
)  # fmt: skip


@cache
def decompositions() -> dict[Any, Callable[..., Any]]:
    """A random op stays whole, so that a seed gives the same numbers as in eager torch."""
    rules: dict[Any, Callable[..., Any]] = {
        **core_aten_decompositions(),
        **get_decompositions([getattr(aten, name) for name in _BEYOND_THE_CORE]),
    }
    for op in list(rules):
        if op in LOWERINGS or torch.Tag.nondeterministic_seeded in getattr(op, "tags", ()):
            del rules[op]
    rules[aten.avg_pool2d.default] = _average_pool
    for op in (aten.avg_pool2d.default, aten.max_pool2d_with_indices.default, aten.max_unpool2d.default):
        rules[op] = partial(_in_format_of_input, rules[op])
    return rules | {aten.convolution.default: _convolution, aten.index_put.default: _put_under_mask}


def _in_format_of_input(rule: Callable[..., Any], x: torch.Tensor, *arguments: Any) -> Any:
    """torch's kernel keeps the channels last, and the rule does not."""
    return tree_map_only(
        torch.Tensor, lambda y: y.contiguous(memory_format=suggest_memory_format(x)), rule(x, *arguments)
    )


def _put_under_mask(x: torch.Tensor, indices: Sequence[Any], value: torch.Tensor, accumulate: bool = False) -> Any:
    """`x[mask] = number` needs no count of the true elements."""
    if len(indices) != 1 or indices[0] is None or indices[0].dtype is not torch.bool or value.dim():
        return NotImplemented
    mask = indices[0][(..., *[None] * (x.dim() - indices[0].dim()))]
    return aten.copy(x, torch.where(mask, x + value if accumulate else value, x))


def _windows(x: torch.Tensor, rank: int, *settings: Sequence[int]) -> torch.Tensor:
    """Over the last `rank` axes. Their elements lie along as many new ones."""
    window, stride, padding, dilation = (list(each) * (rank // len(each)) for each in settings)
    windows = aten.constant_pad_nd(x, [n for n in padding[::-1] for _ in range(2)]) if any(padding) else x
    for axis, (size, step, gap) in enumerate(zip(window, stride, dilation, strict=True), x.dim() - rank):
        windows = windows.unfold(axis, (size - 1) * gap + 1, step)[..., ::gap]
    return windows


def _average_pool(
    x: torch.Tensor,
    window: Sequence[int],
    stride: Sequence[int] = (),
    padding: Sequence[int] = (0,),
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Any:
    if ceil_mode or not x.dtype.is_floating_point:
        return NotImplemented

    def sums(of: torch.Tensor) -> torch.Tensor:
        windows = _windows(of, 2, window, stride or window, padding, [1])
        return windows.sum((-2, -1), dtype=torch.promote_types(x.dtype, torch.float32))

    count = divisor_override or (window[0] * window[-1] if count_include_pad else sums(x.new_ones(x.shape[-2:])))
    return (sums(x) / count).to(x.dtype)


def _convolution(
    x: torch.Tensor,
    weight: torch.Tensor,
    bias: torch.Tensor | None,
    stride: Sequence[int],
    padding: Sequence[int],
    dilation: Sequence[int],
    transposed: bool,
    output_padding: Sequence[int],
    groups: int,
) -> Any:
    """A product of the weights with the windows of the input."""
    if transposed or not x.dtype.is_floating_point or x.dim() > 4 or x.numel() == 0:
        return NotImplemented
    rank, (filters, depth, *window) = x.dim() - 2, weight.shape
    windows = _windows(x, rank, window, stride, padding, dilation)
    places = windows.shape[2 : 2 + rank]
    columns = windows.movedim(tuple(range(-rank, 0)), tuple(range(2, 2 + rank)))
    columns = columns.reshape(x.shape[0] * groups, depth * math.prod(window), math.prod(places))

    def repeated(parameter: torch.Tensor) -> torch.Tensor:
        return parameter.reshape(groups, filters // groups, -1).expand(x.shape[0], -1, -1, -1).flatten(0, 1)

    rows = repeated(weight)
    result = torch.bmm(rows, columns) if bias is None else torch.baddbmm(repeated(bias), rows, columns)
    is_channels_last = torch.channels_last in map(suggest_memory_format, (x, weight))
    order = torch.channels_last if is_channels_last else torch.contiguous_format
    return result.view(x.shape[0], filters, *places).contiguous(memory_format=order)

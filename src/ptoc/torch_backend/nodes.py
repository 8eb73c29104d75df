"""What each node of a functional graph is to us: a view, an op of a kernel, or something that torch runs."""

import operator
import re
from collections.abc import Iterator, Set
from pathlib import Path
from typing import Any, Final

import torch
from torch.fx import Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

from ptoc.dialects.pto_tensor import MAX_RANK
from ptoc.errors import Location
from ptoc.torch_backend.aten import DATA_TYPES, LOWERINGS, aten
from ptoc.torch_backend.sizes import Symbol, is_certain, size_of, symbols_in

HOLDS_NUMBER: Final = "ptoc_holds_number"
"""In the `meta` of a node that only puts a Python number into a tensor."""
_BOOKKEEPING: Final = {
    *(aten.sym_size, aten.sym_stride, aten.sym_numel, aten.sym_storage_offset),
    *(aten.empty, aten.empty_strided, aten.empty_permuted, aten.new_empty_strided),
    *(aten._local_scalar_dense, aten._assert_async, aten._assert_scalar, aten._assert_tensor_metadata),
}
_FRAME: Final = re.compile(r'^\s*File "(.*)", line (\d+)', re.MULTILINE)
_TORCH: Final = Path(torch.__file__).parent


def example(node: Node) -> Any:
    """Its value while the graph was traced: a fake tensor, a number, or a tuple of such."""
    return node.meta.get("val")


def tensors_in(value: object) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def first_operand(node: Node) -> Node:
    return node.all_input_nodes[0]


def is_item(node: Node) -> bool:
    """Whether it picks one of an op's several results."""
    return node.target is operator.getitem


def is_alias(node: Node) -> bool:
    return getattr(node.target, "is_view", False) or node.target is aten._unsafe_view.default


def is_view(node: Node) -> bool:
    """Whether its elements lie in its operand's memory, at a place that the two examples tell."""
    if is_item(node):
        return is_view(first_operand(node))
    is_absolute = node.target is aten.as_strided.default and len(node.args) + len(node.kwargs) > 3
    return is_alias(node) and not is_absolute and all(map(_is_strided, tensors_in(example(first_operand(node)))))


def base_of(node: Node) -> Node:
    """The node whose memory holds the elements of this one."""
    while is_view(node):
        node = first_operand(node)
    return node


def producer_of(node: Node) -> Node:
    base = base_of(node)
    return first_operand(base) if is_item(base) else base


def results_of(op: Node) -> list[Node]:
    return [op] if isinstance(example(op), torch.Tensor) else list(op.users)


def uses_of(node: Node) -> Iterator[tuple[Node, bool]]:
    """The nodes that read its memory, each with whether a kernel could hold the views in between."""
    for user in node.users:
        if is_view(user):
            yield from ((reader, is_held and user.target in LOWERINGS) for reader, is_held in uses_of(user))
        else:
            yield user, True


def is_lowered(node: Node, symbols: Set[Symbol]) -> bool:
    """Whether a kernel can compute it, if it is told the values of `symbols`."""
    if (lowering := LOWERINGS.get(node.target)) is None or is_alias(node):
        return False
    arguments: Any = map_arg((node.args, node.kwargs), example)
    results, operands = tensors_in(example(node)), tensors_in(arguments)
    tensors = [*results, *operands]
    bases = [example(base_of(each)) for each in node.all_input_nodes if isinstance(example(each), torch.Tensor)]
    return (
        bool(results)
        and all(map(_is_plain, tensors))
        and all(each.device == results[0].device for each in tensors)
        and not any(isinstance(each, complex | torch.SymFloat | torch.SymBool) for each in tree_leaves(arguments))
        and symbols_in([results, arguments, bases]) <= symbols
        and not is_empty(node)
        and not any(map(_is_broadcast, results))
        and (lowering.accepts is None or lowering.accepts(results[0], *arguments[0], **arguments[1]))
    )


def is_empty(node: Node) -> bool:
    results = tensors_in(example(node))
    return bool(results) and all(is_certain(result.numel() == 0) for result in results)


def is_fallback(node: Node) -> bool:
    """Whether torch, if it ran this node, would do a kernel's work."""
    if node.op != "call_function" or is_item(node) or is_alias(node) or is_empty(node):
        return False
    tensors = tensors_in([example(each) for each in (node, *node.all_input_nodes)])
    # Dynamo keeps a Python float that may change in such a tensor.
    is_number = any(each.dtype is torch.float64 for each in tensors) and all(each.dim() == 0 for each in tensors)
    packet = getattr(node.target, "overloadpacket", None)
    return bool(tensors) and not (is_number or packet in _BOOKKEEPING or node.meta.get(HOLDS_NUMBER))


def _is_strided(tensor: torch.Tensor) -> bool:
    return tensor.layout is torch.strided and not tensor.is_nested and not tensor.is_quantized


def _is_broadcast(tensor: torch.Tensor) -> bool:
    return any(
        size_of(stride) == 0 and size_of(size) not in (0, 1)
        for size, stride in zip(tensor.shape, tensor.stride(), strict=True)
    ) and not is_certain(tensor.numel() == 0)


def _is_plain(tensor: torch.Tensor) -> bool:
    is_held = tensor.dtype in DATA_TYPES and tensor.dim() <= MAX_RANK and tensor.device.type in ("cpu", "npu")
    return is_held and _is_strided(tensor) and not tensor.is_neg()


def location_of(node: Node) -> Location | None:
    """The innermost line outside torch that led to it."""
    frames = reversed(_FRAME.findall(node.stack_trace or ""))
    return next((Location(file, int(line), 1) for file, line in frames if not Path(file).is_relative_to(_TORCH)), None)

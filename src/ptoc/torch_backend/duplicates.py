"""Common subexpression elimination. torch's own takes two calls of `randn_like` for one, and -0 for 0."""

from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg

from ptoc.torch_backend.aten import LOWERINGS
from ptoc.torch_backend.nodes import example, first_operand, is_alias, is_item


def merge_duplicates(graph: Graph) -> None:
    """Of the ops that are known to be pure. Each result of the graph keeps memory of its own."""
    returned = set(graph.output_node().all_input_nodes)
    for node in reversed(graph.nodes):
        if node in returned and (is_item(node) or is_alias(node)):
            returned.add(first_operand(node))
    seen: dict[tuple[Any, str], Node] = {}
    for node in list(graph.nodes):
        if node.target in LOWERINGS or is_item(node) or is_alias(node):
            first = seen.setdefault((node.target, repr(map_arg((node.args, node.kwargs), _identity))), node)
            if first is not node and node not in returned:
                node.replace_all_uses_with(first)
                graph.erase_node(node)
        elif hasattr(node.target, "_schema") and node.target._schema.is_mutable:  # type: ignore
            seen.clear()


def _identity(node: Node) -> Any:
    """Many nodes may compute one size."""
    return ("size", value) if isinstance(value := example(node), torch.SymInt) else node

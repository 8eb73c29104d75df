"""Finds where a graph gets the value of each symbolic size, and takes sizes and floats out of the kernels' way."""

from collections.abc import Callable, Sequence
from typing import Any, Final, cast

import torch
from torch._guards import detect_fake_mode
from torch.fx import Graph, Node

from ptoc.torch_backend.aten import LOWERINGS, aten
from ptoc.torch_backend.nodes import HOLDS_NUMBER, example, is_lowered, tensors_in
from ptoc.torch_backend.sizes import Formula, Symbol, evaluate, hint_of, size_of, symbols_in

_SIZE_QUERIES: Final = {aten.sym_size.int, aten.sym_stride.int, aten.sym_numel.default}


class Symbols:
    """It changes the graph. A size that depends on data has no source here, so its ops are left to torch."""

    def __init__(self, graph: Graph) -> None:
        self._graph, nodes = graph, list(graph.nodes)
        self.sources: dict[Symbol, Node] = {}
        self.hints: dict[str, int] = {}
        inputs = [node for node in nodes if node.op == "placeholder"]
        with graph.inserting_before(nodes[len(inputs)]):
            for node in sorted(inputs, key=lambda node: isinstance(example(node), torch.Tensor)):
                self._add_sources(node)
        for node in nodes:
            with graph.inserting_before(node):
                if node.target in _SIZE_QUERIES and symbols_in(example(node)) <= self.sources.keys():
                    self._compute_from_symbols(node)
                elif node.target in LOWERINGS:
                    self._hold_floats(node)

    def _add_sources(self, node: Node) -> None:
        value = example(node)
        if self._is_new(value):
            self._add(value, node)
        elif isinstance(value, torch.Tensor) and value.layout is torch.strided:
            for query, numbers in ((aten.sym_size.int, value.shape), (aten.sym_stride.int, value.stride())):
                for axis, number in enumerate(numbers):
                    if self._is_new(number):
                        self._add(number, self._call(query, (node, axis), number))

    def _is_new(self, number: object) -> bool:
        if not isinstance(number, torch.SymInt) or cast(Any, number).node.hint is None:
            return False
        return symbols_in(number) == {size_of(number)} and size_of(number) not in self.sources

    def _add(self, number: Any, source: Node) -> None:
        self.sources[size_of(number)], self.hints[str(size_of(number))] = source, hint_of(number)

    def _call(self, function: Callable[..., Any], arguments: Sequence[Any], value: object) -> Node:
        node = self._graph.call_function(function, tuple(arguments))
        node.meta["val"] = value
        return node

    def _compute_from_symbols(self, query: Node) -> None:
        """The tensor that it asks about may never exist."""
        value = example(query)
        text, symbols = repr(Formula.of(size_of(value))), list(symbols_in(value))
        names = list(map(str, symbols))

        def size(*numbers: int) -> int:
            return evaluate(text, dict(zip(names, numbers, strict=True)))

        query.replace_all_uses_with(self._call(size, [self.sources[symbol] for symbol in symbols], value))
        self._graph.erase_node(query)

    def _hold_floats(self, op: Node) -> None:
        """A float that changes from call to call reaches a kernel as a tensor of f32."""
        arguments, keywords = op.args, op.kwargs
        for number in [each for each in op.all_input_nodes if _is_float_for(op, example(each))]:
            make = aten._to_copy.default if isinstance(example(number), torch.Tensor) else aten.scalar_tensor.default
            mode: Any = detect_fake_mode([example(op)])
            with mode:
                holder = self._call(make, [number], torch.empty((), dtype=torch.float32))
            holder.update_kwarg("dtype", torch.float32)
            holder.meta[HOLDS_NUMBER] = True
            op.replace_input_with(number, holder)
        if (op.args, op.kwargs) != (arguments, keywords) and not is_lowered(op, self.sources.keys()):
            op.args, op.kwargs = arguments, keywords


def _is_float_for(op: Node, value: object) -> bool:
    """Dynamo makes an f64 tensor of rank 0 of a NumPy float, and a tensor of floats beside it decides the type."""
    if not (isinstance(value, torch.Tensor) and value.dtype is torch.float64 and value.dim() == 0):
        return isinstance(value, torch.SymFloat)
    operands = tensors_in([example(each) for each in op.all_input_nodes])
    is_pointwise = torch.Tag.pointwise in cast(Any, op.target).tags
    return is_pointwise and any(each.dim() and each.is_floating_point() for each in operands)

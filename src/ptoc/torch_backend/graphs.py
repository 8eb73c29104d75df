"""Replaces each run of ops that have lowerings with one call of a segment."""

import operator
from collections.abc import Sequence, Set

from torch.fx import Graph, GraphModule, Node
from torch.fx.graph import _BoxedCodeGen  # pyright: ignore[reportPrivateUsage]

from ptoc.driver import Target
from ptoc.torch_backend.descriptions import describe
from ptoc.torch_backend.fusion import Group, fuse
from ptoc.torch_backend.nodes import (
    example,
    is_fallback,
    is_item,
    is_lowered,
    is_view,
    producer_of,
    uses_of,
)
from ptoc.torch_backend.segments import Launch, Segment
from ptoc.torch_backend.sizes import symbols_in
from ptoc.torch_backend.symbols import Symbols


class Partition:
    """The graph that torch is left to run. The nodes in `refused` stay in it, whatever they are."""

    def __init__(self, source: GraphModule, symbols: Symbols, target: Target, refused: Set[Node]) -> None:
        self._symbols, self._target = symbols, target
        self._graph, self._copies = Graph(), dict[Node, Node]()
        self.segments: list[Segment] = []
        self.groups: list[Group] = []
        self.fallbacks: list[Node] = []
        run: dict[Node, None] = {}
        for node in source.graph.nodes:
            if is_view(node) or (is_item(node) and producer_of(node) in run):
                continue
            if node not in refused and is_lowered(node, symbols.sources.keys()):
                run[node] = None
                continue
            # Any other node can go ahead of the run.
            if node.is_impure() or any(producer_of(operand) in run for operand in node.all_input_nodes):
                self._add_segment(list(run))
                run = {}
            self._copy(node)
            self.fallbacks += [node] * is_fallback(node)
        self._graph.eliminate_dead_code()
        # It empties its list of arguments, so each is freed after its last use.
        self._graph.set_codegen(_BoxedCodeGen())
        self.module = GraphModule(source, self._graph)

    @property
    def launches(self) -> list[Launch]:
        """One for each group."""
        return [launch for segment in self.segments for launch in segment.launches]

    def _copy(self, node: Node) -> Node:
        """A view is made only when torch needs it."""
        if node not in self._copies:
            self._copies[node] = self._graph.node_copy(node, self._copy)
        return self._copies[node]

    def _add_segment(self, ops: Sequence[Node]) -> None:
        if not ops:
            return
        groups, members = fuse(ops), set(ops)
        calls = list(map(describe, groups))
        buffers = list(dict.fromkeys(buffer for call in calls for buffer in call.buffers))
        inputs = [buffer for buffer in buffers if producer_of(buffer) not in members]
        stored = (result for group in groups for result in group.stored)
        outputs = [result for result in stored if any(reader not in members for reader, _ in uses_of(result))]
        needed = symbols_in([list(map(example, buffers)), [call.symbols for call in calls]])
        sources = {str(symbol): node for symbol, node in self._symbols.sources.items() if symbol in needed}
        segment = Segment(calls, inputs, outputs, list(sources), self._target)
        results = self._graph.call_function(segment.run, tuple(map(self._copy, [*inputs, *sources.values()])))
        for at, output in enumerate(outputs):
            self._copies[output] = self._graph.call_function(operator.getitem, (results, at))
        self.segments.append(segment)
        self.groups += groups

"""A group of ops as a kernel of its own, with no trace of the graph that it came from."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.fx import Node
from torch.fx.node import map_arg

from ptoc.errors import Location
from ptoc.torch_backend.aten import LOWERINGS, Kind, Result
from ptoc.torch_backend.fusion import Group
from ptoc.torch_backend.nodes import base_of, example, first_operand, is_item, location_of, producer_of, tensors_in
from ptoc.torch_backend.sizes import Formula, Size, Symbol, size_of, symbol_name, symbols_in, sympy
from ptoc.torch_backend.windows import Window


@dataclass(frozen=True)
class Value:
    """The inputs are numbered first, and then the results of each step."""

    number: int


@dataclass(frozen=True)
class Parameter:
    """An array, and the tensor of `shape` that comes of putting its axes in `order` and broadcasting them."""

    dtype: torch.dtype
    sizes: tuple[int | Formula, ...]
    strides: tuple[int | None, ...] | None
    """None if it is dense, and for a stride that is symbolic."""
    suits_chip: bool
    order: tuple[int, ...]
    shape: tuple[int | Formula, ...]


@dataclass(frozen=True)
class Step:
    op: Any
    arguments: Any
    keywords: Any
    results: tuple[Result, ...]
    location: Location | None = field(repr=False)


@dataclass(frozen=True)
class Description:
    """Two with the same `repr` are the same kernel. It takes its inputs, its outputs and then its symbols."""

    name: str
    inputs: tuple[Parameter, ...]
    outputs: tuple[Parameter, ...]
    symbols: int
    steps: tuple[Step, ...]
    stored: tuple[Value, ...]
    checked_at: tuple[Location | None, ...]
    """The lines that its errors can name."""


@dataclass(frozen=True)
class Call:
    """Where a graph calls a kernel."""

    description: Description
    buffers: tuple[Node, ...]
    windows: str
    """As a formula: the sizes, the strides and the offset in bytes of each array in its buffer."""
    symbols: tuple[Symbol, ...]
    """The graph's, for those of the kernel and then for those that only its windows have."""


def describe(group: Group) -> Call:
    return _Describer(group).call()


class _Describer:
    def __init__(self, group: Group) -> None:
        self._group, self._members = group, set(group.ops)
        self._symbols: dict[Symbol, Symbol] = {}
        self._steps: list[Step] = []
        operands = (each for op in group.ops for each in op.all_input_nodes if tensors_in(example(each)))
        self._inputs: dict[tuple[Node, Window], Value] = {}
        self._values = {
            node: self._inputs.setdefault((base_of(node), Window.of(node)), Value(len(self._inputs)))
            for node in operands
            if producer_of(node) not in self._members
        }
        self._count = len(self._inputs)

    def call(self) -> Call:
        ops, stored = self._group.ops, self._group.stored
        places = [*self._inputs, *((node, Window.of(node)) for node in stored)]
        parameters = [self._parameter(window) for _, window in places]
        for op in ops:
            self._add_step(op)
        description = Description(
            _name(ops),
            tuple(parameters[: len(self._inputs)]),
            tuple(parameters[len(self._inputs) :]),
            len(self._symbols),
            tuple(self._steps),
            tuple(map(self._operand, stored)),
            tuple(location_of(op) for op in ops if LOWERINGS[op.target].kind is Kind.CHECKED),
        )
        windows = [
            (*(tuple(map(self._formula, each)) for each in (w.layout.sizes, w.layout.strides)), self._formula(w.offset))
            for _, w in places
        ]
        return Call(description, tuple(buffer for buffer, _ in places), repr(windows), tuple(self._symbols))

    def _formula(self, size: Size) -> int | Formula:
        if isinstance(size, int):
            return size
        for symbol in sorted(symbols_in(size) - self._symbols.keys(), key=str):
            self._symbols[symbol] = sympy.Symbol(symbol_name(len(self._symbols)), **symbol.assumptions0)
        return Formula.of(size.xreplace(self._symbols))

    def _parameter(self, window: Window) -> Parameter:
        layout = window.layout
        sizes, shape = (tuple(map(self._formula, each)) for each in (layout.sizes, window.shape))
        strides = None if layout.is_dense else tuple(n if isinstance(n, int) else None for n in layout.strides)
        return Parameter(layout.dtype, sizes, strides, strides is None or window.suits_chip, window.order, shape)

    def _operand(self, node: Node) -> Any:
        if not isinstance(value := example(node), torch.Tensor):
            return self._formula(size_of(value)) if isinstance(value, torch.SymInt) else value
        if node not in self._values and is_item(node):
            index: Any = node.args[1]
            return Value(self._values[first_operand(node)].number + index)
        if node not in self._values:
            self._add_step(node)  # a view
        return self._values[node]

    def _add_step(self, node: Node) -> None:
        arguments, keywords = map_arg((node.args, node.kwargs), self._operand)
        results = tuple(
            Result([self._formula(size_of(size)) for size in each.shape], each.dtype)
            for each in tensors_in(example(node))
        )
        self._steps.append(Step(node.target, arguments, keywords, results, location_of(node)))
        self._values[node] = Value(self._count)
        self._count += len(results)


def _name(ops: Sequence[Node]) -> str:
    """After its first few ops, as in `mm_silu_mul`."""
    computing = [op for op in ops if LOWERINGS[op.target].kind is not Kind.COPY] or ops
    names = (LOWERINGS[op.target].name for op in computing)
    return "_".join(list(dict.fromkeys(names))[:4])

"""Decides which loop nest computes each node of a graph.

Stores and reductions keep their order, and neighbours of one shape share a nest unless one iteration would depend on
another. Every other value moves into the nests that use it. It stays where it is, with a buffer of its own, only if
moving it would repeat real work, carry a load past a store to the same memory, or make a nest very long.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ptoc.dialects.elements import Apply, Expr, Function
from ptoc.dialects.elements import primitives as p
from ptoc.lowering.loops.graph import Compute, Divisor, Load, Node, ReduceNode, Store, Use
from ptoc.lowering.loops.memory import AliasSet, Axes, ByteSpan, ByteSpanMap, Shape, StridedAccess, compose

_REPEATABLE_COST = 6
"""Up to this many simple instructions are cheaper to repeat than to keep in a buffer."""
_COSTLY: tuple[type[Function], ...] = (p.Div, p.Sqrt, p.Exp, p.Log, p.Sin, p.Cos, p.Pow, p.Fmod, p.Gcd)
_ACCESSES_PER_SPACE = 64
"""A nest that has this many is closed to further stores, which keeps the search for conflicts linear."""
_MEMBERS_PER_NEST = 256
"""A nest that has this many takes no more real work: LLVM's time grows with the square of a loop body's length."""


class _Touch(NamedTuple):
    """A load or a store as its nest sees it."""

    access: StridedAccess
    in_nest: StridedAccess | None
    span: ByteSpan
    is_store: bool
    covers_nest: bool


@dataclass(eq=False)
class Nest:
    """Loops over `shape`, and what each iteration evaluates, in order."""

    shape: Shape
    number: int
    members: list[tuple[Node, Axes]] = field(default_factory=list[tuple[Node, Axes]])
    kept: dict[Node, Nest] = field(default_factory=dict[Node, "Nest"])
    """The members that go to a buffer, each with the last nest that reads it."""

    @property
    def is_full(self) -> bool:
        return len(self.members) >= _MEMBERS_PER_NEST


def plan_nests(nodes: Sequence[Node], fuse: bool) -> list[Nest]:
    """The nests that evaluate `nodes`, in order. Without `fuse`, each store has its own."""
    return _Planner(nodes, fuse).plan()


class _Planner:
    """Works from the last node to the first, so that a node's users are placed before it. Nests count backwards."""

    def __init__(self, nodes: Sequence[Node], fuse: bool) -> None:
        self._nodes, self._fuse = nodes, fuse
        self._costs = _costs(nodes)
        self._spans = {node: node.access.span(node.shape) for node in nodes if isinstance(node, Load | Store)}
        self._next_store = ByteSpanMap(self._spans.values(), -1)
        self._nests: list[Nest] = []
        self._users: defaultdict[Node, dict[tuple[Nest, Axes], None]] = defaultdict(dict)
        self._loads: defaultdict[tuple[Nest, AliasSet], set[_Touch]] = defaultdict(set)
        self._stores: defaultdict[tuple[Nest, AliasSet], set[_Touch]] = defaultdict(set)

    def plan(self) -> list[Nest]:
        for node in reversed(self._nodes):
            users = list(self._users.pop(node, ()))
            if not users and not isinstance(node, Store | Divisor):
                continue
            if users and self._can_move(node, users):
                for nest, axes in users:
                    self._place(node, nest, axes)
                continue
            if not self._can_join(node, users):
                self._nests.append(Nest(node.shape, len(self._nests)))
            home = self._nests[-1]
            self._place(node, home, node.shape.axes)
            if later := [nest for nest, _ in users if nest is not home]:
                home.kept[node] = min(later, key=lambda nest: nest.number)
        for nest in self._nests:
            nest.members.reverse()
        return self._nests[::-1]

    def _can_move(self, node: Node, users: Sequence[tuple[Nest, Axes]]) -> bool:
        if isinstance(node, Load):
            return all(self._can_load_in(node, nest, axes) for nest, axes in users)
        if isinstance(node, ReduceNode):
            return False
        nest, axes = users[0]
        is_evaluated_once = len(users) == 1 and all(axis is None or axis in axes for axis in nest.shape.axes)
        return (is_evaluated_once and not nest.is_full) or self._costs[node] <= _REPEATABLE_COST

    def _can_load_in(self, load: Load, nest: Nest, axes: Axes) -> bool:
        span = self._spans[load]
        first_store = max(self._next_store[span])
        if first_store != nest.number:
            return first_store < nest.number
        touch = self._touch(load, nest, axes)
        return not any(_conflict(touch, store) for store in self._stores[nest, span.space])

    def _can_join(self, node: Node, users: Sequence[tuple[Nest, Axes]]) -> bool:
        """Whether `node` can open the earliest nest so far."""
        if not self._nests or not self._fuse or (nest := self._nests[-1]).shape != node.shape or nest.is_full:
            return False
        if any(user is nest and (isinstance(node, ReduceNode) or axes != node.shape.axes) for user, axes in users):
            return False
        if not isinstance(node, Load | Store):
            return True
        touch = self._touch(node, nest, node.shape.axes)
        others = self._stores[nest, touch.span.space]
        if touch.is_store:
            others = others | self._loads[nest, touch.span.space]
        return len(others) < _ACCESSES_PER_SPACE and not any(_conflict(touch, other) for other in others)

    def _place(self, node: Node, nest: Nest, axes: Axes) -> None:
        nest.members.append((node, axes))
        for use in node.inputs:
            if isinstance(use, Use):
                self._users[use.node][nest, compose(use.axes, axes)] = None
        if isinstance(node, Load | Store):
            touch = self._touch(node, nest, axes)
            (self._stores if touch.is_store else self._loads)[nest, touch.span.space].add(touch)
            if touch.is_store:
                self._next_store[touch.span] = nest.number

    def _touch(self, node: Load | Store, nest: Nest, axes: Axes) -> _Touch:
        in_nest = node.access.through(axes) if node.access.is_injective else None
        return _Touch(node.access, in_nest, self._spans[node], isinstance(node, Store), axes == nest.shape.axes)


def _conflict(a: _Touch, b: _Touch) -> bool:
    """Whether the two, of which one at least is a store, can meet in different iterations."""
    if not a.span.meets(b.span):
        return False
    if a.access.buffer is not b.access.buffer:
        return not (a.span.space.in_step and a.covers_nest and b.covers_nest)
    return a.in_nest is None or b.in_nest is None or _addresses(a.in_nest) != _addresses(b.in_nest)


def _addresses(access: StridedAccess) -> tuple[object, ...]:
    return access.element.bits, access.offset, access.strides, access.planes, access.period


def _costs(nodes: Sequence[Node]) -> dict[Node, int]:
    """The instructions that it takes to compute each node from loads and reductions, up to just past the limit."""
    costs: dict[Node, int] = {}
    for node in nodes:
        if isinstance(node, Compute):
            inputs = {use.node for use in node.inputs if isinstance(use, Use)}
            total = max(1, sum(map(_cost, node.primitives))) + sum(costs[source] for source in inputs)
            costs[node] = min(total, _REPEATABLE_COST + 1)
        else:
            costs[node] = 0
    return costs


def _cost(primitive: Expr) -> int:
    if not isinstance(primitive, Apply):
        return 0
    return _REPEATABLE_COST + 1 if isinstance(primitive.function, _COSTLY) else 1

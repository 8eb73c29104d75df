"""Orders the nodes of a selection into steps, each of which fills one tile."""

from dataclasses import dataclass
from typing import cast

from ptoc.dialects.elements import Apply, Cast, Constant, Expr, Operand, ordered
from ptoc.dialects.elements.primitives import Bitcast
from ptoc.dialects.elements.types import BOOL
from ptoc.dialects.pto import Access
from ptoc.lowering.ascend.legalise.selection import Selection, Spread


@dataclass(frozen=True, eq=False)
class Step:
    """A vector instruction, or a scalar loop that computes `body` from `Operand(i)` for each of `inputs`."""

    node: Apply
    inputs: tuple[Expr, ...]
    body: Expr | None = None


def stored(x: Expr) -> Expr:
    """The node whose tile holds `x`: a bitcast only renames another's."""
    while isinstance(x, Apply) and isinstance(x.function, Bitcast):
        x = x.operands[0]
    return x


def works_in_place(step: Step) -> bool:
    """Whether its result may take the tile of a source of the same size."""
    function = step.node.function
    if step.body is not None:
        return step.node.type is not BOOL
    return not (isinstance(function, Cast | Spread) or function.is_predicate)


def steps_of(selection: Selection) -> list[Step]:
    """Operands come before their users, the deepest first, so that few values wait for their use."""
    root = stored(selection.root)
    nodes = [x for x in ordered(root) if isinstance(x, Apply) and selection.extent(x) is not Access.SCALAR]
    loops = _loop_heads(selection, nodes)
    steps: dict[Expr, Step] = {}
    depths: dict[Expr, int] = {}
    for node in nodes:
        if loops.get(node, node) is node and stored(node) is node:
            step = steps[node] = _loop(node, loops) if node in loops else Step(node, node.operands)
            depths[node] = 1 + max((depths.get(stored(x), 0) for x in step.inputs), default=0)

    order: list[Step] = []
    pending = [(root, False)]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            order.append(steps[node])
        elif depths.pop(node, None) is not None:
            sources = sorted(map(stored, steps[node].inputs), key=lambda x: depths.get(x, 0))
            pending += [(node, True), *((x, False) for x in sources)]
    return order


def _loop_heads(selection: Selection, nodes: list[Apply]) -> dict[Expr, Expr]:
    """For each node on the scalar pipe, the last node of its loop: itself unless just one loop uses it."""
    heads: dict[Expr, Expr] = {}
    users: dict[Expr, set[Expr | None]] = {}
    for node in reversed(nodes):
        wanted_by = users.get(node, {None})
        if selection.needs_loop(node):
            only = next(iter(wanted_by)) if len(wanted_by) == 1 else None
            if only is not None or stored(node) is node:
                heads[node] = node if only is None else only
        for operand in node.operands:
            users.setdefault(operand, set()).add(heads.get(node))
    return heads


def _loop(head: Apply, loops: dict[Expr, Expr]) -> Step:
    inputs: dict[Expr, Expr] = {}
    rebuilt: dict[Expr, Expr] = {}

    def inside(x: Expr) -> Expr:
        if x in rebuilt or isinstance(x, Constant):
            return rebuilt.get(x, x)
        return inputs.setdefault(x, Operand(len(inputs), x.type))

    for node in ordered(head, known=_Outside(loops, head)):
        node = cast(Apply, node)
        operands = [inside(x) for x in node.operands]
        rebuilt[node] = operands[0] if isinstance(node.function, Spread) else Apply(node.function, operands)
    return Step(head, tuple(inputs), rebuilt[head])


@dataclass(frozen=True)
class _Outside:
    """The nodes that are not part of one loop."""

    loops: dict[Expr, Expr]
    head: Expr

    def __contains__(self, node: object) -> bool:
        return self.loops.get(cast(Expr, node)) is not self.head

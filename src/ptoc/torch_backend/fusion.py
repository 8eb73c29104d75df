"""Groups a run of ops into kernels.

An op joins the kernel that holds all of its readers. The rule looks only at an op's neighbours, so layers that are
alike are cut alike. A product reads its operands from memory, and takes in the ops that follow it.
Only a softmax joins the product that reads it, so that attention is one kernel.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final

from torch.fx import Node

from ptoc.torch_backend.aten import LOWERINGS, Kind
from ptoc.torch_backend.nodes import results_of, uses_of

_MOST_OPS: Final = 48
"""Beyond this, a kernel takes longer to compile and saves next to no traffic."""
_MOST_PRODUCTS: Final = 2
"""The two of a gated layer."""


@dataclass(eq=False)
class Group:
    ops: list[Node] = field(default_factory=list[Node])
    stored: list[Node] = field(default_factory=list[Node])
    """The results that something outside it reads."""


def fuse(ops: Sequence[Node]) -> list[Group]:
    """The groups, in an order in which they can run."""
    groups: list[Group] = []
    group_of: dict[Node, Group] = {}
    reads_memory: set[Node] = set()
    for op in reversed(ops):
        uses = {result: list(uses_of(result)) for result in results_of(op)}
        inner = [(reader, is_held) for found in uses.values() for reader, is_held in found if reader in group_of]
        homes, kind = {group_of[reader] for reader, _ in inner}, _kind(op)
        is_operand = kind is not Kind.SOFTMAX and any(reader in reads_memory for reader, _ in inner)
        may_join = len(homes) == 1 and all(is_held for _, is_held in inner) and (kind is Kind.COPY or not is_operand)
        if not (may_join and _has_room(group := homes.pop(), kind)):
            groups.append(group := Group())
            is_operand = False
        if kind is Kind.PRODUCT or is_operand:
            reads_memory.add(op)
        group_of[op] = group
        group.ops.insert(0, op)
        group.stored[:0] = [
            result for result, found in uses.items() if any(group_of.get(reader) is not group for reader, _ in found)
        ]
    return groups[::-1]


def _kind(op: Node) -> Kind:
    return LOWERINGS[op.target].kind


def _has_room(group: Group, kind: Kind) -> bool:
    products = sum(_kind(op) is Kind.PRODUCT for op in group.ops)
    return len(group.ops) < _MOST_OPS and (kind is not Kind.PRODUCT or products < _MOST_PRODUCTS)

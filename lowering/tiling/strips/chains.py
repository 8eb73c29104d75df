"""Finds the ops that can follow a product row by row.

Each axis of the product is followed through the ops that use it. A value is *wide* while it still has an element for
each column, and *narrow* once those are reduced. All users of a wide value have to be in the chain.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from xdsl.dialects.builtin import MemRefType
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto_tensor
from ptoc.dialects.pto_tensor import MatmulOp
from ptoc.lowering.tiling.indices import ONE, Index
from ptoc.lowering.tiling.reshapes import axis_groups
from ptoc.lowering.tiling.source import Shape, Source
from ptoc.lowering.tiling.strips.links import Link, links_of, result_shape, tensors_of


@dataclass(frozen=True)
class Merged:
    """Axes that a reshape has made one."""

    labels: Labels
    inner_extents: tuple[int, ...]
    """Of all but the first."""


Label: TypeAlias = int | Merged
"""Which axis of the product another axis follows."""
Labels: TypeAlias = tuple[Label | None, ...]


@dataclass(frozen=True)
class Member:
    result: Labels
    operands: tuple[Labels, ...]
    reduces_columns: bool
    is_wide: bool
    """Said of its result."""


@dataclass
class Chain:
    source: Source
    product: MatmulOp
    axes: frozenset[int]
    """Those of the product along which all members can be cut. The rows are always among them."""
    members: dict[Operation, Member] = field(default_factory=dict[Operation, Member])
    """In order, from the product on."""
    deferred: list[Operation] = field(default_factory=list[Operation])
    """The other ops that have to wait for a member."""

    @property
    def shape(self) -> Shape:
        return self.source.shapes[self.product.result]

    @property
    def rows(self) -> int:
        return len(self.shape) - 2

    @property
    def columns(self) -> int:
        return len(self.shape) - 1

    def member_of(self, value: SSAValue) -> Member | None:
        return self.members.get(value.owner) if isinstance(value.owner, Operation) else None

    def takes_wide(self, op: Operation) -> bool:
        return any(member and member.is_wide for member in map(self.member_of, op.operands))

    def outside_users(self, value: SSAValue) -> list[Operation]:
        users = (use.operation for use in value.uses)
        return [op for op in users if op not in self.members and not isinstance(op, pto_tensor.DimOp)]

    @property
    def exits(self) -> list[SSAValue]:
        return [result for op in self.members for result in op.results if self.outside_users(result)]


def chain_from(product: MatmulOp, source: Source) -> Chain | None:
    """None if the whole of some wide value is needed."""
    shape = source.shapes[product.result]
    axes = frozenset(axis for axis, extent in enumerate(shape) if extent != ONE)
    if not {len(shape) - 2, len(shape) - 1} <= axes:
        return None
    while len(shape) - 2 in axes:
        chain = Chain(source, product, axes)
        if not (blocked := _grow(chain)):
            return None if any(chain.members[op].is_wide for op in _makers(chain.exits)) else chain
        axes -= blocked
    return None


def operand_labels(op: Operation, links: dict[Link, Label]) -> tuple[Labels, ...]:
    return tuple(
        _placed({link.operands[n]: label for link, label in links.items()}, len(pto_tensor.shape_of(value)))
        for n, value in enumerate(tensors_of(op))
    )


def _placed(labels: dict[int | None, Label], rank: int) -> Labels:
    return tuple(map(labels.get, range(rank)))


def _makers(values: list[SSAValue]) -> Iterator[Operation]:
    return (value.owner for value in values if isinstance(value.owner, Operation))


def _leaves(labels: Labels) -> list[int | None]:
    return [leaf for label in labels for leaf in (_leaves(label.labels) if isinstance(label, Merged) else [label])]


def _followed(labels: Labels) -> list[int]:
    """The axes of the product that `labels` name."""
    return [axis for axis in _leaves(labels) if axis is not None]


def _grow(chain: Chain) -> frozenset[int]:
    """Adds the members. If some user of a wide value cannot be cut along all the axes, returns those in the way."""
    op, source = chain.product, chain.source
    links: dict[Link, Label] = {link: axis for link in links_of(op, source) if (axis := link.result) in chain.axes}
    result = _placed({axis: axis for axis in chain.axes}, len(chain.shape))
    chain.members[op] = Member(result, operand_labels(op, links), False, True)
    waiting: set[SSAValue] = set()  # the results of deferred ops, and the buffers whose accesses are put off
    while (op := op.next_op) is not None:
        used = [operand for inner in op.walk() for operand in inner.operands]
        is_free = waiting.isdisjoint(used)
        if is_free and not any(map(chain.member_of, used)):
            continue
        member, blocked = _member(op, chain) if is_free else (None, chain.axes)
        if member is not None and not blocked:
            chain.members[op] = member
        elif chain.takes_wide(op):
            return blocked
        elif op.results or isinstance(op, pto_tensor.WriteOp):
            chain.deferred.append(op)
            waiting.update(op.results)
        else:  # nothing may pass a check, a loop or a branch that waits
            break
        waiting.update(value for value in used if isinstance(value.type, MemRefType))
    return frozenset()


def _member(op: Operation, chain: Chain) -> tuple[Member | None, frozenset[int]]:
    """`op` as a member, and the axes along which it cannot be cut."""
    source, tensors, takes_wide = chain.source, tensors_of(op), chain.takes_wide(op)
    if not (all_links := list(links_of(op, source))) and not isinstance(op, pto_tensor.ReshapeOp):
        return None, chain.axes
    if isinstance(op, MatmulOp) and not takes_wide:  # it is faster on all rows at once
        return None, chain.axes
    shape = result_shape(op, source)
    given = [(n, member.result) for n, value in enumerate(tensors) if (member := chain.member_of(value))]
    links: dict[Link, Label] = {}
    for link in all_links:
        for n, labels in given:
            axis = link.operands[n]
            if axis is not None and (label := labels[axis]) is not None:
                may_be_clipped = label in (chain.rows, chain.columns)
                if may_be_clipped or link.result is None or shape[link.result] == source.shapes[tensors[n]][axis]:
                    links.setdefault(link, label)
    operands = operand_labels(op, links)
    result = _placed({link.result: label for link, label in links.items()}, len(shape))
    if isinstance(op, pto_tensor.ReshapeOp):
        operands, result = (given[0][1],), _with_merged(op, result, given[0][1], chain)
    is_reduced = [label for link, label in links.items() if link.result is None]
    reduces_columns = chain.columns in is_reduced
    kept = _followed(result) + [chain.columns] * reduces_columns
    blocked = {axis for _, labels in given for axis in _followed(labels) if kept.count(axis) != 1}
    for n, labels in given:
        blocked.update(_followed(tuple(old for old, new in zip(labels, operands[n], strict=True) if old != new)))
    is_reduction = isinstance(op, MatmulOp | pto_tensor.ReduceOp | pto_tensor.ArgReduceOp)
    is_wide = chain.columns in result or (takes_wide and not is_reduction and not _shortens(op, source))
    return Member(result, operands, reduces_columns, is_wide), frozenset(blocked)


def _shortens(op: Operation, source: Source) -> bool:
    """As `topk` does."""
    return isinstance(op, pto_tensor.SortOp) and source.shapes[op.values] != source.shapes[op.source]


def _with_merged(op: pto_tensor.ReshapeOp, result: Labels, labels: Labels, chain: Chain) -> Labels:
    """`result`, with a label for each merged axis of which an iteration has one run."""
    merged, shape = list(result), chain.source.shapes[op.source]
    for new, old in axis_groups(chain.source.shapes[op.result], shape):
        parts, extents = tuple(labels[axis] for axis in old), [shape[axis] for axis in old]
        if len(new) == 1 < len(old) and _is_one_run(parts, extents, chain):
            merged[new[0]] = Merged(parts, tuple(extent.constant or 0 for extent in extents[1:]))
    return tuple(merged)


def _is_one_run(labels: Labels, extents: list[Index], chain: Chain) -> bool:
    """Single indices of batches, then perhaps a strip, then whole axes. Constant strides keep runs provably apart."""
    leaves = _leaves(labels)
    cut = _followed(labels)
    if not cut or leaves[: len(cut)] != cut or chain.columns in cut or chain.rows in cut[:-1]:
        return False
    is_clipped = chain.rows in labels and extents[labels.index(chain.rows)] != chain.shape[chain.rows]
    return not is_clipped and all(extent.constant is not None for extent in extents[1:])

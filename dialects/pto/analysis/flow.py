"""How control flow and calls pass handles on: which may stand for one another, and which may share memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Final, NamedTuple, TypeAlias, cast

from xdsl.dialects import arith, func, scf
from xdsl.ir import Attribute, Block, Operation, OpResult, Region, SSAValue
from xdsl.utils.disjoint_set import DisjointSet

from ptoc.dialects.pto.analysis.linear import SYMBOLIC, Symbolic
from ptoc.dialects.pto.handles import HandleType, KnownAxes, Numbers, ViewAxis, ViewRef, with_rank
from ptoc.dialects.pto.queue_entries import QueueOp
from ptoc.dialects.pto.tiles import SetValidShapeOp, TileAliasOp, TileHandleOp
from ptoc.dialects.pto.types import TileType, ViewType
from ptoc.dialects.pto.views import ViewOp


class Port(NamedTuple):
    """A parameter or a result of the function with this name."""

    function: str
    position: int
    is_result: bool
    type: Attribute


Holder: TypeAlias = SSAValue | Port

_CONSTANTS: Final = cast(Numbers[None], Numbers[Symbolic](SYMBOLIC.add, SYMBOLIC.mul, lambda _: None))
"""Arithmetic in which every number that is not a constant is None."""


def ports(function: str, types: Iterable[Attribute], *, is_result: bool) -> list[Port]:
    return [Port(function, position, is_result, type) for position, type in enumerate(types)]


def routes(op: Operation) -> Iterator[tuple[Holder, Holder]]:
    """The pairs (source, target) of handles for which `op` may make the target be the source."""
    for sources, targets in _route_table(op):
        yield from (pair for pair in zip(sources, targets, strict=False) if isinstance(pair[0].type, HandleType))


def _route_table(op: Operation) -> Sequence[tuple[Sequence[Holder], Sequence[Holder]]]:
    match op:
        case arith.SelectOp():
            return [([op.lhs], op.results), ([op.rhs], op.results)]
        case scf.ForOp():
            targets = op.body.block.args[1:], op.results
            return [(sources, target) for target in targets for sources in (op.iter_args, _yielded(op.body))]
        case scf.WhileOp():
            before, after = op.before_region.block.args, op.after_region.block.args
            again, forwarded = _yielded(op.after_region), _yielded(op.before_region)[1:]
            return [(op.operands, before), (again, before), (forwarded, after), (forwarded, op.results)]
        case func.FuncOp(sym_name=name, function_type=type):
            arguments = () if op.is_declaration else op.args
            return [
                (ports(name.data, type.inputs, is_result=False), arguments),
                (_yielded(op.body), ports(name.data, type.outputs, is_result=True)),
            ]
        case func.CallOp():
            name = op.callee.string_value()
            return [
                (op.operands, ports(name, op.operand_types, is_result=False)),
                (ports(name, op.result_types, is_result=True), op.results),
            ]
        case _:
            return [(_yielded(region), op.results) for region in op.regions]


def _yielded(region: Region) -> Sequence[SSAValue]:
    block = region.last_block
    return () if block is None or block.last_op is None else block.last_op.operands


def source_of(handle: Holder) -> SSAValue | None:
    """The handle from which an op made this one."""
    op = handle.op if isinstance(handle, OpResult) else None
    return op.source if isinstance(op, ViewOp | TileAliasOp) else None


def _incoming(handle: SSAValue) -> list[SSAValue]:
    """What control flow within its function may pass to `handle`, in one step."""
    op = handle.owner.parent_op() if isinstance(handle.owner, Block) else handle.owner
    pairs = () if op is None else routes(op)
    return [source for source, target in pairs if target is handle and isinstance(source, SSAValue)]


def passed_through(handle: SSAValue) -> dict[SSAValue, bool]:
    """The values that hold a handle on its way to `handle`, and for each whether the way starts there."""
    found, pending = {handle: False}, [handle]
    while pending:
        sources = _incoming(value := pending.pop())
        found[value] = not sources
        new = dict.fromkeys((source for source in sources if source not in found), False)
        found |= new
        pending += new
    return found


def origins(handle: SSAValue) -> list[SSAValue]:
    """The handles that control flow may bring to `handle`: results of ops that make or return one, and parameters."""
    return [value for value, is_origin in passed_through(handle).items() if is_origin]


def roots(handle: SSAValue) -> list[SSAValue]:
    """The new tiles, the parameters and the results of calls into whose memory `handle` may point."""
    reached: dict[SSAValue, None] = {}
    pending = origins(handle)
    while pending:
        if (value := pending.pop()) not in reached:
            reached[value] = None
            if (source := source_of(value)) is not None:
                pending += origins(source)
    return [value for value in reached if source_of(value) is None]


class _Partition:
    """Disjoint sets, in which a holder that was never joined is alone."""

    def __init__(self, pairs: Sequence[tuple[Holder, Holder]]) -> None:
        self._members = dict.fromkeys(holder for pair in pairs for holder in pair)
        self._sets = DisjointSet(list(self._members))
        for pair in pairs:
            self._sets.union(*pair)

    def __getitem__(self, holder: Holder) -> Holder:
        """The holder that stands for the set."""
        return self._sets.find(holder) if holder in self._members else holder


class HandleFlow:
    """The handles of some functions. Holders between which one may pass form a group, and share one representation."""

    def __init__(self, *scopes: Operation) -> None:
        self.made: list[Holder] = []
        """Each handle that an op makes, and each that comes from code that is not in sight."""
        passed: list[tuple[Holder, Holder]] = []
        passed_on: set[Holder] = set()
        reshaping: list[SetValidShapeOp] = []
        for op in (op for scope in scopes for op in scope.walk(region_first=True)):
            if isinstance(op, ViewOp | TileHandleOp | QueueOp):
                self.made += op.results
            elif isinstance(op, SetValidShapeOp):
                # Until a handle is passed on, a change in its own block can be followed at compile time.
                made = op.tile.owner
                if op.tile in passed_on or not isinstance(made, TileHandleOp) or made.parent is not op.parent:
                    reshaping.append(op)
            else:
                passed += (pairs := list(routes(op)))
                passed_on.update(source for source, _ in pairs)
                self.made += _open_ports(op) if isinstance(op, func.FuncOp) else ()
        derived = [(source, handle) for handle in self.made if (source := source_of(handle)) is not None]
        self.edges = [*passed, *derived]
        """The pairs (source, target) in which the target may point into the memory of the source."""
        explained = {*self.made, *(target for _, target in passed)}
        self.made += dict.fromkeys(source for source, _ in self.edges if source not in explained)
        self.group, self.memory = _Partition(passed), _Partition(self.edges)
        self._reshaping = {self.group[op.tile]: op for op in reshaping}

    def origins(self, holder: Holder) -> list[Holder]:
        """Those of `made` that are in the holder's group."""
        return self._origins[self.group[holder]]

    def roots(self, holder: Holder) -> list[Holder]:
        """The ports and the new tiles into which the holder, or a handle that it meets, may point."""
        return self._roots[self.memory[holder]]

    def sources(self, handles: Iterable[Holder]) -> set[Holder]:
        """These handles, and every one from which they may have come."""
        before = defaultdict[Holder, list[Holder]](list)
        for source, target in self.edges:
            before[target].append(source)
        found, pending = set[Holder](), list(handles)
        while pending:
            found.add(holder := pending.pop())
            pending += before.pop(holder, ())
        return found

    def reshaped_by(self, tile: Holder) -> SetValidShapeOp | None:
        """An op that changes the tile's valid shape in a way that straight-line code does not show, if there is one."""
        return self._reshaping.get(self.group[tile])

    def is_mutable(self, tile: Holder) -> bool:
        """Whether the valid shape has to live in memory that all holders share."""
        return self.reshaped_by(tile) is not None

    def pitch(self, tile: Holder) -> int | None:
        """In elements. None if it depends on which handle arrives."""
        known = self._layouts.get(self.group[tile])
        return None if known is None else known[0].stride

    def axes(self, view: Holder) -> KnownAxes:
        """What all the views that may arrive have in common."""
        return self._layouts.get(self.group[view], ())

    @cached_property
    def _origins(self) -> dict[Holder, list[Holder]]:
        return _gathered(self.made, self.group)

    @cached_property
    def _roots(self) -> dict[Holder, list[Holder]]:
        return _gathered((handle for handle in self.made if source_of(handle) is None), self.memory)

    @cached_property
    def _layouts(self) -> dict[Holder, KnownAxes]:
        """Propagates constants to a fixed point. A tile counts as one axis, whose stride is its pitch."""
        layouts: dict[Holder, KnownAxes] = {}
        heirs = defaultdict[Holder | None, list[Holder]](list)
        for handle in self.made:
            heirs[None if (source := source_of(handle)) is None else self.group[source]].append(handle)
        pending: list[tuple[Holder, KnownAxes]] = [(handle, ()) for handle in heirs[None]]
        while pending:
            handle, given = pending.pop()
            group, layout = self.group[handle], _layout(handle, given)
            if (merged := _common(layout, layouts.get(group, layout))) != layouts.get(group):
                layouts[group] = merged
                pending += [(heir, merged) for heir in heirs[group]]
        return layouts


def _open_ports(function: func.FuncOp) -> list[Port]:
    name, type = function.sym_name.data, function.function_type
    results = ports(name, type.outputs, is_result=True) if function.is_declaration else []
    given = *ports(name, type.inputs, is_result=False), *results
    return [port for port in given if isinstance(port.type, HandleType)]


def _gathered(holders: Iterable[Holder], sets: _Partition) -> dict[Holder, list[Holder]]:
    members = defaultdict[Holder, list[Holder]](list)
    for holder in holders:
        members[sets[holder]].append(holder)
    return members


def _layout(handle: Holder, source: KnownAxes) -> KnownAxes:
    op, type = handle.op if isinstance(handle, OpResult) else None, handle.type
    if isinstance(op, ViewOp):
        return op.derive(_CONSTANTS, ViewRef(None, 0, source)).axes
    if isinstance(op, TileHandleOp):
        return (ViewAxis(None, op.derive(_CONSTANTS, 0, source[0].stride if source else 0).pitch),)
    if isinstance(type, TileType):
        return (ViewAxis(None, type.data.pitch),)
    return tuple(ViewAxis(size, None) for size in type.shape) if isinstance(type, ViewType) else ()


def _common(first: KnownAxes, second: KnownAxes) -> KnownAxes:
    pairs = zip(with_rank(first, len(second)), with_rank(second, len(first)), strict=True)
    return tuple(ViewAxis[None](*(a if a == b else None for a, b in zip(*pair, strict=True))) for pair in pairs)

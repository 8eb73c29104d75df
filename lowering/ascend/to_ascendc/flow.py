"""Follows tile handles through control flow and calls, to find what has to travel with them at run time."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from typing import Final, NamedTuple

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, BlockArgument, Operation, OpResult, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.ascendc.limits import REPEAT
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import TileType, tile_of

_VARIES: Final = 0


class Port(NamedTuple):
    """A parameter or a result of the function with this name."""

    function: str
    position: int
    is_result: bool


def ports(name: str, types: Iterable[Attribute], *, is_result: bool) -> list[tuple[Port, Attribute]]:
    return [(Port(name, position, is_result), type) for position, type in enumerate(types)]


class TileFlow:
    """Values and ports that may hold the same handle form a group, and share one representation."""

    def __init__(self, module: ModuleOp) -> None:
        self._leaders: dict[Hashable, Hashable] = {}
        self._made: list[OpResult] = []
        self._ports: list[tuple[Port, TileType]] = []
        self._changed: list[pto.SetValidShapeOp] = []
        self._compared: list[SSAValue] = []
        for op in module.walk():
            self._visit(op)
        self._pitches = self._find_pitches()
        self._mutable = {self._group(op.tile): op for op in self._changed}
        self._overread = self._find_overread()
        if self._mutable:
            self._check_lifetimes()

    def pitch(self, holder: SSAValue | Port) -> int | None:
        """None if it depends on which handle arrives: a subview keeps its parent's, whatever its type says."""
        return self._pitches.get(self._group(holder)) or None

    def is_mutable(self, holder: SSAValue | Port) -> bool:
        """Whether the valid shape has to live in variables."""
        return self._group(holder) in self._mutable

    def is_overread(self, tile: SSAValue) -> bool:
        """Whether a comparison, which reads whole repeats, may run past the tile's end."""
        return self._group(tile) in self._overread

    def _group(self, holder: Hashable) -> Hashable:
        leader = holder
        while (above := self._leaders.get(leader, leader)) != leader:
            leader = above
        while holder != leader:
            self._leaders[holder], holder = leader, self._leaders[holder]
        return leader

    def _visit(self, op: Operation) -> None:
        match op:
            case pto.AllocTileOp() | pto.TileAliasOp():
                self._made.append(op.result)
            case pto.SetValidShapeOp():
                # Until a handle is passed on, a change in its own block can be followed at compile time.
                if op.tile in self._leaders or not isinstance(op.tile, OpResult) or op.tile.op.parent is not op.parent:
                    self._changed.append(op)
            case pto.CompareOp():
                self._compared += op.reads()
            case func.FuncOp():
                name, signature = op.sym_name.data, op.function_type
                inputs, outputs = (
                    ports(name, signature.inputs, is_result=False),
                    ports(name, signature.outputs, is_result=True),
                )
                given = inputs + outputs if op.is_declaration else inputs
                self._ports += [(port, type) for port, type in given if isinstance(type, TileType)]
            case _:
                pass
        for first, *others in _joined(op):
            if isinstance(first, SSAValue) and isinstance(first.type, TileType):
                leader = self._leaders.setdefault(self._group(first), self._group(first))
                for other in others:
                    self._leaders[self._group(other)] = leader

    def _find_pitches(self) -> dict[Hashable, int]:
        pitches: dict[Hashable, int] = {}
        heirs = defaultdict[Hashable, list[SSAValue]](list)
        pending: list[tuple[Hashable, int]] = [(port, type.data.pitch) for port, type in self._ports]
        for tile in self._made:
            if isinstance(tile.op, pto.TileAliasOp) and keeps_pitch(tile.op):
                heirs[self._group(tile.op.source)].append(tile)
            else:
                pending.append((tile, tile_of(tile).pitch))
        while pending:
            holder, pitch = pending.pop()
            group = self._group(holder)
            merged = pitch if pitches.get(group, pitch) == pitch else _VARIES
            if pitches.get(group) != merged:
                pitches[group] = merged
                pending += [(heir, merged) for heir in heirs[group]]
        return pitches

    def _find_overread(self) -> set[Hashable]:
        parents = defaultdict[Hashable, list[SSAValue]](list)
        for tile in self._made:
            if isinstance(tile.op, pto.TileAliasOp):
                parents[self._group(tile)].append(tile.op.source)
        pending = [
            tile
            for tile in self._compared
            if self._group(tile) in parents or tile_of(tile).pitch * tile_of(tile).element.size % REPEAT
        ]
        found: set[Hashable] = set()
        while pending:
            if (group := self._group(pending.pop())) not in found:
                found.add(group)
                pending += parents.get(group, ())
        return found

    def _check_lifetimes(self) -> None:
        """An op's handles share one pair of variables, so an older one must not outlive the next, or the function."""
        outlived: set[tuple[Hashable, Operation | None]] = set()
        for holder in list(self._leaders):
            group = self._group(holder)
            if isinstance(holder, BlockArgument) and not isinstance(holder.block.parent_op(), func.FuncOp):
                outlived.add((group, holder.block.parent_op()))
            elif isinstance(holder, Port) and holder.is_result:
                outlived.add((group, None))
        for tile in filter(self.is_mutable, self._made):
            group, around = self._group(tile), tile.op.parent_op()
            while around is not None and (group, around) not in outlived:
                around = around.parent_op()
            if (group, around) in outlived:
                raise error_at(
                    self._mutable[group],
                    "this tile is returned, or kept from an earlier iteration of a loop, so Ascend C needs its valid"
                    " shape to be set in the block that makes it, before it is passed on",
                )


def keeps_pitch(op: pto.TileAliasOp) -> bool:
    same_size = tile_of(op.source).element.size == tile_of(op.result).element.size
    return isinstance(op, pto.SubviewOp) or (isinstance(op, pto.BitcastOp) and same_size)


def _joined(op: Operation) -> Iterator[tuple[SSAValue | Port, ...]]:
    """The holders that `op` passes a value between, starting with one that is an SSA value."""
    parent = op.parent_op()
    match op:
        case arith.SelectOp():
            yield op.lhs, op.rhs, op.result
        case scf.YieldOp() if isinstance(parent, scf.ForOp):
            yield from zip(op.operands, parent.iter_args, parent.body.block.args[1:], parent.results, strict=True)
        case scf.YieldOp() if isinstance(parent, scf.WhileOp):
            yield from zip(op.operands, parent.arguments, parent.before_region.block.args, strict=True)
        case scf.YieldOp() if parent is not None:
            yield from zip(op.operands, parent.results, strict=True)
        case scf.ConditionOp() if isinstance(parent, scf.WhileOp):
            yield from zip(op.args, parent.after_region.block.args, parent.results, strict=True)
        case func.FuncOp() if not op.is_declaration:
            yield from _with_ports(op.args, op.sym_name.data, is_result=False)
        case func.ReturnOp() if isinstance(parent, func.FuncOp):
            yield from _with_ports(op.operands, parent.sym_name.data, is_result=True)
        case func.CallOp():
            yield from _with_ports(op.operands, op.callee.string_value(), is_result=False)
            yield from _with_ports(op.results, op.callee.string_value(), is_result=True)
        case _:
            pass


def _with_ports(values: Iterable[SSAValue], name: str, *, is_result: bool) -> Iterator[tuple[SSAValue, Port]]:
    return ((value, Port(name, position, is_result)) for position, value in enumerate(values))

"""Which handles of a function may stand for one another, and which may share memory."""

from collections import defaultdict

from xdsl.dialects import func
from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.lowering.signature import derivations, is_handle, merges


class Classes:
    """Disjoint sets of values."""

    def __init__(self) -> None:
        self._parents: dict[SSAValue, SSAValue] = {}

    def join(self, a: SSAValue, b: SSAValue) -> None:
        if (first := self[a]) is not (second := self[b]):
            self._parents[second] = first

    def __getitem__(self, value: SSAValue) -> SSAValue:
        """The value that stands for the class of `value`."""
        path: list[SSAValue] = []
        while value in self._parents:
            path.append(value)
            value = self._parents[value]
        self._parents.update(dict.fromkeys(path, value))
        return value


class Aliasing:
    """Facts about the handles of one function that has no calls."""

    def __init__(self, function: func.FuncOp) -> None:
        self._handles, self.memory = Classes(), Classes()
        ops = list(function.body.walk())
        for op in ops:
            for source, target in merges(op):
                self._handles.join(source, target)
                self.memory.join(source, target)
            for source, target in derivations(op):
                self.memory.join(source, target)

        self._origins: defaultdict[SSAValue, list[SSAValue]] = defaultdict(list)
        self._roots: defaultdict[SSAValue, list[SSAValue]] = defaultdict(list)
        self._ranks: defaultdict[SSAValue, int] = defaultdict(int)
        made = (value for op in ops if isinstance(op, pto.PtoOp) for value in op.results)
        for value in filter(is_handle, (*function.args, *made)):
            self._origins[self._handles[value]].append(value)
            if not isinstance(op := value.owner, pto.PtoOp) or isinstance(op, pto.AllocTileOp):
                self._roots[self.memory[value]].append(value)
            if isinstance(value.type, pto.ViewType):
                rank = max(len(value.type.shape), len(op.sizes) if isinstance(op, pto.PartitionViewOp) else 0)
                self._ranks[self._handles[value]] = max(self._ranks[self._handles[value]], rank)

        self.allocations = [op for op in ops if isinstance(op, pto.AllocTileOp)]
        self._reshaped_afar = {
            self._handles[op.tile]
            for op in ops
            if isinstance(op, pto.SetValidShapeOp)
            and ((origin := self.sole_origin(op.tile)) is None or origin.owner.parent_block() is not op.parent_block())
        }

    def sole_origin(self, value: SSAValue) -> SSAValue | None:
        """The handle that `value` always is, however control flow went."""
        origins = self._origins[self._handles[value]]
        return origins[0] if len(origins) == 1 else None

    def roots(self, value: SSAValue) -> list[SSAValue]:
        """The parameters and allocations into which `value`, or a handle that it meets, may point."""
        return self._roots[self.memory[value]]

    def rank(self, view: SSAValue) -> int:
        """The most dimensions that a view which `view` may be is described by."""
        return self._ranks[self._handles[view]]

    def keeps_shape_in_memory(self, tile: SSAValue) -> bool:
        """Whether the valid shape of `tile` changes in ways that straight-line code does not show."""
        return self._handles[tile] in self._reshaped_afar

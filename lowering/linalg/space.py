"""The iteration space of a linalg op. Its body runs once, on whole tensors that have an axis for each loop.

Such a tensor has size 1 for a loop along which it does not vary, and may leave out leading axes of that kind.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce

from xdsl.ir import SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects import pto_tensor
from ptoc.dialects.building import Index
from ptoc.dialects.elements import FUNCTIONS
from ptoc.dialects.elements.types import I64
from ptoc.dialects.pto_tensor import Window, element_of
from ptoc.lowering.linalg.formulas import Formulas
from ptoc.lowering.linalg.memory import Memory
from ptoc.lowering.linalg.scalars import Scalars
from ptoc.lowering.linalg.tensors import Sizes, Tensors, filling_of, is_tensor, stated_shape


@dataclass(frozen=True)
class Position:
    """An integer that moves evenly with the loops."""

    start: Index = 0
    steps: Mapping[int, Index] = field(default_factory=dict[int, Index])
    """By loop."""

    def scaled(self, b: Scalars, factor: Index) -> "Position":
        steps = {loop: b.mul(step, factor) for loop, step in self.steps.items()}
        return Position(b.mul(self.start, factor), {loop: step for loop, step in steps.items() if step != 0})

    def plus(self, b: Scalars, other: "Position") -> "Position":
        steps = {n: b.add(self.steps.get(n, 0), other.steps.get(n, 0)) for n in {**self.steps, **other.steps}}
        return Position(b.add(self.start, other.start), {loop: step for loop, step in steps.items() if step != 0})


Subscript = Position | SSAValue


class Space:
    def __init__(self, b: Scalars, tensors: Tensors, formulas: Formulas, memory: Memory, loops: Sizes) -> None:
        self._b, self._t, self._f, self._memory = b, tensors, formulas, memory
        self.loops = loops
        self.pinned: dict[int, SSAValue] = {}
        """The counters of the loops that run one step at a time, and so have size 1 here."""
        self.mask: SSAValue | None = None
        """Within a branch, where it is taken."""
        self.positions: dict[SSAValue, Position] = {}

    def position(self, loop: int) -> Position:
        return Position(self.pinned[loop]) if loop in self.pinned else Position(0, {loop: 1})

    def counter(self, loop: int) -> SSAValue:
        if loop not in range(len(self.loops)):
            raise VerifyException(f"expected one of {len(self.loops)} loops, found {loop}")
        if loop in self.pinned:
            return self.pinned[loop]
        value = self.aligned(self._t.counting(self.loops[loop]), [loop])
        self.positions[value] = self.position(loop)
        return value

    def position_of(self, value: SSAValue) -> Position | None:
        return Position(self._t.index(value)) if not stated_shape(value.type) else self.positions.get(value)

    def varying(self, value: SSAValue) -> list[int]:
        """The loops along which a value varies."""
        shape = stated_shape(value.type)
        return [loop for loop, size in enumerate(shape, len(self.loops) - len(shape)) if size != 1]

    def aligned(self, value: SSAValue, loops: Sequence[int]) -> SSAValue:
        """From a tensor with an axis for each of these loops, which ascend."""
        rest = range(min(loops, default=len(self.loops)), len(self.loops))
        return self._t.reshaped(value, [self.loops[loop] if loop in loops else 1 for loop in rest])

    def spread(self, value: SSAValue, loops: Sequence[int] = ()) -> SSAValue:
        """With all axes, and at full size along these loops too."""
        t, varying = self._t, self.varying(value)
        own, full = (
            [n if loop in each else 1 for loop, n in enumerate(self.loops)] for each in (varying, [*varying, *loops])
        )
        value = t.stretched(value, own[len(own) - len(stated_shape(value.type)) :])
        return t.reshaped(value, own) if own == full and varying else t.stretched(value, full)

    def reduced(self, function: str, value: SSAValue, loops: Sequence[int]) -> SSAValue:
        value = self.spread(value, loops)
        for loop in sorted((loop for loop in loops if self.loops[loop] != 1), reverse=True):
            sizes = [1 if axis == loop else size for axis, size in enumerate(self._t.sizes(value))]
            value = self._t.sized(pto_tensor.ReduceOp(FUNCTIONS[function], value, loop, True), sizes)
        return value

    def window(self, positions: Sequence[Position]) -> tuple[Window, list[int]]:
        """What these subscripts sweep, of which no two share a loop; and the loop for each of its axes."""
        runs = sorted((loop, axis, step) for axis, each in enumerate(positions) for loop, step in each.steps.items())
        loops = [loop for loop, _, _ in runs]
        sizes, steps, along = [self.loops[n] for n in loops], [run[2] for run in runs], [run[1] for run in runs]
        return Window(tuple(each.start for each in positions), tuple(sizes), tuple(steps), tuple(along)), loops

    def picked(self, table: SSAValue, subscripts: Sequence[Subscript]) -> SSAValue:
        """An element of `table` at each point."""
        if len(subscripts) != len(extents := self._t.sizes(table)):
            raise VerifyException(f"expected {len(extents)} subscripts, found {len(subscripts)}")
        if not subscripts:
            return table
        evenly: dict[int, Position] = {}
        for axis, each in enumerate(subscripts):
            position = each if isinstance(each, Position) else self.position_of(each)
            if position is not None and self.mask is None:
                is_free = all(other.steps.keys().isdisjoint(position.steps) for other in evenly.values())
                evenly |= {axis: position} if is_free else {}
        window, loops = self.window([evenly.get(axis, Position()) for axis in range(len(extents))])
        looked_up = [axis for axis in range(len(extents)) if axis not in evenly]
        if not looked_up:
            return self.aligned(self._memory.part(table, window), loops)
        sizes, steps = (*(extents[axis] for axis in looked_up), *window.sizes), (*[1] * len(looked_up), *window.steps)
        table = self._memory.part(table, Window(window.offsets, sizes, steps, (*looked_up, *(window.along or ()))))
        indices = [self.spread(self._indices(subscripts[axis])) for axis in looked_up]
        gather = pto_tensor.GatherOp(table, [*indices, *loops]).reported(self._memory.op_name)
        return self._b.insert(gather).result

    def _indices(self, subscript: Subscript) -> SSAValue:
        f, t, b = self._f, self._t, self._b
        if isinstance(subscript, Position):
            terms = (f.call("mul", t.of(self.counter(n)), t.of(b.index(step))) for n, step in subscript.steps.items())
            subscript = reduce(lambda x, y: f.call("add", x, y), terms, t.of(b.index(subscript.start)))
        indices = self.narrowed(subscript)
        return indices if self.mask is None else f.chosen(self.mask, indices, f.literal(0, element_of(indices)))

    def narrowed(self, indices: SSAValue) -> SSAValue:
        """Producers widen every index to i64, for which a chip has few instructions."""
        cast = (indices := self._t.of(indices)).owner
        if isinstance(cast, pto_tensor.CastOp) and element_of(indices) is I64 and element_of(cast.inputs[0]).is_integer:
            return cast.inputs[0]
        return indices

    def is_empty(self) -> bool | SSAValue:
        return reduce(self._b.either, (self._b.compare("sle", size, 0) for size in self.loops), False)


def uniform(value: SSAValue) -> SSAValue:
    """An integer as a scalar, if all its elements are one. Producers broadcast their exponents and their counters."""
    scalar = filling_of(value) if is_tensor(value) else None
    return (
        scalar
        if scalar is not None and scalar.type == element_of(value).ir and not element_of(value).is_float
        else value
    )

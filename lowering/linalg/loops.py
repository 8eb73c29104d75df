"""Loops that carry values. A tensor function's loops carry none, so those are computed from the counter, or stored."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Final, NamedTuple, cast

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerType, UnrealizedConversionCastOp, i1
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects import pto_tensor
from ptoc.dialects.building import Builder, Index, constant_of, folded
from ptoc.dialects.pto_tensor import Window
from ptoc.lowering.linalg.converter import Converter, Value
from ptoc.lowering.linalg.memory import View
from ptoc.lowering.linalg.scalars import INDEX
from ptoc.lowering.linalg.tensors import element_type, filling_of
from ptoc.lowering.linalg.windows import axes_of

_OTHER_VIEW: Final = "a memref that a loop carries can change its offset, but not its buffer, sizes or strides"


class Bounds(NamedTuple):
    start: Index
    stop: Index
    step: Index = 1


@dataclass(frozen=True)
class _Integer:
    """An integer that a loop carries. `current` stands for it until the body shows how it changes."""

    first: SSAValue
    current: SSAValue


class Loop:
    """Make one, convert its body within `run`, and then call `finish`."""

    def __init__(self, c: Converter, initial: Sequence[Value]) -> None:
        self._c, self._block, self._initial = c, Block(arg_types=[INDEX]), initial
        c.b.from_loops.add(self._block.args[0])
        self._slots = [*map(self._slot, initial)]
        self._following: dict[_Integer, SSAValue] = {}

    def run(self, body: Callable[[SSAValue, Sequence[Value]], Sequence[Value]]) -> None:
        """`body` takes the counter and the values, and gives the next ones."""
        with self._c.b.region(self._block):
            current = [self._read(slot, first, lambda x: x.current) for slot, first in self._pairs()]
            following = body(self._block.args[0], current)
            if len(following) != len(current):
                raise VerifyException(f"expected the body to yield {len(current)} values, found {len(following)}")
            for (slot, first), value in zip(self._pairs(), following, strict=True):
                self._write(slot, first, value)

    def progression(self, current: SSAValue) -> tuple[SSAValue, SSAValue] | None:
        """The first value and the step of a carried integer, if it changes by the same amount each time."""
        for integer, following in self._following.items():
            if integer.current is current and (step := self._increment(following, current)) is not None:
                return integer.first, step
        return None

    def finish(self, bounds: Bounds) -> list[Value]:
        """Gives the values after the last iteration."""
        b = self._c.b
        if isinstance(bounds.step, int) and bounds.step <= 0:
            raise VerifyException("expected a positive step")
        progressions = {integer: self.progression(integer.current) for integer in self._following}
        last = {
            integer: self._stored(integer) if found is None else self._computed(integer, found[1], bounds)
            for integer, found in progressions.items()
        }
        for integer in self._following:
            cast(Operation, integer.current.owner).detach()
        self._block.add_op(scf.YieldOp())
        b.insert(scf.ForOp(b.index(bounds.start), b.index(bounds.stop), b.index(bounds.step), [], self._block))
        return [self._read(slot, first, lambda integer: last[integer]()) for slot, first in self._pairs()]

    def _pairs(self) -> list[tuple[Any, Value]]:
        return list(zip(self._slots, self._initial, strict=True))

    def _slot(self, value: Value) -> View | _Integer | list[_Integer]:
        """A tensor's buffer, an integer, or the offsets of a view."""
        if isinstance(value, View):
            return [self._integer(self._c.b.index(offset)) for offset in value.window.offsets]
        is_integer = value.type != i1 and isinstance(value.type, IndexType | IntegerType)
        return self._integer(value) if is_integer else self._c.memory.taken(value)

    def _integer(self, first: SSAValue) -> _Integer:
        self._block.add_op(op := UnrealizedConversionCastOp.get([], [first.type]))
        op.location = self._c.b.location
        self._c.b.from_loops.add(op.results[0])
        self._c.b.from_data.update([op.results[0]] if first in self._c.b.from_data else [])
        return _Integer(first, op.results[0])

    def _read(self, slot: View | _Integer | list[_Integer], first: Value, of: Callable[[_Integer], SSAValue]) -> Value:
        if isinstance(slot, list):
            view = cast(View, first)
            return replace(view, window=replace(view.window, offsets=tuple(self._c.tensors.index(of(x)) for x in slot)))
        return self._c.memory.tensor_in(slot) if isinstance(slot, View) else of(slot)

    def _write(self, slot: View | _Integer | list[_Integer], first: Value, value: Value) -> None:
        if isinstance(slot, list) or isinstance(value, View):
            if not isinstance(value, View) or _layout(value) != _layout(cast(View, first)):
                raise VerifyException(_OTHER_VIEW)
            self._following |= zip(cast(list[_Integer], slot), map(self._c.b.index, value.window.offsets), strict=True)
        elif isinstance(slot, View):
            self._c.memory.store(value, slot)
        else:
            scalar = filling_of(value)
            self._following[slot] = value if scalar is None else self._c.b.converted(scalar, slot.first.type)

    def _increment(self, value: SSAValue, current: SSAValue) -> SSAValue | None:
        """`value` - `current`, if that is the same in all iterations."""
        b, terms = self._c.b, list[tuple[type[Operation], SSAValue]]()
        while value is not current:
            if not isinstance(op := value.owner, arith.AddiOp | arith.SubiOp):
                return None
            value, term = (op.rhs, op.lhs) if isinstance(op, arith.AddiOp) and b.is_visible(op.lhs) else op.operands
            if not b.is_visible(term := self._unchanged(term)):
                return None
            terms.append((type(op), term))
        if all(constant_of(term) is not None for _, term in terms):
            numbers = (cast(int, constant_of(term)) * (1 if kind is arith.AddiOp else -1) for kind, term in terms)
            return b.constant(sum(numbers), current.type)
        total = b.constant(0, current.type)
        for kind, term in terms:
            total = b.pure(cast(Any, kind)(total, term))
        return total

    def _unchanged(self, value: SSAValue) -> SSAValue:
        """Its first value, if it is an integer that the loop only passes on."""
        return next((x.first for x, after in self._following.items() if x.current is value is after), value)

    def _computed(self, integer: _Integer, step: SSAValue, bounds: Bounds) -> Callable[[], SSAValue]:
        def after(b: Builder, trips: Index) -> SSAValue:
            if step.type == INDEX:
                return b.index(b.add(integer.first, b.mul(trips, folded(step))))
            count = b.insert(arith.IndexCastOp(b.index(trips), step.type))
            return b.insert(arith.AddiOp(integer.first, b.insert(arith.MuliOp(count, step)))).result

        def last() -> SSAValue:
            b = self._c.b
            value = after(b, b.ceil_div(b.maximum(b.sub(bounds.stop, bounds.start), 0), bounds.step))
            for dependants in (b.from_loops, b.from_data):
                dependants.update(() if dependants.isdisjoint((integer.first, step, *bounds)) else [value])
            return value

        inside = Builder.before(cast(Operation, integer.current.owner))
        trips = inside.div(inside.sub(self._block.args[0], bounds.start), bounds.step)
        self._replace(integer, after(inside, trips))
        return last

    def _stored(self, integer: _Integer) -> Callable[[], SSAValue]:
        c, type = self._c, integer.first.type
        home = c.memory.copy_of(c.tensors.of(integer.first))
        with c.b.region(self._block):
            c.memory.store(self._following[integer], home)
        b = Builder(InsertPoint.before(cast(Operation, integer.current.owner)), c.b.location)
        item = b.insert(pto_tensor.ItemOp(b.insert(pto_tensor.LoadOp(home.buffer, Window.whole(()))).result)).result
        self._replace(
            integer, item if type == INDEX else b.insert(arith.IndexCastOp(item, element_type(type).ir)).result
        )
        return lambda: c.memory.load(home)

    def _replace(self, integer: _Integer, value: SSAValue) -> None:
        integer.current.replace_all_uses_with(value)
        self._following |= {x: value for x, after in self._following.items() if after is integer.current}


def _layout(view: View) -> object:
    return view.buffer, view.sizes, view.window.steps, tuple(axes_of(view.window)), view.overflows


def counted(
    c: Converter,
    bounds: Sequence[Bounds],
    initial: Sequence[Value],
    body: Callable[[Sequence[SSAValue], Sequence[Value]], Sequence[Value]],
) -> Sequence[Value]:
    """A nest of loops. `body` takes their counters and the values, and gives the next ones."""
    if not bounds:
        return body([], initial)
    loop = Loop(c, initial)
    loop.run(lambda first, values: counted(c, bounds[1:], values, lambda rest, inner: body([first, *rest], inner)))
    return loop.finish(bounds[0])

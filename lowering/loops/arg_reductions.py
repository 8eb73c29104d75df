"""The loops that find the position of an extreme: first the extreme, and then the first element that is equal to it."""

from collections.abc import Callable
from typing import Final

from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.elements import ElementType, Expr, Function, Operand
from ptoc.dialects.elements.primitives import Maximum, Minimum, convert, eq, ne, where
from ptoc.dialects.elements.reductions import identity_of
from ptoc.dialects.elements.types import F32, I32
from ptoc.lowering.loops.lines import LineLoops, scratch, transposed
from ptoc.lowering.loops.memory import Index, Shape, StridedAccess
from ptoc.lowering.scalars import emit_expression

_STRETCH: Final = 256
"""A line is reduced in stretches of this length, and only the best of them is searched."""

_Term = Callable[[Index, Index], SSAValue]


class ArgReductionLoops(LineLoops):
    def search(self, op: pto.ArgReductionOp, shape: Shape, source: StridedAccess, target: StridedAccess) -> None:
        b, memory, function = self._b, self._memory, Maximum() if op.FINDS_LARGEST else Minimum()
        element = F32 if source.element.is_float else source.element
        if op.AXIS == 0:
            shape, source, target = Shape(*shape[::-1]), transposed(source), transposed(target)
        lines, length = (extent.value for extent in shape)

        def term(line: Index, at: Index) -> SSAValue:
            return emit_expression(b, convert(Operand(0, source.element), element), [memory.load(source, (line, at))])

        def write(line: Index, position: SSAValue) -> None:
            memory.store(emit_expression(b, convert(Operand(0, I32), target.element), [position]), target, (line, 0))

        if not self._in_order:
            self._parallel(lines, lambda line: write(line, self._first(function, element, term, line, 0, length)))
        elif op.AXIS == 0 and shape.rows.bound > 1:
            found = self._side_by_side(function, element, term, shape)
            self._parallel(lines, lambda line: write(line, memory.load(found, (line, 0))))
        else:
            with b.loop(0, lines) as line:
                start = (
                    self._best_stretch(function, element, term, line, length) if shape.columns.bound > _STRETCH else 0
                )
                write(line, self._first(function, element, term, line, start, b.minimum(length, _STRETCH)))

    def _first(
        self, function: Function, element: ElementType, term: _Term, line: Index, start: Index, count: Index
    ) -> SSAValue:
        b, x = self._b, Operand(0, element)
        extreme = self._reduced(function, element, count, lambda at: term(line, b.add(start, at)))
        matches = eq(x, Operand(1, element)) | ne(x, x) if element.is_float else eq(x, Operand(1, element))
        marked = where(matches, Operand(2, I32), I32.highest)

        def mark(at: SSAValue) -> SSAValue:
            return emit_expression(b, marked, [term(line, b.add(start, at)), extreme, self._as_integer(at, I32)])

        first = Operand(0, I32)
        position = where(eq(first, I32.highest), 0, first + Operand(1, I32))
        return emit_expression(b, position, [self._reduced(Minimum(), I32, count, mark), self._as_integer(start, I32)])

    def _best_stretch(self, function: Function, element: ElementType, term: _Term, line: Index, length: Index) -> Index:
        """Where it starts. The last one reaches back into the one before, so that all have the same length."""
        b = self._b

        def step(number: SSAValue, best: Index, best_start: Index) -> list[Index]:
            start = b.minimum(b.mul(number, _STRETCH), b.sub(length, _STRETCH))
            extreme = self._reduced(function, element, _STRETCH, lambda at: term(line, b.add(start, at)))
            wins = emit_expression(b, _beats(function, element), [extreme, b.index(best)])
            return [b.select(wins, extreme, best), b.select(wins, start, best_start)]

        count = b.select(b.compare("sgt", length, _STRETCH), b.ceil_div(length, _STRETCH), 0)
        return b.fold(0, count, [self._constant(identity_of(function, element), element), 0], step)[1]

    def _side_by_side(self, function: Function, element: ElementType, term: _Term, shape: Shape) -> StridedAccess:
        b, memory, lines = self._b, self._memory, shape.rows.value
        best, found = scratch(element, shape.rows.bound, 1, "best"), scratch(I32, shape.rows.bound, 1, "found")

        def start(line: SSAValue) -> None:
            memory.store(self._constant(identity_of(function, element), element), best, (line, 0))
            memory.store(self._constant(0, I32), found, (line, 0))

        self._parallel(lines, start)
        with b.loop(0, shape.columns.value) as at:

            def step(line: SSAValue) -> None:
                wins = emit_expression(
                    b, _beats(function, element), [x := term(line, at), memory.load(best, (line, 0))]
                )
                for new, kept in ((x, best), (self._as_integer(at, I32), found)):
                    memory.store(b.index(b.select(wins, new, memory.load(kept, (line, 0)))), kept, (line, 0))

            self._parallel(lines, step)
        return found


def _beats(function: Function, element: ElementType) -> Expr:
    """Whether the first operand takes over from the second, which came earlier. Nothing takes over from a NaN."""
    new, old = Operand(0, element), Operand(1, element)
    is_better = new > old if isinstance(function, Maximum) else new < old
    return is_better | (ne(new, new) & eq(old, old)) if element.is_float else is_better

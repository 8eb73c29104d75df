"""The ops of `linalg`."""

from collections.abc import Sequence
from typing import Any, Final, cast

from xdsl.dialects.builtin import f64
from xdsl.ir import Operation, SSAValue
from xdsl.ir.affine import AffineConstantExpr, AffineDimExpr, AffineMap
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.building import Index
from ptoc.dialects.elements.types import F32
from ptoc.dialects.pto_tensor import element_of
from ptoc.lowering.linalg import extremes
from ptoc.lowering.linalg.arithmetic import evaluated
from ptoc.lowering.linalg.converter import Converter, Rules, Value
from ptoc.lowering.linalg.loops import Bounds, counted
from ptoc.lowering.linalg.memory import View
from ptoc.lowering.linalg.memref_ops import part_of
from ptoc.lowering.linalg.nests import nest_of
from ptoc.lowering.linalg.reductions import accumulated
from ptoc.lowering.linalg.space import Position, Space, Subscript, uniform
from ptoc.lowering.linalg.tensors import Sizes, element_type, is_tensor, scalar_type
from ptoc.lowering.linalg.updates import Updates

RULES: Final = Rules()


@RULES.of("linalg.index", in_bodies=True)
def _index(c: Converter, op: Any) -> SSAValue:
    if c.space is None:
        raise VerifyException("expected this op within the body of a linalg op")
    return c.space.counter(op.dim.value.data)


@RULES.of("linalg.softmax")
def _softmax(c: Converter, op: Any) -> list[SSAValue]:
    f, axis = c.formulas, [op.dimension.value.data]
    x = c.tensors.fitted(c.tensor(op.input), sizes := c.sizes(op.output))
    if axis[0] not in range(len(sizes)) or not (element := element_of(x)).is_float:
        raise VerifyException(f"expected floats, and a dimension below {len(sizes)}")
    space, x = _space(c, sizes), f.converted(x, F32)
    powers = f.call("exp", f.call("sub", x, space.reduced("maximum", x, axis)))
    result = space.spread(f.converted(f.call("div", powers, space.reduced("add", powers, axis)), element))
    if isinstance(view := c.values[op.output], View):
        c.memory.store(result, view)
        return []
    return [result]


@RULES.of("linalg")
def _structured(c: Converter, op: Operation) -> list[SSAValue]:
    return _Structured(c, op).results()


def _space(c: Converter, loops: Sizes) -> Space:
    return Space(c.b, c.tensors, c.formulas, c.memory, loops)


class _Structured:
    """A loop that an output ignores is a reduction for it, whatever the op calls that loop."""

    def __init__(self, c: Converter, op: Operation) -> None:
        self._c, self._op, self._nest = c, op, (nest := nest_of(op))
        self._first = len(op.operands) - nest.outputs
        self._space = _space(c, self._loop_sizes())
        self._yielded = cast(Operation, nest.body.last_op).operands
        self._ignored = [
            [loop for loop, is_used in enumerate(each.used_dims_bit_vector()) if not is_used]
            for each in nest.maps[self._first :]
        ]

    def results(self) -> list[SSAValue]:
        c, outputs = self._c, self._op.operands[self._first :]
        tensors = [output for output in outputs if not isinstance(c.values[output], View)]
        if len(tensors) != len(self._op.results):
            raise VerifyException(f"expected a result for each of the {len(tensors)} tensors among the outputs")
        results = iter(self._op.results)
        needed = [n for n, x in enumerate(outputs) if isinstance(c.values[x], View) or next(results).first_use]
        with c.within(self._space):
            if (values := self._at_once(needed)) is None:
                values = self._step_by_step()
            written = [self._written(n, values.get(n)) for n in range(len(outputs))]
        return [value for value in written if value is not None]

    def _loop_sizes(self) -> list[Index]:
        found: dict[int, Index] = {}
        for operand, map in zip(self._op.operands, self._nest.maps, strict=True):
            for expr, size in zip(map.results, self._c.sizes(operand), strict=True):
                if isinstance(expr, AffineDimExpr):
                    found[expr.position] = self._c.tensors.agreed(found.get(expr.position, size), size)
        if len(found) != self._nest.loops:
            raise VerifyException("expected each loop to run along an axis of some operand")
        return [found[loop] for loop in range(self._nest.loops)]

    def _at_once(self, needed: Sequence[int]) -> dict[int, SSAValue] | None:
        """None if some reduction has no form that works on whole tensors."""
        c, space, arguments = self._c, self._space, self._nest.body.args
        reducing = {n: arguments[self._first + n] for n, loops in enumerate(self._ignored) if loops}
        if any(self._ignored[n] != self._ignored[min(reducing)] for n in reducing):
            raise VerifyException("expected all outputs that are reduced to be reduced along the same loops")
        updates = Updates(self._nest.body, {arguments[self._first + n]: self._yielded[n] for n in reducing})
        if updates.has_dependent_effects or any(
            self._yielded[n] in updates.dependent for n in needed if n not in reducing
        ):
            return None
        loops = next(filter(None, self._ignored), list[int]())
        self._bind_operands(range(self._first))
        self._bind_operands(range(self._first, len(arguments)), even_if_unused=bool(reducing))
        others = [reducing[n] for n in needed if n in reducing and updates.terms(reducing[n]) is None]
        if (search := extremes.search_for(c, updates, others)) is None and others:
            return None
        c.run(updates.independent_ops)
        values = {n: c.value(self._yielded[n]) for n in needed if n not in reducing}
        for n in needed:
            if n in reducing and (terms := updates.terms(reducing[n])) is not None:
                initial = c.tensor(reducing[n])
                if reducing[n].type == f64 and terms:
                    values[n] = c.doubles.summed(space, loops, initial, terms, c.value(terms[0].factors[0]))
                else:
                    values[n] = accumulated(c, space, loops, initial, terms)
        found = {} if search is None else search.results(c, space, loops, others)
        return values | {n: found[each] for n, each in reducing.items() if each in found}

    def _step_by_step(self) -> dict[int, SSAValue]:
        """Goes along the reduced loops in order. Each step works on whole tensors along the others."""
        c, whole, body = self._c, self._space, self._nest.body
        if not all(self._ignored):
            raise VerifyException("an output that is not reduced cannot depend on the course of a reduction")
        loops = self._ignored[0]
        space = _space(c, [1 if loop in loops else size for loop, size in enumerate(whole.loops)])
        kept = range(len(whole.loops))

        def step(counters: Sequence[SSAValue], values: Sequence[Value]) -> list[SSAValue]:
            space.pinned = dict(zip(loops, counters, strict=True))
            with c.within(space):
                self._bind_operands(range(self._first))
                c.values.update(zip(body.args[self._first :], values, strict=True))
                return [space.spread(cast(SSAValue, value), kept) for value in c.block(body, [])]

        self._bind_operands(range(self._first, len(body.args)), even_if_unused=True)
        initial = [space.spread(c.value(argument), kept) for argument in body.args[self._first :]]
        return dict(
            enumerate(cast(list[SSAValue], counted(c, [Bounds(0, whole.loops[n]) for n in loops], initial, step)))
        )

    def _bind_operands(self, positions: range, *, even_if_unused: bool = False) -> None:
        c, space = self._c, cast(Space, self._c.space)
        for at in positions:
            operand, argument = self._op.operands[at], self._nest.body.args[at]
            if argument.type != scalar_type(operand.type):
                raise VerifyException(f"expected the body to take {scalar_type(operand.type)}, found {argument.type}")
            if even_if_unused or argument.first_use is not None:
                c.values[argument] = uniform(space.picked(c.value(operand), self._subscripts(self._nest.maps[at])))

    def _subscripts(self, map: AffineMap) -> Sequence[Subscript]:
        space = cast(Space, self._c.space)
        if all(isinstance(expr, AffineDimExpr | AffineConstantExpr) for expr in map.results):
            return [
                space.position(expr.position) if isinstance(expr, AffineDimExpr) else Position(cast(Any, expr).value)
                for expr in map.results
            ]
        return evaluated(self._c, map, [space.counter(loop) for loop in range(map.num_dims)])

    def _written(self, n: int, value: SSAValue | None) -> SSAValue | None:
        """Stores an output's value, or gives the tensor that it makes."""
        c, space, output = self._c, self._space, self._op.operands[self._first + n]
        if value is None:
            return c.value(output)
        if (found := self._yielded[n].type) != (expected := scalar_type(output.type)):
            if self._op.name not in ("linalg.copy", "linalg.fill") or f64 in (found, expected):
                raise VerifyException(f"expected the body to yield {expected}, found {found}")
            value = c.formulas.converted(c.tensors.of(value), element_type(expected))  # xDSL's bodies do not convert
        subscripts = self._subscripts(self._nest.maps[self._first + n])
        positions = [each if isinstance(each, Position) else space.position_of(each) for each in subscripts]
        swept = [loop for each in positions if each is not None for loop in each.steps]
        if not all(each is not None and len(each.steps) <= 1 for each in positions) or len(set(swept)) < len(swept):
            raise VerifyException("expected a map that gives each axis of an output a loop of its own, or a constant")
        window, loops = space.window(cast(list[Position], positions))
        if loops or is_tensor(value):
            value = c.tensors.reshaped(space.spread(value, loops), window.sizes)
        if isinstance(view := c.values[output], View):
            c.memory.store(value, part_of(c, view, window))
            return None
        return c.memory.updated(self._fitted(output, self._nest.maps[self._first + n]), window, value)

    def _fitted(self, operand: SSAValue, map: AffineMap) -> SSAValue:
        """With the sizes of the loops that run along its axes."""
        pairs = zip(map.results, self._c.sizes(operand), strict=True)
        sizes = [self._space.loops[e.position] if isinstance(e, AffineDimExpr) else size for e, size in pairs]
        return self._c.tensors.fitted(self._c.value(operand), sizes)

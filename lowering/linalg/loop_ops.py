"""The loops of `scf` and `affine`."""

from collections.abc import Sequence
from functools import reduce
from typing import Any, Final, cast

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import i1
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.building import constant_of
from ptoc.dialects.extras.scf import ForallOp
from ptoc.lowering.linalg.arithmetic import evaluated
from ptoc.lowering.linalg.converter import Converter, Rules, Value
from ptoc.lowering.linalg.formulas import predicate_of
from ptoc.lowering.linalg.loops import Bounds, Loop, counted
from ptoc.lowering.linalg.memory import View
from ptoc.lowering.linalg.tensor_ops import inserted
from ptoc.lowering.linalg.tensors import filling_of

RULES: Final = Rules()

_NOT_COUNTED: Final = "ptoc can only compile a loop that counts up, in constant steps, to a bound that does not change"


def _for(c: Converter, bounds: Bounds, initial: Sequence[SSAValue], body: Block) -> Sequence[Value]:
    def step(counters: Sequence[SSAValue], values: Sequence[Value]) -> Sequence[Value]:
        results = c.block(body, [c.b.converted(counters[0], body.args[0].type), *values])
        return [*map(at_each_point, results)]

    def at_each_point(value: Value) -> Value:
        space = c.space
        return value if space is None or isinstance(value, View) else space.spread(value, range(len(space.loops)))

    return counted(c, [bounds], [at_each_point(c.values[each]) for each in initial], step)


@RULES.of("scf.for", in_bodies=True)
def _scf_for(c: Converter, op: scf.ForOp) -> Sequence[Value]:
    if "unsignedCmp" in op.attributes:
        raise VerifyException("ptoc cannot compile a loop with unsigned bounds")
    return _for(c, Bounds(c.index(op.lb), c.index(op.ub), c.index(op.step)), op.iter_args, op.body.block)


@RULES.of("affine.for", in_bodies=True)
def _affine_for(c: Converter, op: Any) -> Sequence[Value]:
    starts, stops = (
        [*map(c.tensors.index, evaluated(c, bound.data, [*map(c.value, operands)]))]
        for bound, operands in ((op.lowerBoundMap, op.lowerBoundOperands), (op.upperBoundMap, op.upperBoundOperands))
    )
    bounds = Bounds(reduce(c.b.maximum, starts), reduce(c.b.minimum, stops), op.step.value.data)
    return _for(c, bounds, op.inits, op.body.block)


@RULES.of("scf.parallel")
def _parallel(c: Converter, op: scf.ParallelOp) -> Sequence[Value]:
    def step(counters: Sequence[SSAValue], values: Sequence[Value]) -> Sequence[Value]:
        terms, end = c.block(op.body.block, counters), cast(Operation, op.body.block.last_op)
        return [c.block(each.block, pair)[0] for each, *pair in zip(end.regions, values, terms, strict=True)]

    bounds = [Bounds(*map(c.index, each)) for each in zip(op.lowerBound, op.upperBound, op.step, strict=True)]
    return counted(c, bounds, [c.values[each] for each in op.initVals], step)


@RULES.of("scf.forall")
def _forall(c: Converter, op: ForallOp) -> Sequence[Value]:
    body = op.body.block

    def step(counters: Sequence[SSAValue], values: Sequence[Value]) -> Sequence[Value]:
        c.block(body, [*counters, *values])
        shared = dict(zip(body.args[len(counters) :], values, strict=True))
        for each in cast(Operation, body.last_op).regions[0].block.ops:
            with c.at(each):
                if each.name != "tensor.parallel_insert_slice" or (target := each.operands[1]) not in shared:
                    raise VerifyException("expected a tensor.parallel_insert_slice into a shared output")
                shared[cast(Any, target)] = inserted(c, each, cast(SSAValue, shared[cast(Any, target)]))
        return [*shared.values()]

    lists = (op.static_starts, op.starts), (op.static_stops, op.stops), (op.static_steps, op.steps)
    bounds = [Bounds(*each) for each in zip(*(c.mixed(*pair) for pair in lists), strict=True)]
    return counted(c, bounds, [*map(c.value, op.outputs)], step)


@RULES.of("scf.while")
def _while(c: Converter, op: scf.WhileOp) -> Sequence[Value]:
    """JAX writes its counted loops so."""
    conditions: list[SSAValue | None] = []

    def step(_: SSAValue, values: Sequence[Value]) -> Sequence[Value]:
        condition, *passed = c.block(op.before_region.block, values)
        conditions.append(filling_of(cast(SSAValue, condition)))
        return c.block(op.after_region.block, passed)

    loop = Loop(c, [c.values[each] for each in op.arguments])
    loop.run(step)
    test = None if conditions[0] is None or conditions[0].type != i1 else conditions[0].owner
    if not isinstance(test, arith.CmpiOp) or (predicate := predicate_of(test)) not in ("slt", "sle", "sgt", "sge"):
        raise VerifyException(_NOT_COUNTED)
    counter, bound = test.operands if predicate.startswith("sl") else (test.rhs, test.lhs)
    if not c.b.is_visible(bound) and (fixed := loop.progression(bound)) is not None and constant_of(fixed[1]) == 0:
        bound = fixed[0]
    found = loop.progression(counter)
    if found is None or not c.b.is_visible(bound) or (increment := constant_of(found[1]) or 0) <= 0:
        raise VerifyException(_NOT_COUNTED)
    stop = c.b.add(c.tensors.index(bound), int(predicate.endswith("e")))
    return c.block(op.before_region.block, loop.finish(Bounds(c.tensors.index(found[0]), stop, increment)))[1:]

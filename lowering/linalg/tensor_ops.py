"""The ops of `tensor`."""

from collections.abc import Sequence
from typing import Any, Final

from xdsl.dialects import tensor
from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.building import Index
from ptoc.dialects.pto_tensor import Window
from ptoc.lowering.linalg.constants import filled
from ptoc.lowering.linalg.converter import Converter, Rules, Value
from ptoc.lowering.linalg.memory import View
from ptoc.lowering.linalg.space import Space
from ptoc.lowering.linalg.tensors import Sizes, stated_shape
from ptoc.lowering.linalg.windows import element_at, within

RULES: Final = Rules()


@RULES.of("tensor.dim", "memref.dim", in_bodies=True)
def _dim(c: Converter, op: Operation) -> SSAValue:
    sizes, axis = c.sizes(op.operands[0]), c.index(op.operands[1])
    if not isinstance(axis, int) or not 0 <= axis < len(sizes):
        raise VerifyException(f"expected a constant axis below {len(sizes)}")
    return c.b.index(sizes[axis])


@RULES.of("tensor.empty")
def _empty(c: Converter, op: Operation) -> SSAValue:
    return filled(c, 0, op.results[0].type, c.result_sizes(op, op.operands))


@RULES.of("tensor.splat")
def _splat(c: Converter, op: tensor.SplatOp) -> SSAValue:
    sizes = c.result_sizes(op, op.dynamicSizes)
    return c.tensors.stretched(c.value(op.input), sizes) if sizes else c.value(op.input)


@RULES.of("tensor.from_elements")
def _from_elements(c: Converter, op: tensor.FromElementsOp) -> SSAValue:
    t, sizes, elements = c.tensors, c.result_sizes(op, ()), [*map(c.value, op.elements)]
    if len(elements) != t.product(sizes):
        raise VerifyException(f"expected {t.product(sizes)} elements, found {len(elements)}")
    if not elements or not sizes:
        return elements[0] if elements else _empty(c, op)
    result = t.reshaped(t.joined([t.stretched(each, [1]) for each in elements], 0), sizes)
    c.elements[result] = elements
    return result


@RULES.of("tensor.cast")
def _cast(c: Converter, op: tensor.CastOp) -> SSAValue:
    if op.dest.type.name != "tensor":  # of unknown rank
        return c.value(op.source)
    return c.tensors.fitted(c.value(op.source), c.tensors.as_stated(c.sizes(op.source), op.dest.type))


def groups_of(op: Any, sizes: Sizes) -> list[list[int]]:
    """The axes of the larger rank that make up each axis of the smaller."""
    groups = [[axis.value.data for axis in group] for group in op.reassociation]
    if [axis for group in groups for axis in group] != [*range(len(sizes))] and (groups or set(sizes) - {1}):
        raise VerifyException(f"expected groups of all {len(sizes)} axes")
    return groups


def expanded_sizes(c: Converter, op: Any) -> Sizes:
    """Older versions of MLIR leave one size of each group to be worked out."""
    t, source, shape = c.tensors, c.sizes(op.src), stated_shape(op.result.type)
    is_stated = len(op.operands) > 1 or DYNAMIC_INDEX not in op.static_output_shape.get_values()
    sizes: list[Index] = [*(c.mixed(op.static_output_shape, op.operands[1:]) if is_stated else shape)]
    for size, group in zip(source, groups_of(op, sizes), strict=True):
        if len(unknown := [axis for axis in group if sizes[axis] == DYNAMIC_INDEX]) > 1:
            raise VerifyException("expected an output_shape")
        for axis in unknown:
            sizes[axis] = c.b.div(size, t.product(sizes[other] for other in group if other != axis))
        t.agreed(t.product(sizes[axis] for axis in group), size)
    return t.as_stated(sizes, op.result.type)


@RULES.of("tensor.expand_shape")
def _expand_shape(c: Converter, op: tensor.ExpandShapeOp) -> SSAValue:
    t, sizes = c.tensors, expanded_sizes(c, op)
    merged = [t.product(sizes[axis] for axis in group) for group in groups_of(op, sizes)]
    return t.reshaped(t.fitted(c.value(op.src), merged), sizes)


@RULES.of("tensor.collapse_shape")
def _collapse_shape(c: Converter, op: tensor.CollapseShapeOp) -> SSAValue:
    t, sizes = c.tensors, c.sizes(op.src)
    return t.reshaped(c.value(op.src), [t.product(sizes[axis] for axis in group) for group in groups_of(op, sizes)])


def reshaped_sizes(c: Converter, op: Operation) -> Sizes:
    t, (source, shape), type = c.tensors, op.operands, op.results[0].type
    stated = enumerate(stated_shape(type))
    sizes = [t.index(_element(c, c.value(shape), [axis])) if n == DYNAMIC_INDEX else n for axis, n in stated]
    t.agreed(t.product(sizes), t.product(c.sizes(source)))
    return sizes


@RULES.of("tensor.reshape")
def _reshape(c: Converter, op: Operation) -> SSAValue:
    return c.tensors.reshaped(c.value(op.operands[0]), reshaped_sizes(c, op))


@RULES.of("tensor.extract_slice")
def _extract_slice(c: Converter, op: tensor.ExtractSliceOp) -> SSAValue:
    window = c.window(op, op.source, op.result)
    if (view := c.destinations.get(op.source)) is not None:
        c.destinations[op.result] = View(view.buffer, within(c.b, view.window, window), view.overflows)
    return c.memory.part(c.value(op.source), window)


@RULES.of("tensor.insert_slice")
def _insert_slice(c: Converter, op: Any) -> SSAValue:
    return inserted(c, op, c.value(op.dest))


def inserted(c: Converter, op: Any, destination: SSAValue) -> SSAValue:
    window = c.window(op, op.dest, op.source)
    return c.memory.updated(destination, window, c.value(op.source))


@RULES.of("tensor.extract", in_bodies=True)
def _extract(c: Converter, op: tensor.ExtractOp) -> SSAValue:
    table = c.value(op.tensor)
    if c.space is not None:
        return c.space.picked(table, [*map(c.value, op.indices)])
    return _element(c, table, [*map(c.index, op.indices)])


def _element(c: Converter, table: SSAValue, subscripts: Sizes) -> SSAValue:
    if len(subscripts) != len(c.tensors.sizes(table)):
        raise VerifyException(f"expected {len(c.tensors.sizes(table))} subscripts, found {len(subscripts)}")
    listed = c.elements.get(table, ())
    if len(subscripts) == 1 and isinstance(subscripts[0], int) and 0 <= subscripts[0] < len(listed):
        return listed[subscripts[0]]
    return c.memory.part(table, element_at(subscripts))


@RULES.of("tensor.insert")
def _insert(c: Converter, op: tensor.InsertOp) -> SSAValue:
    return c.memory.updated(c.value(op.dest), element_at([*map(c.index, op.indices)]), c.value(op.scalar))


@RULES.of("tensor.concat")
def _concat(c: Converter, op: tensor.ConcatOp) -> SSAValue:
    if not 0 <= op.dim.value.data < len(c.sizes(op.inputs[0])):
        raise VerifyException(f"there is no axis {op.dim.value.data}")
    return c.tensors.joined([*map(c.value, op.inputs)], op.dim.value.data)


@RULES.of("tensor.generate")
def _generate(c: Converter, op: Operation) -> SSAValue:
    sizes = c.result_sizes(op, op.operands)
    return c.tensors.stretched(_generated(c, op.regions[0].block, sizes), sizes)


def _generated(c: Converter, body: Block, sizes: Sizes) -> SSAValue:
    with c.within(space := Space(c.b, c.tensors, c.formulas, c.memory, sizes)):
        results: Sequence[Value] = c.block(body, [*map(space.counter, range(len(sizes)))])
    if len(results) != 1 or isinstance(results[0], View):
        raise VerifyException("expected the body to yield one element")
    return results[0]


@RULES.of("tensor.pad")
def _pad(c: Converter, op: tensor.PadOp) -> SSAValue:
    t, result, inner = c.tensors, c.value(op.source), c.sizes(op.source)
    low, high = c.mixed(op.static_low, op.low), c.mixed(op.static_high, op.high)
    if not len(low) == len(high) == len(inner) == len(op.region.block.args) or any(
        isinstance(n, int) and n < 0 for n in (*low, *high)
    ):
        raise VerifyException(f"expected two counts, which are not negative, for each of {len(inner)} axes")
    outer = [c.b.add(c.b.add(before, size), after) for before, size, after in zip(low, inner, high, strict=True)]
    value = _generated(c, op.region.block, outer := t.as_stated(outer, op.result.type))
    if stated_shape(value.type) or not c.b.is_known_to_caller(*low, *high):
        return c.memory.updated(t.stretched(value, outer), Window(low, tuple(inner), (1,) * len(inner)), result)
    for axis in reversed(range(len(inner))):
        sides = [t.stretched(value, [*inner[:axis], count[axis], *outer[axis + 1 :]]) for count in (low, high)]
        result = t.joined([sides[0], result, sides[1]], axis)
    return t.fitted(result, outer)

"""Probes and captures in a tensor function."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import singledispatch
from typing import Final, cast

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    FloatAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    ModuleOp,
    TensorType,
    i64,
)
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects import pto_tensor as pt
from ptoc.dialects.building import Builder, Index
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import BF16
from ptoc.dialects.locations import location_of
from ptoc.dialects.printouts import PROBE
from ptoc.dialects.pto_tensor import Window, element_of, shape_of
from ptoc.dialects.pto_tensor.functions import FunctionOp
from ptoc.lowering.probes.sites import Kind, Operand, Site, Slots, iteration_numbers, slot_number
from ptoc.lowering.tiling.graph import carried_type
from ptoc.lowering.tiling.leeway import leeway_of

_FREE: Final = (pt.LoadOp, pt.SliceOp, pt.ReshapeOp, pt.TransposeOp, pt.BroadcastOp, pt.FullOp, pt.CarryOp)
"""They only show values in another way, so they are watched only if the values are computed with or stored."""


def find_sites(module: ModuleOp) -> list[Site]:
    sites = [site for op in module.walk() for site in _sites_of(op)]
    needed = {operand.value for site in sites for operand in site.operands}
    needed |= {op.operands[0] for op in module.walk() if isinstance(op, pt.WriteOp)}
    watched = {
        site.result
        for site in sites
        if site.result is not None
        and (site.result in needed or not isinstance(site.op, _FREE))
        and constant_in(site.result) is None
    }
    return [
        replace(site, is_inside_call=_stays_inside(site.op, watched)) if is_shown else replace(site, result=None)
        for site in sites
        if (is_shown := site.result in watched) or site.numbers
    ]


def constant_in(value: SSAValue) -> float | None:
    """The one number in a tensor that needs no probe."""
    if isinstance(op := value.owner, pt.FullOp) and isinstance(literal := op.value.owner, arith.ConstantOp):
        return None if shape_of(value) else cast("IntegerAttr | FloatAttr", literal.value).value.data
    return None


def _stays_inside(op: Operation, watched: set[SSAValue]) -> bool:
    users = [use.operation for result in op.results for use in result.uses]
    return (
        bool(users)
        and location_of(op) is not None
        and all(
            bool(user.results)
            and location_of(user) == location_of(op)
            and (user.results[0] in watched or _stays_inside(user, watched))
            for user in users
        )
    )


def _name(op: Operation) -> str:
    return op.name.removeprefix("pto_tensor.")


@singledispatch
def _sites_of(op: Operation) -> Iterator[Site]:
    numbers = tuple(x for x in op.operands if isinstance(x.type, IndexType)) if isinstance(op, pt.WindowOp) else ()
    for result in op.results:
        if isinstance(result.type, TensorType):
            yield Site(op, _name(op), Kind.MOVE, result, numbers=numbers)


@_sites_of.register
def _elementwise(op: pt.ElementwiseOp) -> Iterator[Site]:
    leeway = leeway_of(op) if isinstance(op, FunctionOp) else None
    yield Site(op, _name(op), Kind.MAP, op.result, tuple(map(Operand, op.inputs)), op.function, leeway)


@_sites_of.register
def _along_lines(op: pt.ReduceOp | pt.ScanOp) -> Iterator[Site]:
    kind, operand = Kind.SCAN if isinstance(op, pt.ScanOp) else Kind.REDUCTION, Operand(op.source, (op.axis,))
    yield Site(op, f"{_name(op)} {op.function.name}", kind, op.result, (operand,), op.function)


@_sites_of.register
def _product(op: pt.MatmulOp) -> Iterator[Site]:
    yield Site(op, _name(op), Kind.PRODUCT, op.result, (Operand(op.lhs, (-1,)), Operand(op.rhs, (-2,))))


@_sites_of.register
def _scatter(op: pt.ScatterOp) -> Iterator[Site]:
    """One that combines has its whole buffer as the result."""
    if op.function is not None and element_of(op.buffer).is_float:
        operands = Operand(op.buffer), Operand(op.value, tuple(range(len(shape_of(op.value)))))
        yield Site(op, f"{_name(op)} {op.function.name}", Kind.MAP, op.buffer, operands, before=(op.buffer,))


def add_probes(sites: Sequence[Site], ops: Mapping[Operation, Operation], copies: Mapping[SSAValue, SSAValue]) -> None:
    """Later ops read a result back from where it was shown, so that a check can change it."""
    for number, site in enumerate(sites):
        op = ops[site.op]
        b = Builder.before(op)
        numbers = [*map(b.index, iteration_numbers(b, op)), *(copies[each] for each in site.numbers)]
        _probe(b, number, [*numbers, *(copies[each] for each in site.before)], "#")
        if site.result is None:
            continue
        b.point, value = InsertPoint.after(op), copies[site.result]
        if isinstance(value.type, MemRefType):
            _probe(b, number, [value])
            continue
        uses = list(value.uses)
        shown, sizes = _widened(b, value), _sizes(b, value)
        buffer = b.insert(pt.AllocOp(element_of(shown), sizes)).result
        b.insert(pt.StoreOp(shown, buffer, Window.whole(sizes)))
        _probe(b, number, [buffer])
        loaded = b.insert(pt.LoadOp(buffer, Window.whole(sizes))).result
        again = loaded if shown is value else b.insert(pt.CarryOp(loaded)).result
        for use in uses:
            use.operation.operands[use.index] = again


def capture_of(site: Site) -> ElementType | None:
    """The type in which its result is captured, if it can be."""
    is_tensor = site.result is not None and isinstance(site.result.type, TensorType)
    return carried_type(element_of(site.result)) if site.result is not None and is_tensor else None


def capture_shape(site: Site, largest: tuple[int, ...]) -> tuple[int, ...]:
    return largest


def add_captures(
    module: ModuleOp,
    slots: Mapping[Site, Slots],
    lengths: Mapping[ElementType, int],
    ops: Mapping[Operation, Operation],
    copies: Mapping[SSAValue, SSAValue],
) -> None:
    """The function gains a parameter for each of `lengths`."""
    function = next(op for op in module.walk() if isinstance(op, func.FuncOp) and not op.is_declaration)
    block = function.body.block
    arrays = {each: block.insert_arg(MemRefType(each.ir, [n]), len(block.args)) for each, n in lengths.items()}
    function.update_function_type()
    for site, (element, start, counts, shape) in slots.items():
        assert site.result is not None
        op = ops[site.op]
        b = Builder(InsertPoint.after(op), op.location)
        value = _widened(b, copies[site.result])
        if not shape:
            value, shape = b.insert(pt.ReshapeOp(value, [1])).result, (1,)
        offset = b.add(start, b.mul(slot_number(b, [*iteration_numbers(b, op)], counts), math.prod(shape)))
        sizes = tuple(map(b.minimum, _sizes(b, value), shape))
        steps = tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))
        b.insert(pt.StoreOp(value, arrays[element], Window((offset,), sizes, steps, (0,) * len(shape))))


def _probe(b: Builder, number: int, values: Sequence[SSAValue], text: str = "") -> None:
    """With a `text`, the numbers are shown even if there are none."""
    probe = b.insert(pt.TensorPrintOp([text, *[""] * len(values)], values))
    probe.attributes[PROBE] = IntegerAttr(number, i64)


def _widened(b: Builder, value: SSAValue) -> SSAValue:
    """A bf16 is shown as the f32 that carries it, since storing it would round it."""
    return b.insert(pt.CarryOp(value)).result if element_of(value) is BF16 else value


def _sizes(b: Builder, value: SSAValue) -> list[Index]:
    return [b.insert(pt.DimOp(value, at)).result if n == DYNAMIC_INDEX else n for at, n in enumerate(shape_of(value))]

"""Reads a tensor function into a `Source`."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Final, cast

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, MemRefType, StridedLayoutAttr, TensorType
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.traits import is_side_effect_free

from ptoc.dialects import pto_tensor
from ptoc.dialects.elements import ElementType
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.program import Parameter, dynamic_axes
from ptoc.dialects.pto_tensor import element_of, shape_of
from ptoc.lowering.tiling.indexing import subscripted_shape
from ptoc.lowering.tiling.indices import Counter, Index, Symbol, greatest, least
from ptoc.lowering.tiling.items import locate_items
from ptoc.lowering.tiling.ops import tiling_of
from ptoc.lowering.tiling.source import (
    LONGEST_ROW_STRIDE,
    Check,
    GlobalBuffer,
    Print,
    ProgramPoint,
    Scope,
    Shape,
    Source,
    TensorScatter,
    TensorStore,
    dense_strides,
)

_MOST_TERMS: Final = 32
_DEEPEST_INDEX: Final = 24


def read_function(function: func.FuncOp, *, for_chip: bool = False) -> Source:
    """With `for_chip`, an array that may not lie in rows is asked to, and the runtime packs one that does not."""
    if function.function_type.outputs or len(function.body.blocks) != 1:
        raise error_at(function, "a tensor function has one block and no results: store them in a memref parameter")
    reader = _Reader(function)
    reader.read_parameters(for_chip)
    reader.read_block(function.body.block, reader.source.body)
    locate_items(reader.source, reader.items)
    return reader.source


class _Reader:
    def __init__(self, function: func.FuncOp) -> None:
        self.source = Source(function, Scope(function, 0))
        self.items: list[tuple[pto_tensor.ItemOp, Symbol, ProgramPoint]] = []
        self._position = 0
        self._contents: dict[GlobalBuffer, dict[Scope, ProgramPoint]] = {}

    def read_parameters(self, for_chip: bool) -> None:
        source, values = self.source, self.source.function.body.block.args
        next_position = len(values)

        def argument(position: int, low: float = -inf) -> Index:
            symbol = Symbol(-1 - position, low)
            source.arguments[symbol] = position
            return Index.of(symbol)

        def extents(known: Sequence[int | None], low: float) -> Shape:
            nonlocal next_position
            dynamic = {axis: argument(next_position + n, low) for n, axis in enumerate(dynamic_axes(known))}
            next_position += len(dynamic)
            return tuple(dynamic[axis] if extent is None else Index.of(extent) for axis, extent in enumerate(known))

        for position, value in enumerate(values):
            parameter = self._parameter(value, position, for_chip)
            source.parameters.append(parameter)
            if parameter.is_array:
                shape, known = extents(parameter.shape, 0), parameter.strides
                strides = dense_strides(shape) if known is None else extents(known, -inf)
                source.buffers[value] = GlobalBuffer(parameter.element_type, shape, strides, source.body, position)
            elif isinstance(value.type, IndexType):
                source.indices[value] = argument(position)

    def _parameter(self, value: SSAValue, position: int, for_chip: bool) -> Parameter:
        parameter = Parameter(value.name_hint or f"arg{position}", value.type)
        memref = cast(MemRefType, value.type)
        element = memref.element_type if parameter.is_array else value.type
        if ElementType.find(element) is None and not isinstance(value.type, IndexType):
            message = f"parameter '{parameter.name}' of a tensor function must be a number or a memref of numbers"
            raise error_at(self.source.function, f"{message}, but is {value.type}")
        if not parameter.is_array or (strides := parameter.strides) is None:
            return parameter
        if len(strides) != len(parameter.shape):
            raise error_at(self.source.function, f"parameter '{parameter.name}' needs one stride for each axis")
        if for_chip and not _are_rows(parameter.shape, strides):
            layout = StridedLayoutAttr([*[None] * (len(strides) - 1), 1])
            return replace(parameter, type=MemRefType(memref.element_type, memref.shape, layout))
        return parameter

    def read_block(self, block: Block, scope: Scope) -> None:
        for op in block.ops:
            self._position += 4
            if isinstance(op, pto_tensor.TensorOp):
                self._read_tensor_op(op, ProgramPoint(self._position, scope))
            elif isinstance(op, scf.ForOp) and not op.results and isinstance(op.lb.type, IndexType):
                self._read_loop(op, scope)
            elif isinstance(op, scf.IfOp) and not op.results:
                for region, taken_if in ((op.true_region, True), (op.false_region, False)):
                    self._read_region(region, Scope(op, self._position, scope, None, op.cond, taken_if))
            elif not isinstance(op, scf.YieldOp | func.ReturnOp):
                self._read_scalar_op(op)
        scope.end = self._position + 3

    def _read_region(self, region: Region, scope: Scope) -> None:
        for block in region.blocks:
            self.read_block(block, scope)

    def _read_loop(self, op: scf.ForOp, scope: Scope) -> None:
        start, stop, step = self.source.symbolic((op.lb, op.ub, op.step))
        if step.high <= 0:
            raise error_at(op, "the step of a loop must be positive")
        counter = Counter(self._position, greatest(stop - start, 0).ceil_div(greatest(step, 1)))
        self.source.indices[op.body.block.args[0]] = start + step * counter
        self._read_region(op.body, Scope(op, self._position, scope, counter))

    def _read_scalar_op(self, op: Operation) -> None:
        shaped = any(isinstance(value.type, TensorType | MemRefType) for value in (*op.operands, *op.results))
        if (
            shaped
            or op.regions
            or len(op.results) != 1
            or not (is_side_effect_free(op) or op.dialect_name() == "arith")
        ):
            allowed = "pto_tensor ops, scalar arithmetic, and scf.for or scf.if on index values with no results"
            raise error_at(op, f"cannot tile {op.name}: a tensor function holds only {allowed}")
        source, result = self.source, op.results[0]
        if not isinstance(result.type, IndexType):
            return
        operands = tuple(source.indices[value] for value in op.operands if value in source.indices)
        index = _symbolic(op, operands)
        depth = max((source.depths.get(value, 0) for value in op.operands), default=0)
        depth += not isinstance(op, arith.AddiOp | arith.SubiOp)
        if index is not None and index.constant is not None:
            depth = 0
        elif depth > _DEEPEST_INDEX:
            index, depth = self._opaque(result, Symbol(self._position)), 0
        elif index is None or len(index.terms) > _MOST_TERMS:
            index = self._opaque(result, _approximation(op, operands, self._position))
        source.indices[result], source.depths[result] = index, depth

    def _opaque(self, value: SSAValue, symbol: Symbol) -> Index:
        self.source.opaque[symbol] = value
        return Index.of(symbol)

    def _read_tensor_op(self, op: pto_tensor.TensorOp, place: ProgramPoint) -> None:
        source = self.source
        match op:
            case pto_tensor.DimOp():
                buffer = source.buffers.get(op.source)
                source.indices[op.result] = (source.shapes[op.source] if buffer is None else buffer.shape)[op.axis]
            case pto_tensor.RequireEqualOp():
                pass
            case pto_tensor.ItemOp():
                # A type's own limits would pass for bounds, and size a workspace.
                symbol = Symbol(place.position, -inf if element_of(op.source).lowest < 0 else 0)
                source.indices[op.result] = self._opaque(op.result, symbol)
                self.items.append((op, symbol, place))
                self._contents.clear()
            case pto_tensor.CheckOp():
                place.scope.checks.append(Check(op, place))
                self._contents.clear()  # a later load must not take the place of one that is not guarded
            case pto_tensor.TensorPrintOp():
                source.prints.append(Print(op, place, {x: source.buffers[x] for x in op.values if x in source.buffers}))
                place.scope.prints.append(source.prints[-1])
            case pto_tensor.AllocOp():
                shape = source.symbolic(op.sizes)
                source.buffers[op.result] = GlobalBuffer.dense(element_of(op.result), shape, place.scope)
            case pto_tensor.ConstantOp():
                buffer = GlobalBuffer.dense(element_of(op.result), source.symbolic(shape_of(op.result)), source.body)
                source.buffers[op.result] = replace(buffer, contents=op.contents)
            case pto_tensor.StoreOp():
                buffer = source.buffers[op.buffer]
                window = source.read_window(op, buffer.shape)
                source.windows[op] = window = replace(window, sizes=source.broadcast(op, [op.value], window.sizes))
                source.stores.append(TensorStore(op, op.value, buffer, window, place))
                self._contents.pop(buffer, None)
            case pto_tensor.ScatterOp():
                buffer = source.buffers[op.buffer]
                window = source.read_window(op, buffer.shape)
                shape = subscripted_shape(source, op, window.sizes, source.shapes[op.value])
                source.stores.append(TensorScatter(op, op.value, buffer, window, place, shape))
                self._contents.pop(buffer, None)
            case _:
                self._read_computation(op, place)

    def _read_computation(self, op: pto_tensor.TensorOp, place: ProgramPoint) -> None:
        source = self.source
        tiling = tiling_of(op, source)
        if isinstance(op, pto_tensor.LoadOp):
            place = self._contents.setdefault(source.buffers[op.source], {}).setdefault(place.scope, place)
        shape, tensors = tiling.shape(), [value for value in op.operands if value in source.shapes]
        for result in op.results:
            source.shapes[result], source.places[result] = shape, place
            source.depths[result] = 1 + max((source.depths[value] for value in tensors), default=0)
            reductions = max((source.reduction_depths[value] for value in tensors), default=0)
            source.reduction_depths[result] = reductions + tiling.IS_REDUCTION


def _are_rows(shape: Sequence[int | None], strides: Sequence[int | None]) -> bool:
    """Whether an array is sure to lie in rows of adjacent elements, each a short way past the one before."""
    reach = 1
    for size, stride in zip(reversed(shape), reversed(strides), strict=True):
        if (
            size is None
            or stride is None
            or not reach <= stride < (2 if reach == 1 and size > 1 else LONGEST_ROW_STRIDE)
        ):
            return False
        reach += max(size - 1, 0) * stride
    return True


def _symbolic(op: Operation, operands: Shape) -> Index | None:
    if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
        return Index.of(op.value.value.data)
    if len(operands) != 2:
        return None
    a, b = operands
    is_natural = a.low >= 0 and b.low > 0
    match op:
        case arith.AddiOp():
            return a + b
        case arith.SubiOp():
            return a - b
        case arith.MuliOp():
            return a * b
        case arith.MinSIOp():
            return least(a, b)
        case arith.MaxSIOp():
            return greatest(a, b)
        case arith.DivSIOp() | arith.DivUIOp() | arith.FloorDivSIOp() if is_natural:
            return a // b
        case arith.CeilDivSIOp() | arith.CeilDivUIOp() if is_natural:
            return a.ceil_div(b)
        case arith.RemSIOp() | arith.RemUIOp() if is_natural:
            return a - a // b * b
        case _:
            return None


def _approximation(op: Operation, operands: Shape, serial: int) -> Symbol:
    match op:
        case arith.SelectOp():
            return Symbol(serial, min(x.low for x in operands), max(x.high for x in operands), operands)
        case arith.DivSIOp() | arith.FloorDivSIOp() | arith.CeilDivSIOp():
            dividend, divisor = (greatest(x, -x, 1) for x in operands)
            return Symbol(serial, within=(dividend.ceil_div(divisor),))
        case arith.RemSIOp():
            return Symbol(serial, within=operands[1:] if operands[1].low > 0 else operands[:1])
        case _:
            return Symbol(serial)

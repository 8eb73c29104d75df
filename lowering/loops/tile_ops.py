"""Reads each op that touches memory as statements."""

from collections.abc import Sequence
from dataclasses import replace

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, f32, f64, i64
from xdsl.ir import Attribute, Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import folded
from ptoc.dialects.elements import Cast, Constant, ElementType, Expr, Operand
from ptoc.dialects.elements.primitives import bitcast
from ptoc.dialects.elements.types import BOOL, F32, I32, I64
from ptoc.dialects.locations import error_at
from ptoc.lowering.loops.checks import Checker
from ptoc.lowering.loops.handles import TileHandle, holds, window_access
from ptoc.lowering.loops.memory import ONE, AliasSet, Extent, Index, Shape, StridedAccess
from ptoc.lowering.loops.numbering import NumberingBuilder
from ptoc.lowering.loops.statements import Column, Reduction, Source, Statement
from ptoc.lowering.loops.tiles import TileMemory
from ptoc.lowering.loops.values import Values
from ptoc.lowering.scalars import emit_expression

SINGLE = Shape(ONE, ONE)


class StatementReader:
    """With `distinct_addresses`, no window that is stored to may hold an element twice."""

    def __init__(
        self, builder: NumberingBuilder, checker: Checker, tiles: TileMemory, values: Values, distinct_addresses: bool
    ) -> None:
        self._b, self._checker, self._tiles, self._values = builder, checker, tiles, values
        self._distinct_addresses = distinct_addresses
        self._mask_shapes: dict[AliasSet, tuple[StridedAccess, Shape, Extent]] = {}

    def reduction(self, op: pto.ReductionOp) -> list[Statement]:
        source, target = self._values.tile(op.source), self._values.tile(op.dst)
        if any(folded(extent) == 0 for extent in target.valid or target.type.valid if extent is not None):
            return []
        term, reduction = Operand(0, source.type.element), Reduction(op.function, op.axis)
        return [self._statement(op, self._shape(source, op), term, [source.access], target.access, reduction)]

    def extract(self, op: pto.TExtractOp) -> list[Statement]:
        source, target = self._values.tile(op.ins[0]), self._values.tile(op.dst)
        window = replace(source.access, offset=self._values.offset_in(source, *op.ins[1:]))
        return [self._copy(op, self._shape(target, op), window, target.access)]

    def count(self, op: pto.TCiOp) -> list[Statement]:
        target, (start, *_) = self._values.tile(op.dst), op.ins
        element = target.type.element
        carrier = F32 if element.is_float else element
        total = Cast(carrier)(Operand(0, element)) + Cast(carrier)(Operand(1, I32) * op.step)
        inputs, shape = [self._values.scalar(start), Column()], Shape(ONE, self._shape(target, op).columns)
        return [self._statement(op, shape, Cast(element)(total), inputs, target.access)]

    def transpose(self, op: pto.TTransOp) -> list[Statement]:
        source, target = self._values.tile(op.ins[0]), self._values.tile(op.dst)
        room = (Extent(size, size) for size in target.type.shape)
        shape = Shape(*map(self._shorter, self._shape(source, op)[::-1], room))
        return [self._copy(op, shape, replace(source.access, strides=source.strides[::-1]), target.access)]

    def gather_pattern(self, op: pto.TGatherPatternOp) -> list[Statement]:
        source, target = self._values.tile(op.ins[0]), self._values.tile(op.dst)
        return [self._copy(op, self._shape(target, op), self._spread(op, source.access), target.access)]

    def scatter_pattern(self, op: pto.TScatterPatternOp) -> list[Statement]:
        source, target = self._values.tile(op.ins[0]), self._values.tile(op.dst)
        copy = self._copy(op, self._shape(source, op), source.access, self._spread(op, target.access))
        return [self.clear(op, self._shape(target, op), target.access), copy]

    def _spread(self, op: pto.PatternOp, access: StridedAccess) -> StridedAccess:
        b, (down, across), step = self._b, access.strides, op.pattern.step
        offset = b.add(access.offset, b.mul(access.strides[op.axis], op.pattern.first))
        strides = (down, b.mul(across, step)) if op.axis else (b.mul(down, step), across)
        return replace(access, offset=offset, strides=strides)

    def clear(self, op: Operation, shape: Shape, target: StridedAccess) -> Statement:
        return self._statement(op, shape, Constant(0, target.element), [], target)

    def cast(self, op: Operation, shape: Shape, source: StridedAccess, target: StridedAccess) -> Statement:
        return self._statement(op, shape, Cast(target.element)(Operand(0, source.element)), [source], target)

    def valid_shape(self, tile: SSAValue, op: Operation) -> Shape:
        return self._shape(self._values.tile(tile), op)

    def write_scalar(self, op: pto.TSetValOp | pto.StoreScalarOp) -> list[Statement]:
        target = self.element_at(op.memory, op.offset)
        value = self.converted(self._values.scalar(op.value), op.value.type, target.element, op)
        return [self._statement(op, SINGLE, Operand(0, target.element), [value], target)]

    def element_at(self, memory: SSAValue, offset: SSAValue) -> StridedAccess:
        """One element, counted in storage order from a tile's start or from a pointer."""
        if isinstance(memory.type, pto.TileType):
            start = self._values.tile(memory).access
        else:
            pointer = self._values.view(memory)
            start = StridedAccess(pointer.base, pto.pointer_of(memory).element, pointer.offset, (0, 0))
        return replace(start, offset=self._b.add(start.offset, self._values.index(offset)), strides=(0, 0))

    def converted(self, value: SSAValue, type: Attribute, to: ElementType, op: Operation) -> SSAValue:
        """The scalar `value`, whose type was `type` before it became signless, as an element."""
        if value.type == to.signless:
            return value
        source = ElementType.find(type)
        if isinstance(type, IndexType):
            value, source = self._b.insert(arith.IndexCastOp(value, i64)).result, I64
        elif type == f64:
            value, source = self._b.insert(arith.TruncFOp(value, f32)).result, F32
        if source is None:
            raise error_at(op, f"unsupported scalar type {type} in '{op.name}'")
        return emit_expression(self._b, Cast(to)(Operand(0, source)), [value])

    def forget_masks(self) -> None:
        """To be called where a run ends."""
        self._mask_shapes = {}

    def _shape(self, tile: TileHandle, op: Operation) -> Shape:
        rows, columns = (
            Extent(v, bound) for v, bound in zip(self._tiles.valid_shape(tile), tile.type.shape, strict=True)
        )
        self._checker.require_shape(Shape(rows, columns), op)
        return Shape(_tightened(rows), _tightened(columns))

    def _statement(
        self,
        op: Operation,
        shape: Shape,
        expression: Expr,
        inputs: Sequence[Source],
        target: StridedAccess,
        reduction: Reduction | None = None,
    ) -> Statement:
        sources = [self._checked(x, shape, op) if isinstance(x, StridedAccess) else x for x in inputs]
        written = shape if reduction is None else shape.without(reduction.axis)
        name = f"{op.name} {op.function.name}" if isinstance(op, pto.TApplyOp) else op.name
        statement = Statement(
            name, op.location, shape, expression, sources, self._checked(target, written, op), reduction
        )
        self._mask_shapes.pop(target.buffer.space, None)
        if target.element is BOOL:
            statement.mask_bytes = self._mask_bytes(shape.columns)
            self._mask_shapes[target.buffer.space] = target, shape, statement.mask_bytes
        return statement

    def _mask_bytes(self, columns: Extent) -> Extent:
        return Extent.of(self._b.ceil_div(columns.value, 8), -(-columns.bound // 8))

    def _checked(self, access: StridedAccess, shape: Shape, op: Operation) -> StridedAccess:
        access = access.over(shape)
        self._checker.require_inside(access, shape, op)
        is_trusted = self._distinct_addresses and not access.buffer.is_private
        return access if is_trusted or _is_injective(access, shape) else replace(access, is_injective=False)

    def _copy(self, op: Operation, shape: Shape, source: StridedAccess, target: StridedAccess) -> Statement:
        return self._statement(op, shape, bitcast(Operand(0, source.element), target.element), [source], target)

    def transfer(self, op: pto.TransferOp) -> list[Statement]:
        tile = self._values.tile(op.tile)
        shape = self._shape(tile, op)
        view = self._values.view(op.window)
        if self._checker.enabled:
            self._checker.require(
                holds(self._b, view, tile.type, shape), op, "moves more rows or columns than its window has"
            )
        window = window_access(self._b, view, pto.view_of(op.window).element, tile.type, shape)
        if op.IS_LOAD:
            return [self._copy(op, shape, window, tile.access)]
        if (combine := op.combination) is None:
            return [self._copy(op, shape, tile.access, window)]
        element = tile.type.element
        total = combine(bitcast(Operand(0, window.element), element), Operand(1, element))
        return [self._statement(op, shape, bitcast(total, window.element), [window, tile.access], window)]

    def fill_pad(self, op: pto.TFillPadOp) -> list[Statement]:
        b, source, target = self._b, self._values.tile(op.ins[0]), self._values.tile(op.dst)
        rows, columns = (
            extent if extent.bound <= most else Extent.of(b.minimum(extent.value, most), most)
            for extent, most in zip(self._shape(source, op), target.type.shape, strict=True)
        )
        height, width = target.type.shape
        pad = Constant(target.type.pad_value, target.type.element)

        def fill(row: Index, column: Index, shape: Shape) -> Statement:
            start = b.add(b.mul(row, target.strides[0]), b.mul(column, target.strides[1]))
            return self._statement(op, shape, pad, [], replace(target.access, offset=b.add(target.offset, start)))

        return [
            self._copy(op, Shape(rows, columns), source.access, target.access),
            fill(0, columns.value, Shape(rows, Extent.of(b.sub(width, columns.value), width))),
            fill(rows.value, 0, Shape(Extent.of(b.sub(height, rows.value), height), Extent(width, width))),
        ]

    def elementwise(self, op: pto.ElementwiseOp) -> list[Statement]:
        operands, element = op.inputs(), op.element
        inputs = [self._input(value, access, element, op) for value, access in operands]
        destination = self._values.tile(op.dst)
        shape = self._shape(self._values.tile(op.region), op)
        if op.writes_mask and all(access is not pto.Access.ELEMENT for _, access in operands):
            shape = self._bit_shape(shape, destination.type.element.size, inputs)
        if isinstance(op, pto.TMovOp):
            shape = Shape(*map(self._shorter, shape, self._shape(self._values.tile(op.ins[0]), op)))
        target = self._mask(destination, op) if op.writes_mask else destination.access
        return [self._statement(op, shape, op.expression(), inputs, target)]

    def _shorter(self, a: Extent, b: Extent) -> Extent:
        if a.fits(b) or b.fits(a):
            return a if a.fits(b) else b
        return Extent.of(self._b.minimum(a.value, b.value), min(a.bound, b.bound))

    def _bit_shape(self, mask: Shape, element_size: int, inputs: Sequence[Source]) -> Shape:
        """The bits of a mask's valid region, less those that the latest writer of an input left unspecified."""
        size = self._b.mul(mask.columns.value, element_size)
        for source in inputs:
            if isinstance(source, StridedAccess) and source.buffer.space in self._mask_shapes:
                written, shape, mask_bytes = self._mask_shapes[source.buffer.space]
                if (written, shape.rows, mask_bytes.value) == (source, mask.rows, size):
                    return shape
        return Shape(mask.rows, Extent.of(self._b.mul(size, 8), mask.columns.bound * element_size * 8))

    def _input(self, value: SSAValue, access: pto.Access, element: ElementType, op: Operation) -> Source:
        if access is pto.Access.SCALAR:
            return self.converted(self._values.scalar(value), value.type, element, op)
        tile = self._values.tile(value)
        if access is pto.Access.MASK:
            return self._mask(tile, op)
        if access is pto.Access.ROW_BLOCK:
            return replace(tile.access, period=pto.BLOCK_BYTES // tile.type.element.size)
        down = 0 if access in (pto.Access.PER_COLUMN, pto.Access.SINGLE) else tile.strides[0]
        across = 0 if access in (pto.Access.PER_ROW, pto.Access.SINGLE) else tile.strides[1]
        return StridedAccess(tile.buffer, tile.type.element, tile.offset, (down, across))

    def _mask(self, tile: TileHandle, op: Operation) -> StridedAccess:
        size = tile.type.element.size
        if size > 1 and not tile.buffer.is_private:
            raise error_at(op, "a mask parameter needs 8-bit elements, unless its function is called in this module")
        return StridedAccess(tile.buffer, BOOL, self._b.mul(tile.offset, size), (self._b.mul(tile.strides[0], size), 1))


def _tightened(extent: Extent) -> Extent:
    """`extent` with a constant as its own bound. One that is out of range has failed its check, and is never used."""
    value = folded(extent.value)
    return Extent.of(min(max(value, 0), extent.bound) if isinstance(value, int) else value, extent.bound)


def _is_injective(access: StridedAccess, shape: Shape) -> bool:
    axes = [(stride, extent.bound) for stride, extent in zip(access.strides, shape, strict=True) if extent.bound > 1]
    known = sorted((abs(stride), bound) for stride, bound in axes if isinstance(stride, int))
    if not access.is_affine or len(known) < len(axes) or (known and known[0][0] == 0):
        return False
    return len(known) < 2 or known[0][0] * known[0][1] <= known[1][0]

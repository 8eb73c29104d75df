"""Writes planned nests as `scf` loops over `memref`s."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import cast

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import IndexType, MemRefType, StringAttr, i8, i32
from xdsl.ir import Block, Region, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects.checks import ZERO_DIVISOR_ATTRIBUTE
from ptoc.dialects.elements import Constant, ElementType, applied
from ptoc.dialects.elements.reductions import identity_of
from ptoc.dialects.elements.types import BOOL, U8
from ptoc.lowering.loops.fusion import Nest
from ptoc.lowering.loops.graph import Compute, Count, Divisor, Input, Load, Node, ReduceNode, Store, Use
from ptoc.lowering.loops.memory import ONE, Axes, Buffer, Extent, Index, StridedAccess, compose
from ptoc.lowering.loops.numbering import NumberingBuilder
from ptoc.lowering.loops.storage import Storage
from ptoc.lowering.scalars import emit_expression, emit_primitives

Point = Sequence[Index]
"""A row and a column."""


class ElementAccessor:
    """Loads and stores single elements."""

    def __init__(self, builder: NumberingBuilder, storage: Storage) -> None:
        self._b, self._storage = builder, storage

    def load(self, access: StridedAccess, point: Point) -> SSAValue:
        b, memory = self._b, self._storage.typed(access.buffer, access.element)
        if access.element is not BOOL:
            loaded = b.insert(memref.LoadOp.get(memory, [self._offset(access, point)])).res
            return (
                loaded
                if loaded.type == access.element.signless
                else b.insert(arith.BitcastOp(loaded, access.element.signless)).result
            )
        bit = b.index(b.mul(point[1], access.strides[1]))
        byte = b.insert(arith.ShRUIOp(bit, b.index(3))).result
        bits = self.load(replace(access, element=U8, strides=(access.strides[0], 1)), (point[0], byte))
        shift = b.insert(arith.IndexCastOp(b.insert(arith.AndIOp(bit, b.index(7))), i8))
        lowest = b.insert(arith.AndIOp(b.insert(arith.ShRUIOp(bits, shift)), b.constant(1, i8)))
        return b.insert(arith.CmpiOp(lowest, b.constant(0, i8), "ne")).result

    def store(self, value: SSAValue, access: StridedAccess, point: Point) -> None:
        b, memory = self._b, self._storage.typed(access.buffer, access.element)
        if (held := cast(MemRefType, memory.type).element_type) != value.type:
            value = b.insert(arith.BitcastOp(value, held)).result
        b.insert(memref.StoreOp.get(value, memory, [self._offset(access, point)]))

    def _offset(self, access: StridedAccess, point: Point) -> SSAValue:
        b, (row, column), (down, across) = self._b, point, access.strides
        offset = access.offset
        for count, stride in access.planes:
            offset, row, down = b.add(offset, b.mul(b.rem(row, count), down)), b.div(row, count), stride
        if access.period is not None:
            column = b.insert(arith.AndIOp(b.index(column), b.index(access.period - 1))).result
        return b.index(b.add(b.add(offset, b.mul(row, down)), b.mul(column, across)))


class NestWriter:
    """Writes the nests of one function. Buffers for kept values are reused once their last reader has run."""

    def __init__(self, builder: NumberingBuilder, memory: ElementAccessor, reduces_in_order: bool) -> None:
        self._b, self._memory, self._reduces_in_order = builder, memory, reduces_in_order
        self._kept: dict[Node, StridedAccess] = {}
        self._spare: defaultdict[tuple[ElementType, object], list[Buffer]] = defaultdict(list)
        self._read_last_by: defaultdict[Nest, list[StridedAccess]] = defaultdict(list)

    def write(self, nest: Nest) -> None:
        for node, last_reader in nest.kept.items():
            self._kept[node] = access = self._buffer_for(node)
            self._read_last_by[last_reader].append(access)
        with self._b.at(nest.members[-1][0].location):
            reductions = [node for node, _ in nest.members if isinstance(node, ReduceNode)]
            if reductions:
                self._write_reducing(nest, reductions)
            else:
                self._write_elementwise(nest)
        for access in self._read_last_by.pop(nest, ()):
            self._spare[access.element, access.buffer.source].append(access.buffer)

    def _buffer_for(self, node: Node) -> StridedAccess:
        shape = node.shape.without(node.axis) if isinstance(node, ReduceNode) else node.shape
        element = U8 if node.element is BOOL else node.element
        pitch = max(shape.columns.bound, 1)
        size = max(shape.rows.bound, 1) * pitch * element.size
        spare = self._spare[element, size]
        return StridedAccess(spare.pop() if spare else Buffer(size, "kept"), element, 0, (pitch, 1)).over(shape)

    def _write_elementwise(self, nest: Nest) -> None:
        stores = [node.access for node, _ in nest.members if isinstance(node, Store)]
        # The innermost loop is the one that becomes vector code, so it should be the one that stores side by side.
        if stores and all(store.strides[0] == 1 and store.strides[1] != 1 for store in stores):
            self._parallel(nest.shape[::-1], lambda point: self._iteration(nest, point[::-1]))
        else:
            self._parallel(nest.shape, lambda point: self._iteration(nest, point))

    def _write_reducing(self, nest: Nest, reductions: Sequence[ReduceNode]) -> None:
        b, (rows, columns) = self._b, nest.shape
        axes = {node.axis for node in reductions}
        axis = 0 if axes == {0} and not self._reduces_in_order else 1
        along = [node for node in reductions if node.axis == axis]

        def line(outer: Point) -> Sequence[SSAValue]:
            def point(inner: Point) -> Point:
                return (*outer, *inner) if axis else (*inner, *outer)

            totals = self._parallel([nest.shape[axis]], lambda inner: self._iteration(nest, point(inner), axis), along)
            for node, total in zip(along, totals, strict=True):
                self._memory.store(total, self._kept[node], point([0]))
            return ()

        def start_columns(inner: Point) -> Sequence[SSAValue]:
            for node in reductions:
                if node.axis == 0:
                    self._memory.store(self._identity(node), self._kept[node], (0, *inner))
            return ()

        if axes == {axis}:
            self._parallel([nest.shape[1 - axis]], line)
            return
        self._parallel([columns], start_columns)
        with b.loop(0, rows.value) as index:
            line([index])

    def _parallel(
        self,
        extents: Sequence[Extent],
        body: Callable[[Point], Sequence[SSAValue]],
        reductions: Sequence[ReduceNode] = (),
    ) -> Sequence[SSAValue]:
        """Runs `body` at each point, and reduces what it returns. An extent of 1 gets no loop."""
        b, looped = self._b, [extent for extent in extents if extent != ONE]
        if not looped:
            return body([0] * len(extents))
        block = Block(arg_types=[IndexType()] * len(looped))
        indices = iter(block.args)
        with b.inside(InsertPoint.at_end(block)):
            terms = body([0 if extent == ONE else next(indices) for extent in extents])
            b.insert(scf.ReduceOp(terms, [self._combiner(node) for node in reductions]))
        lower, upper, steps = ([b.index(x) for x in xs] for xs in zip(*((0, e.value, 1) for e in looped), strict=True))
        return b.insert(scf.ParallelOp(lower, upper, steps, [block], list(map(self._identity, reductions)))).results

    def _combiner(self, node: ReduceNode) -> Region:
        block = Block(arg_types=[node.element.signless] * 2)
        with self._b.inside(InsertPoint.at_end(block)), self._b.at(node.location):
            self._b.insert(scf.ReduceReturnOp(self._combine(node, *block.args)))
        return Region(block)

    def _combine(self, node: ReduceNode, total: SSAValue, term: SSAValue) -> SSAValue:
        return emit_expression(self._b, applied(node.function, node.element), [total, term])

    def _identity(self, node: ReduceNode) -> SSAValue:
        return emit_primitives(self._b, [Constant(identity_of(node.function, node.element), node.element)], ())

    def _iteration(self, nest: Nest, point: Point, reduced_axis: int = 1) -> Sequence[SSAValue]:
        """Evaluates the members of `nest` at one point, and returns the terms of its reductions along that axis."""
        b, memory = self._b, self._memory
        values: dict[tuple[Node, Axes], SSAValue] = {}
        contents: dict[tuple[StridedAccess, Axes], SSAValue] = {}
        terms: list[SSAValue] = []

        def at(axes: Axes) -> Point:
            return [0 if axis is None else point[axis] for axis in axes]

        def operand(source: Input, axes: Axes) -> SSAValue:
            if isinstance(source, int):
                return b.constant(source, i32)
            if not isinstance(source, Use):
                return b.insert(arith.IndexCastOp(source, i32)).result if isinstance(source.type, IndexType) else source
            key = source.node, compose(source.axes, axes)
            if key not in values:
                kept = memory.load(self._kept[source.node], at(key[1]))
                is_bool = source.node.element is BOOL
                values[key] = b.insert(arith.CmpiOp(kept, b.constant(0, i8), "ne")).result if is_bool else kept
            return values[key]

        outer_location = b.location
        for node, axes in nest.members:
            b.location = node.location
            operands = [operand(source, axes) for source in node.inputs]
            match node:
                case Load():
                    if (node.access, axes) not in contents:
                        contents[node.access, axes] = memory.load(node.access, at(axes))
                    values[node, axes] = contents[node.access, axes]
                case Compute():
                    values[node, axes] = emit_primitives(b, node.primitives, operands)
                case Count():
                    values[node, axes] = operand(at(axes)[1], axes)
                case Store():
                    memory.store(operands[0], node.access, point)
                    contents = {(node.access, axes): operands[0]}
                case ReduceNode() if node.axis == reduced_axis:
                    terms.append(operands[0])
                case ReduceNode():
                    total = self._combine(node, memory.load(self._kept[node], point), operands[0])
                    memory.store(total, self._kept[node], point)
                case _:
                    self._mark_divisor(cast(Divisor, node), operands[0])
            if node in nest.kept and not isinstance(node, ReduceNode):
                value = values[node, axes]
                widened = b.insert(arith.ExtUIOp(value, i8)).result if node.element is BOOL else value
                memory.store(widened, self._kept[node], point)
        b.location = outer_location
        return terms

    def _mark_divisor(self, node: Divisor, divisor: SSAValue) -> None:
        zero = self._b.constant(0, divisor.type)
        test = arith.CmpfOp(divisor, zero, "oeq") if node.element.is_float else arith.CmpiOp(divisor, zero, "eq")
        test.attributes[ZERO_DIVISOR_ATTRIBUTE] = StringAttr(node.op_name)
        self._b.insert(test)

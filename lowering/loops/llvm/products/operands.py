"""The operands of a product, and how they are read off its loops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from xdsl.dialects import arith, memref, scf
from xdsl.dialects.builtin import DenseArrayBase, IntegerType
from xdsl.ir import Block, Operation, SSAValue

from ptoc.dialects.checks import PRODUCT_ATTRIBUTE
from ptoc.dialects.elements import ElementType
from ptoc.dialects.locations import error_at
from ptoc.llvm_text import F32, Type, Value
from ptoc.lowering.loops.llvm import arithmetic
from ptoc.lowering.loops.llvm.blocks import BlockEmitter


@dataclass(frozen=True)
class Matrix:
    """A factor's *lines* are the rows of the left one and the columns of the right one. Its other axis is the *depth*.

    The sums are a matrix whose lines are rows, and whose depth is the columns.
    """

    start: Value
    element: ElementType
    stride: Value
    """In elements, along the axis on which they do not lie side by side."""
    along_depth: bool
    """Whether each line is contiguous. Otherwise the lines lie side by side."""

    @property
    def type(self) -> Type:
        return F32 if self.element.is_float and not self.element.is_half else Type(f"i{self.element.bits}")

    def at(self, line: Value | int, depth: Value | int) -> Value:
        major, minor = (line, depth) if self.along_depth else (depth, line)
        return self.start.offset(self.stride * major, self.type).offset(minor, self.type)


@dataclass(frozen=True)
class Product:
    """sums = left @ right, or sums += that. The sums' rows have room for whole `PRODUCT_COLUMNS`."""

    left: Matrix
    right: Matrix
    sums: Matrix
    rows: Value
    columns: Value
    depth: Value
    accumulates: bool
    most_rows: int
    most_columns: int
    most_depth: int

    def store(self, totals: Sequence[Value], addresses: Sequence[Value]) -> None:
        """Puts these among the sums. An address may come twice, with the same total, so all are read first."""
        if self.accumulates:
            totals = [total + address.load(total.type) for total, address in zip(totals, addresses, strict=True)]
        for total, address in zip(totals, addresses, strict=True):
            address.store(total)

    @staticmethod
    def of(nest: scf.ParallelOp, emitter: BlockEmitter) -> Product:
        """From the loops that `lowering.loops.products` writes."""
        ops = list(nest.walk())
        loops, stores = ([op for op in ops if isinstance(op, kind)] for kind in (scf.ForOp, memref.StoreOp))
        loads = [op for loop in loops for op in loop.walk() if isinstance(op, memref.LoadOp)]
        most = nest.attributes[PRODUCT_ATTRIBUTE]
        bounds = cast("DenseArrayBase[IntegerType]", most).get_values() if isinstance(most, DenseArrayBase) else ()
        if [*map(len, (nest.upperBound, loops, loads, stores, bounds))] != [2, 1, 2, 1, 3]:
            raise error_at(nest, f"these loops have the attribute {PRODUCT_ATTRIBUTE}, but are no matrix product")
        loop, reader = cast(scf.ForOp, loops[0]), _NestReader(nest, emitter)
        (row, column), step = nest.body.block.args, loop.body.block.args[0]
        left, right = reader.matrix(loads[0], row, step), reader.matrix(loads[1], column, step)
        sums = reader.matrix(cast(memref.StoreOp, stores[0]), row, column)
        rows, columns, depth = map(reader.invariant, (*nest.upperBound, loop.ub))
        accumulates = any(isinstance(start.owner, memref.LoadOp) for start in loop.iter_args)
        return Product(left, right, sums, rows, columns, depth, accumulates, *bounds)


class _NestReader:
    def __init__(self, nest: Operation, emitter: BlockEmitter) -> None:
        self._nest, self._emitter, self._code = nest, emitter, emitter.code

    def matrix(self, access: memref.LoadOp | memref.StoreOp, line: SSAValue, depth: SSAValue) -> Matrix:
        buffer = self._emitter.buffer(access.memref)
        element = ElementType.find((access.res if isinstance(access, memref.LoadOp) else access.value).type)
        offset, across, along = self._linear(access.indices[0], (line, depth))
        if element is None or 1 not in (across.known, along.known):
            raise error_at(access, "a matrix product needs operands whose rows or columns are contiguous")
        return Matrix(buffer.address([offset]), element, across if along.known == 1 else along, along.known == 1)

    def invariant(self, value: SSAValue) -> Value:
        if isinstance(value.owner, arith.ConstantOp):
            return arithmetic.constant(self._code, value.owner)
        if self._nest.is_ancestor(value.owner):
            raise error_at(self._nest, "a matrix product needs fixed sizes and strides")
        return self._emitter.value(value)

    def _linear(self, index: SSAValue, variables: Sequence[SSAValue]) -> list[Value]:
        """`index` where the variables are 0, and then what each is multiplied by."""
        code, op = self._code, index.owner
        if isinstance(op, Block) and index in variables:
            return [code.index(int(index is each)) for each in (None, *variables)]
        if isinstance(op, arith.AddiOp) and self._nest.is_ancestor(op):
            return [a + b for a, b in zip(*(self._linear(x, variables) for x in op.operands), strict=True)]
        if isinstance(op, arith.MuliOp) and self._nest.is_ancestor(op):
            return [term * self.invariant(op.rhs) for term in self._linear(op.lhs, variables)]
        return [self.invariant(index), *(code.index(0) for _ in variables)]

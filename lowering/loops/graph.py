"""A run of statements as a graph of whole-tile values, in which memory is touched only by loads and stores."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple, TypeAlias

from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import SSAValue

from ptoc.dialects.elements import Apply, Constant, ElementType, Expr, Function, Operand, ordered
from ptoc.dialects.elements.primitives import convert, where
from ptoc.dialects.elements.types import BOOL, F32, I32, U8
from ptoc.lowering.loops.memory import Axes, Buffer, Shape, StridedAccess, compose
from ptoc.lowering.loops.statements import Column, Dataflow, Reduction, Source, Statement
from ptoc.lowering.scalars import to_primitives


class Use(NamedTuple):
    node: Node
    axes: Axes


Input: TypeAlias = Use | SSAValue | int


@dataclass(eq=False, slots=True)
class Node:
    shape: Shape
    element: ElementType
    location: LocationAttr
    inputs: Sequence[Input]


@dataclass(eq=False, slots=True)
class Load(Node):
    access: StridedAccess


@dataclass(eq=False, slots=True)
class Count(Node):
    """The column of each element."""


@dataclass(eq=False, slots=True)
class Compute(Node):
    primitives: Sequence[Expr]
    """Operands first; the last is the result."""


@dataclass(eq=False, slots=True)
class ReduceNode(Node):
    """Its shape is that of its input."""

    function: Function
    axis: int


@dataclass(eq=False, slots=True)
class Store(Node):
    access: StridedAccess


@dataclass(eq=False, slots=True)
class Divisor(Node):
    """Marks its input for strict execution to compare with zero."""

    op_name: str


class GraphBuilder:
    """Turns the runs of one function into nodes, in the order in which they take effect."""

    def __init__(self, dataflow: Dataflow, strict: bool) -> None:
        self._dataflow, self._strict = dataflow, strict
        self._values: dict[Statement, Input] = {}
        self._nodes: list[Node] = []

    def build(self, statements: Sequence[Statement]) -> list[Node]:
        self._nodes = []
        for statement in statements:
            inputs = [self._input(statement, position, source) for position, source in enumerate(statement.inputs)]
            if self._strict:
                self._mark_divisors(statement, inputs)
            if statement.reduction is None:
                value = self._compute(statement, statement.shape, statement.expression, inputs)
            else:
                value = self._reduce(statement, statement.reduction, inputs)
            if statement in self._dataflow.unobserved:
                self._values[statement] = value
            elif statement.target.element is BOOL:
                self._store_mask(statement, value)
            else:
                self._store(statement, statement.written, statement.target, value)
        return self._nodes

    def _add(self, node: Node) -> Use:
        self._nodes.append(node)
        return Use(node, node.shape.axes)

    def _input(self, statement: Statement, position: int, source: Source) -> Input:
        writer, axes = self._dataflow.definitions.get((statement, position), (None, None))
        if writer is not None and axes is not None and writer in self._values:
            value = self._values[writer]
            return Use(value.node, compose(value.axes, axes)) if isinstance(value, Use) else value
        if isinstance(source, Column):
            return self._add(Count(statement.shape, I32, statement.location, ()))
        return self._load(statement, statement.shape, source) if isinstance(source, StridedAccess) else source

    def _load(self, statement: Statement, shape: Shape, access: StridedAccess) -> Use:
        return self._add(Load(shape, access.element, statement.location, (), access.over(shape)))

    def _store(self, statement: Statement, shape: Shape, access: StridedAccess, value: Input) -> None:
        self._add(Store(shape, access.element, statement.location, (value,), access.over(shape)))

    def _compute(self, statement: Statement, shape: Shape, expression: Expr, inputs: Sequence[Input]) -> Input:
        primitive = to_primitives(expression)
        if isinstance(primitive, Operand):
            return inputs[primitive.index]
        return self._add(Compute(shape, primitive.type, statement.location, inputs, ordered(primitive)))

    def _reduce(self, statement: Statement, reduction: Reduction, inputs: Sequence[Input]) -> Input:
        element = statement.expression.type
        carrier = F32 if element.is_half else element
        terms = self._compute(statement, statement.shape, convert(statement.expression, carrier), inputs)
        total = self._add(ReduceNode(statement.shape, carrier, statement.location, (terms,), *reduction)).node
        result = convert(Operand(0, carrier), element)
        return self._compute(statement, statement.written, result, [Use(total, statement.written.axes)])

    def _store_mask(self, statement: Statement, value: Input) -> None:
        """Writes a byte for each bool, then packs eight at a time. Bits past the last column become 0."""
        rows, columns = statement.shape
        pitch = 8 * max(statement.mask_bytes.bound, 1)
        spread = StridedAccess(Buffer(max(rows.bound, 1) * pitch, "bits"), U8, 0, (pitch, 1))
        as_byte = where(Operand(0, BOOL), Constant(1, U8), 0)
        self._store(statement, statement.shape, spread, self._compute(statement, statement.shape, as_byte, [value]))

        shape = Shape(rows, statement.mask_bytes)
        bits = [self._load(statement, shape, replace(spread, offset=bit, strides=(pitch, 8))) for bit in range(8)]
        left = Operand(9, I32) - Operand(8, I32) * 8
        packed = reduce(Expr.__or__, (where(left > bit, Operand(bit, U8) << bit, 0) for bit in range(8)))
        inputs = [*bits, self._add(Count(shape, I32, statement.location, ())), columns.value]
        target = replace(statement.target, element=U8, strides=(statement.target.strides[0], 1))
        self._store(statement, shape, target, self._compute(statement, shape, packed, inputs))

    def _mark_divisors(self, statement: Statement, inputs: Sequence[Input]) -> None:
        for node in ordered(statement.expression):
            if isinstance(node, Apply) and node.function.divisor is not None:
                carrier = F32 if node.element.is_half else node.element
                divisor = convert(node.operands[node.function.divisor], carrier)
                value = self._compute(statement, statement.shape, divisor, inputs)
                self._add(Divisor(statement.shape, carrier, statement.location, (value,), statement.name))

"""Builds the scalars of a tensor function, and knows what each depends on."""

from collections.abc import Callable, Generator, Hashable
from contextlib import contextmanager
from typing import Final, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, LocationAttr, i64
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects.building import Builder, Index, OpT, Predicate, constant_of
from ptoc.dialects.elements.types import I64

INDEX: Final = IndexType()
_LARGEST_FACTOR: Final = 1 << 20
"""Of a size. A product with a larger one may be a hash, and wrap."""


class Scalars(Builder):
    """Pure scalar ops stand once, in the outermost block that has their operands.

    So equal sizes are one value, and what does not change in a loop stands before it. An op with regions is inserted
    only when they are complete, so the end of each open block is the place for a new op.
    """

    def __init__(self, entry: Block, location: LocationAttr) -> None:
        super().__init__(InsertPoint.at_end(entry), location)
        self._open = [entry]
        self._made: dict[Hashable, SSAValue] = {}
        self.sizes: set[Index] = set()
        """The extents of arrays, and their products. They are not negative, and have not wrapped."""
        self.from_loops: set[Index] = set()
        self.from_data: set[Index] = set()

    @property
    def block(self) -> Block:
        return self._open[-1]

    @property
    def always_runs(self) -> bool:
        """Whether the code that is being built runs in every call."""
        return len(self._open) == 1

    @contextmanager
    def region(self, block: Block) -> Generator[None]:
        self._open.append(block)
        with self.inside(InsertPoint.at_end(block)):
            yield
        self._open.pop()

    def is_visible(self, value: Index) -> bool:
        """False for one that is defined in a region that has ended."""
        return isinstance(value, int) or _block_of(value) in self._open

    def is_known_to_caller(self, *values: Index) -> bool:
        return self.from_loops.isdisjoint(values) and self.from_data.isdisjoint(values)

    def pure(self, op: Operation) -> SSAValue:
        key = op.name, *op.operands, *op.result_types, *op.properties.items()
        if key in self._made:
            op.erase()
            return self._made[key]
        self._made[key] = result = self._hoisted(op).results[0]
        for dependants in (self.from_loops, self.from_data):
            dependants.update(() if dependants.isdisjoint(op.operands) else [result])
        return result

    def constant(self, value: float, type: Attribute) -> SSAValue:
        if (key := (type, repr(value))) not in self._made:  # by its spelling, since -0.0 == 0.0
            self._made[key] = Builder(InsertPoint.at_start(self._open[0]), self.location).constant(value, type)
        return self._made[key]

    def converted(self, value: SSAValue, to: Attribute) -> SSAValue:
        """From an integer to an index, or back."""
        if value.type == to:
            return value
        if (known := constant_of(value)) is not None:
            return self.constant(known, to)
        if isinstance(op := value.owner, arith.IndexCastOp) and op.input.type == to and value.type in (INDEX, i64):
            return op.input
        return self.pure(arith.IndexCastOp(value, to))

    def compare(self, predicate: Predicate, a: Index, b: Index) -> bool | SSAValue:
        if a is b or (a in self.sizes and constant_of(b) == 0 and predicate in ("sge", "slt")):
            a = b = 0
        return super().compare(predicate, a, b)

    def mul(self, a: Index, b: Index) -> Index:
        """Its constant factor comes last, so that a count of elements is one value however it was grouped."""
        (x, m), (y, n) = _factors(a), _factors(b)
        product = super().mul(super().mul(x, y), super().mul(m, n))
        if 0 < m * n <= _LARGEST_FACTOR and all(each == 1 or each in self.sizes for each in (x, y)):
            self.sizes.add(product)
        return product

    def div(self, a: Index, b: Index) -> Index:
        (x, factor), divisor = _factors(a), constant_of(b)
        if a in self.sizes and divisor is not None and divisor > 0 and factor % divisor == 0:
            self.sizes.add(x)
            return self.mul(x, factor // divisor)
        return super().div(a, b)

    def _binary(self, op: type[Operation], fold: Callable[[int, int], int], a: Index, b: Index) -> Index:
        result = super()._binary(op, fold, a, b)
        return int(I64.nearest(result)) if isinstance(result, int) else result

    def _compute(self, op: type[Operation], operands: tuple[SSAValue, ...], predicate: str | None = None) -> SSAValue:
        if predicate is not None:
            return self.pure(arith.CmpiOp(operands[0], operands[1], predicate))
        return self.pure(op.create(operands=operands, result_types=[operands[-1].type]))

    def _hoisted(self, op: OpT) -> OpT:
        depth = max((self._open.index(_block_of(operand)) for operand in op.operands), default=0)
        with self.inside(InsertPoint.at_end(self._open[depth])):
            return self.insert(op)


def _factors(value: Index) -> tuple[Index, int]:
    if isinstance(value, int) or constant_of(value) is not None:
        return 1, cast(int, constant_of(value))
    if isinstance(op := value.owner, arith.MuliOp) and (known := constant_of(op.rhs)) is not None:
        return op.lhs, known
    return value, 1


def _block_of(value: SSAValue) -> Block:
    return owner if isinstance(owner := value.owner, Block) else cast(Block, owner.parent)

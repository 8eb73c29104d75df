"""A builder that computes each pure value once, which is what lets fusion compare indices by identity."""

from collections.abc import Callable, Generator, Hashable
from contextlib import contextmanager
from typing import cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import LocationAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects.building import Builder, Index, OpT, folded


def is_arithmetic(op: Operation) -> bool:
    """Whether `op` only computes its results from its operands."""
    return op.name.startswith(("arith.", "math.")) or isinstance(op, memref.DimOp)


class NumberingBuilder(Builder):
    """Builds the body of one function, in order. Blocks may be filled before they are attached."""

    def __init__(self, entry: Block, location: LocationAttr) -> None:
        super().__init__(InsertPoint.at_end(entry), location)
        self._entry = entry
        self._known: dict[Hashable, Operation] = {}

    def insert(self, op: OpT) -> OpT:
        if op.attributes or not is_arithmetic(op):
            return super().insert(op)
        key = type(op), tuple(op.operands), tuple(op.result_types), tuple(op.properties.values())
        if (known := self._known.get(key)) is not None:
            op.drop_all_references()
            return cast(OpT, known)
        self._known[key] = op
        return super().insert(op)

    @contextmanager
    def inside(self, point: InsertPoint) -> Generator[None]:
        visible = len(self._known)
        with super().inside(point):
            yield
        while len(self._known) > visible:
            self._known.popitem()

    def forget(self) -> None:
        """Prepares to build at a point above what has been built."""
        self._known.clear()

    def below(self, a: Index, b: Index) -> bool | SSAValue:
        """0 <= a < b, for b >= 0."""
        if isinstance(a := folded(a), int) and isinstance(b := folded(b), int):
            return 0 <= a < b
        return self._compare("ult", a, b)

    def _compute(self, op: type[Operation], operands: tuple[SSAValue, ...], predicate: str | None = None) -> SSAValue:
        """Finds a repeat before an op is made for it."""
        if (known := self._known.get(key := (op, operands, predicate))) is None:
            known = self._known[key] = cast(Operation, super()._compute(op, operands, predicate).owner)
        return known.results[0]

    def _binary(self, op: type[Operation], fold: Callable[[int, int], int], a: Index, b: Index) -> Index:
        return super()._binary(op, lambda x, y: (fold(x, y) + (1 << 63)) % (1 << 64) - (1 << 63), a, b)

    def _entry_block(self) -> Block:
        return self._entry

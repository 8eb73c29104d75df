"""Builds IR with source positions, folding index arithmetic on the way."""

import operator
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import Literal, TypeVar, cast

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import (
    AnyFloat,
    FloatAttr,
    IndexType,
    IntegerAttr,
    IntegerType,
    LocationAttr,
    UnknownLoc,
    i1,
    i64,
)
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

Index = int | SSAValue
"""An index that is either known now or computed by the IR."""

Predicate = Literal["eq", "ne", "slt", "sle", "sgt", "sge"]
OpT = TypeVar("OpT", bound=Operation)

_INDEX = IndexType()
_PREDICATES: dict[Predicate, Callable[[int, int], bool]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "slt": operator.lt,
    "sle": operator.le,
    "sgt": operator.gt,
    "sge": operator.ge,
}


def constant_of(value: Index) -> int | None:
    """The value of an integer that is a literal or an `arith.constant`."""
    if isinstance(value, int):
        return value
    if isinstance(owner := value.owner, arith.ConstantOp) and isinstance(literal := owner.value, IntegerAttr):
        return literal.value.data
    return None


def folded(value: Index) -> Index:
    """`value`, as an `int` if it is a constant."""
    known = constant_of(value)
    return value if known is None else known


class Builder:
    """Inserts ops at one point, giving each the current source position."""

    def __init__(self, point: InsertPoint, location: LocationAttr | None = None) -> None:
        self.point = point
        self.location: LocationAttr = UnknownLoc() if location is None else location
        self._constants: dict[tuple[Block, Attribute, str], arith.ConstantOp] = {}

    @staticmethod
    def before(op: Operation) -> "Builder":
        """A builder for the ops that replace `op`."""
        return Builder(InsertPoint.before(op), op.location)

    def insert(self, op: OpT) -> OpT:
        if isinstance(op.location, UnknownLoc):
            op.location = self.location
        Rewriter.insert_op(op, self.point)
        return op

    @contextmanager
    def at(self, location: LocationAttr) -> Generator[None]:
        outer, self.location = self.location, location
        try:
            yield
        finally:
            self.location = outer

    @contextmanager
    def inside(self, point: InsertPoint) -> Generator[None]:
        outer, self.point = self.point, point
        try:
            yield
        finally:
            self.point = outer

    @contextmanager
    def loop(self, start: Index, stop: Index, step: Index = 1) -> Generator[SSAValue]:
        """Builds the body of an `scf.for` that carries nothing."""
        body = Block([end := scf.YieldOp()], arg_types=[IndexType()])
        self.insert(scf.ForOp(self.index(start), self.index(stop), self.index(step), [], body))
        with self.inside(InsertPoint.before(end)):
            yield body.args[0]

    @contextmanager
    def when(self, condition: bool | SSAValue) -> Generator[None]:
        """Builds ops that run only if `condition` holds."""
        if condition is True:
            yield
            return
        body = Block([end := scf.YieldOp()])
        self.insert(scf.IfOp(self.truth(condition), [], Region(body), Region()))
        with self.inside(InsertPoint.before(end)):
            yield

    def fold(
        self, start: Index, stop: Index, initial: Sequence[Index], step: Callable[..., Sequence[Index]]
    ) -> list[Index]:
        """A loop that carries values. `step(position, *values)` builds its body, and gives the next ones."""
        first = [*map(self.index, initial)]
        body = Block(arg_types=[IndexType(), *(value.type for value in first)])
        loop = self.insert(scf.ForOp(self.index(start), self.index(stop), self.index(1), first, body))
        with self.inside(InsertPoint.at_end(body)):
            self.insert(scf.YieldOp(*map(self.index, step(*body.args))))
        return [*loop.results]

    def branch(
        self,
        condition: bool | SSAValue,
        then: Callable[[], Sequence[Index] | None],
        otherwise: Callable[[], Sequence[Index] | None],
    ) -> list[Index]:
        """Builds both arms of a branch, and gives what the one that runs has given."""
        if isinstance(condition, bool):
            return [*((then if condition else otherwise)() or ())]
        # The arms are built in place, so that their constants find the function. Only then are the results known.
        draft = self.insert(scf.IfOp(condition, [], Region(Block()), Region(Block())))
        given: list[SSAValue] = []
        for region, arm in zip(draft.regions, (then, otherwise), strict=True):
            with self.inside(InsertPoint.at_end(region.block)):
                given = [*map(self.index, arm() or ())]
                self.insert(scf.YieldOp(*given))
        arms = [draft.detach_region(0) for _ in range(2)]
        Rewriter.erase_op(draft)
        return [*self.insert(scf.IfOp(condition, [value.type for value in given], arms[0], arms[1])).results]

    def constant(self, value: float, type: Attribute) -> SSAValue:
        """A constant of a signless type. Within a function it stands once, at the top."""
        entry = self._entry_block()
        if entry is None:
            return self.insert(_constant_op(value, type)).result
        key = entry, type, repr(value)  # by its spelling, since -0.0 == 0.0 and NaN != NaN
        if (op := self._constants.get(key)) is None or op.parent is None or self._is_at_or_before(op):
            op = self._constants[key] = _constant_op(value, type)
            op.location = self.location
            Rewriter.insert_op(op, InsertPoint.at_start(entry))
        return op.result

    def index(self, value: Index) -> SSAValue:
        return self.constant(value, _INDEX) if isinstance(value, int) else value

    def truth(self, value: bool | SSAValue) -> SSAValue:
        return self.constant(value, i1) if isinstance(value, bool) else value

    def add(self, a: Index, b: Index) -> Index:
        if constant_of(a) == 0:
            return b
        return a if constant_of(b) == 0 else self._binary(arith.AddiOp, operator.add, a, b)

    def sub(self, a: Index, b: Index) -> Index:
        if a is b:
            return 0
        return a if constant_of(b) == 0 else self._binary(arith.SubiOp, operator.sub, a, b)

    def mul(self, a: Index, b: Index) -> Index:
        if 0 in (constant_of(a), constant_of(b)):
            return 0
        if constant_of(a) == 1:
            return b
        return a if constant_of(b) == 1 else self._binary(arith.MuliOp, operator.mul, a, b)

    def div(self, a: Index, b: Index) -> Index:
        """a / b, rounded towards zero."""
        return a if constant_of(b) == 1 else self._binary(arith.DivSIOp, _truncated_quotient, a, b)

    def rem(self, a: Index, b: Index) -> Index:
        if constant_of(b) == 1:
            return 0
        return self._binary(arith.RemSIOp, lambda x, y: x - y * _truncated_quotient(x, y), a, b)

    def ceil_div(self, a: Index, b: Index) -> Index:
        """a / b rounded up, for a >= 0 and b > 0."""
        return self.div(self.add(a, self.sub(b, 1)), b)

    def minimum(self, a: Index, b: Index) -> Index:
        return a if a is b else self._binary(arith.MinSIOp, min, a, b)

    def maximum(self, a: Index, b: Index) -> Index:
        return a if a is b else self._binary(arith.MaxSIOp, max, a, b)

    def compare(self, predicate: Predicate, a: Index, b: Index) -> bool | SSAValue:
        if (x := constant_of(a)) is not None and (y := constant_of(b)) is not None:
            return _PREDICATES[predicate](x, y)
        return self._compare(predicate, a, b)

    def both(self, a: bool | SSAValue, b: bool | SSAValue) -> bool | SSAValue:
        if isinstance(a, bool):
            return a and b
        return (b and a) if isinstance(b, bool) else self._compute(arith.AndIOp, (a, b))

    def either(self, a: bool | SSAValue, b: bool | SSAValue) -> bool | SSAValue:
        if isinstance(a, bool):
            return a or b
        return (b or a) if isinstance(b, bool) else self._compute(arith.OrIOp, (a, b))

    def select(self, condition: bool | SSAValue, a: Index, b: Index) -> Index:
        if isinstance(condition, bool):
            return a if condition else b
        return self._compute(arith.SelectOp, (condition, self.index(a), self.index(b)))

    def _binary(self, op: type[Operation], fold: Callable[[int, int], int], a: Index, b: Index) -> Index:
        if (x := constant_of(a)) is not None and (y := constant_of(b)) is not None:
            return fold(x, y)
        return self._compute(op, (self.index(a), self.index(b)))

    def _compare(self, predicate: str, a: Index, b: Index) -> SSAValue:
        return self._compute(arith.CmpiOp, (self.index(a), self.index(b)), predicate)

    def _compute(self, op: type[Operation], operands: tuple[SSAValue, ...], predicate: str | None = None) -> SSAValue:
        """Most of the ops that we build come from here, and `create` takes a third of a constructor's time."""
        if predicate is None:
            return self.insert(op.create(operands=operands, result_types=[operands[-1].type])).results[0]
        properties = {"predicate": _predicate(predicate)}
        return self.insert(op.create(operands=operands, result_types=[i1], properties=properties)).results[0]

    def _entry_block(self) -> Block | None:
        op = self.point.block.parent_op()
        while op is not None and not isinstance(op, func.FuncOp):
            op = op.parent_op()
        return None if op is None else op.body.first_block

    def _is_at_or_before(self, constant: Operation) -> bool:
        """Whether the insertion point is among the hoisted constants, above this one."""
        op = self.point.insert_before
        while isinstance(op, arith.ConstantOp) and op is not constant:
            op = op.next_op
        return op is constant


def _truncated_quotient(a: int, b: int) -> int:
    if b == 0:
        return 0
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


@cache
def _predicate(name: str) -> Attribute:
    return IntegerAttr(arith.CMPI_COMPARISON_OPERATIONS.index(name), i64)


@lru_cache(maxsize=1024)
def _integer(value: int, type: IntegerType | IndexType) -> IntegerAttr:
    return IntegerAttr(value, type, truncate_bits=True)


def _constant_op(value: float, type: Attribute) -> arith.ConstantOp:
    if not isinstance(type, IntegerType | IndexType):
        return arith.ConstantOp(FloatAttr(float(value), cast(AnyFloat, type)))
    literal = _integer(int(value), cast(IntegerType | IndexType, type))
    op = arith.ConstantOp.create(result_types=[literal.type], properties={"value": literal})
    if isinstance(type, IndexType) and value >= 0:
        op.result.name_hint = f"c{int(value)}"
    return op

"""The ops of a kernel whose results can be watched, described alike for tensors and for tiles."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation, SSAValue

from ptoc.dialects.building import Builder, Index
from ptoc.dialects.elements import ElementType, Function
from ptoc.dialects.elements.leeway import Leeway
from ptoc.dialects.pto import Access


class Kind(Enum):
    """How an element of the result depends on the operands."""

    MOVE = auto()
    """It is one of their elements, or a position."""
    MAP = auto()
    REDUCTION = auto()
    SCAN = auto()
    PRODUCT = auto()
    """The first two operands are the factors, and any other is added."""


class Operand(NamedTuple):
    value: SSAValue
    whole_axes: tuple[int, ...] = ()
    """Each element of the result depends on all the elements along these."""
    access: Access = Access.ELEMENT


@dataclass(frozen=True, eq=False)
class Site:
    """Each time `op` runs, its probes show the counters of `loops_around` and the `numbers`, and then the `arrays`."""

    op: Operation
    name: str
    kind: Kind
    result: SSAValue | None
    operands: tuple[Operand, ...] = ()
    function: Function | None = None
    leeway: Leeway | None = None
    numbers: tuple[SSAValue, ...] = ()
    before: tuple[SSAValue, ...] = ()
    """The arrays that have to be shown before it runs. Other operands are the results of earlier sites."""
    is_inside_call: bool = False
    """Only other ops of the same call in the user's source, such as `softmax`, see its result."""


class Slots(NamedTuple):
    """Where a site's results go in the array of captures for their type: one slot for each value of its counters."""

    element: ElementType
    start: int
    counts: tuple[int, ...]
    """How many values each counter takes. One more slot takes whatever is beyond those."""
    shape: tuple[int, ...]


def loops_around(op: Operation) -> list[scf.ForOp]:
    """Outermost first."""
    parent = op.parent_op()
    return [] if parent is None else [*loops_around(parent), *([parent] if isinstance(parent, scf.ForOp) else [])]


def iteration_numbers(b: Builder, op: Operation) -> Iterator[Index]:
    for loop in loops_around(op):
        index, start, step = (
            each if isinstance(each.type, IndexType) else b.insert(arith.IndexCastOp(each, IndexType())).result
            for each in (loop.body.block.args[0], loop.lb, loop.step)
        )
        yield b.div(b.sub(index, start), step)


def slot_number(b: Builder, counters: Sequence[Index], counts: Sequence[int]) -> Index:
    number, total = 0, 1
    for counter, count in zip(counters, counts, strict=True):
        total *= count
        number = b.add(b.mul(number, count), b.add(counter, b.mul(b.div(counter, count), 1 << 31)))
        number = b.minimum(number, total)
    return b.maximum(number, 0)

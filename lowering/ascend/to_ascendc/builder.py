"""Builds the code of one function for one core."""

from collections.abc import Callable, Generator, Hashable, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Final, NamedTuple

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects.ascendc.control import PipeBarrierOp, TrapOp
from ptoc.dialects.ascendc.cube import CubeCallOp
from ptoc.dialects.ascendc.tensors import GlobalCastOp, LocalTensorOp, OffsetOp, ReinterpretCastOp
from ptoc.dialects.ascendc.types import element_of
from ptoc.dialects.building import Builder, Index, constant_of
from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto import Arch, Pipe
from ptoc.dialects.pto.analysis.ranges import Ranges
from ptoc.dialects.pto.chips import chip_of
from ptoc.lowering.ascend.functions import cannot_emit
from ptoc.lowering.ascend.scratch_gap import ScratchGap

_NO_SIGNED_WRAP: Final = arith.IntegerOverflowAttr([arith.IntegerOverflowFlag.NSW])


class Size(NamedTuple):
    """A count that is not negative, and the most that it can be."""

    value: Index
    most: int

    @staticmethod
    def of(value: Index, most: int) -> "Size":
        known = constant_of(value)
        return Size(value, most) if known is None else Size(known, known)


class CoreBuilder(Builder):
    """Its arithmetic is on addresses and sizes, so it cannot overflow; each result is computed once."""

    def __init__(self, point: InsertPoint, arch: Arch, ranges: Ranges, scratch_gap: ScratchGap) -> None:
        super().__init__(point)
        self.arch, self.ranges = arch, ranges
        self.chip, self._scratch_gap = chip_of(arch), scratch_gap
        self._computed: dict[Hashable, SSAValue] = {}
        self._guarded: set[Index] = set()

    def _once(self, key: Hashable, make: Callable[[], Operation]) -> SSAValue:
        """Code is built in program order, so an earlier result can be used if its block is around this one."""
        if (earlier := self._computed.get(key)) is not None:
            block = earlier.owner.parent_block()
            if block is not None and block.is_ancestor(self.point.block):
                return earlier
        self._computed[key] = self.insert(make()).results[0]
        return self._computed[key]

    def _binary(self, op: Callable[..., Operation], fold: Callable[[int, int], int], a: Index, b: Index) -> Index:
        x, y = constant_of(a), constant_of(b)
        if x is not None and y is not None:
            return fold(x, y)

        def make() -> Operation:
            result = op(self.index(a), self.index(b))
            if isinstance(result, arith.SignlessIntegerBinaryOperationWithOverflow):
                result.overflow_flags = _NO_SIGNED_WRAP
            return result

        return self._once((op, a if x is None else x, b if y is None else y), make)

    def size(self, value: Index, most: int) -> Size:
        """A valid extent. A negative one counts as empty."""
        if self.ranges.of(value).low >= 0:
            return Size.of(value, most)
        hint = isinstance(value, SSAValue) and value.name_hint
        return Size.of(self.named(self.maximum(value, 0), f"valid_{hint}" if hint else "valid"), most)

    def named(self, value: Index, name: str) -> Index:
        """Gives a computed value that has no name yet one for the emitted source."""
        if isinstance(value, SSAValue) and value.name_hint is None and constant_of(value) is None:
            value.name_hint = name
        return value

    def scaled(self, size: Size, factor: int) -> Size:
        return Size.of(self.mul(size.value, factor), size.most * factor)

    def whole_units(self, size: Size, unit: int) -> Size:
        """`size / unit`, rounded up."""
        most = -(-size.most // unit)
        is_one = most == 1 and self._is_positive(size)
        return Size.of(1 if is_one else self.ceil_div(size.value, unit), most)

    def divided(self, size: Size, unit: int) -> tuple[Size, Size]:
        """The number of whole units in `size`, and what is left."""
        if size.most < unit:
            return Size(0, 0), size
        return Size.of(self.div(size.value, unit), size.most // unit), Size.of(self.rem(size.value, unit), unit - 1)

    def offset(self, tensor: SSAValue, elements: Index) -> SSAValue:
        return tensor if constant_of(elements) == 0 else self.insert(OffsetOp(tensor, self.index(elements))).result

    def viewed_as(self, tensor: SSAValue, element: ElementType) -> SSAValue:
        return tensor if element_of(tensor) is element else self.insert(ReinterpretCastOp(tensor, element)).result

    def global_as(self, memory: SSAValue, element: ElementType) -> SSAValue:
        return memory if element_of(memory) is element else self.insert(GlobalCastOp(memory, element)).result

    def require(self, op: Operation, condition: bool | SSAValue, what: str) -> None:
        """Refuses `op` unless the condition holds or, if only a run can tell, stops the kernel."""
        if condition is False:
            raise cannot_emit(op, what)
        if condition is not True:
            with self.when(self.insert(arith.XOrIOp(condition, self.truth(True))).result):
                self.insert(TrapOp())

    def call(
        self, op: type[CubeCallOp], arguments: Sequence[SSAValue], fields: Mapping[str, Index], **options: bool
    ) -> None:
        self.insert(op(arguments, {name: self.index(value) for name, value in fields.items()}, **options))

    def scratch_gap_holds(self, size: int) -> int:
        """How many times `size` bytes fit in the scratch gap. Raises if they do not fit once."""
        return self._scratch_gap.holds(size, self.point.insert_before)

    def scratch_gap(self, element: ElementType) -> SSAValue:
        """Memory that no tile uses. Only the vector pipe touches it, and it holds nothing between ops."""
        address, size = (
            self.index(self._scratch_gap.span.start),
            self.index(len(self._scratch_gap.span) // element.size),
        )
        tensor = self._once(element, lambda: LocalTensorOp(address, size, element))
        tensor.name_hint = "scratch_gap"
        return tensor

    def vector_barrier(self) -> None:
        """Orders dependent vector calls, unless the chip does."""
        if Pipe.V not in self.chip.vector_core.in_order:
            self.insert(PipeBarrierOp(Pipe.V))

    @contextmanager
    def unless_empty(self, *sizes: Size) -> Generator[None]:
        doubtful = dict.fromkeys(size.value for size in sizes if not self._is_positive(size))
        condition: bool | SSAValue = True
        for value in doubtful:
            test = self._once(("positive", value), lambda v=value: arith.CmpiOp(self.index(v), self.index(0), "sgt"))
            if isinstance(condition, SSAValue):
                test = self._once((condition, test), lambda x=condition, y=test: arith.AndIOp(x, y))
            condition = test
        self._guarded.update(doubtful)
        with self.when(condition):
            yield
        self._guarded.difference_update(doubtful)

    def _is_positive(self, size: Size) -> bool:
        return size.value in self._guarded or self.ranges.of(size.value).low > 0

    def unless_idle(self, *sizes: Size) -> AbstractContextManager[None]:
        """Guards calls whose count or repeat count may be 0."""
        return nullcontext() if self.chip.ignores_empty_calls else self.unless_empty(*sizes)

    @contextmanager
    def counting(self, name: str, start: Index, stop: Index, step: int = 1) -> Generator[SSAValue]:
        with self.loop(start, stop, step) as counter:
            counter.name_hint = name
            yield counter

    @contextmanager
    def chunks(self, name: str, total: Size, limit: int) -> Generator[tuple[Index, Size]]:
        """Runs the body on the start and the size of each piece of `total`. A single piece needs no loop."""
        if total.most <= limit:
            yield 0, total
            return
        with self.counting(name, 0, total.value, limit) as start:
            is_even = limit == 1 or (isinstance(total.value, int) and total.value % limit == 0)
            yield start, Size.of(limit if is_even else self.minimum(self.sub(total.value, start), limit), limit)

"""Goes through a host's ops, and keeps what each of its values has become."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias, TypeVar

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IntegerType
from xdsl.ir import Block, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.building import Index
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto_tensor import Window
from ptoc.lowering.linalg.doubles import Doubles
from ptoc.lowering.linalg.formulas import Formulas
from ptoc.lowering.linalg.memory import Memory, View
from ptoc.lowering.linalg.scalars import INDEX, Scalars
from ptoc.lowering.linalg.space import Space
from ptoc.lowering.linalg.tensors import Sizes, Tensors, is_tensor, stated_shape
from ptoc.lowering.linalg.windows import rank_reduced

Value: TypeAlias = SSAValue | View
"""A memref becomes a view. A scalar and a tensor of rank 0 may each become either: data stays in tensors."""

_Convert = TypeVar("_Convert", bound=Callable[..., Any])


@dataclass(frozen=True)
class Rule:
    convert: Callable[["Converter", Any], Value | Sequence[Value] | None]
    in_bodies: bool
    """Whether it also works within the body of a linalg op."""


class Rules(dict[str, Rule]):
    """By the name of an op, or of a dialect."""

    def of(self, *names: str, in_bodies: bool = False) -> Callable[[_Convert], _Convert]:
        def add(convert: _Convert) -> _Convert:
            self.update(dict.fromkeys(names, Rule(convert, in_bodies)))
            return convert

        return add


@dataclass
class Calls:
    """What inlining has done so far."""

    open: list[Block] = field(default_factory=list[Block])
    inlined: set[Block] = field(default_factory=set[Block])
    count: int = 0
    added_ops: int = 0


class Converter:
    def __init__(self, builder: Scalars, rules: Mapping[str, Rule]) -> None:
        self.b, self.tensors, self.formulas = builder, Tensors(builder), Formulas(builder)
        self.memory, self.calls = Memory(builder, self.tensors), Calls()
        self.doubles = Doubles(builder, self.tensors, self.formulas)
        self.space: Space | None = None
        """Within the body of a linalg op."""
        self.values: dict[SSAValue, Value] = {}
        self.elements: dict[SSAValue, Sequence[SSAValue]] = {}
        """Of the small tensors whose elements are known one by one, such as shapes."""
        self.destinations: dict[SSAValue, View] = {}
        """For a host's tensor, the memref that it stands for as the destination of a write."""
        self.laid_out: set[SSAValue] = set()
        """The local buffers that the host gave a layout. They are dense here, so addresses in them mean nothing."""
        self._rules = rules

    def block(self, block: Block, arguments: Sequence[Value]) -> list[Value]:
        """Gives what the block ends with."""
        self.values.update(zip(block.args, arguments, strict=False))
        *ops, end = block.ops
        self.run(ops)
        return [self.values[operand] for operand in end.operands]

    def run(self, ops: Iterable[Operation]) -> None:
        for op in ops:
            with self.at(op):
                results = self._rule_for(op).convert(self, op)
                results = [results] if isinstance(results, SSAValue | View) else results or ()
                if len(results) != len(op.results):
                    raise VerifyException(f"expected {len(results)} results, found {len(op.results)}")
                for old, new in zip(op.results, results, strict=True):
                    self._bind(old, new)

    @contextmanager
    def at(self, op: Operation) -> Generator[None]:
        """New ops get the position of `op`, and errors its name too."""
        outer, self.memory.op_name = self.memory.op_name, op.name
        try:
            with self.b.at(op.location):
                yield
        except VerifyException as error:
            raise error_at(op, f"{op.name}: {error}") from None
        self.memory.op_name = outer

    @contextmanager
    def within(self, space: Space) -> Generator[None]:
        outer, self.space = self.space, space
        yield
        self.space = outer

    def _rule_for(self, op: Operation) -> Rule:
        if (rule := self._rules.get(op.name) or self._rules.get(op.dialect_name())) is None:
            raise VerifyException("ptoc cannot compile this op")
        if self.space is not None and not rule.in_bodies:
            raise VerifyException("ptoc cannot compile this op within the body of a linalg op")
        return rule

    def _bind(self, old: SSAValue, new: Value) -> None:
        if isinstance(new, SSAValue):
            if old.type == INDEX and self.space is None:
                new = self.tensors.scalar(new, INDEX)  # so that tiling sees the arithmetic on it
            new.name_hint = new.name_hint or old.name_hint
        self.values[old] = new

    # What a value of the host's has become

    def value(self, old: SSAValue) -> SSAValue:
        """A scalar or a tensor. A memref is read."""
        return self.memory.load(new) if isinstance(new := self.values[old], View) else new

    def tensor(self, old: SSAValue) -> SSAValue:
        return self.tensors.of(self.value(old))

    def view(self, old: SSAValue) -> View:
        if not isinstance(new := self.values[old], View):
            raise VerifyException(f"expected a memref, found {old.type}")
        return new

    def index(self, old: SSAValue) -> Index:
        if not isinstance(old.type, IntegerType) and old.type != INDEX:
            raise VerifyException(f"expected an integer, found {old.type}")
        return self.tensors.index(self.value(old))

    def sizes(self, old: SSAValue) -> Sizes:
        new = self.values[old]
        return new.sizes if isinstance(new, View) else self.tensors.sizes(new) if is_tensor(new) else ()

    def mixed(self, static: Sequence[int] | DenseArrayBase[Any], dynamic: Sequence[SSAValue]) -> tuple[Index, ...]:
        """MLIR's list of integers, of which some are operands."""
        numbers: Sequence[int] = static.get_values() if isinstance(static, DenseArrayBase) else static  # pyright: ignore[reportUnknownVariableType]
        if numbers.count(DYNAMIC_INDEX) != len(dynamic):
            raise VerifyException(f"expected {numbers.count(DYNAMIC_INDEX)} dynamic sizes, found {len(dynamic)}")
        remaining = iter(dynamic)
        return tuple(self.index(next(remaining)) if n == DYNAMIC_INDEX else n for n in numbers)

    def result_sizes(self, op: Operation, dynamic: Sequence[SSAValue]) -> Sizes:
        return self.mixed(stated_shape(op.results[0].type), dynamic)

    def window(self, op: Any, whole: SSAValue, part: SSAValue) -> Window:
        """Where `part` lies in `whole`, for an op with offsets, sizes and strides."""
        rank = len(self.sizes(whole))
        lists = [self.mixed(getattr(op, f"static_{key}"), getattr(op, key)) for key in ("offsets", "sizes", "strides")]
        if any(len(each) != rank for each in lists):
            raise VerifyException(f"expected an offset, a size and a stride for each of {rank} axes")
        return rank_reduced(Window(lists[0], lists[1], lists[2]), op.static_sizes.get_values(), part.type)

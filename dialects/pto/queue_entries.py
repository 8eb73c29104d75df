"""The ops that pass a queue's entries. An entry is a tile or, with `gm_slot_tensor`, a view of a slot."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import IndexType, IntegerAttr, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import (
    AttrSizedOperandSegments,
    irdl_op_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    result_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoc.dialects.building import Index
from ptoc.dialects.pto.arch import arch_of
from ptoc.dialects.pto.attributes import KernelKind, Pipe
from ptoc.dialects.pto.base import PipeOp
from ptoc.dialects.pto.effects import AllocatesValidShape, ReadsValidShapes, Synchronises
from ptoc.dialects.pto.expectations import mismatch, spell
from ptoc.dialects.pto.hardware import CORES, Space, has_direct_rings
from ptoc.dialects.pto.queues import Direction, KeyedOp, KeyedValueOp, Split
from ptoc.dialects.pto.syntax import parse_index, parse_typed_operand, show
from ptoc.dialects.pto.tiles import initial_valid_shape
from ptoc.dialects.pto.types import TensorViewType, TileType, space_of, tile_of


class QueueOp(KeyedOp, PipeOp):
    """One step of one end of a ring."""

    DIRECTION: ClassVar[Direction]
    IS_PRODUCER: ClassVar[bool]

    id = opt_prop_def(IntegerAttr)
    stated_split = prop_def(IntegerAttr, prop_name="split")
    traits = traits_def(Synchronises())

    @property
    def queue(self) -> int:
        return self.number("id") or 0

    @property
    def split(self) -> Split:
        return Split(self.stated_split.value.data)

    @property
    def direction(self) -> Direction:
        return self.DIRECTION

    @property
    def ring_key(self) -> tuple[int, Direction]:
        """Its ring, in `rings_of`."""
        return self.queue, self.direction

    @property
    def kind(self) -> KernelKind:
        """The kind of core that runs it."""
        return self.direction.producer if self.IS_PRODUCER else self.direction.consumer

    @property
    def own_split(self) -> Split:
        """How its own entry is split: the cube always holds the whole."""
        return self.split if self.kind is KernelKind.VECTOR else Split.NONE

    @property
    def entry(self) -> SSAValue | None:
        return next(iter((*self.results, *self.operands)), None)

    @property
    def is_slot(self) -> bool:
        """Whether the entry is a view, which the kernel fills or reads with ops of its own."""
        return self.entry is not None and space_of(self.entry) is Space.GM

    @property
    def pipe(self) -> Pipe:
        arch = arch_of(self)
        routes = CORES[arch][self.kind].routes
        if self.IS_PRODUCER:
            return routes[self.direction.source, Space.GM]
        if self.is_slot or not has_direct_rings(arch):
            return routes[Space.GM, self.direction.space]
        return Pipe.V if self.kind is KernelKind.VECTOR else Pipe.MTE1

    def verify_(self) -> None:
        if self.stated_split.value.data not in list(Split):
            raise mismatch("a split from 0 to 4", self.stated_split.value.data)
        if self.entry is None or isinstance(self.entry.type, TensorViewType):
            return
        space = self.direction.source if self.IS_PRODUCER else self.direction.space
        if not isinstance(self.entry.type, TileType) or space_of(self.entry) is not space:
            raise mismatch(f"a tile in {space}, or a !{TensorViewType.name}", self.entry.type)


class CopyingQueueOp(QueueOp):
    """A push or a pop. On a vector core, `aiv_subblockid` may say which half it is for."""

    @property
    def subblock(self) -> SSAValue | None:
        return next((value for value in self.operands if value.type == i64), None)

    def verify_(self) -> None:
        super().verify_()
        if self.subblock is not None and (self.kind is KernelKind.CUBE or self.split is Split.NONE or self.is_slot):
            raise mismatch("aiv_subblockid only where a vector core passes half of a tile", "it here")

    @staticmethod
    def parse_tail(parser: Parser) -> tuple[dict[str, Attribute], SSAValue | None]:
        keys = parser.parse_optional_attr_dict()
        if parser.parse_optional_keyword("aiv_subblockid") is None:
            return keys, None
        with parser.in_parens():
            subblock = parser.resolve_operand(parser.parse_unresolved_operand(), i64)
        return keys | parser.parse_optional_attr_dict(), subblock

    def print_tail(self, printer: Printer) -> None:
        self.print_keys(printer)
        if self.subblock is not None:
            show(printer, " aiv_subblockid(", self.subblock, ")")


class PushOp(CopyingQueueOp):
    """Waits for a free slot, copies a tile's valid region to it, and signals. For a view, it only signals."""

    IS_PRODUCER: ClassVar = True

    pushed = operand_def()
    subblock_id = opt_operand_def(i64)
    traits = traits_def(ReadsValidShapes())

    def __init__(self, entry: SSAValue, split: Split, queue: int = 0, subblock: SSAValue | None = None) -> None:
        super().__init__(operands=[entry, subblock])
        self.with_keys({"id": queue, "split": split})

    def reads(self) -> tuple[SSAValue, ...]:
        return (self.pushed,)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_parens():
            entry = parse_typed_operand(parser)
        keys, subblock = cls.parse_tail(parser)
        return cls.build(operands=[entry, subblock]).with_keys(keys)

    def print(self, printer: Printer) -> None:
        show(printer, "(", self.pushed, " : ", self.pushed.type, ")")
        self.print_tail(printer)


class PopOp(CopyingQueueOp):
    """Waits for the next entry, and gives a handle to it."""

    IS_PRODUCER: ClassVar = False

    valid = var_operand_def(IndexType)
    """Empty, or the valid rows and columns."""
    subblock_id = opt_operand_def(i64)
    result = result_def()
    traits = traits_def(AllocatesValidShape())
    irdl_options = (AttrSizedOperandSegments(as_property=True),)

    def __init__(
        self,
        type: Attribute,
        split: Split,
        queue: int = 0,
        valid: Sequence[SSAValue] = (),
        subblock: SSAValue | None = None,
    ) -> None:
        super().__init__(operands=[valid, subblock], result_types=[type])
        self.with_keys({"id": queue, "split": split})

    @property
    def valid_shape(self) -> tuple[Index, Index]:
        """The valid rows and columns that a popped tile starts with."""
        return initial_valid_shape(tile_of(self.result), self.valid)

    def writes(self) -> tuple[SSAValue, ...]:
        return () if self.is_slot else (self.result,)

    def verify_(self) -> None:
        super().verify_()
        if len(self.valid) not in (0, 2):
            raise mismatch("2 valid extents or none", len(self.valid))
        if self.valid and (valid := tile_of(self.result).valid) != (None, None):
            raise mismatch("a result with the valid shape ?x?, since the op gives one", spell(valid))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        valid = parser.parse_optional_comma_separated_list(Parser.Delimiter.PAREN, lambda: parse_index(parser))
        keys, subblock = cls.parse_tail(parser)
        parser.parse_punctuation("->")
        return cls.build(operands=[valid or [], subblock], result_types=[parser.parse_type()]).with_keys(keys)

    def print(self, printer: Printer) -> None:
        if self.valid:
            show(printer, "(", self.valid, ")")
        self.print_tail(printer)
        show(printer, " -> ", self.result.type)


class FreeOp(QueueOp):
    """Says that the oldest popped entry is no longer needed. A view has to be named."""

    IS_PRODUCER: ClassVar = False

    freed = opt_operand_def()

    def __init__(self, split: Split, queue: int = 0, entry: SSAValue | None = None) -> None:
        super().__init__(operands=[entry])
        self.with_keys({"id": queue, "split": split})

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        entries = parser.parse_optional_comma_separated_list(
            Parser.Delimiter.PAREN, lambda: parse_typed_operand(parser)
        )
        return cls.create(operands=entries or []).with_keys(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        if self.freed is not None:
            show(printer, "(", self.freed, " : ", self.freed.type, ")")
        self.print_keys(printer)


class AllocSlotOp(KeyedValueOp, QueueOp):
    """Waits for a free slot in global memory, and gives a view of it to fill and then push."""

    IS_PRODUCER: ClassVar = True

    result = result_def(TensorViewType)

    def __init__(self, type: TensorViewType, split: Split, queue: int = 0) -> None:
        super().__init__(result_types=[type])
        self.with_keys({"id": queue, "split": split})


@irdl_op_definition
class TPushToAivOp(PushOp):
    """Sends an accumulator to the vector cores."""

    name = "pto.tpush_to_aiv"
    DIRECTION: ClassVar = Direction.C2V


@irdl_op_definition
class TPushToAicOp(PushOp):
    """Sends a `vec` tile to the cube core."""

    name = "pto.tpush_to_aic"
    DIRECTION: ClassVar = Direction.V2C


@irdl_op_definition
class TPopFromAicOp(PopOp):
    """Receives a `vec` tile from the cube core."""

    name = "pto.tpop_from_aic"
    DIRECTION: ClassVar = Direction.C2V


@irdl_op_definition
class TPopFromAivOp(PopOp):
    """Receives a `mat` tile from the vector cores."""

    name = "pto.tpop_from_aiv"
    DIRECTION: ClassVar = Direction.V2C


@irdl_op_definition
class TFreeFromAicOp(FreeOp):
    """Gives a slot back to the cube core."""

    name = "pto.tfree_from_aic"
    DIRECTION: ClassVar = Direction.C2V


@irdl_op_definition
class TFreeFromAivOp(FreeOp):
    """Gives a slot back to the vector cores."""

    name = "pto.tfree_from_aiv"
    DIRECTION: ClassVar = Direction.V2C


@irdl_op_definition
class TAllocToAivOp(AllocSlotOp):
    """A slot for the cube core to fill."""

    name = "pto.talloc_to_aiv"
    DIRECTION: ClassVar = Direction.C2V


@irdl_op_definition
class TAllocToAicOp(AllocSlotOp):
    """A slot for a vector core to fill."""

    name = "pto.talloc_to_aic"
    DIRECTION: ClassVar = Direction.V2C

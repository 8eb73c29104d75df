"""The forms to which PTOAS lowers queues, in which a queue is a value. `pto-form-groups` raises them again."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import IntegerAttr
from xdsl.ir import ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition, irdl_op_definition, prop_def, result_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoc.dialects.pto.base import PtoOp
from ptoc.dialects.pto.effects import Synchronises
from ptoc.dialects.pto.expectations import mismatch
from ptoc.dialects.pto.queue_entries import AllocSlotOp, FreeOp, PopOp, PushOp, QueueOp
from ptoc.dialects.pto.queues import DeclaresQueueOp, KeyedOp, Split
from ptoc.dialects.pto.syntax import attributes_of, parse_typed, parse_typed_operand, show
from ptoc.dialects.pto.types import TensorViewType, TileType


@irdl_attr_definition
class QueueType(ParametrizedAttribute, TypeAttribute):
    name = "pto.pipe"


class LoweredOp(PtoOp):
    """An op that no back end sees."""


class LoweredInitializeOp(LoweredOp, DeclaresQueueOp):
    """Declares a queue. Its operands are the slots in global memory, if any, and then each ring's consumer buffer."""

    THROUGH_GM: ClassVar[bool]

    addresses = var_operand_def()
    result = result_def(QueueType)

    def verify_(self) -> None:
        super().verify_()
        if not 1 <= len(self.addresses) <= 2 + self.THROUGH_GM:
            raise mismatch(f"1 to {2 + self.THROUGH_GM} operands", len(self.addresses))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        keys = parser.parse_optional_attr_dict()
        operands = parser.parse_comma_separated_list(Parser.Delimiter.PAREN, lambda: parse_typed_operand(parser))
        keys |= parser.parse_optional_attr_dict()
        parser.parse_punctuation("->")
        return cls.create(operands=operands, result_types=[parser.parse_type()]).with_keys(keys)

    def print(self, printer: Printer) -> None:
        self.print_keys(printer)
        printer.print_string(" (")
        printer.print_list(self.addresses, lambda value: show(printer, value, " : ", value.type))
        show(printer, ") -> ", self.result.type)


@irdl_op_definition
class InitializeL2G2LPipeOp(LoweredInitializeOp):
    """A queue through global memory."""

    name = "pto.initialize_l2g2l_pipe"
    THROUGH_GM: ClassVar = True


@irdl_op_definition
class InitializeL2LPipeOp(LoweredInitializeOp):
    """A queue whose producer writes the consumer's memory."""

    name = "pto.initialize_l2l_pipe"
    THROUGH_GM: ClassVar = False


class DeclareEntryOp(LoweredOp):
    """A handle that has no memory until `tpop` or `talloc` binds it."""

    traits = traits_def(Synchronises())

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation("->")
        return cls.create(result_types=[parser.parse_type()], attributes=attributes)

    def print(self, printer: Printer) -> None:
        show(printer, attributes_of(printer, self), " -> ", self.results[0].type)


@irdl_op_definition
class DeclareTileOp(DeclareEntryOp):
    """For a tile."""

    name = "pto.declare_tile"
    result = result_def(TileType)


@irdl_op_definition
class DeclareGlobalOp(DeclareEntryOp):
    """For a view of a slot."""

    name = "pto.declare_global"
    result = result_def(TensorViewType)


class LoweredQueueOp(LoweredOp, KeyedOp):
    """Its operands are the entry, which `tfree` may leave out, the queue, and optionally a subblock index."""

    STANDS_FOR: ClassVar[type[QueueOp]]

    arguments = var_operand_def()
    stated_split = prop_def(IntegerAttr, prop_name="split")
    traits = traits_def(Synchronises())

    @property
    def _queue_position(self) -> int | None:
        return next((at for at, value in enumerate(self.arguments) if isinstance(value.type, QueueType)), None)

    @property
    def entry(self) -> SSAValue | None:
        return self.arguments[0] if self._queue_position else None

    @property
    def queue(self) -> SSAValue:
        return self.arguments[self._queue_position or 0]

    @property
    def subblock(self) -> SSAValue | None:
        return None if self.arguments[-1] is self.queue else self.arguments[-1]

    @property
    def split(self) -> Split:
        return Split(self.stated_split.value.data)

    def verify_(self) -> None:
        if self._queue_position not in ((0, 1) if self.STANDS_FOR is FreeOp else (1,)):
            raise mismatch(f"an entry and then a !{QueueType.name}", ", ".join(map(str, self.operand_types)))
        if self.stated_split.value.data not in list(Split):
            raise mismatch("a split from 0 to 4", self.stated_split.value.data)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_parens():
            names = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_unresolved_operand)
            operands, _ = parse_typed(parser, names)
        keys, subblock = PushOp.parse_tail(parser)
        return cls.create(operands=operands if subblock is None else [*operands, subblock]).with_keys(keys)

    def print(self, printer: Printer) -> None:
        listed = [value for value in (self.entry, self.queue) if value is not None]
        show(printer, "(", listed, " : ", ", ".join(str(value.type) for value in listed), ")")
        self.print_keys(printer)
        if self.subblock is not None:
            show(printer, " aiv_subblockid(", self.subblock, ")")


@irdl_op_definition
class TPushOp(LoweredQueueOp):
    """`tpush_to_aiv` or `tpush_to_aic`."""

    name = "pto.tpush"
    STANDS_FOR: ClassVar = PushOp


@irdl_op_definition
class TPopOp(LoweredQueueOp):
    """`tpop_from_aic` or `tpop_from_aiv`, into a declared handle."""

    name = "pto.tpop"
    STANDS_FOR: ClassVar = PopOp


@irdl_op_definition
class TFreeOp(LoweredQueueOp):
    """`tfree_from_aic` or `tfree_from_aiv`."""

    name = "pto.tfree"
    STANDS_FOR: ClassVar = FreeOp


@irdl_op_definition
class TAllocOp(LoweredQueueOp):
    """`talloc_to_aiv` or `talloc_to_aic`, into a declared handle."""

    name = "pto.talloc"
    STANDS_FOR: ClassVar = AllocSlotOp

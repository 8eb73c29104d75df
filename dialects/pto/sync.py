"""Flags and barriers, which order the work of a core's pipes. Sequential execution ignores them."""

from abc import abstractmethod
from collections.abc import Callable
from enum import StrEnum
from typing import ClassVar, Self, TypeVar

from xdsl.dialects.builtin import IndexType
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoc.dialects.pto.attributes import Event, EventAttr, OpClass, OpClassAttr, Pipe, PipeAttr
from ptoc.dialects.pto.base import PtoOp
from ptoc.dialects.pto.syntax import attributes_of, parse_index, show

EnumT = TypeVar("EnumT", bound=StrEnum)
EventT = TypeVar("EventT")


def parse_name(parser: Parser, values: type[EnumT], *prefixes: str) -> EnumT:
    """`<X>`, `"X"` or `#prefix<X>`."""
    start = parser.pos
    if (word := parser.parse_optional_str_literal()) is None:
        for prefix in prefixes:
            parser.parse_optional_characters(f"#{prefix}")
        with parser.in_angle_brackets():
            word = parser.parse_identifier()
    if word not in list(values):
        parser.raise_error(f"unsupported name '{word}': expected one of {', '.join(values)}", start)
    return values(word)


def _parse_pipe(parser: Parser) -> Pipe:
    return parse_name(parser, Pipe, PipeAttr.name)


def _parse_op_class(parser: Parser) -> OpClass:
    return parse_name(parser, OpClass, OpClassAttr.name, "pto.pipe_event_type")


def _parse_event(parser: Parser) -> int:
    return parse_name(parser, Event, EventAttr.name).number


class SyncOp(PtoOp):
    """A flag or a barrier."""


class FlagOp(SyncOp):
    """Sets a flag once `source` has finished its earlier work, or stalls `target` until that flag is set."""

    IS_SET: ClassVar[bool]

    @property
    @abstractmethod
    def source(self) -> Pipe: ...

    @property
    @abstractmethod
    def target(self) -> Pipe: ...

    @property
    @abstractmethod
    def event(self) -> int | SSAValue: ...


class StaticFlagOp(FlagOp):
    src_pipe = prop_def(PipeAttr)
    dst_pipe = prop_def(PipeAttr)
    event_id = prop_def(EventAttr)

    def __init__(self, source: Pipe, target: Pipe, event: int) -> None:
        event_id = EventAttr(list(Event)[event])
        super().__init__(properties={"src_pipe": PipeAttr(source), "dst_pipe": PipeAttr(target), "event_id": event_id})

    @property
    def source(self) -> Pipe:
        return self.src_pipe.data

    @property
    def target(self) -> Pipe:
        return self.dst_pipe.data

    @property
    def event(self) -> int:
        return self.event_id.data.number

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = cls(*_parse_triple(parser, _parse_pipe, _parse_event))
        return op.with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        show(printer, f"[<{self.source}>, <{self.target}>, <{self.event_id.data}>]", attributes_of(printer, self))


class DynamicFlagOp(FlagOp):
    event_id = operand_def(IndexType)
    src_pipe = prop_def(PipeAttr)
    dst_pipe = prop_def(PipeAttr)

    def __init__(self, source: Pipe, target: Pipe, event: SSAValue) -> None:
        super().__init__(operands=[event], properties={"src_pipe": PipeAttr(source), "dst_pipe": PipeAttr(target)})

    @property
    def source(self) -> Pipe:
        return self.src_pipe.data

    @property
    def target(self) -> Pipe:
        return self.dst_pipe.data

    @property
    def event(self) -> SSAValue:
        return self.event_id

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = cls(*_parse_triple(parser, _parse_pipe, parse_index))
        return op.with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        show(printer, f"[<{self.source}>, <{self.target}>, ", self.event_id, "]", attributes_of(printer, self))


class OpClassFlagOp(FlagOp):
    src_op = prop_def(OpClassAttr)
    dst_op = prop_def(OpClassAttr)
    event_id = prop_def(EventAttr)

    def __init__(self, source: OpClass, target: OpClass, event: int) -> None:
        event_id = EventAttr(list(Event)[event])
        super().__init__(
            properties={"src_op": OpClassAttr(source), "dst_op": OpClassAttr(target), "event_id": event_id}
        )

    @property
    def source(self) -> Pipe:
        return self.src_op.data.pipe

    @property
    def target(self) -> Pipe:
        return self.dst_op.data.pipe

    @property
    def event(self) -> int:
        return self.event_id.data.number

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = cls(*_parse_triple(parser, _parse_op_class, _parse_event))
        return op.with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        show(printer, "[", self.src_op, ", ", self.dst_op, f", <{self.event_id.data}>]", attributes_of(printer, self))


def _parse_triple(
    parser: Parser, parse_end: Callable[[Parser], EnumT], parse_event: Callable[[Parser], EventT]
) -> tuple[EnumT, EnumT, EventT]:
    with parser.in_square_brackets():
        source = parse_end(parser)
        parser.parse_punctuation(",")
        target = parse_end(parser)
        parser.parse_punctuation(",")
        return source, target, parse_event(parser)


@irdl_op_definition
class SetFlagOp(StaticFlagOp):
    """Sets a flag."""

    name = "pto.set_flag"
    IS_SET: ClassVar = True


@irdl_op_definition
class WaitFlagOp(StaticFlagOp):
    """Waits for a flag, and clears it."""

    name = "pto.wait_flag"
    IS_SET: ClassVar = False


@irdl_op_definition
class SetFlagDynOp(DynamicFlagOp):
    """`set_flag` with a computed event id."""

    name = "pto.set_flag_dyn"
    IS_SET: ClassVar = True


@irdl_op_definition
class WaitFlagDynOp(DynamicFlagOp):
    """`wait_flag` with a computed event id."""

    name = "pto.wait_flag_dyn"
    IS_SET: ClassVar = False


@irdl_op_definition
class RecordEventOp(OpClassFlagOp):
    """`set_flag` between the pipes of two kinds of op."""

    name = "pto.record_event"
    IS_SET: ClassVar = True


@irdl_op_definition
class WaitEventOp(OpClassFlagOp):
    """`wait_flag` between the pipes of two kinds of op."""

    name = "pto.wait_event"
    IS_SET: ClassVar = False


class DrainOp(SyncOp):
    """Lets nothing more start on `pipe`, which may be `Pipe.ALL`, until its earlier work has finished."""

    @property
    @abstractmethod
    def pipe(self) -> Pipe: ...


@irdl_op_definition
class BarrierOp(DrainOp):
    """Drains one pipe, or all."""

    name = "pto.barrier"

    drained = prop_def(PipeAttr, prop_name="pipe")

    def __init__(self, pipe: Pipe) -> None:
        super().__init__(properties={"pipe": PipeAttr(pipe)})

    @property
    def pipe(self) -> Pipe:
        return self.drained.data

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls(_parse_pipe(parser)).with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        show(printer, f" <{self.pipe}>", attributes_of(printer, self))


@irdl_op_definition
class BarrierSyncOp(DrainOp):
    """Drains the pipe of a kind of op."""

    name = "pto.barrier_sync"

    op_type = prop_def(OpClassAttr)

    def __init__(self, op_class: OpClass) -> None:
        super().__init__(properties={"op_type": OpClassAttr(op_class)})

    @property
    def pipe(self) -> Pipe:
        return self.op_type.data.pipe

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_square_brackets():
            op = cls(_parse_op_class(parser))
        return op.with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        show(printer, f"[<{self.op_type.data}>]", attributes_of(printer, self))

"""Signals between cores. Each core has a counter for each flag id: a set adds one, and a wait takes one."""

from collections.abc import Iterable
from enum import IntEnum, StrEnum
from typing import ClassVar, Final, Self

from xdsl.dialects.builtin import IndexType, IntegerAttr, i32
from xdsl.ir import SSAValue
from xdsl.irdl import (
    irdl_attr_definition,
    irdl_op_definition,
    operand_def,
    opt_attr_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
    traits_def,
    var_operand_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoc.dialects.building import Index, folded
from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto.attributes import EnumAttr, KernelKind, Pipe, PipeAttr
from ptoc.dialects.pto.base import PtoOp
from ptoc.dialects.pto.effects import Synchronises
from ptoc.dialects.pto.expectations import mismatch
from ptoc.dialects.pto.hardware import SIGNAL_IDS, VECTOR_CORES
from ptoc.dialects.pto.sync import parse_name
from ptoc.dialects.pto.syntax import attributes_of, parse_index, parse_typed, show
from ptoc.dialects.pto.types import PtrType, ViewType


class SignalMode(IntEnum):
    """Whom a signal joins. A counter goes up once every core on the setting side has set the flag."""

    ALL_OF_KIND = 0
    """All cores of the setter's kind, in all blocks."""
    VECTOR_PAIR = 1
    """The two vector cores of a group."""
    GROUP = 2
    """The cube core with both of its vector cores."""
    ONE_VECTOR = 4
    """The cube core with one vector core. The cube adds `SIGNAL_IDS` to the id for core 1."""


class CrossCoreOp(PtoOp):
    """An op that synchronises cores, and moves no data."""

    traits = traits_def(Synchronises())


class SignalOp(CrossCoreOp):
    """Sets a flag once `pipe` has finished its earlier work, or waits for one."""

    IS_SET: ClassVar[bool]

    dynamic_id = opt_operand_def(IndexType)
    static_id = opt_prop_def(IntegerAttr, prop_name="event_id")
    stated_pipe = prop_def(PipeAttr, prop_name="pipe")
    ffts_mode = opt_attr_def(IntegerAttr)

    def __init__(self, pipe: Pipe, flag: Index, mode: SignalMode | None = None) -> None:
        static_id = IntegerAttr(flag, i32) if isinstance(flag, int) else None
        super().__init__(
            operands=[None if isinstance(flag, int) else flag],
            properties={"pipe": PipeAttr(pipe), "event_id": static_id},
            attributes={"ffts_mode": None if mode is None else IntegerAttr(int(mode), i32)},
        )

    @property
    def pipe(self) -> Pipe:
        return self.stated_pipe.data

    @property
    def flag(self) -> Index:
        return folded(self.operands[0]) if self.static_id is None else self.static_id.value.data

    @property
    def mode(self) -> SignalMode:
        """A wait takes from its core's counter whatever the mode."""
        if self.ffts_mode is not None:
            return SignalMode(self.ffts_mode.value.data)
        return SignalMode.ONE_VECTOR if isinstance(self.flag, int) and self.flag >= SIGNAL_IDS else SignalMode.GROUP

    def verify_(self) -> None:
        if (self.dynamic_id is None) == (self.static_id is None):
            raise mismatch("one flag id", "none" if self.static_id is None else "two")
        if self.ffts_mode is not None and self.ffts_mode.value.data not in list(SignalMode):
            raise mismatch("an ffts_mode of 0, 1, 2 or 4", self.ffts_mode.value.data)
        limit = SIGNAL_IDS * (VECTOR_CORES if self.mode is SignalMode.ONE_VECTOR else 1)
        if isinstance(self.flag, int) and not 0 <= self.flag < limit:
            raise mismatch(f"a flag id from 0 to {limit - 1}", self.flag)
        if self.pipe is Pipe.ALL:
            raise mismatch("one pipe", self.pipe)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        pipe = parse_name(parser, Pipe, PipeAttr.name)
        parser.parse_punctuation(",")
        flag = parser.parse_optional_integer(allow_boolean=False)
        op = cls(pipe, parse_index(parser) if flag is None else flag)
        return op.with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        flag = str(self.flag) if self.dynamic_id is None else self.dynamic_id
        show(printer, f" <{self.pipe}>, ", flag, attributes_of(printer, self))


@irdl_op_definition
class SyncSetOp(SignalOp):
    """Signals other cores."""

    name = "pto.sync.set"
    IS_SET: ClassVar = True


@irdl_op_definition
class SyncWaitOp(SignalOp):
    """Waits for a signal from other cores."""

    name = "pto.sync.wait"
    IS_SET: ClassVar = False


@irdl_op_definition
class SetFftsOp(CrossCoreOp):
    """Tells an A2 core where the counters of its signals are. It changes no value."""

    name = "pto.set_ffts"

    address = operand_def(PtrType)

    assembly_format = "$address attr-dict `:` type($address)"


class SyncAllMode(StrEnum):
    HARD = "hard"
    SOFT = "soft"


class SyncCoreType(StrEnum):
    VECTOR = "aiv_only"
    CUBE = "aic_only"
    BOTH = "mix"


_KINDS: Final = {
    SyncCoreType.VECTOR: frozenset([KernelKind.VECTOR]),
    SyncCoreType.CUBE: frozenset([KernelKind.CUBE]),
    SyncCoreType.BOTH: frozenset(KernelKind),
}


@irdl_attr_definition
class SyncAllModeAttr(EnumAttr[SyncAllMode]):
    name = "pto.sync_all_mode"
    VALUES = SyncAllMode


@irdl_attr_definition
class SyncCoreTypeAttr(EnumAttr[SyncCoreType]):
    name = "pto.sync_core_type"
    VALUES = SyncCoreType


@irdl_op_definition
class SyncAllOp(CrossCoreOp):
    """Drains the core's pipes, and waits for every core of the named kinds in all blocks.

    The soft form is given a workspace to poll, and perhaps how many cores take part.
    """

    name = "pto.syncall"

    arguments = var_operand_def()
    mode = prop_def(SyncAllModeAttr)
    core_type = prop_def(SyncCoreTypeAttr)

    def __init__(self, kinds: Iterable[KernelKind]) -> None:
        core_type = {named: key for key, named in _KINDS.items()}[frozenset(kinds)]
        properties = {"mode": SyncAllModeAttr(SyncAllMode.HARD), "core_type": SyncCoreTypeAttr(core_type)}
        super().__init__(operands=[[]], properties=properties)

    @property
    def kinds(self) -> frozenset[KernelKind]:
        return _KINDS[self.core_type.data]

    @property
    def is_soft(self) -> bool:
        return self.mode.data is SyncAllMode.SOFT

    @property
    def workspace(self) -> SSAValue | None:
        return self.arguments[0] if self.arguments else None

    @property
    def used_cores(self) -> SSAValue | None:
        return self.arguments[1] if len(self.arguments) > 1 else None

    def verify_(self) -> None:
        if not self.is_soft and self.arguments:
            raise mismatch("no operands in the hard mode", len(self.arguments))
        if self.is_soft and len(self.arguments) not in (1, 2):
            raise mismatch("a workspace and, optionally, a number of cores in the soft mode", len(self.arguments))
        if self.workspace is not None:
            type = self.workspace.type
            if not isinstance(type, PtrType | ViewType) or type.element is not ElementType.I32:
                raise mismatch("a pointer or a view of i32 as the workspace", type)
        if self.used_cores is not None and self.used_cores.type != i32:
            raise mismatch("an i32 as the number of cores", self.used_cores.type)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_parens():
            names = parser.parse_optional_undelimited_comma_separated_list(
                parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
            )
            operands = parse_typed(parser, names)[0] if names else []
        parser.parse_keyword("mode")
        parser.parse_punctuation("=")
        mode = SyncAllModeAttr(parse_name(parser, SyncAllMode, SyncAllModeAttr.name))
        parser.parse_punctuation(",")
        parser.parse_keyword("core_type")
        parser.parse_punctuation("=")
        core_type = SyncCoreTypeAttr(parse_name(parser, SyncCoreType, SyncCoreTypeAttr.name))
        op = cls.create(operands=operands, properties={"mode": mode, "core_type": core_type})
        return op.with_attributes(parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        types = " : " * bool(self.arguments) + ", ".join(map(str, self.operand_types))
        show(printer, "(", self.arguments, types, ") mode = ", self.mode, ", core_type = ", self.core_type)
        printer.print_op_attributes(self.attributes)

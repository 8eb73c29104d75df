"""What passes may ask of an op: its pipe, and the memory that it reads and writes."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import ClassVar, Self

from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import IRDLOperation, operand_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.attributes import Pipe
from ptoc.dialects.pto.hardware import Space, pipe_between
from ptoc.dialects.pto.syntax import attributes_of, parse_group, print_group
from ptoc.dialects.pto.types import space_of


class PtoOp(IRDLOperation):
    """An op of the pto dialect."""

    def verify_(self) -> None:
        from ptoc.dialects.pto.rules import check_structure  # which is written in terms of the ops

        self.verify_form()
        check_structure(self)

    def verify_form(self) -> None:
        """Checks the counts and kinds of operands and attributes, on which the op's accessors rely."""

    def with_attributes(self, attributes: Mapping[str, Attribute]) -> Self:
        self.attributes.update(attributes)
        return self


class PipeOp(PtoOp):
    """An op that runs on one of a core's pipes and touches memory, through tiles, views or pointers."""

    @property
    @abstractmethod
    def pipe(self) -> Pipe: ...

    def reads(self) -> tuple[SSAValue, ...]:
        return ()

    def writes(self) -> tuple[SSAValue, ...]:
        """What it may change, the scratch tile included."""
        return ()

    @property
    def scratch(self) -> SSAValue | None:
        """A tile that never affects the result, and whose contents are undefined afterwards."""
        return None

    @property
    def may_overlap_source(self) -> bool:
        """Whether a chip lets the destination be exactly a source of the same element size and pitch."""
        return False


class Access(Enum):
    """Which part of an operand goes into element (i, j) of the result."""

    ELEMENT = "a[i, j]"
    SCALAR = "a number"
    PER_ROW = "a[i, 0]"
    ROW_BLOCK = "a[i, j % (32 / element size)]"
    PER_COLUMN = "a[0, j]"
    SINGLE = "a[0, 0]"
    MASK = "bit j % 8 of byte j / 8 of row i"
    SCRATCH = "nothing"


class TileOp(PipeOp):
    """An op of the form `ins(…) outs(dst)`."""

    ins = var_operand_def()
    dst = operand_def()

    FORM: ClassVar[tuple[Access, ...]]
    """The role of each operand in `ins`. A scratch tile may be left out."""

    def __init__(self, ins: Sequence[SSAValue], dst: SSAValue, attributes: Mapping[str, Attribute] | None = None):
        super().__init__(operands=[ins, dst], attributes=attributes)

    @property
    def route(self) -> tuple[Space, Space]:
        """The spaces of the first source and of the destination. A number counts as being where it goes."""
        target = space_of(self.dst) or Space.VEC
        return space_of(self.operands[0]) or target, target

    @property
    def pipe(self) -> Pipe:
        source, target = self.route
        if (pipe := pipe_between(source, target)) is None:
            raise error_at(self, f"{self.name}: no chip can read from {source} and write to {target} in one op")
        return pipe

    @property
    def form(self) -> tuple[Access, ...]:
        """`FORM`, for the operands that are present."""
        if len(self.operands) - 1 == len(self.FORM):
            return self.FORM
        return tuple(role for role in self.FORM if role is not Access.SCRATCH)

    @property
    def sources(self) -> tuple[SSAValue, ...]:
        """`ins` without the scratch tile."""
        return tuple(value for value, role in zip(self.ins, self.form, strict=True) if role is not Access.SCRATCH)

    @property
    def scratch(self) -> SSAValue | None:
        form = self.form
        return self.ins[form.index(Access.SCRATCH)] if Access.SCRATCH in form else None

    def set_scratch(self, tile: SSAValue) -> None:
        """Adds or replaces the scratch tile, in its place among the operands."""
        ins = list(self.sources)
        ins.insert(self.FORM.index(Access.SCRATCH), tile)
        self.operands = [*ins, self.dst]

    def reads(self) -> tuple[SSAValue, ...]:
        pairs = zip(self.ins, self.form, strict=True)
        return tuple(value for value, role in pairs if role not in (Access.SCALAR, Access.SCRATCH))

    def writes(self) -> tuple[SSAValue, ...]:
        return (self.dst,) if (scratch := self.scratch) is None else (self.dst, scratch)

    @property
    def has_attributes_in_ins(self) -> bool:
        return False

    def verify_form(self) -> None:
        if len(self.ins) != len(self.form):
            optional = " and an optional scratch tile" * (Access.SCRATCH in self.FORM)
            required = sum(role is not Access.SCRATCH for role in self.FORM)
            raise VerifyException(f"expected {required} input{'s' * (required != 1)}{optional}, found {len(self.ins)}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        ins, attributes = parse_group(parser, "ins")
        start = parser.pos
        outs, _ = parse_group(parser, "outs")
        if len(outs) != 1:
            parser.raise_error(f"expected 1 destination, found {len(outs)}", start)
        return cls.create(operands=[*ins, *outs], attributes=attributes | parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        inside = self.has_attributes_in_ins
        print_group(printer, "ins", self.ins, attributes_of(printer, self) if inside else "")
        print_group(printer, "outs", [self.dst])
        if not inside:
            printer.print_op_attributes(self.attributes)

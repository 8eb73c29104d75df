"""What passes may ask of an op: its pipe, and the memory that it reads and writes."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import ClassVar, Self, cast

from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.irdl import opt_prop_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import EffectInstance, MemoryEffect, MemoryEffectKind

from ptoc.dialects.locations import error_at
from ptoc.dialects.nominal import NominalOp
from ptoc.dialects.pto.attributes import Pipe
from ptoc.dialects.pto.effects import ReadsValidShapes, on_contents
from ptoc.dialects.pto.expectations import expect_plain_vectors, mismatch
from ptoc.dialects.pto.hardware import Space, pipe_between
from ptoc.dialects.pto.syntax import attributes_of, parse_group, print_group
from ptoc.dialects.pto.types import space_of


class PtoOp(NominalOp):
    """An op of the pto dialect."""

    def with_attributes(self, attributes: Mapping[str, Attribute]) -> Self:
        self.attributes.update(attributes)
        return self


class _AccessesContents(MemoryEffect):
    @classmethod
    def get_effects(cls, op: Operation) -> set[EffectInstance]:
        op = cast(PipeOp, op)
        return on_contents(MemoryEffectKind.READ, op.reads()) | on_contents(MemoryEffectKind.WRITE, op.writes())


class PipeOp(PtoOp):
    """An op that runs on one of a core's pipes and touches memory, through tiles, views or pointers."""

    traits = traits_def(_AccessesContents())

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


def writes_global_memory(root: Operation) -> bool:
    """Whether `root`, or an op inside it, does."""
    written = (value for op in root.walk() if isinstance(op, PipeOp) for value in op.writes())
    return any(space_of(value) is Space.GM for value in written)


class Access(Enum):
    """Which part of an operand an op touches for element (i, j) of its result."""

    ELEMENT = "a[i, j]"
    ANY = "any element, inside the valid region or not"
    SCALAR = "a number"
    PER_ROW = "a[i, 0]"
    ROW_BLOCK = "a[i, j % (32 / element size)]"
    PER_COLUMN = "a[0, j]"
    SINGLE = "a[0, 0]"
    MASK = "bit j % 8 of byte j / 8 of row i"
    SCRATCH = "nothing"

    @staticmethod
    def broadcasting(down: bool, along: bool) -> "Access":
        """Of a tile whose one row may serve all the way down, and whose one column all along each row."""
        if down:
            return Access.SINGLE if along else Access.PER_COLUMN
        return Access.PER_ROW if along else Access.ELEMENT


class TileOp(PipeOp):
    """An op of the form `ins(…) outs(…)`. The roles of its operands give its effects."""

    ins_and_outs = var_operand_def()
    out_count = opt_prop_def(IntegerAttr)
    """How many of the operands are `outs`. It is left out for one."""
    traits = traits_def(ReadsValidShapes())

    FORM: ClassVar[tuple[Access, ...]]
    """The role of each operand in `ins`. A scratch tile may be left out."""
    OUT_FORM: ClassVar[tuple[Access, ...]] = (Access.ANY,)
    """The same for `outs`."""
    TAKES_CUBE_TILES: ClassVar[bool] = False
    """Whether its tiles may be boxed, or lie outside `vec`."""

    def __init__(
        self,
        ins: Sequence[SSAValue],
        dst: SSAValue,
        attributes: Mapping[str, Attribute] | None = None,
        other_outs: Sequence[SSAValue] = (),
    ) -> None:
        super().__init__(operands=[[]], attributes=attributes)
        self.set_operands(ins, [dst, *other_outs])

    @classmethod
    def form_for(cls, operands: Sequence[SSAValue]) -> "type[TileOp]":
        """The class that this one's name stands for, with these operands."""
        return cls

    def set_operands(self, ins: Sequence[SSAValue], outs: Sequence[SSAValue]) -> None:
        self.operands = [*ins, *outs]
        self.out_count = None if len(outs) == 1 else IntegerAttr(len(outs), i64)

    @property
    def _first_out(self) -> int:
        """Counted from the end of the operands."""
        return -1 if (count := self.out_count) is None else -count.value.data

    @property
    def ins(self) -> Sequence[SSAValue]:
        return self.operands[: self._first_out]

    @property
    def outs(self) -> Sequence[SSAValue]:
        return self.operands[self._first_out :]

    @property
    def dst(self) -> SSAValue:
        """The first of `outs`."""
        return self.operands[self._first_out]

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
        return _present(self.FORM, len(self.operands) + self._first_out)

    @property
    def out_form(self) -> tuple[Access, ...]:
        """`OUT_FORM`, for the operands that are present."""
        return _present(self.OUT_FORM, -self._first_out)

    @property
    def sources(self) -> tuple[SSAValue, ...]:
        """`ins` without the scratch tile."""
        return tuple(value for value, role in zip(self.ins, self.form, strict=True) if role is not Access.SCRATCH)

    @property
    def scratch(self) -> SSAValue | None:
        roles = self.form + self.out_form
        return self.operands[roles.index(Access.SCRATCH)] if Access.SCRATCH in roles else None

    def set_scratch(self, tile: SSAValue | None) -> None:
        """Adds, replaces or removes the scratch tile, in its place among the operands."""
        ins = list(self.sources)
        outs = [value for value, role in zip(self.outs, self.out_form, strict=True) if role is not Access.SCRATCH]
        if tile is not None:
            group, form = (ins, self.FORM) if Access.SCRATCH in self.FORM else (outs, self.OUT_FORM)
            group.insert(form.index(Access.SCRATCH), tile)
        self.set_operands(ins, outs)

    @property
    def keeps_to_valid_regions(self) -> bool:
        """Whether the op neither reads nor writes the rest of any tile."""
        return Access.ANY not in self.form + self.out_form

    def reads(self) -> tuple[SSAValue, ...]:
        pairs = zip(self.ins, self.form, strict=True)
        return tuple(value for value, role in pairs if role not in (Access.SCALAR, Access.SCRATCH))

    def writes(self) -> tuple[SSAValue, ...]:
        pairs = zip(self.outs, self.out_form, strict=True)
        outs = tuple(value for value, role in pairs if role not in (Access.SCALAR, Access.SCRATCH))
        return outs if (scratch := self.scratch) is None else (*outs, scratch)

    @property
    def has_attributes_in_ins(self) -> bool:
        return False

    def verify_(self) -> None:
        if not 0 < -self._first_out <= len(self.operands):
            raise mismatch(f"{-self._first_out} of its operands to be destinations", f"{len(self.operands)} operands")
        if len(self.ins) != len(self.form):
            raise mismatch(_counted(self.FORM, "input"), len(self.ins))
        if len(self.outs) != len(self.out_form):
            raise mismatch(_counted(self.OUT_FORM, "destination"), len(self.outs))
        if not self.TAKES_CUBE_TILES:
            expect_plain_vectors(self.operands)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        ins, attributes = parse_group(parser, "ins")
        outs, _ = parse_group(parser, "outs")
        op = cls.create(attributes=attributes | parser.parse_optional_attr_dict())
        op.set_operands(ins, outs)
        return op

    def print(self, printer: Printer) -> None:
        inside = self.has_attributes_in_ins
        print_group(printer, "ins", self.ins, attributes_of(printer, self) if inside else "")
        print_group(printer, "outs", self.outs)
        if not inside:
            printer.print_op_attributes(self.attributes)


def _present(form: tuple[Access, ...], count: int) -> tuple[Access, ...]:
    return form if count == len(form) else tuple(role for role in form if role is not Access.SCRATCH)


def _counted(form: tuple[Access, ...], noun: str) -> str:
    required = sum(role is not Access.SCRATCH for role in form)
    return f"{required} {noun}{'s' * (required != 1)}{' and an optional scratch tile' * (Access.SCRATCH in form)}"

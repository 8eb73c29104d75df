"""What the calls of the vector pipe share: their two forms, their syntax and their limits."""

from collections.abc import Collection, Sequence
from enum import Enum
from typing import ClassVar, NamedTuple, Self

from xdsl.dialects.builtin import DenseArrayBase, IndexType, StringAttr, i32
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import IRDLOperation, opt_prop_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.ascendc.limits import MAX_STRIDE, check_range
from ptoc.dialects.ascendc.tensors import check_aligned, check_element
from ptoc.dialects.ascendc.types import LocalTensorType, element_of
from ptoc.dialects.elements import ElementType
from ptoc.dialects.pto.arch import Arch, arch_of
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.hardware import MAX_REPEATS, REPEAT_BYTES


class Role(Enum):
    TENSOR = "a local tensor of the call's element type"
    CONVERTED = "a local tensor of another element type"
    BITS = "a local tensor of ui8, with one bit for each lane"
    SCALAR = "a number of the call's element type"


class Count(NamedTuple):
    """The count form: this many contiguous elements."""

    elements: SSAValue


class Repeats(NamedTuple):
    """The repeat form: the first `mask` lanes, `times` times. Each strided operand has two strides, in blocks."""

    mask: SSAValue
    times: SSAValue
    block_strides: Sequence[int]
    """From one block of a repeat to the next."""
    repeat_strides: Sequence[int]
    """From one repeat to the next."""


class VectorOp(IRDLOperation):
    """`name %dst, %src… [MODE] count(%n)`, or `… mask(%m) repeat(%r) block_strides [...] repeat_strides [...]`."""

    CALL: ClassVar[str]
    """The function's name in Ascend C."""
    ROLES: ClassVar[tuple[Role, ...]]
    """The role of each argument, from the destination on."""
    A2_TYPES: ClassVar[frozenset[ElementType]]
    A5_TYPES: ClassVar[frozenset[ElementType]]
    MAX_REPEAT_STRIDE: ClassVar[int] = MAX_STRIDE

    values = var_operand_def()
    """The arguments, followed by the count or by the mask and the repeat count."""
    mode = opt_prop_def(StringAttr)
    block_strides = opt_prop_def(DenseArrayBase.constr(i32))
    repeat_strides = opt_prop_def(DenseArrayBase.constr(i32))

    @classmethod
    def of(cls, arguments: Sequence[SSAValue], extent: Count | Repeats, mode: str | None = None) -> Self:
        properties: dict[str, Attribute] = {} if mode is None else {"mode": StringAttr(mode)}
        if isinstance(extent, Count):
            return cls.create(operands=[*arguments, extent.elements], properties=properties)
        properties["block_strides"] = DenseArrayBase.from_list(i32, extent.block_strides)
        properties["repeat_strides"] = DenseArrayBase.from_list(i32, extent.repeat_strides)
        return cls.create(operands=[*arguments, extent.mask, extent.times], properties=properties)

    @classmethod
    def types(cls, arch: Arch) -> frozenset[ElementType]:
        return cls.A5_TYPES if arch is Arch.A5 else cls.A2_TYPES

    @classmethod
    def has_count_form(cls, arch: Arch) -> bool:
        return True

    @classmethod
    def has_repeat_form(cls, element: ElementType) -> bool:
        return element.size in (2, 4)

    def modes(self, arch: Arch) -> Collection[str | None]:
        """The enumerators that this call takes, with None if it can do without."""
        return (None,)

    @property
    def arguments(self) -> Sequence[SSAValue]:
        return self.operands[: len(self.ROLES)]

    @property
    def element(self) -> ElementType:
        return element_of(self.operands[self.ROLES.index(Role.TENSOR)])

    @property
    def extent(self) -> Count | Repeats:
        if self.block_strides is None or self.repeat_strides is None:
            return Count(self.operands[-1])
        mask, times = self.operands[-2:]
        return Repeats(mask, times, self.block_strides.get_values(), self.repeat_strides.get_values())

    def verify_(self) -> None:
        arch = arch_of(self)
        self._verify_operands()
        if self.element not in self.types(arch):
            raise VerifyException(f"{arch} has no {self.CALL} for {self.element}")
        if (mode := None if self.mode is None else self.mode.data) not in (modes := self.modes(arch)):
            expected = ", ".join(each or "no mode" for each in modes)
            raise VerifyException(f"expected {expected} for these types on {arch}, found {mode or 'no mode'}")
        self.verify_alignment()
        least = int(not chip_of(arch).ignores_empty_calls)
        if isinstance(extent := self.extent, Repeats):
            self._verify_repeats(extent, least)
        elif self.has_count_form(arch):
            check_range("a count", extent.elements, least, (1 << 31) - 1)
        else:
            raise VerifyException(f"{self.CALL} has no count form on {arch}")

    def verify_alignment(self) -> None:
        for argument in self.arguments:
            check_aligned(argument)

    def _verify_operands(self) -> None:
        sizes = self.operands[len(self.ROLES) :]
        if len(sizes) != (2 if self.block_strides and self.repeat_strides else 1):
            raise VerifyException(f"expected {len(self.ROLES)} arguments, and a count or a mask and a repeat count")
        if any(size.type != IndexType() for size in sizes):
            raise VerifyException("expected counts and masks of type index")
        for role, argument in zip(self.ROLES, self.arguments, strict=True):
            if role is not Role.SCALAR and not isinstance(argument.type, LocalTensorType):
                raise VerifyException(f"expected {role.value}, found {argument.type}")
        element = self.element
        for role, argument in zip(self.ROLES, self.arguments, strict=True):
            if role is Role.SCALAR and argument.type != element.signless:
                raise VerifyException(f"expected a scalar of type {element.signless}, found {argument.type}")
            if role in (Role.TENSOR, Role.BITS):
                check_element(argument, element if role is Role.TENSOR else ElementType.U8)

    def _verify_repeats(self, extent: Repeats, least: int) -> None:
        if not self.has_repeat_form(self.element):
            raise VerifyException(f"{self.CALL} has no repeat form for {self.element}")
        pairs = zip(self.ROLES, self.arguments, strict=True)
        strided = [element_of(argument) for role, argument in pairs if role in (Role.TENSOR, Role.CONVERTED)]
        if not len(extent.block_strides) == len(extent.repeat_strides) == len(strided):
            raise VerifyException(f"expected {len(strided)} block strides and as many repeat strides")
        check_range("a mask", extent.mask, 1, REPEAT_BYTES // max(element.size for element in strided))
        check_range("a repeat count", extent.times, least, MAX_REPEATS)
        for position, (block, repeat) in enumerate(zip(extent.block_strides, extent.repeat_strides, strict=True)):
            check_range("a block stride", block, int(position == 0), MAX_STRIDE)
            check_range("a repeat stride", repeat, 0, self.MAX_REPEAT_STRIDE)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        def size() -> SSAValue:
            with parser.in_parens():
                return parser.parse_operand(IndexType())

        def strides(keyword: str) -> list[int]:
            parser.parse_keyword(keyword)
            start = parser.pos
            found = parser.parse_comma_separated_list(Parser.Delimiter.SQUARE, parser.parse_integer)
            if any(abs(stride) >= 1 << 31 for stride in found):
                parser.raise_error("a stride is out of range", start)
            return found

        arguments = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_unresolved_operand)
        mode, start, form = None, parser.pos, parser.parse_identifier()
        if form.isupper():
            mode, start, form = form, parser.pos, parser.parse_identifier()
        if form == "count":
            extent = Count(size())
        elif form == "mask":
            mask = size()
            parser.parse_keyword("repeat")
            extent = Repeats(mask, size(), strides("block_strides"), strides("repeat_strides"))
        else:
            parser.raise_error(f"expected 'count' or 'mask', found '{form}'", start)
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        start, types = parser.pos, parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type)
        op = cls.of(parser.resolve_operands(arguments, types, start), extent, mode)
        op.attributes.update(attributes)
        return op

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_list(self.arguments, printer.print_ssa_value)
        if self.mode is not None:
            printer.print_string(f" {self.mode.data}")
        extent = self.extent
        is_count = isinstance(extent, Count)
        keywords = ["count"] if is_count else ["mask", "repeat"]
        for keyword, size in zip(keywords, self.operands[len(self.ROLES) :], strict=True):
            printer.print_string(f" {keyword}(")
            printer.print_ssa_value(size)
            printer.print_string(")")
        if not is_count:
            printer.print_string(f" block_strides {[*extent.block_strides]} repeat_strides {[*extent.repeat_strides]}")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_list((argument.type for argument in self.arguments), printer.print_attribute)

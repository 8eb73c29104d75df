"""The cube core's calls. Each takes tensors, and then the fields of its parameter struct that ptoc varies.

A line is one block of a box, so a box is 16 lines. A call that has a count of 0 does nothing.
"""

from collections.abc import Mapping, Sequence
from typing import ClassVar, Final, Self

from xdsl.dialects.builtin import IndexType, StringAttr, UnitAttr
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import IRDLOperation, irdl_op_definition, opt_attr_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.ascendc.limits import MAX_STRIDE, MAX_WIDE_STRIDE, check_range
from ptoc.dialects.ascendc.tensors import check_aligned, check_element
from ptoc.dialects.ascendc.types import LocalTensorType, element_of
from ptoc.dialects.elements.types import BF16, F16, F32, I8, I32, SUM_TYPES, U8, ElementType
from ptoc.dialects.pto.attributes import AccToVecModeAttr
from ptoc.dialects.pto.hardware import MAX_BOXING_STRIDE, MAX_COPY_ROWS, MAX_MATMUL_EXTENT
from ptoc.dialects.pto.syntax import show

MAX_LINES: Final = 16384
CASTS: Final = {(F32, F32): "NoQuant", (I32, I32): "NoQuant", (F32, F16): "F322F16", (F32, BF16): "F322BF16"}
"""The `QuantMode_t` for each type of sum and of result, if there is no quantisation word."""
COPIED_QUANTISATIONS: Final = {
    **{(F32, to): "QF322B8_PRE" for to in (I8, U8)},
    **{(I32, to): "REQ8" for to in (I8, U8)},
    (I32, F16): "DEQF16",
}
"""The same with one word, as far as `DataCopy` has them. With a word for each column, the name starts with a V."""
QUANTISATIONS: Final = {
    **COPIED_QUANTISATIONS,
    **{(F32, to): f"QF322{to.name}_PRE" for to in (F16, BF16, F32)},
    (I32, BF16): "QS322BF16_PRE",
}

_NARROW, _WIDE, _EXTENT = (0, MAX_STRIDE), (0, MAX_WIDE_STRIDE), (0, MAX_MATMUL_EXTENT)
_UNIT_FLAG: Final = (0, 3)


class CubeCallOp(IRDLOperation):
    """The destination is its first argument, and the source its second."""

    ARGUMENTS: ClassVar[tuple[int, ...]] = (2,)
    """How many it may have."""
    FIELDS: ClassVar[Mapping[str, tuple[int, int]]]
    """The lowest and the highest value of each."""

    values = var_operand_def()

    def __init__(self, arguments: Sequence[SSAValue], fields: Mapping[str, SSAValue], **options: bool | str) -> None:
        attributes: dict[str, Attribute] = {
            key: UnitAttr() if value is True else StringAttr(value) for key, value in options.items() if value
        }
        super().__init__(operands=[[*arguments, *(fields[name] for name in self.FIELDS)]], attributes=attributes)

    @property
    def arguments(self) -> Sequence[SSAValue]:
        return self.operands[: -len(self.FIELDS)]

    @property
    def fields(self) -> dict[str, SSAValue]:
        return dict(zip(self.FIELDS, self.operands[-len(self.FIELDS) :], strict=True))

    @property
    def element(self) -> ElementType:
        """Of the destination."""
        return element_of(self.operands[0])

    def verify_(self) -> None:
        if len(self.arguments) not in self.ARGUMENTS:
            counts = " or ".join(map(str, self.ARGUMENTS))
            raise VerifyException(f"expected {counts} operands before the fields, found {len(self.arguments)}")
        for name, value in self.fields.items():
            if not isinstance(value.type, IndexType):
                raise VerifyException(f"expected an index as {name}, found {value.type}")
            check_range(name, value, *self.FIELDS[name])
        for tensor in self.arguments:
            if isinstance(tensor.type, LocalTensorType):
                check_aligned(tensor)
        self.verify_elements()

    def verify_elements(self) -> None:
        check_element(self.operands[1], self.element)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        names = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_unresolved_operand)
        fields: dict[str, SSAValue] = {}
        for name in cls.FIELDS:
            parser.parse_keyword(name)
            with parser.in_parens():
                fields[name] = parser.resolve_operand(parser.parse_unresolved_operand(), IndexType())
        attributes = parser.parse_optional_attr_dict()
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(Parser.Delimiter.NONE, parser.parse_type)
        op = cls(parser.resolve_operands(names, types, start), fields)
        op.attributes |= attributes
        return op

    def print(self, printer: Printer) -> None:
        show(printer, " ", self.arguments)
        for name, value in self.fields.items():
            show(printer, f" {name}(", value, ")")
        printer.print_op_attributes(self.attributes)
        printer.print_string(" : ")
        printer.print_list([value.type for value in self.arguments], printer.print_attribute)


@irdl_op_definition
class NdToNzOp(CubeCallOp):
    """Loads `rows` rows, `stride` elements apart, into `mat`, and fills the last block of each with zeros.

    The blocks of a row land `block_step` blocks apart, and the rows `row_step`. `by_columns` loads the transpose.
    """

    name = "ascendc.nd_to_nz"
    FIELDS: ClassVar = {
        "rows": (0, MAX_LINES),
        "columns": _WIDE,
        "stride": (1, MAX_BOXING_STRIDE),
        "block_step": (1, MAX_LINES),
        "row_step": (1, MAX_LINES),
    }

    by_columns = opt_attr_def(UnitAttr)


@irdl_op_definition
class DataCopyOp(CubeCallOp):
    """Copies `count` runs. Lengths and gaps count blocks, but for the length of a bias or a scaling row."""

    name = "ascendc.data_copy"
    FIELDS: ClassVar = {"count": (0, MAX_COPY_ROWS), "length": _WIDE, "source_gap": _WIDE, "dst_gap": _WIDE}

    def verify_elements(self) -> None:
        if not (self.element is F32 and element_of(self.operands[1]).is_half):
            super().verify_elements()


@irdl_op_definition
class FillOp(CubeCallOp):
    """Writes its second argument, a scalar, to `count` runs of blocks in `mat`."""

    name = "ascendc.fill"
    FIELDS: ClassVar = {"count": (0, 32767), "blocks": (0, 32767), "gap": (0, 32767)}

    def verify_elements(self) -> None:
        if self.element.size not in (2, 4) or self.operands[1].type != self.element.signless:
            raise VerifyException(f"expected a 16- or 32-bit tensor and a value of its type, found {self.element}")


class BoxMoveOp(CubeCallOp):
    """Moves boxes from `mat` to `left` or `right`."""

    transposed = opt_attr_def(UnitAttr)


@irdl_op_definition
class LoadDataOp(BoxMoveOp):
    """A2's move of a line of boxes. The stride and the gap count boxes."""

    name = "ascendc.load_data"
    FIELDS: ClassVar = {"boxes": _NARROW, "source_stride": _WIDE, "dst_gap": _WIDE}

    def verify_elements(self) -> None:
        super().verify_elements()
        if self.transposed is not None and self.element.size != 2:
            raise VerifyException(f"expected a 16-bit type to transpose, found {self.element}")


@irdl_op_definition
class LoadDataWithTransposeOp(BoxMoveOp):
    """A2's transposition of squares of two boxes. The stride counts squares, and the gaps count boxes."""

    name = "ascendc.load_data_with_transpose"
    FIELDS: ClassVar = {"squares": _NARROW, "source_stride": _WIDE, "dst_gap": _WIDE, "inner_gap": _WIDE}


@irdl_op_definition
class LoadData3DOp(BoxMoveOp):
    """A2's convolution load with a 1x1 filter. It transposes part of an NZ source that has `pitch` rows.

    It does so for `left` if it is `transposed`, and for `right` in any case.
    """

    name = "ascendc.load_data_3d"
    FIELDS: ClassVar = {"pitch": (0, 32767), "rows": _WIDE, "columns": _WIDE}


@irdl_op_definition
class LoadDataV2Op(BoxMoveOp):
    """A5's move of a grid of boxes, `down` by `across` in an NZ source. The strides count boxes."""

    name = "ascendc.load_data_v2"
    FIELDS: ClassVar = {"down": _NARROW, "across": _NARROW, "source_stride": _WIDE, "dst_stride": _WIDE}


@irdl_op_definition
class MmadOp(CubeCallOp):
    """dst = left @ right, plus dst if it `accumulates`, or plus a fourth argument, the bias.

    If m is 1, left is a plain row unless the call has `no_gemv`.
    """

    name = "ascendc.mmad"
    ARGUMENTS: ClassVar = (3, 4)
    FIELDS: ClassVar = {"m": _EXTENT, "n": _EXTENT, "k": _EXTENT, "unit_flag": _UNIT_FLAG}

    accumulates = opt_attr_def(UnitAttr)
    no_gemv = opt_attr_def(UnitAttr)

    def verify_elements(self) -> None:
        dst, left, right, *bias = self.arguments
        if (factor := element_of(left)) not in SUM_TYPES:
            raise VerifyException(f"there is no product of {factor}")
        check_element(right, factor)
        for tensor in (dst, *bias):
            check_element(tensor, SUM_TYPES[factor])


class FromAccOp(CubeCallOp):
    """Copies m rows of n sums. A third argument quantises them: an i64, or a tensor with a word for each column.

    `source_stride` is the accumulator's pitch in rows. `dst_stride` is the elements between two rows or, if the
    result is `boxed`, the distance between two columns of boxes. `split` makes those 8 wide, for f32.
    """

    ARGUMENTS: ClassVar = (2, 3)
    FIELDS: ClassVar = {
        "n": _EXTENT,
        "m": (0, 8192),
        "source_stride": _WIDE,
        "dst_stride": (1, (1 << 32) - 1),
        "unit_flag": _UNIT_FLAG,
    }

    relu = opt_attr_def(UnitAttr)
    atomic = opt_attr_def(UnitAttr)
    boxed = opt_attr_def(UnitAttr)
    split = opt_attr_def(UnitAttr)

    @property
    def scaling(self) -> SSAValue | None:
        return next((words for words in self.arguments[2:] if isinstance(words.type, LocalTensorType)), None)

    @property
    def mode(self) -> str:
        """Its `QuantMode_t`."""
        source, modes = element_of(self.operands[1]), CASTS if len(self.arguments) == 2 else QUANTISATIONS
        if (source, self.element) not in modes:
            raise VerifyException(f"there is no such conversion from {source} to {self.element}")
        return "V" * (self.scaling is not None) + modes[source, self.element]

    def verify_elements(self) -> None:
        _ = self.mode


@irdl_op_definition
class FixpipeOp(FromAccOp):
    """With the parameters of A2, in which columns of boxes are `dst_stride` blocks apart. A5 takes them for rows."""

    name = "ascendc.fixpipe"


@irdl_op_definition
class FixpipeV2Op(FromAccOp):
    """With the parameters of A5, in which columns of boxes are `dst_stride` elements apart."""

    name = "ascendc.fixpipe_v2"

    receivers = opt_attr_def(AccToVecModeAttr)
    """Whose unified buffers the destination lies in, if it does."""


@irdl_op_definition
class ScaledCopyOp(FromAccOp):
    """The `DataCopy` that takes its words from `scaling` memory. Columns of boxes are `dst_stride` blocks apart."""

    name = "ascendc.scaled_copy"
    ARGUMENTS: ClassVar = (3,)

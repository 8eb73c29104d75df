"""Ops that read or write a window: a box of a buffer or of a tensor."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from xdsl.dialects.builtin import DYNAMIC_INDEX, DenseArrayBase, IndexType, MemRefType, TensorType, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, operand_def, opt_prop_def, prop_def, result_def, traits_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.traits import MemoryReadEffect, MemoryWriteEffect, Pure
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.pto_tensor.deduction import (
    Index,
    Shape,
    check_axis,
    check_kind,
    check_shape,
    check_stretches,
    describe_shape,
    element_of,
    shape_of,
    static_shape,
    tensor_type,
)
from ptoc.dialects.pto_tensor.syntax import (
    TensorOp,
    parse_indices,
    parse_number,
    parse_operands,
    print_indices,
    print_operands,
)


@dataclass(frozen=True)
class Window:
    """Along each axis, `size` elements from `offset`, `step` apart. All of them lie inside the source.

    A step may be negative. The offsets of an empty window mean nothing.

    With `along`, each axis of the window runs along the axis of the source that is named there, and the offsets are
    still the source's: `[%start] sizes [4, 8] steps [%pitch, 1] along [0, 0]` is a matrix within a flat array. In a
    dense buffer, such a window may run past the end of one axis into the next.
    """

    offsets: tuple[Index, ...]
    sizes: tuple[Index, ...]
    steps: tuple[Index, ...]
    along: tuple[int, ...] | None = None

    @staticmethod
    def whole(sizes: Sequence[Index]) -> "Window":
        return Window((0,) * len(sizes), tuple(sizes), (1,) * len(sizes))

    @property
    def shape(self) -> Shape:
        return static_shape(self.sizes)

    def check(self, op: str, source: Shape) -> None:
        axes = range(len(source)) if self.along is None else self.along
        if len(self.offsets) != len(source) or not len(axes) == len(self.sizes) == len(self.steps):
            raise VerifyException(f"{op} needs an offset, a size and a step for each axis of {describe_shape(source)}")
        check_shape(source)
        check_shape(self.shape)
        for axis in axes:
            check_axis(op, axis, len(source))
        if 0 in self.steps:
            raise VerifyException(f"{op} has a step of 0")
        if 0 in self.shape or self.along is not None:
            return
        for axis, (offset, size, step) in enumerate(zip(self.offsets, self.sizes, self.steps, strict=True)):
            if isinstance(offset, int) and isinstance(size, int) and isinstance(step, int):
                first, last = sorted((offset, offset + (size - 1) * step))
                if first < 0 or (source[axis] != DYNAMIC_INDEX and last >= source[axis]):
                    where = f"axis {axis} of {describe_shape(source)}"
                    raise VerifyException(f"{op} reaches elements {first} to {last}, outside {where}")

    def print(self, printer: Printer) -> None:
        print_indices(printer, self.offsets, "")
        print_indices(printer, self.sizes, " sizes ")
        if any(step != 1 for step in self.steps):
            print_indices(printer, self.steps, " steps ")
        if self.along is not None:
            print_indices(printer, self.along, " along ")

    @staticmethod
    def parse(parser: Parser) -> "Window":
        offsets = parse_indices(parser)
        parser.parse_keyword("sizes")
        sizes = parse_indices(parser)
        steps = parse_indices(parser) if parser.parse_optional_keyword("steps") is not None else [1] * len(sizes)
        along = None
        if parser.parse_optional_keyword("along") is not None:
            along = tuple(parser.parse_comma_separated_list(Parser.Delimiter.SQUARE, lambda: parse_number(parser)))
        return Window(tuple(offsets), tuple(sizes), tuple(steps), along)


class WindowOp(TensorOp):
    """An op with a window. `indices` holds the dynamic offsets, then the dynamic sizes, then the dynamic steps."""

    static_offsets = prop_def(DenseArrayBase.constr(i64))
    static_sizes = prop_def(DenseArrayBase.constr(i64))
    steps = prop_def(DenseArrayBase.constr(i64))
    along = opt_prop_def(DenseArrayBase.constr(i64))

    def _build(
        self, operands: Sequence[SSAValue | Sequence[SSAValue]], window: Window, result_types: Sequence[Attribute]
    ) -> None:
        indices = [index for index in (*window.offsets, *window.sizes, *window.steps) if not isinstance(index, int)]
        lists = {"static_offsets": window.offsets, "static_sizes": window.sizes, "steps": window.steps}
        if window.along is not None:
            lists["along"] = window.along
        super().__init__(
            operands=[*operands, indices],
            result_types=result_types,
            properties={name: DenseArrayBase.from_list(i64, static_shape(each)) for name, each in lists.items()},
        )

    @property
    def window(self) -> Window:
        lists = [each.get_values() for each in (self.static_offsets, self.static_sizes, self.steps)]
        indices = [operand for operand in self.operands if isinstance(operand.type, IndexType)]
        if len(indices) != sum(each.count(DYNAMIC_INDEX) for each in lists):
            raise VerifyException(f"{self.name} needs one index operand for each dynamic offset, size and step")
        remaining = iter(indices)
        offsets, sizes, steps = (tuple(next(remaining) if n == DYNAMIC_INDEX else n for n in each) for each in lists)
        return Window(offsets, sizes, steps, None if self.along is None else tuple(self.along.get_values()))


class WindowReadOp(WindowOp):
    """Gives the elements of a window of `source`."""

    source = operand_def()
    indices = var_operand_def(IndexType)
    result = result_def(TensorType)

    def __init__(self, source: SSAValue, window: Window) -> None:
        self._build([source], window, [self._result_type(source, window)])

    def _result_type(self, source: SSAValue, window: Window) -> TensorType:
        window.check(self.name, shape_of(source))
        return tensor_type(element_of(source), window.shape)

    def print(self, printer: Printer) -> None:
        print_operands(printer, [self.source])
        self.window.print(printer)
        self.print_types(printer, [self.source])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        source, window = parser.parse_unresolved_operand(), Window.parse(parser)
        return cls.parse_types(parser, [source], lambda operands, _: cls(operands[0], window))


@irdl_op_definition
class LoadOp(WindowReadOp):
    """What a window of a buffer holds at this point: `pto_tensor.load %x[%i, 0] sizes [1, 8] : memref<?x8xf32>`."""

    name = "pto_tensor.load"

    traits = traits_def(MemoryReadEffect())

    def deduce(self) -> Attribute:
        check_kind(self.name, [self.source], MemRefType)
        return self._result_type(self.source, self.window)


@irdl_op_definition
class SliceOp(WindowReadOp):
    """A window of a tensor: `pto_tensor.slice %a[0, 1] sizes [4, 4] steps [1, 2] : tensor<4x8xf32>`."""

    name = "pto_tensor.slice"

    traits = traits_def(Pure())

    def deduce(self) -> Attribute:
        check_kind(self.name, [self.source], TensorType)
        return self._result_type(self.source, self.window)


class WriteOp(WindowOp):
    """Writes its first operand, a tensor, into a window of its second, a buffer."""

    @property
    def target(self) -> SSAValue:
        return self.operands[1]

    def check_element(self) -> None:
        if (have := element_of(self.operands[0])) is not (want := element_of(self.target)):
            raise VerifyException(f"cannot store {have} in a buffer of {want}: cast the value first")


@irdl_op_definition
class StoreOp(WriteOp):
    """Writes a value, broadcast to the window: `pto_tensor.store %a, %x[0] sizes [8] : tensor<f32>, memref<8xf32>`.

    Where an extent of either is clipped, the smaller one counts.
    """

    name = "pto_tensor.store"

    value = operand_def(TensorType)
    buffer = operand_def(MemRefType)
    indices = var_operand_def(IndexType)

    traits = traits_def(MemoryWriteEffect())

    def __init__(self, value: SSAValue, buffer: SSAValue, window: Window) -> None:
        self._build([value, buffer], window, [])

    def deduce(self) -> None:
        window = self.window
        window.check(self.name, shape_of(self.buffer))
        check_stretches(self.name, shape_of(self.value), window.shape)
        self.check_element()

    def print(self, printer: Printer) -> None:
        print_operands(printer, [self.value, self.buffer])
        self.window.print(printer)
        self.print_types(printer, [self.value, self.buffer])

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        names = parse_operands(parser)
        if len(names) != 2:
            parser.raise_error(f"store takes exactly 2 operands, a value and a buffer, but got {len(names)}")
        window = Window.parse(parser)
        return cls.parse_types(parser, names, lambda operands, _: cls(operands[0], operands[1], window))

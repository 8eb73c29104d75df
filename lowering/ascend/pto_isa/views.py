"""Views of global memory. They are followed while printing, and take a form in C++ only to be passed on."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

from ptoc.dialects.pto import Tile, ViewType
from ptoc.lowering.ascend.cpp.code import Code, cast, conditional, infix, integer, member

STRUCT: Final = """\
template <typename T, int Rank> struct View {
    __gm__ T* data;
    int64_t shape[Rank], strides[Rank];
};"""

_ONE: Final = integer(1)


class Axis(NamedTuple):
    size: Code
    stride: Code


@dataclass(frozen=True)
class View:
    data: Code
    axes: tuple[Axis, ...]

    @staticmethod
    def held_in(variable: Code, type: ViewType) -> "View":
        def field(name: str) -> Code:
            return Code(member(variable, f".{name}"), "int64_t")

        sizes = [field(f"shape[{axis}]") if size is None else integer(size) for axis, size in enumerate(type.shape)]
        return View(field("data"), tuple(Axis(size, field(f"strides[{axis}]")) for axis, size in enumerate(sizes)))

    def as_struct(self, type: str) -> Code:
        shape, strides = (", ".join(map(str, numbers)) for numbers in zip(*self.axes, strict=True))
        return Code(f"{type}{{{self.data}, {{{shape}}}, {{{strides}}}}}", type)

    def window(self, offsets: Sequence[Code], sizes: Sequence[Code], type: ViewType) -> "View":
        """A `type` of another rank has dropped or gained axes of size 1."""
        data, shape = self.data, type.shape
        for offset, axis in zip(offsets, self.axes, strict=True):
            data = moved(data, offset, axis.stride)
        if len(sizes) == len(shape):
            sizes = [size if static is None else integer(static) for size, static in zip(sizes, shape, strict=True)]
        axes = [Axis(size, axis.stride) for size, axis in zip(sizes, self.axes, strict=True)]
        while len(axes) > len(shape) and axes[-1].size == _ONE and shape[-1] != 1:
            axes.pop()
        for unit in [axis for axis in axes[:-1] if axis.size == _ONE][: max(len(axes) - len(shape), 0)]:
            axes.remove(unit)
        return View(data, (*[Axis(_ONE, integer(0))] * (len(shape) - len(axes)), *axes))

    def line_stride(self, tile: Tile) -> Code:
        """Elements from one of the tile's rows to the next or, if it is column-major, from one column to the next."""
        *outer, last = self.axes
        if not tile.is_row_major:
            return last.stride
        # The rows lie along the one axis whose size is not 1, which may be known only at run time.
        first, *others = [axis for axis in outer if axis.size != _ONE] or [last]
        stride = first.stride
        for axis in others:
            stride = conditional(infix(axis.size, "!=", _ONE), axis.stride, stride, "int64_t")
        return stride


def moved(start: Code, steps: Code, stride: Code) -> Code:
    """`start + steps * stride`, in 64 bits."""
    if "0" in (steps.text, stride.text):
        return start
    if steps.text.isdigit() and stride.text.isdigit():
        steps = integer(int(steps.text) * int(stride.text))
    elif _ONE in (steps, stride):
        steps = stride if steps == _ONE else steps
    else:
        steps = infix(steps if stride.type == "int64_t" else cast(steps, "int64_t"), "*", stride, "int64_t")
    return infix(start, "+", steps, start.type)

"""Views of global memory. They are followed while printing, and take a form in C++ only to be passed on."""

from typing import Final, TypeAlias

from ptoc.dialects.pto import ViewType
from ptoc.dialects.pto.handles import ViewAxis, ViewRef
from ptoc.lowering.ascend.cpp.code import Code, cast, conditional, infix, integer, member

STRUCT: Final = """\
template <typename T, int Rank> struct View {
    __gm__ T* data;
    int64_t shape[Rank], strides[Rank];
};"""

CppView: TypeAlias = ViewRef[None, Code]
"""A view or a pointer. Its offset is the C++ pointer to its first element."""


def held_in(variable: Code, type: ViewType) -> CppView:
    def field(name: str) -> Code:
        return Code(member(variable, f".{name}"), "int64_t")

    sizes = [field(f"shape[{axis}]") if size is None else size for axis, size in enumerate(type.shape)]
    axes = (ViewAxis(size, field(f"strides[{axis}]")) for axis, size in enumerate(sizes))
    return ViewRef(None, field("data"), tuple(axes))


def as_struct(data: Code, axes: tuple[ViewAxis[Code], ...], type: str) -> Code:
    shape, strides = (", ".join(str(spelt(number)) for number in numbers) for numbers in zip(*axes, strict=True))
    return Code(f"{type}{{{data}, {{{shape}}}, {{{strides}}}}}", type)


def spelt(number: Code | int) -> Code:
    return integer(number) if isinstance(number, int) else number


def add(start: Code | int, steps: Code | int) -> Code | int:
    """The sum has the type of `start`, which is a pointer or an address."""
    return start if steps == 0 else infix(spelt(start), "+", spelt(steps), spelt(start).type)


def multiply(a: Code | int, b: Code | int) -> Code | int:
    """In 64 bits."""
    if isinstance(a, int) and isinstance(b, int):
        return a * b
    if 0 in (a, b):
        return 0
    if 1 in (a, b):
        return b if a == 1 else a
    a, b = spelt(a), spelt(b)
    return infix(a if b.type == "int64_t" else cast(a, "int64_t"), "*", b, "int64_t")


def unless_one(size: Code | int, chosen: Code | int, other: Code | int) -> Code:
    return conditional(infix(spelt(size), "!=", integer(1)), spelt(chosen), spelt(other), "int64_t")

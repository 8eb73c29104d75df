"""Printing from a core, as far as both emitters share it."""

from collections.abc import Sequence
from typing import Final

from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import BF16, F32, I64
from ptoc.dialects.locations import error_at
from ptoc.dialects.printouts import EDGE_ITEMS, THRESHOLD, Conversion, pieces_of
from ptoc.lowering.ascend.cpp.code import Code, cast, scalar_type
from ptoc.lowering.ascend.cpp.printer import CppPrinter

_ELEMENTS: Final = """\
// Prints the elements that NumPy would: of more than {threshold}, only {edge} at each end of an axis.
template <int rank, typename Source>
{device} void {name}(Source source, const int64_t (&sizes)[rank], const int64_t (&strides)[rank]) {{
    int64_t count = 1, index[rank] = {{}};
    for (int axis = 0; axis < rank; ++axis) count *= sizes[axis] > 0 ? sizes[axis] : 0;
    if (count == 0) {printf}("[]");
    for (int moved = -1; count > 0;) {{
        int64_t at = 0;
        for (int axis = 0; axis < rank; ++axis) {{
            at += index[axis] * strides[axis];
            if (axis > moved) {printf}("[");
        }}
        {printf}("{format}", {value});
        for (moved = rank - 1; moved >= 0 && ++index[moved] == sizes[moved]; --moved) {{
            index[moved] = 0;
            {printf}("]");
        }}
        if (moved < 0) return;
        const bool skips = count > {threshold} && index[moved] == {edge} && sizes[moved] > 2 * {edge};
        if (skips) index[moved] = sizes[moved] - {edge};
        if (moved == rank - 1) {printf}("%s", skips ? " ... " : " ");
        if (moved < rank - 1) {printf}("%s", skips ? "\\n...\\n" : "\\n");
    }}
}}"""


def check_printable(op: pto.TPrintOp) -> None:
    if isinstance(type := op.source.type, pto.TileType) and not type.data.is_plain_vector:
        raise error_at(
            op, f"emitted source cannot print a tile in {type.data.space} or in boxes; store it, and print the view"
        )


def elements_routine(p: CppPrinter, printf: str, name: str, element: ElementType, read: str) -> str:
    """The function `name(source, sizes, strides)`, in which `read` is the element `at` of `source`."""
    if element is BF16:
        format, value = "%f", p.scalars.routine("FromBfloat16", Code(read), type="float").text
    elif element.is_float:
        format, value = "%f", f"float({read})"
    else:
        format, value = ("%ld", f"int64_t({read})") if element.is_signed else ("%lu", f"uint64_t({read})")
    routine = _ELEMENTS.format(
        device=p.DEVICE, printf=printf, name=name, format=format, value=value, threshold=THRESHOLD, edge=EDGE_ITEMS
    )
    return f"{p.DEVICE} float FromBfloat16(bfloat16_t x);\n" * (element is BF16) + routine


def print_printf(p: CppPrinter, printf: str, format: str, numbers: Sequence[SSAValue], *, has_flags: bool) -> None:
    """Text with a percent sign is passed as an argument, since the chip's manual does not list `%%`."""
    remaining, parts, arguments = iter(numbers), list[str](), list[Code | str]()
    for piece in pieces_of(format):
        if isinstance(piece, Conversion):
            letter = piece.letter if has_flags else "f" if piece.takes_float else piece.letter.lower()
            parts.append(f"%{piece.flags * has_flags}{'l' * (not piece.takes_float)}{letter}")
            arguments.append(_argument(p, next(remaining), piece))
        elif "%" in piece:
            parts.append("%s")
            arguments.append(_literal(piece))
        else:
            parts.append(piece)
    p.text.add(f"{printf}({', '.join(map(str, [_literal(''.join(parts)), *arguments]))});", may_break=False)


def braced(numbers: Sequence[Code | int]) -> str:
    return f"{{{', '.join(str(n if isinstance(n, int) else cast(n, 'int64_t')) for n in numbers)}}}"


def _argument(p: CppPrinter, number: SSAValue, conversion: Conversion) -> Code:
    if conversion.takes_float:
        return p.scalars.converted(number, F32)
    code, element = p.code(number), scalar_type(number.type) or I64
    if conversion.is_unsigned:
        return cast(cast(code, f"uint{max(element.bits, 8)}_t"), "uint64_t")
    return cast(code, "int64_t")


def _literal(text: str) -> str:
    """Anything that could end the string, start a trigraph or pass for other code is a three-digit escape."""
    data = text.replace("\0", "\\x00").encode()
    escaped = (chr(byte) if 32 <= byte < 127 and chr(byte) not in '"\\?<' else f"\\{byte:03o}" for byte in data)
    return '"{}"'.format("".join(escaped).replace("\\012", "\\n"))

"""Prints the calls of Ascend C that print."""

from typing import Final

from ptoc.dialects.ascendc.output import DumpOp, OutputOp, PrintfOp
from ptoc.dialects.ascendc.types import element_of
from ptoc.dialects.locations import location_of
from ptoc.dialects.printouts import THRESHOLD
from ptoc.lowering.ascend.cpp import CppPrinter, call
from ptoc.lowering.ascend.cpp.output import braced, elements_routine, print_printf

_PRINTF: Final = "AscendC::printf"
_DUMP: Final = f"""\
// DumpTensor shows elements that follow each other, and all of them. This says whether it could be used.
template <int rank, typename Source>
__aicore__ inline bool Dump(
    Source source, uint32_t line, const int64_t (&sizes)[rank], const int64_t (&strides)[rank]) {{
    int64_t count = 1;
    uint32_t shape[rank];
    for (int axis = rank - 1; axis >= 0; --axis) {{
        if (sizes[axis] < 1 || (sizes[axis] > 1 && strides[axis] != count)) return false;
        count *= shape[axis] = sizes[axis];
        if (count > {THRESHOLD}) return false;
    }}
    DumpTensor(source, line, count, ShapeInfo(rank, shape));
    return true;
}}"""


def print_output(p: CppPrinter, op: OutputOp, routines: set[str]) -> None:
    if isinstance(op, PrintfOp):
        return print_printf(p, _PRINTF, op.format.data, op.numbers, has_flags=False)
    assert isinstance(op, DumpOp)
    element, tensor, location = element_of(op.tensor), p.code(op.tensor), location_of(op)
    name, shape = f"Print{element.name}", [braced([*map(p.code, each)]) for each in (op.sizes, op.strides)]
    routines.add(elements_routine(p, _PRINTF, name, element, "source.GetValue(at)"))
    statement = f"{call(f'{name}<{len(op.sizes)}>', tensor, *shape)};"
    if op.aligned is None:
        return p.text.add(statement)
    routines.add(_DUMP)
    with p.braces(f"if (!{call(f'Dump<{len(op.sizes)}>', tensor, location.line if location else 0, *shape)})"):
        p.text.add(statement)

"""Printing in PTO-ISA. `TPRINT` abridges nothing and shows a tile's invalid part too, so it cannot always serve."""

from typing import Final

from ptoc.dialects import pto
from ptoc.dialects.elements.types import BF16
from ptoc.dialects.printouts import INLINE, THRESHOLD
from ptoc.lowering.ascend.cpp import call
from ptoc.lowering.ascend.cpp.output import braced, check_printable, elements_routine, print_printf
from ptoc.lowering.ascend.pto_isa import helpers
from ptoc.lowering.ascend.pto_isa.handles import HandlePrinter, whole_blocks
from ptoc.lowering.ascend.pto_isa.views import spelt

_PRINTF: Final = "cce::printf"
_GLOBAL_RANK: Final = 5
_DUMP: Final = f"""\
// TPRINT shows every element. This says whether they were few enough.
template <PrintFormat format, typename T>
AICORE inline bool Dump(__gm__ T* data, const int64_t (&sizes)[5], const int64_t (&strides)[5]) {{
#ifdef __CPU_SIM  // whose TPRINT takes no global tensor
    return false;
#else
    int64_t count = 1;
    for (int axis = 0; axis < 5; ++axis) {{
        if (sizes[axis] < 1 || (count *= sizes[axis]) > {THRESHOLD}) return false;
    }}
    using Sizes = Shape<DYNAMIC, DYNAMIC, DYNAMIC, DYNAMIC, DYNAMIC>;
    using Strides = pto::Stride<DYNAMIC, DYNAMIC, DYNAMIC, DYNAMIC, DYNAMIC>;
    GlobalTensor<T, Sizes, Strides> whole(
        data,
        Sizes(sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]),
        Strides(strides[0], strides[1], strides[2], strides[3], strides[4]));
    TPRINT<format>(whole);
    return true;
#endif
}}"""
_DUMP_TILE: Final = """\
template <PrintFormat format, typename Source> AICORE inline bool DumpTile(Source& tile) {
#ifdef __CPU_SIM  // whose TPRINT does not compile in every release
    return false;
#else
    TPRINT<format>(tile);
    return true;
#endif
}"""


def print_numbers(op: pto.PrintOp, p: HandlePrinter) -> None:
    print_printf(p, _PRINTF, op.format.data, op.numbers, has_flags=True)


def print_array(op: pto.TPrintOp, p: HandlePrinter) -> None:
    check_printable(op)
    stated = pto.PrintFormat.WIDTH8_PRECISION4 if op.print_format is None else op.print_format.data
    format = f"PrintFormat::{stated.title()}" if op.element.size <= 4 and op.element is not BF16 else None
    p.text.add("pipe_barrier(PIPE_ALL);")
    (_print_tile if isinstance(op.source.type, pto.TileType) else _print_view)(op, p, format)
    if INLINE not in op.attributes:
        p.text.add(f'{_PRINTF}("\\n");')
    p.text.add("pipe_barrier(PIPE_ALL);")


def _print_tile(op: pto.TPrintOp, p: HandlePrinter, format: str | None) -> None:
    tile, pitch, name = pto.tile_of(op.source), p.pitch_of(op.source, op), f"PrintTile{op.element.name}"
    is_whole = pitch == tile.shape[tile.is_row_major] == whole_blocks(pitch, op.element) and tile.valid == tile.shape
    p.helpers.add(elements_routine(p, _PRINTF, name, op.element, "source->GetValue(at)"))
    sizes, strides = braced(p.valid_shape(op.source)), braced((pitch, 1) if tile.is_row_major else (1, pitch))
    statement = f"{call(f'{name}<2>', f'&{p.tile(op.source)}', sizes, strides)};"
    if format is None or not is_whole or tile.rows * tile.cols > THRESHOLD:
        return p.text.add(statement)
    p.helpers.add(_DUMP_TILE)
    with p.braces(f"if (!DumpTile<{format}>({p.tile(op.source)}))"):
        p.text.add(statement)


def _print_view(op: pto.TPrintOp, p: HandlePrinter, format: str | None) -> None:
    view, name = p.view(op.source), f"Print{op.element.name}"
    data, (sizes, strides) = spelt(view.offset), zip(*view.axes, strict=True)
    p.helpers.add(elements_routine(p, _PRINTF, name, op.element, "source[at]"))
    p.helpers.add(helpers.INVALIDATE)
    p.text.add("InvalidateCache(nullptr, true);")
    statement = f"{call(f'{name}<{len(sizes)}>', data, braced(sizes), braced(strides))};"
    if format is None or (missing := _GLOBAL_RANK - len(sizes)) < 0:
        return p.text.add(statement)
    p.helpers.add(_DUMP)
    padded = braced([*[1] * missing, *sizes]), braced([*[0] * missing, *strides])
    with p.braces(f"if (!{call(f'Dump<{format}>', data, *padded)})"):
        p.text.add(statement)

"""The forms in which a sort, a merge or an arg reduction is one instruction."""

from collections.abc import Iterator

from ptoc.dialects import pto
from ptoc.dialects.elements.types import U32
from ptoc.dialects.pto import BLOCK_BYTES, tile_of
from ptoc.dialects.pto.analysis.places import Places
from ptoc.dialects.pto.hardware import MAX_REPEATS, REPEAT_BYTES
from ptoc.dialects.pto.sorts import RUN_LENGTH


def ordering_faults(op: pto.OrderingOp, places: Places) -> Iterator[str]:
    if op.guarded is None:
        yield "nothing keeps NaNs and -0 from the instruction"
    source, dst = tile_of(op.ins[0]), tile_of(op.dst)
    if isinstance(op, pto.ArgReductionOp):
        has_one_pitch = len({place.pitch for place in places.of(op.source)}) == 1
        if not (
            source.is_row_major and has_one_pitch and 0 < (source.valid_cols or 0) * source.element.size <= REPEAT_BYTES
        ):
            yield f"the rows of the source have to have a static length of at most {REPEAT_BYTES} bytes"
        if dst.is_row_major or dst.cols != 1 or dst.element.bits != 32:
            yield "the destination has to be an Nx1 column of 32-bit integers"
        return
    if any(tile_of(value).rows != 1 or tile_of(value).valid_rows != 1 for value in (*op.reads(), op.dst)):
        yield "every tile has to be one row"
    if dst.bytes % BLOCK_BYTES:
        yield "the destination has to be whole blocks"
    if isinstance(op, pto.TSort32Op):
        indices = tile_of(op.ins[1])
        if indices.element is not U32 or indices.cols != source.cols or dst.cols < source.cols * op.record_columns:
            yield "each score needs an index of type ui32, and room for its record"
        if source.cols > MAX_REPEATS * RUN_LENGTH:
            yield f"one instruction sorts at most {MAX_REPEATS} runs"

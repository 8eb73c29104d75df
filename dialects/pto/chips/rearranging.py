"""What the instructions that count, gather, scatter and transpose ask of their operands."""

from collections.abc import Iterator
from functools import singledispatch
from typing import Final

from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.pto import BLOCK_BYTES, tile_of
from ptoc.dialects.pto.analysis.places import Places

TRANSPOSED_ROWS: Final = 16
"""One step of a transpose takes a block from each of so many rows."""
MAX_TRANSPOSED_EXTENT: Final = 2032
"""Within this, a transpose needs at most 255 repeats along either axis."""
MAX_HALVES_GATHERED_FROM: Final = 1 << 16
"""A5 keeps the position of a 16-bit element in 16 bits."""


def is_dense(tile: SSAValue, places: Places) -> bool:
    """Whether nothing lies between the lines of a tile."""
    return all(place.lines == 1 or place.pitch == place.width for place in places.of(tile))


@singledispatch
def rearranging_faults(op: pto.TileOp, places: Places) -> Iterator[str]:
    return iter(())


@rearranging_faults.register
def _count(op: pto.TCiOp, places: Places) -> Iterator[str]:
    yield from _layout_faults(op)
    if tile_of(op.dst).rows != 1:
        yield "the destination has to have one row"


@rearranging_faults.register
def _gather(op: pto.TGatherOp, places: Places) -> Iterator[str]:
    yield from _layout_faults(op)
    source = tile_of(op.ins[0])
    if tile_of(op.indices).element.bits != 32:
        yield "the indices have to be of 32 bits"
    if not is_dense(op.ins[0], places):
        yield "the rows of the source have to be contiguous"
    if source.element.bits == 16 and source.rows * source.cols > MAX_HALVES_GATHERED_FROM:
        yield f"the source may have at most {MAX_HALVES_GATHERED_FROM} elements"


@rearranging_faults.register
def _gather_pattern(op: pto.TGatherPatternOp, places: Places) -> Iterator[str]:
    yield from _layout_faults(op)
    dst = tile_of(op.dst)
    if op.axis == 0:
        yield "the pattern has to pick within rows"
    if dst.valid_cols != dst.cols or dst.cols * dst.element.size % BLOCK_BYTES or not is_dense(op.dst, places):
        yield "the valid rows of the destination have to be whole blocks, and contiguous"
    if tile_of(op.ins[0]).valid_cols != dst.cols * op.pattern.step:
        yield f"the source has to have {dst.cols * op.pattern.step} valid columns"


@rearranging_faults.register
def _scatter(op: pto.TScatterOp, places: Places) -> Iterator[str]:
    yield from _layout_faults(op)
    if op.cleared is None:
        yield "the destination has to be cleared beforehand"
    if tile_of(op.indices).element.bits != (bits := max(tile_of(op.dst).element.bits, 16)):
        yield f"the indices have to be of {bits} bits"
    if not is_dense(op.dst, places):
        yield "the rows of the destination have to be contiguous"


@rearranging_faults.register
def _transpose(op: pto.TTransOp, places: Places) -> Iterator[str]:
    yield from _layout_faults(op)
    source, size = tile_of(op.ins[0]), tile_of(op.dst).element.size
    if source.valid != source.shape or source.shape != tile_of(op.dst).shape[::-1]:
        yield "all of the source has to be valid, and has to fill the destination"
    if source.rows % TRANSPOSED_ROWS or source.cols * size % BLOCK_BYTES or max(source.shape) > MAX_TRANSPOSED_EXTENT:
        yield f"the source has to have a multiple of {TRANSPOSED_ROWS} rows of whole blocks"
    if any(place.pitch % (TRANSPOSED_ROWS * size) for place in places.of(op.dst)):
        yield f"the pitch of the destination has to be a multiple of {TRANSPOSED_ROWS} elements"


def _layout_faults(op: pto.TileOp) -> Iterator[str]:
    if not all(value.type.data.is_row_major for value in op.operands if isinstance(value.type, pto.TileType)):
        yield "the tiles have to be row-major"

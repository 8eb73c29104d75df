"""What keeps a chip from running one of the cube's ops as it stands."""

from collections.abc import Iterator, Sequence

from ptoc.dialects import pto
from ptoc.dialects.building import constant_of
from ptoc.dialects.elements.requantisation import needs_word
from ptoc.dialects.pto import Pipe, Space, TileType, tile_of
from ptoc.dialects.pto.analysis.linear import SYMBOLIC
from ptoc.dialects.pto.analysis.windows import window_of
from ptoc.dialects.pto.chips.table import ATOMIC_TYPES, Chip
from ptoc.dialects.pto.cube_copies import element_of
from ptoc.dialects.pto.hardware import MAX_BOXING_STRIDE, has_direct_rings


def cube_faults(op: pto.CubeOp, chip: Chip) -> Iterator[str]:
    yield from lasting_faults(op, chip)
    if isinstance(op, pto.CubeCopyOp) and lacks_word(op):
        yield f"a conversion from {element_of(op.source)} to {element_of(op.dst)} needs a quantisation word"
    if isinstance(op, pto.CubeMoveOp):
        yield from offset_faults([*map(constant_of, op.offsets)], offset_steps(op, chip))
    if isinstance(op, pto.CubeTransferOp) and (window := window_of(op, SYMBOLIC)) is not None:
        *outer, rows = window.rows
        if outer:
            yield "the rows of the window have to lie along one axis"
        across = rows if op.goes_by_rows(rows, window.columns) else window.columns
        if isinstance(across.stride, int) and across.size != 1 and not 0 < across.stride <= longest_stride(op):
            yield f"one copy cannot step {across.stride} elements from line to line"


def queue_faults(op: pto.QueueOp) -> Iterator[str]:
    if isinstance(op, pto.PushOp) and pto.space_of(op.pushed) is Space.VEC and has_direct_rings(pto.arch_of(op)):
        tile = tile_of(op.pushed)
        if not tile.is_nz and tile.rows > 1:
            yield "it copies bytes as they lie, so its tile needs blayout=col_major and slayout=row_major"


def longest_stride(op: pto.CubeTransferOp) -> int:
    """In elements, from one line of the window to the next."""
    return MAX_BOXING_STRIDE if op.IS_LOAD and tile_of(op.tile).is_boxed else (1 << 31) - 1


def lacks_word(op: pto.CubeCopyOp) -> bool:
    source, to = element_of(op.source), element_of(op.dst)
    return op.route[0] is Space.ACC and op.quantisation is None and needs_word(source, to)


def lasting_faults(op: pto.CubeOp, chip: Chip) -> Iterator[str]:
    """Those that no other sequence of instructions mends."""
    core, kind = pto.core_of(op), pto.stated_kind(op) or pto.KernelKind.VECTOR
    if not isinstance(op, pto.CubeCopyOp):
        if Pipe.M not in core.pipes:
            yield f"only the cube core has it, and this function runs on a {kind} core"
        return
    if op.route not in core.routes:
        yield f"a {kind} core of {chip.name} cannot copy from {op.route[0]} to {op.route[1]}"
    if op.route[0] is Space.ACC:
        yield from _conversion_faults(op, chip)
    if isinstance(op, pto.CubeTransferOp):
        yield from _transfer_faults(op, chip)
    elif isinstance(op, pto.CubeMoveOp):
        yield from offset_faults([*map(constant_of, op.offsets)], tile_of(op.offset_tile).grain)


def offset_faults(offsets: Sequence[int | None], steps: tuple[int, int]) -> Iterator[str]:
    for what, offset, step in zip(("row", "column"), offsets, steps, strict=False):
        if offset is not None and offset % step:
            yield f"the first {what} has to be a multiple of {step}, at which a box starts, found {offset}"


def offset_steps(op: pto.CubeMoveOp, chip: Chip) -> tuple[int, int]:
    """What the row and the column of an extract or an insert are multiples of."""
    source, dst = tile_of(op.source), tile_of(op.dst)
    if not op.fills_dst:
        return tile_of(op.offset_tile).grain
    if chip.transposes_squares and source.is_boxed and dst.is_boxed and source.box is not dst.box:
        return max(source.box_shape), max(source.box_shape)
    return source.box_shape


def _conversion_faults(op: pto.CubeCopyOp, chip: Chip) -> Iterator[str]:
    source, to, words = element_of(op.source), element_of(op.dst), op.quantisation
    if words is None and not lacks_word(op):
        if op.route[1] is Space.MAT and to.size == source.size and not chip.moves_whole_sums:
            yield f"{chip.name} has to narrow or quantise what it moves from acc to mat"
    elif words is not None and isinstance(words.type, TileType) and words.type.data.element.bits != 64:
        return  # PTOAS passes such a tile on as it is, and ptoc's own targets refuse to run it
    elif to not in chip.quantisations[source]:
        yield f"{chip.name} cannot {'convert' if words is None else 'quantise'} {source} to {to} on the way from acc"


def _transfer_faults(op: pto.CubeTransferOp, chip: Chip) -> Iterator[str]:
    if op.is_atomic and element_of(op.dst) not in ATOMIC_TYPES:
        yield f"a store cannot add {element_of(op.dst)}"
    if (window := window_of(op, SYMBOLIC)) is None:
        return
    by_rows = op.goes_by_rows(window.rows[-1], window.columns)
    along = window.columns if by_rows else window.rows[-1]
    is_strided = isinstance(along.stride, int) and along.stride != 1 and along.size != 1
    if is_strided or not can_go(op, chip, by_rows=by_rows):
        wanted = "rows" if tile_of(op.tile).has_contiguous_rows else "columns"
        yield f"for a tile of this layout, {chip.name} needs a window with a stride of 1 along its {wanted}"


def can_go(op: pto.CubeTransferOp, chip: Chip, *, by_rows: bool) -> bool:
    """Whether the chip has the transfer for a window whose rows, or whose columns, are contiguous."""
    tile = tile_of(op.tile)
    is_turned = op.IS_LOAD and tile.space is Space.MAT and tile.is_nz and chip.loads_columns_into_nz
    return by_rows == tile.has_contiguous_rows or is_turned

"""Whether an op, with its operands as they are, is one of a chip's instructions.

Only what is certainly wrong is refused here. What depends on run-time values is for the legaliser to avoid, and for the
simulator to check.
"""

from collections.abc import Iterable, Iterator
from itertools import product

from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import constant_of
from ptoc.dialects.elements import Cast, ElementType
from ptoc.dialects.elements.primitives import ShiftLeft, ShiftRight
from ptoc.dialects.pto import BLOCK_BYTES, Access, Arch, Tile, TileType, tile_of
from ptoc.dialects.pto.analysis.linear import SYMBOLIC
from ptoc.dialects.pto.analysis.places import Overlap, Places, overlap
from ptoc.dialects.pto.analysis.windows import window_of
from ptoc.dialects.pto.chips.cube import cube_faults, queue_faults
from ptoc.dialects.pto.chips.ordering import ordering_faults
from ptoc.dialects.pto.chips.rearranging import rearranging_faults
from ptoc.dialects.pto.chips.table import ATOMIC_TYPES, Chip, chip_of
from ptoc.dialects.pto.hardware import MAX_COPY_GAP_BYTES, MAX_COPY_ROWS, REPEAT_BYTES


def why_not_native(op: Operation, arch: Arch, places: Places | None = None) -> str | None:
    """What keeps the chip from running `op` as it stands, or None. Ops that run on no pipe always pass.

    To check many ops of one module in linear time, give them all the same `places`.
    """
    if not isinstance(op, pto.PipeOp):
        return None
    chip = chip_of(arch)
    fault = next(_faults(op, chip, places or Places()), None)
    if fault is None and isinstance(op, pto.TileOp) and (needed := lacks_scratch(op, chip)) is not None:
        return f"{op.name} needs a scratch tile of {needed.rows}x{needed.cols}x{needed.element}"
    return fault


def is_instruction(op: pto.PipeOp, chip: Chip, places: Places) -> bool:
    """Whether `op` lacks at most a scratch tile, and its tiles are aligned and apart wherever they turn out to be."""
    if next(_faults(op, chip, places), None) is not None:
        return False
    if not isinstance(op, pto.TileOp) or isinstance(op, pto.CubeOp):
        return True
    is_aligned = all(place.is_aligned for tile in _tiles(op.operands) for place in places.of(tile))
    return is_aligned and worst_overlap(op, places) <= Overlap.SAME


def scratch_for(op: pto.TileOp, chip: Chip) -> Tile | None:
    """The least scratch tile that `op` has to be given, if any."""
    match op:
        case pto.TSelOp():
            return _scratch(ElementType.U32, 1, 1)
        case pto.TSelSOp():
            columns = max(tile_of(op.dst).cols, tile_of(op.sources[1]).cols)
            return _scratch(op.element, 1, columns if chip.reduces_in_scratch else 1)
        case pto.RowReductionOp():
            source = tile_of(op.source)
            lanes = REPEAT_BYTES // source.element.size
            if not chip.reduces_in_scratch or source.cols <= lanes:
                return _scratch(source.element, 1, 1)
            # A sum halves the rows first; the others need an eighth at most.
            fraction = 2 if isinstance(op, pto.TRowSumOp) else 8
            return _scratch(source.element, source.rows, max(source.cols // fraction // lanes, 1) * lanes)
        case pto.ArgReductionOp():
            return _scratch(tile_of(op.source).element, 1, 2 * tile_of(op.source).rows)
        case pto.TMrgSortOp(length=None):
            lists = sum(tile.valid_cols or tile.cols for tile in map(tile_of, op.sources))
            return _scratch(tile_of(op.dst).element, 1, max(lists, tile_of(op.dst).cols))
        case pto.TGatherOp():
            return _scratch(ElementType.I32, *tile_of(op.dst).shape)
        case pto.TTransOp():
            dst = tile_of(op.dst)
            return _scratch(dst.element, *(dst.shape if chip.transposes_in_scratch else (1, 1)))
        case _:
            return None


def _scratch(element: ElementType, rows: int, cols: int) -> Tile:
    cols += -cols % (BLOCK_BYTES // element.size)
    return Tile(element, rows, cols, rows, cols)


def _faults(op: pto.PipeOp, chip: Chip, places: Places) -> Iterator[str]:
    if isinstance(op, pto.CubeOp):
        yield from cube_faults(op, chip)
        return
    if isinstance(op, pto.QueueOp):
        yield from queue_faults(op)
        return
    if isinstance(op, pto.TPrintOp):
        return
    if isinstance(op, pto.TCvtOp):
        source, cast = op.element, op.function
        if not chip.has(cast, source):
            yield f"{chip.name} has no pto.tcvt from {source} to {cast.to} {_spell(cast)}"
    elif type(op) not in chip.instructions:
        yield f"{chip.name} has no instruction that means exactly {op.name}"
    if not isinstance(op, pto.TileOp):
        return
    element = _element(op)
    if not isinstance(op, pto.TCvtOp) and not chip.lists(type(op), element):
        yield f"{chip.name} has no {op.name} on {element}"
    if isinstance(op, pto.ElementwiseOp):
        yield from _form_faults(op, chip, places)
    elif isinstance(op, pto.ReductionOp):
        yield from _reduction_faults(op)
    elif isinstance(op, pto.OrderingOp):
        yield from ordering_faults(op, places)
    elif isinstance(op, pto.TransferOp):
        yield from _transfer_faults(op)
    yield from rearranging_faults(op, places)
    yield from _memory_faults(op, places)


def _spell(cast: Cast) -> str:
    return f"in mode {cast.mode} with saturation {'ON' if cast.saturate else 'OFF'}"


def _element(op: pto.TileOp) -> ElementType:
    if isinstance(op, pto.ElementwiseOp):
        return op.element
    if isinstance(op, pto.OrderingOp):
        return tile_of(op.scores[0]).element
    return tile_of(_tiles((op.dst, *op.ins))[0]).element


def _tiles(values: Iterable[SSAValue]) -> list[SSAValue]:
    return [value for value in values if isinstance(value.type, TileType)]


def _form_faults(op: pto.ElementwiseOp, chip: Chip, places: Places) -> Iterator[str]:
    element, function, inputs = op.element, op.function, op.inputs()
    if function.is_predicate and not chip.compares(function, element):
        yield f"{chip.name} cannot compare {element} for '{function.name}'"
    if len(inputs) == 2 and inputs[0].access is not Access.ELEMENT:
        yield "the full tile has to be the first operand"
    if not tile_of(op.dst).is_row_major:
        yield "the destination has to be row-major"
    for value, access in inputs:
        if access is Access.SCALAR:
            if value.type != element.signless:
                yield f"the scalar has to be of type {element.signless}"
            if isinstance(function, ShiftLeft | ShiftRight) and constant_of(value) not in range(element.bits):
                yield f"the shift count has to be a constant below {element.bits}"
        elif access is Access.PER_ROW:
            if not _is_column(tile_of(value)):
                yield "the values for the rows have to be an Nx1 column-major tile"
        elif not tile_of(value).is_row_major:
            yield "the sources have to be row-major"
        elif access is Access.ROW_BLOCK and any(place.pitch != BLOCK_BYTES for place in places.of(value)):
            yield "the blocks for the rows have to be contiguous"
    if isinstance(op, pto.TCvtOp | pto.TMovOp) and tile_of(op.ins[0]).shape != tile_of(op.dst).shape:
        yield "the source and the destination have to have one shape"
    if isinstance(op, pto.TCmpOp) and chip.compares_in_one_shape and len({tile_of(x).shape for x in op.operands}) > 1:
        yield "the sources and the mask have to have one shape"


def _is_column(tile: Tile) -> bool:
    return not tile.is_row_major and tile.cols == 1


def _reduction_faults(op: pto.ReductionOp) -> Iterator[str]:
    dst = tile_of(op.dst)
    if not tile_of(op.source).is_row_major:
        yield "the source has to be row-major"
    if not dst.is_row_major and not (op.axis == 1 and _is_column(dst)):
        yield "the destination has to be row-major, or an Nx1 column"
    if op.axis == 0 and op.scratch is not None:
        yield "columns are summed in order, without a scratch tile"


def _transfer_faults(op: pto.TransferOp) -> Iterator[str]:
    tile = tile_of(op.tile)
    (lines, length), most_lines = (tile.valid, tile.rows) if tile.is_row_major else (tile.valid[::-1], tile.cols)
    if most_lines > MAX_COPY_ROWS:
        yield f"one copy moves at most {MAX_COPY_ROWS} rows"
    if op.is_atomic and tile.element not in ATOMIC_TYPES:
        yield f"a store cannot add {tile.element}"
    if (window := window_of(op, SYMBOLIC)) is None:
        return
    down, *further = window.rows
    if further:
        yield "the rows of the window have to lie along one axis"
    across, along = (down, window.columns) if tile.is_row_major else (window.columns, down)
    if isinstance(along.stride, int) and along.stride != 1 and 1 not in (length, along.size):
        yield f"a copy needs a stride of 1 along the tile's {'rows' if tile.is_row_major else 'columns'}"
    if isinstance(across.stride, int) and 1 not in (lines, most_lines, across.size):
        gap = (across.stride - (length or 0)) * tile.element.size
        if not 0 <= gap <= MAX_COPY_GAP_BYTES:
            yield f"a copy cannot skip {gap} bytes between rows"


def lacks_scratch(op: pto.TileOp, chip: Chip) -> Tile | None:
    """The scratch tile that `op` needs, unless it has one that will do."""
    if (needed := scratch_for(op, chip)) is None:
        return None
    given = None if op.scratch is None else tile_of(op.scratch)
    # A scratch tile of several rows is indexed by row, and one of a single row is just bytes.
    is_enough = given is not None and given.bytes >= needed.bytes and (needed.rows == 1 or _covers(given, needed))
    return None if is_enough else needed


def _covers(given: Tile, needed: Tile) -> bool:
    return given.is_row_major and given.rows >= needed.rows and given.cols >= needed.cols


def _memory_faults(op: pto.TileOp, places: Places) -> Iterator[str]:
    if any(place.is_misaligned for tile in _tiles(op.operands) for place in places.of(tile)):
        yield f"every row of every tile has to start on a {BLOCK_BYTES}-byte boundary"
    if worst_overlap(op, places) is Overlap.PARTIAL:
        yield "what the op writes overlaps another operand, and is not exactly it"


def worst_overlap(op: pto.TileOp, places: Places) -> Overlap:
    """NONE or SAME if the chip can run `op` with its operands where they are."""
    in_step = {x.value for x in op.inputs() if x.access is Access.ELEMENT} if isinstance(op, pto.ElementwiseOp) else ()
    scratch, sources = op.scratch, _tiles(op.reads())
    outs = [out for out, role in zip(op.outs, op.out_form, strict=True) if role is not Access.SCRATCH]
    worst = Overlap.NONE
    for out, source in product(_tiles(outs), sources):
        found = overlap(places.of(out), places.of(source))
        if found is Overlap.SAME and not (op.may_overlap_source and source in in_step):
            found = Overlap.UNKNOWN if any(place.start.terms for place in places.of(out)) else Overlap.PARTIAL
        worst = max(worst, found)
    if scratch is not None and any(overlap(places.of(scratch), places.of(x)) for x in (*sources, *_tiles(outs))):
        return max(worst, Overlap.UNKNOWN)
    return worst

"""The forms of the cube's copies that neither emitter has an instruction for."""

from collections.abc import Iterator, Sequence
from typing import Final

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.building import Index
from ptoc.dialects.elements.types import F32, U64
from ptoc.dialects.pto import BLOCK_BYTES, BoxLayout, Layout, Space, Split, TileType, tile_of
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.cube_copies import element_of
from ptoc.dialects.pto.hardware import BOX_ROWS, VECTOR_CORES
from ptoc.lowering.ascend.functions import cannot_emit

INSERTS_WHOLE_BOXES: Final = "an insert from acc writes whole boxes, so it needs a multiple of {} valid columns"
BIAS_BYTES: Final = 2 * BLOCK_BYTES
"""What a copy to `bias` reads a multiple of."""


def unread_moves(module: Operation) -> set[Operation]:
    """Those that fill a tile of their function's own, in a memory that nothing in `module` reads or passes on.

    They have no effect, so one for which there is no instruction is left out and not refused.
    """
    if not (moves := [op for op in module.walk() if isinstance(op, pto.CubeMoveOp)]):
        return set()
    if any(isinstance(op, FuncOp) and op.is_declaration for op in module.walk()):
        return set()
    used = (value for op in module.walk() for value in _tiles_read(op))
    spaces = {tile_of(value).space for value in used if isinstance(value.type, TileType)}
    return {op for op in moves if _is_own(op.dst) and op.route[1] not in spaces}


def _tiles_read(op: Operation) -> Sequence[SSAValue]:
    return op.reads() if isinstance(op, pto.PipeOp) else op.operands if op.dialect_name() == "func" else ()


def _is_own(tile: SSAValue) -> bool:
    return (
        _is_own(made.source) if isinstance(made := tile.owner, pto.TileAliasOp) else isinstance(made, pto.TileHandleOp)
    )


def square_side(op: pto.CubeMoveOp) -> int:
    """What a move of boxes transposes at once. 1 if it does not transpose."""
    source, dst = tile_of(op.source), tile_of(op.dst)
    return max(source.box_shape) if source.box is not dst.box else 1


def check_move_from_mat(op: pto.CubeMoveOp, source_pitch: Index) -> None:
    source, dst, chip = tile_of(op.source), tile_of(op.dst), chip_of(pto.arch_of(op))
    if dst.space is Space.SCALING and dst.element.size != U64.size:
        raise cannot_emit(op, f"a move of {dst.element} to scaling holds MX scales, which are unsupported")
    if source.is_boxed != dst.is_boxed or not (dst.is_boxed or (dst.rows == 1 and source.is_row_major)):
        raise cannot_emit(op, "a move from mat needs two tiles with boxes, or two plain rows")
    if dst.space is Space.BIAS:
        if source.element.signless not in {each.signless for each in chip.cube_calls.bias_types}:
            raise cannot_emit(op, f"{chip.name} cannot take a bias of {source.element}")
        if source.element.is_half and dst.cols % (step := BIAS_BYTES // source.element.size):
            raise cannot_emit(op, f"a bias of {source.element} needs a multiple of {step} columns")
    if not dst.is_boxed:
        return
    is_left, lanes = dst.space is Space.LEFT, BLOCK_BYTES // source.element.size
    layout, box = (chip.left_layout, BoxLayout.ROW_MAJOR) if is_left else (Layout.ROW_MAJOR, BoxLayout.COL_MAJOR)
    if (dst.layout, dst.box) != (layout, box) or dst.compact == 2 or dst.space not in (Space.LEFT, Space.RIGHT):
        raise cannot_emit(op, f"its destination needs blayout={layout}, slayout={box}, and compact=0 or 1")
    if source.box.value == source.layout.value or {*source.box_shape, *dst.box_shape} != {BOX_ROWS, lanes}:
        raise cannot_emit(op, "its source has to be NZ or ZN, and both tiles need boxes of 512 bytes")
    side = square_side(op)
    if isinstance(source_pitch, int) and source_pitch % max(side, BOX_ROWS):
        raise cannot_emit(op, f"its source needs a multiple of {max(side, BOX_ROWS)} lines, found {source_pitch}")
    # A square is two boxes of dst: along k for f32, and the other way for 8-bit types.
    if lanes != BOX_ROWS and dst.shape[is_left == (lanes < BOX_ROWS)] % side:
        raise does_not_fit_squares(op, dst)


def does_not_fit_squares(op: pto.CubeMoveOp, tile: pto.Tile) -> Exception:
    side = square_side(op)
    what = f"it transposes squares of {side}x{side}, which do not fit a tile of {tile.rows}x{tile.cols}"
    return cannot_emit(op, f"{what}; round that tile's shape up, and keep its valid shape")


def lacks_quantisation(op: pto.CubeCopyOp) -> bool:
    results = chip_of(pto.arch_of(op)).quantisations[element_of(op.source)]
    return op.quantisation is not None and element_of(op.dst) not in results


def has_unpublished_scales(op: pto.CubeCopyOp) -> bool:
    """Whether its scaling tile holds anything but words. PTOAS passes such a copy on without checking its types."""
    return (
        (words := op.quantisation) is not None
        and isinstance(words.type, TileType)
        and tile_of(words).element.size != U64.size
    )


def check_copy_from_acc(op: pto.CubeCopyOp) -> None:
    chip, source, to = chip_of(pto.arch_of(op)), element_of(op.source), element_of(op.dst)
    if not tile_of(op.source).is_nz:
        raise cannot_emit(op, "an acc tile needs blayout=col_major and slayout=row_major")
    if lacks_quantisation(op) and not has_unpublished_scales(op):
        raise cannot_emit(op, f"{chip.name} cannot quantise {source} to {to}")
    if not isinstance(op.dst.type, TileType):
        return
    if (dst := tile_of(op.dst)).space is Space.VEC and not dst.is_boxed:
        if not dst.is_row_major or (dst.rows > 1 and dst.cols % columns_from_acc(dst)):
            raise cannot_emit(op, f"a move from acc needs a row-major tile with rows of whole {BLOCK_BYTES} bytes")
    else:
        width = max(BLOCK_BYTES // to.size, BOX_ROWS)
        if not dst.is_nz or (dst.box_shape[1] != width and to is not F32):
            raise cannot_emit(op, f"a move from acc needs an NZ tile whose boxes have {width} columns")


def columns_from_acc(dst: pto.Tile) -> int:
    """What a move from `acc` writes a multiple of."""
    return dst.box_shape[1] if dst.is_boxed else BLOCK_BYTES // dst.element.size


def halving_rules(op: pto.CubeMoveOp) -> Iterator[tuple[int, int, str]]:
    """For a move to both vector cores: an axis, what its valid extent is a multiple of, and a sentence that says so."""
    if op.split is Split.ROWS:
        yield 0, VECTOR_CORES, "a split by rows needs an even number of valid rows"
    elif op.split is Split.COLUMNS:
        yield 1, VECTOR_CORES * BOX_ROWS, f"a split by columns needs a multiple of {VECTOR_CORES * BOX_ROWS} of them"


def check_transfer(op: pto.CubeTransferOp) -> None:
    tile = tile_of(op.tile)
    if tile.is_boxed and tile.box.value == tile.layout.value:
        raise cannot_emit(op, f"no copy follows the boxes of <{tile}>; use an NZ or a ZN tile")
    if tile.space is Space.ACC:
        check_copy_from_acc(op)
    elif tile.is_boxed and not op.has_boxed_window and not (op.IS_LOAD and tile.space is Space.MAT):
        raise cannot_emit(op, f"this copy of a {tile.space} tile needs a window that has the tile's layout")
    elif op.is_atomic:
        raise cannot_emit(op, f"a store from a {tile.space} tile cannot add")


def box_columns(op: Operation, window: pto.ViewType, tile: pto.Tile) -> int:
    """Of the boxes of an nz window."""
    if (columns := window.shape[-1]) is None or columns % tile.box_shape[1]:
        raise cannot_emit(op, f"the boxes of its nz window need a static multiple of {tile.box_shape[1]} columns")
    return columns

"""Makes several copies of one that the chip cannot do at once. They run on its pipe and touch only its bytes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Final

from xdsl.context import Context
from xdsl.dialects import cf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects import pto
from ptoc.dialects.building import Index
from ptoc.dialects.pto import BLOCK_BYTES, Space, Split, Tile, TileType, tile_of, view_of
from ptoc.dialects.pto.analysis.ranges import range_of
from ptoc.dialects.pto.analysis.windows import window_of
from ptoc.dialects.pto.attributes import AccToVecMode, AccToVecModeAttr
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.cube_copies import CubeExtractOp, element_of
from ptoc.dialects.pto.handles import Numbers
from ptoc.dialects.pto.hardware import BOX_ROWS, VECTOR_CORES
from ptoc.lowering.ascend.cube_forms import INSERTS_WHOLE_BOXES, columns_from_acc
from ptoc.lowering.ascend.functions import cannot_emit

_MAX_ROW_STRIDE: Final = 1 << 28
"""In elements. The gap between two rows, in bytes, then fits a copy's field."""
Extents = tuple[Index, Index]


@dataclass(frozen=True)
class SplitCopies(ModulePass):
    """Gives each vector core its half of an accumulator by itself, if the move does more than copy.

    An NZ `vec` tile is loaded from plain rows, or stored to them, one column of boxes at a time.
    """

    name = "pto-split-copies"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for copy in [each for each in op.walk() if isinstance(each, pto.CubeCopyOp)]:
            b = TileBuilder(InsertPoint.before(copy), copy.location)
            if isinstance(copy, pto.CubeMoveOp) and copy.split is not Split.NONE and not _is_one_move(copy):
                _split_move(b, copy)
            elif not (isinstance(copy, pto.CubeTransferOp) and _split_transfer(b, copy)):
                continue
            Rewriter.erase_op(copy)


def extract_halves(
    b: TileBuilder,
    op: Operation,
    split: Split,
    ins: Sequence[Index],
    destination: Callable[[Extents], SSAValue],
    attributes: Mapping[str, Attribute],
) -> None:
    """`ins` are those of an extract, of the whole valid shape. `destination` gives a `vec` tile for a valid shape."""
    (source, *rest), axis = ins, split.axis
    assert isinstance(source, SSAValue) and axis is not None
    valid = b.valid_shape(source)
    if not split.is_odd:
        _require_multiple(b, op, valid[axis], VECTOR_CORES, "the valid extent that it splits has to be even")
    first = b.div(b.add(valid[axis], int(split.is_odd)), VECTOR_CORES)
    if axis:
        _require_multiple(b, op, first, BOX_ROWS, f"its second half has to start at a multiple of {BOX_ROWS} columns")
    halves = {AccToVecMode.CORE_0: (0, first), AccToVecMode.CORE_1: (first, b.sub(valid[axis], first))}
    for mode, (start, size) in halves.items():
        operands = [b.index(b.add(each, start) if at == axis else each) for at, each in enumerate(rest)]
        dst = destination((valid[0], size) if axis else (size, valid[1]))
        b.insert(CubeExtractOp([source, *operands], dst, {**attributes, "accToVecMode": AccToVecModeAttr(mode)}))


def _is_one_move(op: pto.CubeMoveOp) -> bool:
    is_plain = not op.has_relu and op.quantisation is None and element_of(op.dst).size == element_of(op.source).size
    return is_plain and not op.OFFSETS_IN_SOURCE


def _split_move(b: TileBuilder, op: pto.CubeMoveOp) -> None:
    words, dst = [] if op.quantisation is None else [op.quantisation], tile_of(op.dst)
    if op.split.axis and any(isinstance(each.type, TileType) for each in words):
        raise cannot_emit(op, "a split by columns cannot take a scaling tile")
    row, column = op.offsets or (0, 0)
    in_source, in_dst = ((row, column), (0, 0)) if op.OFFSETS_IN_SOURCE else ((0, 0), (row, column))

    def destination(valid: Extents) -> SSAValue:
        if op.offsets and not op.OFFSETS_IN_SOURCE:
            width = columns_from_acc(dst)
            for count in valid[1], column:
                _require_multiple(b, op, count, width, INSERTS_WHOLE_BOXES.format(width))
        return b.subview(op.dst, in_dst, dst.shape, valid)

    kept = {key: value for key, value in op.attributes.items() if value is op.relu_mode}
    extract_halves(b, op, op.split, [op.source, *in_source, *words], destination, kept)


def _split_transfer(b: TileBuilder, op: pto.CubeTransferOp) -> bool:
    """Whether it did. A column of boxes lies in memory like a plain tile that is one block wide."""
    tile = tile_of(op.tile)
    lanes = BLOCK_BYTES // tile.element.size
    if tile.space is not Space.VEC or not tile.is_nz or tile.box_shape[1] != lanes or op.has_boxed_window:
        return False
    (rows, columns), leading = b.valid_shape(op.tile), view_of(op.window).shape[:-2]
    if len(view_of(op.window).shape) < 2 or any(size != 1 for size in leading):
        return False
    if (window := window_of(op, Numbers.built_by(b))) is not None:  # a parameter's strides are its caller's duty
        if not op.goes_by_rows(lines := window.rows[-1], window.columns):
            return False
        is_apart = b.both(b.compare("sge", lines.stride, columns), b.compare("sle", lines.stride, _MAX_ROW_STRIDE))
        reason = f"the rows of its window may not overlap, or be over {_MAX_ROW_STRIDE} elements apart"
        _require(b, op, b.either(b.compare("sle", rows, 1), is_apart), reason)
    if op.IS_LOAD:
        _require_multiple(b, op, columns, lanes, f"a load into boxes needs a multiple of {lanes} valid columns")
    with b.loop(0, columns, lanes) as first:
        boxes = b.subview(op.tile, (0, first), (tile.rows, lanes))
        height = tile_of(boxes).bytes // BLOCK_BYTES
        plain = b.insert(pto.TReshapeOp(boxes, Tile(tile.element, height, lanes, height, lanes).type)).result
        shape = rows, b.minimum(b.sub(columns, first), lanes)
        strip = b.subview(plain, (0, 0), (height, lanes), shape)
        offsets, sizes = [*[0] * len(leading), 0, first], [*[1] * len(leading), *shape]
        part = b.insert(pto.PartitionViewOp(op.window, [*map(b.index, offsets)], [*map(b.index, sizes)])).result
        if op.IS_LOAD:
            b.compute(pto.TLoadOp, [part], strip)
        else:
            b.compute(pto.TStoreOp, [strip], part, {key: op.attributes[key] for key in ["atomicType"] * op.is_atomic})
    return True


def _require_multiple(b: TileBuilder, op: Operation, count: Index, step: int, reason: str) -> None:
    if range_of(count).step % step:
        _require(b, op, b.compare("eq", b.rem(count, step), 0), reason)


def _require(b: TileBuilder, op: Operation, condition: bool | SSAValue, reason: str) -> None:
    """Refuses `op` or, if only a run can tell, has the kernel stop itself."""
    if condition is False:
        raise cannot_emit(op, reason)
    if condition is not True:
        b.insert(cf.AssertOp(condition, reason))

"""Replaces the irregular ops that a back end has nothing faster for by their expansions."""

from collections.abc import Callable

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects import pto
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import TileType, tile_of
from ptoc.dialects.pto.analysis.places import Overlap, Places, overlap
from ptoc.dialects.pto.builder import TileBuilder


class _ExpansionBuilder(TileBuilder):
    """Follows handles through control flow."""

    def __init__(self, op: Operation, places: Places) -> None:
        super().__init__(InsertPoint.before(op), op.location)
        self._op, self._places = op, places

    def pitch_of(self, tile: SSAValue) -> int:
        type = tile_of(tile)
        if type.shape[not type.is_row_major] == 1:
            return type.pitch
        pitch, *others = {place.pitch for place in self._places.of(tile)}
        if others or not pitch:
            message = "counts the elements of a subview whose pitch is known only at run time; copy it to a tile first"
            raise error_at(self._op, f"{self._op.name} {message}")
        return pitch // type.element.size


def expand_irregular_ops(
    function: Operation,
    is_kept: Callable[[pto.IrregularOp], bool],
    expand: Callable[[pto.IrregularOp, TileBuilder], None] = lambda op, b: op.expand(b),
) -> list[Operation]:
    """Expands until only ops that `is_kept` are left, and gives the ops that are new."""
    old = list(function.walk())
    if not any(isinstance(op, pto.IrregularOp) for op in old):
        return []
    places = Places()
    seen: set[Operation] = set()
    while pending := [op for op in function.walk() if isinstance(op, pto.IrregularOp) and op not in seen]:
        seen.update(pending)
        for op in pending:
            b, stays = _ExpansionBuilder(op, places), is_kept(op)
            if not stays or not op.FAST_FORMS_ALLOW_OVERLAP:
                _copy_overlapping_sources(b, op, places)
            if not stays:
                expand(op, b)
                _erase_with_constants(op)
    known = set(old)
    return [op for op in function.walk() if op not in known]


def _erase_with_constants(op: Operation) -> None:
    """No other op takes the vector that stands for the counts of a merge."""
    constants = {value.owner for value in op.operands if isinstance(value.owner, arith.ConstantOp)}
    Rewriter.erase_op(op)
    for constant in constants:
        if constant.result.first_use is None:
            Rewriter.erase_op(constant)


def _copy_overlapping_sources(b: TileBuilder, op: pto.IrregularOp, places: Places) -> None:
    """An op reads all of its sources before it writes, but its expansion goes element by element."""
    written = [places.of(out) for out in op.outs if isinstance(out.type, TileType)]
    for position, (source, role) in enumerate(zip(op.ins, op.form, strict=True)):
        if role is pto.Access.SCRATCH or not isinstance(source.type, TileType):
            continue
        if any(overlap(out, places.of(source)) is not Overlap.NONE for out in written):
            op.operands[position] = _copy_of(b, op, source, places)


def _copy_of(b: TileBuilder, op: Operation, source: SSAValue, places: Places) -> SSAValue:
    """The copy keeps the pitch, since some ops count elements in storage order."""
    tile, (pitch, *other_pitches) = tile_of(source), {place.pitch for place in places.of(source)}
    length = pitch // tile.element.size
    rows, cols = (tile.rows, length) if tile.is_row_major else (length, tile.cols)
    if other_pitches or rows < tile.rows or cols < tile.cols:
        raise error_at(op, f"{op.name} may overwrite one of its inputs; give it a destination of its own")
    whole = tile.replace(rows=rows, cols=cols, valid_rows=rows, valid_cols=cols, compact=0)
    copy = b.insert(pto.AllocTileOp(whole.type)).result
    b.compute(pto.TExtractOp, [source, b.index(0), b.index(0)], b.subview(copy, (0, 0), tile.shape))
    return b.subview(copy, (0, 0), tile.shape, b.valid_shape(source))

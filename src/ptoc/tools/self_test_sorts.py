"""The kernels of `pto-run --self-test` that sort, search, quantise, or index a table in global memory."""

from functools import partial
from typing import Final

from xdsl.ir import Attribute, SSAValue

from ptoc.dialects import pto
from ptoc.dialects.elements.types import BF16, F16, F32, I8, I16, I32, U8
from ptoc.dialects.pto import Coalesce, OutOfBounds, QuantType, ScatterAtomic, tile_of
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.sorts import MERGE_WAYS, RECORD_BYTES, RUN_LENGTH
from ptoc.tools.self_test_tiles import TileCase

_SCORES: Final = MERGE_WAYS * RUN_LENGTH


def _line(b: TileBuilder, tile: SSAValue, count: int) -> SSAValue:
    """The first elements of a square tile, as one row."""
    size = tile_of(tile).rows * tile_of(tile).cols
    flat = tile_of(tile).replace(rows=1, cols=size, valid_rows=1, valid_cols=size)
    return b.subview(b.insert(pto.TReshapeOp(tile, flat.type)).result, (0, 0), (1, count))


def _part(b: TileBuilder, tile: SSAValue, rows: int, cols: int) -> SSAValue:
    return b.subview(tile, (0, 0), tile_of(tile).shape, (rows, cols))


def _sort(b: TileBuilder, x: SSAValue, y: SSAValue, out: SSAValue, *, merges: str = "", is_plain: bool = True) -> None:
    """Plain scores are small whole numbers with many ties. The others have NaNs and -0, which no instruction sees."""
    scores, indices, element = _line(b, x, _SCORES), _line(b, y, _SCORES), tile_of(x).element
    if is_plain:
        b.compute(pto.TCvtOp, [b.compute(pto.TShrSOp, [indices, 8], b.tile(I32, (1, _SCORES)))], scores)
    run = RUN_LENGTH * RECORD_BYTES // element.size
    result = _line(b, out, MERGE_WAYS * run)
    runs = b.compute(pto.TSort32Op, [scores, indices], b.tile(element, (1, MERGE_WAYS * run)) if merges else result)
    if merges == "runs":
        b.compute(pto.TMrgSortOp, [runs, b.index(run)], result)
    elif merges == "lists":
        lists = [b.subview(runs, (0, way * run), (1, run)) for way in range(3)]
        b.insert(pto.TMrgSortOp.of_lists(b, lists, _line(b, out, 2 * run)))


def _search(op: type[pto.ArgReductionOp], b: TileBuilder, x: SSAValue, y: SSAValue, out: SSAValue) -> None:
    b.compute(op, [_part(b, x, 11, 37)], _part(b, out, *((11, 1) if op.AXIS == 1 else (1, 37))))


def _quantise(kind: QuantType, b: TileBuilder, x: SSAValue, y: SSAValue, out: SSAValue) -> None:
    columns = [_part(b, y, tile_of(y).rows, 1)] * (1 if kind is QuantType.SYMMETRIC else 2)
    b.compute(pto.TQuantOp, [x, *columns], out, {"quant_type": pto.QuantTypeAttr(kind)})


def _dequantise(b: TileBuilder, x: SSAValue, y: SSAValue, out: SSAValue) -> None:
    numbers = b.compute(pto.TCvtOp, [y], b.tile(F32, tile_of(y).shape))
    b.compute(pto.TDequantOp, [x, numbers, numbers], out)


def _table(b: TileBuilder, pointer: SSAValue, tile: SSAValue) -> SSAValue:
    """Nine rows of the array, so that most indices are out of range."""
    view, sizes = b.view(pointer, tile_of(tile).shape), [b.index(9), b.index(tile_of(tile).cols)]
    return b.insert(pto.PartitionViewOp(view, [b.index(0)] * 2, sizes)).result


def _indices(b: TileBuilder, y: SSAValue, coalesce: Coalesce) -> SSAValue:
    return _part(b, y, *((1, 12) if coalesce is Coalesce.ROW else (12, 32)))


def _gather(coalesce: Coalesce, mode: OutOfBounds, b: TileBuilder, x: SSAValue, y: SSAValue, out: SSAValue) -> None:
    attributes = {"coalesce": pto.CoalesceAttr(coalesce), "gatherOob": pto.GatherOobAttr(mode)}
    dst = b.subview(out, (0, 0), (12, 32))
    b.compute(pto.MGatherOp, [_table(b, b.parameters[0], x), _indices(b, y, coalesce)], dst, attributes)


def _scatter(
    coalesce: Coalesce, atomic: ScatterAtomic, b: TileBuilder, x: SSAValue, y: SSAValue, out: SSAValue
) -> None:
    attributes: dict[str, Attribute] = {
        "coalesce": pto.CoalesceAttr(coalesce),
        "scatterOob": pto.ScatterOobAttr(OutOfBounds.WRAP),
        "scatterAtomicOp": pto.ScatterAtomicAttr(atomic),
    }
    pointer = b.parameters[-1]
    b.compute(pto.MScatterOp, [_part(b, x, 12, 32), _indices(b, y, coalesce)], _table(b, pointer, out), attributes)
    b.load(out, b.view(pointer, tile_of(out).shape), (0, 0))


_indexed = partial(TileCase, has_indices=True)
_ROW, _ELEMENT = Coalesce.ROW, Coalesce.ELEMENT
_SEARCHES = (pto.TRowArgMaxOp, pto.TRowArgMinOp, pto.TColArgMaxOp, pto.TColArgMinOp)

SORT_CASES: Final = (
    _indexed("tsort32", _sort, (F32, F16)),
    _indexed("tmrgsort of runs", partial(_sort, merges="runs"), (F32, F16)),
    _indexed("tmrgsort of lists", partial(_sort, merges="lists"), (F32, F16)),
    _indexed("sorts with NaNs", partial(_sort, merges="runs", is_plain=False), (F32,)),
    *(TileCase(op.name[4:], partial(_search, op), (F32, F16, I32), to=I32) for op in _SEARCHES),
    TileCase("tquant", partial(_quantise, QuantType.SYMMETRIC), (F32,), to=I8),
    TileCase("tquant with offsets", partial(_quantise, QuantType.ASYMMETRIC), (F32,), to=U8),
    TileCase("tdequant", _dequantise, (I8, I16), to=F32),
    _indexed("mgather of rows", partial(_gather, _ROW, OutOfBounds.WRAP), (F32, BF16, I8)),
    _indexed("mgather of elements", partial(_gather, _ELEMENT, OutOfBounds.ZERO), (F32, F16)),
    _indexed("mscatter of rows", partial(_scatter, _ROW, ScatterAtomic.NONE), (F32, I8)),
    _indexed("mscatter of elements", partial(_scatter, _ELEMENT, ScatterAtomic.NONE), (F16,)),
    _indexed("mscatter, adding", partial(_scatter, _ROW, ScatterAtomic.ADD), (F32, I32), is_tame=True),
    _indexed("mscatter, maximum", partial(_scatter, _ROW, ScatterAtomic.MAX), (F32, I32), is_tame=True),
)

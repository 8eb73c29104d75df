"""The rules that hold for any tile IR: those without which an op would have no meaning."""

from functools import singledispatch

from xdsl.ir import Operation, SSAValue

from ptoc.dialects.building import constant_of
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import BOOL, F16, F32
from ptoc.dialects.pto.base import Access
from ptoc.dialects.pto.elementwise_op import ElementwiseOp
from ptoc.dialects.pto.movement import (
    LoadScalarOp,
    StoreScalarOp,
    TExtractOp,
    TFillPadOp,
    TGetValOp,
    TransferOp,
    TSetValOp,
)
from ptoc.dialects.pto.reductions import ReductionOp
from ptoc.dialects.pto.rules.expectations import called, differ, exceeds, expect_element, expect_scalar, mismatch, spell
from ptoc.dialects.pto.tile_scalar import TAxpyOp
from ptoc.dialects.pto.tiles import AllocTileOp, BitcastOp, SetValidShapeOp, SubviewOp, TReshapeOp
from ptoc.dialects.pto.types import Pad, tile_of
from ptoc.dialects.pto.views import AddPtrOp, MakeTensorViewOp, PartitionViewOp, ViewQueryOp, pointer_of, view_of


@singledispatch
def check_structure(op: Operation) -> None:
    """Raises a `VerifyException` if `op`, whose operands are of the right kinds, breaks a rule of all tile IR."""


@check_structure.register
def _add_ptr(op: AddPtrOp) -> None:
    _expect_kept(pointer_of(op.pointer).element, pointer_of(op.result).element)


@check_structure.register
def _make_tensor_view(op: MakeTensorViewOp) -> None:
    view = view_of(op.result)
    _expect_kept(pointer_of(op.pointer).element, view.element)
    if len(op.shape) != len(view.shape):
        raise mismatch(f"a size and a stride for each of the view's {len(view.shape)} dimensions", len(op.shape))


@check_structure.register
def _partition_view(op: PartitionViewOp) -> None:
    source, window = view_of(op.source), view_of(op.result)
    _expect_kept(source.element, window.element)
    if len(op.sizes) != len(source.shape):
        raise mismatch(f"an offset and a size for each of the source's {len(source.shape)} dimensions", len(op.sizes))
    sizes = [constant_of(size) for size in op.sizes]
    if len(sizes) == len(window.shape) and any(map(differ, sizes, window.shape)):
        raise mismatch(f"a result of the sizes {spell(sizes)}", spell(window.shape))


@check_structure.register
def _view_query(op: ViewQueryOp) -> None:
    rank = len(view_of(op.view).shape)
    if (dimension := constant_of(op.dimension)) is not None and not 0 <= dimension < rank:
        raise mismatch(f"a dimension from 0 to {rank - 1}", dimension)


@check_structure.register
def _alloc_tile(op: AllocTileOp) -> None:
    tile = tile_of(op.result)
    for clause, operand, extent in zip(
        ("valid_row", "valid_col"), (op.valid_row, op.valid_col), tile.valid, strict=True
    ):
        if extent is None and operand is None:
            raise mismatch(f"a {clause} for the valid shape {spell(tile.valid)}", "none")
        if extent is not None and operand is not None:
            raise mismatch(f"no {clause} for the valid shape {spell(tile.valid)}", "one")


@check_structure.register
def _set_valid_shape(op: SetValidShapeOp) -> None:
    valid = tile_of(op.tile).valid
    if None not in valid:
        raise mismatch("a tile with a dynamic valid shape", spell(valid))
    given = constant_of(op.valid_row), constant_of(op.valid_col)
    if any(map(differ, valid, given)):
        raise mismatch(f"extents that keep the valid shape {spell(valid)}", spell(given))


@check_structure.register
def _subview(op: SubviewOp) -> None:
    parent, window = tile_of(op.source), tile_of(op.result)
    expected = parent.replace(
        rows=window.rows, cols=window.cols, valid_rows=window.valid_rows, valid_cols=window.valid_cols
    )
    if window != expected:
        raise mismatch(f"the parent's element type and layout, as in <{expected}>", f"<{window}>")
    if not op.valid and None in window.valid:
        raise mismatch("a static valid shape, since there is no valid clause", spell(window.valid))
    given = [constant_of(extent) for extent in op.valid]
    if any(stated not in (None, value) for value, stated in zip(given, window.valid, strict=False)):
        raise mismatch(f"a result with the valid shape {spell(given)}", spell(window.valid))


@check_structure.register
def _reshape(op: TReshapeOp) -> None:
    source, result = tile_of(op.source), tile_of(op.result)
    if result.bytes != source.bytes:
        raise mismatch(f"a result of the source's {source.bytes} bytes", result.bytes)


@check_structure.register
def _bitcast(op: BitcastOp) -> None:
    source, result = tile_of(op.source), tile_of(op.result)
    expected = source.replace(element=result.element, valid_rows=result.valid_rows, valid_cols=result.valid_cols)
    if result != expected:
        raise mismatch(f"only the element type to change from <{source}>", f"<{result}>")
    if result.bytes > source.bytes:
        raise mismatch(f"a result of at most the source's {source.bytes} bytes", result.bytes)


@check_structure.register
def _transfer(op: TransferOp) -> None:
    tile, window = tile_of(op.tile).element, view_of(op.window).element
    if tile.size != window.size:
        raise mismatch(f"a window with {tile.size}-byte elements, like the tile's {tile}", window)


@check_structure.register
def _get_value(op: TGetValOp) -> None:
    expect_scalar(op.result.type, tile_of(op.memory).element)


@check_structure.register
def _set_value(op: TSetValOp) -> None:
    expect_scalar(op.value.type, tile_of(op.memory).element)


@check_structure.register
def _load_scalar(op: LoadScalarOp) -> None:
    expect_scalar(op.result.type, pointer_of(op.memory).element)


@check_structure.register
def _store_scalar(op: StoreScalarOp) -> None:
    expect_scalar(op.value.type, pointer_of(op.memory).element)


@check_structure.register
def _extract(op: TExtractOp) -> None:
    expect_element(op.dst, tile_of(op.ins[0]).element, "dst")


@check_structure.register
def _fill_pad(op: TFillPadOp) -> None:
    source, dst = tile_of(op.ins[0]), tile_of(op.dst)
    expect_element(op.dst, source.element, "dst")
    if dst.pad is Pad.UNSET:
        raise mismatch("a dst with pad=1, 2 or 3", "pad=0")
    if any(map(exceeds, source.valid, dst.shape)):
        raise mismatch(f"a dst that holds the source's valid {spell(source.valid)}", spell(dst.shape))


@check_structure.register
def _reduction(op: ReductionOp) -> None:
    expect_element(op.dst, tile_of(op.source).element, "dst")


@check_structure.register
def _elementwise(op: ElementwiseOp) -> None:
    element = op.element
    for value, access in op.inputs():
        if access is Access.MASK:
            _check_mask(op, value)
        elif access is not Access.SCALAR:
            expect_element(value, element)
    result = op.function.result_type(element)
    if result is BOOL:
        _check_mask(op, op.dst)
    else:
        expect_element(op.dst, result, "dst")


@check_structure.register
def _axpy(op: TAxpyOp) -> None:
    if (op.element, tile_of(op.dst).element) != (F16, F32):
        expect_element(op.dst, op.element, "dst")


def _check_mask(op: ElementwiseOp, value: SSAValue) -> None:
    mask = tile_of(value)
    if not mask.element.is_integer or not mask.is_row_major:
        raise mismatch(f"{called(value, 'the mask')} to be a row_major tile of integers, as a mask is", f"<{mask}>")
    if op.element is BOOL:
        return
    rows, cols = tile_of(op.region).valid
    bits = mask.cols * mask.element.bits
    if exceeds(rows, mask.rows) or exceeds(cols, bits):
        raise mismatch(f"a mask with room for {spell((rows, cols))} bits", spell((mask.rows, bits)))


def _expect_kept(source: ElementType, result: ElementType) -> None:
    if result is not source:
        raise mismatch(f"a result with elements of type {source}", result)

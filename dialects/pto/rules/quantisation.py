"""What PTOAS asks of `tquant` and `tdequant`."""

from ptoc.dialects.elements.types import F32
from ptoc.dialects.pto.arch import Arch
from ptoc.dialects.pto.expectations import (
    called,
    expect_element,
    expect_row_major,
    expect_shape,
    expect_valid,
    mismatch,
)
from ptoc.dialects.pto.quantisation import TDequantOp, TQuantOp
from ptoc.dialects.pto.rules.element_types import check_element_type
from ptoc.dialects.pto.types import Tile, tile_of


def check_quant(op: TQuantOp, arch: Arch, level: int | None) -> None:
    check_element_type(op, arch)
    source = _check_shapes(op)
    if arch is Arch.A5:
        return
    for column in op.ins[1:]:
        if tile_of(column).is_row_major:
            raise mismatch(f"{called(column, 'the values for the rows')} to be col_major on {arch}", "row_major")
    if op.scratch is not None:
        expect_element(op.scratch, F32, "tmp")
        expect_shape(op.scratch, source.shape, "tmp")
        expect_valid(op.scratch, source.valid, "tmp")


def check_dequant(op: TDequantOp, arch: Arch, level: int | None) -> None:
    check_element_type(op, arch, tile_of(op.ins[0]).element)
    expect_element(op.dst, F32, "dst")
    _check_shapes(op)


def _check_shapes(op: TQuantOp | TDequantOp) -> Tile:
    source = tile_of(op.ins[0])
    expect_row_major(op.ins[0])
    expect_row_major(op.dst, "dst")
    expect_valid(op.dst, source.valid, "dst")
    for column in op.ins[1:]:
        expect_valid(column, (source.valid_rows, None))
    return source

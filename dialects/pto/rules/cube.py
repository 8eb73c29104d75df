"""What PTOAS asks of the cube core's ops."""

from xdsl.ir import SSAValue

from ptoc.dialects.elements.types import BF16, F16, F32
from ptoc.dialects.pto.arch import Arch
from ptoc.dialects.pto.cube_copies import CubeInsertOp, CubeMoveOp, CubeMovOp
from ptoc.dialects.pto.expectations import called, differ, expect_shape, expect_valid, mismatch, spell
from ptoc.dialects.pto.hardware import CORES, MAX_MATMUL_EXTENT, Space
from ptoc.dialects.pto.matmul import MatmulOp
from ptoc.dialects.pto.rules.memory import check_window
from ptoc.dialects.pto.types import BoxLayout, Layout, tile_of

_ROW_BYTES = {Space.BIAS: 64, Space.SCALING: 128}
"""What the row of a tmov to these spaces is a multiple of."""


def check_matmul(op: MatmulOp, arch: Arch, level: int | None) -> None:
    left, right = tile_of(op.left), tile_of(op.right)
    for name, extent in zip("mkn", op.sizes(left.valid, right.valid), strict=True):
        if extent is not None and extent > MAX_MATMUL_EXTENT:
            raise mismatch(f"{name} to be at most {MAX_MATMUL_EXTENT}", extent)
    _expect_agreement("m", (op.left, 0), (op.dst, 0))
    _expect_agreement("k", (op.left, 1), (op.right, 0))
    _expect_agreement("n", (op.right, 1), (op.dst, 1))
    if op.bias is not None:
        if tile_of(op.bias).rows != 1:
            raise mismatch("a bias of one row", tile_of(op.bias).rows)
        _expect_agreement("n", (op.right, 1), (op.bias, 1))
    if op.IS_GEMV:
        expect_valid(op.left, (1, None), "left")
        expect_valid(op.dst, (1, None), "dst")
    if arch is Arch.A5:
        _expect_layout(op.left, left.layout, BoxLayout.ROW_MAJOR)
        _expect_layout(op.right, Layout.ROW_MAJOR, BoxLayout.COL_MAJOR)
        _expect_layout(op.dst, Layout.COL_MAJOR, BoxLayout.ROW_MAJOR)


def _expect_agreement(name: str, *axes: tuple[SSAValue, int]) -> None:
    """Two tiles agree on an extent by their physical shapes or by their valid ones."""
    (first, a), (second, b) = ((tile_of(tile), axis) for tile, axis in axes)
    if first.shape[a] != second.shape[b] and differ(first.valid[a], second.valid[b]):
        raise mismatch(f"tiles that agree on {name}", f"{spell(first.shape)} and {spell(second.shape)}")


def _expect_layout(value: SSAValue, layout: Layout, box: BoxLayout) -> None:
    if ((tile := tile_of(value)).layout, tile.box) != (layout, box):
        wanted = f"{called(value, 'an operand')} to have blayout={layout} and slayout={box} on a5"
        raise mismatch(wanted, f"{tile.layout} and {tile.box}")


def check_move(op: CubeMoveOp, arch: Arch, level: int | None) -> None:
    source, dst = tile_of(op.source), tile_of(op.dst)
    if op.offsets:
        if not any(op.route in core.routes for core in CORES[arch].values()):
            raise mismatch(f"the arch a5 for a move from {source.space} to {dst.space}", arch)
        check_window(op.offsets, tile_of(op.region).valid, tile_of(op.offset_tile).shape)
    is_plain_insert = isinstance(op, CubeInsertOp) and source.space is Space.ACC and op.quantisation is None
    if is_plain_insert and arch is not Arch.A5 and (source.element is not F32 or dst.element not in (F16, BF16)):
        raise mismatch(f"f32 to f16 or bf16 on {arch}, or a quantisation", f"{source.element} to {dst.element}")
    if isinstance(op, CubeMovOp) and source.space is Space.MAT:
        expect_shape(op.dst, source.shape, "dst")
        if dst.space in _ROW_BYTES and (dst.rows != 1 or dst.bytes % _ROW_BYTES[dst.space]):
            found = f"{spell(dst.shape)}x{dst.element}"
            raise mismatch(f"one row of a multiple of {_ROW_BYTES[dst.space]} bytes in {dst.space}", found)

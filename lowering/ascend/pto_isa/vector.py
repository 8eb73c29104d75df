"""The vector core's instructions in PTO-ISA. Fitting has given them the operands that the library wants."""

from typing import Final

from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.elements import Function, primitives
from ptoc.dialects.elements.leeway import Leeway
from ptoc.dialects.elements.types import U8
from ptoc.dialects.pto import Access, arch_of, tile_of
from ptoc.dialects.pto.chips import chip_of
from ptoc.dialects.pto.handles import line_stride
from ptoc.lowering.ascend.cpp import Code, call
from ptoc.lowering.ascend.cpp.code import type_name
from ptoc.lowering.ascend.pto_isa import helpers, views
from ptoc.lowering.ascend.pto_isa.handles import HandlePrinter, whole_blocks

_ALGORITHMS: Final[dict[Function, str]] = {
    primitives.Div(): "DivAlgorithm",
    primitives.Exp(): "ExpAlgorithm",
    primitives.Log(): "LogAlgorithm",
    primitives.Sqrt(): "SqrtAlgorithm",
}


def print_transfer(op: pto.TransferOp, p: HandlePrinter) -> None:
    tile, view, code = tile_of(op.tile), p.view(op.window), p.tile(op.tile)
    stride = line_stride(view.axes, tile, views.unless_one)
    name = p.plane(op.window, type_name(tile.element), p.valid_shape(op.tile), stride, tile.is_row_major)
    if op.combination in (primitives.Maximum(), primitives.Minimum()):
        p.helpers.add(helpers.STORE_EXTREME)
        p.text.add(f"StoreExtreme<{str(op.combination == primitives.Maximum()).lower()}>({name}, {code});")
    elif not op.IS_LOAD:
        atomic = f"<{code.type}, {name.type}, AtomicType::AtomicAdd>" * op.is_atomic
        p.text.add(f"TSTORE{atomic}({name}, {code});")
    else:
        p.text.add(f"TLOAD({code}, {name});")


def print_elementwise(op: pto.ElementwiseOp, p: HandlePrinter) -> None:
    """Each takes the destination and then the operands in their order."""
    name = _instruction_name(op)
    # By default A5 flushes subnormals to zero in these.
    keeps_subnormals = chip_of(arch_of(op)).flushes_subnormals and op.leeway is not Leeway.INTRINSIC
    if op.function in _ALGORITHMS and (op.is_high_precision or keeps_subnormals):
        name += f"<{_ALGORITHMS[op.function]}::HIGH_PRECISION>"
    roles = [Access.MASK if op.writes_mask else Access.ELEMENT, *op.form]
    arguments: list[Code | str] = [_operand(p, op, *each) for each in zip((op.dst, *op.ins), roles, strict=True)]
    if isinstance(op, pto.CompareOp):
        arguments.append(f"CmpMode::{op.mode.upper()}")
    elif isinstance(op, pto.TCvtOp):
        arguments.append(f"RoundMode::CAST_{op.function.mode}")
        arguments.append(f"SaturationMode::{'ON' if op.function.saturate else 'OFF'}")
    p.text.add(f"{call(name, *arguments)};")


def _operand(p: HandlePrinter, op: pto.ElementwiseOp, value: SSAValue, role: Access) -> Code:
    if role is Access.SCALAR:
        return p.scalars.converted(value, op.element)
    tile = tile_of(value)
    if role is not Access.MASK or tile.element is U8:
        return p.tile(value)
    return p.retyped(value, tile.replace(element=U8), p.pitch(value, tile, op) * tile.element.size)


def print_reduction(op: pto.ReductionOp, p: HandlePrinter) -> None:
    """The library wants the types of the source and the result to agree along the axis that stays."""
    dst, source = tile_of(op.dst), tile_of(op.source)
    pitch = whole_blocks(p.pitch(op.source, source, op), source.element)
    if op.axis == 0:
        operands = [p.retyped(op.dst, dst.replace(rows=1), pitch), p.tile(op.source)]
    else:
        rows = dst.rows if dst.is_row_major else whole_blocks(dst.rows, dst.element)
        resized = p.retyped(op.source, source.replace(rows=rows), pitch)
        operands = [p.tile(op.dst), resized, p.tile(op.ins[1])]
    p.text.add(f"{call(_instruction_name(op), *operands)};")


def print_arg_reduction(op: pto.ArgReductionOp, p: HandlePrinter) -> None:
    dst, source = tile_of(op.dst), tile_of(op.source)
    rows, pitch = whole_blocks(dst.rows, dst.element), p.pitch(op.source, source, op)
    resized = p.retyped(op.source, source.replace(rows=rows), whole_blocks(pitch, source.element))
    p.text.add(f"{call(_instruction_name(op), p.tile(op.dst), resized, p.tile(op.ins[1]))};")


def print_sort(op: pto.TSort32Op, p: HandlePrinter) -> None:
    p.text.add(f"{call('TSORT32', *map(p.tile, (op.dst, *op.sources)))};")


def print_merge(op: pto.TMrgSortOp, p: HandlePrinter) -> None:
    dst, *sources = map(p.tile, (op.dst, *op.scores))
    if op.length is not None:
        p.text.add(f"{call('TMRGSORT', dst, *sources, p.code(op.length))};")
        return
    counts, scratch = p.names.claim("counts"), p.tile(op.ins[-1])
    types = ", ".join(tile.type for tile in (dst, scratch, *sources))
    p.text.add(f"MrgSortExecutedNumList {counts};")
    p.text.add(f"{call(f'TMRGSORT<{types}, false>', dst, counts, scratch, *sources)};")


def print_plain(op: pto.TGatherOp | pto.TTransOp, p: HandlePrinter) -> None:
    p.text.add(f"{call(_instruction_name(op), *map(p.tile, (op.dst, *op.ins)))};")


def print_count(op: pto.TCiOp, p: HandlePrinter) -> None:
    dst, element = p.tile(op.dst), tile_of(op.dst).element
    name = f"TCI<{dst.type}, {type_name(element)}, {int(op.step < 0)}>"
    p.text.add(f"{call(name, dst, p.scalars.converted(op.ins[0], element))};")


def print_gather_pattern(op: pto.TGatherPatternOp, p: HandlePrinter) -> None:
    dst, source = p.tile(op.dst), p.tile(op.ins[0])
    p.text.add(f"{call(f'TGATHER<{dst.type}, {source.type}, MaskPattern::{op.pattern}>', dst, source)};")


def _instruction_name(op: pto.TileOp) -> str:
    return op.name.removeprefix("pto.").upper()

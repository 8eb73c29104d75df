"""Applies PTOAS's rules for one arch to a whole module."""

from functools import singledispatch

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Block, Operation
from xdsl.rewriter import InsertPoint
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects import pto
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import PORTABLE, Arch, arch_of, is_marked_entry
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.expectations import mismatch
from ptoc.dialects.pto.rules import cube, memory, ordering, quantisation, queues, rearranging, tables
from ptoc.dialects.pto.rules.element_types import check_element_type
from ptoc.dialects.pto.rules.operands import check_elementwise, check_reduction
from ptoc.dialects.pto.rules.scratch import check_scratch


def check_ptoas_rules(module: ModuleOp, level: int | None = None) -> None:
    """Raises a `PtoError` at the first op that PTOAS would refuse for the module's arch, unless it is portable.

    The module must verify. `level` is PTOAS's --pto-level; without it, tiles may have addresses or not.
    """
    if PORTABLE in module.attributes:
        return
    arch = arch_of(module)
    for member in module.ops:
        if isinstance(member, ModuleOp):
            check_ptoas_rules(member, level)
            continue
        for op in member.walk():
            try:
                _check(op, arch, level)
            except VerifyException as fault:
                raise error_at(op, f"{op.name}: {fault}") from None


def _check(op: Operation, arch: Arch, level: int | None) -> None:
    if isinstance(op, pto.PtoOp):
        check_op(op, arch, level)
    elif isinstance(op, FuncOp) and is_marked_entry(op):
        if op.is_declaration:
            raise mismatch("an entry function to have a body", "a declaration")
        if results := op.function_type.outputs.data:
            raise mismatch("an entry function to have no results", len(results))


@singledispatch
def check_op(op: pto.PtoOp, arch: Arch, level: int | None) -> None:
    """PTOAS never sees an irregular op that has no entry here, so the ops that it expands to are checked instead."""
    if not isinstance(op, pto.IrregularOp):
        raise VerifyException("ptoc does not know what PTOAS accepts for this op")
    expansion = Block()
    try:
        op.expand(TileBuilder(InsertPoint.at_end(expansion)))
        for each in expansion.walk():
            _check(each, arch, None)  # its tiles get their addresses later
    finally:
        expansion.drop_all_references()


@check_op.register
def _verifier_suffices(
    op: pto.AddPtrOp
    | pto.MakeTensorViewOp
    | pto.ViewQueryOp
    | pto.ReinterpretOp
    | pto.GetValidShapeOp
    | pto.ScalarAccessOp
    | pto.PrintOp
    | pto.TPrintOp
    | pto.CubeTransferOp
    | pto.MatFillOp
    | pto.MatGatherOp
    | pto.SyncOp
    | pto.CoreQueryOp
    | pto.SectionOp
    | pto.LoweredOp
    | pto.CrossCoreOp,
    arch: Arch,
    level: int | None,
) -> None:
    pass


@check_op.register
def _apply(
    op: pto.TApplyOp | pto.TCheckIndicesOp | pto.ScanOp | pto.TRowSortOp | pto.TProductOp, arch: Arch, level: int | None
) -> None:
    """It is ptoc's own, and scheduling replaces it whatever its types and layouts."""


@check_op.register
def _elementwise(op: pto.ElementwiseOp, arch: Arch, level: int | None) -> None:
    check_element_type(op, arch)
    check_elementwise(op, arch)
    check_scratch(op, arch, level)


@check_op.register
def _reduction(op: pto.ReductionOp, arch: Arch, level: int | None) -> None:
    check_element_type(op, arch)
    check_reduction(op)
    check_scratch(op, arch, level)


check_op.register(pto.MatmulOp, cube.check_matmul)
check_op.register(pto.CubeMoveOp, cube.check_move)
check_op.register(pto.InitializePipeOp, queues.check_declaration)
check_op.register(pto.QueueOp, queues.check_step)
check_op.register(pto.ReserveBufferOp, queues.check_reservation)
check_op.register(pto.ImportReservedBufferOp, queues.check_import)
check_op.register(pto.TLoadOp, memory.check_load)
check_op.register(pto.TStoreOp, memory.check_store)
check_op.register(pto.TExtractOp, memory.check_extract)
check_op.register(pto.TFillPadOp, memory.check_fill_pad)
check_op.register(pto.TSort32Op, ordering.check_sort)
check_op.register(pto.TMrgSortOp, ordering.check_merge)
check_op.register(pto.ArgReductionOp, ordering.check_arg_reduction)
check_op.register(pto.MGatherOp, tables.check_gather)
check_op.register(pto.MScatterOp, tables.check_scatter)
check_op.register(pto.TQuantOp, quantisation.check_quant)
check_op.register(pto.TDequantOp, quantisation.check_dequant)
check_op.register(pto.AllocTileOp, memory.check_alloc)
check_op.register(pto.SetValidShapeOp, memory.check_set_valid_shape)
check_op.register(pto.SubviewOp, memory.check_subview)
check_op.register(pto.PartitionViewOp, memory.check_partition_view)
check_op.register(pto.TCiOp, rearranging.check_count)
check_op.register(pto.TTriOp, rearranging.check_triangle)
check_op.register(pto.TGatherOp, rearranging.check_gather)
check_op.register(pto.TGatherPatternOp, rearranging.check_gather_pattern)
check_op.register(pto.TGatherCompareOp, rearranging.check_gather_compare)
check_op.register(pto.TScatterOp, rearranging.check_scatter)
check_op.register(pto.TScatterPatternOp, rearranging.check_scatter_pattern)
check_op.register(pto.TTransOp, rearranging.check_transpose)
check_op.register(pto.TConcatOp, rearranging.check_concat)
check_op.register(pto.TInsertOp, rearranging.check_insert)
check_op.register(pto.PartialOp, rearranging.check_partial)

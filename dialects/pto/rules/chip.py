"""Applies PTOAS's rules for one arch to a whole module."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.apply import TApplyOp
from ptoc.dialects.pto.arch import PORTABLE, Arch, arch_of, is_marked_entry
from ptoc.dialects.pto.elementwise_op import ElementwiseOp
from ptoc.dialects.pto.movement import TExtractOp, TFillPadOp, TLoadOp, TStoreOp
from ptoc.dialects.pto.reductions import ReductionOp
from ptoc.dialects.pto.rules import memory
from ptoc.dialects.pto.rules.element_types import check_element_type
from ptoc.dialects.pto.rules.expectations import mismatch
from ptoc.dialects.pto.rules.operands import check_elementwise, check_reduction
from ptoc.dialects.pto.rules.scratch import check_scratch
from ptoc.dialects.pto.tiles import AllocTileOp, SetValidShapeOp, SubviewOp
from ptoc.dialects.pto.views import PartitionViewOp


def check_chip_rules(module: ModuleOp, level: int | None = None) -> None:
    """Raises a `PtoError` at the first op that PTOAS would refuse for the module's arch, unless it is portable.

    The module must verify. `level` is PTOAS's --pto-level; without it, tiles may have addresses or not.
    """
    if PORTABLE in module.attributes:
        return
    arch = arch_of(module)
    for member in module.ops:
        if isinstance(member, ModuleOp):
            check_chip_rules(member, level)
            continue
        for op in member.walk():
            try:
                _check(op, arch, level)
            except VerifyException as fault:
                raise error_at(op, f"{op.name}: {fault}") from None


def _check(op: Operation, arch: Arch, level: int | None) -> None:
    match op:
        case TApplyOp():
            pass  # not PTOAS's, and gone before a chip sees it
        case ElementwiseOp() | ReductionOp():
            _check_computation(op, arch, level)
        case TLoadOp():
            memory.check_load(op, arch)
        case TStoreOp():
            memory.check_store(op)
        case TExtractOp():
            memory.check_extract(op)
        case TFillPadOp():
            memory.check_fill_pad(op)
        case AllocTileOp():
            memory.check_alloc(op, level)
        case SetValidShapeOp():
            memory.check_set_valid_shape(op)
        case SubviewOp():
            memory.check_subview(op)
        case PartitionViewOp():
            memory.check_partition_view(op)
        case FuncOp() if is_marked_entry(op):
            _check_entry(op)
        case _:
            pass


def _check_computation(op: ElementwiseOp | ReductionOp, arch: Arch, level: int | None) -> None:
    check_element_type(op, arch)
    if isinstance(op, ElementwiseOp):
        check_elementwise(op, arch)
    else:
        check_reduction(op)
    check_scratch(op, arch, level)


def _check_entry(function: FuncOp) -> None:
    if function.is_declaration:
        raise mismatch("an entry function to have a body", "a declaration")
    if results := function.function_type.outputs.data:
        raise mismatch("an entry function to have no results", len(results))

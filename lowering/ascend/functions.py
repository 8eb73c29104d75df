"""Finds tile functions and their tiles, for the passes that work on one function at a time."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from ptoc.dialects.locations import error_at
from ptoc.dialects.pto import AllocTileOp, KernelKind, arch_of, core_of, space_of, stated_kind
from ptoc.dialects.pto.analysis.places import Places
from ptoc.dialects.pto.chips import Chip, chip_of, why_not_native
from ptoc.dialects.pto.hardware import VECTOR_CORES
from ptoc.dialects.pto.mixed import kernel_name
from ptoc.errors import PtoError
from ptoc.lowering.calls import functions_in
from ptoc.lowering.signature import is_tile_function


def tile_functions(module: ModuleOp) -> list[FuncOp]:
    """Those with a body. A host compiler's other functions are left alone."""
    return [each for each in functions_in(module) if not each.is_declaration and is_tile_function(each)]


def allocations(ops: Iterable[Operation]) -> list[AllocTileOp]:
    return [op for op in ops if isinstance(op, AllocTileOp)]


def allocation_of(tile: SSAValue) -> AllocTileOp | None:
    """The op that allocates `tile`. None if it is a parameter or an alias."""
    return tile.owner if isinstance(tile.owner, AllocTileOp) else None


def check_emittable(ops: Iterable[Operation]) -> None:
    """Raises at the first op that is no instruction of its chip, or that uses a space which its core lacks."""
    places = Places()
    for op in ops:
        if (reason := why_not_native(op, arch := arch_of(op), places)) is not None:
            raise error_at(op, f"{op.name} is not scheduled for {arch}: {reason}")
        for space in map(space_of, (*op.operands, *op.results)):
            if space not in (None, *core_of(op).spaces):
                raise error_at(op, f"{op.name}: the core that runs this function has no tiles in {space}")


def cores_in_block(op: Operation) -> int:
    """How many run `op`, or the function that it is, for each block."""
    if not isinstance(op, FuncOp):
        return 1 if (parent := op.parent_op()) is None else cores_in_block(parent)
    return VECTOR_CORES if kernel_name(op) is not None and stated_kind(op) is KernelKind.VECTOR else 1


def cannot_emit(op: Operation, reason: str) -> PtoError:
    return error_at(op, f"{op.name} cannot be emitted: {reason}")


@dataclass(frozen=True)
class TileFunctionPass(ModulePass):
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in tile_functions(op):
            self.apply_to(function, chip_of(arch_of(function)))

    @abstractmethod
    def apply_to(self, function: FuncOp, chip: Chip) -> None: ...

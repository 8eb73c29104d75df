"""The base of the passes that work on one tile function at a time."""

from abc import abstractmethod
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass

from ptoc.dialects.pto import arch_of
from ptoc.dialects.pto.chips import Chip, chip_of
from ptoc.lowering.calls import functions_in
from ptoc.lowering.signature import is_tile_function


def tile_functions(module: ModuleOp) -> list[FuncOp]:
    """Those with a body. A host compiler's other functions are left alone."""
    return [each for each in functions_in(module) if not each.is_declaration and is_tile_function(each)]


@dataclass(frozen=True)
class TileFunctionPass(ModulePass):
    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in tile_functions(op):
            self.apply_to(function, chip_of(arch_of(function)))

    @abstractmethod
    def apply_to(self, function: FuncOp, chip: Chip) -> None: ...

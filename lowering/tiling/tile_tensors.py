"""The pass that turns tensor functions into tile functions."""

from dataclasses import dataclass
from typing import Literal

from xdsl.context import Context
from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ptoc.dialects.pto import PORTABLE, arch_of
from ptoc.dialects.pto.program import Program, add_programs
from ptoc.dialects.pto_tensor import MatmulOp
from ptoc.lowering.tiling.functions import tile_function
from ptoc.lowering.tiling.long_reductions import split_long_reductions
from ptoc.lowering.tiling.machines import Machine
from ptoc.lowering.tiling.reader import read_function
from ptoc.lowering.tiling.source import Source, tensor_functions

_HOSTS = {"cpu": Machine.cpu(), "interp": Machine.interpreter()}


@dataclass(frozen=True)
class TileTensors(ModulePass):
    """Fuses the ops of each tensor function, cuts them into tiles and shares the tiles out among the blocks."""

    name = "pto-tile-tensors"

    machine: Literal["ascend", "cpu", "interp"] = "ascend"
    """Tiles for `ascend` run anywhere. The others are too large for a chip, and may have any strides."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = tensor_functions(op)
        if not functions:
            return
        taken = {function.sym_name.data for function in op.walk() if isinstance(function, func.FuncOp)}
        programs: list[Program] = []
        for function in functions:
            machine = Machine.ascend(arch_of(function)) if self.machine == "ascend" else _HOSTS[self.machine]
            split_long_reductions(function, machine)
            source = first = read_function(function, for_chip=machine.is_chip)
            if any(isinstance(value.owner, MatmulOp) for value in source.shapes):
                source = _with_products_prepared(source, machine)
            written = source if source.function is function else first
            stages, program = tile_function(source, written, machine, taken)
            Rewriter.replace_op(function, stages)
            programs.append(program)
        add_programs(op, programs)
        op.attributes[PORTABLE] = UnitAttr()


def _with_products_prepared(source: Source, machine: Machine) -> Source:
    from ptoc.lowering.tiling.cube.factors import round_factors
    from ptoc.lowering.tiling.row_results import keep_row_results
    from ptoc.lowering.tiling.strips import in_strips

    source = in_strips(source, machine)
    has_kept = keep_row_results(source.function)
    if machine.is_chip:
        round_factors(source.function)
    return read_function(source.function, for_chip=machine.is_chip) if has_kept or machine.is_chip else source

"""The pass that gives every mixed kernel one form."""

from dataclasses import dataclass
from typing import Literal

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ptoc.dialects.pto import PORTABLE
from ptoc.dialects.pto.mixed import GROUP_STAGE
from ptoc.lowering.calls import functions_in


@dataclass(frozen=True)
class FormGroups(ModulePass):
    """Makes each kernel for both kinds of core a cube function and a vector function with the same parameters.

    Sections, PTOAS's lowered queues and imported buffers go, and every reserved buffer gets its address.
    """

    name = "pto-form-groups"

    machine: Literal["ascend", "cpu", "interp"] = "ascend"
    """Only a chip needs two halves for a function that is written as one sequence of steps."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        if PORTABLE not in op.attributes:
            from ptoc.lowering.mixed.kernels import form_kernels

            form_kernels(op, for_chip=self.machine == "ascend")
        elif self.machine == "ascend":
            for function in [function for function in functions_in(op) if GROUP_STAGE in function.attributes]:
                from ptoc.lowering.mixed.stages import split_stage

                split_stage(function)

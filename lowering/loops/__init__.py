"""`--lower-to-loops`: tile functions become loops in upstream `func`, `scf`, `memref`, `arith` and `math`."""

from xdsl.passes import ModulePass

from ptoc.lowering.calls import InlineCalls
from ptoc.lowering.cube import PrepareCube
from ptoc.lowering.loops.conversion import ConvertToLoops
from ptoc.lowering.loops.divisions import GuardDivisions
from ptoc.lowering.loops.scalar_ops import DefineScalarOps
from ptoc.lowering.mixed.groups import FormGroups

__all__ = ["PASSES", "ConvertToLoops", "DefineScalarOps", "GuardDivisions", "InlineCalls"]

PASSES: tuple[type[ModulePass], ...] = (
    FormGroups,
    InlineCalls,
    PrepareCube,
    GuardDivisions,
    DefineScalarOps,
    ConvertToLoops,
)

"""From scheduled tile IR to the ascendc dialect."""

from xdsl.passes import ModulePass

from ptoc.lowering.ascend import cross_core
from ptoc.lowering.ascend.to_ascendc.convert import ConvertToAscendC
from ptoc.lowering.ascend.to_ascendc.tidy import TidyAscendC

PASSES: tuple[type[ModulePass], ...] = (*cross_core.PASSES, ConvertToAscendC, TidyAscendC)

"""From any tile op to the instructions that a chip has."""

from xdsl.passes import ModulePass

from ptoc.lowering.ascend.legalise.legalise import Legalise

PASSES: tuple[type[ModulePass], ...] = (Legalise,)

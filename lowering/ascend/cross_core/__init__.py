"""Turns what joins cores into copies and signals that the chip has. Both emitters start with these passes."""

from xdsl.passes import ModulePass

from ptoc.lowering.ascend.cross_core.expand_queues import ExpandQueues
from ptoc.lowering.ascend.cross_core.legalise_signals import LegaliseSignals
from ptoc.lowering.ascend.cross_core.split_copies import SplitCopies

PASSES: tuple[type[ModulePass], ...] = (LegaliseSignals, ExpandQueues, SplitCopies)

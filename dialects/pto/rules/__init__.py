"""The verifier's rules: those of all tile IR, which each op checks itself, and those of PTOAS for one arch."""

from ptoc.dialects.pto.rules.chip import check_chip_rules
from ptoc.dialects.pto.rules.element_types import accepted_types
from ptoc.dialects.pto.rules.scratch import Scratch, scratch_needed
from ptoc.dialects.pto.rules.structure import check_structure

__all__ = ["Scratch", "accepted_types", "check_chip_rules", "check_structure", "scratch_needed"]

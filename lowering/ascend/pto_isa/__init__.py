"""Prints scheduled tile IR as C++ for the PTO-ISA header library."""

from ptoc.lowering.ascend.pto_isa.fitting import FitToIsa
from ptoc.lowering.ascend.pto_isa.printer import emit

__all__ = ["FitToIsa", "emit"]

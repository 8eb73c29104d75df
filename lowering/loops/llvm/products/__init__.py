"""Matrix products in registers: what a nest of loops that is marked as one becomes."""

from ptoc.lowering.loops.llvm.products.routine import emit_product

__all__ = ["emit_product"]

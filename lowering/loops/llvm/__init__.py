"""The LLVM emitter: loops of upstream func, scf, memref, arith and math ops as vector code that needs no library."""

from ptoc.lowering.loops.llvm.module import emit

__all__ = ["emit"]

"""The way in for other compilers: from `linalg`, `tensor` and `memref` to `pto_tensor`."""

from xdsl.passes import ModulePass

from ptoc.lowering.linalg.convert import ConvertLinalg

PASSES: tuple[type[ModulePass], ...] = (ConvertLinalg,)

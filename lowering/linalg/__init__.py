"""The way in for other compilers: from elementwise `linalg`, and `arith` and `math` on tensors, to `pto_tensor`."""

from xdsl.passes import ModulePass

from ptoc.lowering.linalg.convert import ConvertLinalg

PASSES: tuple[type[ModulePass], ...] = (ConvertLinalg,)

"""Tells a kernel's global tensors to bypass L2, in the calls in which its attribute says so."""

from collections.abc import Mapping, Sequence

from xdsl.ir import SSAValue

from ptoc.dialects.ascendc.tensors import BypassL2Op
from ptoc.dialects.building import Builder, Index
from ptoc.dialects.pto.program import Argument, Formula, Size
from ptoc.dialects.pto.streaming import Bypass
from ptoc.lowering.ascend.to_ascendc.handles import GlobalView


def lower_bypass(
    b: Builder, bypass: Bypass, parameters: Sequence[SSAValue], views: Mapping[SSAValue, GlobalView]
) -> None:
    operators = {"add": b.add, "mul": b.mul, "div": b.div, "min": b.minimum, "max": b.maximum}

    def computed(size: Size) -> Index:
        if isinstance(size, Formula):
            return operators[size.operator](computed(size.lhs), computed(size.rhs))
        return parameters[size.position] if isinstance(size, Argument) else size

    if (holds := b.compare("sgt", computed(bypass.when), 0)) is not False:
        with b.when(holds):
            for position in bypass.pointers:
                b.insert(BypassL2Op(views[parameters[position]].base))

"""What reductions share at every level."""

import math

from ptoc.dialects.elements.expr import Function
from ptoc.dialects.elements.primitives import Add, Maximum, Mul
from ptoc.dialects.elements.types import ElementType


def identity_of(function: Function, element: ElementType) -> float:
    """What reducing no elements with Add, Mul, Maximum or Minimum gives."""
    if isinstance(function, Add | Mul):
        return int(isinstance(function, Mul))
    low, high = (-math.inf, math.inf) if element.is_float else (element.lowest, element.highest)
    return low if isinstance(function, Maximum) else high

"""Keeps a large product out of memory, when only reductions of its rows are wanted: the scores of attention.

The ops that follow from such a product are put in loops over its batches and over *strips* of its rows. They do the
same arithmetic as before. Tiling treats the loops like a user's, whose temporary tensors are local to an iteration.
"""

from functools import partial
from math import inf, prod

from xdsl.dialects import func

from ptoc.dialects.pto_tensor import MatmulOp
from ptoc.lowering.tiling.bounds import upper_bound
from ptoc.lowering.tiling.machines import Machine
from ptoc.lowering.tiling.reader import read_function
from ptoc.lowering.tiling.source import Source
from ptoc.lowering.tiling.strips.chains import chain_from
from ptoc.lowering.tiling.strips.loops import put_in_loops
from ptoc.lowering.tiling.strips.steps import steps_for


def in_strips(source: Source, machine: Machine) -> Source:
    """That of a copy of the function with those loops, or `source` itself if it needs none."""
    if not any(steps_for(chain_from(op, source), machine) for op in _products(source.function)):
        return source
    function = source.function.clone()
    for copy, original in zip(function.walk(), source.function.walk(), strict=True):
        copy.location = original.location
    source = read_function(function)
    # The largest go first: the chain of a projection would otherwise take in the scores, and hand them back whole.
    for op in sorted(_products(function), key=partial(_size, source), reverse=True):
        if (chain := chain_from(op, source)) and (steps := steps_for(chain, machine)):
            put_in_loops(chain, steps)
            source = read_function(function)
    return source


def _products(function: func.FuncOp) -> list[MatmulOp]:
    return [op for op in function.walk() if isinstance(op, MatmulOp)]


def _size(source: Source, op: MatmulOp) -> tuple[int, float]:
    """How many of its extents have no bound, and the product of the others."""
    bounds = [upper_bound(extent) for extent in source.shapes[op.result]]
    return bounds.count(inf), prod(bound for bound in bounds if bound != inf)

"""Finds the sums of `exp(x - max(x))`, which one sweep of a long row can work out together with that maximum."""

from collections.abc import Iterable
from typing import NamedTuple

from ptoc.dialects.elements import Function
from ptoc.dialects.elements.primitives import Add, Exp, Maximum, Sub
from ptoc.lowering.tiling.graph import Map, Reduce, TileNode


class SoftmaxPair(NamedTuple):
    maximum: Reduce
    sum: Reduce


def softmax_pairs(nodes: Iterable[TileNode]) -> dict[Reduce, SoftmaxPair]:
    """By their maxima."""
    pairs: dict[Reduce, SoftmaxPair] = {}
    for sum in nodes:
        if type(sum) is not Reduce or sum.function != Add() or not _is(weight := sum.operands[0], Exp()):
            continue
        if _is(difference := weight.operands[0], Sub()):
            term, top = difference.operands
            if type(top) is Reduce and (top.function, top.axis, top.operands) == (Maximum(), sum.axis, (term,)):
                pairs[top] = SoftmaxPair(top, sum)
    return pairs


def _is(node: TileNode, function: Function) -> bool:
    return isinstance(node, Map) and node.function == function

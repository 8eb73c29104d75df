"""Reductions by an associative function. They may combine their terms in any order."""

import math
from collections.abc import Sequence
from typing import Final

from xdsl.ir import SSAValue

from ptoc.dialects.elements import FUNCTIONS
from ptoc.dialects.elements.reductions import identity_of
from ptoc.dialects.elements.types import BOOL, F32, I32
from ptoc.dialects.pto_tensor import element_of
from ptoc.lowering.linalg.contractions import contracted
from ptoc.lowering.linalg.converter import Converter
from ptoc.lowering.linalg.formulas import READ_AS_UNSIGNED
from ptoc.lowering.linalg.space import Space
from ptoc.lowering.linalg.tensors import literal_of
from ptoc.lowering.linalg.updates import Term

_FUNCTIONS: Final = {"add": "add", "mul": "mul", "max": "maximum", "min": "minimum"}
"""By how the name of an op of `arith` starts."""


def accumulated(c: Converter, space: Space, loops: Sequence[int], initial: SSAValue, terms: Sequence[Term]) -> SSAValue:
    """Half types accumulate in f32, and are rounded once."""
    f, element = c.formulas, element_of(initial)
    working, total = F32 if element.is_half else element, initial
    for term in terms:
        is_sum = term.combiner in ("arith.addf", "arith.addi")
        factors = [*map(c.tensor, term.factors)]
        product = contracted(c, space, loops, factors) if is_sum and not term.conditions else None
        if product is not None and literal_of(total) == 0 and not term.is_negated:
            total = product
            continue
        if product is None:
            product = _reduced(c, space, loops, term, [f.converted(x, working) for x in factors], total)
        combiner = term.combiner.replace("add", "sub") if term.is_negated else term.combiner
        total = f.named(combiner, [f.converted(total, working), product], working)
    return f.converted(total, element)


def _reduced(
    c: Converter, space: Space, loops: Sequence[int], term: Term, factors: Sequence[SSAValue], initial: SSAValue
) -> SSAValue:
    f, element = c.formulas, element_of(factors[0])
    function, skips_nans = _FUNCTIONS[term.combiner.removeprefix("arith.")[:3]], term.combiner.endswith("numf")
    x = f.number(factors[0] if len(factors) == 1 else f.call("mul", *factors), term.combiner in READ_AS_UNSIGNED)
    x = f.cast(x, I32) if element is BOOL else x
    identity = f.literal(identity_of(FUNCTIONS[function], element_of(x)), element_of(x))
    for condition, holds in term.conditions:
        other = f.literal(math.nan, F32) if skips_nans else identity
        x = f.chosen(c.tensor(condition), *((x, other) if holds else (other, x)))
    if skips_nans:
        is_nan = f.call("isnan", x)
        result = space.reduced(function, f.chosen(is_nan, identity, x), loops)
        if (start := literal_of(initial)) is not None and not math.isnan(start):
            return result
        all_are_nans = f.cast(space.reduced("minimum", f.cast(is_nan, I32), loops), BOOL)
        return f.chosen(all_are_nans, f.literal(math.nan, F32), result)
    result = space.reduced(function, x, loops)
    if term.combiner in ("arith.maximumf", "arith.minimumf"):
        return _ordering_zeros(c, space, loops, function, x, result)
    return f.fitted(result, element)


def _ordering_zeros(
    c: Converter, space: Space, loops: Sequence[int], function: str, x: SSAValue, extreme: SSAValue
) -> SSAValue:
    """MLIR puts -0 below +0. If the extreme is a zero, it has the extreme of all the signs."""
    f = c.formulas
    sign = space.reduced(function, f.call("copysign", f.literal(1.0, F32), x), loops)
    exact = f.chosen(f.call("isnan", extreme), extreme, f.call("copysign", extreme, sign))
    f.with_either_zero[exact] = extreme
    return exact

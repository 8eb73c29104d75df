"""Fractions of sizes, such as `1 / n`."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.operators import known_facts


class Ratio(NamedTuple):
    """The value that a float would have in exact arithmetic."""

    top: Size
    bottom: Size
    roundings: float
    """Python's float is within this many roundings of it. Infinite after a difference that may cancel."""


def combined(name: str, operands: Iterable[Ratio | None]) -> Ratio | None:
    """That of the elementwise function `name`, if it is small."""
    a, b, *_ = *operands, None, None
    if name == "identity" or a is None or b is None:
        return a if name == "identity" else None
    roundings = a.roundings + b.roundings
    if name == "div":
        top, bottom, roundings = a.top * b.bottom, a.bottom * b.top, roundings + 1
    elif name == "mul":
        top, bottom, roundings = a.top * b.top, a.bottom * b.bottom, roundings + (roundings > 0)
    elif name in ("add", "sub"):
        left, right = a.top * b.bottom, b.top * a.bottom * (1 if name == "add" else -1)
        may_cancel = not all(known_facts().at_least(term, 0) for term in (left, right))
        top, bottom = left + right, a.bottom * b.bottom
        roundings = roundings and (math.inf if may_cancel else roundings + 1)
    else:
        return None
    terms = [*algebra.terms_of(top).items(), *algebra.terms_of(bottom).items()]
    is_small = len(terms) <= 8 and all(len(monomial) <= 3 and abs(factor) < 2**24 for monomial, factor in terms)
    return Ratio(top, bottom, roundings) if is_small else None

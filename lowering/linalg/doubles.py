"""Tensors of f64, which no chip has. torch-mlir widens to it for a comparison with a number, and for a variance.

Each is held in f32, with a note of how that relates to the true value. An op converts only if its result is known to be
as good as in f64. Any other is refused, and so is one whose operand has no note.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Final, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32, f64
from xdsl.ir import Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.building import Index
from ptoc.dialects.elements.types import BOOL, F32, I64
from ptoc.dialects.pto_tensor import element_of
from ptoc.lowering.linalg.formulas import Formulas, predicate_of, rounding_of
from ptoc.lowering.linalg.scalars import Scalars
from ptoc.lowering.linalg.space import Space
from ptoc.lowering.linalg.tensors import REARRANGING, Tensors, element_type, filling_of, literal_of, scalar_type
from ptoc.lowering.linalg.updates import Term

_REFUSAL: Final = "a kernel cannot compute this in f64: only a variance, a comparison, or one op on narrower numbers"
_KEEPING_EXACT: Final = {
    "arith.negf", "arith.maximumf", "arith.minimumf", "arith.maxnumf", "arith.minnumf", "math.absf", "math.copysign",
    "math.floor", "math.ceil", "math.trunc", "math.round", "math.roundeven",
}  # fmt: skip
_ROUNDING_ALIKE: Final = {"arith.addf", "arith.subf", "arith.mulf", "arith.divf", "math.sqrt"}
"""f64 has more than twice the digits of f32, so to round these to both is to round them to f32."""
_NEVER_EQUAL: Final = {"oeq": "false", "one": "ord", "ueq": "uno", "une": "true"}


class _Kind(Enum):
    EXACT = auto()
    ROUNDED = auto()
    SUM = auto()
    """It is held as the mean of its terms, which cannot overflow."""
    MEAN = auto()
    DEVIATION = auto()
    SQUARE = auto()
    """It is held as the deviation."""
    SUM_OF_SQUARES = auto()
    """Likewise as their mean."""
    VARIANCE = auto()


@dataclass(frozen=True)
class _Note:
    kind: _Kind
    count: Index = 1
    """Of the terms of a sum."""
    rest: SSAValue | None = None
    """What a mean in f32 lacks. Without it, the deviations of large numbers that lie close together would be noise."""
    terms: SSAValue | None = None
    """What it is the mean of."""


def involves_doubles(op: Operation) -> bool:
    return any(scalar_type(type) == f64 for type in (*op.operand_types, *op.result_types))


def scalar_double(value: SSAValue) -> SSAValue | None:
    """The f64 that all elements of such a tensor are."""
    if (scalar := filling_of(value)) is None or scalar.type == f64:
        return scalar
    return scalar.owner.input if isinstance(scalar.owner, arith.TruncFOp) else None


class Doubles:
    def __init__(self, builder: Scalars, tensors: Tensors, formulas: Formulas) -> None:
        self._b, self._t, self._f = builder, tensors, formulas
        self._notes: dict[SSAValue, _Note] = {}

    def applied(self, op: Operation, operands: Sequence[SSAValue]) -> SSAValue:
        f, to = self._f, element_type(op.results[0].type)
        if all(scalar_type(type) != f64 for type in op.operand_types):
            source = element_of(x := self._t.of(operands[0]))
            if op.name == "arith.extf" or (op.name in ("arith.sitofp", "arith.uitofp") and source.bits <= 16):
                return self._noted(f.apply(op, [x], F32), _Note(_Kind.EXACT))
            raise VerifyException(_REFUSAL)
        if op.name == "arith.cmpf":
            return self._compared(predicate_of(op), *operands)
        conditions = int(op.name == "arith.select")
        kinds, held = [self._kind(x) for x in operands[conditions:]], [*map(self._held, operands)]
        is_exact, is_close = set(kinds) == {_Kind.EXACT}, set(kinds) <= {_Kind.EXACT, _Kind.ROUNDED}
        if op.name == "arith.truncf" and is_exact:
            return held[0] if to is F32 else f.apply(op, held, to)
        if op.name == "arith.truncf" and rounding_of(op) is None:
            if kinds == [_Kind.VARIANCE] or (is_close and to is F32):
                return f.converted(held[0], to)
        elif is_exact and op.name in ("arith.fptosi", "arith.fptoui", "math.isnan", "math.isinf", "math.isfinite"):
            return f.apply(op, held, to)
        elif (is_exact and op.name in (*_KEEPING_EXACT, *_ROUNDING_ALIKE)) or (is_close and conditions):
            stays_exact = is_exact and op.name not in _ROUNDING_ALIKE
            return self._noted(f.apply(op, held, F32), _Note(_Kind.EXACT if stays_exact else _Kind.ROUNDED))
        return self._towards_variance(op.name, operands, kinds)

    def summed(
        self, space: Space, loops: Sequence[int], initial: SSAValue, terms: Sequence[Term], x: SSAValue
    ) -> SSAValue:
        f, count = self._f, self._t.product(space.loops[loop] for loop in loops)
        start, kind = scalar_double(initial), self._kind(x)
        is_plain = len(terms) == 1 and terms[0] == Term("arith.addf", terms[0].factors[:1])
        if not is_plain or start is None or literal_of(start) != 0 or kind not in (_Kind.EXACT, _Kind.SQUARE):
            raise VerifyException(_REFUSAL)
        x, size = self._held(x), self._float(self._b.maximum(count, 1))
        shares = f.call("mul", x, f.call("div", f.literal(1.0, F32), size))
        if kind is _Kind.SQUARE:
            return self._noted(
                space.reduced("add", f.call("mul", x, shares), loops), _Note(_Kind.SUM_OF_SQUARES, count)
            )
        mean = space.reduced("add", shares, loops)
        rest = f.call("div", space.reduced("add", f.call("sub", x, mean), loops), size)
        rest = f.chosen(f.call("isfinite", rest), rest, f.literal(0.0, F32))
        return self._noted(mean, _Note(_Kind.SUM, count, rest, _under_views(x)))

    def _towards_variance(self, name: str, operands: Sequence[SSAValue], kinds: Sequence[_Kind | None]) -> SSAValue:
        f, first, last = self._f, operands[0], operands[-1]
        match name, kinds:
            case "arith.divf", [_Kind.SUM, _] if self._count(last) == self._note(first).count:
                return self._noted(first, replace(self._note(first), kind=_Kind.MEAN, rest=self._rest(first)))
            case "arith.subf", [_Kind.EXACT, _Kind.MEAN] if _under_views(first) is self._note(last).terms:
                return self._noted(
                    f.call("sub", f.call("sub", self._held(first), last), self._rest(last)), _Note(_Kind.DEVIATION)
                )
            case "arith.mulf", [_Kind.DEVIATION, _Kind.DEVIATION] if _are_alike(first, last):
                return self._noted(first, _Note(_Kind.SQUARE))
            case "arith.divf", [_Kind.SUM_OF_SQUARES, _] if scalar_double(last) is not None:
                scale = f.call("div", self._float(self._note(first).count), self._held(last))
                return self._noted(f.call("mul", first, scale), _Note(_Kind.VARIANCE))
            case _:
                raise VerifyException(_REFUSAL)

    def _compared(self, predicate: str, a: SSAValue, b: SSAValue) -> SSAValue:
        """An f32 is above a number just if it is above the nearest f32 below that."""
        f = self._f
        if self._kind(a) is not _Kind.EXACT:
            a, b, predicate = b, a, re.sub(r"(?<=^.)[gl]", lambda side: "l" if side[0] == "g" else "g", predicate)
        number = None if (scalar := scalar_double(b)) is None else literal_of(scalar)
        if self._kind(a) is not _Kind.EXACT or (self._kind(b) is not _Kind.EXACT and number is None):
            raise VerifyException(_REFUSAL)
        if number is None or self._kind(b) is _Kind.EXACT:
            return f.named("arith.cmpf", [self._held(a), self._held(b)], BOOL, predicate)
        nearest, predicate = F32.nearest(number), _NEVER_EQUAL.get(predicate, predicate)
        if predicate[1:] in ("gt", "ge", "lt", "le"):
            is_strict = (predicate[1] == "g") == (nearest < number)
            predicate = predicate[:2] + ("t" if is_strict else "e")
        return f.named("arith.cmpf", [self._held(a), f.literal(nearest, F32)], BOOL, predicate)

    def _noted(self, value: SSAValue, note: _Note) -> SSAValue:
        """The same f32 may stand for several f64, so each note is on a copy."""
        self._notes[copy := self._f.call("identity", value)] = note
        return copy

    def _note(self, value: SSAValue) -> _Note:
        return self._notes[_under_views(value)]

    def _kind(self, value: SSAValue) -> _Kind | None:
        if (scalar := scalar_double(value)) is None:
            return self._note(value).kind if _under_views(value) in self._notes else None
        if (number := literal_of(scalar)) is None:
            return _Kind.EXACT if isinstance(scalar.owner, arith.ExtFOp) else _Kind.ROUNDED
        return _Kind.EXACT if math.isnan(number) or F32.nearest(number) == number else _Kind.ROUNDED

    def _held(self, value: SSAValue) -> SSAValue:
        number = None if (scalar := scalar_double(value)) is None else literal_of(scalar)
        return self._t.of(value) if number is None else self._f.literal(F32.nearest(number), F32)

    def _rest(self, value: SSAValue) -> SSAValue:
        """That of a mean, rearranged as the mean has been."""
        if not isinstance(view := value.owner, REARRANGING):
            return cast(SSAValue, self._notes[value].rest)
        return self._b.insert(view.clone({view.source: self._rest(view.source)})).results[0]

    def _count(self, value: SSAValue) -> Index | None:
        if (scalar := scalar_double(value)) is None:
            return None
        if (number := literal_of(scalar)) is not None:
            return int(number) if float(number).is_integer() else None
        return self._t.index(scalar.owner.input) if isinstance(scalar.owner, arith.SIToFPOp) else None

    def _float(self, count: Index) -> SSAValue:
        if isinstance(count, int):
            return self._f.literal(F32.nearest(count), F32)
        return self._t.of(self._b.pure(arith.SIToFPOp(self._b.converted(count, I64.ir), f32)))


def _under_views(value: SSAValue) -> SSAValue:
    while isinstance(value.owner, REARRANGING):
        value = value.owner.source
    return value


def _are_alike(a: SSAValue, b: SSAValue) -> bool:
    """Whether two tensors are the same views of one."""
    x, y = a.owner, b.owner
    if a is b or not isinstance(x, REARRANGING) or not isinstance(y, REARRANGING):
        return a is b
    is_same_view = (x.name, a.type, x.properties, [*x.operands[1:]]) == (
        y.name,
        b.type,
        y.properties,
        [*y.operands[1:]],
    )
    return is_same_view and _are_alike(x.source, y.source)

"""Functions of elements, the typed expressions in which their formulas are written, and their operators."""

from __future__ import annotations

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from ptoc.dialects.elements.types import BOOL, BOOLS, INTEGERS, NUMBERS, ElementType

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class Function:
    """The one definition of an elementwise op.

    A subclass gives a `formula` over other functions. One that does not is a primitive, which each target implements.
    Calling an instance on expressions builds an expression; Python numbers take the type of the other operands.
    """

    name: ClassVar[str]
    arity: ClassVar[int]
    types: ClassVar[frozenset[ElementType]] = NUMBERS
    """The element types that it computes in."""
    promotes_integers: ClassVar[bool] = False
    """At the tensor level, integer operands become f32 first."""
    widens_halves: ClassVar[bool] = False
    """On f16 and bf16, the formula runs in f32 and its result is rounded once."""
    is_predicate: ClassVar[bool] = False
    """The result is a bool."""
    conditions: ClassVar[int] = 0
    """How many leading operands are bools, whatever the type of the others."""
    divisor: ClassVar[int | None] = None
    """The operand that strict execution requires to be non-zero."""

    def formula(self, *operands: Any, **_: Any) -> Expr:
        """The function in terms of others, with one parameter for each operand. A primitive is its own formula."""
        return self(*operands)

    def formula_for_f16(self, *operands: Any, **_: Any) -> Expr:
        """In f32, for a result that is then rounded to f16. So it may skip what only matters beyond f16's range."""
        return self(*operands)

    @property
    def is_primitive(self) -> bool:
        return type(self).formula is Function.formula

    def operand_types(self, element: ElementType) -> tuple[ElementType, ...]:
        return (BOOL,) * self.conditions + (element,) * (self.arity - self.conditions)

    def result_type(self, element: ElementType) -> ElementType:
        return BOOL if self.is_predicate else element

    def __call__(self, *operands: Expr | float) -> Expr:
        element = next(operand.type for operand in operands[self.conditions :] if isinstance(operand, Expr))
        pairs = zip(operands, self.operand_types(element), strict=True)
        return Apply(self, tuple(x if isinstance(x, Expr) else Constant(x, type) for x, type in pairs))


class Add(Function):
    """a + b. Floats follow IEEE 754; integers wrap."""

    name = "add"
    arity = 2


class Sub(Function):
    """a - b. Floats follow IEEE 754; integers wrap."""

    name = "sub"
    arity = 2


class Mul(Function):
    """a * b. Floats follow IEEE 754; integers wrap."""

    name = "mul"
    arity = 2


class Div(Function):
    """a / b. Floats follow IEEE 754. Integers truncate; a zero divisor gives 0, and the minimum over -1 wraps."""

    name = "div"
    arity = 2
    promotes_integers = True
    divisor = 1


class Neg(Function):
    """-a. Flips the sign of a zero; the minimum integer wraps."""

    name = "neg"
    arity = 1


class Abs(Function):
    """|a|. -0 gives +0; the minimum integer wraps."""

    name = "abs"
    arity = 1


class BitAnd(Function):
    """a & b."""

    name = "bitwise_and"
    arity = 2
    types = INTEGERS


class BitOr(Function):
    """a | b."""

    name = "bitwise_or"
    arity = 2
    types = INTEGERS


class BitXor(Function):
    """a ^ b."""

    name = "bitwise_xor"
    arity = 2
    types = INTEGERS


class BitNot(Function):
    """~a."""

    name = "bitwise_not"
    arity = 1
    types = INTEGERS


class ShiftLeft(Function):
    """a << b. A count outside the width gives 0."""

    name = "bitwise_left_shift"
    arity = 2
    types = INTEGERS


class ShiftRight(Function):
    """a >> b, arithmetic if signed. A count outside the width gives 0, or the sign if signed."""

    name = "bitwise_right_shift"
    arity = 2
    types = INTEGERS


class Lt(Function):
    """a < b. False if either is NaN; +0 equals -0."""

    name = "lt"
    arity = 2
    is_predicate = True


class Le(Function):
    """a <= b. False if either is NaN; +0 equals -0."""

    name = "le"
    arity = 2
    is_predicate = True


class Gt(Function):
    """a > b. False if either is NaN; +0 equals -0."""

    name = "gt"
    arity = 2
    is_predicate = True


class Ge(Function):
    """a >= b. False if either is NaN; +0 equals -0."""

    name = "ge"
    arity = 2
    is_predicate = True


class LogicalAnd(Function):
    """Both hold."""

    name = "logical_and"
    arity = 2
    types = BOOLS


class LogicalOr(Function):
    """Either holds."""

    name = "logical_or"
    arity = 2
    types = BOOLS


class LogicalNot(Function):
    """It does not hold."""

    name = "logical_not"
    arity = 1
    types = BOOLS


class LogicalXor(Function):
    """Exactly one holds."""

    name = "logical_xor"
    arity = 2
    types = BOOLS

    def formula(self, a: Expr, b: Expr) -> Expr:
        return (a | b) & ~(a & b)


def _operator(
    function: type[Function], on_bools: type[Function] | None = None, *, reflected: bool = False
) -> Callable[..., Expr]:
    def apply(self: Expr, *others: Expr | float) -> Expr:
        chosen = on_bools() if on_bools is not None and self.type is BOOL else function()
        return chosen(*others, self) if reflected else chosen(self, *others)

    return apply


class Expr:
    """A node of an immutable expression graph. Nodes compare by identity: use `eq` and `ne` in formulas."""

    __slots__ = ("type",)
    type: ElementType

    __add__, __radd__ = _operator(Add), _operator(Add, reflected=True)
    __sub__, __rsub__ = _operator(Sub), _operator(Sub, reflected=True)
    __mul__, __rmul__ = _operator(Mul), _operator(Mul, reflected=True)
    __truediv__, __rtruediv__ = _operator(Div), _operator(Div, reflected=True)
    __lshift__, __rlshift__ = _operator(ShiftLeft), _operator(ShiftLeft, reflected=True)
    __rshift__, __rrshift__ = _operator(ShiftRight), _operator(ShiftRight, reflected=True)
    __and__, __or__ = _operator(BitAnd, LogicalAnd), _operator(BitOr, LogicalOr)
    __xor__, __invert__ = _operator(BitXor, LogicalXor), _operator(BitNot, LogicalNot)
    __neg__, __abs__ = _operator(Neg), _operator(Abs)
    __lt__, __le__, __gt__, __ge__ = _operator(Lt), _operator(Le), _operator(Gt), _operator(Ge)

    def __bool__(self) -> bool:
        raise TypeError("an expression has no truth value; use where()")

    def like(self, value: float) -> Constant:
        """`value` as a constant of this expression's type."""
        return Constant(value, self.type)


class Operand(Expr):
    """The input at position `index`."""

    __slots__ = ("index",)

    def __init__(self, index: int, type: ElementType) -> None:
        self.index, self.type = index, type

    def __repr__(self) -> str:
        return f"Operand({self.index}, {self.type})"


class Constant(Expr):
    """A literal. Its value is rounded, or wrapped, to its type."""

    __slots__ = ("value",)
    value: int | float

    def __init__(self, value: float, type: ElementType) -> None:
        self.type, self.value = type, type.nearest(value)

    @property
    def array(self) -> np.ndarray[Any, Any]:
        import numpy as np

        return np.array(self.value, self.type.numpy)

    def __repr__(self) -> str:
        return f"Constant({self.value}, {self.type})"


class Apply(Expr):
    """A function applied to operands of exactly the types that it takes."""

    __slots__ = ("element", "function", "operands")

    def __init__(self, function: Function, operands: Sequence[Expr]) -> None:
        self.function, self.operands = function, tuple(operands)
        self.element: ElementType = self.operands[-1].type
        """The type that it computes in, which for a comparison or a conversion is not the result's."""
        found = tuple(operand.type for operand in self.operands)
        if self.element not in function.types or found != function.operand_types(self.element):
            raise TypeError(f"{function.name} does not take ({', '.join(map(str, found))})")
        self.type = function.result_type(self.element)

    def __repr__(self) -> str:
        return f"Apply({self.function}, {self.type})"


def applied(function: Function, element: ElementType) -> Apply:
    """`function` applied to its own operands, in order."""
    return Apply(function, [Operand(index, type) for index, type in enumerate(function.operand_types(element))])


def ordered(root: Expr, known: Container[Expr] = ()) -> list[Expr]:
    """Each node under `root` once, operands first, without entering `known` ones."""
    order: list[Expr] = []
    seen: set[Expr] = set()
    pending: list[tuple[Expr, bool]] = [(root, False)]
    while pending:
        node, operands_done = pending.pop()
        if operands_done:
            order.append(node)
        elif node not in seen and node not in known:
            seen.add(node)
            pending.append((node, True))
            if isinstance(node, Apply):
                pending.extend((operand, False) for operand in reversed(node.operands))
    return order

"""Instruction selection: rewrites an expression until each node is one thing that the chip can do."""

from collections.abc import Sequence
from dataclasses import dataclass

from ptoc.dialects.elements import Apply, Constant, ElementType, Expr, Function, Operand, expand
from ptoc.dialects.elements import primitives as p
from ptoc.dialects.elements.arithmetic import Identity
from ptoc.dialects.elements.types import ALL_TYPES, BOOL, F16
from ptoc.dialects.pto import Access
from ptoc.dialects.pto.chips import Chip
from ptoc.lowering.ascend.legalise.sequences import vector_sequence
from ptoc.lowering.ascend.legalise.sequences.floats import BoundedSqrt
from ptoc.lowering.ascend.legalise.sequences.plain import PRECISE
from ptoc.lowering.ascend.legalise.simplification import simplified

ON_WORDS: dict[Function, Function] = {
    **{function: function for function in (p.BitAnd(), p.BitOr(), p.BitNot())},
    p.LogicalAnd(): p.BitAnd(),
    p.LogicalOr(): p.BitOr(),
    p.LogicalNot(): p.BitNot(),
}
"""Functions that treat every bit alike, so that an instruction on 16-bit words serves any type, and masks."""

_SWAPPED: dict[Function, Function] = {
    **{function: function for function in (p.Add(), p.Mul(), p.Maximum(), p.Minimum(), p.Eq(), p.Ne())},
    p.Lt(): p.Gt(),
    p.Gt(): p.Lt(),
    p.Le(): p.Ge(),
    p.Ge(): p.Le(),
}
_NOT_FOR_SCALARS = (p.Exp, p.Log, p.Sqrt, p.Sin, p.Cos, p.Pow, p.Fmod, p.Floor, p.Ceil, p.Trunc, p.Rint)


@dataclass(frozen=True)
class Spread(Function):
    """Repeats a scalar, a row or a column so that it has the extent `to`."""

    to: Access

    name = "spread"
    arity = 1
    types = ALL_TYPES


def suits_scalar_pipe(node: Apply) -> bool:
    """Whether plain C++ arithmetic computes `node`; device code has no maths library."""
    return node.function.is_primitive and not (node.element.is_float and isinstance(node.function, _NOT_FOR_SCALARS))


class Selection:
    """An expression in which a node is a vector instruction, a bitcast, scalar code, or a loop on the scalar pipe.

    Each node has an extent, told as the `Access` by which the whole region would read it: what depends only on a
    column is computed on a column. Masks always cover the region.
    """

    def __init__(self, expr: Expr, accesses: Sequence[Access], chip: Chip, *, prefers_scalar: bool = False) -> None:
        self._accesses, self._chip, self._prefers_scalar = accesses, chip, prefers_scalar
        self._extents: dict[Expr, Access] = {}
        self._vectorised: set[Expr] = set()
        self._replacements: dict[Expr, Expr] = {}
        self.root = expand(Spread(Access.ELEMENT)(expr), self._is_final, self._replacements.get)

    def extent(self, node: Expr) -> Access:
        if isinstance(node, Operand):
            access = self._accesses[node.index]
            return Access.ELEMENT if access is Access.MASK else access
        if not isinstance(node, Apply):
            return Access.SCALAR
        if node not in self._extents:
            self._extents[node] = self._joint_extent(node)
        return self._extents[node]

    def access(self, node: Apply, operand: Expr) -> Access:
        """How the instruction for `node` reads an operand. A column is computed on as if it were a row."""
        own, other = self.extent(node), self.extent(operand)
        if other is own:
            return Access.ELEMENT
        return Access.PER_ROW if other is Access.SINGLE and own is not Access.ELEMENT else other

    def needs_loop(self, node: Expr) -> bool:
        """Whether `node` is computed element by element on the scalar pipe."""
        return isinstance(node, Apply) and node not in self._vectorised and not self._is_scalar(node)

    def _is_scalar(self, node: Expr) -> bool:
        return self.extent(node) is Access.SCALAR

    def _joint_extent(self, node: Apply) -> Access:
        if isinstance(node.function, Spread):
            return node.function.to
        extents = {self.extent(operand) for operand in node.operands} - {Access.SCALAR}
        if not extents:
            return Access.SCALAR
        if node.type is BOOL or node.function.conditions or Access.ROW_BLOCK in extents:
            return Access.ELEMENT
        larger = extents - {Access.SINGLE} or extents
        return larger.pop() if len(larger) == 1 else Access.ELEMENT

    def _is_final(self, node: Apply) -> bool:
        """Whether `node` stays. If not, it is replaced by what this leaves in `_replacements`, or by its formula."""
        choice = self._spread(node) if isinstance(node.function, Spread) else self._choose(node)
        if choice is not None and choice is not node:
            self._replacements[node] = choice
        return choice is node

    def _choose(self, node: Apply) -> Expr | None:
        function, operands = node.function, node.operands
        if function in PRECISE and not self._may_be_plain(node):
            return Apply(PRECISE[function], operands)
        if (simpler := simplified(node, self._chip, self._is_scalar)) is not None:
            return simpler
        if self._is_scalar(node):
            if suits_scalar_pipe(node):
                return node
            return (
                Apply(function, [*operands[:-1], Spread(Access.SINGLE)(operands[-1])])
                if function.is_primitive
                else None
            )
        blocks = [x for x in operands if self.extent(x) is Access.ROW_BLOCK]
        if blocks and not self._has(function, node.element, Access.ROW_BLOCK):
            spread = [Spread(Access.ELEMENT)(x) if x in blocks else x for x in operands]
            return Apply(function, spread) if function.is_primitive else None
        if suits_scalar_pipe(node) and (self._prefers_scalar or self._continues_loop(node)):
            return node
        return self._in_form(node) if self._has_instruction(node) else vector_sequence(node, self._chip)

    def _may_be_plain(self, node: Apply) -> bool:
        is_scalar = self._is_scalar(node) or self._prefers_scalar or self._continues_loop(node)
        return self._chip.flushes_subnormals and not is_scalar and self._has(node.function, node.element)

    def _has(self, function: Function, element: ElementType, last: Access = Access.ELEMENT) -> bool:
        return self._chip.has(PRECISE.get(function, function), element, last, exactly=function not in PRECISE)

    def _continues_loop(self, node: Apply) -> bool:
        """Whether `node` had better join the scalar loop of an operand than wait for that to fill a tile."""
        if isinstance(node.function, p.Convert):
            return False
        follows = [x for x in node.operands if self.needs_loop(x)]
        return any(x.type is BOOL or x.type.bits == 64 or isinstance(node.function, p.Bitcast) for x in follows)

    def _has_instruction(self, node: Apply) -> bool:
        function, element, last = node.function, node.element, node.operands[-1]
        if isinstance(function, p.Bitcast | BoundedSqrt):
            return True
        if function in ON_WORDS:
            return element.bits < 64 or all(self.access(node, x) is Access.ELEMENT for x in node.operands)
        if isinstance(function, p.ShiftLeft | p.ShiftRight):
            is_known = isinstance(last, Constant) and 0 <= last.value < element.bits
            return is_known and self._has(function, element, Access.SCALAR)
        return self._has(function, element) or self._has(function, element, self.access(node, last))

    def _in_form(self, node: Apply) -> Expr:
        """`node` with operands that its instruction can read: all in full, but for the last, which may be narrow."""
        function, operands = node.function, node.operands
        accesses = [self.access(node, x) for x in operands]
        if function in _SWAPPED and accesses[0] is not Access.ELEMENT and accesses[1] is Access.ELEMENT:
            return Apply(_SWAPPED[function], operands[::-1])
        fitted = [
            x if access is Access.ELEMENT else Spread(self.extent(node))(x)
            for x, access in zip(operands, accesses, strict=True)
        ]
        if self._has(function, node.element, accesses[-1]):
            fitted[-1] = operands[-1]
        elif accesses[-1] is Access.SINGLE and self._has(function, node.element, Access.PER_COLUMN):
            fitted[-1] = Spread(Access.PER_COLUMN)(operands[-1])
        if any(new is not old for new, old in zip(fitted, operands, strict=True)):
            return Apply(function, fitted)
        self._vectorised.add(node)
        return node

    def _spread(self, node: Apply) -> Expr:
        (x,) = node.operands
        access = self.access(node, x)
        if access is Access.ELEMENT:
            return x
        if access is not Access.ROW_BLOCK and x.type is not BOOL:
            if x.type.bits == 64 or self._prefers_scalar:
                return node
            if access is Access.SINGLE:
                return node.function(Spread(Access.PER_COLUMN)(x))
            if not self._chip.has(Identity(), x.type, access):
                return p.convert(node.function(p.convert(x, F16)), x.type)
        self._vectorised.add(node)
        return node

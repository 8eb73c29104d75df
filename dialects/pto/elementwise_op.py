"""What all elementwise tile ops share: each is a `Function` and a way to read every operand."""

from typing import ClassVar, NamedTuple

from xdsl.dialects.builtin import AnyFloat, IndexType, IntegerType, StringAttr
from xdsl.ir import SSAValue
from xdsl.irdl import opt_attr_def
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.elements import ElementType, Expr, Function, applied
from ptoc.dialects.elements.leeway import PRECISION_FAMILIES, Leeway
from ptoc.dialects.pto.attributes import PRECISION_ATTRS, Precision, PrecisionAttr
from ptoc.dialects.pto.base import Access, TileOp
from ptoc.dialects.pto.expectations import (
    called,
    exceeds,
    expect_element,
    mismatch,
    spell,
)
from ptoc.dialects.pto.types import tile_of


class Input(NamedTuple):
    """An operand of a function. A scalar of another type is first converted, as by `cast`, to the element type."""

    value: SSAValue
    access: Access


class ElementwiseOp(TileOp):
    """Computes each element of dst from the matching parts of its inputs, as if all were read before any is written.

    A bool, as an input or as the result, is a packed mask.
    """

    FUNCTION: ClassVar[Function]
    IN_PLACE: ClassVar[bool] = True
    OUT_FORM: ClassVar = (Access.ELEMENT,)

    precision = opt_attr_def(PrecisionAttr, attr_name="precisionType")
    rounded_to = opt_attr_def(StringAttr, attr_name="pto.rounded_to")
    """Not PTOAS's: the `Leeway` that a narrow type gives the result. Legalisation takes it away."""

    @property
    def function(self) -> Function:
        return self.FUNCTION

    def inputs(self) -> tuple[Input, ...]:
        """The operands of `function`, in its order."""
        pairs = zip(self.ins, self.form, strict=True)
        return tuple(Input(value, access) for value, access in pairs if access is not Access.SCRATCH)

    @property
    def element(self) -> ElementType:
        """The type that `function` computes in."""
        for value, access in self.inputs()[self.function.conditions :]:
            if access is not Access.SCALAR:
                return ElementType.BOOL if access is Access.MASK else tile_of(value).element
        return tile_of(self.dst).element

    @property
    def writes_mask(self) -> bool:
        return self.function.result_type(self.element) is ElementType.BOOL

    @property
    def region(self) -> SSAValue:
        """The tile whose valid region the op covers: dst, or the first full source if dst is a mask.

        Where only masks take part it is dst, and each of its valid bytes stands for 8 columns.
        """
        if self.writes_mask:
            return next((value for value, access in self.inputs() if access is Access.ELEMENT), self.dst)
        return self.dst

    def expression(self) -> Expr:
        """One element of the result, in terms of `Operand(i)` for `inputs()[i]`."""
        return applied(self.function, self.element)

    @property
    def is_high_precision(self) -> bool:
        return self.precision is not None and self.precision.data is Precision.HIGH

    @property
    def leeway(self) -> Leeway | None:
        if self.precision is not None:
            is_plain = self.precision.data is Precision.DEFAULT and self.function.name in PRECISION_FAMILIES
            return Leeway.INTRINSIC if is_plain else None
        return None if self.rounded_to is None else Leeway(self.rounded_to.data)

    def allow(self, leeway: Leeway) -> None:
        if leeway is Leeway.INTRINSIC:
            self.precision = PRECISION_ATTRS[PRECISION_FAMILIES[self.function.name]](Precision.DEFAULT)
        else:
            self.rounded_to = StringAttr(leeway.value)

    @property
    def may_overlap_source(self) -> bool:
        return self.IN_PLACE and not self.writes_mask

    def verify_(self) -> None:
        super().verify_()
        tile_of(self.dst)
        if self.rounded_to is not None and self.rounded_to.data not in (Leeway.F16, Leeway.BF16, Leeway.HALF):
            raise mismatch(f'"{Leeway.F16}", "{Leeway.BF16}" or "{Leeway.HALF}" for pto.rounded_to', self.rounded_to)
        for value, role in zip(self.ins, self.form, strict=True):
            if role is not Access.SCALAR:
                tile_of(value)
            elif not isinstance(value.type, IntegerType | IndexType | AnyFloat):
                raise VerifyException(f"expected a scalar, found {value.type}")
        if self.element not in self.function.types:
            expected = ", ".join(str(type) for type in ElementType if type in self.function.types)
            raise VerifyException(f"expected elements of type {expected}, found {self.element}")
        self.verify_elements()

    def verify_elements(self) -> None:
        """Checks that the tiles agree on their element type."""
        element = self.element
        for value, access in self.inputs():
            if access is Access.MASK:
                self._verify_mask(value)
            elif access is not Access.SCALAR:
                expect_element(value, element)
        if self.writes_mask:
            self._verify_mask(self.dst)
        else:
            expect_element(self.dst, self.function.result_type(element), "dst")

    def _verify_mask(self, value: SSAValue) -> None:
        mask = tile_of(value)
        if not mask.element.is_integer or not mask.is_row_major:
            raise mismatch(f"{called(value, 'the mask')} to be a row_major tile of integers, as a mask is", f"<{mask}>")
        if self.element is ElementType.BOOL:
            return
        rows, cols = tile_of(self.region).valid
        bits = mask.cols * mask.element.bits
        if exceeds(rows, mask.rows) or exceeds(cols, bits):
            raise mismatch(f"a mask with room for {spell((rows, cols))} bits", spell((mask.rows, bits)))

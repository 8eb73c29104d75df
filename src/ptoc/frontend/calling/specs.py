"""A `Tensor([DYNAMIC, 128], DT_FP16)` in the place of an array, for a kernel that is emitted and not run."""

from collections.abc import Sequence
from typing import Final

import numpy as np

from ptoc.dialects.elements import ElementType
from ptoc.frontend.language.constants import StatusType
from ptoc.frontend.language.symbolic import SymbolicScalar
from ptoc.frontend.language.tensor import Declaration
from ptoc.frontend.tracing.positions import error
from ptoc.runtime.arguments import HostArray, dense_strides

TYPICAL_SIZE: Final = 1021
"""What a trace first takes each DYNAMIC size to be. It is prime, so that no trace assumes whole tiles by accident."""


class Spec(HostArray):
    """A dense array that has no memory, and so overlaps no other."""

    def __init__(self, element: ElementType, shape: Sequence[int], declaration: Declaration) -> None:
        super().__init__(np.broadcast_to(np.empty((), element.numpy), shape), element)
        self.strides, self.declaration = dense_strides(shape), declaration

    def is_open(self, axis: int) -> bool:
        return not _is_size(self.declaration.axes[axis])

    @staticmethod
    def of(name: str, given: Declaration, annotated: Declaration | None) -> "Spec":
        """For the argument `name`. Its annotation supplies a type, or a size, that `given` leaves open."""
        axes, element = given.axes, given.element or (annotated and annotated.element)
        if annotated is not None and len(annotated.axes) == len(axes) and all(a is not ... for a in annotated.axes):
            pairs = zip(axes, annotated.axes, strict=True)
            axes = tuple(stated if _is_size(stated) and not _is_size(axis) else axis for axis, stated in pairs)
        if element is None or not axes or not all(_is_size(axis) or _is_dynamic(axis) for axis in axes):
            lacks = "an element type" if element is None else "a size or DYNAMIC for each axis"
            subject = f"the annotation {given} of '{name}'" if given is annotated else f"{given}, given for '{name}',"
            raise error(f"{subject} lacks {lacks}; pass an array, or a spec such as Tensor([DYNAMIC, 128], DT_FP16)")
        shape = [int(axis) if _is_size(axis) else TYPICAL_SIZE for axis in axes]  # pyright: ignore[reportArgumentType]
        try:
            return Spec(element, shape, Declaration(axes, given.dtype, given.format))
        except (ValueError, OverflowError):
            raise error(f"{given}, given for '{name}', is larger than any array can be") from None


def _is_size(axis: object) -> bool:
    return isinstance(axis, int | np.integer) and not isinstance(axis, StatusType) and int(axis) >= 0  # pyright: ignore[reportUnknownArgumentType]


def _is_dynamic(axis: object) -> bool:
    return axis.is_symbol() if isinstance(axis, SymbolicScalar) else axis in (StatusType.DYNAMIC, -1)

"""What the rewrites of a tensor function share: extents, local tensors, and values that pass through those exactly."""

from collections.abc import Sequence
from typing import cast

from xdsl.dialects.builtin import DYNAMIC_INDEX
from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto_tensor
from ptoc.dialects.building import Builder, Index
from ptoc.dialects.elements import Cast, ElementType
from ptoc.dialects.elements.types import BF16, F16, F32
from ptoc.dialects.pto_tensor import Window, element_of, shape_of


class TensorBuilder(Builder):
    def emit(self, op: Operation) -> SSAValue:
        return self.insert(op).results[0]

    def extents(self, value: SSAValue) -> list[Index]:
        shape = enumerate(shape_of(value))
        return [self.emit(pto_tensor.DimOp(value, axis)) if n == DYNAMIC_INDEX else n for axis, n in shape]

    def converted(self, value: SSAValue, element: ElementType) -> SSAValue:
        """Between a half type and the f32 that it is worked on in."""
        if element_of(value) is element:
            return value
        is_f16 = F16 in (element, element_of(value))
        return self.emit(pto_tensor.CastOp(Cast(element), value) if is_f16 else pto_tensor.CarryOp(value))

    def local(self, element: ElementType, sizes: Sequence[Index]) -> SSAValue:
        return self.emit(pto_tensor.AllocOp(element, sizes))

    def local_for(self, value: SSAValue) -> SSAValue:
        """A bf16 stays in the f32 that carries it, unless a cast has just rounded it."""
        is_carried = element_of(value) is BF16 and not isinstance(value.owner, pto_tensor.CastOp)
        return self.local(F32 if is_carried else element_of(value), self.extents(value))

    def store(self, value: SSAValue, local: SSAValue, window: Window | None = None) -> None:
        self.insert(pto_tensor.StoreOp(self.converted(value, element_of(local)), local, window or _whole(local)))

    def load(self, local: SSAValue, element: ElementType) -> SSAValue:
        return self.converted(self.emit(pto_tensor.LoadOp(local, _whole(local))), element)


def _whole(local: SSAValue) -> Window:
    return Window.whole(cast(pto_tensor.AllocOp, local.owner).sizes)

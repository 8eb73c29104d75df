"""Builds tensors that know their sizes."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, Final, cast

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    DYNAMIC_INDEX,
    FloatAttr,
    IndexType,
    IntegerAttr,
    MemRefType,
    NoneAttr,
    TensorType,
    f32,
    f64,
    i1,
)
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects import pto_tensor
from ptoc.dialects.building import Index, folded
from ptoc.dialects.elements import ElementType
from ptoc.dialects.elements.types import F32, I64
from ptoc.dialects.pto_tensor import Window, shape_of
from ptoc.dialects.pto_tensor.deduction import static_shape
from ptoc.lowering.linalg.scalars import INDEX, Scalars

Sizes = Sequence[Index]

REARRANGING: Final = (pto_tensor.BroadcastOp, pto_tensor.ReshapeOp, pto_tensor.TransposeOp, pto_tensor.SliceOp)


def is_tensor(value: object) -> bool:
    return isinstance(value, SSAValue) and cast(SSAValue, value).type.name == TensorType.name


def scalar_type(type: Attribute) -> Attribute:
    return getattr(type, "element_type", type)


def element_type(type: Attribute, *, holding_doubles: bool = True) -> ElementType:
    """Of a scalar, a tensor or a memref. An index is an i64, and an f32 holds an f64 as `doubles.py` describes."""
    if "sparse" in str(getattr(type, "encoding", NoneAttr())):
        raise VerifyException("a kernel cannot take a sparse tensor")
    if (scalar := scalar_type(type)) == f64 and holding_doubles:
        return F32
    if (element := I64 if isinstance(scalar, IndexType) else ElementType.find(scalar)) is None:
        raise VerifyException(f"a kernel cannot compute in {scalar}: expected f32, f16, bf16, i1, i8, i16, i32 or i64")
    return element


def stated_shape(type: Attribute) -> Sequence[int]:
    """Nothing for a scalar."""
    return cast(TensorType[Any], type).get_shape() if isinstance(type, TensorType | MemRefType) else ()


def filling_of(value: SSAValue) -> SSAValue | None:
    """The scalar that all elements of a value are, if there is one."""
    while isinstance(value.owner, REARRANGING):
        value = value.owner.source
    return value.owner.value if isinstance(value.owner, pto_tensor.FullOp) else None if is_tensor(value) else value


def literal_of(value: SSAValue) -> float | None:
    """The same, if it is a known number."""
    op = None if (scalar := filling_of(value)) is None else scalar.owner
    is_number = isinstance(op, arith.ConstantOp) and isinstance(op.value, FloatAttr | IntegerAttr)
    return cast(Any, op).value.value.data if is_number else None


class Tensors:
    """Wherever a tensor of rank 0 is expected, a scalar will do."""

    def __init__(self, builder: Scalars) -> None:
        self._b = builder
        self._sizes: dict[SSAValue, Sizes] = {}
        self._required: set[frozenset[Index]] = set()

    def of(self, value: SSAValue) -> SSAValue:
        if is_tensor(value):
            return value
        b, element = self._b, element_type(value.type)
        value = b.pure(arith.TruncFOp(value, f32)) if value.type == f64 else b.converted(value, element.signless)
        return b.insert(pto_tensor.FullOp(value, element)).result

    def scalar(self, value: SSAValue, type: Attribute) -> SSAValue:
        """An integer or a truth value, as the scalar unit holds it."""
        b = self._b
        if (scalar := filling_of(value)) is not None:
            return b.converted(scalar, type)
        if shape_of(value):
            raise VerifyException("expected a value that is the same for all elements")
        b.from_data.add(item := b.insert(pto_tensor.ItemOp(value)).result)
        return b.truth(b.compare("ne", item, 0)) if type == i1 else b.converted(item, type)

    def index(self, value: SSAValue) -> Index:
        return folded(self.scalar(value, INDEX))

    def full(self, number: float, element: ElementType, sizes: Sizes = ()) -> SSAValue:
        return self.sized(pto_tensor.FullOp(self._b.constant(number, element.signless), element, sizes), sizes)

    def sized(self, op: Operation, sizes: Sizes) -> SSAValue:
        self._sizes[op.results[0]] = tuple(sizes)
        return self._b.insert(op).results[0]

    def sizes(self, value: SSAValue) -> Sizes:
        if value not in self._sizes:
            shape = stated_shape(value.type)
            if is_tensor(value) and DYNAMIC_INDEX in shape:
                raise VerifyException("linalg cannot take a pto_tensor result that has dynamic sizes")
            self._sizes[value] = tuple(
                self._b.pure(pto_tensor.DimOp(value, axis)) if size == DYNAMIC_INDEX else size
                for axis, size in enumerate(shape)
            )
            self._b.sizes.update(self._sizes[value])
        return self._sizes[value]

    def product(self, sizes: Iterable[Index]) -> Index:
        return reduce(self._b.mul, sizes, 1)

    def agreed(self, first: Index, second: Index, reason: str | None = None) -> Index:
        """One of two sizes that have to be equal. Where the arguments decide that, a call is checked before it runs."""
        b = self._b
        first, second = (second, first) if isinstance(second, int) else (first, second)
        if isinstance(second, int) and first != second:
            raise VerifyException(f"expected equal sizes, found {second} and {first}")
        if first == second:
            return first
        if not b.is_known_to_caller(first, second) or not b.always_runs:
            b.insert(pto_tensor.AssertOp(b.truth(b.compare("eq", first, second)), reason or "two sizes here differ"))
        elif (key := frozenset((first, second))) not in self._required or reason is not None:
            b.insert(pto_tensor.RequireEqualOp(b.index(first), b.index(second), reason))
            self._required.add(key)
        return first

    def as_stated(self, sizes: Sizes, type: Attribute) -> Sizes:
        """`sizes`, which have to be those that a type gives."""
        if len(shape := stated_shape(type)) != len(sizes):
            raise VerifyException(f"expected {len(sizes)} axes, found {type}")
        return [size if n == DYNAMIC_INDEX else self.agreed(size, n) for size, n in zip(sizes, shape, strict=True)]

    def fitted(self, value: SSAValue, sizes: Sizes) -> SSAValue:
        """A tensor whose sizes have to be `sizes`, with just those."""
        if len(own := self.sizes(value)) != len(sizes):
            raise VerifyException(f"expected {len(sizes)} axes, found {len(own)}")
        for pair in zip(own, sizes, strict=True):
            self.agreed(*pair)
        return self.sliced(value, Window.whole(sizes))

    def stretched(self, value: SSAValue, sizes: Sizes) -> SSAValue:
        if shape_of(value := self.of(value)) != static_shape(sizes):
            return self.sized(pto_tensor.BroadcastOp(value, sizes), sizes)
        self._sizes.setdefault(value, tuple(sizes))
        return value

    def reshaped(self, value: SSAValue, sizes: Sizes) -> SSAValue:
        if tuple(sizes) == self.sizes(value):
            return value
        if isinstance(value.owner, pto_tensor.ReshapeOp) and value.owner.source in self._sizes:
            return self.reshaped(value.owner.source, sizes)
        if not sizes and (scalar := filling_of(value)) is not None and scalar.type == element_type(value.type).ir:
            return scalar
        return self.sized(pto_tensor.ReshapeOp(self.of(value), sizes), sizes)

    def transposed(self, value: SSAValue, order: Sequence[int]) -> SSAValue:
        sizes = [self.sizes(value)[axis] for axis in order]
        moved = [axis for axis, size in zip(order, sizes, strict=True) if size != 1]
        if moved == sorted(moved):
            return self.reshaped(value, sizes)
        value, order = (
            self.reshaped(value, [n for n in self.sizes(value) if n != 1]),
            [*map(sorted(moved).index, moved)],
        )
        if isinstance(earlier := value.owner, pto_tensor.TransposeOp) and earlier.source in self._sizes:
            return self.reshaped(self.transposed(earlier.source, [earlier.permutation[axis] for axis in order]), sizes)
        return self.reshaped(self.sized(pto_tensor.TransposeOp(value, order), [n for n in sizes if n != 1]), sizes)

    def sliced(self, value: SSAValue, window: Window) -> SSAValue:
        if window == Window.whole(self.sizes(value)):
            return value
        return self.sized(pto_tensor.SliceOp(self.of(value), window), window.sizes)

    def joined(self, parts: Sequence[SSAValue], axis: int) -> SSAValue:
        parts = [part for part in parts if self.sizes(part)[axis] != 0] or parts[:1]
        columns = list(zip(*map(self.sizes, parts), strict=True))
        sizes = [reduce(self._b.add if n == axis else self.agreed, column) for n, column in enumerate(columns)]
        parts = [
            self.sliced(part, Window.whole([*sizes[:axis], length, *sizes[axis + 1 :]]))
            for part, length in zip(parts, columns[axis], strict=True)
        ]
        return parts[0] if len(parts) == 1 else self.sized(pto_tensor.ConcatOp(parts, axis), sizes)

    def counting(self, size: Index, element: ElementType = I64) -> SSAValue:
        return self.sized(pto_tensor.ArangeOp(element, size), [size])

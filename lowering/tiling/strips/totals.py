"""Reductions along columns that come part by part, with their results so far in local tensors."""

from collections.abc import Sequence

from xdsl.ir import Operation, SSAValue

from ptoc.dialects import pto_tensor
from ptoc.dialects.building import Index
from ptoc.dialects.elements import ElementType, Function
from ptoc.dialects.elements.primitives import Add, Exp, Maximum, Mul, Sub
from ptoc.dialects.elements.reductions import identity_of
from ptoc.dialects.elements.types import F32
from ptoc.dialects.pto_tensor import ElementwiseOp, ReduceOp, element_of
from ptoc.lowering.tiling.tensor_builder import TensorBuilder


def maximum_under(op: Operation) -> ReduceOp | None:
    """If `op` is the sum of `exp(x - max(x))`, that maximum. One sweep can find both."""
    if not isinstance(op, ReduceOp) or op.function != Add() or element_of(op.source) is not F32:
        return None
    if not (weights := _operands(op.source, Exp())) or not (terms := _operands(weights[0], Sub())):
        return None
    top = terms[1].owner
    if not isinstance(top, ReduceOp) or None in (top.keepdim, op.keepdim):
        return None
    return top if (top.function, top.source, top.axis) == (Maximum(), terms[0], op.axis) else None


def _operands(value: SSAValue, function: Function) -> Sequence[SSAValue]:
    op = value.owner
    return op.inputs if isinstance(op, ElementwiseOp) and op.function == function else ()


class Total:
    """Of a `ReduceOp` or a `MatmulOp`, whose result has these sizes here. Half types accumulate in f32."""

    def __init__(self, builder: TensorBuilder, op: Operation, sizes: Sequence[Index]) -> None:
        self._b, self._op, self._given = builder, op, element_of(op.results[0])
        self._element = F32 if self._given.is_half else self._given
        self._function = op.function if isinstance(op, ReduceOp) else Add()
        self._local = builder.local(self._element, sizes)
        builder.store(self._literal(identity_of(self._function, self._element), self._element), self._local)

    def add(self, operands: Sequence[SSAValue]) -> None:
        """Takes in the next part of the op's operands."""
        self._b.store(self._combined(self._so_far(), operands), self._local)

    def add_with_sum(self, terms: SSAValue, sum: "Total") -> None:
        """For a maximum. The sum so far is of terms less the largest so far, so it shrinks when that grows."""
        largest = self._so_far()
        grown = self._combined(largest, [terms])
        # While every term is -inf, subtracting their largest would make the sum a NaN for good.
        shift = self._apply(Maximum(), grown, self._literal(F32.lowest, F32))
        fading, weights = (self._apply(Exp(), self._apply(Sub(), x, shift)) for x in (largest, terms))
        self._b.store(sum._combined(self._apply(Mul(), sum._so_far(), fading), [weights]), sum._local)
        self._b.store(grown, self._local)

    def finish_sum(self, sum: "Total", columns: Index) -> None:
        """If there were terms, and the largest is still -inf, the sum is a NaN after all."""
        with self._b.when(self._b.compare("sgt", columns, 0)):
            largest = self._so_far()
            self._b.store(self._apply(Add(), sum._so_far(), self._apply(Sub(), largest, largest)), sum._local)

    def result(self) -> SSAValue:
        return self._b.load(self._local, self._given)

    def _so_far(self) -> SSAValue:
        return self._b.load(self._local, self._element)

    def _combined(self, so_far: SSAValue, operands: Sequence[SSAValue]) -> SSAValue:
        b, op = self._b, self._op
        if isinstance(op, ReduceOp):
            part = ReduceOp(op.function, b.converted(operands[0], self._element), op.axis, op.keepdim is not None)
        else:
            part = pto_tensor.MatmulOp(*operands)
        return self._apply(self._function, so_far, b.emit(part))

    def _apply(self, function: Function, *operands: SSAValue) -> SSAValue:
        return self._b.emit(pto_tensor.elementwise(function, operands))

    def _literal(self, value: float, element: ElementType) -> SSAValue:
        return self._b.emit(pto_tensor.FullOp(self._b.constant(value, element.signless), element))

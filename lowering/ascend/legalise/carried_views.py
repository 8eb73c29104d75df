"""Has control flow carry a pointer and numbers in place of a view, so that each copy can see its strides."""

from collections.abc import Iterator, Sequence

from xdsl.dialects import arith, func
from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects import pto
from ptoc.dialects.pto.analysis.flow import HandleFlow
from ptoc.dialects.pto.analysis.windows import view_ref
from ptoc.dialects.pto.builder import TileBuilder
from ptoc.dialects.pto.handles import KnownAxes, Numbers, completed, run_time_numbers
from ptoc.lowering.ascend.schedule.carrying import recreated


def expand_carried_views(function: func.FuncOp) -> None:
    """Leaves alone those that may come from a parameter or a call, since they have no pointer to carry."""
    ops = filter(_is_control_flow, function.body.walk())
    if views := [value for op in ops for value in _carried_by(op) if isinstance(value.type, pto.ViewType)]:
        flow = HandleFlow(function)
        local = (view for view in views if all(isinstance(root.type, pto.PtrType) for root in flow.roots(view)))
        _Expansion(function, {view: flow.axes(view) for view in local}).run(function)


def _is_control_flow(op: Operation) -> bool:
    return isinstance(op, arith.SelectOp) or op.dialect_name() == "scf"


def _blocks(op: Operation) -> list[Block]:
    return [block for region in op.regions for block in region.blocks]


def _carried_by(op: Operation) -> list[SSAValue]:
    return [*op.operands, *op.results, *(argument for block in _blocks(op) for argument in block.args)]


class _Expansion:
    """Goes in program order, so that each view which it meets has been made from a pointer."""

    def __init__(self, function: func.FuncOp, known: dict[SSAValue, KnownAxes]) -> None:
        self._known = known
        self._b = TileBuilder(InsertPoint.at_start(function.body.blocks[0]))

    def run(self, parent: Operation) -> None:
        for block in _blocks(parent):
            ops = list(block.ops)
            for view in filter(self._known.__contains__, block.args):
                self._b.point, self._b.location = InsertPoint.before(ops[0]), parent.location
                self._rebuild(view, (block.insert_arg(type, view.index) for type in self._types(view)))
                block.erase_arg(view)
            for op in ops:
                is_affected = _is_control_flow(op) and any(x in self._known for x in (*op.operands, *op.results))
                self.run(self._expand(op) if is_affected else op)

    def _expand(self, op: Operation) -> Operation:
        b = self._b
        b.point, b.location = InsertPoint.before(op), op.location
        if isinstance(op, arith.SelectOp):
            pairs = zip(self._parts(op.lhs), self._parts(op.rhs), strict=True)
            new = [b.insert(arith.SelectOp(op.cond, *pair)) for pair in pairs]
        else:
            operands = [part for operand in op.operands for part in self._parts(operand)]
            new = [b.insert(recreated(op, operands, [type for result in op.results for type in self._types(result)]))]
        parts = (result for each in new for result in each.results)
        for result in op.results:
            if result in self._known:
                self._rebuild(result, parts)
            else:
                result.replace_all_uses_with(next(parts))
        Rewriter.erase_op(op)
        return new[0]

    def _types(self, value: SSAValue) -> list[Attribute]:
        if (known := self._known.get(value)) is None:
            return [value.type]
        return [pto.PtrType(pto.view_of(value).element), *(IndexType() for _ in run_time_numbers(known, known))]

    def _parts(self, value: SSAValue) -> Sequence[SSAValue]:
        if (known := self._known.get(value)) is None:
            return [value]
        pointer, offset, axes = view_ref(value, Numbers.built_by(self._b))
        return [self._b.moved(pointer, offset), *map(self._b.index, run_time_numbers(axes, known))]

    def _rebuild(self, view: SSAValue, parts: Iterator[SSAValue]) -> None:
        b, type, pointer = self._b, view.type, next(parts)
        axes = completed(self._known[view], parts)
        sizes, strides = ([*map(b.index, numbers)] for numbers in zip(*axes, strict=True))
        new = b.insert(
            pto.MakeTensorViewOp(pointer, sizes, strides, type if isinstance(type, pto.TensorViewType) else None)
        )
        if isinstance(type, pto.PartitionViewType):
            new = b.insert(pto.PartitionViewOp(new.result, [b.index(0)] * len(sizes), sizes, type))
        new.result.name_hint = pointer.name_hint = view.name_hint
        self._known[new.result] = self._known[view]
        view.replace_all_uses_with(new.result)

"""Keeps the reductions that go with a factor, such as the sums of a softmax or the scales of quantised rows.

A factor that needs a reduction has a kernel of its own, which finds these on the way. If it stores them too, no later
kernel reduces the rows again, and the product can apply them in its epilogue.
"""

from collections.abc import Callable, Iterable

from xdsl.dialects import func
from xdsl.dialects.builtin import TensorType
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint

from ptoc.dialects import pto_tensor
from ptoc.dialects.pto_tensor import MatmulOp, ReduceOp, Window, element_of, shape_of
from ptoc.lowering.tiling.tensor_builder import TensorBuilder


def keep_row_results(function: func.FuncOp) -> bool:
    """Says whether it changed anything."""
    ops = list(function.walk())
    live = _leading_to((op for op in ops if not op.results or isinstance(op, pto_tensor.ItemOp)), lambda _: True)
    factors: dict[SSAValue, list[Operation]] = {}
    for op in ops:
        for factor in op.operands if isinstance(op, MatmulOp) and op in live else ():
            factors.setdefault(factor, []).append(op)
    changes = [_keep_for(factor, products, ops, live) for factor, products in factors.items()]
    return any(changes)


def _leading_to(ends: Iterable[Operation], passes: Callable[[Operation], bool]) -> set[Operation]:
    found = set(pending := list(filter(passes, ends)))
    while pending:
        makers = (value.owner for value in pending.pop().operands if isinstance(value.type, TensorType))
        new = {op for op in makers if isinstance(op, Operation) and op not in found and passes(op)}
        found |= new
        pending += new
    return found


def _keep_for(factor: SSAValue, products: list[Operation], ops: list[Operation], live: set[Operation]) -> bool:
    maker = factor.owner
    assert isinstance(maker, Operation)
    kernel = _leading_to([maker], lambda op: op.parent is maker.parent and not isinstance(op, MatmulOp))
    if not any(isinstance(op, ReduceOp) for op in kernel):
        return False
    beside = {
        use.operation
        for op in kernel
        for use in op.results[0].uses
        if isinstance(use.operation, ReduceOp) and use.operation in live and use.operation.parent is maker.parent
    }
    kernel |= beside
    per_row: set[SSAValue] = set()
    has_changed = False
    for op in filter(kernel.__contains__, ops):
        tensors = list(filter(_is_tensor, op.operands))
        follows = bool(tensors) and per_row.issuperset(tensors) and not isinstance(op, pto_tensor.BroadcastOp)
        if (isinstance(op, ReduceOp) or follows) and op is not maker:
            per_row.add(value := op.results[0])
            users = {use.operation for use in value.uses if use.operation in live} - kernel
            if later := {user for user in users if not _takes_rows(user, kernel, per_row)}:
                builder = TensorBuilder(InsertPoint.after(op), op.location)
                builder.store(value, local := builder.local_for(value))
                _redirect(value, later, builder.load(local, element_of(value)))
                has_changed = True
    if has_changed and any(use.operation in beside for use in factor.uses):
        # Whatever is cut for a product is read back by all its users, so the products get a value of their own.
        builder = TensorBuilder(InsertPoint.after(maker), maker.location)
        _redirect(factor, products, builder.emit(pto_tensor.SliceOp(factor, Window.whole(builder.extents(factor)))))
    return has_changed


def _takes_rows(op: Operation, kernel: set[Operation], per_row: set[SSAValue]) -> bool:
    """Then it may well share the factor's kernel."""
    return any(x.owner in kernel and x not in per_row and _is_tensor(x) for x in op.operands)


def _is_tensor(value: SSAValue) -> bool:
    """Of at least one axis, unlike a literal."""
    return isinstance(value.type, TensorType) and bool(shape_of(value))


def _redirect(old: SSAValue, users: Iterable[Operation], new: SSAValue) -> None:
    chosen = set(users)
    old.replace_uses_with_if(new, lambda use: use.operation in chosen)

"""A store in the body of a linalg op, which is how Triton's adapters write through a tensor of pointers."""

from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.ir import Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects import pto_tensor
from ptoc.dialects.building import Index
from ptoc.dialects.elements.types import I64
from ptoc.dialects.pto_tensor import Window
from ptoc.lowering.linalg.branches import branch
from ptoc.lowering.linalg.converter import Converter, Value
from ptoc.lowering.linalg.memory import View
from ptoc.lowering.linalg.space import Space
from ptoc.lowering.linalg.windows import axes_of, element_at


def scatter(c: Converter, space: Space, op: Operation, view: View, subscripts: Sequence[SSAValue]) -> None:
    """The points go in the order of the loops, so the last of several with one address wins."""
    b, t, f, window = c.b, c.tensors, c.formulas, view.window
    if view.overflows or [*axes_of(window)] != [*range(len(window.offsets))] or not subscripts:
        raise VerifyException("in the body of a linalg op, a kernel can only store to a box of a buffer")
    _check_alone(c, op, view)
    count: Index = t.product(space.loops)

    def flat(value: SSAValue) -> SSAValue:
        return t.reshaped(space.spread(value, range(len(space.loops))), [count])

    def store(value: SSAValue, *indices: SSAValue) -> list[Value]:
        c.memory.touch(view.buffer)
        box = Window(window.offsets, window.sizes, window.steps)
        b.insert(pto_tensor.ScatterOp(value, view.buffer, box, indices).reported(op.name)).deduce()
        return []

    lines = [flat(c.value(op.operands[0])), *(flat(space.narrowed(each)) for each in subscripts)]
    if space.mask is None:
        store(*lines)
        return
    # Each point that is masked off repeats the store of the last that is not.
    mask, line = flat(space.mask), Space(b, t, f, c.memory, [count])
    last = b.index(
        t.index(t.reshaped(line.reduced("maximum", f.chosen(mask, line.counter(0), f.literal(-1, I64)), [0]), ()))
    )

    def store_some() -> list[Value]:
        return store(*(f.chosen(mask, each, t.of(c.memory.part(each, element_at([last])))) for each in lines))

    branch(c, b.pure(arith.CmpiOp(last, b.index(0), "sge")), [store_some, list])


def _check_alone(c: Converter, store: Operation, view: View) -> None:
    """Another access to the buffer would have to come between the stores of two points."""
    outer = store
    while outer.dialect_name() != "linalg":
        if (outer := outer.parent_op()) is None or outer.name in ("scf.for", "affine.for"):
            raise VerifyException("a kernel can store here only in a linalg op's own body, or in a branch there")
    for op in outer.walk():
        views = (c.values.get(operand) for operand in op.operands if op is not store and op.name != "memref.dim")
        if any(isinstance(each, View) and each.buffer is view.buffer for each in views):
            raise VerifyException("a linalg op that stores to a buffer in its body cannot also use it otherwise")

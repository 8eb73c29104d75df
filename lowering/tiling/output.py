"""The tile ops for a print of a tensor function."""

from collections.abc import Callable

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import SSAValue

from ptoc.dialects import pto
from ptoc.dialects.elements.types import BOOL
from ptoc.dialects.printouts import BOOLS, INLINE, SCALAR
from ptoc.lowering.tiling.indices import ONE, Index
from ptoc.lowering.tiling.scalars import ScalarEmitter
from ptoc.lowering.tiling.source import GlobalBuffer, Print


def emit_print(work: Print, scalars: ScalarEmitter, base_of: Callable[[GlobalBuffer], tuple[SSAValue, Index]]) -> None:
    b, op = scalars.builder, work.op
    first, *texts = (text.data.replace("%", "%%") for text in op.texts)
    format, numbers = first, list[SSAValue]()
    for value, text in zip(op.values, texts, strict=True):
        if (buffer := work.buffers.get(value)) is None:
            format += f"%ld{text}"
            numbers.append(scalars.copy(value))
            continue
        if format:
            b.insert(pto.PrintOp(format, numbers).with_attributes(op.attributes))
        format, numbers = text, []
        shape, strides = buffer.shape or (ONE,), buffer.strides or (ONE,)
        pointer, origin = base_of(buffer)
        start = b.moved(pointer, scalars.index(origin))
        view = b.view(start, [*map(scalars.index, shape)], [*map(scalars.index, strides)])
        marks = [INLINE, *[BOOLS] * (buffer.element is BOOL), *[SCALAR] * (not buffer.shape)]
        b.insert(pto.TPrintOp(view).with_attributes(op.attributes | dict.fromkeys(marks, UnitAttr())))
    if format:
        b.insert(pto.PrintOp(format, numbers).with_attributes(op.attributes))

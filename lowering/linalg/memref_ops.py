"""The ops of `memref` and `bufferization`."""

from dataclasses import replace
from typing import Any, Final, cast

from xdsl.dialects import memref
from xdsl.dialects.builtin import MemRefType, NoneAttr, StridedLayoutAttr
from xdsl.ir import Operation, SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.building import Index
from ptoc.dialects.pto_tensor import Window
from ptoc.lowering.linalg.arithmetic import evaluated
from ptoc.lowering.linalg.constants import filled
from ptoc.lowering.linalg.converter import Converter, Rules, Value
from ptoc.lowering.linalg.memory import View
from ptoc.lowering.linalg.scatters import scatter
from ptoc.lowering.linalg.tensor_ops import expanded_sizes, groups_of, reshaped_sizes
from ptoc.lowering.linalg.tensors import Sizes, element_type
from ptoc.lowering.linalg.windows import axes_of, element_at, flattened, keeping, within

RULES: Final = Rules()


def part_of(c: Converter, view: View, window: Window) -> View:
    if len(window.offsets) != len(view.sizes):
        raise VerifyException(f"expected {len(view.sizes)} subscripts, found {len(window.offsets)}")
    return replace(view, window=within(c.b, view.window, window))


@RULES.of("memref.alloc", "memref.alloca")
def _alloc(c: Converter, op: memref.AllocOp) -> View:
    view = c.memory.allocated(element_type(op.memref.type), c.result_sizes(op, op.dynamic_sizes))
    if not _is_dense(op.memref):
        c.laid_out.add(view.buffer)
    return view


@RULES.of("memref.dealloc")
def _dealloc(c: Converter, op: Operation) -> None:
    """The caller of a kernel owns all its memory."""


@RULES.of("memref.assume_alignment", "memref.memory_space_cast")
def _same(c: Converter, op: Operation) -> list[View]:
    return [c.view(op.operands[0])] * len(op.results)


@RULES.of("memref.cast")
def _cast(c: Converter, op: memref.CastOp) -> View:
    view = c.view(op.source)
    if not isinstance(op.dest.type, MemRefType):
        return view
    return replace(view, window=replace(view.window, sizes=tuple(c.tensors.as_stated(view.sizes, op.dest.type))))


@RULES.of("memref.subview")
def _subview(c: Converter, op: memref.SubviewOp) -> View:
    view = c.view(op.source)
    return part_of(c, view, c.window(op, op.source, op.result))


@RULES.of("memref.reinterpret_cast")
def _reinterpret_cast(c: Converter, op: Any) -> View:
    """Its offset counts from the start of the buffer, not from that of the view."""
    offsets, sizes, steps = (
        c.mixed(getattr(op, f"static_{k}"), getattr(op, k)) for k in ("offsets", "sizes", "strides")
    )
    if len(offsets) != 1 or len(sizes) != len(steps):
        raise VerifyException("expected one offset, and a stride for each size")
    return _addressed(c, c.view(op.source).buffer, offsets[0], sizes, steps)


def _addressed(c: Converter, buffer: SSAValue, offset: Index, sizes: Sizes, steps: Sizes) -> View:
    _check_dense(c, buffer)
    rank = len(c.tensors.sizes(buffer))
    offsets = (*[0] * (rank - 1), offset)[:rank]
    return View(buffer, Window(offsets, tuple(sizes), tuple(steps), (max(rank - 1, 0),) * len(sizes)), rank > 1)


def _addresses(c: Converter, view: View) -> Window:
    _check_dense(c, view.buffer)
    return flattened(c.b, view.window, c.tensors.sizes(view.buffer))


@RULES.of("memref.extract_strided_metadata")
def _metadata(c: Converter, op: Operation) -> list[Value]:
    flat = _addresses(c, view := c.view(op.operands[0]))
    return [_addressed(c, view.buffer, 0, (), ()), *map(c.b.index, (*flat.offsets, *flat.sizes, *flat.steps))]


@RULES.of("memref.reshape")
def _reshape(c: Converter, op: Operation) -> View:
    t, view, sizes = c.tensors, c.view(op.operands[0]), reshaped_sizes(c, op)
    steps = [t.product(sizes[axis + 1 :]) for axis in range(len(sizes))]
    return _addressed(c, view.buffer, _addresses(c, view).offsets[0], sizes, steps)


@RULES.of("memref.transpose")
def _transpose(c: Converter, op: Any) -> View:
    view, order = c.view(op.source), [getattr(expr, "position", -1) for expr in op.permutation.data.results]
    if sorted(order) != [*range(len(view.sizes))]:
        raise VerifyException(f"expected a permutation of {len(view.sizes)} axes")
    return replace(view, window=keeping(view.window, order))


@RULES.of("memref.expand_shape")
def _expand_shape(c: Converter, op: memref.ExpandShapeOp) -> View:
    view, sizes = c.view(op.src), expanded_sizes(c, op)
    if not (groups := groups_of(op, sizes)):
        return replace(view, window=Window(view.window.offsets, tuple(sizes), (1,) * len(sizes), (0,) * len(sizes)))
    steps = [c.tensors.product(sizes[axis + 1 : group[-1] + 1]) for group in groups for axis in group]
    along = [position for position, group in enumerate(groups) for _ in group]
    return part_of(c, view, Window((0,) * len(groups), tuple(sizes), tuple(steps), tuple(along)))


@RULES.of("memref.collapse_shape")
def _collapse_shape(c: Converter, op: memref.CollapseShapeOp) -> View:
    """MLIR requires the axes of a group to lie in memory as one."""
    view = c.view(op.src)
    window, along, groups = view.window, axes_of(view.window), groups_of(op, view.sizes)
    moving = [[axis for axis in group if view.sizes[axis] != 1] or group[-1:] for group in groups]
    if overflows := any(along[axis] != along[group[-1]] for group in moving for axis in group):
        _check_dense(c, view.buffer)
    sizes: list[Index] = [c.tensors.product(view.sizes[axis] for axis in group) for group in groups]
    steps, axes = tuple(window.steps[group[-1]] for group in moving), tuple(along[group[-1]] for group in moving)
    return View(view.buffer, Window(window.offsets, tuple(sizes), steps, axes), view.overflows or overflows)


def _is_dense(buffer: SSAValue) -> bool:
    type = cast(MemRefType[Any], buffer.type)
    if isinstance(type.layout, StridedLayoutAttr) and type.get_num_dims() == 1:
        return type.layout.get_strides()[0] == 1 and not type.layout.get_offset()
    return isinstance(type.layout, NoneAttr)


def _check_dense(c: Converter, buffer: SSAValue) -> None:
    if not _is_dense(buffer) or buffer in c.laid_out:
        raise VerifyException("a kernel can only do this to a view of a buffer that has the identity layout")


@RULES.of("memref.copy")
def _copy(c: Converter, op: Operation) -> None:
    c.memory.store(c.value(op.operands[0]), c.view(op.operands[1]))


def _subscripts(c: Converter, op: Any) -> list[SSAValue]:
    operands = [*map(c.value, op.indices)]
    return evaluated(c, op.map.data, operands) if op.dialect_name() == "affine" else operands


@RULES.of("memref.load", "affine.load", in_bodies=True)
def _load(c: Converter, op: Any) -> SSAValue:
    if c.space is not None:
        return c.space.picked(c.value(op.memref), _subscripts(c, op))
    return c.memory.load(part_of(c, c.view(op.memref), element_at([*map(c.tensors.index, _subscripts(c, op))])))


@RULES.of("memref.store", "affine.store", in_bodies=True)
def _store(c: Converter, op: Any) -> None:
    if c.space is not None:
        scatter(c, c.space, op, c.view(op.memref), _subscripts(c, op))
        return
    window = element_at([*map(c.tensors.index, _subscripts(c, op))])
    c.memory.store(c.value(op.value), part_of(c, c.view(op.memref), window))


@RULES.of("bufferization.alloc_tensor")
def _alloc_tensor(c: Converter, op: Any) -> SSAValue:
    if op.copy is not None:
        return c.value(op.copy)
    return filled(c, 0, op.tensor.type, c.result_sizes(op, op.dynamic_sizes))


@RULES.of("bufferization.to_tensor")
def _to_tensor(c: Converter, op: Operation) -> SSAValue:
    if "writable" in op.properties:
        c.destinations[op.results[0]] = c.view(op.operands[0])
    return c.value(op.operands[0])


@RULES.of("bufferization.to_buffer", "bufferization.to_memref", "bufferization.clone")
def _to_buffer(c: Converter, op: Operation) -> View:
    view = c.memory.copy_of(c.value(op.operands[0]))
    if not isinstance(op.results[0].type, MemRefType) or not _is_dense(op.results[0]):
        c.laid_out.add(view.buffer)
    return view


@RULES.of("bufferization.materialize_in_destination")
def _materialize(c: Converter, op: Operation) -> list[SSAValue]:
    source, destination = op.operands
    view = c.destinations.get(destination) if op.results else c.view(destination)
    if view is not None:
        c.memory.store(c.value(source), view)
        c.destinations.update(dict.fromkeys(op.results, view))
    return [c.value(source)] * len(op.results)

"""Evaluates a tensor function with NumPy, one whole op at a time. It shares no code with tiling."""

import operator

import numpy as np

from ptoc.dialects.pto_tensor import element_of, shape_of

FUNCTIONS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "maximum": np.maximum,
    "minimum": np.minimum,
    "neg": np.negative,
    "lt": np.less,
    "logical_or": np.logical_or,
    "where": np.where,
}
INDEX_FUNCTIONS = {"addi": operator.add, "subi": operator.sub, "muli": operator.mul, "minsi": min, "maxsi": max}
PREDICATES = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]


class UndefinedError(Exception):
    """The result is not one exact value: a float sum depends on its order, or a window leaves its source."""


def evaluate(function, arrays):
    """Runs `function` on `arrays`, in place."""
    with np.errstate(all="ignore"):
        _run(function.body.block, dict(zip(function.args, arrays, strict=True)))


def _run(block, values):
    for op in block.ops:
        operands = [values[value] for value in op.operands]
        match op.name:
            case "scf.for":
                for values[op.body.block.args[0]] in range(*operands):
                    _run(op.body.block, values)
            case "scf.if":
                for arm in op.regions[0 if operands[0] else 1].blocks:
                    _run(arm, values)
            case "scf.yield" | "func.return":
                return
            case "pto_tensor.store":
                target = operands[1][_slices(op.window, operands[1], values)]
                value, shape = _met([op.value], [operands[0]], target.shape)
                target[_corner(shape)] = value[0]
            case _:
                values[op.results[0]] = _result(op, operands, values)


def _result(op, operands, values):
    def sizes():
        return [values.get(size, size) for size in op.sizes]

    match name := op.name.partition(".")[2]:
        case "constant":
            return op.value.value.data
        case "cmpi":
            return PREDICATES[op.predicate.value.data](*operands)
        case "dim":
            return operands[0].shape[op.axis]
        case "alloc":
            return np.empty(sizes(), element_of(op.result).numpy)
        case "full":
            return np.full(sizes(), operands[0], element_of(op.result).numpy)
        case "arange":
            return np.arange(*sizes(), dtype=element_of(op.result).numpy)
        case "load" | "slice":
            return operands[0][_slices(op.window, operands[0], values)].copy()
        case "reshape":
            return operands[0].reshape(sizes())
        case "transpose":
            return operands[0].transpose(op.permutation)
        case "concat":
            return np.concatenate(operands, op.axis)
        case "broadcast":
            value, shape = _met([op.source], operands[:1], sizes())
            return np.broadcast_to(value[0], shape)
        case "cast":
            return _cast(operands[0], element_of(op.result).numpy)
        case "reduce":
            return _reduce(FUNCTIONS[op.function.name], operands[0], op.axis, op.keepdim is not None)
        case "matmul":
            return _product(op, *operands)
        case _ if name in INDEX_FUNCTIONS:
            return INDEX_FUNCTIONS[name](*operands)
        case _:
            return np.asarray(FUNCTIONS[name](*_met(op.operands, operands)[0]))


def _cast(x, dtype):
    if dtype.kind == "f":
        return x.astype(dtype)
    if x.dtype.kind == "f" and not (np.abs(x.astype(np.float64)) < 2**31).all():
        raise UndefinedError
    return x.astype(np.int64).astype(dtype)


def _reduce(function, x, axis, keepdims):
    if x.dtype.kind != "f":
        limits = np.iinfo(x.dtype)
        start = {np.add: 0, np.multiply: 1, np.maximum: limits.min, np.minimum: limits.max}[function]
        return np.asarray(function.reduce(x, axis, x.dtype, keepdims=keepdims, initial=start))
    wide = x.astype(np.float64)
    if function is np.add and not (np.abs(wide).sum(axis) < 2**24).all():
        raise UndefinedError
    start = {np.add: 0, np.maximum: -np.inf, np.minimum: np.inf}[function]
    return np.asarray(function.reduce(wide, axis, keepdims=keepdims, initial=start)).astype(x.dtype)


def _product(op, left, right):
    """Along the depth and the batches, the least extent counts."""
    depth, batches = min(left.shape[-1], right.shape[-2]), {}
    rigid = [[axis for axis in range(-len(shape_of(v)), -2) if shape_of(v)[axis] != 1] for v in op.operands]
    for axes, x in zip(rigid, (left, right), strict=True):
        batches |= {axis: min(x.shape[axis], batches.get(axis, x.shape[axis])) for axis in axes}
    a, b = (
        x[_corner(batches[axis] if axis in axes else 1 for axis in range(-x.ndim, -2))].astype(np.float64)
        for axes, x in zip(rigid, (left[..., :depth], right[..., :depth, :]), strict=True)
    )
    if left.dtype.kind == "f" and not (np.abs(a) @ np.abs(b) < 2**24).all():
        raise UndefinedError
    return (a @ b).astype(element_of(op.result).numpy)


def _met(operands, arrays, limit=()):
    """The arrays cut to the least extent along each axis that does not stretch, and those extents."""
    least = dict(enumerate(limit, -len(limit)))
    rigid = [
        [axis for axis in range(-array.ndim, 0) if shape_of(v)[axis] != 1]
        for v, array in zip(operands, arrays, strict=True)
    ]
    for axes, array in zip(rigid, arrays, strict=True):
        least |= {axis: min(array.shape[axis], least.get(axis, array.shape[axis])) for axis in axes}
    cut = [
        array[_corner(least[axis] if axis in axes else 1 for axis in range(-array.ndim, 0))]
        for axes, array in zip(rigid, arrays, strict=True)
    ]
    return cut, [least[axis] for axis in sorted(least)]


def _corner(sizes):
    return (*(slice(size) for size in sizes), ...)


def _slices(window, source, values):
    offsets, sizes = ([values.get(index, index) for index in part] for part in (window.offsets, window.sizes))
    if min(sizes, default=1) < 0:
        raise UndefinedError
    slices = []
    for first, size, step, extent in zip(offsets, sizes, window.steps, source.shape, strict=True):
        last = first + (size - 1) * step
        if size and not (0 <= first < extent and 0 <= last < extent):
            raise UndefinedError
        slices.append(slice(first, last + step if last + step >= 0 else None, step) if size else slice(0))
    return (*slices, ...)

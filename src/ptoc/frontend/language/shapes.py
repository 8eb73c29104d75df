"""Functions that rearrange a tensor's elements. Each gives a new value, except `reshape(inplace=True)`."""

from collections.abc import Sequence
from functools import reduce

from ptoc.dialects.pto_tensor import BroadcastOp, ConcatOp, TransposeOp
from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.operands import common_element, storage_of, value_of
from ptoc.frontend.language.padding import filled_along, fillpad
from ptoc.frontend.language.sizes import as_axis, as_shape, as_sizes
from ptoc.frontend.language.symbolic import SymInt
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.tracing import algebra, aliases
from ptoc.frontend.tracing.algebra import Size, product
from ptoc.frontend.tracing.conventions import is_pypto_code
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.reshaped import ReshapedStorage
from ptoc.frontend.tracing.storage import Storage
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Shape, Value, agree_when_run, emitted, matches, stretched_to

__all__ = ["clone", "concat", "expand_clone", "permute", "reshape", "squeeze", "transpose", "unsqueeze"]


def derived(value: Value, source: Tensor) -> Tensor:
    """A tensor that NumPy would make a view of `source`, so that a write which is meant for `source` is caught."""
    result = Tensor.of(value)
    current_trace().record(aliases.Made(result.storage, base=source.storage.owner))
    return result


def valid_within(limits: Shape, valid_shape: Sequence[SymInt] | None) -> Shape:
    if valid_shape is None or (isinstance(valid_shape, list | tuple) and not valid_shape):
        return limits
    asked = as_sizes(valid_shape, "valid_shape", rank=len(limits))
    return tuple(current_trace().facts.clamp(size, 0, limit) for size, limit in zip(asked, limits, strict=True))


@builtin()
def clone(input: Tensor) -> Tensor:
    """A copy, which can be written without changing `input`."""
    return Tensor.of(value_of(input, "clone"), is_array=True)


@builtin()
def reshape(
    input: Tensor, shape: Sequence[SymInt], valid_shape: Sequence[SymInt] | None = None, *, inplace: bool = False
) -> Tensor:
    """The same elements in row-major order. One size may be -1.

    The result is a value. With `inplace` it is a second name, which sees later writes and can be written.
    """
    trace, storage, asked = current_trace(), storage_of(input, "reshape"), as_sizes(shape, "the shape")
    storage.check_visible()
    new, valid = _new_shape(storage, asked, valid_shape)
    if inplace and all(map(trace.agree, storage.shape, storage.valid)):
        return Tensor.of(ReshapedStorage(storage, new, valid_within(new, valid_shape)))
    if valid is None or (valid != new and not valid_shape and is_pypto_code()):
        # PyPTO leaves the gaps undefined, but no result may depend on that
        value, valid = fillpad(input).storage.read().reshaped(new, new), new
    else:
        value = storage.read().reshaped(new, valid)
    if valid_shape is not None:
        value = value.cropped(valid_within(valid, valid_shape)).padded()
    result = derived(value, input)
    if inplace:  # it cannot follow the tensor, so a change to either is refused where the other would show it
        trace.record(aliases.Bound([(result.storage, storage.owner)]))
    return result


def _new_shape(storage: Storage, asked: Shape, valid_shape: Sequence[SymInt] | None) -> tuple[Shape, Shape | None]:
    """The shape of a reshape, and the box that the valid elements form in it, if they do.

    Where NumPy can reshape a clipped slice, the result is NumPy's.
    """
    trace = current_trace()
    new = _completed(asked, product(storage.shape))
    valid = None if new is None else _valid_after_reshape(storage, new)
    is_box = valid is not None and trace.agree(product(valid), product(storage.valid))
    is_clipped = storage.sizes != storage.shape and valid_shape is None
    if is_clipped and (exact := _completed(asked, product(storage.valid))) and not (is_box and valid == exact):
        return exact, exact
    if new is not None and (is_box or not is_clipped or not trace.facts.depend_on_data(*storage.valid)):
        return new, valid if is_box else None
    if (exact := _completed(asked, product(storage.sizes), insists=True)) is None:
        raise error(f"cannot reshape {trace.describe(storage.sizes)} to {trace.describe(asked)}: the counts differ")
    return exact, exact if storage.sizes == storage.valid else None


def _completed(sizes: Shape, count: Size, *, insists: bool = False) -> Shape | None:
    """`sizes` with a -1 replaced by what is left of `count`. None if they cannot hold `count` elements.

    If it `insists`, the running kernel checks what depends on data.
    """
    trace, given = current_trace(), [size for size in sizes if size != -1]
    signs = (trace.ensures(algebra.at_least(size, 0), "a size that comes from data is negative") for size in given)
    if len(sizes) - len(given) > 1 or not all(signs):
        raise error(f"a shape can have one -1 and no other negative size, but got {trace.describe(sizes)}")
    if len(given) == len(sizes):
        fits = algebra.equal(product(sizes), count)
        is_checked = insists and trace.ensures(fits, "cannot reshape this tensor for these data: the counts differ")
        return sizes if is_checked or trace.agree(product(sizes), count) else None
    rest = algebra.exact_quotient(count, product(given))
    if rest is None and not trace.holds(algebra.at_least(product(given), 1)):
        return None
    rest = algebra.quotient(count, product(given)) if rest is None else rest
    return _completed(tuple(rest if size == -1 else size for size in sizes), count, insists=insists)


def _valid_after_reshape(storage: Storage, new: Shape) -> Shape | None:
    """Carries each clipped axis over to the new axis that starts at the same place."""
    trace, valid = current_trace(), list(new)
    for axis, (size, extent) in enumerate(zip(storage.shape, storage.valid, strict=True)):
        if size == extent:
            continue
        outer = product(storage.shape[:axis])
        heirs = [at for at in range(len(new)) if product(new[:at]) == outer and valid[at] == new[at]]
        if not heirs:
            return None
        heir = next((at for at in heirs if new[at] == size), heirs[-1])
        if (merged := algebra.exact_quotient(new[heir], size)) is not None:
            valid[heir] = extent * merged
        elif (split := algebra.exact_quotient(size, new[heir])) and trace.agree(algebra.remainder(extent, split), 0):
            valid[heir] = algebra.quotient(extent, split)
        else:
            return None
    return tuple(valid)


@builtin()
def unsqueeze(input: Tensor, dim: int) -> Tensor:
    """Adds an axis of size 1 at `dim`."""
    value = value_of(input, "unsqueeze")
    axis = as_axis(dim, len(value.shape) + 1)
    shape, valid = ((*sizes[:axis], 1, *sizes[axis:]) for sizes in (value.shape, value.valid))
    return derived(value.reshaped(shape, valid), input)


@builtin()
def squeeze(input: Tensor, dim: int) -> Tensor:
    """Removes the axis `dim`, whose size is 1."""
    trace, shape = current_trace(), storage_of(input, "squeeze").shape
    axis = as_axis(dim, len(shape))
    if not trace.agree(shape[axis], 1):
        raise error(f"cannot squeeze axis {dim} of {trace.describe(shape)}: its size is not 1")
    return input[(*[slice(None)] * axis, 0, ...)]


@builtin(input_tensor="input", perm="dims")
def permute(input: Tensor, dims: Sequence[int]) -> Tensor:
    """Axis i of the result is axis `dims[i]` of `input`."""
    value = value_of(input, "permute")
    rank = len(value.shape)
    order = [as_axis(axis, rank) for axis in as_sizes(dims, "the permutation", rank=rank)]
    shape, valid = ([sizes[axis] for axis in order] for sizes in (value.shape, value.valid))
    return derived(emitted(TransposeOp(value.ssa, order), shape, valid, value), input)


@builtin()
def transpose(input: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swaps two axes."""
    order = list(range(len(storage_of(input, "transpose").shape)))
    first, second = as_axis(dim0, len(order)), as_axis(dim1, len(order))
    order[first], order[second] = second, first
    return permute(input, order)


@builtin()
def expand_clone(input: Tensor, shape: Sequence[SymInt], *, valid_shape: Sequence[SymInt] | None = None) -> Tensor:
    """`input` broadcast to `shape`."""
    trace, value, target = current_trace(), value_of(input, "expand_clone"), as_shape(shape, "the shape")
    if (fit := stretched_to(value, target, insists=True)) is None:
        raise error(f"expand_clone cannot broadcast {trace.describe(value.shape)} to {trace.describe(target)}")
    value, valid = fit
    whole = emitted(BroadcastOp(value.ssa, trace.indices(valid)), target, valid, value)
    return Tensor.of(whole if valid_shape is None else whole.cropped(valid_within(valid, valid_shape)).padded())


@builtin()
def concat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Joins tensors along `dim`. Their other axes must agree."""
    if not isinstance(tensors, list | tuple) or not tensors:
        raise error(f"concat needs a list of tensors, but got {tensors!r}")
    trace, values = current_trace(), [value_of(tensor, "concat") for tensor in tensors]
    common_element(tensors, "concat")
    first = values[0]
    axis = as_axis(dim, len(first.shape))
    others = [at for at in range(len(first.shape)) if at != axis]
    for value in values[1:]:
        if len(value.shape) != len(first.shape) or not all(
            matches(first, value, at) or agree_when_run(first.shape[at], value.shape[at]) for at in others
        ):
            shapes = f"{trace.describe(first.shape)} and {trace.describe(value.shape)}"
            raise error(f"concat cannot join the shapes {shapes} along axis {axis}: the other axes must agree")
    if is_pypto_code():  # each tile keeps its place, however little of the one before it is valid
        values = [filled_along(v, axis) if v.is_padded and v.valid[axis] != v.shape[axis] else v for v in values]
    shape, valid = list(first.shape), list(first.valid)
    for at in others:
        if any(value.valid[at] != value.shape[at] for value in values):
            valid[at] = reduce(trace.facts.minimum, (value.valid[at] for value in values))
            values = [value.cropped((*value.valid[:at], valid[at], *value.valid[at + 1 :])) for value in values]
    shape[axis], valid[axis] = sum(value.shape[axis] for value in values), sum(value.valid[axis] for value in values)
    return Tensor.of(emitted(ConcatOp([value.ssa for value in values], axis), shape, valid, *values))

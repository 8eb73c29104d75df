"""Functions that put a constant around a tensor, or in a triangle of it. What they replace has no effect, even NaN."""

from collections.abc import Sequence
from dataclasses import replace

from ptoc.dialects.elements.types import I32, I64
from ptoc.dialects.pto_tensor import ArangeOp, ConcatOp
from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.elementwise import where
from ptoc.frontend.language.operands import filled, fits, value_of, widened
from ptoc.frontend.language.precision import EXACT_IN_F32
from ptoc.frontend.language.sizes import as_size, as_sizes
from ptoc.frontend.language.symbolic import SymInt, scalar
from ptoc.frontend.language.tensor import Scalar, Tensor
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Shape, Value, emitted

__all__ = ["fillpad", "pad", "tril", "tril_", "triu", "triu_"]


@builtin(input="x", pad="padding")
def pad(x: Tensor, padding: Sequence[SymInt], mode: str = "constant", value: Scalar | str = 0) -> Tensor:
    """Puts `value` around the valid part. `padding` is (left, right, top, bottom, ...), from the last axis on."""
    trace, source, counts = current_trace(), value_of(x, "pad"), as_sizes(padding, "the padding")
    rank = len(source.shape)
    if len(counts) % 2 or len(counts) > 2 * rank:
        raise error(f"pad needs two counts for each of up to {rank} axes, but got {trace.describe(counts)}")
    if not all(trace.ensures(algebra.at_least(count, 0), "pad cannot take a negative count") for count in counts):
        raise error(f"pad cannot take a negative count, but got {trace.describe(counts)}; slice the tensor to cut it")
    counts += (0,) * (2 * rank - len(counts))
    before, after = counts[-2::-2], counts[::-2]
    result = _surrounded(source, before, after, _filling(source, mode, value, "pad"))
    shape = tuple(sum(sizes) for sizes in zip(before, source.shape, after, strict=True))
    return Tensor.of(replace(result, shape=shape, is_padded=source.is_padded))


@builtin(input="x")
def fillpad(x: Tensor, mode: str = "constant", value: Scalar | str = 0) -> Tensor:
    """The whole of a tile, with `value` outside its valid part."""
    source = value_of(x, "fillpad")
    missing = tuple(size - extent for size, extent in zip(source.shape, source.valid, strict=True))
    return Tensor.of(_surrounded(source, (0,) * len(missing), missing, _filling(source, mode, value, "fillpad")))


def filled_along(source: Value, axis: int) -> Value:
    """`source`, with zeros from its valid part to its end along `axis`."""
    after = tuple(size - source.valid[at] if at == axis else 0 for at, size in enumerate(source.shape))
    result = _surrounded(source, (0,) * len(after), after, filled(0, source.element, "concat"))
    return replace(source, ssa=result.ssa, valid=result.valid)


def _filling(source: Value, mode: str, value: object, what: str) -> Value:
    if mode != "constant":
        raise error(f"{what} has only the mode 'constant', but got {mode!r}")
    if isinstance(value, str) and value in ("inf", "-inf"):  # as PyPTO's manual writes them
        value = float(value)
    return filled(value, source.element, what)


def _surrounded(source: Value, before: Shape, after: Shape, filling: Value) -> Value:
    """The valid part of `source`, with this many elements of `filling` at the two ends of each axis."""
    result = _valid_part(source)
    for axis in reversed(range(len(source.shape))):
        if before[axis] == 0 and after[axis] == 0:
            continue
        head, extent, tail = result.valid[:axis], result.valid[axis], result.valid[axis + 1 :]
        first, last = ([filling.spread((*head, n, *tail))] if n != 0 else [] for n in (before[axis], after[axis]))
        shape = (*head, before[axis] + extent + after[axis], *tail)
        result = emitted(ConcatOp([part.ssa for part in (*first, result, *last)], axis), shape, shape)
    return result


@builtin()
def tril(input: Tensor, diagonal: SymInt = 0) -> Tensor:
    """Zeros the elements of the last two axes whose column is more than their row plus `diagonal`."""
    return _triangle(input, diagonal, "tril", is_lower=True)


@builtin()
def triu(input: Tensor, diagonal: SymInt = 0) -> Tensor:
    """Zeros the elements of the last two axes whose column is less than their row plus `diagonal`."""
    return _triangle(input, diagonal, "triu", is_lower=False)


@builtin()
def tril_(input: Tensor, diagonal: SymInt = 0) -> Tensor:
    """Writes `tril(input, diagonal)` to `input`, and returns `input`."""
    result = _triangle(input, diagonal, "tril_", is_lower=True)
    input.move(result)
    return input


@builtin()
def triu_(input: Tensor, diagonal: SymInt = 0) -> Tensor:
    """Writes `triu(input, diagonal)` to `input`, and returns `input`."""
    result = _triangle(input, diagonal, "triu_", is_lower=False)
    input.move(result)
    return input


def _triangle(input: Tensor, diagonal: SymInt, what: str, *, is_lower: bool) -> Tensor:
    trace, source = current_trace(), value_of(input, what)
    if len(source.shape) < 2:
        raise error(f"{what} needs a tensor with at least 2 axes, but got the shape {trace.describe(source.sizes)}")
    rows, columns = source.valid[-2:]
    reach = source.shape[-2] + source.shape[-1]
    element = I32 if fits(reach, I32) else I64

    def positions(count: Size) -> Tensor:
        return Tensor.of(emitted(ArangeOp(element, trace.index(count)), [count], [count]))

    # A diagonal further out gives the same result, but might not fit the type.
    offset = trace.facts.clamp(as_size(diagonal, "the diagonal"), -source.shape[-2], source.shape[-1])
    column, edge = positions(columns), (positions(rows) + scalar(offset))[:, None]
    if trace.facts.at_least(EXACT_IN_F32, reach):  # the vendor's CPU simulator cannot broadcast a column of integers
        column, edge = widened(column, what), widened(edge, what)
    is_kept = column <= edge if is_lower else column >= edge
    result = value_of(where(is_kept, Tensor.of(_valid_part(source)), 0), what)
    return Tensor.of(replace(source, ssa=result.ssa))


def _valid_part(value: Value) -> Value:
    return Value(value.ssa, value.valid, value.valid)

"""Reads and writes of a part of a tensor: subscripts, `view` and `assemble`. All are clipped at the tensor's edge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from types import EllipsisType

from ptoc.frontend.language.calls import BUILTINS, builtin
from ptoc.frontend.language.constants import DataType
from ptoc.frontend.language.operands import as_value, storage_of, value_of
from ptoc.frontend.language.shapes import derived, valid_within
from ptoc.frontend.language.symbolic import SymInt, as_shape, as_size, as_sizes
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.storage import Origin, Storage
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Box, Shape, Value, stretchable

__all__ = ["assemble", "view"]


@dataclass(frozen=True)
class _Span:
    """What one subscript selects along one axis."""

    start: Size
    size: Size
    """What was asked for. In a loop this is the tile's size, even where the tensor ends sooner."""
    extent: Size
    """What is left of it after clipping."""
    step: int = 1
    is_index: bool = False
    is_open_ended: bool = False
    """It has a start and no stop, so a value that is written to it decides its size."""
    is_fixed: bool = True
    """Its start, as it was given, depends on no loop index."""


def _box(spans: Sequence[_Span], extents: Sequence[Size]) -> Box:
    return Box(tuple(span.start for span in spans), tuple(extents), tuple(span.step for span in spans))


def _parts(key: object) -> list[object]:
    return list(key) if isinstance(key, tuple) else [key]  # type: ignore


def _has_indices(key: object) -> bool:
    """Whether it is one of the subscripts of `subscripting.py`."""
    return any(isinstance(bound, Tensor | list) for part in _parts(key) for bound in _bounds(part) or [part])


def _subscripts(key: object, rank: int) -> list[object]:
    """One subscript for each axis, with a None for each new axis among them."""
    parts = _parts(key)
    if any(isinstance(bound, bool) for part in parts for bound in _bounds(part) or [part]):
        raise error("True and False cannot be subscripts; write an integer, or None for a new axis")
    gaps = [at for at, part in enumerate(parts) if isinstance(part, EllipsisType)]
    missing = rank - sum(part is not None for part in parts) + len(gaps)
    if len(gaps) > 1:
        raise error("a subscript can hold only one `...`")
    if missing < 0 and rank == 0 and len(parts) == 1 and _is_everything(parts[0]):
        return []
    if missing < 0:
        raise error(f"too many indices: the tensor has rank {rank}, but got {rank - missing}")
    at = gaps[0] if gaps else len(parts)
    return [*parts[:at], *[slice(None)] * missing, *parts[at + 1 :]]


def _bounds(part: object) -> list[object]:
    """The start, the stop and the step of a slice; nothing for any other subscript."""
    is_slice = isinstance(part, slice)
    return [getattr(part, name) for name in ("start", "stop", "step") if is_slice]


def _is_everything(part: object) -> bool:
    return [bound is None for bound in _bounds(part)] == [True] * 3


def _spans(storage: Storage, subscripts: Sequence[object]) -> list[_Span]:
    storage.check_visible()
    parts = [part for part in subscripts if part is not None]
    return [
        _slice(part, length, extent) if isinstance(part, slice) else _index(part, axis, extent)  # type: ignore
        for axis, (part, length, extent) in enumerate(zip(parts, storage.shape, storage.valid, strict=True))
    ]


def _from_start(position: Size, length: Size) -> Size:
    """Counts a negative position from the end, as Python does."""
    is_positive = algebra.at_least(position, 0)
    if current_trace().facts.at_least(-1, position):
        return position + length
    return position if current_trace().holds(is_positive) else algebra.select(is_positive, position, position + length)


def _index(part: object, axis: int, extent: Size) -> _Span:
    trace, asked = current_trace(), as_size(part, "an index")
    index = _from_start(asked, extent)
    fits = algebra.both(algebra.at_least(index, 0), algebra.at_least(extent, index + 1))
    if not trace.holds(fits):
        values = trace.counterexample(fits)
        found, size = algebra.evaluate(asked, values), algebra.evaluate(extent, values)
        raise error(f"index {found} is out of range for axis {axis}, which has size {size}")
    return _Span(index, 1, 1, is_index=True)


def _slice(part: "slice[object, object, object]", length: Size, extent: Size) -> _Span:
    facts = current_trace().facts
    step = 1 if part.step is None else as_size(part.step, "a slice's step")
    if not isinstance(step, int) or step == 0:
        raise error(f"a slice's step must be a constant other than 0, but is {step}")

    def bound(given: object, default: Size) -> Size:
        if given is None:
            return default
        asked = as_size(given, "a slice's bound")
        if current_trace().holds(algebra.at_least(asked, 0)):
            return asked
        return facts.maximum(_from_start(asked, extent), 0 if step > 0 else -1)

    def count(distance: Size) -> Size:
        return algebra.ceil_quotient(facts.maximum(distance, 0), abs(step))

    if step < 0:
        start = facts.minimum(bound(part.start, extent - 1), extent - 1)
        size = count(start - bound(part.stop, -1))
        return _Span(start, size, size, step)
    start, stop = bound(part.start, 0), bound(part.stop, length)
    is_tile = algebra.depth_of(start) > 0 or algebra.depth_of(stop) > 0
    size = count(stop - start if is_tile else facts.minimum(stop - start, length - start))
    clipped = count(extent - start if part.stop is None else facts.minimum(stop - start, extent - start))
    if part.start is None or part.stop is not None:
        return _Span(start, size, clipped, step)
    is_fixed = algebra.depth_of(as_size(part.start, "a slice's bound")) == 0
    return _Span(start, size, clipped, step, is_open_ended=True, is_fixed=is_fixed)


@builtin()
def getitem(tensor: Tensor, key: object) -> Tensor:
    if _has_indices(key):
        return BUILTINS["getitem_at_indices"](tensor, _parts(key))
    storage = tensor.storage
    subscripts = _subscripts(key, len(storage.shape))
    spans = _spans(storage, subscripts)
    box = _box(spans, [span.extent for span in spans])
    remaining = iter(spans)
    axes = [_Span(0, 1, 1) if part is None else next(remaining) for part in subscripts]
    kept = [span for span in axes if not span.is_index]
    value = storage.read_box(box, tuple(span.size for span in spans))
    value = value.reshaped([span.size for span in kept], [span.extent for span in kept])
    if not kept and not any(part is ... for part in _parts(key)):  # NumPy copies a single element
        return Tensor.of(value)
    result = derived(value, tensor)
    result.place = storage, box
    if len(axes) == len(spans):
        result.storage.origin = Origin(storage, box, tuple(at for at, span in enumerate(spans) if not span.is_index))
    return result


@builtin()
def setitem(tensor: Tensor, key: object, operand: object) -> None:
    if _has_indices(key):
        BUILTINS["setitem_at_indices"](tensor, _parts(key), operand)
        return
    storage = tensor.prepare_for(operand)
    subscripts = _subscripts(key, len(storage.shape))
    if isinstance(operand, Tensor):
        _note_write_back(operand, storage, subscripts)
    value = as_value(operand, storage.element, "this write")
    if all(map(_is_everything, subscripts)):
        storage.assign(value)
        return
    if any(part is None for part in subscripts):
        raise error("cannot write through None in a subscript; reshape the value instead")
    storage.widen()
    spans = _spans(storage, subscripts)
    aligned, missing = _aligned(value, spans)
    extents = [_extent_written(aligned, axis, span, axis in missing) for axis, span in enumerate(spans)]
    if None in extents:
        trace = current_trace()
        part = trace.describe([span.size for span in spans if not span.is_index])
        raise error(f"cannot write a value of shape {trace.describe(value.shape)} to a slice of shape {part}")
    _check_open_ends(aligned, spans, missing)
    sources, targets = zip(*filter(None, extents), strict=True)
    storage.write(aligned.cropped(sources), _box(spans, targets))


def _note_write_back(operand: Tensor, storage: Storage, subscripts: Sequence[object]) -> None:
    """Recognises `t[key] += v`, which Python runs as a read, an augmented assignment to what it read, and a write."""
    if operand.update is not None and (change := operand.update[1]) is current_trace().last_event:
        spans = _spans(storage, subscripts)
        change.is_written_back = operand.update[0].place == (storage, _box(spans, [span.extent for span in spans]))


def _check_open_ends(value: Value, spans: Sequence[_Span], missing: set[int]) -> None:
    """In `out[1:] = v`, NumPy fills the slice and PyPTO heeds only its start. Refuses it where they differ."""
    trace = current_trace()
    given = [(axis, value.valid[axis], span) for axis, span in enumerate(spans) if axis not in missing]
    fits = (algebra.either(algebra.equal(size, 1), algebra.equal(size, span.extent)) for _, size, span in given)
    is_broadcast = reduce(algebra.both, fits, 1)
    for axis, size, span in given:
        if not (span.is_open_ended and span.is_fixed):
            continue
        is_stretched = reduce(algebra.both, [algebra.equal(size, 1), algebra.at_least(span.extent, 2), is_broadcast])
        if not trace.holds(algebra.at_least(span.extent, size), is_relied_on=False):
            problem = "is longer than the slice, which NumPy would refuse and PyPTO would clip"
            advice = "slice the value to fit, or write ptoc.assemble(v, offsets, out) to clip it"
        elif not trace.holds(algebra.negation(is_stretched), is_relied_on=False):
            problem = "has one element, which NumPy would repeat along the slice and PyPTO would write once"
            advice = "give the slice a stop to fill it, as in `out[1:n] = v`, or write ptoc.assemble(v, offsets, out)"
        else:
            continue
        raise error(f"along axis {axis} the value {problem}; {advice}")


def _aligned(value: Value, spans: Sequence[_Span]) -> tuple[Value, set[int]]:
    """`value` with an axis for each span, and the axes that had to be added."""
    if len(value.shape) == len(spans):
        return value, set()
    sliced = [axis for axis, span in enumerate(spans) if not span.is_index]
    surplus = max(len(value.shape) - len(sliced), 0)
    if any(size != 1 for size in value.valid[:surplus]):
        found = current_trace().describe(value.shape)
        raise error(f"cannot write a value of shape {found} to a slice with only {len(sliced)} axes")
    places = dict(zip(reversed(sliced), reversed(range(len(value.shape))), strict=False))
    shape, valid = (
        [sizes[places[i]] if i in places else 1 for i in range(len(spans))] for sizes in (value.shape, value.valid)
    )
    return value.reshaped(shape, valid), set(range(len(spans))) - places.keys()


def _extent_written(value: Value, axis: int, span: _Span, is_missing: bool) -> tuple[Size, Size] | None:
    """How much of `value` is read along `axis`, and how much of the tensor is written. None if it does not fit."""
    trace, size, extent = current_trace(), value.shape[axis], value.valid[axis]
    if is_missing:
        return 1, span.extent
    if not span.is_open_ended:
        value.check_not_stretched(axis, span.extent)
    if not span.is_open_ended and not trace.agree(size, span.size):
        if algebra.depth_of(size) == 0 and not trace.facts.at_least(1, span.size) and _is_one(size):
            return stretchable(value, axis), span.extent
        if not trace.holds(algebra.at_least(span.size, extent)):
            return None
        # Only a tile from `view` may leave the end of a slice unwritten: NumPy refuses any other shorter value.
        if not value.is_padded and not trace.holds(algebra.at_least(extent, span.extent), is_relied_on=False):
            return None
        replace(value, shape=(*value.shape[:axis], span.size, *value.shape[axis + 1 :])).check_not_stretched(
            axis, span.extent
        )
    return _clipped(extent, span.extent)


def _is_one(size: Size) -> bool:
    """Whether `size` is 1, in this call and in each that reuses its trace."""
    trace = current_trace()
    return trace.agree(size, 1) or not trace.holds(algebra.truth(size - 1))


def _clipped(extent: Size, room: Size) -> tuple[Size, Size]:
    """A store takes the smaller of two extents by itself, unless both are static."""
    written = current_trace().facts.minimum(extent, room)
    return written if isinstance(written, int) and isinstance(extent, int) else extent, written


def _room(storage: Storage, offsets: object) -> tuple[Shape, Shape]:
    """The offsets as sizes, and how much of the tensor lies beyond them."""
    trace = current_trace()
    storage.check_visible()
    starts = as_sizes(offsets, "offsets", rank=len(storage.shape))
    for axis, start in enumerate(starts):
        if not trace.holds(is_inside := algebra.at_least(start, 0)):
            found = algebra.evaluate(start, trace.counterexample(is_inside))
            raise error(f"an offset cannot be negative, but that of axis {axis} is {found}")
    return starts, tuple(trace.facts.maximum(end - start, 0) for start, end in zip(starts, storage.valid, strict=True))


@builtin()
def view(
    input: Tensor,
    shape: Sequence[SymInt] | None = None,
    offsets: Sequence[SymInt] | None = None,
    *,
    valid_shape: Sequence[SymInt] | None = None,
    dtype: DataType | None = None,
) -> Tensor:
    """The tile of `shape` at `offsets`. Only what lies inside `input`, and inside `valid_shape`, holds data."""
    storage = storage_of(input, "view")
    if dtype is not None:
        raise error("view(dtype=...) reinterprets bits, which ptoc does not support; ptoc.cast converts values")
    sizes = as_shape(shape, "the shape of a view", rank=len(storage.shape))
    starts, room = _room(storage, offsets)
    valid = tuple(map(current_trace().facts.minimum, valid_within(sizes, valid_shape), room))
    box = Box(starts, valid, (1,) * len(valid))
    result = derived(storage.read_box(box, sizes).padded(), input)
    result.storage.origin = Origin(storage, box, tuple(range(len(valid))))
    return result


@builtin(input="src", inputs="src", srcs="src", out="dst")
def assemble(
    src: Tensor | Sequence[tuple[Tensor, Sequence[SymInt]]],
    offsets: Sequence[SymInt] | Tensor | None = None,
    dst: Tensor | None = None,
    parallel: bool = False,
) -> None:
    """Writes `src` into `dst` at `offsets`, or each of a list of such pairs: `assemble([(src, offsets)], dst)`."""
    if isinstance(src, list | tuple):
        for pair in src:
            if not isinstance(pair, list | tuple) or len(pair) != 2:  # pyright: ignore[reportUnnecessaryIsInstance]
                raise error("assemble needs a tensor, or a list of (tensor, offsets) pairs")
            assemble(*pair, offsets if isinstance(offsets, Tensor) else dst)
        return
    trace, value, storage = current_trace(), value_of(src, "assemble"), storage_of(dst, "assemble")
    if len(value.shape) != len(storage.shape):
        shapes = f"{trace.describe(value.shape)} into one of shape {trace.describe(storage.shape)}"
        raise error(f"cannot assemble a tensor of shape {shapes}: their ranks differ")
    storage.widen()
    starts, room = _room(storage, offsets)
    pairs = list(map(_clipped, value.valid, room))
    box = Box(starts, tuple(written for _, written in pairs), (1,) * len(starts))
    storage.write(value.cropped([source for source, _ in pairs]), box)

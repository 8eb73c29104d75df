"""Reads and writes of a part of a tensor: subscripts, `view` and `assemble`. All are clipped at the tensor's edge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from types import EllipsisType

from ptoc.dialects.elements.types import BOOL
from ptoc.frontend.language.bits import reinterpreted
from ptoc.frontend.language.calls import BUILTINS, builtin
from ptoc.frontend.language.constants import DataType, element_type
from ptoc.frontend.language.operands import as_value, storage_of, value_of
from ptoc.frontend.language.shapes import derived, valid_within
from ptoc.frontend.language.sizes import as_shape, as_size, as_sizes
from ptoc.frontend.language.symbolic import SymInt
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.tracing import algebra, elements
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.conventions import is_pypto_code
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.storage import Origin, Storage
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Box, Shape, Value, stretchable

__all__ = ["assemble", "view"]

_TOO_LONG = (
    "is longer than the slice, which NumPy would refuse and PyPTO would clip; "
    "slice the value to fit, or write ptoc.assemble(v, offsets, out) to clip it"
)
_REPEATED = (
    "has one element, which NumPy would repeat along the slice and PyPTO would write once; "
    "give the slice a stop to fill it, as in `out[1:n] = v`, or write ptoc.assemble(v, offsets, out)"
)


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
    bounds = (bound for part in _parts(key) for bound in _bounds(part) or [part])
    return any(isinstance(bound, list) or (isinstance(bound, Tensor) and not _is_integer(bound)) for bound in bounds)


def _is_integer(tensor: Tensor) -> bool:
    return tensor.is_scalar and tensor.storage.element is not BOOL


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
    name = f"{storage.parameter or 'tensor'}[...]"
    return [
        _slice(part, length, extent, name) if isinstance(part, slice) else _index(part, axis, extent, name)  # type: ignore
        for axis, (part, length, extent) in enumerate(zip(parts, storage.shape, storage.valid, strict=True))
    ]


def _from_start(position: Size, length: Size) -> Size:
    """Counts a negative position from the end, as Python does."""
    is_positive = algebra.at_least(position, 0)
    if current_trace().facts.at_least(-1, position):
        return position + length
    return position if current_trace().holds(is_positive) else algebra.select(is_positive, position, position + length)


def _index(part: object, axis: int, extent: Size, name: str) -> _Span:
    trace, asked = current_trace(), as_size(part, "an index")
    # NumPy would count a negative datum from the end, and PyPTO would not. Tables mark unused entries with -1.
    index = asked if algebra.data_of(asked) and not trace.facts.at_least(-1, asked) else _from_start(asked, extent)
    fits = algebra.both(algebra.at_least(index, 0), algebra.at_least(extent, index + 1))
    if algebra.may_overflow(index) or not trace.holds(fits):
        if trace.is_left_to_run_time(fits) or algebra.data_of(index):
            trace.check_index(index, extent, name)
            return _Span(index, 1, 1, is_index=True)
        values = trace.counterexample(fits)
        found, size = algebra.evaluate(asked, values), algebra.evaluate(extent, values)
        raise error(f"index {found} is out of range for axis {axis}, which has size {size}")
    return _Span(index, 1, 1, is_index=True)


def _slice(part: "slice[object, object, object]", length: Size, extent: Size, name: str) -> _Span:
    facts = current_trace().facts
    step = 1 if part.step is None else as_size(part.step, "a slice's step")
    if not isinstance(step, int) or step == 0:
        raise error(f"a slice's step must be a constant other than 0, but is {step}")

    def bound(given: object, default: Size) -> Size:
        if given is None:
            return default
        asked = as_size(given, "a slice's bound")
        if current_trace().holds(algebra.at_least(asked, 0)):
            if algebra.may_overflow(asked):
                _check_not_negative(asked, extent, name)
            return asked
        return facts.maximum(_from_start(asked, extent), 0 if step > 0 else -1)

    def count(distance: Size) -> Size:
        return algebra.ceil_quotient(facts.maximum(distance, 0), abs(step))

    if step < 0:
        start = facts.minimum(bound(part.start, extent - 1), extent - 1)
        size = _capped(count(start - bound(part.stop, -1)), extent)
        return _Span(start, size, size, step)
    start, stop = bound(part.start, 0), bound(part.stop, length)
    is_tile = algebra.depth_of(start) > 0 or algebra.depth_of(stop) > 0 or (part.stop is not None and is_pypto_code())
    size = count(stop - start if is_tile else facts.minimum(stop - start, length - start))
    clipped = count(extent - start if part.stop is None else facts.minimum(stop - start, extent - start))
    if facts.depend_on_data(start, stop):
        size = clipped = _capped(clipped, extent)
        if part.start is not None and part.stop is not None:
            distance = as_size(part.stop, "a slice's bound") - as_size(part.start, "a slice's bound")
            if not facts.depend_on_data(distance) and current_trace().holds(algebra.at_least(distance, 0)):
                size, clipped = count(distance), facts.minimum(clipped, count(distance))
    if part.start is None or part.stop is not None:
        return _Span(start, size, clipped, step)
    is_fixed = algebra.depth_of(as_size(part.start, "a slice's bound")) == 0
    return _Span(start, size, clipped, step, is_open_ended=True, is_fixed=is_fixed)


def _capped(size: Size, limit: Size) -> Size:
    """`size`, which is at most `limit`, in a form that shows it. Only that bounds the memory for a size from data."""
    return algebra.minimum(size, limit) if current_trace().facts.depend_on_data(size) else size


def _check_not_negative(position: Size, extent: Size, name: str) -> None:
    """Has the running kernel check it. Any other position is clipped."""
    trace = current_trace()
    trace.check_index(algebra.minimum(position, 0), trace.facts.maximum(extent, 1), name)
    trace.scope.facts = trace.facts.given(algebra.at_least(position, 0))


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
        element = Tensor.of(value)
        if element.is_scalar:
            element.storage.is_element = value.element is not BOOL
            element.storage.number = elements.element_at(storage, box.offsets, element.storage)
        return element
    result = derived(value.padded() if is_pypto_code() else value, tensor)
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
        (storage.become if _is_replaced(storage, value) else storage.assign)(value)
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
    if not is_pypto_code():
        _check_open_ends(aligned, spans, missing)
    sources, targets = zip(*filter(None, extents), strict=True)
    storage.write(aligned.cropped(sources), _box(spans, targets))


def _is_replaced(storage: Storage, value: Value) -> bool:
    """Whether `t[:] = value` gives `t` another type or shape, as in PyPTO."""
    if not storage.may_become(value):
        return False
    return value.element is not storage.element or _cannot_broadcast(value, storage)


def _cannot_broadcast(value: Value, storage: Storage) -> bool:
    """Whether NumPy would refuse the write, in this call and in each that reuses its trace."""
    holds, ones = current_trace().holds, (1,) * len(value.shape)
    axes = zip(
        *(sizes[::-1] for sizes in (value.shape, value.valid, ones + storage.shape, ones + storage.valid)), strict=False
    )
    return any(
        all(holds(algebra.truth(own - other)) for own in {size, extent} for other in {1, *room})
        for size, extent, *room in axes
    )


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
        if not (span.is_open_ended and span.is_fixed) or (value.is_padded and trace.facts.depend_on_data(size)):
            continue
        is_stretched = reduce(algebra.both, [algebra.equal(size, 1), algebra.at_least(span.extent, 2), is_broadcast])
        for condition, problem in (
            (algebra.at_least(span.extent, size), _TOO_LONG),
            (algebra.negation(is_stretched), _REPEATED),
        ):
            if not trace.ensures(condition, message := f"along axis {axis} the value {problem}", is_relied_on=False):
                raise error(message)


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
        message = "the value does not fit the slice for these data; slice both alike, or use ptoc.assemble"
        if not trace.ensures(algebra.at_least(span.size, extent), message):
            return None
        # Only a tile from `view` may leave the end of a slice unwritten: NumPy refuses any other shorter value.
        if not value.is_padded and not trace.ensures(
            algebra.at_least(extent, span.extent), message, is_relied_on=False
        ):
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


def _room(storage: Storage, offsets: object, name: str, wanted: Shape) -> tuple[Shape, Shape]:
    """The offsets as sizes, and how much of the tensor lies beyond them.

    An offset from data may be anything if none of the tensor is `wanted`, as for a page that is not in use.
    """
    trace = current_trace()
    storage.check_visible()
    starts = list(as_sizes(offsets, "offsets", rank=len(storage.shape)))
    for axis, start in enumerate(starts):
        is_inside = algebra.at_least(start, 0)
        if algebra.may_overflow(start) or not trace.holds(is_inside):
            if trace.is_left_to_run_time(is_inside):
                doubts = (algebra.at_least(size, 1) for size in wanted if trace.facts.depend_on_data(size))
                is_wanted = reduce(algebra.both, (doubt for doubt in doubts if not trace.facts.proves(doubt)), 1)
                starts[axis] = algebra.select(is_wanted, start, 0)
                _check_not_negative(starts[axis], storage.valid[axis], name)
                continue
            found = algebra.evaluate(start, trace.counterexample(is_inside))
            raise error(f"an offset cannot be negative, but that of axis {axis} is {found}")
    pairs = zip(starts, storage.valid, strict=True)
    return tuple(starts), tuple(_capped(trace.facts.maximum(end - start, 0), end) for start, end in pairs)


@builtin()
def view(
    input: Tensor,
    shape: Sequence[SymInt] | None = None,
    offsets: Sequence[SymInt] | None = None,
    valid_shape: Sequence[SymInt] | None = None,
    *,
    dtype: DataType | None = None,
) -> Tensor:
    """The tile of `shape` at `offsets`. Only what lies inside `input`, and inside `valid_shape`, holds data.

    With `dtype` alone it is the same bytes as that type, and the last axis scales by the ratio of the widths.
    """
    storage = storage_of(input, "view")
    if dtype is not None:
        if any(given is not None for given in (shape, offsets, valid_shape)):
            raise error("view takes either a tile or a dtype; write two calls, as in x.view(...).view(dtype=...)")
        return derived(reinterpreted(storage.read(), element_type(dtype), "view"), input)
    sizes = as_shape(shape, "the shape of a view", rank=len(storage.shape))
    wanted = valid_within(sizes, valid_shape)
    starts, room = _room(storage, offsets, "view", wanted)
    valid = tuple(map(current_trace().facts.minimum, wanted, room))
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
    starts, room = _room(storage, offsets, "assemble", value.valid)
    pairs = list(map(_clipped, value.valid, room))
    box = Box(starts, tuple(written for _, written in pairs), (1,) * len(starts))
    storage.write(value.cropped([source for source, _ in pairs]), box)

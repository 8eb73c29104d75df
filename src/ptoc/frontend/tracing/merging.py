"""Tensors that reach a point by several paths: round a loop, or through either arm of a branch.

Each takes the valid shape of what it is given, so no element of an earlier, longer tile is ever seen.
"""

from collections.abc import Sequence
from functools import reduce

from xdsl.ir import SSAValue

from ptoc.dialects.pto_tensor import AllocOp, CarryOp, ElementwiseOp, LoadOp, SliceOp, StoreOp, Window
from ptoc.errors import PtoError
from ptoc.frontend.tracing import algebra, aliases
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.assumptions import Range
from ptoc.frontend.tracing.scopes import Scope
from ptoc.frontend.tracing.storage import Storage
from ptoc.frontend.tracing.trace import current_trace
from ptoc.frontend.tracing.values import Box, Shape, Value


def chosen(condition: Size, then: tuple[Scope, Storage], otherwise: tuple[Scope, Storage]) -> Storage:
    """The tensor that one of two arms left, in the scope around them. The two have one type and shape."""
    trace, first, second = current_trace(), then[1], otherwise[1]
    sizes = zip(first.valid, second.valid, first.shape, second.shape, strict=True)
    valid = tuple(a if (a, b) == (m, n) else algebra.select(condition, a, b) for a, b, m, n in sizes)
    merged = Storage(first.element, first.shape, valid)
    merged.is_padded = first.is_padded or second.is_padded
    for scope, source in (then, otherwise):
        with trace.inside(scope):
            if source.is_defined:
                merged.store(source.read(), Box.whole(source.valid))
            trace.record(aliases.Bound([(merged, source.owner)]))
    if first.is_defined and second.is_defined:
        merged.note_written()
    return merged


def carrier_of(initial: Storage) -> Storage:
    """The tensor that stands for `initial` in a loop that is about to begin, and that `carry` then changes."""
    carrier = initial.copy()
    current_trace().record(aliases.Bound([(carrier, initial.owner)]))
    return carrier


def carry(pairs: Sequence[tuple[Storage, Storage]]) -> None:
    """Ends a loop's body by giving each carrier, the first of a pair, the second: a tensor of its type and shape."""
    trace = current_trace()
    # All are read before any is written, since one may be another's old value.
    values = [source.read() for _, source in pairs]
    was_blank = [carrier.takes_valid_shape for carrier, _ in pairs]
    for (carrier, _), value in zip(pairs, values, strict=True):
        carrier.store(value, Box.whole(value.valid))
    for (carrier, _), value, is_blank in zip(pairs, values, was_blank, strict=True):
        carrier.is_padded |= value.is_padded or is_blank
        if value.valid != carrier.valid:
            _change_valid_shape(carrier, value)
    trace.record(aliases.Bound([(carrier, source.owner) for carrier, source in pairs]))


def _change_valid_shape(carrier: Storage, value: Value) -> None:
    trace, old, new = current_trace(), carrier.valid, value.valid
    body, loop = trace.scope, next(level for level in reversed(trace.scope.nest) if isinstance(level, Range))
    is_same = reduce(algebra.both, map(algebra.equal, old, new))
    is_last = algebra.at_least(loop.index + loop.step, loop.stop)
    is_invariant = all(map(carrier.scope.sees, new))
    fault = PtoError(
        f"this loop carries a tensor of which {trace.describe(old)} is valid at first and {trace.describe(new)} later; "
        "keep its size by updating it in place, as in `t[:] = ...`, which leaves the rest of it as it was",
        body.location,
    )
    is_read = carrier.last_read_in is not None and carrier.last_read_in.is_within(body)
    is_harmless = not is_read or (is_invariant and _is_cropped_at_each_use(carrier, new))
    if not is_harmless and not trace.holds(algebra.either(is_last, is_same)):
        raise fault
    if is_invariant:
        has_run = algebra.at_least(loop.stop, loop.start + 1)
        has_run = 1 if carrier.scope.facts.proves(has_run) else has_run
        carrier.valid = tuple(algebra.select(has_run, a, b) for a, b in zip(new, old, strict=True))
    elif not trace.holds(is_same):
        carrier.unreadable = fault


def _is_cropped_at_each_use(carrier: Storage, valid: Shape) -> bool:
    """Whether the elements of `carrier` beyond `valid` only meet elementwise ops that drop them."""
    trace = current_trace()
    if not all(map(trace.facts.at_least, carrier.valid, valid)):
        return False
    axes = [axis for axis in range(-len(valid), 0) if valid[axis] != carrier.valid[axis]]
    pending: list[SSAValue] = [carrier.memory()]
    seen = set(pending)
    while pending:
        source = pending.pop()
        for op in (*(use.operation for use in source.uses), *trace.late_loads.get(source, ())):
            if isinstance(op, LoadOp | SliceOp | StoreOp) and not _starts_at_origin(op.window, axes):
                return False
            if isinstance(op, StoreOp) and isinstance(op.buffer.owner, AllocOp):
                result = op.buffer
            elif isinstance(op, LoadOp | SliceOp | ElementwiseOp | CarryOp):
                extents = trace.extents.get(result := op.results[0])
                if extents is not None and all(trace.facts.at_least(valid[axis], extents[axis]) for axis in axes):
                    continue
            else:
                return False
            if result not in seen:
                seen.add(result)
                pending.append(result)
    return True


def _starts_at_origin(window: Window, axes: Sequence[int]) -> bool:
    return all(window.offsets[axis] == 0 and window.steps[axis] == 1 for axis in axes)

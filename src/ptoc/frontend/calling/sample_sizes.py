"""Finds sizes to trace a kernel with, where specs leave them open.

A trace needs sizes that the kernel accepts. All start out equal. Whenever a trace fails, they are changed so that the
last condition that it found false holds. The emitted kernel is for every size that meets what the last trace assumed.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Final

import numpy as np

from ptoc.errors import Note, PtoError
from ptoc.frontend.calling.parameters import Call
from ptoc.frontend.calling.specs import TYPICAL_SIZE, Spec
from ptoc.frontend.calling.traces import Traced
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.assumptions import Assumption, variables_in

_LARGEST: Final = 2 * TYPICAL_SIZE**2


def trace_with_samples(call: Call, trace: Callable[[Call], Traced]) -> tuple[Call, Traced]:
    """`call` with sizes that suit the kernel, and its trace."""
    free, wanted = open_sizes(call), list[Assumption]()
    while True:
        try:
            return call, trace(call)
        except PtoError as fault:
            mended = ((each, sizes) for each in reversed(call.refuted) for sizes in _mended(each, wanted, call, free))
            if len(wanted) > 3 * len(free) or (found := next(mended, None)) is None:
                if free:
                    sizes = ", ".join(f"{name} = {call.sizes[name]}" for name in free)
                    fault.notes += (Note(f"the kernel was traced with {sizes}; to choose the sizes, pass arrays"),)
                raise
        wanted.append(found[0])
        call = _resized(call, found[1])


def open_sizes(call: Call) -> list[str]:
    """The DYNAMIC sizes that no argument gives a value."""
    given = {
        axis
        for tensor in call.tensors
        for at, axis in enumerate(tensor.axes)
        if not (isinstance(tensor.array, Spec) and tensor.array.is_open(at))
    }
    return [name for name in call.sizes if name not in given]


def _mended(
    refuted: Assumption, wanted: Sequence[Assumption], call: Call, free: Sequence[str]
) -> Iterator[Mapping[str, int]]:
    """Sizes for which `refuted` holds, and all that is `wanted` still does. Outputs come last, and give way first."""
    involved = variables_in([refuted.condition, *refuted.nest])
    if (point := refuted.counterexample(call.sizes)) is None:
        return
    singles = [[name] for name in reversed(free) if name in involved]
    ties = [[other for other in free if call.sizes[other] == call.sizes[name]] for [name] in singles]
    static = sorted({axis for each in call.tensors for axis in each.axes if isinstance(axis, int) and axis > 1})[::-1]
    for names in (*singles, *ties):
        values = np.arange(2, _LARGEST)  # an axis of 1 would broadcast
        holds = algebra.evaluate(refuted.condition, point | dict.fromkeys(names, values))
        values = values[np.broadcast_to(holds, values.shape) != 0]
        nearest = values[np.argsort(abs(values - call.sizes[names[0]]), kind="stable")]
        # A loop may fail at other points too, or may have to stop at the end of a static axis.
        further = [int(nearest[2**rank - 1]) for rank in range(len(nearest).bit_length())]
        for value in (*further, *static):
            sizes = call.sizes | dict.fromkeys(names, value)
            if all(each.counterexample(sizes) is None for each in (*wanted, refuted)):
                yield sizes


def _resized(call: Call, sizes: Mapping[str, int]) -> Call:
    tensors = [
        replace(each, array=Spec(spec.element, shape, spec.declaration))
        if isinstance(spec := each.array, Spec)
        else each
        for each in call.tensors
        for shape in [[sizes[axis] if isinstance(axis, str) else axis for axis in each.axes]]
    ]
    return Call(call.bound, tensors, dict(sizes))

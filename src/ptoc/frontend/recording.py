"""PyPTO's older kernels, which have no `jit`: `with function(...)` records its block, and arrays are bound later."""

import inspect
import math
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, Final, TypeVar, overload

from ptoc import driver
from ptoc.dialects.elements import ElementType
from ptoc.dialects.limits import reporting_stack_overflow
from ptoc.dialects.pto_tensor import MAX_RANK
from ptoc.errors import Location, Note, PtoError
from ptoc.frontend.calling.parameters import TensorType, axes_named
from ptoc.frontend.calling.targets import target_of
from ptoc.frontend.calling.traces import Traced, add_parameter, identifier, running
from ptoc.frontend.containers import items_of
from ptoc.frontend.control.runs import Run
from ptoc.frontend.conversion import as_bytes
from ptoc.frontend.language.options import options
from ptoc.frontend.language.sizes import as_shape
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.state.snapshots import snapshot
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.positions import error, located_here, user_frame, user_location
from ptoc.frontend.tracing.storage import Storage
from ptoc.frontend.tracing.trace import Trace, active_trace
from ptoc.runtime.arguments import as_array

_TYPICAL_SIZE: Final = 4096
"""A trace needs a value for each DYNAMIC size. What it then assumes of them is checked when the arrays are known."""

_Function = TypeVar("_Function", bound=Callable[..., object])


@dataclass(frozen=True)
class _Parameter:
    name: str
    type: TensorType


@dataclass(frozen=True)
class Recording:
    last: ClassVar["Recording | None"] = None

    name: str
    location: Location
    traced: Traced
    parameters: Sequence[_Parameter]
    """In the order of the IR."""
    positions: Sequence[int]
    """Which of those each tensor of the `with` statement is."""

    def run(self, arguments: Sequence[Any]) -> None:
        if not self.traced.writes:
            message = f"the function '{self.name}' writes nothing; store its result, as in `out[:] = ...`"
            raise PtoError(message, self.location)
        if len(arguments) != len(self.positions):
            raise self._misfit(f"it has {len(self.positions)} tensors, but got {len(arguments)} arrays")
        sizes, arrays = dict[str, int](), dict[int, Any]()
        for position, given in zip(self.positions, arguments, strict=True):
            parameter = self.parameters[position]
            array = as_array(self._bound(parameter, given, sizes), parameter.name)
            if not arrays.setdefault(position, array).is_same_view(array):
                raise self._misfit(f"it names '{parameter.name}' twice, but got two different arrays")
        target = target_of(None, None, None, arrays.values())
        if not self.traced.suits(sizes, target):
            found = ", ".join(f"{name} = {size}" for name, size in sizes.items()) or "this chip"
            raise self._misfit(f"what it recorded does not hold for {found}; a @ptoc.jit kernel would be traced again")
        if target not in self.traced.kernels:
            self.traced.kernels[target] = driver.build(self.traced.module, target)
        self.traced.kernels[target].run([arrays[position] for position in range(len(arrays))])

    def _bound(self, parameter: _Parameter, given: Any, sizes: dict[str, int]) -> Any:
        """`given` in the parameter's type and shape. It adds the DYNAMIC sizes that this settles."""
        given = given.source if isinstance(given, Tensor) and given.source is not None else given
        array, axes, element = as_array(given, parameter.name), parameter.type.axes, parameter.type.element
        count, rest = divmod(array.nbytes, element.size)
        shape = _shape([sizes.get(axis, axis) if isinstance(axis, str) else axis for axis in axes], array.shape, count)
        named = [(axis, size) for axis, size in zip(axes, shape or (), strict=False) if isinstance(axis, str)]
        if shape is None or rest or any(sizes.setdefault(axis, size) != size for axis, size in named):
            wanted = f"{element}[{', '.join(str(sizes.get(str(axis), axis)) for axis in axes)}]"
            raise self._misfit(f"'{parameter.name}' is {wanted}, which {array.element}{list(array.shape)} cannot be")
        return as_bytes(given, parameter.name, element, shape)

    def _misfit(self, problem: str) -> PtoError:
        return error(f"cannot run the function '{self.name}': {problem}", Note("it is recorded here", self.location))


def _shape(axes: Sequence[int | str], own: Sequence[int], count: int) -> list[int] | None:
    """The shape with these `axes` that has `count` elements: an array's `own`, or the only one."""
    known, unknown = math.prod(axis for axis in axes if isinstance(axis, int)), [a for a in axes if isinstance(a, str)]
    if len(unknown) > 1 and len(own) == len(axes):
        shape = [size if isinstance(axis, str) else axis for axis, size in zip(axes, own, strict=True)]
    else:
        shape = [count // max(known, 1) if isinstance(axis, str) else axis for axis in axes]
    return shape if math.prod(shape) == count and (len(unknown) <= 1 or len(own) == len(axes)) else None


def run_last(*arguments: Any) -> None:
    """Runs the function that was last recorded. Arrays bind by position, and as bytes."""
    if Recording.last is None:
        raise error("there is no function to run; record one with `with ptoc.function(name, *tensors):`")
    with located_here():
        Recording.last.run(arguments)


@overload
def function(name: str, /, *tensors: object, **hints: object) -> AbstractContextManager[None]: ...
@overload
def function(func: _Function) -> _Function: ...
@overload
def function(func: None = None) -> Callable[[_Function], _Function]: ...
def function(func: Any = None, *tensors: object, **hints: object) -> Any:
    """With a name, it records the block of a `with` statement. As a decorator, PyPTO's mark on a helper, it is idle."""
    if isinstance(name := hints.get("name", func), str):
        return _recording(name, list(_tensors_in(tensors)))
    if func is not None and not callable(func):
        raise error(f"function needs a name, as in `with function('main', a, b):`, but got {func!r}")
    return function if func is None else func


def _tensors_in(values: Iterable[object]) -> Iterator[Tensor]:
    for value in values:
        if isinstance(value, Tensor):
            yield value
        else:
            yield from _tensors_in(items_of(value) or ())


@contextmanager
def _recording(name: str, tensors: Sequence[Tensor]) -> Generator[None]:
    if active_trace() is not None:
        raise error("a function cannot be recorded inside another, or inside a kernel; call a plain Python function")
    frame, location, run = user_frame(), user_location(), Run()
    assert frame is not None and location is not None
    Recording.last = None
    trace = Trace(identifier(name) or "kernel", location, target_of(None, None, None, ()))
    distinct = list(dict.fromkeys(tensors))
    names = {tensor: tensor.name or f"tensor{at}" for at, tensor in enumerate(distinct)}
    parameters: dict[Tensor, tuple[_Parameter, Storage]] = {}
    for tensor in distinct:
        if not tensor.is_declaration:
            raise error(f"'{names[tensor]}' belongs to another function; declare it with ptoc.tensor(shape, dtype)")
    trace.borrowed = []
    if not frame.f_code.co_flags & inspect.CO_GENERATOR:
        run.keep_to_block(frame)
    try:
        with trace.activated(), options(), reporting_stack_overflow():
            for tensor in distinct:
                if not tensor.is_blank:
                    parameters[tensor] = _add(trace, names[tensor], *_declared(tensor, names[tensor]))
                    tensor.stand_for(parameters[tensor][1])
            with running(trace, run, frame.f_back):
                yield
            for tensor in distinct:
                if tensor not in parameters:
                    parameters[tensor] = _add_written(trace, names[tensor], tensor)
            module = trace.finish()
    finally:
        run.settle(snapshot(), {})
        for tensor in [*distinct, *trace.borrowed]:
            tensor.stand_for(None)
    traced, order = Traced.of(trace, module, [storage for _, storage in parameters.values()]), list(parameters)
    positions = [next(at for at, other in enumerate(order) if other is tensor) for tensor in tensors]
    Recording.last = Recording(name, location, traced, [each for each, _ in parameters.values()], positions)


def _declared(tensor: Tensor, name: str) -> tuple[TensorType, dict[str, int]]:
    """The type of a parameter, and a value for each of its DYNAMIC sizes."""
    axes = axes_named(name, tensor.declaration.axes)
    if len(axes) > MAX_RANK:
        raise error(f"'{name}' has {len(axes)} axes, and a tensor has at most {MAX_RANK}")
    example = [_TYPICAL_SIZE] * len(axes) if tensor.source is None else tensor.source.shape
    sizes = {axis: size for axis, size in zip(axes, example, strict=True) if isinstance(axis, str)}
    shape = tuple(axis if isinstance(axis, str) else _static(axis, name) for axis in axes)
    return TensorType(tensor.declaration.element or ElementType.F32, shape, None), sizes


def _static(axis: object, name: str) -> int:
    if not isinstance(size := as_shape([axis], f"the shape of '{name}'")[0], int):
        raise error(f"an axis of '{name}' must be a size, -1 or one named size, but is {size}")
    return size


def _add(trace: Trace, name: str, type: TensorType, sizes: Mapping[str, int]) -> tuple[_Parameter, Storage]:
    return _Parameter(name, type), add_parameter(trace, name, type, sizes)


def _add_written(trace: Trace, name: str, tensor: Tensor) -> tuple[_Parameter, Storage]:
    """A parameter that was declared with no shape has that of what the block left in it."""
    value = tensor.storage.read()
    axes = tuple(size if isinstance(size, int) else f"{name}.shape[{at}]" for at, size in enumerate(value.shape))
    sizes = dict(zip(map(str, axes), (int(algebra.evaluate(size, trace.sizes)) for size in value.shape), strict=True))
    parameter, storage = _add(trace, name, TensorType(value.element, axes, None), sizes)
    storage.assign(value)
    return parameter, storage

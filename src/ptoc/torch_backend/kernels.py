"""Traces a description in the kernel language, and compiles it once for the whole process."""

from collections.abc import Sequence
from typing import Any, Final

from torch.fx.node import map_aggregate

import ptoc
from ptoc import driver
from ptoc.driver import Target
from ptoc.errors import Location, PtoError
from ptoc.frontend import Tensor
from ptoc.frontend.calling.parameters import TensorType
from ptoc.frontend.calling.traces import Traced
from ptoc.frontend.language.constants import element_type
from ptoc.frontend.language.sizes import as_shape
from ptoc.frontend.language.symbolic import scalar
from ptoc.frontend.tracing.positions import standing_at
from ptoc.frontend.tracing.storage import Storage
from ptoc.frontend.tracing.trace import Trace
from ptoc.torch_backend.aten import DATA_TYPES, LOWERINGS, Result, converted
from ptoc.torch_backend.descriptions import Description, Parameter, Step, Value
from ptoc.torch_backend.sizes import Formula, evaluate, numbered

_MOST_KEPT: Final = 1024
_known: dict[str, "Kernel"] = {}


class RefusedError(PtoError):
    """The kernel language cannot take `op` with these operands."""

    def __init__(self, op: object, cause: PtoError) -> None:
        super().__init__(f"{op}: {cause.message}", cause.location)
        self.op = op


class Kernel:
    def __init__(self, description: Description) -> None:
        self.description = description
        self._traces: dict[bool, list[Traced]] = {False: [], True: []}

    @staticmethod
    def of(description: Description) -> "Kernel":
        kernel = _known.setdefault(repr(description), Kernel(description))
        if len(_known) > _MOST_KEPT:
            del _known[next(iter(_known))]
        return kernel

    def traced(self, symbols: Sequence[int], target: Target) -> Traced:
        """A trace holds for all sizes, unless it has met a special one, such as an axis of a single element."""
        sizes, traces = numbered(symbols), self._traces[target.is_chip]
        if (found := next((each for each in traces if each.suits(sizes, target)), None)) is None:
            traces.append(found := _Tracer(self.description, sizes, target).run())
        return found

    def built(self, symbols: Sequence[int], target: Target) -> driver.Kernel:
        traced = self.traced(symbols, target)
        if target not in traced.kernels:
            traced.kernels[target] = driver.build(traced.module, target)
        return traced.kernels[target]


class _Tracer:
    def __init__(self, description: Description, sizes: dict[str, int], target: Target) -> None:
        self._description, self._sizes, self._target = description, sizes, target
        self._location = description.steps[-1].location or Location("<torch.compile>", 1, 1)
        self._trace = Trace(description.name, self._location, target)
        self._names: dict[str, Any] = {"min": ptoc.min, "max": ptoc.max}
        self._values: list[Tensor] = []

    def run(self) -> Traced:
        description, count = self._description, len(self._description.inputs)
        with self._trace.activated(), standing_at(self._location):
            arrays = self._parameters()
            self._values = list(map(self._tensor, arrays[:count], description.inputs))
            for step in description.steps:
                try:
                    with standing_at(step.location or self._location):
                        self._run(step)
                except PtoError as fault:
                    raise RefusedError(step.op, fault) from None
            for array, output, value in zip(arrays[count:], description.outputs, description.stored, strict=True):
                order = sorted(range(array.dim), key=output.order.__getitem__)
                array[...] = _permuted(self._values[value.number], order)
            module = self._trace.finish()
        return Traced.of(self._trace, module, [array.storage for array in arrays])

    def _parameters(self) -> list[Tensor]:
        trace, inputs, outputs = self._trace, self._description.inputs, self._description.outputs
        named = {
            f"{role}{at}": each for role, some in (("in", inputs), ("out", outputs)) for at, each in enumerate(some)
        }
        types = {name: self._type(parameter) for name, parameter in named.items()}
        buffers = {name: trace.add_parameter(name, type.ir) for name, type in types.items()}
        for symbol, value in self._sizes.items():
            self._names[symbol] = scalar(trace.add_size_parameter(symbol, value))
        shapes = {name: as_shape(self._resolved(parameter.sizes), name) for name, parameter in named.items()}
        return [
            Tensor.of(Storage.of_parameter(name, buffers[name], types[name].element, shapes[name])) for name in named
        ]

    def _type(self, parameter: Parameter) -> TensorType:
        axes = tuple(size if isinstance(size, int) else size.text for size in parameter.sizes)
        is_packed = self._target.is_chip and not parameter.suits_chip
        return TensorType(element_type(DATA_TYPES[parameter.dtype]), axes, None if is_packed else parameter.strides)

    def _tensor(self, array: Tensor, parameter: Parameter) -> Tensor:
        return _broadcast(_permuted(array, parameter.order), self._resolved(parameter.shape))

    def _resolved(self, nest: Any) -> Any:
        def resolve(leaf: object) -> Any:
            if isinstance(leaf, Formula):
                return evaluate(leaf.text, self._names)
            return self._values[leaf.number] if isinstance(leaf, Value) else leaf

        return map_aggregate(nest, resolve)

    def _run(self, step: Step) -> None:
        results = [Result(list(self._resolved(result.shape)), result.dtype) for result in step.results]
        found = LOWERINGS[step.op].trace(results[0], *self._resolved(step.arguments), **self._resolved(step.keywords))
        for value, result in zip(found if len(results) > 1 else [found], results, strict=True):
            self._values.append(_broadcast(converted(value, result.dtype), result.shape))


def _permuted(tensor: Tensor, order: Sequence[int]) -> Tensor:
    return tensor if list(order) == sorted(order) else ptoc.permute(tensor, order)


def _broadcast(tensor: Tensor, shape: Sequence[Any]) -> Tensor:
    return tensor if tensor.storage.shape == as_shape(shape, "the shape") else ptoc.expand_clone(tensor, shape)

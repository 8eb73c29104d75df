"""Runs a kernel's Python code on symbolic tensors."""

import dis
import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, cast

from xdsl.dialects.builtin import ModuleOp

from ptoc.dialects.limits import reporting_stack_overflow
from ptoc.driver import Kernel
from ptoc.errors import Location, PtoError
from ptoc.frontend.bytecode import uses
from ptoc.frontend.calling.parameters import Call, TensorType
from ptoc.frontend.control import converted
from ptoc.frontend.language.options import options
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.tracing.assumptions import Assumption
from ptoc.frontend.tracing.positions import definition_location, location_in
from ptoc.frontend.tracing.storage import Storage
from ptoc.frontend.tracing.trace import Trace


@dataclass(eq=False)
class Traced:
    """A tensor function, and the sizes for which it does what the Python code does."""

    module: ModuleOp
    assumptions: Mapping[Assumption, bool]
    """As in `Trace`."""
    writes: Mapping[int, Location | None]
    """Where each tensor argument that is written is first written."""
    kernels: dict[object, Kernel] = field(default_factory=dict[object, Kernel])
    """By target."""

    def suits(self, sizes: Mapping[str, int]) -> bool:
        return all(assumption.counterexample(sizes) is None for assumption in self.assumptions)


def trace_call(function: Callable[..., object], call: Call, types: Sequence[TensorType]) -> Traced:
    inner = inspect.unwrap(function)
    trace = Trace(_identifier(inner.__name__) or "kernel", definition_location(inner.__code__))
    with trace.activated(), options(), reporting_stack_overflow():
        parameters = [
            _parameter(trace, call, tensor.name, type) for tensor, type in zip(call.tensors, types, strict=True)
        ]
        arguments = call.arguments([Tensor.of(storage) for storage in parameters])
        result = converted(function)(*arguments.args, **arguments.kwargs)
        module = trace.finish()
    writes = {position: p.first_write for position, p in enumerate(parameters) if p.first_write is not None}
    unwritten = {p.parameter for p in parameters if p.first_write is None}
    _check_rebinding(inner.__code__, unwritten, writes_nothing=not writes)
    _check_result(inner.__code__, result, parameters)
    # A Python loop over an empty tensor has nothing to write.
    if not writes and not any(0 in tensor.array.shape for tensor in call.tensors):
        raise PtoError(
            f"the kernel '{inner.__name__}' writes nothing; store its result in a parameter, as in `out[:] = ...`",
            definition_location(inner.__code__),
        )
    return Traced(module, trace.assumptions, writes)


def _identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_").lstrip("0123456789")


def _parameter(trace: Trace, call: Call, name: str, type: TensorType) -> Storage:
    buffer = trace.add_parameter(_identifier(name), type.ir)
    shape = [
        axis if isinstance(axis, int) else trace.add_size(axis, buffer, at, call.sizes[axis])
        for at, axis in enumerate(type.axes)
    ]
    return Storage.of_parameter(name, buffer, type.element, tuple(shape))


def _check_rebinding(code: CodeType, unwritten: set[str | None], *, writes_nothing: bool) -> None:
    """Refuses `out = x + y`, which gives a parameter's name a value that nothing then reads."""
    found = [use for use in uses(dis.get_instructions(code)) if use.name in unwritten]
    for name, last in {use.name: use for use in found}.items():
        if last.is_read or name in code.co_cellvars:
            continue
        if writes_nothing or not any(use.is_read for use in found if use.name == name):
            line, _, column, _ = last.instruction.positions or dis.Positions()
            raise PtoError(
                f"{'the kernel writes nothing: ' * writes_nothing}this gives the name '{name}' a new value, and leaves "
                f"the caller's tensor as it was; write `{name}[:] = ...`",
                location_in(code.co_filename, line or code.co_firstlineno, column or 0),
            )


def _check_result(code: CodeType, result: Any, parameters: Sequence[Storage]) -> None:
    if inspect.isgenerator(result) or inspect.iscoroutine(result):
        result.close()
        raise PtoError("a kernel cannot be a generator or a coroutine", definition_location(code))
    for value in cast(Sequence[object], result if isinstance(result, list | tuple) else [result]):
        if isinstance(value, Tensor) and not any(value.holds(storage) for storage in parameters):
            raise PtoError(
                f"the kernel '{code.co_name}' returns a tensor, but a kernel only writes to its parameters; "
                "add one for the result, and write `out[:] = ...`",
                definition_location(code),
            )

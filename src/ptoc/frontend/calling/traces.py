"""Runs a kernel's Python code on symbolic tensors."""

import dis
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import CodeType, FrameType
from typing import Any, cast

from xdsl.dialects.builtin import ModuleOp

from ptoc.dialects.limits import reporting_stack_overflow
from ptoc.dialects.pto_tensor import TensorPrintOp
from ptoc.driver import Kernel, Target
from ptoc.errors import Location, PtoError
from ptoc.frontend.bytecode import uses
from ptoc.frontend.calling.parameters import Call, TensorType
from ptoc.frontend.control import converted
from ptoc.frontend.control.carried import iterations_unannounced
from ptoc.frontend.control.runs import Run
from ptoc.frontend.language.loops import ITERATE
from ptoc.frontend.language.options import options
from ptoc.frontend.language.platform import npuarch_of
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.state.kinds import is_library
from ptoc.frontend.tracing.assumptions import Assumption, Range
from ptoc.frontend.tracing.positions import definition_location, location_in
from ptoc.frontend.tracing.storage import Storage
from ptoc.frontend.tracing.trace import Trace

_STAND_INS = r"\b(Unusable|SymbolicScalar|SymbolicFloat|DeferredInteger|LoopIndex|Loop)\b"


@dataclass(eq=False)
class Traced:
    """A tensor function, and the sizes for which it does what the Python code does."""

    module: ModuleOp
    assumptions: Mapping[Assumption, bool]
    """As in `Trace`."""
    writes: Mapping[int, Location | None]
    """Where each tensor argument that is written is first written."""
    npuarch: str | None
    """What `platform.npuarch` gave, if the code read it."""
    kernels: dict[object, Kernel] = field(default_factory=dict[object, Kernel])
    """By target."""

    @staticmethod
    def of(trace: Trace, module: ModuleOp, parameters: Sequence[Storage]) -> "Traced":
        writes = {position: p.first_write for position, p in enumerate(parameters) if p.first_write is not None}
        return Traced(module, trace.assumptions, writes, npuarch_of(trace.target) if trace.reads_npuarch else None)

    @property
    def has_effects(self) -> bool:
        return bool(self.writes) or any(isinstance(op, TensorPrintOp) for op in self.module.walk())

    def suits(self, sizes: Mapping[str, int], target: Target) -> bool:
        if self.npuarch is not None and self.npuarch != npuarch_of(target):
            return False
        return all(assumption.counterexample(sizes) is None for assumption in self.assumptions)


def trace_call(function: Callable[..., object], call: Call, target: Target, run: Run) -> Traced:
    inner = inspect.unwrap(function)
    trace = Trace(identifier(inner.__name__) or "kernel", definition_location(inner.__code__), target)
    trace.refuted = call.refuted
    with trace.activated(), options(), reporting_stack_overflow():
        parameters = [add_parameter(trace, each.name, each.type_on(target), call.sizes) for each in call.tensors]
        tensors = list(map(Tensor.of, parameters))
        for tensor, argument in zip(tensors, call.tensors, strict=True):
            tensor.name, tensor.format = argument.name, argument.format
        arguments = call.arguments(tensors)
        with running(trace, run, sys._getframe()):  # pyright: ignore[reportPrivateUsage]
            result = converted(function)(*arguments.args, **arguments.kwargs)
        module = trace.finish()
    traced = Traced.of(trace, module, parameters)
    unwritten = {p.parameter for p in parameters if p.first_write is None}
    _check_rebinding(inner.__code__, unwritten, writes_nothing=not traced.writes)
    _check_result(inner.__code__, result, parameters)
    # A Python loop over an empty tensor has nothing to write.
    if not traced.has_effects and not any(0 in tensor.array.shape for tensor in call.tensors):
        raise PtoError(
            f"the kernel '{inner.__name__}' writes nothing; store its result in a parameter, as in `out[:] = ...`",
            definition_location(inner.__code__),
        )
    return traced


@contextmanager
def running(trace: Trace, run: Run, base: FrameType | None) -> Generator[None]:
    """Surrounds the user's code, whose frames are those above `base`."""
    token = ITERATE.set(iterations_unannounced)
    try:
        with run.activated(base):
            yield
        if run.refusal is not None:
            raise run.refusal
    except (PtoError, RecursionError):
        raise
    except Exception as fault:
        if isinstance(fault, TypeError | AttributeError) and re.search(_STAND_INS, str(fault)):
            message = f"this needs a plain Python value, but got one that is known only when the kernel runs ({fault})"
            raise PtoError(message, _location_of(fault)) from None
        # Python itself would have raised it too, unless the kernel never gets here with these values.
        if all(isinstance(level, Range) for level in trace.scope.nest) or not _is_incidental(fault):
            raise
        raise PtoError(
            f"{type(fault).__name__}: {fault}. Python runs both arms of an `if` that is decided when the kernel runs, "
            "with the values of the first iteration; give each variable a value that suits both before the loop",
            _location_of(fault),
        ) from None
    finally:
        ITERATE.reset(token)


def _is_incidental(fault: Exception) -> bool:
    return isinstance(fault, NameError | ArithmeticError | LookupError | TypeError | AttributeError)


def _location_of(fault: Exception) -> Location | None:
    frames = traceback.walk_tb(fault.__traceback__)
    found = [(frame, line) for frame, line in frames if not is_library(frame.f_globals.get("__name__"))]
    return next((location_in(frame.f_code.co_filename, line, 0) for frame, line in reversed(found)), None)


def identifier(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "_", name).strip("_").lstrip("0123456789")


def add_parameter(trace: Trace, name: str, type: TensorType, sizes: Mapping[str, int]) -> Storage:
    buffer = trace.add_parameter(identifier(name), type.ir)
    shape = [
        axis if isinstance(axis, int) else trace.add_size(axis, buffer, at, sizes[axis])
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

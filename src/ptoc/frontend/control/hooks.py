"""What rewritten code calls."""

import builtins
import dis
import inspect
import math
import sys
from collections.abc import Callable
from functools import partial
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType
from typing import Any, cast
from weakref import WeakKeyDictionary

from ptoc.frontend.bytecode import is_library, nested_codes
from ptoc.frontend.control.branches import Branch, both, choose, contains, either, negated
from ptoc.frontend.control.carried import Carried
from ptoc.frontend.control.rewriting import HOOKS, rewrite
from ptoc.frontend.control.source import compiled, definition_of
from ptoc.frontend.language import loops
from ptoc.frontend.language.counters import settled
from ptoc.frontend.language.symbolic import Symbolic, SymbolicFloat, SymbolicScalar
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.trace import active_trace

__all__ = ["Branch", "Carried", "both", "call", "choose", "contains", "either", "iterated", "negated"]

_REWRITTEN: WeakKeyDictionary[CodeType, dict[str, CodeType | None]] = WeakKeyDictionary()
"""By file name too, since that is no part of a code object's equality."""


def call(function: Any) -> Any:
    """What to call in place of `function`, so that its control flow may be symbolic."""
    if isinstance(function, MethodType):
        return MethodType(call(function.__func__), function.__self__)
    if isinstance(function, FunctionType):
        return _library_function(function) if is_library(function.__globals__.get("__name__")) else _converted(function)
    if type(function) is partial:
        bound = cast("partial[Any]", function)
        return partial(call(bound.func), *bound.args, **bound.keywords)
    if isinstance(function, BuiltinFunctionType | type):
        return _SUBSTITUTES.get(cast(object, function), function)
    method = inspect.getattr_static(type(cast(object, function)), "__call__", None)
    return MethodType(call(method), function) if isinstance(method, FunctionType) else function


def iterated(function: Any) -> Any:
    """What to call in place of the `range` of a `for` statement: over symbolic bounds, it is a loop of the kernel."""

    def bounded(*bounds: Any) -> Any:
        is_symbolic = any(isinstance(bound, SymbolicScalar) for bound in bounds)
        return loops.loop(*bounds) if is_symbolic else range(*map(settled, bounds))

    return bounded if function is range else function


def _converted(function: FunctionType) -> FunctionType:
    code = function.__code__
    known = _REWRITTEN.setdefault(code, {})
    if code.co_filename not in known:
        known[code.co_filename] = _rewritten(function)
    if (new := known[code.co_filename]) is None:
        if any(each.opname.endswith("E_GLOBAL") for part in nested_codes(code) for each in dis.get_instructions(part)):
            return function
        return _copy(function, code, _Globals(function.__globals__), function.__closure__)
    if (trace := active_trace()) is not None:
        trace.rewritten.add(new)
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    return _copy(function, new, function.__globals__, tuple(cells[name] for name in new.co_freevars))


def _rewritten(function: FunctionType) -> CodeType | None:
    if (definition := definition_of(function)) is None:
        return None
    rewrite(definition)
    try:
        return _linked(compiled(definition, function.__code__))
    except SyntaxError:  # a `global` or `nonlocal` that now follows a use
        return None


def _linked(code: CodeType) -> CodeType:
    def linked(constant: object) -> object:
        if isinstance(constant, CodeType):
            return _linked(constant)
        return sys.modules[__name__] if isinstance(constant, str) and constant == HOOKS else constant

    return code.replace(co_consts=tuple(map(linked, code.co_consts)))


def _library_function(function: FunctionType) -> FunctionType:
    """A library's decorator, such as `options`, gets the conversion of the user's function that it wraps."""
    inner = getattr(function, "__wrapped__", None)
    if not isinstance(inner, FunctionType) or is_library(inner.__module__) or function.__closure__ is None:
        return function
    wrapper = CellType(inner)
    cells = tuple(CellType(call(inner)) if _holds_same(cell, wrapper) else cell for cell in function.__closure__)
    return _copy(function, function.__code__, function.__globals__, cells)


def _holds_same(cell: CellType, other: CellType) -> bool:
    try:
        return cell.cell_contents is other.cell_contents
    except ValueError:
        return False


def _copy(
    function: FunctionType, code: CodeType, names: dict[str, Any], cells: tuple[CellType, ...] | None
) -> FunctionType:
    copy = FunctionType(code, names, function.__name__, function.__defaults__, cells)
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


class _Globals(dict[str, Any]):
    """The globals of a function that has no source text. With them, `min` and `max` still take symbolic values."""

    def __init__(self, names: dict[str, Any]) -> None:
        super().__init__(names)
        self._names = names

    def __getitem__(self, name: str) -> Any:
        if name not in self._names:
            return {"min": loops.min, "max": loops.max}[name]
        value = self._names[name]
        return call(value) if isinstance(value, FunctionType) and not vars(value) else value


def _on_numbers(function: Callable[..., Any], on_symbolic: Callable[[Any], Any]) -> Callable[..., Any]:
    def substitute(*operands: Any, **keywords: Any) -> Any:
        if len(operands) == 1 and isinstance(operands[0], Symbolic):
            return on_symbolic(operands[0])
        return function(*map(settled, operands), **keywords)

    return substitute


def _in_f32(name: str) -> Callable[[Symbolic], SymbolicFloat]:
    return lambda value: SymbolicFloat(name, (value,))


def _outside_loops(combine: Callable[..., Any]) -> Callable[..., Any]:
    def substitute(*operands: Any, **keywords: Any) -> Any:
        if any(map(loops.is_kernel_loop, operands)):
            raise error(
                f"{combine.__name__} would see one iteration of this loop; compute from the loop's index instead"
            )
        return combine(*operands, **keywords)

    return substitute


def _length(value: Any) -> Any:
    return value.shape[0] if isinstance(value, Tensor) and value.dim else len(value)


_SUBSTITUTES: dict[object, Callable[..., Any]] = {
    builtins.min: loops.min,
    builtins.max: loops.max,
    len: _length,
    enumerate: _outside_loops(enumerate),
    zip: _outside_loops(zip),
    int: _on_numbers(int, lambda value: value if isinstance(value, SymbolicScalar) else int(value)),
    float: _on_numbers(float, _in_f32("identity")),
    bool: _on_numbers(bool, lambda value: negated(negated(value))),
    **{getattr(math, name): _on_numbers(getattr(math, name), _in_f32(name)) for name in ("sqrt", "exp", "log")},
}

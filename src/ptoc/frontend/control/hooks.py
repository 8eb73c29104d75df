"""What rewritten code calls."""

import dis
import functools
import gc
import inspect
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from types import CellType, CodeType, FunctionType, GeneratorType, MethodType
from typing import Any, Final, cast
from weakref import WeakKeyDictionary

from ptoc.errors import PtoError
from ptoc.frontend.bytecode import nested_codes
from ptoc.frontend.control import library
from ptoc.frontend.control.branches import Branch, both, choose, contains, either, negated
from ptoc.frontend.control.carried import iterations
from ptoc.frontend.control.library import identical, matched, spelled
from ptoc.frontend.control.rewriting import HOOKS, rewrite
from ptoc.frontend.control.runs import cells_of, current_run, is_rewritten
from ptoc.frontend.control.source import compiled, definition_of
from ptoc.frontend.control.watching import check_no_type_tests, check_pure
from ptoc.frontend.language import loops
from ptoc.frontend.language.symbolic import SymbolicScalar, as_number
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.language.unusable import Unusable
from ptoc.frontend.state.kinds import is_authored, kind_of, origin_of
from ptoc.frontend.state.snapshots import CACHED, CONSTRUCTORS, snapshot
from ptoc.frontend.tracing.positions import error, user_location
from ptoc.frontend.tracing.trace import current_trace

__all__ = [
    "Branch", "both", "call", "choose", "contains", "either", "identical", "items", "iterated", "matched", "modulo",
    "named", "negated", "note_exception", "spelled", "spellings",
]  # fmt: skip

_REWRITTEN: WeakKeyDictionary[CodeType, dict[str, CodeType | None]] = WeakKeyDictionary()
"""By file name too, since that is no part of a code object's equality."""

_REACHING_ANYTHING: Final = library.identities(globals, eval, exec)
_USING_THE_FRAME: Final = _REACHING_ANYTHING | library.identities(super, locals, vars, dir, breakpoint)
_TAKING_FUNCTIONS: Final = library.identities(
    map, filter, iter, sorted, min, max, functools.reduce, itertools.starmap, itertools.accumulate
)


def call(function: Any) -> Any:
    """What to call in place of `function`, so that ptoc can follow what it does."""
    kind = kind_of(function)
    if kind is MethodType and _has_authored_code(function.__func__):
        return MethodType(call(function.__func__), function.__self__)
    if kind is partial:
        return partial(call(function.func), *function.args, **function.keywords)
    if is_authored(function):
        if kind is FunctionType:
            return _converted(function)
        _check_unfollowed(*(inspect.getattr_static(function, name, None) for name in CONSTRUCTORS))
        return function
    if kind is FunctionType and hasattr(function, "registry") and hasattr(function, "dispatch"):
        return partial(_dispatched, function)
    if kind is FunctionType and _has_authored_code(function):
        return _library_decorator(function)
    if id(function) in _REACHING_ANYTHING and library.is_conditional():
        raise error(f"ptoc cannot follow what {function.__name__} does in a loop or a branch; name the variable itself")
    if kind is CACHED and library.is_conditional():
        return partial(_without_effects, function)
    if kind is Unusable or id(function) in _USING_THE_FRAME or not callable(function):
        return function
    if is_authored(kind) and is_authored(method := inspect.getattr_static(kind, "__call__")):
        return MethodType(call(method), function)
    if origin_of(function)[0].startswith("ptoc."):
        return function
    return partial(_with_functions if id(function) in _TAKING_FUNCTIONS else library.call, function)


def _dispatched(generic: Any, first: Any, /, *operands: Any, **keywords: Any) -> Any:
    """A `singledispatch` function, which would choose by the class of a symbolic number and not by `int`."""
    return call(generic.dispatch(library.call(type, first)))(first, *operands, **keywords)


def _with_functions(function: Any, /, *operands: Any, **keywords: Any) -> Any:
    def followed(value: Any) -> Any:
        return call(value) if callable(value) else value

    return library.call(function, *map(followed, operands), **{name: followed(x) for name, x in keywords.items()})


def _without_effects(cached: Any, /, *operands: Any, **keywords: Any) -> Any:
    """A cached function runs in one trace of a body and not in the next, so the two would differ in what it does."""
    state = snapshot(cached)
    result = library.call(cached, *operands, **keywords)
    if state.changes():
        raise error("this cached function changes other values; call it once before the loop or the branch")
    return result


def iterated(function: Any) -> Any:
    """What to call in place of the `range` of a `for` statement: over symbolic bounds, it is a loop of the kernel."""
    return _bounded if function is range else function


def _bounded(*bounds: Any) -> Any:
    bounds = tuple(map(as_number, bounds))
    return loops.loop(*bounds) if any(isinstance(bound, SymbolicScalar) for bound in bounds) else range(*bounds)


def items(iterable: Any, assigned: Callable[[], object], yields: bool) -> Any:
    """What a `for` statement iterates over. `assigned` is a closure over the variables that its body assigns."""
    if isinstance(iterable, GeneratorType):
        current_run().iterated.add(iterable.gi_frame)
    if isinstance(iterable, loops.Loop):
        return iterations(iterable, cells_of(assigned), yields=yields)
    lists = [] if kind_of(cast(object, iterable)) is tuple else _lists_behind(cast(object, iterable))
    return _unless_changed(cast(Iterable[Any], iterable), lists) if lists else cast(object, iterable)


def _lists_behind(iterable: object) -> list[object]:
    """The lists that it goes through, also behind wrappers such as `enumerate` and `zip`."""
    if isinstance(iterable, list):
        return [iterable]
    if type(iterable) is tuple or (isinstance(iterable, Iterator) and not isinstance(iterable, GeneratorType)):
        return [found for part in gc.get_referents(iterable) for found in _lists_behind(part)]
    return []


def _unless_changed(values: Iterable[Any], lists: list[object]) -> Iterator[Any]:
    """No stand-in can reach a list that a `for` statement is already going through."""
    for value in values:
        yield value
        for each in lists:
            if (hidden := current_run().hidden.get(id(each))) is not None:
                hidden[1].refuse()


def named(value: object, name: str) -> object:
    """Names a tensor after its variable, for emitted source to use."""
    if isinstance(value, Tensor):
        value.suggest_name(name)
    return value


def note_exception() -> None:
    """Runs where an exception is about to be caught, or handed to a context manager."""
    if isinstance(fault := sys.exception(), PtoError):
        current_run().refusal = current_run().refusal or fault


def spellings() -> int:
    return current_run().spellings


def modulo(left: Any, right: Any) -> Any:
    """`left %= right`."""
    mark = spellings()
    left %= right
    return spelled(mark, left)


def _has_authored_code(function: Any) -> bool:
    return is_authored(function) or (isinstance(function, FunctionType) and is_authored(inspect.unwrap(function)))


def _check_unfollowed(*functions: object) -> None:
    """For constructors, and functions with no source text, whose own calls go unseen."""
    if library.is_conditional():
        check_pure(snapshot(*functions), user_location())
    if current_trace().variables:
        check_no_type_tests(functions, user_location())


def _converted(function: FunctionType) -> FunctionType:
    if is_rewritten(code := function.__code__) or isinstance(function.__globals__, _Globals):
        return function
    known = _REWRITTEN.setdefault(code, {})
    if code.co_filename not in known:
        known[code.co_filename] = _rewritten(function)
    if (new := known[code.co_filename]) is None:
        _check_unfollowed(function)
        if any(each.opname.endswith("E_GLOBAL") for part in nested_codes(code) for each in dis.get_instructions(part)):
            return function
        return _copy(function, code, _Globals(function.__globals__), function.__closure__)
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    return _copy(function, new, function.__globals__, tuple(cells[name] for name in new.co_freevars))


def _rewritten(function: FunctionType) -> CodeType | None:
    if (definition := definition_of(function)) is None:
        return None
    code = function.__code__
    rewrite(definition, {*code.co_varnames, *code.co_cellvars, *code.co_freevars})
    return _linked(compiled(definition, code))


def _linked(code: CodeType) -> CodeType:
    def linked(constant: object) -> object:
        if isinstance(constant, CodeType):
            return _linked(constant)
        return sys.modules[__name__] if isinstance(constant, str) and constant == HOOKS else constant

    return code.replace(co_consts=tuple(map(linked, code.co_consts)))


def _library_decorator(function: FunctionType) -> FunctionType:
    """A library's decorator, such as `options`, gets the conversion of the user's function that it wraps."""
    inner = getattr(function, "__wrapped__", None)
    if not isinstance(inner, FunctionType) or function.__closure__ is None:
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
        self.names = names

    def __getitem__(self, name: str) -> Any:
        if name not in self.names:
            return {"min": loops.min, "max": loops.max, "isinstance": call(isinstance)}[name]
        value = self.names[name]
        return call(value) if isinstance(value, FunctionType) and not vars(value) else value

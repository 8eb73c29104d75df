"""The state of one run of a kernel's Python code."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Generator, Hashable, Sequence, Set
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from xdsl.dialects import func, scf
from xdsl.dialects.builtin import IndexType, MemRefType, ModuleOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects.elements import ElementType
from ptoc.dialects.locations import to_attribute
from ptoc.dialects.pto_tensor import AssertOp, CheckIndexOp, DimOp, Index, LoadOp, SliceOp, Window
from ptoc.driver import Target
from ptoc.errors import Location, PtoError
from ptoc.frontend.tracing import algebra, aliases
from ptoc.frontend.tracing.algebra import Size
from ptoc.frontend.tracing.assumptions import Assumption, Nest, Range, variables_in
from ptoc.frontend.tracing.bounds import Facts
from ptoc.frontend.tracing.cleanup import remove_unused
from ptoc.frontend.tracing.positions import error, user_location
from ptoc.frontend.tracing.scopes import Indices, Scope

if TYPE_CHECKING:
    from ptoc.frontend.tracing.storage import Storage

OpT = TypeVar("OpT", bound=Operation)

_ACTIVE: ContextVar[Trace | None] = ContextVar("trace", default=None)


def active_trace() -> Trace | None:
    return _ACTIVE.get()


def current_trace() -> Trace:
    if (trace := _ACTIVE.get()) is None:
        raise error("this works only inside a kernel: call it from a function that is decorated with @ptoc.jit")
    return trace


class ElementRead(NamedTuple):
    table: Storage
    position: tuple[Size, ...]
    op: Operation


class Trace:
    """Builds one tensor function. It knows this call's DYNAMIC sizes, and records whatever it assumes of them."""

    def __init__(self, name: str, location: Location, target: Target) -> None:
        self.target, self.reads_npuarch = target, False
        self._function = func.FuncOp(name, ([], []))
        self._function.location = to_attribute(location)
        self.root = self.scope = Scope(None, self._function.body.block, location)
        self.sizes: dict[str, int] = {}
        self.assumptions: dict[Assumption, bool] = {}
        """With whether the IR relies on each. The others only rule out calls that would be refused."""
        self.refuted: list[Assumption] = []
        """What `holds` found false."""
        self.finishers: list[Callable[[], None]] = []
        """Run once the kernel's code has returned."""
        self.extents: dict[SSAValue, tuple[Size, ...]] = {}
        """The valid shape of each tensor in the IR."""
        self.late_loads: dict[SSAValue, list[SliceOp]] = {}
        """By buffer, reads of a value that turned out to live there. Values refer to them until the trace ends."""
        self.parameter_writes = self.writes = 0
        self.elements: dict[Hashable, tuple[Size, int, int]] = {}
        """By place, the variable for its last read, with the counts of `writes` and of loops at that point."""
        self.has_data_indices = False
        """Whether the kernel's code has used a tensor as a number."""
        self.reads: dict[str, ElementRead] = {}
        """Where each variable that stands for an element comes from."""
        self.forks: dict[Scope, Callable[[Size], bool]] = {}
        """For the body of a loop, what gives Python one outcome of a `cond` now, and the other in a later run."""
        self.borrowed: list[Any] | None = None
        """In a recorded function, the tensors that were declared before it and serve as local ones."""
        self._data: dict[str, Scope] = {}
        self._events: defaultdict[Scope, list[aliases.Event]] = defaultdict(list)
        self._indices = Indices()
        self._dimensions: dict[Size, SSAValue] = {}
        self._equalities: list[tuple[Size, Size]] = []
        self._loop_count = 0

    @contextmanager
    def activated(self) -> Generator[None]:
        token = _ACTIVE.set(self)
        try:
            yield
        finally:
            _ACTIVE.reset(token)

    @property
    def facts(self) -> Facts:
        return self.scope.facts

    @property
    def variables(self) -> set[str]:
        """The sizes and loop indices that have a value in the current scope, and that depend on no data."""
        return {*self.sizes, *self.facts.ranges} - self.facts.unforeseeable

    def sees(self, variable: str) -> bool:
        if variable in self._data:
            return self.scope.is_within(self._data[variable])
        return variable in self.sizes or variable in self.facts.ranges

    def depends_on_data(self, variables: Set[str]) -> bool:
        return any(name in self._data or name in self.facts.unforeseeable for name in variables)

    @property
    def nest(self) -> Nest:
        """That of the current scope, without what data decide. Whatever reaches the scope also reaches this."""
        return tuple(level for level in self.scope.nest if not self.depends_on_data(variables_in([level])))

    def saved(self) -> dict[str, Any]:
        """What `restore` needs in order to forget all that is assumed and promised from here on."""
        names = ("finishers", "assumptions", "late_loads", "_equalities")
        return {"scope": self.scope, **{name: getattr(self, name).copy() for name in names}}

    def restore(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def add_parameter(self, name: str, type: MemRefType | IndexType) -> SSAValue:
        parameter = self.root.block.insert_arg(type, len(self.root.block.args))
        if parameter.is_valid_name(name):
            parameter.name_hint = name
        return parameter

    def add_size(self, name: str, parameter: SSAValue, axis: int, value: int) -> Size:
        """The variable for a DYNAMIC axis, which is `value` in this call."""
        variable = algebra.variable(name)
        if name not in self.sizes:
            self.sizes[name] = value
            self._dimensions[variable] = self.emit(DimOp(parameter, axis)).result
            self._indices.bind(variable, self._dimensions[variable])
        return variable

    def add_size_parameter(self, name: str, value: int) -> Size:
        """The variable for a size that the caller passes as a number."""
        self.sizes[name] = value
        self._indices.bind(variable := algebra.variable(name), self.add_parameter(name, IndexType()))
        return variable

    def add_data(self, name: str, index: SSAValue, element: ElementType) -> Size:
        """The variable for an `index` that has just been read from a tensor of `element`."""
        name = f"{name}#{len(self._data) + 1}"
        datum = algebra.Datum(self.scope, element.bits, element.lowest < 0)
        variable = algebra.variable(name, self.scope.loops + 0.5, datum)
        self._data[name] = self.scope
        self._indices.bind(variable, index)
        return variable

    def emit(self, op: OpT, scope: Scope | None = None) -> OpT:
        return (scope or self.scope).builder().insert(op)

    def record(self, event: aliases.Event) -> None:
        self._events[self.scope].append(event)

    @property
    def last_event(self) -> aliases.Event | None:
        return events[-1] if (events := self._events[self.scope]) else None

    def index(self, size: Size) -> Index:
        return self._indices.index(size, self.scope)

    def indices(self, sizes: Sequence[Size]) -> tuple[Index, ...]:
        return tuple(map(self.index, sizes))

    def whole(self, sizes: Sequence[Size]) -> Window:
        return Window.whole(self.indices(sizes))

    def condition(self, condition: Size) -> SSAValue:
        return self._indices.condition(condition, self.scope)

    @contextmanager
    def inside(self, scope: Scope) -> Generator[None]:
        """Goes back for a while to an enclosing scope, or to a branch of an `if` that is not complete."""
        current, self.scope = self.scope, scope
        try:
            yield
        finally:
            self.scope = current

    def holds(self, condition: Size, *, is_relied_on: bool = True) -> bool:
        """Whether `condition` is true each time this call gets here. If so, the trace is only for calls where it is."""
        if isinstance(condition, int) or self.facts.proves(condition):
            return condition != 0
        self.condition(condition)  # refuses a variable that means nothing here
        if self.facts.depend_on_data(condition):
            return False
        nest = self.nest
        candidates = [Assumption(condition, nest)] if nest else []
        if algebra.depth_of(condition) == 0:
            candidates.insert(0, Assumption(condition))
        for assumption in candidates:
            if assumption.counterexample(self.sizes) is None:
                self.assumptions[assumption] = is_relied_on or self.assumptions.get(assumption, False)
                return True
        self.refuted += candidates[::-1]
        return False

    def ensures(self, condition: Size, message: str, *, is_relied_on: bool = True) -> bool:
        """`holds`, but a condition that depends on data is checked when the kernel gets here, with this `message`."""
        if self.holds(condition, is_relied_on=is_relied_on):
            return True
        if is_checked := self.facts.depend_on_data(condition):
            self.emit(AssertOp(self.condition(condition), message))
            self.scope.facts = self.facts.given(condition)
        return is_checked

    def is_left_to_run_time(self, condition: Size) -> bool:
        """Whether data decide if the kernel gets here with `condition` false."""
        return not isinstance(condition, int) and (self.facts.depend_on_data(condition) or self.nest != self.scope.nest)

    def check_index(self, index: Size, limit: Size, name: str) -> None:
        """Stops the running kernel unless `0 <= index < limit`, with an error in the op `name`."""
        builder = self.scope.builder()
        self.emit(CheckIndexOp(builder.index(self.index(index)), builder.index(self.index(limit)), name))
        self.scope.facts = self.facts.given(algebra.at_least(index, 0)).given(algebra.at_least(limit, index + 1))

    def is_unreached(self) -> bool:
        """Whether this call never gets here. If so, the trace is only for such calls."""
        never = Assumption(0, self.nest)
        if never.counterexample(self.sizes) is not None:
            return False
        self.assumptions[never] = True
        return True

    def agree(self, a: Size, b: Size) -> bool:
        """`holds` for an equality."""
        condition = algebra.equal(a, b)
        if not self.holds(condition):
            return False
        if a in self._dimensions and b in self._dimensions and Assumption(condition) in self.assumptions:
            self._equalities.append((a, b))
        return True

    def shapes_agree(self, a: Sequence[Size], b: Sequence[Size]) -> bool:
        """Whether two shapes are equal, and mean something in the current scope."""
        return len(a) == len(b) and all(map(self.scope.sees, [*a, *b])) and all(map(self.agree, a, b))

    def counterexample(self, condition: Size) -> dict[str, int]:
        """The values of the variables where a condition that does not hold first fails."""
        return Assumption(condition, self.nest).counterexample(self.sizes) or self.sizes

    def describe(self, shape: Sequence[Size]) -> str:
        """A shape for a message, with this call's sizes filled in."""
        known = [algebra.variables_of(size) <= self.sizes.keys() for size in shape]
        shown = (algebra.evaluate(size, self.sizes) if fill else size for size, fill in zip(shape, known, strict=True))
        return f"[{', '.join(map(str, shown))}]"

    def open_loop(self, name: str, start: Size, stop: Size, step: Size) -> Size:
        """Starts the body of a loop whose step is positive, and returns its index."""
        self._loop_count += 1
        name, outer = f"{name}#{self._loop_count}", self.scope
        trips = algebra.exact_quotient(stop - start, step)
        if isinstance(stop - start, int) and isinstance(step, int):
            trips = algebra.ceil_quotient(stop - start, step)
        facts = outer.facts.with_index(
            name, start, stop - 1 if trips is None else start + (trips - 1) * step, stop, step
        )
        self.indices([start, stop, step])
        nest = (*outer.nest, Range(name, start, stop, step, outer.loops + 1))
        self.scope = Scope(outer, Block(arg_types=[IndexType()]), user_location(), facts, nest, outer.loops + 1)
        index = algebra.variable(name, self.scope.loops)
        self._indices.bind(index, self.scope.block.args[0])
        return index

    def keep_to_first_iteration(self) -> None:
        """Makes the loop that has just begun a rehearsal, in which an assumption need only hold the first time."""
        *outer, loop = self.scope.nest
        assert isinstance(loop, Range)
        self.scope.nest = (*outer, replace(loop, stop=algebra.minimum(loop.stop, loop.start + 1)))

    def add_unknown(self, name: str, first: Size) -> str:
        """In a rehearsal, names a variable of which nothing can be proved, and whose first value is `first`."""
        self._loop_count += 1
        scope, name = self.scope, f"{name}#{self._loop_count}"
        scope.nest += (Range(name, first, first + 1, 1, scope.loops),)
        scope.facts = scope.facts.with_index(name, -(2**40), 2**40, first)
        self._indices.bind(algebra.variable(name, scope.loops), scope.block.args[0])
        return name

    def close_loop(self, body: Scope) -> None:
        loop, outer = body.nest[-1], body.parent
        assert isinstance(loop, Range) and outer is not None
        self.expect(body)
        self.emit(scf.YieldOp())
        self.scope = outer
        bounds = [outer.builder().index(index) for index in self.indices([loop.start, loop.stop, loop.step])]
        self.emit(scf.ForOp(bounds[0], bounds[1], bounds[2], [], body.block))
        self.record(aliases.Loop(self._events.pop(body, [])))

    def branch(self, condition: Size) -> Scope:
        """A new scope inside the current one that runs only if `condition` holds."""
        outer = self.scope
        nest = (*outer.nest, condition)
        return Scope(outer, Block(), user_location(), outer.facts.given(condition), nest, outer.loops)

    def join(self, condition: Size, then: Scope, otherwise: Scope) -> None:
        for scope in (then, otherwise):
            self.emit(scf.YieldOp(), scope)
        self.emit(scf.IfOp(self.condition(condition), [], Region(then.block), Region(otherwise.block)))
        self.record(aliases.Branch([self._events.pop(scope, []) for scope in (then, otherwise)]))

    def absorb(self, scope: Scope) -> None:
        """Moves the code of a `branch` to the current scope."""
        Rewriter.inline_block(scope.block, InsertPoint.at_end(self.scope.block))
        self._events[self.scope] += self._events.pop(scope, [])

    @contextmanager
    def only_if(self, condition: Size) -> Generator[None]:
        """Traces code that runs only if `condition` holds."""
        if condition == 1:
            yield
            return
        outer, then, otherwise = self.scope, self.branch(condition), self.branch(algebra.negation(condition))
        self.scope = then
        yield
        self.scope = outer
        self.join(condition, then, otherwise)

    def expect(self, scope: Scope) -> None:
        """Checks that every loop that began inside `scope` has ended."""
        if self.scope is not scope:
            raise PtoError(
                "this loop was left before its end, by break, return or an exception; "
                "put the rest of its body under an `if`, or shorten its range",
                self.scope.location,
            )

    def finish(self) -> ModuleOp:
        self.expect(self.root)
        aliases.check_aliases(self._events[self.root])
        self._insert_late_loads()
        for finisher in self.finishers:
            finisher()
        self._merge_equal_dimensions()
        self.emit(func.ReturnOp())
        self._function.update_function_type()
        remove_unused(self._function)
        return ModuleOp([self._function])

    def _insert_late_loads(self) -> None:
        for buffer, reads in self.late_loads.items():
            for read in reads:
                load = LoadOp(buffer, read.window)
                load.location = read.location
                Rewriter.replace_op(read, load)

    def _merge_equal_dimensions(self) -> None:
        """Gives extents that are assumed equal one value, so that later passes see that they are."""
        order = list(self._dimensions)
        leaders = {variable: variable for variable in order}
        for pair in self._equalities:
            first, second = sorted((leaders[variable] for variable in pair), key=order.index)
            leaders = {variable: first if leader == second else leader for variable, leader in leaders.items()}
        for variable, leader in leaders.items():
            if leader != variable:
                self._dimensions[variable].replace_all_uses_with(self._dimensions[leader])

"""A `for` statement over a loop of the kernel.

Its body is traced, and Python's state is compared with what it was. If the body has changed something that it may
also read, that trace is dropped and the body is traced again, with a carrier in each place that changed. The first
trace in which nothing unforeseen changes holds for every iteration.
"""

import inspect
import math
from collections.abc import Generator, Hashable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Final

from ptoc.errors import PtoError
from ptoc.frontend.bytecode import is_starting_for_statement, next_for_statement
from ptoc.frontend.containers import paired
from ptoc.frontend.control.carriers import Carrier, Copied, Lost, Number, Pass, Plan, Rotating, Temporary
from ptoc.frontend.control.paths import Paths
from ptoc.frontend.control.recurrences import Recurrence
from ptoc.frontend.control.runs import current_run, is_rewritten
from ptoc.frontend.control.watching import Region, Watch, is_dead, is_same
from ptoc.frontend.language.loops import Loop, Span
from ptoc.frontend.language.symbolic import is_number
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.language.unusable import IS_REPEAT
from ptoc.frontend.state.kinds import kind_of
from ptoc.frontend.state.places import Place
from ptoc.frontend.state.records import Changes
from ptoc.frontend.tracing import algebra, merging
from ptoc.frontend.tracing.assumptions import Range
from ptoc.frontend.tracing.checkpoints import Checkpoint
from ptoc.frontend.tracing.positions import error, user_location
from ptoc.frontend.tracing.trace import current_trace
from ptoc.runtime.launches import ABSENT

_MOST_PASSES: Final = 4096
_LONGEST_PERIOD: Final = 12


def iterations(loop: Loop, assigned: Sequence[Place], *, yields: bool) -> Iterator[Any]:
    """What a `for` statement takes from `loop`. Its body assigns the variables `assigned`, and maybe `yields`."""
    run = current_run()
    for frame in run.frames() if yields else ():
        if not frame.f_code.co_flags & inspect.CO_GENERATOR:
            break
        if frame not in run.iterated:
            raise _not_a_for_statement()
    frame = run.frames()[0]
    statement = next_for_statement(frame)
    may_fork = "cond" in statement.names and not is_rewritten(frame.f_code) and current_trace().scope.loops == 0
    spans = (replace(span, name=statement.variable or span.name) for span in loop.spans)
    return (item for span in spans for item in _items(span, assigned, may_fork=may_fork))


def _items(span: Span, assigned: Sequence[Place], *, may_fork: bool) -> Iterator[Any]:
    """A loop of one step is plain code, so that what its body makes can be used after it."""
    return iter([span.item(None)]) if span.trips == 1 and not may_fork else _Tracer(span, assigned).passes()


def iterations_unannounced(loop: Loop) -> Iterator[Any]:
    """The same for code that asks `loop` for an iterator itself."""
    frame = next(iter(current_run().frames()), None)
    if frame is None or is_rewritten(frame.f_code) or not is_starting_for_statement(frame):
        raise _not_a_for_statement()
    return iterations(loop, [], yields=True)


def _not_a_for_statement() -> PtoError:
    return error(
        "this would see only one iteration of ptoc.loop; "
        "give the loop straight to a `for` statement, and compute from its index"
    )


class _Tracer:
    def __init__(self, span: Span, assigned: Sequence[Place]) -> None:
        self._run, self._trace, self._span = current_run(), current_trace(), span
        self._region = Region("a loop of the kernel, whose body Python runs only once", user_location())
        self._plan = Plan(self._region, self._trace.scope, span.trips, Recurrence())
        self._carriers: dict[Hashable, tuple[Place, Carrier]] = {}
        self._hidden: dict[int, tuple[object, str]] = {}
        self._checkpoint = Checkpoint(self._trace)
        self._has_forks = False
        # A number that keeps its first value in every iteration might be out of range in the later ones.
        self._is_probe = any(is_number(value := place.read()) and not is_dead(value) for place in assigned)
        if IS_REPEAT.get():
            self._expect(self._run.carried.get(self._region.location, ()))

    def _expect(self, carried: Sequence[tuple[Place, bool]]) -> None:
        """Starts from what this loop carried before, so that a nest of loops is not traced exponentially often."""
        for place, was_tensor in carried:
            value = place.read()
            if was_tensor and isinstance(value, Tensor) and not value.is_blank and value.is_visible:
                self._carriers[place.identity] = place, Copied(self._plan, place.path, value)
            elif not was_tensor and is_number(value) and not is_dead(value):
                self._carriers[place.identity] = place, Number(self._plan, place.path, value, is_float=False)

    def passes(self) -> Iterator[Any]:
        was_repeat = IS_REPEAT.get()
        if self._plan.outer.loops == 0:
            self._run.passes = 0
        while (loop := (yield from self._pass())) is None:
            IS_REPEAT.set(True)
        IS_REPEAT.set(was_repeat)
        for place, carrier in self._carriers.values():
            self._run.assign(place, carrier.result(loop))
        self._region.hide(self._hidden)
        self._run.carried[self._region.location] = [
            (place, isinstance(carrier, Copied))
            for place, carrier in self._carriers.values()
            if isinstance(carrier, Copied | Number)
        ]

    def _leaves(self) -> list[Carrier]:
        return [leaf for _, carrier in self._carriers.values() for leaf in carrier.leaves()]

    def _pass(self) -> Generator[Any, None, Range | None]:
        """Traces the body. Gives the loop if that trace is kept."""
        trace, numbers = self._trace, self._plan.numbers
        self._run.passes += 1
        if self._run.passes > _MOST_PASSES:
            raise error("too many nested loops change the same number; compute it from their indices")
        for leaf in self._leaves():
            self._checkpoint.add([leaf.before])
            leaf.prepare()
        is_rehearsal, self._is_probe = self._is_probe or not numbers.is_solved, False
        loop, body = self._span.open(), trace.scope
        if is_rehearsal:
            trace.keep_to_first_iteration()
        was_solved = numbers.is_solved
        numbers.begin(loop)
        period = math.lcm(*(len(leaf.cycle) for leaf in self._leaves() if isinstance(leaf, Rotating)))
        is_foreseen = True
        for phase in range(1 if is_rehearsal else period):
            turn = algebra.equal(algebra.remainder(algebra.quotient(loop.index - loop.start, loop.step), period), phase)
            with trace.only_if(1 if is_rehearsal else turn):
                is_foreseen = yield from self._phase(Pass(loop, phase), is_rehearsal=is_rehearsal)
            if not is_foreseen:
                break
        if is_foreseen and not was_solved:
            numbers.solve(loop)
        elif not was_solved:
            numbers.is_solved = False
        if is_foreseen and not is_rehearsal and numbers.confirm(loop):
            trace.close_loop(body)
            return loop
        self._checkpoint.drop(body)
        return None

    def _phase(self, current: Pass, *, is_rehearsal: bool) -> Generator[Any, None, bool]:
        """Runs the body, once for each path through it. Whether each change that it made was foreseen."""
        paths, is_foreseen, ends = Paths(are_expected=self._has_forks), True, list[dict[Hashable, Any]]()
        for _ in paths:
            path = Pass(current.loop, current.phase)
            is_foreseen = (yield from self._body(path)) and (self._has_forks or not paths.has_forks)
            is_foreseen = is_foreseen and (bool(ends) or self._plan.numbers.end_phase(path.loop, path.numbers))
            if not is_foreseen:
                paths.stop()
            elif not is_rehearsal:
                merging.carry(path.tensors)
            ends.append({identity: place.read() for identity, (place, _) in self._carriers.items()})
        self._has_forks |= paths.has_forks
        return is_foreseen and (len(ends) == 1 or self._reconcile(ends, current))

    def _reconcile(self, ends: Sequence[dict[Hashable, Any]], current: Pass) -> bool:
        """Gives up each value, other than a tensor, that depends on the path. Whether that was foreseen."""
        is_foreseen = True
        for identity, (place, carrier) in self._carriers.items():
            first, *others = (end.get(identity, carrier.before) for end in ends)
            if not isinstance(carrier, Copied) and not all(is_same(first, other) for other in others):
                reason = f"'{place.path}' depends on a cond in the loop; move its use into the arms"
                self._carriers[identity] = place, (new := carrier.leave(self._region.unusable(reason, first), current))
                is_foreseen &= new is carrier
        return is_foreseen

    def _body(self, current: Pass) -> Generator[Any, None, bool]:
        trace, scope, leaves = self._trace, self._trace.scope, self._leaves()
        for place, carrier in self._carriers.values():
            self._run.assign(place, carrier.enter(current))
        self._region.hide(self._hidden)
        watch = Watch(self._region)
        self._checkpoint.add(watch.state.values())
        yield self._span.item(current.loop)
        trace.expect(scope)
        changes = watch.end()
        for identity, (place, carrier) in self._carriers.items():
            self._carriers[identity] = place, carrier.leave(place.read(), current)
        self._add_carriers(changes, watch)
        self._hidden |= changes.objects
        is_new = any(type(leaf) is not Temporary and leaf not in leaves for leaf in self._leaves())
        return not is_new and not changes.objects

    def _add_carriers(self, changes: Changes, watch: Watch) -> None:
        plan = self._plan
        found = [(place, old, place.read()) for place, old in changes.places if place.identity not in self._carriers]
        moves = [move for _, old, new in found for move in _moves(old, new)]
        olds = {id(old) for old, _ in moves}
        for value in (value for move in moves for value in move if issubclass(kind_of(value), list | dict)):
            if watch.references_to(value) > (id(value) in olds) or sum(new is value for _, new in moves) > 1:
                plan.shared.add(id(value))
        following = {old: new for old, new in moves if isinstance(old, Tensor) and isinstance(new, Tensor)}
        for cycle in (_cycle(start, following) for start in following):
            # A copy does as well, with less code, unless another name would have to see what is written to it.
            if any(x.storage.parameter is not None or watch.references_to(x) > 1 for x in cycle):
                plan.cycles[cycle[0]] = cycle
        for place, old, new in found:
            is_observable = old is ABSENT and not place.is_variable  # by hasattr
            carrier = Lost(plan, place.path, old, new) if is_observable else plan.carrier(place.path, old, new)
            self._carriers[place.identity] = place, carrier


def _moves(old: object, new: object) -> Iterator[tuple[Any, Any]]:
    """The two values, and their parts at the same positions."""
    if old is not new:
        yield old, new
        for _, first, second in paired(old, new) or ():
            yield from _moves(first, second)


def _cycle(start: Tensor, following: dict[Tensor, Tensor]) -> list[Tensor]:
    """The tensors from `start` until it comes round again, if it soon does."""
    cycle = [start]
    while len(cycle) <= _LONGEST_PERIOD and cycle[-1] in following and not cycle[-1].is_blank:
        if following[cycle[-1]] is start:
            return cycle
        cycle.append(following[cycle[-1]])
    return []

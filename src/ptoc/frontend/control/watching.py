"""Finds what a loop's body or an arm of a branch does to Python's state, and hides what is then unreliable."""

import os
from collections.abc import Iterable, Mapping
from types import FunctionType
from typing import Any

from ptoc.errors import Location, PtoError
from ptoc.frontend.bytecode import attribute_names
from ptoc.frontend.containers import rebuilt
from ptoc.frontend.control.runs import NEEDS_SOURCE, Run, current_run, is_rewritten
from ptoc.frontend.language.symbolic import Deferred, Symbolic, SymbolicScalar
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.language.unusable import Unusable, shown_of
from ptoc.frontend.state import reflection
from ptoc.frontend.state.kinds import is_authored
from ptoc.frontend.state.places import Place
from ptoc.frontend.state.records import Changes
from ptoc.frontend.state.snapshots import Snapshot, snapshot
from ptoc.frontend.tracing.trace import current_trace
from ptoc.runtime.launches import ABSENT

Objects = Mapping[int, tuple[object, str]]


class Region:
    """The code that Python runs once, where the kernel may run it any number of times."""

    def __init__(self, name: str, location: Location | None) -> None:
        self.name, self.location = name, location

    def unusable(self, reason: str, shown: object) -> Unusable:
        return Unusable(reason, self.location, shown)

    def hide(self, changed: Objects) -> None:
        """Puts a stand-in wherever code could reach an object that has changed."""
        if not changed:
            return
        advice = "keep numbers and tensors in variables, and write to a tensor in place of appending to a list"
        reasons = {at: f"'{path}' changes in {self.name}; {advice}" for at, (_, path) in changed.items()}
        if id(os.environ) in changed:
            raise PtoError(f"the environment changes in {self.name}; set it before the call", self.location)
        current_run().hidden |= {at: (changed[at][0], self.unusable(reason, None)) for at, reason in reasons.items()}
        hide(current_run(), current_run().snapshot(), changed, reasons, self.location)


class Watch:
    """Begins just before the code of `region` runs."""

    def __init__(self, region: Region) -> None:
        run, self._region = current_run(), region
        self.state = run.snapshot()
        self._check_impure()
        check_no_type_tests(self.state.implicit, region.location)
        reasons = {
            at: f"ptoc cannot tell how '{path}', of type {type(value).__name__}, changes in {region.name}; "
            "take what you need from it beforehand, or pass the values in an array"
            for at, (value, path) in self.state.opaque.items()
        }
        self._stand_ins: list[Unusable] = []
        self._lent = hide(run, self.state, self.state.opaque, reasons, region.location, foreign=self._stand_ins)
        if self._lent:
            self.state = run.snapshot()

    def _check_impure(self) -> None:
        """A rewritten function reports its calls. Any other might make one that gives a new result each time."""
        if self.state.impure is None:
            return
        run = current_run()
        codes = [run.code_of(frame) for frame in run.frames() if not is_rewritten(frame.f_code)]
        check_pure(snapshot(*self.state.implicit, *codes), self._region.location)

    def end(self) -> Changes:
        changes = self.state.changes()
        # A change that a region inside this one has hidden is still one change.
        changes.places = [(x, old) for x, old in changes.places if not _is_unchanged(old, x.read(), changes.objects)]
        for place, old in changes.places:
            if old is ABSENT and not place.is_variable and self.state.lists_attributes:
                raise PtoError(
                    f"'{place.path}' is first set in {self._region.name}; set it before", self._region.location
                )
        used = {id(each.shown) for each in self._stand_ins if each.is_touched}
        for place, old, new, causes in self._lent:
            if place.read() is new and used.isdisjoint(causes):
                current_run().assign(place, old)
        return changes

    def references_to(self, value: object) -> int:
        held = [*(old for _, old in self.state.places.values()), *(x for xs in self.state.parts.values() for x in xs)]
        return sum(each is value for each in held)


def check_pure(state: Snapshot, location: Location | None) -> None:
    if state.impure is not None:
        raise PtoError(
            f"'{state.impure}' may give another result each time, and ptoc cannot follow its calls in a property, in a "
            f"special method, or {NEEDS_SOURCE}; call it outside the kernel, and pass the result",
            location,
        )


def check_no_type_tests(functions: Iterable[object], location: Location | None) -> None:
    """In code that is not rewritten, `type(i) is int` would be false for a loop's index."""
    for function in (each.fget if isinstance(each, property) else each for each in functions):
        if isinstance(function, FunctionType) and is_authored(function):
            names = attribute_names(function.__code__)
            if "type" in names and not names.isdisjoint(("int", "float", "bool")):
                raise PtoError(
                    f"'{function.__qualname__}' tests the exact type of a number, which ptoc cannot follow in a "
                    f"property, in a special method, or {NEEDS_SOURCE}; write isinstance",
                    location,
                )


def hide(
    run: Run,
    state: Snapshot,
    objects: Objects,
    reasons: Mapping[int, str],
    location: Location | None,
    foreign: list[Unusable] | None = None,
) -> list[tuple[Place, Any, Any, set[int]]]:
    """Replaces each of `objects` in the places of `state`. With `foreign`, the stand-ins are added to that list.

    Gives each place with its old value, its new one, and the addresses of what made the difference.
    """
    if not objects:
        return []
    # A bound method or a set has no places, so what holds one of the objects in that way must go as well.
    causes = {at: at for at in objects}
    while found := {
        at: causes[id(part)]
        for at, parts in state.parts.items()
        for part in parts
        if at not in causes and id(part) in causes
    }:
        causes |= found
    stand_ins: dict[int, Unusable] = {}

    def replaced(value: Any, involved: set[int]) -> Any:
        if (cause := causes.get(id(value))) is None:
            return value
        if issubclass(type(value), tuple):
            return rebuilt(value, [replaced(item, involved) for item in value])
        involved |= {at for at in causes if causes[at] == cause}
        if id(value) not in stand_ins:
            stand_in = stand_ins[id(value)] = Unusable(reasons[cause], location, value)
            stand_in.is_mutable, stand_in.is_foreign = True, foreign is not None
        return stand_ins[id(value)]

    changed: list[tuple[Place, Any, Any, set[int]]] = []
    for place, _ in state.places.values():
        old, involved = place.read(), set[int]()
        if (new := replaced(old, involved)) is old or id(place.holder) in objects:
            continue
        run.assign(place, new)
        changed.append((place, old, new, involved))
    if foreign is not None:
        foreign += stand_ins.values()
    return changed


def _is_unchanged(old: object, new: object, hidden: Objects) -> bool:
    if isinstance(new, Unusable) and not isinstance(old, Unusable):
        return new.is_mutable and shown_of(new) is old and id(old) in hidden
    return is_same(old, new)


def is_same(a: object, b: object) -> bool:
    if isinstance(a, SymbolicScalar) and isinstance(b, SymbolicScalar):
        return a is b or (not isinstance(a, Deferred) and not isinstance(b, Deferred) and a.size == b.size)
    return reflection.is_same(a, b)


def is_dead(value: object) -> bool:
    """Whether any use of it is an error already."""
    if isinstance(value, Tensor):
        return not value.is_blank and not value.is_visible
    if isinstance(value, Symbolic):
        return not all(map(current_trace().sees, value.variables))
    return value is ABSENT or isinstance(value, Unusable)

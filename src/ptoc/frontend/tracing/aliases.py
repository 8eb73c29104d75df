"""Finds each change to a tensor that NumPy would also show under another name, where a kernel does not.

In NumPy a slice is a view, and `t += v` changes the array that every name of `t` shares. In a kernel a slice is a
value, and `t += v` rebinds one name. The two agree unless the tensor that missed the change is read again or is an
argument. A trace records what it does with its tensors, and the record is then replayed with NumPy's meaning.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, TypeAlias

from ptoc.errors import Location, Note, PtoError


@dataclass(frozen=True)
class Made:
    """`tensor` is a new array, or what NumPy would make a view of `base`. NumPy never changes a scalar."""

    tensor: Hashable
    base: Hashable = None
    parameter: str | None = None
    is_scalar: bool = False


@dataclass(frozen=True)
class Bound:
    """The first of each pair now stands for the second, as a loop's carrier does. All are bound at once."""

    pairs: Sequence[tuple[Hashable, Hashable]]


@dataclass(frozen=True)
class Read:
    tensor: Hashable
    location: Location | None


@dataclass(eq=False)
class Changed:
    """A write to `tensor` or, if there is a `result`, an augmented assignment such as `+=` that gives it."""

    tensor: Hashable
    location: Location | None
    result: Hashable = None
    operator: str = ""
    is_whole: bool = False
    """A write of all of it, after which it makes no difference what it missed."""
    is_replacement: bool = False
    """A whole write in PyPTO's own code, whose author expects a part to stop being one."""
    is_of_part: bool = False
    """Whether the replay found that `tensor` may be a view."""
    is_written_back: bool = False
    """As in `t[0] += v`, where the result goes straight to the place that `tensor` was read from."""


@dataclass(frozen=True)
class Loop:
    body: Sequence[Event]


@dataclass(frozen=True)
class Branch:
    arms: Sequence[Sequence[Event]]


Event: TypeAlias = Made | Bound | Read | Changed | Loop | Branch


@dataclass(frozen=True, eq=False)
class _Array:
    """One of NumPy's array objects. A parameter's has the tensor that stands for it as its `owner`."""

    parameter: str | None = None
    owner: Hashable = None


@dataclass(frozen=True)
class _Binding:
    """The arrays that a tensor may be, and those that it may be a view of. It has seen their changes up to `time`."""

    arrays: frozenset[_Array]
    bases: frozenset[_Array]
    time: int
    missed: Changed | None = None


@dataclass
class _State:
    bindings: ChainMap[Hashable, _Binding] = field(default_factory=ChainMap[Hashable, _Binding])
    changes: ChainMap[_Array, tuple[int, Changed]] = field(default_factory=ChainMap[_Array, tuple[int, Changed]])
    """The last change to each array, and its time."""

    def fork(self) -> _State:
        return _State(self.bindings.new_child(), self.changes.new_child())

    def missed_by(self, tensor: Hashable) -> Changed | None:
        binding = self.bindings[tensor]
        changes = (self.changes[array] for array in binding.arrays if array in self.changes)
        return binding.missed or next((change for time, change in changes if time > binding.time), None)

    def join(self, paths: Sequence[_State]) -> None:
        """Becomes what any of `paths`, which were forked from it, may leave."""
        bindings = {
            tensor: _joined(tensor, [path for path in paths if tensor in path.bindings])
            for tensor in _own_keys(path.bindings for path in paths)
        }
        for array in _own_keys(path.changes for path in paths):
            self.changes[array] = max((path.changes[array] for path in paths if array in path.changes), key=_time)
        self.bindings.update(bindings)


def _time(change: tuple[int, Changed]) -> int:
    return change[0]


def _own_keys(mappings: Iterable[ChainMap[Any, Any]]) -> set[Any]:
    return {key for mapping in mappings for key in mapping.maps[0]}


def _joined(tensor: Hashable, paths: Sequence[_State]) -> _Binding:
    bindings = [path.bindings[tensor] for path in paths]
    return _Binding(
        frozenset(array for binding in bindings for array in binding.arrays),
        frozenset(array for binding in bindings for array in binding.bases),
        max(binding.time for binding in bindings),
        next(filter(None, (path.missed_by(tensor) for path in paths)), None),
    )


def check_aliases(events: Sequence[Event]) -> None:
    """Refuses the first change among a kernel's `events` that would give NumPy another result."""
    every = list(_flattened(events))
    shared = {event.tensor for event in every if isinstance(event, Made) and event.base is not None}
    shared |= {tensor for event in every if isinstance(event, Bound) for pair in event.pairs for tensor in pair}
    if any(isinstance(event, Changed) and (event.result is not None or event.tensor in shared) for event in every):
        _Replay().run(events, _State())


def _flattened(events: Sequence[Event]) -> Iterator[Event]:
    for event in events:
        yield event
        for block in [event.body] if isinstance(event, Loop) else event.arms if isinstance(event, Branch) else []:
            yield from _flattened(block)


class _Replay:
    def __init__(self) -> None:
        self._clock = count()

    def run(self, events: Sequence[Event], state: _State) -> _State:
        for event in events:
            match event:
                case Made():
                    state.bindings[event.tensor] = self._made(event, state)
                case Bound(pairs):
                    state.bindings.update({new: self._seen_now(old, state) for new, old in pairs})
                case Read(tensor, location):
                    _check_current(tensor, location, state)
                case Changed():
                    self._change(event, state)
                case Branch(arms):
                    state.join([self.run(arm, state.fork()) for arm in arms])
                case Loop(body):
                    self._loop(body, state)
        return state

    def _made(self, event: Made, state: _State) -> _Binding:
        arrays = [] if event.is_scalar else [_Array(event.parameter, event.tensor)]
        base = None if event.base is None else state.bindings[event.base]
        bases = frozenset[_Array]() if base is None else base.arrays | base.bases
        return _Binding(frozenset(arrays), bases, next(self._clock))

    def _seen_now(self, tensor: Hashable, state: _State) -> _Binding:
        return replace(state.bindings[tensor], time=next(self._clock), missed=state.missed_by(tensor))

    def _change(self, change: Changed, state: _State) -> None:
        binding = self._seen_now(change.tensor, state)
        binding = replace(binding, bases=frozenset[_Array]()) if change.is_replacement else binding
        change.is_of_part |= bool(binding.bases)
        for array in binding.arrays if change.is_written_back else binding.arrays | binding.bases:
            if array.parameter is not None and (change.result is not None or array.owner is not change.tensor):
                raise _argument_error(change, array.parameter, is_part=array not in binding.arrays)
            state.changes[array] = binding.time, change
        changed = change.tensor if change.result is None else change.result
        state.bindings[changed] = replace(binding, missed=None) if change.is_whole else binding

    def _loop(self, body: Sequence[Event], state: _State) -> None:
        """An alias needs an iteration for each carrier that it passes through, and a change needs one to be seen."""
        carriers = sum(len(event.pairs) for event in body[-1:] if isinstance(event, Bound))
        paths = [state.fork()]
        for _ in range(max(carriers, 1) + 1):
            path = state.fork()
            path.bindings.update(paths[-1].bindings.maps[0])
            path.changes.update(paths[-1].changes.maps[0])
            paths.append(self.run(body, path))
        state.join(paths)


def _check_current(tensor: Hashable, location: Location | None, state: _State) -> None:
    if (change := state.missed_by(tensor)) is None:
        return
    if change.result is None and not change.is_of_part:
        message = (
            "in NumPy this write would also show under another name of the tensor, but that name holds a copy, as a "
            "variable does that a loop or a branch assigns; assign it a ptoc.clone, or write before assigning it"
        )
    elif change.result is None:
        message = (
            "in NumPy this write would also change the tensor that it was taken from, but here a read is a value; "
            "write to that tensor with one subscript, as in `t[i, j] = ...`, or write to a ptoc.clone of the part"
        )
    else:
        operator = change.operator
        message = (
            f"`{operator}=` gives only this name a new value, but in NumPy it would change the tensor under its other "
            f"names too; write `t[:] {operator}= v` to change the tensor, or `t = t {operator} v` to keep it"
        )
    raise PtoError(message, change.location, [Note("the tensor that did not change is used here", location)])


def _argument_error(change: Changed, name: str, *, is_part: bool) -> PtoError:
    if change.result is not None:
        return augmented_argument_error(name, change.operator, change.location, is_part=is_part)
    return PtoError(
        f"this writes to a copy of '{name}', but in NumPy it would change '{name}' too; write to '{name}' itself, "
        f"as in `{name}[i, j] = ...`, or keep it as it is by writing to a ptoc.clone",
        change.location,
    )


def augmented_argument_error(name: str, operator: str, location: Location | None, *, is_part: bool) -> PtoError:
    what, subscript, variable = (f"a part of '{name}'", "a:b", "t") if is_part else (f"'{name}'", ":", name)
    return PtoError(
        f"`{operator}=` on {what} would change the caller's tensor in NumPy, and only a name in PyPTO; write "
        f"`{name}[{subscript}] {operator}= ...` to change the tensor, or `{variable} = {variable} {operator} ...` "
        "to keep it",
        location,
    )

"""`compare`: runs a kernel on several targets, and looks for the first op at which they differ."""

from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, takewhile
from typing import Any, Final, NamedTuple, TypeVar, cast

import numpy as np
from xdsl.dialects.builtin import ModuleOp

from ptoc.dialects.elements.leeway import Leeway
from ptoc.dialects.locations import location_of
from ptoc.dialects.pto import Arch
from ptoc.driver.aliasing import is_same_array
from ptoc.driver.binding import ArgumentError
from ptoc.driver.build import build, prepared
from ptoc.driver.debugging.captures import Key, captured
from ptoc.driver.debugging.origins import Origins, spelled
from ptoc.driver.debugging.tolerance import distance, is_inexact, perturb
from ptoc.driver.debugging.watching import Array, Event, Sites, Watch
from ptoc.driver.targets import Target, choose_target
from ptoc.errors import Location, Note, PtoError
from ptoc.runtime.arguments import HostArray, as_array, is_array
from ptoc.runtime.printing import Listener, listening

_MOST_TRIALS: Final = 24
"""Two errors that cancel in one trial do so in all of them only once in millions."""
_MOST_KEPT: Final = 1 << 26
"""Elements of intermediate results."""

_Key = TypeVar("_Key", bound=Hashable)


@dataclass(frozen=True)
class Comparison:
    """What `compare` found. It prints as a report."""

    summary: str
    difference: PtoError | None = None
    """Where the targets first differ, if they do."""

    @property
    def agrees(self) -> bool:
        return self.difference is None

    @property
    def location(self) -> Location | None:
        return None if self.difference is None else self.difference.location

    def __bool__(self) -> bool:
        return self.agrees

    def __str__(self) -> str:
        return self.summary if self.difference is None else f"{self.summary}\n{self.difference}"

    __repr__ = __str__


def named_targets(names: object, default: Arch | None) -> dict[str, Target]:
    """From names such as `sim:a5`, in a list or with commas between them. A device has its own arch."""
    words = names.split(",") if isinstance(names, str) else [*names] if isinstance(names, Iterable) else [names]  # pyright: ignore
    targets: dict[str, Target] = {}
    for word in cast(list[object], words):
        name, _, arch = (label := str(word).strip()).partition(":")
        targets[label] = choose_target(Target.named(name, arch or (None if name == "npu" else default)), None, None, ())
    if len(targets) < 2:
        raise PtoError(f"compare needs at least two different targets, such as cpu and sim:a5, but got {names!r}")
    return targets


class Candidate(NamedTuple):
    target: Target
    module: ModuleOp
    entry: str | None


def compare(candidates: Mapping[str, Candidate], arguments: Sequence[Any], blocks: int | None = None) -> Comparison:
    """Changes no argument, and shows nothing that the kernel prints."""
    with listening(Listener(len)):
        return _Comparer(candidates, arguments, blocks).run()


@dataclass(frozen=True)
class _Difference:
    """The worst element of an array."""

    labels: tuple[str, str]
    index: tuple[int, ...]
    values: tuple[Any, Any]
    allowed: float
    count: int
    size: int

    def __str__(self) -> str:
        (a, b), (x, y) = self.labels, self.values
        allowed = f"a difference of {self.allowed:.2g}" if self.allowed else "no difference"
        return f"{a} gives {x!s} and {b} gives {y!s}, where the documented accuracy allows {allowed}"


class _Comparer:
    def __init__(self, candidates: Mapping[str, Candidate], arguments: Sequence[Any], blocks: int | None) -> None:
        self._candidates, self._blocks = candidates, blocks
        self._kernels = {label: build(module, target, entry) for label, (target, module, entry) in candidates.items()}
        self._first = next(iter(candidates))
        self._sites = {
            label: Sites(*prepared(module, target, entry)) for label, (target, module, entry) in candidates.items()
        }
        if blocks is None and not self._sites[self._first].has_tensors:
            self._blocks = 1  # a tile's results are known by their block
        kernel = self._kernels[self._first]
        kernel.interface.check_count(len(arguments))
        self._parameters = kernel.parameters
        self._arguments = [_on_host(value, p.name) for p, value in zip(self._parameters, arguments, strict=True)]
        self._written = sorted({at for k in self._kernels.values() for at, p in enumerate(k.parameters) if p.written})
        self._exact: dict[Key | int, Array] = {}
        self._allowed: dict[Key | int, Array] = {}
        """For the results of ops, and for the written arguments by position."""

    def run(self) -> Comparison:
        outputs, faults = dict[str, dict[int, Array]](), dict[str, PtoError]()
        for label, kernel in self._kernels.items():
            try:
                kernel.run(copies := self._copies(), self._blocks)
                outputs[label] = {at: copies[at].data for at in self._written}
            except ArgumentError:
                raise
            except PtoError as fault:
                faults[label] = fault
        if faults and not outputs:
            raise next(iter(faults.values()))
        for label, fault in faults.items():
            return Comparison(f"{label} stops at a fault, and {_listed(outputs)} runs to the end", fault)
        if (found := self._first_difference(outputs, self._written)) is None:
            return Comparison(f"{_listed(outputs)} agree exactly")
        self._tolerate_flushes(outputs)
        for trial in range(_MOST_TRIALS):
            if not self._try(trial):
                break
            if (found := self._first_difference(outputs, self._written)) is None:
                return Comparison(f"{_listed(outputs)} agree within the documented accuracy")
        at, difference = found
        name = self._parameters[at].name
        summary = (
            f"the targets differ in {difference.count} of the {difference.size} elements of '{name}'\n"
            f"the worst is {name}{spelled(difference.index)}: {difference}"
        )
        return Comparison(summary, self._locate(difference.labels))

    def _copies(self) -> list[Any]:
        """One array that is passed twice has one copy."""
        copies = list(self._arguments)
        for array in (self._arguments[at] for at in self._written):
            if isinstance(array, HostArray):
                copy = array.duplicate() if array.is_addressable else array.packed()
                copies = [copy if isinstance(x, HostArray) and is_same_array(x, array) else x for x in copies]
        return copies

    def _first_difference(
        self, results: Mapping[str, Mapping[_Key, Array]], keys: Iterable[_Key]
    ) -> tuple[_Key, _Difference] | None:
        for key in keys:
            allowed = self._allowed.get(cast(int, key), np.zeros(()))
            for a, b in combinations([label for label in results if key in results[label]], 2):
                x, y = results[a][key], results[b][key]
                gap, limit = distance(x, y), np.broadcast_to(allowed, x.shape)
                if (is_beyond := gap > limit).any():
                    index = tuple(map(int, np.unravel_index(np.where(is_beyond, gap, -1).argmax(), x.shape)))
                    values, count = (x[index], y[index]), int(is_beyond.sum())
                    return key, _Difference((a, b), index, values, float(limit[index]), count, x.size)
        return None

    def _tolerate_flushes(self, outputs: Mapping[str, Mapping[int, Array]]) -> None:
        """A5's plain instructions may give 0 for a subnormal number. What a kernel then makes of that is reported."""
        if any(site.leeway is Leeway.INTRINSIC for site in self._sites[self._first].all):
            for at, array in outputs[self._first].items():
                if array.dtype.kind not in "biu":
                    tiny = float(np.finfo(np.float16 if array.dtype == np.float16 else np.float32).smallest_normal)
                    self._allowed[at] = np.where(np.abs(array.astype(float)) < tiny, tiny, 0)

    @cached_property
    def _watch(self) -> Watch:
        return Watch(self._sites[self._first], Target("interp", self._candidates[self._first].target.arch))

    def _watched(self, check: Callable[[Event], object], copies: Sequence[Any]) -> None:
        with listening(Listener(len, self._watch.probe(check))):
            self._watch.kernel.run(copies, self._blocks)

    def _results(self, signs: np.random.Generator | int | None) -> dict[Key | int, Array]:
        numbers = {site: number for number, site in enumerate(self._watch.sites.all)}
        results, room = dict[Key | int, Array](), _MOST_KEPT

        def keep(event: Event) -> None:
            nonlocal room
            if signs is not None:
                perturb(event, signs)
            if (result := event.result) is not None and (room := room - result.size) >= 0:
                shape = event.index_in_result(result.shape)
                results[numbers[event.site], event.counters] = result.reshape(shape).copy()

        self._watched(keep, copies := self._copies())
        return results | {at: copies[at].data for at in self._written}

    def _try(self, trial: int) -> bool:
        """Widens what is allowed by one more run with errors. False if no op has any."""
        if trial == 0:
            self._exact = self._results(None)
        if not any(map(is_inexact, self._watch.sites.all)):
            return False
        with suppress(PtoError):  # the errors may have put an index out of range
            for key, array in self._results((1, -1)[trial] if trial < 2 else np.random.default_rng(trial)).items():
                if key in self._exact and array.shape == self._exact[key].shape:
                    # Each of two targets may err, and in opposite directions.
                    self._allowed[key] = np.maximum(2 * distance(array, self._exact[key]), self._allowed.get(key, 0))
        return True

    def _locate(self, labels: tuple[str, str]) -> PtoError:
        a, b = labels
        lists = [self._sites[label].all for label in (self._first, a, b)]
        marks = ([(site.name, location_of(site.op)) for site in each] for each in lists)
        shared = sum(1 for _ in takewhile(lambda row: len(set(row)) == 1, zip(*marks, strict=False)))
        shapes = {key: x.shape for key, x in self._exact.items() if isinstance(key, tuple) and key[0] < shared}
        self._allow_undefined(shapes)
        try:
            results = {
                label: captured(
                    self._sites[label], self._candidates[label].target, self._copies(), self._blocks, shapes
                )
                for label in labels
            }
        except PtoError as fault:
            note = Note(f"a run that stores the result of each op fails: {fault.message}", fault.location)
            return PtoError("the first op at which they differ cannot be found", notes=[note])
        if (found := self._first_difference(results, shapes)) is not None:
            return self._described(*found)
        for site in (each[shared] for each in lists if len(each) > shared):
            return PtoError(f"from here on, {a} and {b} run different code", location_of(site.op))
        notes = [Note("that points to a race, which the sim target can find, or to a fault in a store or in ptoc")]
        if sum(map(np.prod, shapes.values())) > _MOST_KEPT // 2:
            notes = [Note(f"only the first {_MOST_KEPT} elements of intermediate results are kept; try smaller arrays")]
        return PtoError("no op differs when the result of each is stored before the next begins", notes=notes)

    def _allow_undefined(self, keys: Iterable[Key]) -> None:
        """The interpreter leaves all bits set in an element of a tile that nothing has written."""
        for key in () if self._watch.sites.has_tensors else keys:
            bits = self._exact[key].view(f"i{self._exact[key].itemsize}")
            self._allowed[key] = np.where(bits == -1, np.inf, self._allowed.get(key, 0))

    def _described(self, key: Key, difference: _Difference) -> PtoError:
        sites, notes, copies = self._watch.sites, list[Note](), self._copies()
        site = sites.all[key[0]]
        origins = Origins(self._parameters, copies, sites.has_tensors)

        def describe(event: Event) -> None:
            if event.site is site and event.counters == key[1] and event.result is not None:
                index = list(difference.index)
                if len(index) < event.result.ndim:
                    index.insert(site.operands[0].whole_axes[0], 0)
                notes[:] = [*map(Note, origins.notes(event, index)), *event.position_notes()]
            origins.follow(event)

        self._watched(describe, copies)
        if site.leeway is Leeway.INTRINSIC and any(
            self._candidates[x].target.arch is Arch.A5 for x in difference.labels
        ):
            notes.append(Note("on a5 this is a plain instruction, which flushes subnormal numbers to zero"))
        where = f" at element {spelled(difference.index)}" * bool(difference.index)
        return PtoError(f"'{site.name}' is the first op that differs{where}: {difference}", location_of(site.op), notes)


def _on_host(value: Any, name: str) -> Any:
    if not is_array(value):
        return value
    array = as_array(value, name)
    array = array if isinstance(array, HostArray) else as_array(array.tensor.cpu(), name)
    return HostArray(cast(HostArray, array).data, array.element)  # torch need not hear of runs on copies


def _listed(labels: Iterable[str]) -> str:
    *others, last = labels
    return f"{', '.join(others)} and {last}" if others else last

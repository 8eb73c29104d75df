"""One run of a kernel's Python code, and what it leaves in the user's variables."""

from __future__ import annotations

import operator
import sys
from collections.abc import Generator, Hashable
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import CodeType, FrameType, ModuleType
from typing import Any, Final

from ptoc.errors import PtoError
from ptoc.frontend.bytecode import is_printing, variables_in, with_block
from ptoc.frontend.containers import rebuilt
from ptoc.frontend.language.symbolic import Symbolic
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.language.unusable import IS_REPEAT, NO_VALUE, ON_SPELLING, Unusable
from ptoc.frontend.state.kinds import is_library
from ptoc.frontend.state.places import Cell, Local, Place
from ptoc.frontend.state.snapshots import Code, Snapshot, snapshot
from ptoc.frontend.tracing.positions import error

VARIABLES: Final = "_ptoc_variables"
"""In a rewritten function, a closure over all its variables. Through its cells they can be read and assigned."""
NEEDS_SOURCE: Final = "without the function's source text, which Python keeps for files but not for exec()"

_FORMATTING: Final = ("ptoc.frontend.language.symbolic", "ptoc.frontend.language.unusable", __name__)

_ACTIVE: Final[ContextVar[Run]] = ContextVar("run")


def current_run() -> Run:
    """Outside a kernel, as when it has left a generator behind, one that nothing else knows."""
    return _ACTIVE.get(None) or Run()


class Run:
    def __init__(self, *, is_repeat: bool = False) -> None:
        self._is_repeat = is_repeat
        self.spellings = 0
        """How often a value that only the running kernel knows has been turned into text."""
        self.is_disturbed = False
        """Whether a loop or a branch has called an impure function, whose later results are then not Python's."""
        self.iterated: set[FrameType | None] = set()
        """The generators that a `for` statement takes its items from directly."""
        self.stand_ins: dict[Tensor, bool] = {}
        """Tensors that stand for one of several values, and whether one of those is a number."""
        self.carried: dict[Hashable, list[tuple[Place, bool]]] = {}
        """By loop, the places that it carried when it was last traced, and whether each held a tensor."""
        self.hidden: dict[int, tuple[object, Unusable]] = {}
        """By address, the objects that a loop or a branch has changed, each with the reason not to read it."""
        self.refusal: PtoError | None = None
        """The first error of ptoc's that the user's code may have caught. Python would not have raised it."""
        self.passes = 0
        """How many loop bodies have been traced since the outermost loop began."""
        self.assigned: dict[Hashable, tuple[Place, Any]] = {}
        """The places that ptoc has written to, each with what it held at first."""
        self._base: FrameType | None = None
        self._blocks: dict[FrameType, frozenset[int] | None] = {}

    @contextmanager
    def activated(self, base: FrameType | None) -> Generator[None]:
        """The user's code runs in the frames above `base`."""
        self._base = base
        tokens = _ACTIVE.set(self), IS_REPEAT.set(self._is_repeat), ON_SPELLING.set(self._note_spelling)
        try:
            yield
        finally:
            self._base = None
            for token in tokens:
                token.var.reset(token)  # pyright: ignore[reportArgumentType]

    def assign(self, place: Place, value: object) -> None:
        if (old := place.read()) is not value:
            self.assigned.setdefault(place.identity, (place, old))
            place.write(value)

    def frames(self) -> list[FrameType]:
        """Those of the user's functions that are running, innermost first."""
        frame: FrameType | None = sys._getframe(1)  # pyright: ignore[reportPrivateUsage]
        found: list[FrameType] = []
        while frame is not None and frame is not self._base:
            found += [] if is_library(frame.f_globals.get("__name__")) else [frame]
            frame = frame.f_back
        return found

    def snapshot(self) -> Snapshot:
        """All that the running functions can reach."""
        return snapshot(*(root for frame in self.frames() for root in self._roots_of(frame)))

    def keep_to_block(self, frame: FrameType) -> None:
        """Of the code of `frame`, only the `with` block that it is entering belongs to the kernel."""
        self._blocks[frame] = with_block(frame)

    def code_of(self, frame: FrameType) -> Code:
        return Code(frame.f_code, getattr(frame.f_globals, "names", frame.f_globals), self._blocks.get(frame))

    def _roots_of(self, frame: FrameType) -> list[object]:
        code = self.code_of(frame)
        if VARIABLES in frame.f_code.co_varnames:
            return [code, *cells_of(frame.f_locals[VARIABLES])]
        # A comprehension's free variables are those of the rewritten function around it.
        inherited = frame.f_code.co_freevars if is_rewritten(frame.f_code) else ()
        names = (name for name in variables_in(frame.f_code, code.offsets) if name not in inherited)
        return [*(Local(frame, name, name) for name in names), code]

    def settle(self, state: Snapshot, sizes: dict[str, int]) -> list[tuple[Place, Unusable]]:
        """Puts plain values back in the places of `state`. Gives those whose value is not what Python's would be."""
        lost: list[tuple[Place, Unusable]] = []
        for identity, (place, _) in {**self.assigned, **state.places}.items():
            unusable: list[Unusable] = []
            value = place.read()
            if (plain := _plain(value, sizes, unusable)) is NO_VALUE:
                plain = self.assigned.get(identity, (place, value))[1]
            if plain is not value:
                place.write(plain)
            lost += [(place, each) for each in unusable[:1] if not each.is_foreign]
        return lost

    def _note_spelling(self) -> None:
        self.spellings += 1
        frame: Any = sys._getframe(1)  # pyright: ignore[reportPrivateUsage]
        while frame.f_globals.get("__name__") in _FORMATTING:
            frame = frame.f_back
        is_followed = is_rewritten(frame.f_code) or frame.f_code.co_name in ("__repr__", "__str__", "__format__")
        if not (is_followed or is_library(frame.f_globals.get("__name__")) or is_printing(frame)):
            raise error(
                "this turns a value that only the running kernel knows into text, which ptoc cannot follow in a "
                f"property, or {NEEDS_SOURCE}; give the value straight to print"
            )


def is_rewritten(code: CodeType) -> bool:
    """Whether it calls the hooks."""
    return VARIABLES in code.co_varnames or any(isinstance(constant, ModuleType) for constant in code.co_consts)


def cells_of(closure: Any) -> list[Cell]:
    pairs = zip(closure.__code__.co_freevars, closure.__closure__ or (), strict=True)
    return [Cell(cell, "cell_contents", name) for name, cell in pairs]


def _plain(value: Any, sizes: dict[str, int], unusable: list[Unusable]) -> Any:
    if isinstance(value, Unusable):
        unusable.append(value)
        return _plain(value.shown, sizes, [])
    if isinstance(value, Symbolic):
        with suppress(LookupError, ArithmeticError, ValueError, TypeError, PtoError):
            return value if value.is_declared else value.at({**sizes})
        unusable.append(Unusable(f"{value.text} was computed in a loop of an earlier call", None))
        return NO_VALUE
    if not issubclass(type(value), tuple):
        return value
    items = [_plain(item, sizes, unusable) for item in value]
    if any(item is NO_VALUE for item in items):
        return NO_VALUE
    return value if all(map(operator.is_, items, value)) else rebuilt(value, items)

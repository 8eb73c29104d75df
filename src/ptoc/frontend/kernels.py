"""`jit`, and the kernels that it makes."""

from __future__ import annotations

import functools
import inspect
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Final, NamedTuple, TypeVar, cast, overload

from ptoc import driver
from ptoc.dialects.limits import reporting_stack_overflow
from ptoc.driver import Target
from ptoc.driver.loading import load_likely_target
from ptoc.driver.targets import COMPARED
from ptoc.errors import Note, PtoError
from ptoc.frontend.calling.parameters import Call, Parameters
from ptoc.frontend.calling.specialisations import Specialisations
from ptoc.frontend.calling.targets import target_of
from ptoc.frontend.calling.traces import Traced
from ptoc.frontend.control import converted
from ptoc.frontend.control.source import read_source
from ptoc.frontend.language.options import RUN_MODE, SETTINGS
from ptoc.frontend.tracing.positions import error, located_here, user_frame, user_location
from ptoc.frontend.tracing.trace import active_trace
from ptoc.runtime.repeating import ABSENT, Guard, Read, Repeating
from ptoc.runtime.torch_compile import uncaptured

if TYPE_CHECKING:
    from _typeshed import StrPath

    from ptoc.driver.debugging.comparison import Comparison
    from ptoc.runtime.simulator import Profile

_CPU_FORMS: Final = ("tensor", "loops", "llvm")
_IGNORED_KEYWORDS: Final = (
    *("host_options", "codegen_options", "pass_options", "verify_options", "debug_options"),
    *("new_ir", "create_new_logical_tensor", "use_cache"),
)

_Function = TypeVar("_Function", bound=Callable[..., object])


@dataclass(frozen=True)
class _Definition:
    """What a kernel shares with those that `on` makes of it."""

    function: Callable[..., object]
    parameters: Parameters
    declared: Target
    """With no name if `jit` was given no target."""
    runtime_options: Mapping[str, Any] | None
    specialisations: Specialisations
    kernels: dict[Target | None, JitKernel] = field(default_factory=dict[Target | None, "JitKernel"])
    """By the target that each is pinned to."""


class _Prepared(NamedTuple):
    call: Call
    traced: Traced
    kernel: driver.Kernel | None
    """None if there is nothing to do."""
    guards: list[Guard] | None


class JitKernel(Repeating):
    """A function that is compiled for the types, shapes and other values that it is called with."""

    def __init__(self, definition: _Definition, pinned: Target | None = None) -> None:
        super().__init__(self._checked_call)
        self._definition, self._pinned = definition, pinned
        definition.kernels[pinned] = self
        functools.update_wrapper(self, definition.function, updated=())

    def __repr__(self) -> str:
        return f"<ptoc kernel {self._definition.parameters.name}{f' on {self._pinned.name}' if self._pinned else ''}>"

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """Like a function, it is pickled by name, and a copy is itself."""
        if (target := self._pinned) is None:
            return self._definition.function.__qualname__
        return functools.partial(JitKernel.on, strict=target.strict, debug_nans=target.debug_nans), (
            self._definition.kernels[None],
            target.name,
            target.arch,
        )

    @uncaptured
    def on(self, target: str, arch: str | None = None, *, strict: bool = False, debug_nans: bool = False) -> JitKernel:
        """The same kernel, pinned to `target`. With `strict`, `interp` and `sim` stop at a zero divisor.

        With `debug_nans`, a host target stops at the first line that makes a NaN or an infinity.
        """
        with located_here():
            chosen = Target.named(target, arch, strict, debug_nans)
        return self._definition.kernels.get(chosen) or JitKernel(self._definition, chosen)

    @uncaptured
    def emit(self, /, *arguments: Any, to: str = "ascendc", arch: str | None = None, **keywords: Any) -> str:
        """The kernel for these arguments as text: tensor, tiles, loops, scheduled, ascendc, pto-isa or llvm.

        A spec such as `Tensor([DYNAMIC, 128], DT_FP16)` can stand for an array, and an annotation for an argument.
        """
        from ptoc.frontend.calling import emitting

        with located_here(), reporting_stack_overflow():
            traced, call, target = self._trace_specs(arguments, keywords, "cpu" if to in _CPU_FORMS else "sim", arch)
            return emitting.emit(traced, call, to, target)

    @uncaptured
    def export(
        self, folder: StrPath, /, *arguments: Any, arch: str | None = None, name: str | None = None, **keywords: Any
    ) -> list[Path]:
        """Writes NAME.asc, NAME.h, NAME_torch.cpp and CMakeLists.txt, for arguments as `emit` takes them."""
        from ptoc.frontend.calling import emitting

        with located_here(), reporting_stack_overflow():
            if not isinstance(cast(object, folder), str | os.PathLike) or not os.fspath(folder):
                raise error("export takes a folder first, as in kernel.export('dist/', spec, spec)")
            if name is not None and not (isinstance(cast(object, name), str) and name):
                raise error(f"name must be the text that the files and functions start with, but is {name!r}")
            own = self._definition.parameters.name  # of which a trace keeps only the ASCII
            traced, call, target = self._trace_specs(arguments, keywords, "sim", arch)
            return emitting.export(traced, call, Path(folder), name or (None if own.isascii() else own), target)

    def _trace_specs(
        self, arguments: Sequence[Any], keywords: Mapping[str, Any], machine: str, arch: str | None
    ) -> tuple[Traced, Call, Target]:
        from ptoc.frontend.calling.sample_sizes import trace_with_samples

        call = self._definition.parameters.bind_specs(arguments, keywords)
        target = Target.named(machine, arch or self._target(call).arch)
        call, traced = trace_with_samples(call, lambda each: self._definition.specialisations.trace(each, target)[0])
        return traced, call, target

    @uncaptured
    def profile(self, /, *arguments: Any, **keywords: Any) -> Profile:
        """Runs on the simulator, and returns its modelled figures."""
        with located_here():
            call, _, kernel, _ = self._prepare(arguments, keywords)
            if kernel is None:
                raise error("there is nothing to profile: with these empty tensors, the kernel does nothing")
            return kernel.profile(*(tensor.array for tensor in call.tensors))

    @uncaptured
    def compare(self, /, *arguments: Any, targets: Sequence[str] = COMPARED, **keywords: Any) -> Comparison:
        """Runs on copies on each target, such as `sim:a5`, and looks for the first line at which they differ."""
        from ptoc.driver.debugging.comparison import Candidate, compare, named_targets

        with located_here(), reporting_stack_overflow():
            call, trace = self._definition.parameters.bind(arguments, keywords), self._definition.specialisations.trace
            chosen = named_targets(targets, self._target(call).arch)
            candidates = {label: Candidate(each, trace(call, each)[0].module, None) for label, each in chosen.items()}
            return compare(candidates, [tensor.array for tensor in call.tensors])

    @uncaptured
    def _checked_call(self, /, *arguments: Any, **keywords: Any) -> Any:
        if active_trace() is not None:  # one kernel calls another as a helper
            return converted(self._definition.function)(*arguments, **keywords)
        with located_here():
            call, _, kernel, guards = self._prepare(arguments, keywords)
            if kernel is None:
                return None
            launch = kernel.launch_of(kernel.run([tensor.array for tensor in call.tensors]))
        positions = _positions(call, len(arguments), list(keywords))
        if guards is not None and positions is not None:
            self.remember(arguments, keywords, launch, positions, [*guards, *self._run_mode_guards()])
        return None

    def _prepare(self, arguments: Sequence[Any], keywords: Mapping[str, Any]) -> _Prepared:
        specialisations = self._definition.specialisations
        call = self._definition.parameters.bind(arguments, keywords)
        target = self._target(call)
        traced, guards = specialisations.trace(call, target)
        for position, place in traced.writes.items():
            if not (tensor := call.tensors[position]).array.writable:
                message = f"cannot write to '{tensor.name}': the array is read-only; pass a writable copy"
                raise PtoError(message, place, [Note("it is passed here", user_location())])
        return _Prepared(call, traced, specialisations.kernel(traced, target) if traced.has_effects else None, guards)

    def _target(self, call: Call) -> Target:
        definition, arrays = self._definition, (each.array for each in call.tensors)
        return target_of(self._pinned, definition.declared, definition.runtime_options, arrays)

    def _run_mode_guards(self) -> list[Guard]:
        if self._pinned is not None:
            return []
        options, setting = self._definition.runtime_options, Guard(Read.ITEM, SETTINGS, RUN_MODE, SETTINGS[RUN_MODE])
        if options is None:
            return [setting]
        return [Guard(Read.ITEM, options, "run_mode", options.get("run_mode", ABSENT)), setting]


def _positions(call: Call, positional: int, keywords: Sequence[str]) -> list[int] | None:
    """Where each tensor stands among the arguments and then the keywords; None if one is a default or in a list."""
    names = [
        *(name for name, p in call.bound.signature.parameters.items() if p.kind <= p.POSITIONAL_OR_KEYWORD),
        *[""] * positional,
    ][:positional] + list(keywords)
    found = [names.index(tensor.name) for tensor in call.tensors if tensor.name in names]
    return found if len(found) == len(call.tensors) else None


@overload
def jit(func: Callable[..., object], **keywords: Any) -> JitKernel: ...
@overload
def jit(func: None = None, **keywords: Any) -> Callable[[Callable[..., object]], JitKernel]: ...
def jit(func: Callable[..., object] | None = None, **keywords: Any) -> Any:
    """Makes a kernel of a function.

    `target` and `arch` say where it runs by default. Of PyPTO's keywords, only `runtime_options["run_mode"]` has an
    effect, and it is read at each call.
    """
    if unknown := keywords.keys() - {"target", "arch", "runtime_options", *_IGNORED_KEYWORDS}:
        raise error(f"jit has no keyword '{min(unknown)}'; it takes target, arch, runtime_options and PyPTO's others")
    if func is None:
        return functools.partial(jit, **keywords)
    decorated: Any = vars(func)["__wrapped__"] if isinstance(func, JitKernel) else func
    if not isinstance(inner := inspect.unwrap(decorated), FunctionType):
        raise error(f"jit needs a function, but got {func!r}; give its options as keywords, as in jit(target='sim')")
    read_source(inner)
    frame, target = user_frame(), keywords.get("target")
    with located_here():
        declared = replace(Target.named(target or "cpu", keywords.get("arch")), name=target or "")
        parameters = Parameters(decorated, {} if frame is None else frame.f_locals)
    load_likely_target(target)
    return JitKernel(
        _Definition(decorated, parameters, declared, keywords.get("runtime_options"), Specialisations(decorated))
    )


def op_wrapper(func: _Function) -> _Function:
    """PyPTO's mark on a helper that calls `pypto_impl`. Here that takes tensors as they are."""
    return func

"""A compiled kernel, as its caller sees it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar, cast

from ptoc.dialects.pto.hardware import MAX_BLOCKS
from ptoc.dialects.pto.program import Parameter
from ptoc.driver.aliasing import Merges, same_arrays
from ptoc.driver.binding import ArgumentError, Binding, Interface, bind
from ptoc.driver.targets import COMPARED, Target
from ptoc.errors import PtoError, showing_source
from ptoc.runtime.arguments import scalar_range
from ptoc.runtime.executor import Executor, Profiler
from ptoc.runtime.repeating import Launch, Repeating
from ptoc.runtime.torch_compile import uncaptured

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from ptoc.driver.debugging.comparison import Comparison
    from ptoc.runtime.cpu import NativeExecutor
    from ptoc.runtime.simulator import Profile


_Result = TypeVar("_Result")


class Run(NamedTuple):
    """What a call gave the executor. The parameters come first among the `arguments`."""

    arguments: Sequence[Any]
    blocks: int
    used_copies: bool
    kernel: "Kernel"
    """The one that ran, which has merged parameters if an array was passed twice."""


@dataclass(eq=False)
class Kernel(Repeating):
    """Call it with an array for each pointer or tensor and a number for each scalar.

    The keyword `blocks` is by default one for tile IR, and for tensors as many as suit the target.
    """

    interface: Interface
    target: Target
    executor: Executor
    trial_runs: Sequence[Callable[[Binding, int], None]] = ()
    """Each checks a call on copies before it is made."""
    sources: Mapping[str, str] = field(default_factory=dict[str, str])
    """The text that errors quote, for a source that is not on disk."""
    build_merged: Callable[[Merges], "Kernel"] | None = None
    """Builds the kernel for a call that passes one array twice."""
    module: "ModuleOp | None" = None
    """What it was built from."""

    def __post_init__(self) -> None:
        super().__init__(self._checked_call)
        self._merged: dict[Merges, Kernel] = {}

    @property
    def name(self) -> str:
        return self.interface.program.name

    @property
    def parameters(self) -> tuple[Parameter, ...]:
        return self.interface.program.parameters

    def __repr__(self) -> str:
        return f"<ptoc kernel {self.interface} on {self.target.name}>"

    def run(self, arguments: Sequence[Any], blocks: int | None = None) -> Run:
        kernel = self._kernel_for(arguments)
        return kernel._launch(kernel.executor.run, arguments, blocks)[0]

    def _kernel_for(self, arguments: Sequence[Any]) -> "Kernel":
        if self.build_merged is None or not (merges := same_arrays(self.parameters, arguments)):
            return self
        if merges not in self._merged:
            self._merged[merges] = replace(self.build_merged(merges), sources=self.sources)
        return self._merged[merges]

    def launch_of(self, run: Run) -> Launch | None:
        """What `Repeating.remember` needs of `run`, or None if native code could not repeat it."""
        if self.target.name != "cpu" or run.used_copies or self.trial_runs:
            return None
        if not cast("NativeExecutor", self.executor).is_repeatable:
            return None
        is_written = {index: parameter.written for index, parameter in enumerate(self.parameters) if parameter.is_array}
        executor, program = cast("NativeExecutor", run.kernel.executor), run.kernel.interface.program
        scalars = {index: scalar_range(p.type) for index, p in enumerate(self.parameters) if not p.is_array}
        sizes = (program.blocks, *(w.elements for w in program.workspaces))
        if program.checks or not all(isinstance(size, int) for size in sizes):
            scalars = {index: None for index in scalars if scalars[index] is None}  # a size may depend on an integer
        return Launch(executor, program.stages, run.arguments, run.blocks, is_written, scalars, self.sources)

    @uncaptured
    def profile(self, *arguments: Any, blocks: int | None = None) -> "Profile":
        """Runs on the simulator, and returns its modelled figures."""
        kernel = self._kernel_for(arguments)
        if not isinstance(kernel.executor, Profiler):
            raise PtoError(f"only the sim target can profile, and this kernel is on {self.target.name}")
        return kernel._launch(kernel.executor.profile, arguments, blocks)[1]

    @uncaptured
    def compare(self, *arguments: Any, targets: Sequence[str] = COMPARED, blocks: int | None = None) -> "Comparison":
        """Runs on copies on each target, such as `sim:a5`, and looks for the first line at which they differ."""
        from ptoc.driver.debugging.comparison import Candidate, compare, named_targets

        if self.module is None:
            raise PtoError("this kernel has no source, which compare needs; make it with ptoc.compile")
        chosen = named_targets(targets, self.target.arch)
        candidates = {label: Candidate(target, self.module, self.name) for label, target in chosen.items()}
        with ExitStack() as stack:
            for source in self.sources.items():
                stack.enter_context(showing_source(*source))
            comparison = compare(candidates, arguments, blocks)
        if comparison.difference is not None:
            comparison.difference.sources.update(self.sources)
        return comparison

    @uncaptured
    def _checked_call(self, *arguments: Any, **keywords: Any) -> None:
        if unknown := keywords.keys() - {"blocks"}:
            raise ArgumentError(f"unknown keyword '{min(unknown)}': pass the arguments of {self.interface} in order")
        self.remember(arguments, keywords, self.launch_of(self.run(arguments, keywords.get("blocks"))))

    def _launch(
        self, start: Callable[[Sequence[str], Sequence[Any], int], _Result], arguments: Sequence[Any], blocks: object
    ) -> tuple[Run, _Result]:
        program = self.interface.program
        try:
            binding = bind(self.interface, self.target, arguments)
            flat = binding.flat_arguments(self.interface)
            count = self._block_count(blocks, flat)
            for trial_run in self.trial_runs:
                trial_run(binding, count)
            binding.mark_written(program)  # first, since a run that fails may have written
            result = start(program.stages, flat, count)
        except PtoError as error:
            error.sources = {**self.sources, **error.sources}
            raise
        binding.copy_back(program.parameters)
        return Run(flat, count, bool(binding.originals), self), result

    def _block_count(self, blocks: object, flat: Sequence[Any]) -> int:
        if blocks is None:
            return self.executor.suitable_blocks(flat, self.interface.program.useful_blocks(flat))
        if not isinstance(blocks, Integral) or not 1 <= int(blocks) <= MAX_BLOCKS:
            raise ArgumentError(f"blocks must be an integer from 1 to {MAX_BLOCKS}, found {blocks!r}")
        return min(int(blocks), self.interface.program.most_blocks or MAX_BLOCKS)

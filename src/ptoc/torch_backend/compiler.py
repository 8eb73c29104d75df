"""Takes a graph from Dynamo through AOTAutograd, and compiles the forward and the backward graphs that come of it."""

import logging
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from typing import Any, cast

from torch._dynamo.backends.common import aot_autograd
from torch._functorch import config
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule, Node

from ptoc.driver import Target
from ptoc.errors import PtoError
from ptoc.torch_backend.aten import DATA_TYPES
from ptoc.torch_backend.decompositions import decompositions
from ptoc.torch_backend.duplicates import merge_duplicates
from ptoc.torch_backend.exporting import recording
from ptoc.torch_backend.graphs import Partition
from ptoc.torch_backend.kernels import RefusedError
from ptoc.torch_backend.nodes import example, location_of, tensors_in
from ptoc.torch_backend.options import Options
from ptoc.torch_backend.progress import Progress
from ptoc.torch_backend.symbols import Symbols

_log = logging.getLogger("ptoc")


def backend(
    graph: GraphModule, inputs: Sequence[Any], options: Mapping[str, Any] | None = None, mode: str | None = None
) -> Callable[..., Any]:
    """`mode` names settings of Inductor's, and changes nothing here."""
    chosen = Options.of(options or {})

    def forward(graph: GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
        return _compiled(graph, chosen, progress)

    def backward(graph: GraphModule, _: Sequence[Any]) -> Callable[..., Any]:
        with Progress("compiling the backward graph") as later:
            return _compiled(graph, chosen, later)

    with Progress("tracing the graph") as progress:
        return aot_autograd(
            fw_compiler=forward,
            bw_compiler=backward,
            decompositions=decompositions(),
            partition_fn=_forward_and_backward,
        )(graph, inputs)


def _forward_and_backward(joint: GraphModule, *arguments: Any, **keywords: Any) -> tuple[GraphModule, GraphModule]:
    """`merge_duplicates` does the work of torch's CSE later, on each of the two."""
    with cast(Any, config).patch(cse=False):
        return min_cut_rematerialization_partition(joint, *arguments, **keywords)


def _compiled(source: GraphModule, options: Options, progress: Progress) -> Callable[..., Any]:
    progress.activity = "cutting the graph into kernels"
    module = GraphModule(source, deepcopy(source.graph))
    module.graph.eliminate_dead_code()
    merge_duplicates(module.graph)
    devices = {tensor.device.type for node in module.graph.nodes for tensor in tensors_in(example(node))}
    target, symbols = options.target_for("npu" if "npu" in devices else "cpu"), Symbols(module.graph)
    partition = _partition(module, symbols, target, options)
    kernels = {launch.site.kernel: launch.site.own(launch.numbers(symbols.hints)) for launch in partition.launches}
    for count, (kernel, numbers) in enumerate(kernels.items(), 1):
        progress.activity = f"compiling kernel {count} of {len(kernels)}, {kernel.description.name}"
        kernel.built(numbers, target)
    if lacking := _listed(partition.fallbacks):
        _log.warning("ptoc has no kernel for these ops, so they run in torch: %s", lacking)
    run, segments = partition.module.forward, partition.segments
    folder = options.export if segments else None

    def call(arguments: list[Any]) -> Any:
        nonlocal folder
        if folder is None:
            return run(arguments)
        with recording(segments, lacking, folder, target.arch):
            results = run(arguments)
        folder = None
        return results

    call._boxed_call = True  # pyright: ignore[reportFunctionMemberAccess]
    return call


def _partition(module: GraphModule, symbols: Symbols, target: Target, options: Options) -> Partition:
    """Some ops turn out only when they are traced to be more than the kernel language can take."""
    refused: set[Node] = set()
    while True:
        partition, count = Partition(module, symbols, target, refused), len(refused)
        if partition.fallbacks and not options.fallback:
            message = (
                f"ptoc has no kernel for these ops, and the option 'fallback' is off: {_listed(partition.fallbacks)}"
            )
            raise PtoError(message, location_of(partition.fallbacks[0]))
        for launch, group in zip(partition.launches, partition.groups, strict=True):
            try:
                launch.site.kernel.traced(launch.site.own(launch.numbers(symbols.hints)), target)
            except RefusedError as refusal:
                if not options.fallback:
                    raise
                refused.update([op for op in group.ops if op.target is refusal.op] or group.ops)
        if len(refused) == count:
            return partition


def _listed(nodes: Sequence[Node]) -> str:
    return ", ".join(sorted(set(map(_described, nodes))))


def _described(node: Node) -> str:
    """With its types if they are the cause."""
    tensors = tensors_in([example(each) for each in (node, *node.all_input_nodes)])
    lacking = sorted({str(each.dtype).removeprefix("torch.") for each in tensors if each.dtype not in DATA_TYPES})
    op: Any = node.target
    name = str(op) if hasattr(op, "overloadpacket") else getattr(op, "__name__", node.name)
    return f"{name} on {' and '.join(lacking)}" if lacking else name

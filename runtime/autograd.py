"""Tells autograd what a kernel writes. It records no gradient, so a backward pass through its outputs must fail."""

import sys
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from ptoc.errors import PtoError


def mark_outputs(kernel: str, tensors: Mapping[str, Any], written: Sequence[str]) -> None:
    """Takes the torch tensors of a call that is about to run, by name, and the names of those that it will write."""
    sources = {name: tensor for name, tensor in tensors.items() if tensor.requires_grad}
    if sources and sys.modules["torch"].is_grad_enabled():
        _forbid_backward(kernel, sources, {name: tensors[name] for name in written})
    for name in written:  # by the version, autograd sees that a value which it saved has changed
        sys.modules["torch"].autograd.graph.increment_version(tensors[name])


def _forbid_backward(kernel: str, sources: Mapping[str, Any], written: Mapping[str, Any]) -> None:
    for name, tensor in written.items():
        if (base := tensor if tensor._base is None else tensor._base).is_leaf and base.requires_grad:
            raise PtoError(
                f"argument '{name}' is written, but is a leaf that requires grad, or a view of one; "
                "call under torch.no_grad()"
            )
    for name, tensor in written.items():
        message = (
            f"a backward pass has reached '{name}', which the kernel '{kernel}' wrote, and a kernel records no "
            f"gradient; call it from a torch.autograd.Function, or pass '{next(iter(sources))}' with .detach()"
        )
        others = [source for source in sources.values() if source is not tensor]
        if tensor.is_floating_point() and not _is_marked(tensor, others):
            try:
                _dead_end().apply(tensor, message, *others)
            except RuntimeError:
                raise PtoError(
                    f"argument '{name}' is written from tensors that require grad, but autograd lets nothing change "
                    "it in place; pass a tensor of its own, or call under torch.no_grad()"
                ) from None


def _is_marked(tensor: Any, sources: list[Any]) -> bool:
    """Whether an earlier call has done the same, so that a loop of calls builds no chain of nodes."""
    if not isinstance(tensor.grad_fn, _dead_end()._backward_cls):
        return False
    reached = [node for node, _ in tensor.grad_fn.next_functions]
    return all(sys.modules["torch"].autograd.graph.get_gradient_edge(source).node in reached for source in sources)


@cache
def _dead_end() -> Any:
    class PtocKernel(sys.modules["torch"].autograd.Function):
        @staticmethod
        def forward(context: Any, written: Any, message: str, *_sources: Any) -> Any:
            context.message = message
            context.mark_dirty(written)
            return written

        @staticmethod
        def backward(context: Any, _gradient: Any) -> Any:
            raise PtoError(context.message)

    return PtocKernel

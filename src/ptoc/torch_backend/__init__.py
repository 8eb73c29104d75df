"""The back end of `torch.compile(model, backend="ptoc")`. torch finds it through its entry point."""

from ptoc.torch_backend.compiler import backend

__all__ = ["backend"]

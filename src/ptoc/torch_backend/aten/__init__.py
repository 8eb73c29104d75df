"""torch's ops, written in the kernel language."""

from ptoc.torch_backend.aten import elementwise, indexing, products, reductions, shapes
from ptoc.torch_backend.aten.operands import DATA_TYPES, Result, converted
from ptoc.torch_backend.aten.table import LOWERINGS, Kind, Lowering, aten

__all__ = [
    "DATA_TYPES", "LOWERINGS", "Kind", "Lowering", "Result", "aten", "converted", "elementwise", "indexing",
    "products", "reductions", "shapes",
]  # fmt: skip

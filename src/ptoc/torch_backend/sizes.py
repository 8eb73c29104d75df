"""torch's symbolic sizes, and the layouts that are made of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from importlib import import_module
from types import CodeType
from typing import Any, TypeAlias, cast

import torch
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.utils._pytree import tree_leaves
from torch.utils._sympy.printers import PythonPrinter

sympy: Any = import_module("sympy")  # it has no type annotations

Symbol: TypeAlias = Any
Size: TypeAlias = Any
"""An int, or a SymPy expression."""
Values: TypeAlias = Mapping[str, Any]
"""Of symbols, by name."""

is_certain: Callable[[Any], bool] = statically_known_true


def size_of(number: Any) -> Size:
    if isinstance(number, int):
        return number
    return int(number.node.expr) if number.node.expr.is_number else number.node.expr


def hint_of(number: Any) -> int:
    """Its value in the call that the graph was traced for."""
    return number if isinstance(number, int) else number.node.hint


def symbols_in(value: object) -> set[Symbol]:
    """Those of the symbolic integers, the expressions and the tensors' layouts in a nest of lists."""
    found: set[Symbol] = set()
    for leaf in tree_leaves(value):
        parts = (*leaf.shape, *leaf.stride(), leaf.storage_offset()) if isinstance(leaf, torch.Tensor) else (leaf,)
        for part in parts:
            found.update(getattr(size_of(part) if isinstance(part, torch.SymInt) else part, "free_symbols", ()))
    return found


def symbol_name(number: int) -> str:
    """A kernel numbers its symbols, so that it is the same wherever it is called."""
    return f"n{number}"


def numbered(values: Sequence[int]) -> dict[str, int]:
    return {symbol_name(number): value for number, value in enumerate(values)}


@dataclass(frozen=True)
class Formula:
    """A size as Python text, which is also its `repr`."""

    text: str

    @staticmethod
    def of(size: Size) -> "int | Formula":
        return size if isinstance(size, int) else Formula(cast(Any, PythonPrinter()).doprint(size))

    def __repr__(self) -> str:
        return self.text


@lru_cache(maxsize=4096)
def _code(text: str) -> CodeType:
    return compile(text, "<sizes>", "eval")


def evaluate(text: str, values: Values) -> Any:
    """Of a formula, or of the `repr` of lists and tuples of them."""
    return eval(_code(text), _FUNCTIONS, values)


_FUNCTIONS: dict[str, Any] = {"math": import_module("math"), "torch": torch}


@dataclass(frozen=True)
class Layout:
    dtype: torch.dtype
    sizes: tuple[Size, ...]
    strides: tuple[Size, ...]

    @staticmethod
    def of(tensor: torch.Tensor) -> "Layout":
        return Layout(tensor.dtype, tuple(map(size_of, tensor.shape)), tuple(map(size_of, tensor.stride())))

    @property
    def formulas(self) -> tuple[tuple[int | Formula, ...], ...]:
        return tuple(map(Formula.of, self.sizes)), tuple(map(Formula.of, self.strides))

    @property
    def is_dense(self) -> bool:
        reach: Size = 1
        for size, stride in zip(reversed(self.sizes), reversed(self.strides), strict=True):
            if size != 1 and stride != reach and sympy.expand(stride - reach) != 0:
                return 0 in self.sizes
            reach *= size
        return True

"""The ops and spellings of MLIR that xDSL lacks. Only ptoc's parser knows them, so they clash with nothing.

There is a module for each dialect, whose `OPS` stand in for xDSL's ops of the same names.
"""

from importlib import import_module
from typing import Final

from xdsl.ir import Operation

_DIALECTS: Final = {"affine", "bufferization", "linalg", "math", "memref", "scf", "tensor"}


def extra_op(name: str) -> type[Operation] | None:
    dialect = name.partition(".")[0]
    found = import_module(f"{__name__}.{dialect}").OPS.get(name) if dialect in _DIALECTS else None
    return found or (import_module(f"{__name__}.linalg_named").named_op(name) if dialect == "linalg" else None)

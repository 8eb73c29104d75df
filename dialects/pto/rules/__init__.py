"""The verifier's rules."""

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation


def check_structure(op: Operation) -> None:
    """Checks the rules that hold for any tile IR."""


def check_chip_rules(module: ModuleOp, level: int | None = None) -> None:
    """Checks the rules of the module's arch."""

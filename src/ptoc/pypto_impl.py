"""The few names of PyPTO's native module that its models use."""

from typing import TYPE_CHECKING, Any

from ptoc.frontend.calling.specialisations import Specialisations
from ptoc.frontend.language.constants import *  # noqa: F403
from ptoc.frontend.language.constants import Element
from ptoc.frontend.language.elementwise import div
from ptoc.frontend.language.missing import unsupported
from ptoc.frontend.language.tensor import Tensor


def ScalarDivS(operand: Tensor, value: Element, reverse_operand: bool = False) -> Tensor:
    """operand / value, or value / operand."""
    return div(value, operand) if reverse_operand else div(operand, value)


def GetCompilerMonitorTotalElapsed() -> float:
    """The seconds that this process has spent in tracing and compiling `jit` kernels."""
    return Specialisations.seconds


if not TYPE_CHECKING:  # hidden, so that a type checker still reports misspelt names

    def __getattr__(name: str) -> Any:
        raise unsupported(f"pypto_impl.{name}")

"""The functions of the kernel language that PyPTO keeps under this name."""

from typing import TYPE_CHECKING, Any

from ptoc.frontend.language.calls import builtin
from ptoc.frontend.language.lookups import paged_rows
from ptoc.frontend.language.missing import unknown_name
from ptoc.frontend.language.online_softmax import online_softmax, online_softmax_update
from ptoc.frontend.language.operands import value_of
from ptoc.frontend.language.options import get_operation_options, set_operation_options
from ptoc.frontend.language.products import transposed_batchmatmul
from ptoc.frontend.language.sizes import as_shape
from ptoc.frontend.language.symbolic import SymInt
from ptoc.frontend.language.tensor import Tensor
from ptoc.frontend.tracing import algebra
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.trace import current_trace

__all__ = [
    "gather_in_l1", "gather_in_ub", "get_operation_options", "online_softmax", "online_softmax_update",
    "set_operation_options", "transposed_batchmatmul",
]  # fmt: skip


@builtin()
def gather_in_ub(param: Tensor, indices: Tensor, block_table: Tensor, block_size: SymInt, axis: int) -> Tensor:
    """For each token t of `indices`, row `block_table[0, t // block_size] * block_size + t % block_size` of `param`."""
    if axis not in (-2, 0):
        raise error(f"gather_in_ub picks rows, so its axis must be -2, but is {axis}")
    return paged_rows(value_of(param, "gather_in_ub"), indices, block_table, block_size, "gather_in_ub")


@builtin()
def gather_in_l1(
    src: Tensor, indices: Tensor, block_table: Tensor, block_size: SymInt, size: int, is_b_matrix: bool, is_trans: bool
) -> Tensor:
    """The first `size` columns of what `gather_in_ub` gives. The flags change neither its shape nor its values."""
    trace, (width,) = current_trace(), as_shape([size], "the size")
    rows = paged_rows(value_of(src, "gather_in_l1"), indices, block_table, block_size, "gather_in_l1")
    if not trace.holds(algebra.at_least(rows.storage.shape[1], width)):
        raise error(f"gather_in_l1 cannot take {size} columns of a tensor of shape {trace.describe(src.storage.shape)}")
    return rows[:, :size]


if not TYPE_CHECKING:  # hidden, so that a type checker still reports misspelt names

    def __getattr__(name: str) -> Any:
        raise unknown_name(name, __all__)

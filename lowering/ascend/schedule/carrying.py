"""Lets `scf` ops carry further indices."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.rewriter import Rewriter

from ptoc.dialects.building import Builder


def recreated(op: Operation, operands: Sequence[SSAValue], result_types: Sequence[Attribute]) -> Operation:
    """An op like `op` with other operands and results. It takes over the regions."""
    return type(op).create(
        operands=operands,
        result_types=result_types,
        properties=op.properties,
        attributes=op.attributes,
        regions=[op.detach_region(region) for region in op.regions],
    )


def with_extra_indices(op: Operation, operands: Sequence[SSAValue], results: int) -> Operation:
    """Replaces `op` by one with more operands and index results. Its blocks and their yields are left to the caller."""
    wider = recreated(op, [*op.operands, *operands], [*op.result_types, *[IndexType()] * results])
    Builder.before(op).insert(wider)
    for old, new in zip(op.results, wider.results, strict=False):
        new.name_hint = old.name_hint
        old.replace_all_uses_with(new)
    Rewriter.erase_op(op)
    return wider

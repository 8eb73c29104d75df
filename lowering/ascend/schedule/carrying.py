"""Lets `scf` ops carry further indices."""

from collections.abc import Sequence

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ptoc.dialects.building import Builder


def with_extra_indices(op: Operation, operands: Sequence[SSAValue], results: int) -> Operation:
    """Replaces `op` by one with more operands and index results. Its blocks and their yields are left to the caller."""
    wider = type(op).create(
        operands=[*op.operands, *operands],
        result_types=[*op.result_types, *[IndexType()] * results],
        properties=op.properties,
        attributes=op.attributes,
        regions=[op.detach_region(region) for region in op.regions],
    )
    Builder.before(op).insert(wider)
    for old, new in zip(op.results, wider.results, strict=False):
        new.name_hint = old.name_hint
        old.replace_all_uses_with(new)
    Rewriter.erase_op(op)
    return wider

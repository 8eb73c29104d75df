"""What an entry checks before it launches anything. The status of a call that breaks rule n is -n, counting from 1."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from ptoc.dialects.pto.hardware import MAX_BLOCKS
from ptoc.dialects.pto.program import SizeCheck
from ptoc.lowering.calling_rules import condition_text, printable
from ptoc.lowering.shipping.entry import Array, Entry, Number
from ptoc.lowering.shipping.routines import WORKSPACE_ALIGNMENT, expression


class Rule(NamedTuple):
    text: str
    """Safe in a comment and in a string."""
    condition: str
    """In C++, with an `Array` for each array, and `parts` for the workspace."""


def rules_of(entry: Entry) -> dict[int, Rule]:
    """By status."""
    found = [*_extent_rules(entry), *(_size_rule(entry, check) for check in entry.program.checks)]
    found += (*_block_rules(entry), *_memory_rules(entry))
    return {-number: rule for number, rule in enumerate(found, 1)}


def may_be_same(entry: Entry, written: Array) -> list[Array]:
    """The arrays that the kernel still reads correctly if it is given `written` for them."""
    return [other for other in entry.arrays if (written.position, other.position) in entry.program.in_place]


def check_text(entry: Entry, check: SizeCheck) -> str:
    text = f"needs {condition_text(check, {size: number.meaning for size, number in entry.by_size.items()})}"
    if check.location is not None:
        text += f" ({os.path.basename(check.location.file)}:{check.location.line})"
    return printable(text).replace('"', "'").replace("??", "?")  # C reads two of them as the start of a trigraph


def _extent_rules(entry: Entry) -> Iterator[Rule]:
    for array in entry.arrays:
        has_open_strides = any(isinstance(stride, Number) for stride in array.strides or ())
        if has_open_strides or any(isinstance(size, Number) for size in array.sizes or ()):
            yield Rule(f"{array.name} must have no negative size, and fit in memory", f"{array.local}.hasSizes")
        if has_open_strides:
            text = "must lie in rows of adjacent elements, and each stride must step past the axes after it"
            yield Rule(f"{array.name} {text}, by less than 4 GiB", f"{array.local}.hasRows")


def _size_rule(entry: Entry, check: SizeCheck) -> Rule:
    found, expected, when = (
        expression(size, entry.by_size, is_operand=True) for size in (check.found, check.expected, check.when)
    )
    return Rule(check_text(entry, check), f"{when} <= 0 || " * (check.when != 1) + f"{found} == {expected}")


def _block_rules(entry: Entry) -> Iterator[Rule]:
    if entry.blocks is None:
        return
    yield Rule(f"blocks must be from 1 to {MAX_BLOCKS}", f"1 <= blocks && blocks <= {MAX_BLOCKS}")
    for stage in entry.stages:
        if stage.joins_blocks:
            text = f"the blocks wait for each other, so they must not outnumber the device's {stage.kind} cores"
            yield Rule(text, f"launches.Blocks({stage.core_count}, blocks) == blocks || launches.status != ACL_SUCCESS")


def _memory_rules(entry: Entry) -> Iterator[Rule]:
    used = [array for array in entry.arrays if array.parameter.read or array.parameter.written]
    for array in used:
        yield Rule(f"{array.name} must not be null, and must be aligned to its elements", f"{array.local}.isPlaced")
    for array in used:
        if array.parameter.written and len(used) > 1:
            same = may_be_same(entry, array)
            tests = {other.local: f"{array.local}.IsApartFrom({other.local})" for other in used if other is not array}
            tests |= {each.local: f"({tests[each.local]} || {array.local}.IsSameAs({each.local}))" for each in same}
            exception = f", unless it is the very same array as {' or '.join(each.name for each in same)}" * bool(same)
            yield Rule(f"{array.name} must not overlap another array{exception}", " && ".join(tests.values()))
    if entry.program.workspaces:
        yield Rule("the workspace for these sizes must fit in memory", "parts.hasSizes")
        text = f"workspace must not be null, must be aligned to {WORKSPACE_ALIGNMENT} bytes, and must overlap no array"
        yield Rule(text, " && ".join(["parts.isPlaced", *(f"parts.IsApartFrom({array.local})" for array in used)]))

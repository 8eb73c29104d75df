"""What the op of a node comes to on a chip, by the legaliser's own selection of instructions."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from xdsl.ir import SSAValue

from ptoc.dialects.ascendc.choice import ON_TENSORS
from ptoc.dialects.elements import Apply, Cast, Constant, ElementType, Expr, Function, Operand
from ptoc.dialects.elements.leeway import Leeway
from ptoc.dialects.elements.primitives import Convert
from ptoc.dialects.pto import Access
from ptoc.dialects.pto.chips import Chip
from ptoc.dialects.pto.hardware import REPEAT_BYTES
from ptoc.lowering.ascend.legalise.selection import Selection
from ptoc.lowering.ascend.legalise.sequences import relaxed
from ptoc.lowering.ascend.legalise.sequences.plain import PRECISE
from ptoc.lowering.ascend.legalise.steps import Step, steps_of, stored, works_in_place
from ptoc.lowering.tiling.graph import Map, Scalar, TileNode

_Input = tuple[ElementType, Access, float | None]
"""The last is the value of a constant."""


class Expansion(NamedTuple):
    cycles_per_tile: float
    cycles_per_element: float
    scratch_bytes: float
    """For each element."""
    is_one_instruction: bool


def expansion_of(node: Map, accesses: Sequence[Access], chip: Chip) -> Expansion:
    def number(operand: TileNode) -> float | None:
        return operand.value if isinstance(operand, Scalar) and not isinstance(operand.value, SSAValue) else None

    function = Cast(node.function.to) if isinstance(node.function, Convert) else node.function
    inputs = tuple((x.type, access, number(x)) for x, access in zip(node.operands, accesses, strict=True))
    return _expansion(function, node.leeway, inputs, chip)


@lru_cache(1024)
def _expansion(function: Function, leeway: Leeway | None, inputs: tuple[_Input, ...], chip: Chip) -> Expansion:
    operands = [Operand(n, type) if x is None else Constant(x, type) for n, (type, _, x) in enumerate(inputs)]
    selection = Selection(relaxed(Apply(function, operands), leeway, chip), [access for _, access, _ in inputs], chip)
    steps = steps_of(selection)
    full = [step for step in steps if selection.extent(step.node) is Access.ELEMENT]
    per_call = chip.rates.of_call("Add", ElementType.F32).per_call
    per_element = sum(_cycles(step, chip) for step in full)
    return Expansion(per_call * len(steps), per_element, _scratch_bytes(full), len(steps) == 1)


def _cycles(step: Step, chip: Chip) -> float:
    if step.body is not None:
        return chip.rates.scalar_access_cycles * (1 + len(step.inputs))
    node, call = step.node, ON_TENSORS.get(PRECISE.get(step.node.function, step.node.function))
    widest = max(x.type.size for x in (node, *node.operands))
    return chip.rates.of_call(call.CALL if call else "Add", node.element).per_repeat * widest / REPEAT_BYTES


def _scratch_bytes(steps: Sequence[Step]) -> float:
    """A tile serves again once its value is dead, and so does the result's until the last step fills it."""
    uses = Counter(stored(x) for step in steps for x in step.inputs)
    held: set[Expr] = set()
    free, total = Counter(step.node.type.bits for step in steps[-1:] if works_in_place(step)), 0
    for step in steps[:-1]:
        uses.subtract(stored(x) for x in step.inputs)
        dying = Counter(x.type.bits for x in held.intersection(map(stored, step.inputs)) if not uses[x])
        bits = step.node.type.bits
        if not free[bits] and not (dying[bits] and works_in_place(step)):
            total += bits
            free[bits] += 1
        free.update(dying)
        free[bits] -= 1
        held.add(step.node)
    return total / 8

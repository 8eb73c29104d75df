"""Verifies a module, dominance included, and reports a fault at its source line."""

from xdsl.ir import Block, Operation, OpResult, Region, SSAValue
from xdsl.traits import IsolatedFromAbove, NoTerminator

from ptoc.dialects.limits import room_to_nest
from ptoc.dialects.locations import error_at, location_of
from ptoc.errors import Note, PtoError


def verify(root: Operation) -> None:
    """Raises a `PtoError` at the first op under `root` that is malformed or uses a value that it cannot see."""
    with room_to_nest():
        _verify(root, set(root.operands))


def _verify(op: Operation, visible: set[SSAValue]) -> None:
    for operand in op.operands:
        if operand not in visible:
            raise _not_dominated(op, operand)
    inherited: set[SSAValue] = set() if op.regions and op.has_trait(IsolatedFromAbove) else visible
    for region in op.regions:
        _verify_region(op, region, inherited)
    try:
        op.verify(verify_nested_ops=False)
    except PtoError:
        raise
    except Exception as error:  # xDSL's verifiers raise ValueError and others too
        raise error_at(op, f"{op.name}: {' '.join(str(error).split())}") from None


def _verify_region(parent: Operation, region: Region, visible: set[SSAValue]) -> None:
    defined: list[SSAValue] = []
    if len(region.blocks) > 1:
        # ptoc compiles structured control flow only, so a host's branching code is not checked for dominance.
        defined = [value for block in region.blocks for value in _definitions(block)]
        visible.update(defined)
    for block in region.blocks:
        if block.first_op is None and not parent.has_trait(NoTerminator):
            raise error_at(parent, f"{parent.name}: expected a terminator, found an empty block")
        defined += block.args
        visible.update(block.args)
        for op in block.ops:
            _verify(op, visible)
            defined += op.results
            visible.update(op.results)
    visible.difference_update(defined)


def _definitions(block: Block) -> list[SSAValue]:
    return [*block.args, *(result for op in block.ops for result in op.results)]


def _not_dominated(op: Operation, operand: SSAValue) -> PtoError:
    name = "an operand" if operand.name_hint is None else f"%{operand.name_hint}"
    owner = operand.owner if isinstance(operand, OpResult) else None
    notes = [] if owner is None else [Note("it is defined here", location_of(owner))]
    message = f"{op.name}: {name} does not dominate this use; define it earlier, in this region or one around it"
    return error_at(op, message, *notes)

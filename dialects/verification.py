"""Verifies a module, dominance included, and reports a fault at its source line."""

from collections.abc import Sequence

from xdsl.ir import Block, Operation, OpResult, Region, SSAValue
from xdsl.traits import IsolatedFromAbove, NoTerminator
from xdsl.utils.exceptions import VerifyException

from ptoc.dialects.limits import reporting_stack_overflow
from ptoc.dialects.locations import error_at, location_of
from ptoc.errors import Note, PtoError


def verify(root: Operation) -> None:
    """Raises a `PtoError` at the first op under `root` that is malformed or uses a value that it cannot see."""
    with reporting_stack_overflow():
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
        if op.regions and op.dialect_name() == "scf":
            _verify_passed_values(op)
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


def _verify_passed_values(op: Operation) -> None:
    """xDSL does not check what the regions of these ops take and give."""
    from xdsl.dialects import scf

    def expect(what: str, given: Sequence[SSAValue], wanted: Sequence[SSAValue]) -> None:
        found, expected = (", ".join(str(value.type) for value in values) for values in (given, wanted))
        if found != expected:
            raise VerifyException(f"expected {what} of ({expected}), found ({found})")

    def end_of(region: Region, kind: type[Operation]) -> Sequence[SSAValue]:
        if not isinstance(end := None if region.last_block is None else region.last_block.last_op, kind):
            raise VerifyException(f"expected a region that ends with {kind.name}")
        return end.operands

    if isinstance(op, scf.WhileOp):
        if len(op.before_region.blocks) != 1 or len(op.after_region.blocks) != 1:
            raise VerifyException("expected one block in each region")
        expect("a condition that passes on values", end_of(op.before_region, scf.ConditionOp)[1:], op.results)
        expect("a yield", end_of(op.after_region, scf.YieldOp), op.arguments)
        expect("a first region with arguments", op.before_region.block.args, op.arguments)
        expect("a second region with arguments", op.after_region.block.args, op.results)
    elif isinstance(op, scf.IfOp | scf.ExecuteRegionOp | scf.IndexSwitchOp):
        for region in op.regions:
            if len(region.blocks) == 1 or (op.results and not region.blocks):
                expect("a yield", end_of(region, scf.YieldOp), op.results)
                expect("a region with arguments", region.block.args, ())


def _definitions(block: Block) -> list[SSAValue]:
    return [*block.args, *(result for op in block.ops for result in op.results)]


def _not_dominated(op: Operation, operand: SSAValue) -> PtoError:
    name = "an operand" if operand.name_hint is None else f"%{operand.name_hint}"
    owner = operand.owner if isinstance(operand, OpResult) else None
    notes = [] if owner is None else [Note("it is defined here", location_of(owner))]
    message = f"{op.name}: {name} does not dominate this use; define it earlier, in this region or one around it"
    return error_at(op, message, *notes)

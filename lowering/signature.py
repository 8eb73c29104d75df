"""Which functions can be launched, and what they do with their arguments."""

from collections.abc import Sequence
from functools import cache
from typing import Final, cast

from xdsl.dialects import func
from xdsl.dialects.builtin import DYNAMIC_INDEX, ArrayAttr, BoolAttr, IndexType, MemRefType, StringAttr, f64, i32
from xdsl.ir import Attribute, SSAValue
from xdsl.traits import SymbolTable

from ptoc.dialects import pto
from ptoc.dialects.elements import ElementType
from ptoc.dialects.locations import error_at
from ptoc.dialects.pto.analysis.flow import HandleFlow, Holder
from ptoc.dialects.pto.handles import is_handle
from ptoc.dialects.pto.program import Parameter

SIGNATURE_ATTRIBUTE: Final = "pto.signature"
"""On a function of loops: what `parameters_of` gave for it before lowering."""


def is_tile_function(function: func.FuncOp) -> bool:
    """Whether `function` is ours and at the tile level, and not a host's."""
    if function.is_declaration or SIGNATURE_ATTRIBUTE in function.attributes:
        return False
    if pto.MIXED_KERNEL in function.attributes:
        return True
    if any(map(is_handle, function.args)) or any(isinstance(op, pto.PtoOp) for op in function.walk()):
        return True
    return pto.is_marked_entry(function) and why_not_launchable(function) is None


def why_not_launchable(function: func.FuncOp) -> str | None:
    if function.function_type.outputs.data:
        return "it has results"
    for type in function.function_type.inputs:
        if not isinstance(type, pto.PtrType | IndexType) and type != f64 and ElementType.find(type) is None:
            return f"it takes a {type}, and a caller can only pass pointers and scalars"
    return None


def parameters_of(function: func.FuncOp) -> tuple[Parameter, ...]:
    """The parameters of a launchable function of tiles or of loops. A pointer's type is `memref<?xT>`."""
    if SIGNATURE_ATTRIBUTE in function.attributes:
        return _recorded_parameters(function)
    kernel = pto.mixed_kernel_of(function)
    halves = (function,) if kernel is None else kernel.functions
    written = {
        argument.index
        for half in halves
        for values in [_written_values(half)]
        for argument in half.args
        if argument in values
    }
    return tuple(
        Parameter(
            argument.name_hint or f"arg{argument.index}",
            flat_memref(type.element_type) if isinstance(type := argument.type, pto.PtrType) else type,
            read=True,
            written=argument.index in written,
        )
        for argument in function.args
    )


def record_parameters(function: func.FuncOp, parameters: Sequence[Parameter]) -> None:
    entries = [ArrayAttr([StringAttr(p.name), p.type, BoolAttr.from_bool(p.written)]) for p in parameters]
    function.attributes[SIGNATURE_ATTRIBUTE] = ArrayAttr(entries)


def callee_of(op: func.CallOp) -> func.FuncOp | None:
    """None if it has no body."""
    callee = SymbolTable.lookup_symbol(op, op.callee)
    return callee if isinstance(callee, func.FuncOp) and not callee.is_declaration else None


def _written_values(entry: func.FuncOp) -> set[Holder]:
    """Every handle from which one that is written may have come."""
    functions, written = [entry], list[SSAValue]()
    for function in functions:
        for op in function.body.walk():
            if isinstance(op, pto.PipeOp):
                written += op.writes()
            elif isinstance(op, pto.DeclaresQueueOp | pto.SyncAllOp):
                written += filter(is_handle, op.operands)  # slots, or a workspace
            elif isinstance(op, func.CallOp) and (callee := callee_of(op)) is not None and callee not in functions:
                functions.append(callee)
    return HandleFlow(*functions).sources(written)


def _recorded_parameters(function: func.FuncOp) -> tuple[Parameter, ...]:
    parameters: list[Parameter] = []
    for entry in _items(function.attributes[SIGNATURE_ATTRIBUTE]):
        match _items(entry):
            case (StringAttr(data=name), type, written):
                parameters.append(Parameter(name, type, read=True, written=written != BoolAttr.from_bool(False)))
            case _:
                break
    expected = [*(signless(parameter.type) for parameter in parameters), IndexType(), IndexType()]
    if expected != list(function.function_type.inputs) or function.function_type.outputs.data != (i32,):
        raise error_at(function, f"the attribute '{SIGNATURE_ATTRIBUTE}' does not match the function's type")
    return tuple(parameters)


@cache
def flat_memref(element: Attribute) -> MemRefType:
    """What a pointer becomes in the loops."""
    return MemRefType(element, [DYNAMIC_INDEX])


def signless(type: Attribute) -> Attribute:
    """The type that stands in the loops for a scalar type, or for a memref of one."""
    if isinstance(type, MemRefType):
        return flat_memref(signless(cast(MemRefType, type).element_type))
    element = ElementType.find(type)
    return type if element is None else element.signless


def _items(attribute: Attribute) -> tuple[Attribute, ...]:
    return cast(ArrayAttr[Attribute], attribute).data if isinstance(attribute, ArrayAttr) else ()

"""Which functions are written in MLIR's own dialects, for `pto-convert-linalg` to take."""

from typing import Final

from xdsl.dialects.builtin import MemRefType, ModuleOp, StringAttr, TensorType, UnitAttr, UnrankedMemRefType
from xdsl.dialects.func import FuncOp

from ptoc.dialects.loading import DIALECTS
from ptoc.dialects.pto import ENTRY, is_marked_entry
from ptoc.dialects.unread import UnreadOp
from ptoc.lowering.signature import SIGNATURE_ATTRIBUTE

FOREIGN_DIALECTS: Final = {"linalg", "tensor", "bufferization"}


def is_foreign(function: FuncOp) -> bool:
    """Loops over the elements of memrefs count only in an entry: a host may keep such code beside its kernels."""
    if function.is_declaration or SIGNATURE_ATTRIBUTE in function.attributes:
        return False
    ops = list(function.body.walk())
    if any(op.dialect_name() in FOREIGN_DIALECTS or op.name == "memref.copy" for op in ops):
        return True
    types = [*function.function_type.inputs, *function.function_type.outputs]
    computed = [type for op in ops if op.dialect_name() in ("arith", "math") for type in op.result_types]
    if any(isinstance(type, TensorType) for type in (*types, *computed)):
        return True
    return takes_arrays(function) and is_marked_entry(function) and all(op.dialect_name() not in DIALECTS for op in ops)


def takes_arrays(function: FuncOp) -> bool:
    types = (*function.function_type.inputs, *function.function_type.outputs)
    return any(isinstance(type, TensorType | MemRefType | UnrankedMemRefType) for type in types)


def has_foreign_functions(module: ModuleOp) -> bool:
    return any(isinstance(op, FuncOp) and (isinstance(op, UnreadOp) or is_foreign(op)) for op in module.walk())


def mark_loops_as_entries(module: ModuleOp) -> bool:
    """For a module with nothing else to compile. False if it has no such function, or is loops of ptoc's own."""
    functions = [op for op in module.walk() if isinstance(op, FuncOp) and not op.is_declaration]
    if any(SIGNATURE_ATTRIBUTE in function.attributes for function in functions):
        return False
    entries = [each for each in functions if takes_arrays(each) and each.sym_visibility != StringAttr("private")]
    for function in entries:
        function.attributes[ENTRY] = UnitAttr()
    return bool(entries)


def is_driver(function: FuncOp) -> bool:
    """Whether it is a host's `main` or a test: one that takes nothing and gives at most a status."""
    type = function.function_type
    gives_status = function.sym_name.data == "main" and all(each.name == "integer_type" for each in type.outputs)
    return not type.inputs.data and (not type.outputs.data or gives_status)

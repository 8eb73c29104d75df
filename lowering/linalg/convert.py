"""The pass that decides which of a host's functions are kernels, and replaces them."""

from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ptoc.dialects.loading import DIALECTS
from ptoc.dialects.pto import ENTRY_MARKS, is_marked_entry
from ptoc.dialects.unread import UnreadOp, redirect, symbols_used_by
from ptoc.errors import PtoError
from ptoc.lowering.foreign import is_driver, is_foreign
from ptoc.lowering.linalg.functions import convert_function
from ptoc.lowering.signature import SIGNATURE_ATTRIBUTE


@dataclass(frozen=True)
class ConvertLinalg(ModulePass):
    """Turns each function on tensors or memrefs into a tensor function, which takes its results as further parameters.

    A function with an op that does not convert is the host's, and stays as it is. That is an error only if it is marked
    `pto.entry`, or if the module has nothing else to compile. What it calls stays too, unless the same holds for that:
    then the host calls a copy.
    """

    name = "pto-convert-linalg"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        functions = [each for each in op.walk() if isinstance(each, FuncOp)]
        pending = [each for each in functions if is_foreign(each) and (is_marked_entry(each) or not is_driver(each))]
        refusals: list[PtoError] = []
        once_used = set(symbols_used_by(op))
        while pending:
            used = set(symbols_used_by(op))
            chosen = [each for each in pending if each.sym_name.data not in used]
            chosen = chosen or [each for each in pending if is_marked_entry(each)]
            if not (chosen := chosen or ([] if _has_kernels(op) else _outermost(pending))):
                break
            for function in chosen:
                pending.remove(function)
                try:
                    _replace(op, function, function.sym_name.data in used, function.sym_name.data in once_used)
                except PtoError as error:
                    if is_marked_entry(function):
                        raise
                    refusals.append(error)
        refusals += (each.reason for each in functions if isinstance(each, UnreadOp))
        if not _has_kernels(op):
            for driver in filter(is_foreign, () if refusals else functions):
                convert_function(driver)  # for what it has to say
            if refusals:
                raise refusals[0]


def _replace(module: ModuleOp, function: FuncOp, is_called: bool, was_called: bool) -> None:
    is_private = function.sym_visibility == StringAttr("private") and not is_marked_entry(function)
    if is_private and was_called and not is_called:
        Rewriter.erase_op(function)  # its callers have taken a copy of its body
        return
    converted = convert_function(function)
    if not is_called:
        Rewriter.replace_op(function, converted)
        return
    name, taken = function.sym_name.data, {each.sym_name.data for each in module.walk() if isinstance(each, FuncOp)}
    while name in taken:
        name += "_host"
    redirect(module, function.sym_name.data, name)
    function.sym_name = StringAttr(name)
    function.attributes = {key: value for key, value in function.attributes.items() if key not in ENTRY_MARKS}
    Rewriter.insert_op(converted, InsertPoint.after(function))


def _outermost(functions: Sequence[FuncOp]) -> list[FuncOp]:
    """Those that only a host's `main` calls. Any other caller has been refused, and its error is the one to show."""
    top = functions[0].get_toplevel_object()
    callers = [each for each in top.walk() if isinstance(each, FuncOp) and not is_driver(each)]
    used = {name for caller in callers for name in symbols_used_by(caller)}
    return [function for function in functions if function.sym_name.data not in used]


def _has_kernels(module: ModuleOp) -> bool:
    return any(each.dialect_name() in DIALECTS or SIGNATURE_ATTRIBUTE in each.attributes for each in module.walk())

"""The pass that decides which of a host's functions are kernels, and replaces them."""

from collections.abc import Iterator
from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr, TensorType
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ptoc.dialects.pto import is_marked_entry
from ptoc.errors import PtoError
from ptoc.lowering.linalg.functions import convert_function


@dataclass(frozen=True)
class ConvertLinalg(ModulePass):
    """Turns each function of elementwise ops into a tensor function, which takes its results as further parameters.

    A function with any other op, or one that such a function calls, is the host's and stays as it is. That is an error
    only if it is marked `pto.entry`, or if the module has nothing else to compile.
    """

    name = "pto-convert-linalg"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        refusals: dict[FuncOp, PtoError] = {}
        pending = [each for each in op.walk() if isinstance(each, FuncOp) and _works_on_tensors(each)]
        once_used = set(_references(op))
        while roots := _unused(op, [function for function in pending if function not in refusals]):
            for function in roots:
                try:
                    _replace(function, was_called=function.sym_name.data in once_used)
                    pending.remove(function)
                except PtoError as error:
                    if is_marked_entry(function):
                        raise
                    refusals[function] = error
        if refusals and not any(each.dialect_name() in ("pto", "pto_tensor") for each in op.walk()):
            raise next(iter(refusals.values()))


def _replace(function: FuncOp, *, was_called: bool) -> None:
    if was_called and function.sym_visibility == StringAttr("private"):
        Rewriter.erase_op(function)  # its callers have taken a copy of its body
        return
    Rewriter.replace_op(function, convert_function(function))


def _works_on_tensors(function: FuncOp) -> bool:
    ops = list(function.body.walk())
    if not ops or any(op.dialect_name() == "linalg" for op in ops):
        return bool(ops)
    values = (value for op in ops if op.dialect_name() in ("arith", "math") for value in op.results)
    return any(isinstance(type, TensorType) for type in (*function.function_type.outputs, *(v.type for v in values)))


def _unused(module: ModuleOp, functions: list[FuncOp]) -> list[FuncOp]:
    used = set(_references(module)) if functions else set[str]()
    return [function for function in functions if function.sym_name.data not in used]


def _references(root: Operation) -> Iterator[str]:
    for op in root.walk():
        for attribute in (*op.properties.values(), *op.attributes.values()):
            if isinstance(attribute, SymbolRefAttr):
                yield [attribute.root_reference, *attribute.nested_references][-1].data

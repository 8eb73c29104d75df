"""To and from the modules of upstream MLIR's Python bindings, which ptoc never imports unless it is asked to."""

from contextlib import suppress
from importlib import import_module
from typing import Any, Final

from xdsl.dialects.builtin import ModuleOp

from ptoc.dialects.parsing import parse
from ptoc.dialects.printing import to_text
from ptoc.errors import PtoError

_NAME: Final = "<mlir.ir.Module>"
_GENERALISE: Final = "builtin.module(linalg-generalize-named-ops)"


def is_upstream_module(source: object) -> bool:
    """Projects ship the bindings under names of their own, so a module is known by what it can do."""
    return callable(getattr(getattr(source, "operation", None), "get_asm", None))


def from_upstream(module: Any) -> ModuleOp:
    """A verified copy of an `mlir.ir.Module`. Ops keep the positions that they have in a file on disk."""
    # The generic form changes least between versions of MLIR, and linalg.generic is the op that every version has.
    options = {"print_generic_op_form": True, "enable_debug_info": True, "use_local_scope": True}
    text = module.operation.get_asm(**options)
    if '"linalg.' in text:
        with suppress(ImportError, ValueError):  # bindings without the pass; the parser knows most named ops too
            package = _package_of(module)
            passes = import_module(f"{package}.passmanager").PassManager.parse(_GENERALISE, module.context)
            copy = import_module(f"{package}.ir").Module.parse(text, module.context)
            passes.run(copy.operation)
            text = copy.operation.get_asm(**options)
    return parse(text, _NAME)


def to_upstream(module: ModuleOp, context: Any = None) -> Any:
    """A module of loops as an `mlir.ir.Module`: in `context`, else in the current context or a new one."""
    package = "mlir" if context is None else _package_of(context)
    try:
        ir = import_module(f"{package}.ir")
    except ImportError:
        raise PtoError("this needs MLIR's Python bindings, such as conda-forge's mlir-python-bindings") from None
    if context is None:
        with suppress(ValueError):  # older bindings raise where newer ones give None
            context = ir.Context.current
    try:
        return ir.Module.parse(to_text(module, generic=True), context or ir.Context())
    except ir.MLIRError as error:
        raise PtoError(f"upstream MLIR refuses this module; only loops need no dialect of ptoc's:\n{error}") from None


def _package_of(instance: object) -> str:
    return type(instance).__module__.partition("._mlir_libs")[0]

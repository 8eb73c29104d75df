"""ptoc's dialects by name, each imported when a context first needs it."""

from collections.abc import Callable

from xdsl.context import Context
from xdsl.ir import Dialect


def _pto() -> Dialect:
    from ptoc.dialects.pto import PTO

    return PTO


def _pto_tensor() -> Dialect:
    from ptoc.dialects.pto_tensor import PtoTensor

    return PtoTensor


def _ascendc() -> Dialect:
    from ptoc.dialects.ascendc import AscendC

    return AscendC


DIALECTS: dict[str, Callable[[], Dialect]] = {"pto": _pto, "pto_tensor": _pto_tensor, "ascendc": _ascendc}


def register_dialects(context: Context) -> Context:
    """Adds to a host's context whichever it lacks of ptoc's dialects, and of xDSL's that ptoc's IR uses."""
    from xdsl.dialects import get_all_dialects

    known, present = get_all_dialects() | DIALECTS, set(context.registered_dialect_names)
    for name in ("builtin", "func", "arith", "math", "scf", "memref", "tensor", "linalg", *DIALECTS):
        if name not in present:
            context.register_dialect(name, known[name])
    return context

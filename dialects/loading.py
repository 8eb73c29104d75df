"""ptoc's dialects by name, each imported when a context first needs it."""

from collections.abc import Callable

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

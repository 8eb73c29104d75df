"""`platform.npuarch`, PyPTO's name for the generation of chips that a kernel is for."""

import sys
from contextlib import suppress
from importlib import import_module
from typing import Final

from ptoc.dialects.pto import Arch
from ptoc.driver import Target, choose_target
from ptoc.errors import PtoError
from ptoc.frontend.language.options import NPUARCH, SETTINGS
from ptoc.frontend.tracing.positions import error
from ptoc.frontend.tracing.trace import active_trace

_NAMES: Final = {Arch.A2: "DAV_2201", Arch.A3: "DAV_2201", Arch.A5: "DAV_3510"}


def npuarch_of(target: Target | None) -> str:
    """What a kernel for `target` reads. With no target, what the script around it does."""
    if SETTINGS.get(NPUARCH) is not None:
        return SETTINGS[NPUARCH]
    target = target or choose_target(None, "npu" if "torch_npu" in sys.modules else None, None, ())
    if target.arch is None and target.name == "npu":
        with suppress(PtoError):  # a call will report that there is no device
            return _NAMES[import_module("ptoc.runtime.npu").session().device().arch]
    return _NAMES[target.arch or Arch.A3]


class Platform:
    __slots__ = ()

    @property
    def npuarch(self) -> str:
        """Setting it changes what is read here, and not where kernels run."""
        if (trace := active_trace()) is None:
            return npuarch_of(None)
        trace.reads_npuarch = True
        return npuarch_of(trace.target)

    @npuarch.setter
    def npuarch(self, name: str) -> None:
        if not isinstance(name, str):  # pyright: ignore[reportUnnecessaryIsInstance]
            raise error(f"npuarch must be a name such as {_NAMES[Arch.A5]!r}, but got {name!r}")
        SETTINGS[NPUARCH] = name


platform: Final = Platform()

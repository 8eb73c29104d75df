"""Which target a call runs on, given PyPTO's run mode."""

from collections.abc import Iterable, Mapping
from typing import Any

from ptoc.driver import Target, choose_target
from ptoc.frontend.language.constants import RunMode
from ptoc.frontend.language.options import RUN_MODE, SETTINGS
from ptoc.frontend.tracing.positions import error
from ptoc.runtime.arguments import Array


def target_of(
    pinned: Target | None, declared: Target | None, runtime_options: Mapping[str, Any] | None, arrays: Iterable[Array]
) -> Target:
    mode = (runtime_options or {}).get("run_mode", SETTINGS[RUN_MODE])
    name = mode.upper() if isinstance(mode, str) else next((each.name for each in RunMode if each == mode), mode)
    if name is not None and name not in RunMode.__members__:
        raise error(f"run_mode must be RunMode.NPU or RunMode.SIM, but is {mode!r}")
    return choose_target(pinned, declared, name, arrays)

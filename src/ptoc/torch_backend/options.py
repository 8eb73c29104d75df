"""The `options` of `torch.compile`."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Final

from ptoc.driver import Target, choose_target
from ptoc.errors import PtoError

_KINDS: Final[dict[str, tuple[Any, str]]] = {
    "target": (str, "a string"),
    "arch": (str, "a string"),
    "fallback": (bool, "True or False"),
    "export": ((str, os.PathLike), "the path of a folder"),
}


@dataclass(frozen=True)
class Options:
    target: str | None = None
    arch: str | None = None
    fallback: bool = True
    export: Path | None = None

    @staticmethod
    def of(given: Mapping[str, Any]) -> "Options":
        values = {name: value for name, value in given.items() if value is not None}
        for name, value in values.items():
            if name not in _KINDS:
                raise PtoError(f"the ptoc back end has no option {name!r}; it has {', '.join(_KINDS)}")
            if not isinstance(value, _KINDS[name][0]):
                raise PtoError(f"the option '{name}' must be {_KINDS[name][1]}, but is {value!r}")
        if "export" in values:
            values["export"] = Path(values["export"]).expanduser().resolve()
        options = Options(**values)
        options.target_for("cpu")  # checks the names
        return options

    def target_for(self, device: str) -> Target:
        """The option, else PTOC_TARGET, else where the tensors live."""
        declared = Target.named(self.target or device, self.arch)
        return choose_target(declared if self.target else None, declared, None, ())

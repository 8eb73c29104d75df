"""PyPTO's switches for looking inside its own passes. Scripts may set them and read them back, and nothing happens."""

from enum import Enum
from typing import NamedTuple

from ptoc.frontend.language.options import SETTINGS
from ptoc.frontend.tracing.positions import error

__all__ = [
    "PassConfigKey", "PassConfigs", "get_pass_config", "get_pass_configs", "get_pass_default_config",
    "pass_verify_print", "pass_verify_save", "set_pass_config", "set_pass_default_config", "set_verify_golden_data",
]  # fmt: skip


class PassConfigKey(Enum):
    KEY_DUMP_GRAPH = "dump_graph"


class PassConfigs(NamedTuple):
    printGraph: bool = False
    dumpGraph: bool = False
    dumpPassTimeCost: bool = False
    preCheck: bool = False
    postCheck: bool = False
    disablePass: bool = False
    healthCheck: bool = False


def _setting(key: object, value: object, *scope: str) -> str:
    if not isinstance(key, PassConfigKey) or not isinstance(value, bool):
        raise error(f"a pass config needs a PassConfigKey and a bool, but got {key!r} and {value!r}")
    return ".".join(["pass_config", *scope, key.value])


def set_pass_default_config(key: PassConfigKey, value: bool) -> None:
    SETTINGS[_setting(key, value)] = value


def get_pass_default_config(key: PassConfigKey, default_value: bool) -> bool:
    return SETTINGS.get(_setting(key, default_value), default_value)


def set_pass_config(strategy: str, identifier: str, key: PassConfigKey, value: bool) -> None:
    SETTINGS[_setting(key, value, strategy, identifier)] = value


def get_pass_config(strategy: str, identifier: str, key: PassConfigKey, default_value: bool) -> bool:
    return SETTINGS.get(_setting(key, default_value, strategy, identifier), default_value)


def get_pass_configs(strategy: str, identifier: str) -> PassConfigs:
    key = PassConfigKey.KEY_DUMP_GRAPH
    return PassConfigs(dumpGraph=get_pass_config(strategy, identifier, key, get_pass_default_config(key, False)))


def pass_verify_print(*values: object, cond: object = 1) -> None:
    """Does nothing, as in PyPTO with verification off."""


def pass_verify_save(tensor: object, fname: str, cond: object = 1, **placeholders: object) -> None:
    """Does nothing, as in PyPTO with verification off."""


def set_verify_golden_data(in_out_tensors: object = None, goldens: object = None) -> None:
    """Does nothing, as in PyPTO with verification off."""

"""PyPTO's tuning options. They are remembered and given back, but only `run_mode` changes anything."""

from collections.abc import Callable, Generator, Mapping
from contextlib import contextmanager
from typing import Any

from ptoc.frontend.tracing.positions import error

__all__ = [
    "get_codegen_options", "get_cube_tile_shapes", "get_debug_options", "get_global_config", "get_host_options",
    "get_pass_options", "get_runtime_options", "get_vec_tile_shapes", "get_verify_options", "options", "reset_options",
    "set_codegen_options", "set_cube_tile_shapes", "set_debug_options", "set_global_config", "set_host_options",
    "set_matrix_size", "set_options", "set_pass_options", "set_print_options", "set_runtime_options",
    "set_semantic_label", "set_vec_tile_shapes", "set_verify_options",
]  # fmt: skip

RUN_MODE = "runtime_options.run_mode"
NPUARCH = "platform.npuarch"

SETTINGS: dict[str, Any] = {RUN_MODE: None}
"""Each option by its full name. The run mode is always there, since each call of a kernel looks it up."""


def set_options(**groups: Any) -> None:
    """Sets options, as in `set_options(pass_options={...}, vec_tile_shapes=[32, 32])`."""
    for group, value in groups.items():
        if isinstance(value, Mapping):
            SETTINGS.update({f"{group}.{name}": setting for name, setting in value.items()})  # type: ignore
        elif value is not None:
            SETTINGS[group] = value


@contextmanager
def options(name: str = "", **groups: Any) -> Generator[None]:
    """Sets options for a `with` block, or for each call of a decorated function."""
    outer = dict(SETTINGS)
    set_options(**groups)
    try:
        yield
    finally:
        for key in SETTINGS.keys() - outer.keys():
            SETTINGS.pop(key, None)
        SETTINGS.update(outer)


def reset_options() -> None:
    SETTINGS.clear()
    SETTINGS[RUN_MODE] = None


def _group(group: str) -> tuple[Callable[..., None], Callable[[], dict[str, Any]]]:
    def setter(**values: Any) -> None:
        set_options(**{group: values})

    def getter() -> dict[str, Any]:
        given = {key: value for key, value in SETTINGS.items() if value is not None}
        return {key.partition(".")[2]: value for key, value in given.items() if key.startswith(f"{group}.")}

    return setter, getter


set_codegen_options, get_codegen_options = _group("codegen_options")
set_debug_options, get_debug_options = _group("debug_options")
set_host_options, get_host_options = _group("host_options")
set_operation_options, get_operation_options = _group("operation_options")
set_pass_options, get_pass_options = _group("pass_options")
set_runtime_options, get_runtime_options = _group("runtime_options")
set_verify_options, get_verify_options = _group("verify_options")
set_print_options, _ = _group("print_options")


def set_vec_tile_shapes(*shapes: object) -> None:
    """A hint that the compiler does not need: it chooses tile sizes itself."""
    set_options(vec_tile_shapes=shapes)


def get_vec_tile_shapes() -> list[Any]:
    return list(SETTINGS.get("vec_tile_shapes", ()))


def set_cube_tile_shapes(
    m: object, k: object, n: object, enable_split_k: bool = False, *flags: object, **named_flags: object
) -> None:
    set_options(cube_tile_shapes=(m, k, n, enable_split_k))


def get_cube_tile_shapes() -> tuple[Any, ...]:
    return tuple(SETTINGS.get("cube_tile_shapes", ()))


def set_global_config(key: str, value: object) -> None:
    SETTINGS[f"global.{key}"] = value


def get_global_config(key: str) -> Any:
    if f"global.{key}" not in SETTINGS:
        raise error(f"the global config '{key}' has not been set, and ptoc has none of its own")
    return SETTINGS[f"global.{key}"]


def set_matrix_size(size: object) -> None:
    set_options(matrix_size=size)


def set_semantic_label(label: str) -> None:
    set_options(semantic_label=label)


def is_getter(function: object) -> bool:
    """Whether a kernel that calls `function` depends on the options."""
    is_ours = getattr(function, "__module__", None) in (__name__, f"{__package__}.debugging")
    return is_ours and getattr(function, "__name__", "").startswith("get")

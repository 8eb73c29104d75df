"""Finds the ops that a module defines, so that no list of them is kept by hand."""

from types import ModuleType
from typing import TypeVar

from xdsl.ir import Operation

OpT = TypeVar("OpT", bound=Operation)


def ops_in(*modules: ModuleType, kind: type[OpT]) -> list[type[OpT]]:
    """Of several classes with one name, the first stands for all, unless it is the cube form of another."""
    found = [
        value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, type)
        and issubclass(value, kind)
        and "name" in vars(value)
        and value.__module__ == module.__name__
    ]
    cube_forms = {getattr(op, "CUBE_FORM", None) for op in found}
    by_name: dict[str, type[OpT]] = {}
    return [op for op in found if op not in cube_forms and by_name.setdefault(op.name, op) is op]

"""What a function's bytecode says about its names. Unlike source text, bytecode is always at hand."""

import dis
import sys
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType
from typing import NamedTuple

from ptoc.frontend.tracing.positions import Identity

_LIBRARIES = frozenset({"ptoc", "numpy", "torch", "torch_npu", "ml_dtypes", "xdsl", "llvmlite"})
_VARIABLES = frozenset({*dis.haslocal, *dis.hasfree})


def is_library(module: object) -> bool:
    """Whether the module of this name is one that a kernel's author does not edit."""
    package = str(module).partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in _LIBRARIES
    # A user's own `code.py` or `queue.py` hides the standard one.
    file = getattr(sys.modules.get(package), "__file__", None)
    return file is None or file.startswith((sys.base_prefix, sys.base_exec_prefix, dis.__file__.removesuffix("dis.py")))


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    """`code`, and that of each function and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


class Reference(NamedTuple):
    """A read of `name.attribute.attribute…`, where the name is a "global", a "free" variable or an "import"."""

    kind: str
    name: str
    attributes: tuple[str, ...]


@lru_cache(maxsize=1024)
def references(code: CodeType) -> tuple[Reference, ...]:
    """What `code` reads from outside itself."""
    found: list[Reference] = []
    for part in nested_codes(code):
        is_open = False
        for instruction in dis.get_instructions(part):
            action, name = instruction.opname, instruction.argval
            if action in ("LOAD_ATTR", "LOAD_METHOD") and is_open:
                found[-1] = found[-1]._replace(attributes=(*found[-1].attributes, name))
            elif action != "EXTENDED_ARG":
                is_free = action.endswith("DEREF") and action.startswith("LOAD") and name in code.co_freevars
                kind = "global" if action in ("LOAD_GLOBAL", "LOAD_NAME") else "free" if is_free else None
                if is_open := kind is not None:
                    found.append(Reference(kind, name, ()))
                elif action == "IMPORT_NAME":
                    found.append(Reference("import", name, ()))
    return tuple(dict.fromkeys(found))


class Use(NamedTuple):
    """A read of a local variable, or an assignment to it."""

    name: str
    is_read: bool
    instruction: dis.Instruction


def uses(instructions: Iterable[dis.Instruction]) -> Iterator[Use]:
    for instruction in instructions:
        if instruction.opcode in _VARIABLES and "AND_CLEAR" not in instruction.opname:
            # From Python 3.13, one instruction such as STORE_FAST_LOAD_FAST may name two variables.
            names = [instruction.argval] if isinstance(instruction.argval, str) else instruction.argval
            actions = [word for word in instruction.opname.split("_") if word in ("LOAD", "STORE")]
            yield from (Use(name, action == "LOAD", instruction) for name, action in zip(names, actions, strict=False))


def carried_names(code: CodeType, offset: int) -> set[str]:
    """The variables that the body of the `for` at `offset` reads first and assigns later."""
    rest = [instruction for instruction in _instructions(Identity(code)) if instruction.offset >= offset]
    if not rest or rest[0].opname != "FOR_ITER":
        return set()
    body = list(uses(instruction for instruction in rest if instruction.offset < rest[0].argval))
    is_read_first = {use.name: use.is_read for use in reversed(body)}
    return {use.name for use in body if not use.is_read and is_read_first[use.name]}


def assigned_name(code: CodeType, offset: int) -> str | None:
    """The variable that takes the result of the instruction at `offset`, if one does."""
    instructions = _instructions(Identity(code))
    following = bisect_right(instructions, offset, key=lambda instruction: instruction.offset)
    use = next(uses(instructions[following : following + 1]), None)
    return None if use is None or use.is_read else use.name


@lru_cache(maxsize=64)
def _instructions(code: Identity) -> list[dis.Instruction]:
    return list(dis.get_instructions(code.value))

"""What a function's bytecode says about its names. Unlike source text, bytecode is always at hand."""

import dis
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType, FrameType
from typing import NamedTuple


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    """`code`, and that of each function and comprehension inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_codes(constant)


class Reference(NamedTuple):
    """A use of `name.attribute.attribute…`, where the name is a "global", a "free" variable or an "import"."""

    kind: str
    name: str
    attributes: tuple[str, ...]


@lru_cache(maxsize=1024)
def references(code: CodeType) -> tuple[Reference, ...]:
    """What `code` reads or assigns outside itself."""
    found: list[Reference] = []
    for part in nested_codes(code):
        is_open = False
        for instruction in dis.get_instructions(part):
            action, name = instruction.opname, instruction.argval
            if action in ("LOAD_ATTR", "LOAD_METHOD") and is_open:
                found[-1] = found[-1]._replace(attributes=(*found[-1].attributes, name))
            elif action != "EXTENDED_ARG":
                is_free = action.endswith("DEREF") and name in code.co_freevars
                kind = "global" if action.endswith("_GLOBAL") or action == "LOAD_NAME" else "free" if is_free else None
                if is_open := kind is not None:
                    found.append(Reference(kind, name, ()))
                elif action == "IMPORT_NAME":
                    found.append(Reference("import", name, ()))
    return tuple(dict.fromkeys(found))


@lru_cache(maxsize=1024)
def attribute_names(code: CodeType) -> frozenset[str]:
    """Every name that `code` could read an attribute by, and some more."""
    return frozenset(name for part in nested_codes(code) for name in part.co_names)


def is_starting_for_statement(frame: FrameType) -> bool:
    """Whether the iterator that `frame` is asking for goes straight to a `for` statement."""
    rest = (x for x in dis.get_instructions(frame.f_code) if x.offset >= frame.f_lasti and x.opname != "EXTENDED_ARG")
    return [next(rest).opname, next(rest).opname] == ["GET_ITER", "FOR_ITER"]


def is_printing(frame: FrameType) -> bool:
    """Whether the line that `frame` is at calls `print` or raises an exception."""
    line = (x for x in dis.get_instructions(frame.f_code) if x.positions and x.positions.lineno == frame.f_lineno)
    return any(x.opname == "RAISE_VARARGS" or (x.opname == "LOAD_GLOBAL" and x.argval == "print") for x in line)


class Use(NamedTuple):
    """A read of a local variable, or an assignment to it."""

    name: str
    is_read: bool
    instruction: dis.Instruction


def uses(instructions: Iterable[dis.Instruction]) -> Iterator[Use]:
    for instruction in instructions:
        if instruction.opcode in (*dis.haslocal, *dis.hasfree) and "AND_CLEAR" not in instruction.opname:
            # From Python 3.13, one instruction such as STORE_FAST_LOAD_FAST may name two variables.
            names = [instruction.argval] if isinstance(instruction.argval, str) else instruction.argval
            actions = [word for word in instruction.opname.split("_") if word in ("LOAD", "STORE")]
            yield from (Use(name, action == "LOAD", instruction) for name, action in zip(names, actions, strict=False))

"""What a function's bytecode says about its names. Unlike source text, bytecode is always at hand."""

import dis
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import takewhile
from types import CodeType, FrameType
from typing import Any, NamedTuple, cast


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
def references(code: CodeType, offsets: frozenset[int] | None = None) -> tuple[Reference, ...]:
    """What `code` reads or assigns outside itself, or what its instructions at these `offsets` do."""
    found: list[Reference] = []
    own = [each for each in dis.get_instructions(code) if offsets is None or each.offset in offsets]
    inner = (part for each in own if isinstance(each.argval, CodeType) for part in nested_codes(each.argval))
    for instructions in (own, *map(dis.get_instructions, inner)):
        is_open = False
        for instruction in instructions:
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


class ForStatement(NamedTuple):
    variable: str | None
    """The first that it assigns."""
    names: frozenset[str]
    """The globals and the attributes that its body names."""


def next_for_statement(frame: FrameType) -> ForStatement:
    """The one that `frame` is about to begin."""
    rest = (each for each in _instructions(frame.f_code) if each.offset >= frame.f_lasti)
    end = next((each.argval for each in rest if each.opname == "FOR_ITER"), 0)
    body = list(takewhile(lambda each: each.offset < end, rest))
    stores = (each.argval for each in body[:4] if each.opname.startswith("STORE_"))
    variable = next((name if isinstance(name, str) else name[0] for name in stores), None)
    return ForStatement(variable, frozenset(each.argval for each in body if each.opcode in dis.hasname))


@lru_cache(maxsize=64)
def _instructions(code: CodeType) -> tuple[dis.Instruction, ...]:
    return tuple(dis.get_instructions(code))


def with_block(frame: FrameType) -> frozenset[int] | None:
    """The offsets of the instructions of the `with` block that `frame` is entering: those that its handler covers."""
    entries: list[Any] = cast(Any, dis.Bytecode(frame.f_code)).exception_entries
    handlers = {offset: entry.target for entry in entries for offset in range(entry.start, entry.end, 2)}

    def chain(offset: int) -> Iterator[int]:
        while offset in handlers:
            yield (offset := handlers[offset])

    first = next(each.offset for each in _instructions(frame.f_code) if each.offset > frame.f_lasti)
    return frozenset(at for at in handlers if handlers[first] in chain(at)) if first in handlers else None


def variables_in(code: CodeType, offsets: frozenset[int] | None) -> list[str]:
    """The names of the variables that `code` uses, or that its instructions at these `offsets` do."""
    found: list[str] = []
    for each in _instructions(code):
        is_variable = each.opcode in (*dis.haslocal, *dis.hasfree) or each.opname in ("LOAD_NAME", "STORE_NAME")
        if is_variable and (offsets is None or each.offset in offsets):
            found += [each.argval] if isinstance(each.argval, str) else each.argval
    return [name for name in dict.fromkeys(found) if name.isidentifier()]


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

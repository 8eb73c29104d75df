"""Finds the syntax tree of a function, and compiles one in its place."""

import __future__

import ast
import copy
import dis
import inspect
import linecache
from collections.abc import Iterable, Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import cast

from ptoc.frontend.bytecode import attribute_names, nested_codes

Definition = ast.FunctionDef | ast.Lambda

_JUMPS = frozenset({*dis.hasjrel, *dis.hasjabs})
_LAYOUT = frozenset({"EXTENDED_ARG", "NOP", "NOT_TAKEN", "RETURN_VALUE"})
"""Instructions that come and go with the length of the code around them."""


def read_source(function: FunctionType) -> None:
    """Takes the current text of the file that defined `function`, and keeps it through later edits."""
    linecache.checkcache(function.__code__.co_filename)
    linecache.getlines(function.__code__.co_filename, function.__globals__)


def definition_of(function: FunctionType) -> Definition | None:
    """A new copy of its tree. None if Python did not keep the text, or if the text has been edited since."""
    if (found := _matching_definition(function)) is not None:
        return found
    read_source(function)  # its module may have been reloaded
    return _matching_definition(function)


def _matching_definition(function: FunctionType) -> Definition | None:
    code = function.__code__
    definitions, imported = _parsed("".join(linecache.getlines(code.co_filename, function.__globals__)))
    for candidate in definitions.get(code.co_firstlineno, ()):
        # Test runners rewrite assertions as they import a file.
        has_other_asserts = any(name.startswith("@") for name in attribute_names(code))
        asserts = [node for node in ast.walk(candidate) if isinstance(node, ast.Assert) and has_other_asserts]
        ignored = {None, *(line for node in asserts for line in range(node.lineno, (node.end_lineno or 0) + 1))}
        # How a method is called depends on whether the file imports its object, and a notebook compiles by statement.
        loaded = set(_traits(code, ignored))
        if any(set(_traits(compiled(candidate, code, names), ignored)) == loaded for names in (imported, ())):
            return copy.deepcopy(candidate)
    return None


def compiled(definition: Definition, like: CodeType, imported: Iterable[str] = ()) -> CodeType:
    """The code of `definition`, with the name and the free variables of `like`, in a file that has `imported` names."""
    imports = "".join(f"\nimport {name}" for name in attribute_names(like).union(like.co_freevars) & {*imported})
    outer = ast.parse(f"def outer({', '.join(like.co_freevars)}): pass{imports}")
    inner = copy.copy(definition)
    inner.args = copy.copy(inner.args)
    inner.args.defaults, inner.args.kw_defaults = [], [None] * len(inner.args.kwonlyargs)
    if isinstance(inner, ast.FunctionDef):
        inner.name, inner.decorator_list = "<inner>", []
    wrapper = outer.body[0]
    assert isinstance(wrapper, ast.FunctionDef)
    wrapper.body = [inner if isinstance(inner, ast.FunctionDef) else ast.Expr(inner)]
    flags = like.co_flags & __future__.annotations.compiler_flag
    module = compile(ast.fix_missing_locations(outer), like.co_filename, "exec", flags, dont_inherit=True)
    code = next(code for code in nested_codes(module) if code.co_name in ("<inner>", "<lambda>"))
    return code.replace(co_name=like.co_name, co_qualname=like.co_qualname)


@lru_cache(maxsize=16)
def _parsed(text: str) -> tuple[dict[int, list[Definition]], set[str]]:
    """The functions of a file by their first line, and the names that it imports outside them."""
    found: dict[int, list[Definition]] = {}
    imported: set[str] = set()
    try:
        pending: list[tuple[ast.AST, bool]] = [(ast.parse(text), True)]
    except (SyntaxError, ValueError):
        return found, imported
    while pending:
        node, is_global = pending.pop()
        if isinstance(node, Definition):
            decorators = node.decorator_list if isinstance(node, ast.FunctionDef) else []
            found.setdefault(min(part.lineno for part in (node, *decorators)), []).append(node)
        elif isinstance(node, ast.alias) and is_global:
            imported.add(node.asname or node.name.partition(".")[0])
        is_global = is_global and not isinstance(node, Definition | ast.AsyncFunctionDef | ast.ClassDef)
        pending += ((child, is_global) for child in ast.iter_child_nodes(node))
    return found, imported


def _traits(code: CodeType, ignored_lines: set[int | None], depth: int = 0) -> Iterator[object]:
    """Each instruction of `code`, with its operand and its place in the source."""
    yield depth, code.co_flags & inspect.CO_GENERATOR, code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    for instruction in dis.get_instructions(code):
        name, value, position = instruction.opname, instruction.argval, instruction.positions or dis.Positions()
        is_layout = name in _LAYOUT or name.startswith("JUMP_") or (value is None and name.endswith("_CONST"))
        is_prologue = name == "RESUME" or (position.col_offset, position.end_col_offset) in ((None, None), (0, 0))
        if position.lineno in ignored_lines or is_layout or (is_prologue and not isinstance(value, str | CodeType)):
            continue
        if isinstance(value, CodeType):
            yield from _traits(value, ignored_lines, depth + 1)
        elif instruction.opcode in _JUMPS:
            yield depth, position, name.replace("FORWARD", "").replace("BACKWARD", "")
        else:
            value = code.co_consts[instruction.arg or 0] if name == "KW_NAMES" else cast(object, value)
            if isinstance(value, str):  # a class's qualified name starts with those of the functions around it
                value = value.rpartition(".<locals>.")[2]
            # There are several instructions for a variable, depending on what the compiler can prove about it.
            action = name.partition("_FAST")[0]
            yield depth, position, action, cast(object, value) if isinstance(value, frozenset) else repr(value)

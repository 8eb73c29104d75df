"""Finds the syntax tree of a function, and compiles one in its place."""

import __future__

import ast
import copy
import dis
import linecache
from collections.abc import Iterator
from functools import lru_cache
from types import CodeType, FunctionType
from typing import cast

from ptoc.frontend.bytecode import nested_codes

Definition = ast.FunctionDef | ast.Lambda

_TELLING = frozenset(
    {*dis.hasconst, *dis.hasname, *dis.haslocal, *dis.hasfree, *dis.hascompare, dis.opmap["BINARY_OP"]}
)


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
    text = "".join(linecache.getlines(code.co_filename, function.__globals__))
    for candidate in _definitions(text).get(code.co_firstlineno, ()):
        # Test runners rewrite assertions as they import a file.
        asserts = [node for node in ast.walk(candidate) if isinstance(node, ast.Assert)]
        ignored = {None, *(line for node in asserts for line in range(node.lineno, (node.end_lineno or 0) + 1))}
        if set(_traits(compiled(candidate, code), ignored)) == set(_traits(code, ignored)):
            return copy.deepcopy(candidate)
    return None


def compiled(definition: Definition, like: CodeType) -> CodeType:
    """The code of `definition`, with the name and the free variables of `like`."""
    outer = ast.parse(f"def outer({', '.join(like.co_freevars)}): pass")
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
def _definitions(text: str) -> dict[int, list[Definition]]:
    """The functions of a file, by their first line."""
    found: dict[int, list[Definition]] = {}
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        return found
    for node in ast.walk(tree):
        if isinstance(node, Definition):
            decorators = node.decorator_list if isinstance(node, ast.FunctionDef) else []
            found.setdefault(min(part.lineno for part in (node, *decorators)), []).append(node)
    return found


def _traits(code: CodeType, ignored_lines: set[int | None], depth: int = 0) -> Iterator[object]:
    """The names, constants and operators of `code` with where they end: what its source decides, in any context."""
    yield depth, code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
    for instruction in dis.get_instructions(code):
        position, value = instruction.positions or dis.Positions(), instruction.argval
        if instruction.opcode not in _TELLING or position.lineno in ignored_lines or value is None:
            continue
        if isinstance(value, CodeType):
            yield from _traits(value, ignored_lines, depth + 1)
            continue
        if instruction.opname == "KW_NAMES":
            value = code.co_consts[instruction.arg or 0]
        # Where a method call starts, and where its keywords are, depends on whether the file imports the object.
        end = None if isinstance(value, tuple) else (position.end_lineno, position.end_col_offset)
        yield depth, end, cast(object, value) if isinstance(value, frozenset) else repr(cast(object, value))

"""Reads IR text into a verified module whose ops know their source positions."""

import difflib
import io
import json
import os
import re
from bisect import bisect_right
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import BinaryIO, cast

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.dialects.builtin import FileLineColLoc, LocationAttr, ModuleOp, TensorType, UnknownLoc
from xdsl.ir import Operation, TypeAttribute
from xdsl.parser import ParserState, UnresolvedOperand
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.lexer import Input
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind, StringLiteral

from ptoc.dialects import unread
from ptoc.dialects.extras import extra_op
from ptoc.dialects.limits import (
    MAX_ALIAS_GROWTH,
    MAX_NESTING,
    MAX_TEXT_BYTES,
    reporting_stack_overflow,
)
from ptoc.dialects.loading import DIALECTS
from ptoc.dialects.locations import to_attribute
from ptoc.dialects.mlir_attributes import AttributeParser
from ptoc.dialects.mlir_syntax import MlirParser
from ptoc.dialects.verification import verify
from ptoc.errors import Location, PtoError, showing_source

__all__ = ["decode", "new_context", "parse", "read", "read_text", "verify"]

_TOO_LONG = f"the input is longer than the limit of {MAX_TEXT_BYTES >> 20} MiB"
_TOO_DEEP = f"the input is nested deeper than the limit of {MAX_NESTING}"
_OP_STARTS = (MLIRTokenKind.PERCENT_IDENT, MLIRTokenKind.BARE_IDENT, MLIRTokenKind.STRING_LIT)
_PLAIN_TYPE = re.compile(r"!pto\.\w+<[^<>/!\"]*>")
_FIRST_OPERAND = re.compile(r'(?:\(|"?\w+"?\s*,)?\s*%([\w$.-]+)(?:#(\d{1,9}))?')
_OUTSIDE_THE_SUBSET = re.compile(
    r"pto\.(v\w+|p(and|or|xor|not|set|ge|lt|sel|pack|unpack|ld|st|intlv|dintlv)\w*|comm\.\w+|sync\.\w+"
    r"|t(matmul\.mx|gemv\.mx|gatherb|partarg|concatidx|quant|dequant|print|push|pop|free|alloc"
    r"|assign|sync|histogram|random|prefetch|img2col|get_|mov[._]|store[._]|extract[._])\w*(\.\w+)*"
    r"|m(ad|te_)\w*|(copy|set_loop|get_buf|rls_buf|cast|mem_bar|declare|reserve|ai[cv]_)\w*)"
)


def new_context() -> Context:
    """A context with ptoc's dialects and all of xDSL's, each loaded when it is first used."""
    context = Context()
    for name, load in (get_all_dialects() | DIALECTS).items():
        context.register_dialect(name, load)
    return context


def read(path: Path | str, context: Context | None = None) -> ModuleOp:
    """The verified module in a file."""
    return parse(read_text(path), str(path), context)


def read_text(path: Path | str) -> str:
    try:
        with open(path, "rb") as stream:
            return decode(stream, str(path))
    except OSError as error:
        raise PtoError(f"cannot read '{path}': {error.strerror}") from None


def decode(stream: BinaryIO, name: str) -> str:
    """Text in UTF-8, or in UTF-16 or UTF-32 with a byte-order mark.

    Only comments and strings can hold more than ASCII, so bytes of any other encoding are replaced, not refused.
    """
    data = stream.read(MAX_TEXT_BYTES + 1)
    if len(data) > MAX_TEXT_BYTES:
        raise PtoError(_TOO_LONG, Location(name, 1, 1))
    return io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), errors="replace").read()


def parse(
    text: str,
    name: str = "<input>",
    context: Context | None = None,
    *,
    verified: bool = True,
    implicit_module: bool = True,
) -> ModuleOp:
    """The module that `text` spells. Errors call the text `name`."""
    if len(text) > MAX_TEXT_BYTES:
        raise PtoError(_TOO_LONG, Location(name, 1, 1))
    text = text.removeprefix("\ufeff")
    with showing_source(name, text), reporting_stack_overflow():
        module = _LocatingParser(context or new_context(), text, name).parse_all(implicit_module)
        if verified:
            verify(module)
        return module


class _Lexer(MLIRLexer):
    """xDSL's own patterns backtrack: on a string that is never closed, for ever."""

    _unescaped_characters_regex = re.compile(r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"')
    _whitespace_regex = re.compile(r"(?://[^\n]*+|\s++)*+", re.ASCII)

    def _lex_string_literal(self, start_pos: int) -> MLIRToken:
        """xDSL prints text that is not ASCII as escapes, and would read those back as bytes."""
        token = super()._lex_string_literal(start_pos)
        if token.kind is MLIRTokenKind.BYTES_LIT:
            with suppress(UnicodeDecodeError):
                cast(StringLiteral, token.span).bytes_contents.decode()
                return MLIRToken(MLIRTokenKind.STRING_LIT, token.span)
        return token

    def _lex_bare_identifier(self, start_pos: int) -> MLIRToken:
        token = super()._lex_bare_identifier(start_pos)
        if self.pos - start_pos > 8 and re.fullmatch(r"[su]?i\d{8,}", token.text):  # xDSL would work out its range
            raise ParseError(token.span, "this integer type is wider than the limit of 9999999 bits")
        return token


class _LocatingParser(MlirParser, AttributeParser):
    """xDSL's parser, with positions on ops, limits, and errors that are ptoc's."""

    def __init__(self, context: Context, text: str, name: str) -> None:
        self._text, self._name = text, name
        self._line_starts = [0, *(match.end() for match in re.finditer("\n", text))]
        self._types: dict[str, TypeAttribute] = {}
        self._first_uses: dict[str, int] = {}
        self._most_depth = MAX_NESTING
        self._op_starts = [-1]
        self._module_starts = {-1}
        self._unread_growth = 0
        self._alias_lengths: dict[str, int] = {}
        self._names_a_file = cache(os.path.isfile)
        super().__init__(context, "", name)
        try:
            self._parser_state = ParserState(_Lexer(Input(text, name)))
        except ParseError as error:
            raise PtoError(_plain(error.msg), self._position(error.span.start)) from None

    def parse_all(self, implicit_module: bool) -> ModuleOp:
        module = self._parse_or_explain(implicit_module) if self.pos < len(self._text) else ModuleOp([])
        if isinstance(module.location, UnknownLoc):
            module.location = to_attribute(self._position(0))
        unread.check_something_is_read(module)
        return module

    def _parse_or_explain(self, implicit_module: bool) -> ModuleOp:
        try:
            return self.parse_module(implicit_module)
        except Exception as error:  # xDSL's constructors refuse bad values with exceptions of many kinds
            raise self._explained(error) from None

    def _explained(self, error: Exception) -> PtoError:
        match error:
            case PtoError():
                return error
            case ParseError() if error.msg.startswith("values used but not defined"):
                name = next(iter(self.forward_ssa_references))
                return PtoError(f"%{name} is not defined here", self._position(self._first_uses[name]))
            case ParseError():
                return PtoError(self.naming_op(_plain(error.msg)), self._position(error.span.start))
            case RecursionError():
                return PtoError(_TOO_DEEP, self._position(self.pos))
            case _:
                reason = str(error) if isinstance(error, DiagnosticException) else f"malformed op or type ({error})"
                return PtoError(self.naming_op(_plain(reason)), self._position(self._op_starts[-1]))

    def parse_optional_operation(self) -> Operation | None:
        # Each level of nesting passes through here, and one more override on the way would overflow Python's stack.
        if self._current_token.kind not in _OP_STARTS:
            return None
        if len(self._op_starts) - 1 > self._most_depth:
            raise PtoError(_TOO_DEEP, self._position(self._op_starts[-1]))
        self._op = None
        is_in_module = self._op_starts[-1] in self._module_starts and not self._current_token.text.startswith("%")
        self._op_starts.append(self.pos)
        if is_in_module:
            op = self._parse_or_leave_unread()
        else:
            self.end(op := self.parse_operation())
        start = self._op_starts.pop()
        # A stated position is worth more than the text's own only if the user can look at it.
        if not (isinstance(op.location, FileLineColLoc) and self._names_a_file(op.location.filename.data)):
            op.location = to_attribute(self._position(start))
        return op

    def _parse_or_leave_unread(self) -> Operation:
        start, depth, dialects = self.pos, len(self._op_starts), len(self._parser_state.dialect_stack)
        scope = self.ssa_values.copy(), self.forward_ssa_references.copy(), self.blocks, self.forward_block_references
        try:
            self.end(op := self.parse_operation())
            reason = None if start in self._module_starts else unread.foreign_fault(op, self._text[start : self.pos])
            if reason is None:
                return op
        except (PtoError, RecursionError):
            raise
        except Exception as error:
            reason = self._explained(error)
        end = unread.end_of_op(self._text, start)
        if start in self._module_starts or not unread.is_the_hosts(self._text[start:end], reason):
            raise reason from None
        del self._op_starts[depth:], self._parser_state.dialect_stack[dialects:]
        self.ssa_values, self.forward_ssa_references, self.blocks, self.forward_block_references = scope
        self._resume_from(end)
        text = unread.standing_alone(self._text[start:end], self._spelling, self.resources)
        return unread.op_of(
            text, reason, lambda header: _LocatingParser(self.ctx, header, self._name).parse_operation()
        )

    def _spelling(self, alias: str) -> str:
        self._unread_growth += self._alias_lengths.get(alias, 0)
        if self._unread_growth > MAX_TEXT_BYTES:
            raise PtoError(f"with its aliases expanded, {_TOO_LONG}", self._position(self._op_starts[-1]))
        value = self.attribute_aliases.get(alias)  # only that of a location may come later
        return "unknown" if value is None or isinstance(value, LocationAttr) else str(value)

    def begin(self, op: type[Operation]) -> type[Operation]:
        if len(self._op_starts) == 2:  # a module and its function do not count
            self._most_depth = MAX_NESTING + (2 if op is ModuleOp else 1)
        if op is ModuleOp:
            self._module_starts.add(self._op_starts[-1])
        return super().begin(op)

    def parse_optional_unresolved_operand(self) -> UnresolvedOperand | None:
        operand = super().parse_optional_unresolved_operand()
        if operand is not None and operand.operand_name not in self.forward_ssa_references:
            self._first_uses[operand.operand_name] = operand.span.start
        return operand

    def parse_optional_type(self) -> TypeAttribute | None:
        # Generated files spell out the same long tile type on every operand.
        if (match := _PLAIN_TYPE.match(self._text, self.pos)) is None:
            return super().parse_optional_type()
        if (known := self._types.get(match[0])) is not None:
            self._resume_from(match.end())
            return known
        if (parsed := super().parse_optional_type()) is not None:
            self._types[match[0]] = parsed
        return parsed

    def _parse_alias_def(self) -> None:
        start = self.pos
        super()._parse_alias_def()
        name, *used = re.findall(r"[!#][\w$.-]+", self._text[start : self.pos])
        if (growth := sum(self._alias_lengths.get(each, 0) for each in used)) > MAX_ALIAS_GROWTH:
            self.raise_error(f"the aliases in {name} expand past the limit of {MAX_ALIAS_GROWTH >> 20} MiB", start)
        self._alias_lengths[name] = self.pos - start + growth

    def _get_op_by_name(self, name: str) -> type[Operation]:
        found = extra_op(name) or self.ctx.get_optional_op(name, dialect_stack=self._parser_state.dialect_stack)
        if name.startswith("arith."):
            found = found or import_module("ptoc.dialects.arith_extras").ON_SCALARS.get(name)
            if self._has_tensor_operand():
                found = import_module("ptoc.dialects.arith_extras").ON_TENSORS.get(name, found)
        if found is not None:
            return self.begin(found)
        start = self._text.rfind(name, 0, self.pos)
        if _OUTSIDE_THE_SUBSET.fullmatch(name):
            self.raise_error(f"unsupported op '{name}': ptoc implements PTO's tile ops", max(start, 0))
        known = [op.name for op in (*self.ctx.loaded_ops, *DIALECTS["pto"]().operations)]
        for near in difflib.get_close_matches(name, known, 1, cutoff=0.8) if name.startswith("pto") else ():
            self.raise_error(f"unknown op '{name}'; did you mean '{near}'?", max(start, 0))
        self.raise_error(f"unknown or unsupported op '{name}'", max(start, 0))

    def _has_tensor_operand(self) -> bool:
        """Whether the first operand of the op whose name has just been read is a tensor."""
        if (match := _FIRST_OPERAND.match(self._text, self.pos)) is None:
            return False
        values, position = self.ssa_values.get(match[1], ()), int(match[2] or 0)
        return position < len(values) and isinstance(values[position].type, TensorType)

    def _position(self, offset: int) -> Location:
        line = bisect_right(self._line_starts, offset := max(offset, 0))
        return Location(self._name, line, offset - self._line_starts[line - 1] + 1)


def _plain(message: str) -> str:
    """One of xDSL's messages, in the style of ours."""
    if message == "Could not parse entire input!":
        return "expected an op"
    if message == "End of file reached before closing string literal.":
        return "this string has no closing quote on its line, or has an unknown escape"
    if unknown := re.fullmatch(r"Operation (\S+) does not have a custom format\.", message):
        return f"unknown or unsupported op '{unknown[1]}'"
    if unknown := re.fullmatch(r"'(.+)' is not registered", message):
        return f"unknown or unsupported type or attribute '{unknown[1]}'"
    return message[:1].lower() + message[1:] if message[1:2].islower() else message

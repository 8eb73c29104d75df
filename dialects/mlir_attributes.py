"""Constants, locations and other dialects' attributes, as MLIR writes them and xDSL does not read them."""

import math
import re
from functools import cached_property
from typing import Any, Final

from xdsl.context import Context
from xdsl.dialects.builtin import (
    AnyFloat,
    BytesAttr,
    DenseIntOrFPElementsAttr,
    FileLineColLoc,
    IntAttr,
    LocationAttr,
    StringAttr,
    TensorType,
    UnknownLoc,
    i1,
)
from xdsl.ir.affine import AffineBinaryOpExpr, AffineBinaryOpKind, AffineExpr, AffineMap
from xdsl.parser import AffineParser, AttrParser, Parser
from xdsl.utils.exceptions import ParseError
from xdsl.utils.mlir_lexer import MLIRToken

from ptoc.dialects.loading import DIALECTS

_MOST_SPELT_OUT = 1024
"""A splat of more elements keeps only one, as in MLIR. xDSL would list them all to read it, and again to print it."""
_HEX_DIGITS: Final = re.compile(r'<\s*"0x((?:[0-9A-Fa-f]{2})*+)"\s*>')
_RESOURCE: Final = re.compile(r'(?<![\w$.-])([\w$.-]++|"[^"\n]*+")\s*+:\s*+"0x[0-9A-Fa-f]{8}((?:[0-9A-Fa-f]{2})*+)"')
_LOCATION_DETAILS: Final = re.compile(
    r"""(?P<fused>fused)(?=<)
    | "(?P<file>[^"\\\n]*+)" : (?P<line>\d{1,9}) (?: :(?P<column>\d{1,9}) (?: \s+to\s+ \d* :\d+ )? )? (?=\s*+[^\s:\d])
    | "[^"\\\n]*+ (?:\\.[^"\\\n]*+)++" (?: :\d+ (?: :\d+ (?: \s+to\s+ \d* :\d+ )? )? )?""",
    re.VERBOSE,
)
"""A fusion with metadata; a position or a range; or a name with escapes, which need not be UTF-8."""


class _TensorElement(Parser._TensorLiteralElement):  # pyright: ignore[reportPrivateUsage]
    """MLIR writes an infinity or a NaN as its bits, which xDSL would read as a whole number."""

    def to_type(self, parser: AttrParser, type: Any) -> Any:
        if isinstance(type, AnyFloat) and isinstance(self.value, int) and self.span.text[:2] in ("0x", "0X"):
            return type.unpack(self.value.to_bytes(type.compile_time_size, "little"), 1)[0]
        return super().to_type(parser, type)


class _SemiAffineParser(AffineParser):
    """MLIR lets a symbol be a factor or a divisor."""

    def _create_binop_expr(self, lhs: AffineExpr, rhs: AffineExpr, binop: MLIRToken) -> AffineExpr:
        try:
            return super()._create_binop_expr(lhs, rhs, binop)
        except NotImplementedError:
            return AffineBinaryOpExpr(
                next(kind for kind in AffineBinaryOpKind if kind.get_token() == binop.text), lhs, rhs
            )


class AttributeParser(Parser):
    def parse_affine_map(self) -> AffineMap:
        return _SemiAffineParser(self._parser_state).parse_affine_map()

    def _parse_tensor_literal_element(self) -> _TensorElement:
        element = super()._parse_tensor_literal_element()
        return _TensorElement(element.is_negative, element.value, element.span)

    def parse_dense_int_or_fp_elements_attr(self, type: Any) -> DenseIntOrFPElementsAttr[Any]:
        start = self.pos
        if (digits := _HEX_DIGITS.match(self.lexer.input.content, start)) is not None:
            self._resume_from(digits.end())
            return self._elements(digits[1], type or self._parse_elements_type(), start)
        whole = self._type_of_splat(type)
        end = self.pos
        self._resume_from(start)
        if whole is None or math.prod(whole.get_shape()) <= _MOST_SPELT_OUT:
            return super().parse_dense_int_or_fp_elements_attr(type)
        element = super().parse_dense_int_or_fp_elements_attr(TensorType(whole.element_type, [1]))
        self._resume_from(end)
        return DenseIntOrFPElementsAttr(whole, element.data)

    def _type_of_splat(self, known: Any) -> Any:
        """Reads past a `dense` literal that has one element, and its type unless that is `known`. None for others."""
        self.parse_punctuation("<", " in dense attribute")
        if self._current_token.text.startswith(("[", ">", '"')):
            return None
        self._parse_tensor_literal_element()
        self.parse_punctuation(">", " in dense attribute")
        return known or self._parse_elements_type()

    def _parse_elements_type(self) -> Any:
        self.parse_punctuation(":", " in dense attribute")
        return self._parse_dense_literal_type()

    def _elements(self, digits: str, type: Any, start: int) -> DenseIntOrFPElementsAttr[Any]:
        data, count, width = bytes.fromhex(digits), math.prod(type.get_shape()), type.element_type.compile_time_size
        if type.element_type == i1 and len(data) != count:
            is_packed = len(data) == -(-count // 8)  # eight to a byte, the first in its lowest bit
            data = bytes(data[n // 8] >> n % 8 & 1 for n in range(count)) if is_packed else data
        if len(data) not in (width, count * width):
            self.raise_error(f"expected {count * width} bytes for the elements of {type}, found {len(data)}", start)
        is_spelt_out = len(data) == width and count <= _MOST_SPELT_OUT
        return DenseIntOrFPElementsAttr(type, BytesAttr(data * count if is_spelt_out else data))

    @cached_property
    def resources(self) -> dict[str, str]:
        """The hexadecimal digits of each resource. They follow the ops that use them, and start with an alignment."""
        text = self.lexer.input.content
        start = text.rfind("{-#")
        return {name.strip('"'): digits for name, digits in _RESOURCE.findall(text, start)} if start >= 0 else {}

    def _parse_builtin_dense_resource_attr(self) -> Any:
        """It is read as a `dense` attribute, so that the module holds its data. xDSL would keep that in a global."""
        start = self.pos
        with self.in_angle_brackets():
            name = self.parse_optional_str_literal() or self.parse_identifier()
        if name not in self.resources:
            self.raise_error(f"dense_resource: this file lacks the data of '{name}'; print it without eliding", start)
        return self._elements(self.resources[name], self._parse_elements_type(), start)

    def _parse_file_metadata_dictionary(self) -> None:
        if (end := self.lexer.input.content.find("#-}", self.pos)) < 0:
            self.raise_error("expected '#-}' at the end of the resources")
        self._resume_from(end + len("#-}"))

    def _parse_location(self) -> LocationAttr:
        # MLIR prints the definitions of location aliases after their uses.
        if (token := self._current_token).text.startswith("#") and token.text not in self.attribute_aliases:
            self._consume_token()
            return UnknownLoc()
        if (match := _LOCATION_DETAILS.match(self.lexer.input.content, self.pos)) is None:
            return super()._parse_location()
        self._resume_from(match.end())
        if match["file"] is not None:
            return FileLineColLoc(
                StringAttr(match["file"]), IntAttr(int(match["line"])), IntAttr(int(match["column"] or 1))
            )
        if match["fused"] is not None:
            self._parse_dialect_symbol_body()
            self.parse_comma_separated_list(Parser.Delimiter.SQUARE, self._parse_location)
        elif self.parse_optional_punctuation("(") is not None:
            self._parse_location()
            self.parse_punctuation(")")
        return UnknownLoc()

    def _parse_dialect_type_or_attribute_body(
        self, attr_name: str, is_type: bool, is_opaque: bool, starting_opaque_pos: int | None
    ) -> Any:
        """One of another compiler's is kept as text."""
        start, read = self.pos, super()._parse_dialect_type_or_attribute_body
        try:
            return read(attr_name, is_type, is_opaque, starting_opaque_pos)
        except ParseError:
            if attr_name.partition(".")[0] in (*DIALECTS, "arith"):
                raise
        self._resume_from(start)
        own, self.ctx = self.ctx, self._foreign
        try:
            return read(attr_name, is_type, is_opaque, starting_opaque_pos)
        finally:
            self.ctx = own

    @cached_property
    def _foreign(self) -> Context:
        return Context(allow_unregistered=True)

"""A host compiler's functions and globals that ptoc cannot read. They are kept as text, and print as they were written.

MLIR's custom syntax cannot be read without the op's definition, so the unit is a whole op of a module.
"""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any, Final, cast

from xdsl.dialects.builtin import FileLineColLoc, ModuleOp, StringAttr, SymbolRefAttr
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, Region
from xdsl.irdl import traits_def
from xdsl.parser import ForwardDeclaredValue
from xdsl.printer import Printer

from ptoc.dialects.locations import error_at, to_attribute
from ptoc.errors import Location, PtoError

_STRING: Final = r'"(?:[^"\\\n]++|\\.)*+"'
_STRING_OR_COMMENT: Final = rf"{_STRING}|//[^\n]*+"
_NEXT_OP: Final = r'(?:\n[ \t]*+(?:"?\w++\.\w|module\b|%|[#!][\w$.-]++\s*+=)|\{-#|\s(?=func\.func\b))'
_STRUCTURE: Final = re.compile(
    rf"(?P<next>(?={_NEXT_OP})(?s:.))|{_STRING_OR_COMMENT}|(?P<open>[(\[{{])|(?P<close>[)\]}}])"
)
_NAME: Final = re.compile(r'\w+\.[\w.]+|"\w+\.[\w.]+"')
_OP_DIALECT: Final = re.compile(r'(?:^|=)[ \t]*+"?([a-z]\w*+)\.\w', re.MULTILINE)
_SYMBOL: Final = re.compile(rf"@([\w$.-]++|{_STRING})|{_STRING_OR_COMMENT}")
_USE: Final = re.compile(
    rf"{_STRING_OR_COMMENT}|dense_resource<\s*+(?P<resource>[^>\n]*+)>|(?P<alias>[#!][A-Za-z_][\w$-]*+)(?![.<])"
)
_DRIVER: Final = re.compile(r"func\.func\s++(?:\w++\s++)?@[\w$.-]++\(\)")
_OWN_OP: Final = re.compile(r"(?<![\w.])(?:pto|pto_tensor|ascendc)\.\w")
_KNOWN_DIALECTS: Final = {"affine", "arith", "bufferization", "cf", "func", "linalg", "math", "memref", "scf", "tensor"}


class UnreadOp(Operation):
    """Its attributes are the text after its name, and the error that says why it was not read."""

    @property
    def text(self) -> str:
        return cast(StringAttr, self.attributes["text"]).data

    @property
    def reason(self) -> PtoError:
        at, message = self.attributes["reason_at"], cast(StringAttr, self.attributes["reason"]).data
        if not isinstance(at, FileLineColLoc):
            return error_at(self, message)
        return PtoError(message, Location(at.filename.data, at.line.data, at.column.data))

    def print(self, printer: Printer) -> None:
        printer.print_string(self.text, indent=0)


def symbols_used_by(root: Operation) -> Iterator[str]:
    """The names that `root` and the ops within it refer to."""
    for op in root.walk():
        if isinstance(op, UnreadOp):
            own = op.sym_name.data if isinstance(op, FuncOp) else None
            yield from (name for found in _SYMBOL.findall(op.text) if (name := found.strip('"')) and name != own)
        for attribute in (*op.properties.values(), *op.attributes.values()):
            if isinstance(attribute, SymbolRefAttr):
                yield [attribute.root_reference, *attribute.nested_references][-1].data


def redirect(root: Operation, old: str, new: str) -> None:
    """Makes what refers to the symbol `old` under `root` refer to `new`."""
    target = SymbolRefAttr(new)
    for op in root.walk():
        if isinstance(op, UnreadOp):
            text = _SYMBOL.sub(lambda found: str(target) if (found[1] or "").strip('"') == old else found[0], op.text)
            op.attributes["text"] = StringAttr(text)
        for table in (op.properties, op.attributes):
            table |= {key: target for key, value in table.items() if value == SymbolRefAttr(old)}


def check_something_is_read(module: ModuleOp) -> None:
    """If no function was read, what stopped the first is an error now."""
    ops, unread = list(module.ops), list[UnreadOp]()
    for op in ops:
        if isinstance(op, FuncOp) and not op.is_declaration:
            return
        ops += op.ops if isinstance(op, ModuleOp) else ()
        unread += [op] if isinstance(op, UnreadOp) else []
    if unread:
        raise min(unread, key=lambda op: not isinstance(op, FuncOp)).reason


def is_the_hosts(text: str, reason: PtoError) -> bool:
    """Whether an op that could not be read may well be valid. A slip in the syntax of an op that ptoc knows is not."""
    if (name := _NAME.match(text)) is None or _OWN_OP.search(re.sub(r"//[^\n]*+", "", text)):
        return False
    if "func." in name[0] and name[0].strip('"') != FuncOp.name:
        return False
    is_unknown = reason.message.startswith(("unknown or unsupported op", "dense_resource"))
    return is_unknown or _DRIVER.match(text) is not None or _has_foreign_ops(text)


def foreign_fault(root: Operation, text: str) -> PtoError | None:
    """Where xDSL, whose ops of other dialects differ from MLIR's, finds fault with an op of the host's."""
    if _OWN_OP.search(text) or not _has_foreign_ops(text):
        return None
    if any(isinstance(operand, ForwardDeclaredValue) for op in root.walk() for operand in op.operands):
        return None  # the parser reports that
    for op in root.walk():
        if not any(isinstance(value, SymbolRefAttr) for value in op.properties.values()):
            try:
                op.verify(verify_nested_ops=False)
            except Exception as error:  # xDSL's verifiers raise ValueError and others too
                return error_at(op, f"{op.name}: {' '.join(str(error).split())}")
    return None


def _has_foreign_ops(text: str) -> bool:
    return "vector<" in text or not _KNOWN_DIALECTS.issuperset(_OP_DIALECT.findall(text))


def end_of_op(text: str, start: int) -> int:
    """Where the next op of the module starts, or the module ends."""
    depth = 0
    for found in _STRUCTURE.finditer(text, start):
        depth += (found.lastgroup == "open") - (found.lastgroup == "close")
        if depth < 0 or (depth == 0 and found.lastgroup == "next"):
            return found.start()
    return len(text)


def standing_alone(text: str, spelling: Callable[[str], str], resources: Mapping[str, str]) -> str:
    """`text` without aliases and resources, whose definitions are not printed again."""

    def replacement(found: re.Match[str]) -> str:
        if found["alias"] is not None:
            return spelling(found["alias"])
        digits = resources.get((found["resource"] or "").strip('" '))
        return found[0] if digits is None else f'dense<"0x{digits}">'

    return _USE.sub(replacement, text).rstrip()


def op_of(text: str, reason: PtoError, parse: Callable[[str], Operation]) -> Operation:
    """A function is also a declaration, so that other functions can call it."""
    name = cast(re.Match[str], _NAME.match(text))[0]
    attributes = {"text": StringAttr(text[len(name) :]), "reason": StringAttr(reason.message)}
    attributes = {**attributes, "reason_at": to_attribute(reason.location)}
    if name.strip('"') != FuncOp.name:
        return _named(name, UnreadOp).create(attributes=attributes)
    try:
        properties = parse(_declaration(text)).properties
    except Exception:  # the fault is in the signature
        raise reason from None
    return _named(name, UnreadOp, FuncOp).create(properties=properties, attributes=attributes, regions=[Region()])


def _declaration(function: str) -> str:
    if function.startswith('"'):
        return function.partition("({")[0] + "({}) : () -> ()"
    depth = body = 0
    for found in _STRUCTURE.finditer(function):
        body = found.start() if depth == 0 and found[0] == "{" else body
        depth += (found.lastgroup == "open") - (found.lastgroup == "close")
    if depth:
        raise ValueError(function)
    return function[:body]


@cache
def _named(name: str, *bases: type[Any]) -> type[Operation]:
    members: dict[str, Any] = {"name": name} | ({} if FuncOp in bases else {"traits": traits_def()})
    return cast(Any, type("UnreadOp", bases, members))

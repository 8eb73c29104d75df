"""What emitted source takes for granted about its arguments, as a comment for its header.

ptoc checks all of it when it runs a kernel itself, and so does a kernel's entry. Whoever calls a launcher has to.
"""

import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Final

from xdsl.dialects.builtin import ModuleOp

from ptoc.dialects.pto.program import Argument, Formula, Program, Size, SizeCheck, dimensions_of, programs_of

_BYTES_IN_A_LINE: Final = 16
_INFIX: Final = {"add": "+", "mul": "*", "div": "//"}


def calling_rules(module: ModuleOp, mark: str) -> str:
    """Lines that begin with `mark`, which starts a comment."""
    rules = [rule for program in programs_of(module).values() for rule in _rules(program)]
    text = rules or ["Memory that a kernel writes through one argument may not overlap that of another."]
    indents = {"initial_indent": f"{mark} ", "subsequent_indent": f"{mark}     "}
    return "\n".join(textwrap.fill(printable(rule), 120, **indents) for rule in text)  # pyright: ignore[reportArgumentType]


def constants(module: ModuleOp) -> list[str]:
    """The C definition of each table, in host memory. Whoever calls the source copies it to the device once."""
    return [
        f'extern "C" const unsigned char {constant_name(program, position)}[{len(data)}] = {{\n{_listed(data)}\n}};'
        for program in programs_of(module).values()
        for position, workspace in enumerate(program.workspaces)
        if (data := workspace.contents) is not None
    ]


def constant_name(program: Program, position: int) -> str:
    from ptoc.dialects.ascendc.launcher import escaped  # the cpu target has no other use for that dialect

    return f"constant{position}_{escaped(program.name)}"


def printable(text: str) -> str:
    """Names come from the user's IR, and must not end a comment or continue it."""
    return re.sub(r"[^ -~]|\\", "?", text)


def condition_text(check: SizeCheck, names: Mapping[Size, str]) -> str:
    when = "" if check.when == 1 else f" if {_text(check.when, names)} > 0"
    return _equation(check.found, check.expected, names) + when


def _listed(data: bytes) -> str:
    rows = (data[start : start + _BYTES_IN_A_LINE] for start in range(0, len(data), _BYTES_IN_A_LINE))
    return "\n".join(f"    0x{row.hex(',').replace(',', ', 0x')}," for row in rows)


def _rules(program: Program) -> Iterator[str]:
    parameters = program.parameters
    for written in (at for at, parameter in enumerate(parameters) if parameter.written):
        same = " or ".join(parameters[read].name for at, read in sorted(program.in_place) if at == written)
        exception = f", except that it may be the very same array as {same}" if same else ""
        yield f"In {program.name}, {parameters[written].name} may not overlap another argument{exception}."
    for position, workspace in enumerate(program.workspaces):
        if workspace.contents is not None:
            subject = f"Workspace {position} of {program.name}, counting from 0,"
            yield f"{subject} has to hold the {len(workspace.contents)} bytes of {constant_name(program, position)}."
    names: dict[Size, str] = {Argument(at): parameter.name for at, parameter in enumerate(parameters)}
    names |= {size: f"{parameters[at].name}.shape[{axis}]" for size, (at, axis) in dimensions_of(parameters).items()}
    for check in program.checks:
        yield f"{program.name} needs {condition_text(check, names)}."


def _equation(found: Size, expected: Size, names: Mapping[Size, str]) -> str:
    for side, other in ((found, expected), (expected, found)):
        if isinstance(side, Formula) and side.operator == "max" and other in (side.lhs, side.rhs):
            greater, lesser = _text(other, names), _text(side.rhs if other == side.lhs else side.lhs, names)
            return f"{lesser} <= {greater}" if isinstance(other, int) else f"{greater} >= {lesser}"
    return f"{_text(found, names)} == {_text(expected, names)}"


def _text(size: Size, names: Mapping[Size, str], *, is_factor: bool = False) -> str:
    if not isinstance(size, Formula):
        return names.get(size, str(size))
    if size.operator not in _INFIX:
        return f"{size.operator}({_text(size.lhs, names)}, {_text(size.rhs, names)})"
    lhs, rhs = (_text(side, names, is_factor=size.operator != "add") for side in (size.lhs, size.rhs))
    text = f"{lhs} {_INFIX[size.operator]} {rhs}".replace("-1 * ", "-").replace("+ -", "- ")
    return f"({text})" if is_factor else text

"""What emitted source takes for granted about its arguments, as a comment for its header.

ptoc checks all of it when it runs a kernel itself. Whoever calls the source has to.
"""

import re
import textwrap
from collections.abc import Iterator, Mapping
from typing import Final

from xdsl.dialects.builtin import ModuleOp

from ptoc.dialects.pto.program import Argument, Formula, Program, Size, dimensions_of, programs_of

_INFIX: Final = {"add": "+", "mul": "*", "div": "//"}


def calling_rules(module: ModuleOp, mark: str) -> str:
    """Lines that begin with `mark`, which starts a comment."""
    rules = [rule for program in programs_of(module).values() for rule in _rules(program)]
    text = rules or ["Memory that a kernel writes through one argument may not overlap that of another."]
    indents = {"initial_indent": f"{mark} ", "subsequent_indent": f"{mark}     "}
    # Names come from the user's IR, and must not end the comment or continue it.
    return "\n".join(textwrap.fill(re.sub(r"[^ -~]|\\", "?", rule), 120, **indents) for rule in text)  # pyright: ignore[reportArgumentType]


def _rules(program: Program) -> Iterator[str]:
    parameters = program.parameters
    for written in (at for at, parameter in enumerate(parameters) if parameter.written):
        same = " or ".join(parameters[read].name for at, read in sorted(program.in_place) if at == written)
        exception = f", except that it may be the very same array as {same}" if same else ""
        yield f"In {program.name}, {parameters[written].name} may not overlap another argument{exception}."
    names: dict[Size, str] = {Argument(at): parameter.name for at, parameter in enumerate(parameters)}
    names |= {size: f"{parameters[at].name}.shape[{axis}]" for size, (at, axis) in dimensions_of(parameters).items()}
    for check in program.checks:
        when = "" if check.when == 1 else f" if {_text(check.when, names)} > 0"
        yield f"{program.name} needs {_equation(check.found, check.expected, names)}{when}."


def _equation(found: Size, expected: Size, names: Mapping[Size, str]) -> str:
    for side, other in ((found, expected), (expected, found)):
        if isinstance(side, Formula) and side.operator == "max" and other in (side.lhs, side.rhs):
            return f"{_text(other, names)} >= {_text(side.rhs if other == side.lhs else side.lhs, names)}"
    return f"{_text(found, names)} == {_text(expected, names)}"


def _text(size: Size, names: Mapping[Size, str], *, is_factor: bool = False) -> str:
    if not isinstance(size, Formula):
        return names.get(size, str(size))
    if size.operator not in _INFIX:
        return f"{size.operator}({_text(size.lhs, names)}, {_text(size.rhs, names)})"
    lhs, rhs = (_text(side, names, is_factor=size.operator != "add") for side in (size.lhs, size.rhs))
    text = f"{lhs} {_INFIX[size.operator]} {rhs}".replace("-1 * ", "-").replace("+ -", "- ")
    return f"({text})" if is_factor else text

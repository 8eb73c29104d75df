"""Prints the definitions of entries, which follow the kernels and their launchers in one file."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Final

from ptoc.lowering.ascend.cpp.code import call
from ptoc.lowering.ascend.cpp.text import Text
from ptoc.lowering.calling_rules import constant_name
from ptoc.lowering.shipping import routines
from ptoc.lowering.shipping.entry import Array, Entry, Number
from ptoc.lowering.shipping.routines import WORKSPACE_ALIGNMENT, expression
from ptoc.lowering.shipping.rules import rules_of

_OPENING: Final = """\
// The entry runs on the CPU: it checks its arguments, and launches every stage in order. It is compiled if the headers
// of CANN's runtime are found, which are in $ASCEND_HOME_PATH/include.
#if __has_include("acl/acl.h")
#include <initializer_list>

#include "acl/acl.h"

namespace ptoc_entry {
namespace {"""
_CLOSING: Final = "}  // namespace ptoc_entry\n#endif"


def definitions(entries: Iterable[Entry]) -> list[str]:
    """The paragraphs that end the file."""
    functions = [text for entry in entries for text in (_workspace_bytes(entry), _run(entry), _status_text(entry))]
    if not functions:
        return []
    return [_OPENING, *routines.definitions("\n".join(functions)), "}  // namespace", *functions, _CLOSING]


def function_text(heading: str, statements: Iterable[str]) -> str:
    text = Text()
    text.add(f"{heading} {{")
    text.depth += 1
    for statement in statements:
        if '"' in statement:  # a line must not be broken inside a string
            text.lines.append(f"    {statement}")
        else:
            text.add(statement)
    return "\n".join([*text.lines, "}"])


def _workspace_bytes(entry: Entry) -> str:
    statements = ["return 0;"]
    if count := len(entry.program.workspaces):
        statements = [*_offsets(entry), f"return offsets[{count}] < MOST_BYTES ? size_t(offsets[{count}]) : 0;"]
    return function_text(f'extern "C" {entry.workspace_heading}', statements)


def _offsets(entry: Entry) -> Iterator[str]:
    """Where each part of the workspace starts, and then where the last ends."""
    yield f"Size offsets[{len(entry.program.workspaces) + 1}] = {{}};"
    for at, workspace in enumerate(entry.program.workspaces):
        part = call("PartBytes", expression(workspace.elements, entry.by_size), workspace.element_type.size)
        yield f"offsets[{at + 1}] = offsets[{at}] + {part};"


def _run(entry: Entry) -> str:
    statements = ["Launches launches;", *map(_described, entry.arrays)]
    if count := len(entry.program.workspaces):
        units = f"offsets[{count}] / {WORKSPACE_ALIGNMENT}"
        statements += (*_offsets(entry), f"const Array parts(workspace, {WORKSPACE_ALIGNMENT}, {{{units}}});")
    statements += (f"if (!({rule.condition})) return {status};" for status, rule in rules_of(entry).items())
    return function_text(f'extern "C" {entry.run_heading}', [*statements, *_launches(entry), "return launches.status;"])


def _described(array: Array) -> str:
    extents = [_listed(array.sizes or ()), *([] if array.strides is None else [_listed(array.strides)])]
    return f"const Array {call(array.local, array.name, array.parameter.element_type.size, *extents)};"


def _listed(extents: Sequence[int | Number]) -> str:
    return f"{{{', '.join(each.name if isinstance(each, Number) else str(each) for each in extents)}}}"


def _launches(entry: Entry) -> Iterator[str]:
    program = entry.program
    flat = {number.position: number.name for number in entry.numbers if number.position is not None}
    for array in entry.arrays:
        flat[array.position] = f"Address{{{array.name}}}"
        for axis, stride in enumerate(array.strides or ()):
            if isinstance(stride, Number) and stride.position is not None:
                flat[stride.position] = f"{array.local}.strides[{axis}]"
    parts = [f"static_cast<char*>(workspace) + offsets[{at}]" for at in range(len(program.workspaces))]
    for at, workspace in enumerate(program.workspaces):
        if workspace.contents:  # in the stream's order, since earlier work may still use the workspace
            size, table = len(workspace.contents), f"::{constant_name(program, at)}"
            copy = call("aclrtMemcpyAsync", parts[at], size, table, size, "ACL_MEMCPY_HOST_TO_DEVICE", "stream")
            yield f"if (launches.status == ACL_SUCCESS) launches.status = {copy};"
    arguments = [*(flat[position] for position in sorted(flat)), *(f"Address{{{part}}}" for part in parts)]
    if entry.blocks is None:
        yield f"const Size useful = {expression(program.blocks, entry.by_size)};"
    for stage in entry.stages:
        blocks = call("launches.Blocks", stage.core_count, "useful") if entry.blocks is None else "uint32_t(blocks)"
        yield f"{call('launches.Add', f'::{stage.launcher}', blocks, 'stream', *arguments)};"


def _status_text(entry: Entry) -> str:
    statements = [f'if (status == {status}) return "{rule.text}";' for status, rule in rules_of(entry).items()]
    statements.append('return status == 0 ? "success" : "CANN\'s runtime failed, and this status is its aclError";')
    return function_text(f'extern "C" {entry.text_heading}', statements)

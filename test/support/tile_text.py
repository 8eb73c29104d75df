"""Short spellings for tile functions in tests, and a way to run them on both targets that execute loops."""

import re
from functools import cache

import pytest

import ptoc

on_cpu_and_interp = pytest.mark.parametrize("target", ["cpu", "interp"])

_TILE = re.compile(r"!T<([^>]*)>")
_TRANSFER = re.compile(r"^\s*(load|store) (%\w+), (%\w+)(?: at (%\w+))?( atomic)?$", re.MULTILINE)
_SHORT_OP = re.compile(r"^\s*(t\w+) (.*?)( \{.*\})? -> (%\w+)$", re.MULTILINE)
_DEFINITION = re.compile(r"(%\w+) = .*?([\w!.]+<[^<>]*>|\b\w+)\s*$", re.MULTILINE)
_PARAMETER = re.compile(r"(%\w+): ([\w!.]+(?:<[^<>]*>)?)")
_ATTRIBUTES_INSIDE = ("tcmp", "tcmps", "tcvt", "tcolsum")


def function(parameters: str, body: str, arch: str = "a3", others: str = "") -> str:
    """A module whose entry is `@k`. In `body`:

    - `!T<4x8xf32, …>` is a tile type, `%c7` an index constant and `%a64` the address 64;
    - `tadd %a, %b {attributes} -> %d` is that op, with the types of its operands filled in;
    - `load %t, %p` and `store %t, %p` move a tile from or to a dense array of its physical shape, or `at %offset`.
    """
    parameters, body, others = (_TILE.sub(r"!pto.tile_buf<vec, \1>", text) for text in (parameters, body, others))
    types = dict(_DEFINITION.findall(body) + _PARAMETER.findall(parameters))
    types |= dict(re.findall(r"^\s*// (%\w+): (.*)$", body, re.MULTILINE))
    body = _TRANSFER.sub(lambda match: _transfer(match, types), body)
    body = _SHORT_OP.sub(lambda match: _op(match, types), body)
    constants = "".join(
        f"%{kind}{number} = arith.constant {number} : {'index' if kind == 'c' else 'i64'}\n"
        for kind, number in sorted(set(re.findall(r"%([ca])(\d+)\b", body)))
    )
    entry = f"func.func @k({parameters}) attributes {{pto.entry}} {{\n{constants}{body}\nreturn\n}}"
    return f'module attributes {{pto.target_arch = "{arch}"}} {{\n{others}\n{entry}\n}}'


@cache
def compiled(text: str, target: str):
    return ptoc.compile(text, target)


def _op(match: re.Match[str], types: dict[str, str]) -> str:
    name, operands, attributes, dst = match.groups("")
    inside, outside = (attributes, "") if name in _ATTRIBUTES_INSIDE else ("", attributes)
    stated = ", ".join(types.get(operand, "index") for operand in operands.split(", "))
    return f"pto.{name} ins({operands}{inside} : {stated}) outs({dst} : {types[dst]}){outside}"


def _transfer(match: re.Match[str], types: dict[str, str]) -> str:
    kind, tile, pointer, offset, atomic = match.groups()
    rows, columns = re.findall(r"vec, (\d+)x(\d+)", types[tile])[0]
    element, name = re.findall(r"<(\w+)", types[pointer])[0], f"%w{match.start()}"
    view, window = f"!pto.tensor_view<?x?x{element}>", f"!pto.partition_tensor_view<?x?x{element}>"
    sizes, ends = f"[%c{rows}, %c{columns}]", [f"{name} : {window}", f"{tile} : {types[tile]}"]
    source, dst = ends if kind == "load" else ends[::-1]
    return f"""
      {name}p = pto.addptr {pointer}, {offset or "%c0"} : <{element}> -> <{element}>
      {name}v = pto.make_tensor_view {name}p, shape = {sizes}, strides = [%c{columns}, %c1] : {view}
      {name} = pto.partition_view {name}v, offsets = [%c0, %c0], sizes = {sizes} : {view} -> {window}
      pto.t{kind} ins({source}) outs({dst}) {"{atomicType = #pto<atomic_type atomic_add>}" if atomic else ""}"""


def flag(source: str, target: str, event: int = 0, kinds: tuple[str, ...] = ("set", "wait")) -> str:
    """A `set_flag` and its `wait_flag`, between the pipes with these short names."""
    return "\n".join(f"pto.{kind}_flag[<PIPE_{source}>, <PIPE_{target}>, <EVENT_ID{event}>]" for kind in kinds)

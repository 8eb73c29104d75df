"""Damages IR text, and checks that whatever comes of it either compiles or gets a located error."""

import random
import re
from functools import cache
from pathlib import Path

import ptoc
from ptoc.embedding import emit, lower, parse, to_text, verify
from support.handle_programs import PROGRAMS

_TOKEN = re.compile(r'//[^\n]*|"[^"\n]*"|[%@^]\w+|\d+(?:\.\d+)?|(?<=[\d?])x|[A-Za-z_!#][\w.]*|\S')
_NUMBERS = (0, 1, 2, 3, 7, 8, 31, 32, 64, 255, 256, 4095, 4096, 65536, 2**31 - 1, 2**31, 2**63 - 1, 2**64, -1, -32, "?")
_FAMILIES = [
    family.split()
    for family in (
        "f32 f16 bf16 f64 i1 i8 i16 i32 i64 i7 ui8 ui16 ui32 ui64 si32 index",
        "PIPE_S PIPE_V PIPE_MTE2 PIPE_MTE3 PIPE_ALL PIPE_M",
        "row_major col_major",
    )
]


@cache
def samples() -> tuple[str, ...]:
    """Valid modules of every level: the lit tests' own, and what some of them lower to."""
    files = sorted(path for path in Path(__file__).parents[1].rglob("*") if path.suffix in (".pto", ".mlir"))
    chunks = [re.sub(r"\s*//.*", "", chunk) for path in files for chunk in path.read_text().split("// -----")]
    valid = [*PROGRAMS.values(), *(chunk for chunk in chunks if 40 < len(chunk) < 6000 and _parsed(chunk) is not None)]
    lowered = [to_text(lower(parse(text), stage)) for text in valid[:4] for stage in ("loops", "scheduled", "ascendc")]
    return (*valid, *lowered)


def mutated(text: str, chance: random.Random) -> str:
    """Mostly swaps like for like, so that much of the result still parses."""
    lines, tokens = text.split("\n"), list(_TOKEN.finditer(text))
    if not tokens:
        return chance.choice(samples())
    kind, token = chance.random(), chance.choice(tokens)
    if kind < 0.2:
        line = chance.choice([lines.pop(chance.randrange(len(lines))), *chance.choices(lines or [""], k=1)])
        lines[(at := chance.randrange(len(lines) + 1)) : at] = [line] * chance.randrange(3)
        return "\n".join(lines)
    if kind < 0.3:
        other = chance.choice(["", token[0] * 2, chance.choice(tokens)[0], chr(chance.randrange(0x250))])
        return text[: token.start()] + other + text[token.end() :]
    token = chance.choice([each for each in tokens if re.search(r"\w", each[0]) and each[0] != "x"] or tokens)
    other = chance.choice(_alternatives(token[0], [each[0] for each in tokens]))
    if kind < 0.65:
        return text[: token.start()] + other + text[token.end() :]
    return _TOKEN.sub(lambda each: other if each[0] == token[0] else each[0], text)


def _alternatives(word: str, words: list[str]) -> list[str]:
    if word[0].isdigit():
        return [*map(str, _NUMBERS)]
    if "." in word:
        words = _dotted_names()
    prefix = word[:1] if word[0] in "%@^" else word[: word.find(".") + 2]
    return next((family for family in _FAMILIES if word in family), [w for w in words if w.startswith(prefix)] or [""])


@cache
def _dotted_names() -> list[str]:
    return sorted({word for text in samples() for word in _TOKEN.findall(text) if "." in word})


def _parsed(text: str):
    try:
        return parse(text)
    except ptoc.PtoError as error:
        assert error.location is not None, error
        str(error)
        return None


def check(text: str) -> bool:
    """Whether the text verifies. Any exception is a fault of ptoc's."""
    if (module := _parsed(text)) is None:
        return False
    parse(to_text(module))
    for kind, stage in ("llvm", "loops"), ("pto-isa", "scheduled"), ("ascendc", "ascendc"):
        try:
            lowered = lower(module.clone(), stage)
            source = emit(lowered, kind)
        except ptoc.PtoError as error:
            assert error.location is not None, error
            continue
        verify(lowered)
        if kind == "llvm":
            from llvmlite import binding

            binding.parse_assembly(source).verify()
    return True

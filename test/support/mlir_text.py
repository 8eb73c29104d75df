"""Writes functions in MLIR's own dialects briefly. `[4x8xf32]` stands for a tensor's type, and `;` ends a line."""

import re

_TENSOR = re.compile(r"\[((?:[\d?]+x)*(?:b?f\d+|u?i\d+|index))\]")
_CONSTANTS = {
    "%zero": "0.0 : f32", "%one": "1.0 : f32", "%lowest": "0xFF800000 : f32", "%nan": "0x7FC00000 : f32",
    "%izero": "0 : i32", "%ione": "1 : i32",
}  # fmt: skip


def function(parameters, results, *lines, name="f"):
    """`%c4`, `%zero` and the like need no definition. The last line lists what is returned, if anything is."""
    *lines, returned = lines if results else (*lines, "")
    body = "\n".join([*lines, f"return {returned} : {results}" if results else "return"])
    known = _CONSTANTS | {name: f"{name[2:]} : index" for name in re.findall(r"%c\d+\b", body)}
    constants = [f"{name} = arith.constant {value}" for name, value in known.items() if re.search(rf"{name}\b", body)]
    text = "\n".join([f"func.func @{name}({parameters}) -> ({results}) {{", *constants, body, "}\n"])
    return _TENSOR.sub(r"tensor<\1>", re.sub(r"; *", "\n", text))


def filled(name, value, type):
    return f"{name}_ = tensor.empty() : {type}; {name} = {named('fill', {value: element(type)}, {f'{name}_': type})}"


def element(type):
    return re.search(r"(b?f\d+|u?i\d+|index)(?:[\]>,]|$)", type)[1]


def _group(keyword, operands):
    return f"{keyword}({', '.join(map(str.strip, operands))} : {', '.join(operands.values())})" if operands else ""


def _arrow(outs):
    tensors = [type for type in outs.values() if type.startswith("[")]
    return f" -> {tensors[0] if len(tensors) == 1 else '(' + ', '.join(tensors) + ')'}" if tensors else ""


def named(name, ins, outs):
    """The operands are dicts from names to types. Spaces make one name two keys."""
    return f"linalg.{name} {_group('ins', ins)} {_group('outs', outs)}{_arrow(outs)}"


def generic(maps, ins, outs, body):
    """`maps` is like "i, k | k | i". The body gets %a, %b and %c, then %o and %p, and ends with what it yields."""
    maps = maps.split("|")
    loops = sorted(set(re.findall(r"\b[a-z]\b", " ".join(maps))))
    kinds = ", ".join('"parallel"' if re.search(rf"\b{loop}\b", maps[-1]) else '"reduction"' for loop in loops)
    listed = ", ".join(f"affine_map<({', '.join(loops)}) -> ({each})>" for each in maps)
    pairs = [*zip("abc", ins.values(), strict=False), *zip("op", outs.values(), strict=False)]
    lines, _, yielded = body.rpartition(";")
    return (
        f"linalg.generic {{indexing_maps = [{listed}], iterator_types = [{kinds}]}} "
        f"{_group('ins', ins)} {_group('outs', outs)} {{"
        f"; ^bb0({', '.join(f'%{name}: {element(type)}' for name, type in pairs)}): {lines}"
        f"; linalg.yield {yielded} : {', '.join(map(element, outs.values()))}; }}{_arrow(outs)}"
    )
